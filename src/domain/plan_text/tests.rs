use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{domain::workplan::Step, id::StepId};

const PLAN: &str = "# Title

## Summary

Short.

## Steps

### 1. First (`a`)

Do it.

Checks:
```
make a
```

### 2. Second (`b`)

Then this.

After: `a`

## Acceptance criteria

- it works
";

/// Text that is full of what the layout is made of.
fn hostile() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "\n",
        "\n",
        " ",
        "## Steps",
        "## 概要",
        "### 1. x (`y`)",
        "Files: ",
        "检查：",
        "Checks:",
        "**",
        "## 2. x (`y`)",
        "```",
        "- [ ] ",
        "[x] ",
        "# ",
        "\\",
        "<!--",
        "-->",
        "script",
        "1. ",
        "中",
        "word",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..12).prop_map(|it| it.concat() + "end")
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_plan_reads_back_as_it_was_written(
        texts in prop::collection::vec(hostile(), 8),
        request in prop::sample::select(&["English", "中文"][..]),
    ) {
        let step = |id: &str, depends_on| Step {
            id: StepId::new(id),
            title: texts[0].clone(),
            instructions: texts[1].clone(),
            files: vec!["a, b.txt".into(), "目录/c".into()],
            acceptance_criteria: vec![texts[2].clone()],
            checks: vec![texts[3].clone(), texts[4].clone()],
            depends_on,
        };
        let workplan = Workplan {
            summary: texts[5].clone(),
            details: texts[6].clone(),
            acceptance_criteria: vec![texts[7].clone()],
            steps: vec![step("一 a", vec![]), step("b", vec![StepId::new("一 a")])],
        };
        let (title, references) = ("Title".into(), vec!["[a](http://a)".into()]);
        let plan = PlanText { title, workplan: workplan.tidied(), references };
        let text = plan.write(Language::for_request(request));
        prop_assert_eq!(read(&text.replace('\n', "\r\n"), None), Ok(plan), "{}", text);
    }
}

#[test]
fn what_people_write_by_hand_is_understood() {
    let text = PLAN
        .replace("After: `a`", "depends on： a\n* [x] long\n  line\nfiles: x, y")
        .replace("make a", "# a comment\nmake \\\n  a\n\nmake b")
        + "\n## Notes\n\nMind the cache.\n";
    let plan = read(&text, None).unwrap().workplan;
    assert_eq!(plan.steps[0].checks, ["make   a", "make b"]);
    assert_eq!(plan.steps[1].depends_on, [StepId::new("a")]);
    assert_eq!(plan.steps[1].acceptance_criteria, ["long line"]);
    assert_eq!(plan.steps[1].files, ["x", "y"]);
    assert_eq!(plan.details, "## Notes\n\nMind the cache.");
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    for (right, wrong, problem) in [
        (" (`b`)", "", "line 18: a step begins"),
        ("```\nmake a\n```", "- make a", "line 13: the commands go in"),
        ("Checks:", "Checks: make", "line 13: the commands go in"),
        ("make a\n```", "make a", "line 13: the block of commands has no ```"),
        ("- it works", "it works", "line 26: a criterion begins"),
        ("- it works", "- it works\n### 3. Late (`c`)", "line 27: this is part of a step"),
        ("After: `a`", "After: `z`", "depends on \"z\""),
        ("## Steps", "## Stops", "it has no step"),
    ] {
        let error = read(&PLAN.replace(right, wrong), None).unwrap_err();
        assert!(error.contains(problem), "{wrong:?} gave {error:?}");
    }
}

#[test]
fn a_script_that_0_1_wrote_as_lines_stays_one_command() {
    let mut earlier = read(PLAN, None).unwrap().workplan;
    earlier.steps[0].checks = vec!["cd app\nmake a".into()];
    let text = PLAN.replace("make a", "cd app\nmake a");
    assert_eq!(read(&text, Some(&earlier)).unwrap().workplan, earlier);
}

#[test]
fn layout_as_people_write_it_loses_no_check_dependency_or_step() {
    for (ours, theirs) in [
        ("Checks:", "**Checks:**"),
        ("Checks:", "**Checks**:"),
        ("After:", "- After:"),
        ("### 2.", "## 2."),
        ("### 2.", "#### 2."),
        ("### 2.", "###2."),
        ("2. Second", "2.\u{a0}Second"),
        (" (`b`)", "（`b`）"),
    ] {
        assert_eq!(read(&PLAN.replace(ours, theirs), None), read(PLAN, None), "{theirs}");
    }
}
