//! What a judgement sees.

use super::*;

/// A repository with one stored plan.
fn judged_by(answers: &[Value]) -> (World, Mock, Value) {
    let (world, model) =
        with_answers(World::new().repository(&[("old.rs", "fn untouched() {}\n")]), answers);
    let plan = world.serve().create(json!({"codebase_reasoning": "none"}));
    (world, model, plan)
}

#[test]
fn it_sees_the_plan_the_codebase_and_uncommitted_work_but_no_secret() {
    let (world, model, plan) = judged_by(&[verdict("needs_work")]);
    let mut server = world.serve();
    let head = world.sh("git rev-parse HEAD");
    let empty = server.call("judge_workplan", json!({"issue_number": "wp-1"}));
    assert_eq!(
        empty,
        json!({"error": "No changes found between main and HEAD", "base_commit": head.trim(), "head_commit": head.trim()})
    );

    world.sh("git checkout -qb work; echo committed > a; mkdir api; echo PASS=swordfish > api/.env; git add -A; git commit -qm a; echo dirty >> a; echo fresh > b");
    let judgement = server.consult("judge_workplan", &plan, json!({}));
    assert_has(
        &judgement,
        json!({"verdict": "needs_work", "parent": "wp-1", "title": "Judgement for wp-1: HEAD vs main"}),
    );
    assert_says(
        &prompt(&model, 0),
        &["Parse things.", "fn untouched()", "+committed\n+dirty", "+fresh"],
    );
    assert!(!prompt(&model, 0).contains("swordfish") && !world.state_holds("swordfish"));
    assert_says(&server.text_of(&judgement), &["**needs_work**", "- [x] it parses: parse.rs"]);
}

#[test]
fn a_named_head_is_read_from_its_commit_and_compared_from_the_fork() {
    let (world, model, plan) = judged_by(&[verdict("approved")]);
    world.sh("git checkout -qb work; echo theirs > a; git add a; git commit -qm a; git checkout -q main; echo later > b; git add b; git commit -qm b");
    let mut server = world.serve();
    server.consult(
        "judge_workplan",
        &plan,
        json!({"head_ref": "work", "codebase_reasoning": "lsp"}),
    );
    assert_says(&prompt(&model, 0), &["### a\n```\ntheirs", "### old.rs (outline)", "+theirs"]);
    assert!(!prompt(&model, 0).contains("later"));
    assert_says(
        &server
            .try_call("judge_workplan", json!({"issue_number": 1, "base_ref": "nope"}))
            .unwrap_err(),
        &["`nope`"],
    );
}

#[test]
fn for_a_task_it_sees_our_own_check_results() {
    let (world, model, plan) = judged_by(&[verdict("incomplete")]);
    let world = world.editing(&["echo made > new.rs"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "echo 3 failures; false", "maxFixAttempts": 0}));
    server.consult("judge_workplan", &plan, json!({"task_id": task["taskId"]}));
    assert_says(&prompt(&model, 0), &["+made", "exited with code 1", "3 failures"]);
    assert!(server.status(&task)["review"].is_null());
}

#[test]
fn a_huge_diff_is_split_between_files_and_merged_into_one_verdict() {
    let (world, model, plan) = judged_by(&[
        verdict("approved"),
        verdict("approved"),
        verdict("incomplete"),
        verdict("needs_work"),
    ]);
    set_window(&world, 12_000);
    for name in ["a", "b", "c"] {
        world.write(
            name,
            format!("first of {name}\n{}last of {name}\n", "some words\n".repeat(900)),
        );
    }
    let judgement =
        world.serve().consult("judge_workplan", &plan, json!({"codebase_reasoning": "none"}));
    assert_has(&judgement, json!({"verdict": "needs_work", "usage": {"input_tokens": 4000}}));
    for (index, name) in ["a", "b", "c"].iter().enumerate() {
        assert_says(
            &prompt(&model, index),
            &["Parse things.", &format!("+first of {name}"), &format!("+last of {name}")],
        );
    }
    assert_says(&prompt(&model, 3), &["Parse things.", "Merge these", "incomplete"]);
}

#[test]
fn a_verdict_that_we_do_not_know_is_asked_for_again() {
    let (world, model, plan) = judged_by(&[verdict("perhaps"), verdict("approved")]);
    world.write("new.rs", "made");
    assert_eq!(world.serve().consult("judge_workplan", &plan, json!({}))["verdict"], "approved");
    assert_says(&prompt(&model, 1), &["`verdict` must be one of"]);
}

#[test]
fn a_secret_file_in_a_legacy_encoding_is_withheld_from_a_tasks_diff_too() {
    let (world, model, plan) = judged_by(&[verdict("approved")]);
    let write = r"printf 'caf\351 hush\n' > .env; printf 'caf\351 shown\n' > notes";
    let world = world.editing(&[write]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.consult("judge_workplan", &plan, json!({"task_id": task["taskId"]}));
    assert_says(&prompt(&model, 0), &["withheld", "shown"]);
    assert!(!prompt(&model, 0).contains("hush"));
}

#[test]
fn a_change_to_an_ignored_file_is_withheld_and_the_judgement_says_so() {
    let (world, model, plan) = judged_by(&[verdict("approved")]);
    world.sh("echo private/ > .yellhornignore; mkdir private; echo swordfish > private/p");
    let judgement = world.serve().consult("judge_workplan", &plan, json!({}));
    assert!(!prompt(&model, 0).contains("swordfish") && !world.state_holds("swordfish"));
    assert_says(warning(&judgement, "not_judged"), &["private/p"]);
}
