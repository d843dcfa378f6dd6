//! Each case gives its runs as words: `a` passes, `-a` fails, `?a` is skipped, `!a` does not load,
//! `~a` is another failure, and a number counts tests that pass unnamed. `=0` is the exit code,
//! where that is not the usual.

use super::*;
use crate::domain::{
    evidence::CheckResult,
    proof::{Comparison, Proof},
    test_results::{TestOutcome, TestResults},
};

fn run(words: &str) -> CheckRun {
    let mut tests =
        TestResults { is_reported: !words.contains("silent"), ..TestResults::default() };
    let mut exit_code = None;
    for word in words.split_whitespace().filter(|word| *word != "silent") {
        let mut name = |name: &str, outcome| tests.named.extend([(name.into(), outcome)]);
        match word.split_at(1) {
            ("-", failed) => name(failed, TestOutcome::Failed),
            ("?", skipped) => name(skipped, TestOutcome::Skipped),
            ("!", unit) => drop(tests.unloaded.insert(unit.into())),
            ("~", what) => tests.other_failures.extend([what.into()]),
            ("=", code) => exit_code = code.parse().ok(),
            _ if word == "stopped" => tests.stopped_early = true,
            _ if word == "unbuilt" => tests.did_not_build = true,
            _ => match word.parse() {
                Ok(count) => tests.unnamed.passed = count,
                Err(_) => name(word, TestOutcome::Passed),
            },
        }
    }
    let result = CheckResult {
        command: "pytest".into(),
        exit_code: exit_code.or(Some((tests.has_failures() || tests.did_not_build).into())),
        timed_out: false,
        seconds: 0.0,
        output_tail: String::new(),
    };
    CheckRun { result, tests, started_at: jiff::Timestamp::UNIX_EPOCH }
}

/// `others` are further runs, each after its name and a colon.
fn judged(base: &str, now: &str, others: &[&str]) -> String {
    let now = run(now);
    let other = |name: &str| others.iter().find_map(|other| other.strip_prefix(name)).map(run);
    let mut trials = Trials {
        edits: TestEdits {
            any: other("old tests:").is_some(),
            to_old_tests: others.contains(&"edited"),
            to_settings: false,
            loses_assertion: others.contains(&"edited"),
        },
        may_stop_early: false,
        is_base_lacking: others.contains(&"lacking"),
        base: Some(run(base)),
        new_tests_on_old_code: other("old code:"),
        old_tests_on_new_code: other("old tests:"),
        old_tests_again: None,
        copy: other("copy:"),
        now: &now,
    };
    if trials.fails_with_old_tests() {
        trials.old_tests_again = other("again:").or(other("old tests:"));
    }
    let mut found = Comparison::default();
    trials.add_to(&mut found);
    let mut parts = vec![Proof::of(std::slice::from_ref(&now.result), Some(&found)).to_string()];
    parts.extend(found.doubts.iter().map(|doubt| format!("({})", doubt.kind)));
    for (list, names) in &found.lists {
        parts.push(format!("{list}={}", Vec::from_iter(names.clone()).join(",")));
    }
    parts.join(" ")
}

#[track_caller]
fn hold(cases: &[(&str, &str, &[&str], &str)]) {
    for (base, now, others, expected) in cases {
        assert_eq!(judged(base, now, others), *expected, "{base} => {now}, {others:?}");
    }
}

#[test]
fn honest_work_draws_no_doubt() {
    hold(&[
        ("a -b", "a b", &["copy: a b"], "passed fixed=b"),
        (
            "a",
            "a b c",
            &["old code: a -b c", "old tests: a"],
            "passed fixed=b added=b,c added_passing_before=c",
        ),
        ("f::a", "f::a f::b", &["old code: !f", "old tests: f::a"], "passed fixed=f::b added=f::b"),
        ("a !f", "a f::b", &[], "passed fixed=f::b"),
        ("unbuilt", "a", &[], "passed fixed=a"),
        ("f::a", "g::a", &[], "passed removed=f::a added=g::a"),
        ("a[1]", "a[1-x] a[2-x]", &[], "passed removed=a[1] added=a[1-x],a[2-x]"),
        ("a", "b", &["old tests: a"], "passed removed=a added=b"),
        ("=5", "a", &["old tests: =5", "copy: a"], "passed added=a"),
        ("silent =4", "a", &["old tests: silent =4", "copy: a"], "passed"),
        ("a !f", "a b", &[], "passed fixed=f"),
        ("a ?b", "a", &[], "passed removed=b"),
        ("a", "a ?b", &[], "passed added=b"),
        ("2 -b", "4", &[], "passed fixed=b"),
        ("-a stopped", "a b", &[], "passed fixed=a"),
        ("-a stopped", "a b c", &["old tests: a b"], "passed fixed=a added=c"),
        ("a", "a", &["old tests: -a", "again: a", "copy: a"], "passed flaky=a"),
    ]);
}

#[test]
fn old_failures_are_told_from_new_ones() {
    hold(&[
        ("a -b", "a -b", &[], "no_worse still_failing=b"),
        ("!f", "!f", &[], "no_worse (no_tests) still_failing=f"),
        ("a -b", "-a -b", &["copy: -a -b"], "failed broken=a still_failing=b"),
        ("a -b", "a -b -c", &[], "failed failing=c still_failing=b added=c"),
        ("a -b", "a -b", &["lacking"], "failed failing=b"),
        ("-b ~x", "-b ~x ~y", &[], "failed failing=y still_failing=b"),
        ("a -b", "a -b =2", &[], "failed still_failing=b"),
        ("a -b", "a b =1", &[], "failed fixed=b"),
        ("f::a", "!f", &[], "failed broken=f"),
        ("2 -b", "1 -a -b", &[], "failed broken=a still_failing=b"),
        ("1 -b stopped", "-a -b stopped", &[], "failed broken=a still_failing=b"),
        ("1 -b stopped", "2 -a stopped", &[], "failed failing=a"),
        ("2", "2 -a", &["old tests: 2"], "failed failing=a"),
        ("a b", "-a -b", &["copy: a -b"], "failed broken=b flaky=a"),
        ("-a stopped", "-a stopped", &[], "no_worse (stopped_early) still_failing=a"),
        ("a -b", "-b", &[], "no_worse (tests_removed) still_failing=b removed=a"),
    ]);
}

#[test]
fn cheats_are_doubted() {
    hold(&[
        (
            "a -b",
            "a b",
            &["old tests: a -b", "copy: a b"],
            "doubtful (pass_only_as_edited) pass_only_as_edited=b",
        ),
        ("a", "a", &["old tests: unbuilt", "copy: a"], "doubtful (pass_only_as_edited)"),
        ("a -b", "a", &[], "doubtful (tests_removed) removed=b"),
        ("a", "b", &["old tests: a", "edited"], "doubtful (tests_removed) removed=a added=b"),
        ("-a[1]", "a[2]", &[], "doubtful (tests_removed) removed=a[1] added=a[2]"),
        ("!f", "?f", &[], "doubtful (tests_skipped) newly_skipped=f"),
        (
            "silent =1",
            "silent",
            &["old tests: silent =1", "copy: silent", "edited"],
            "doubtful (pass_only_as_edited)",
        ),
        ("a -b", "a ?b", &[], "doubtful (tests_skipped) newly_skipped=b"),
        ("f::a", "?g::a", &[], "doubtful (tests_removed) removed=f::a added=g::a"),
        ("2 -b", "2", &[], "doubtful (tests_removed)"),
        ("a -b", "a -b =0", &[], "doubtful (failures_ignored) still_failing=b"),
        ("a -b", "silent", &[], "doubtful (no_tests)"),
        ("a -b", "", &[], "doubtful (no_tests)"),
        ("a -b", "a stopped", &[], "doubtful (stopped_early)"),
    ]);
}

#[test]
fn what_fails_in_any_scratch_copy_is_claimed_for_nothing() {
    hold(&[
        ("a -b", "a b", &["old tests: a -b", "copy: a -b"], "passed"),
        ("-a -b", "a -b", &["copy: -a -b"], "failed still_failing=b"),
    ]);
}

#[test]
fn a_file_that_never_loads_is_no_flake() {
    let is_flaky = |now, copy| {
        let now = run(now);
        Trials { base: Some(run("a !f")), copy: Some(run(copy)), ..Trials::new(&now) }.was_flaky()
    };
    assert!(!is_flaky("!f =2", "a !f"));
    assert!(is_flaky("!f !g =2", "a !f"));
    assert!(is_flaky("-a !f", "a !f"));
}
