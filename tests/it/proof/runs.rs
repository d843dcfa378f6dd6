//! Proof in plan runs and in judgements.

use super::*;
use crate::{
    planning::{prompt, verdict, with_answers},
    runs::{plan_of, run, script_steps, step, subjects, task_of},
    support::http::Mock,
};

/// A plan whose steps all have the shop's check, and do not depend on each other.
fn planned(work: &[(&str, &[&str])]) -> (World, Server, Mock) {
    let plan = plan_of(work.iter().map(|(id, _)| step(id, CHECK, &[])).collect());
    let (world, model) = with_answers(World::new().repository(&SHOP), &[plan, verdict("approved")]);
    script_steps(&world, work);
    let mut server = world.serve();
    server.planned(json!({}));
    (world, server, model)
}

#[test]
fn a_doubtful_step_waits_for_review_and_the_judge_is_told() {
    let (world, mut server, model) = planned(&[("a", &["echo 'exit 77' > tests/price.sh"])]);
    let waiting = run(&mut server, json!({}));
    assert_has(&waiting, json!({"status": "needs_review", "steps": [{"proof": "doubtful"}]}));
    assert_says(&waiting["steps"][0]["doubts"], &["tests_skipped"]);
    assert_eq!(subjects(&world), "");

    server.approve(&task_of(&waiting, 0)).unwrap();
    let done = run(&mut server, json!({}));
    assert_has(&done, json!({"status": "succeeded", "tests": {"newlySkipped": ["price"]}}));
    let plan = json!({"issue_number": "wp-1"});
    for change in
        [json!({"head_ref": done["branch"]}), json!({"task_id": done["steps"][0]["task_id"]})]
    {
        let judgement = server.consult("judge_workplan", &plan, change);
        assert_has(&judgement, json!({"proof": "doubtful", "tests": {"skipped": 1}}));
        assert_says(&server.text_of(&judgement), &["proof: doubtful"]);
    }
    assert_says(&prompt(&model, 1), &["Proof: doubtful", "## Tests that no longer run\n\n- price"]);
}

#[test]
fn a_step_that_was_checked_on_other_files_since_its_approval_waits_for_another() {
    let (world, mut server, _model) = planned(&[("a", &["echo 12 >price"])]);
    let failed = run(&mut server, json!({}));
    let task = server.status(&task_of(&failed, 0));
    // So that the approval does not wake the run.
    run(&mut server, json!({"action": "cancel"}));
    let anyway = json!({"verdict": "approve", "evidence": "e", "override": "later"});
    server.on("review", &task, anyway).unwrap();
    world.write(worktree(&task).join("price"), "11\n");
    server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "needs_review");

    server.approve(&task).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git show workbuddy/wp-1:price"), "11\n");
}

#[test]
fn allowed_old_failures_pass_the_steps_and_the_run_which_share_their_base() {
    let (world, mut server, _model) = planned(&[("a", &["touch a"]), ("b", &["touch b"])]);
    let done = run(&mut server, json!({"allow_old_failures": true}));
    let steps = json!([{"proof": "no_worse"}, {"proof": "no_worse"}]);
    assert_has(&done, json!({"status": "succeeded", "proof": "no_worse", "steps": steps}));
    let in_scratch = places(&world).iter().filter(|place| place.ends_with("-scratch")).count();
    assert_eq!(in_scratch, 1);
}

#[test]
fn steps_that_break_a_test_only_together_fail_the_run_by_its_name() {
    let (world, mut server, _model) = planned(&[("a", &["touch a"]), ("b", &["touch b"])]);
    world.write("tests/apart.sh", "! ls a b\n");
    let failed = run(&mut server, json!({"allow_old_failures": true}));
    let tests = json!({"broken": ["apart"], "stillFailing": ["price"]});
    assert_has(&failed, json!({"status": "failed", "proof": "failed", "tests": tests}));
}

#[test]
fn a_failed_step_that_passes_when_checked_again_moves_its_run_on() {
    let (world, mut server, _model) = planned(&[("a", &["touch a"])]);
    world.write("tests/price.sh", "test -e \"$HOME/database\"\n");
    world.sh("git commit -qam 'Use a database'");
    let failed = run(&mut server, json!({"max_fix_attempts": 0}));
    assert_eq!(failed["status"], "failed");
    world.write("../../home/database", "");
    let step = server.on("check", &task_of(&failed, 0), json!({"waitSeconds": 110})).unwrap();
    assert_has(&step, json!({"proof": "passed", "tests": {"fixed": null, "notes": null}}));
    until("the run to succeed", || {
        (run(&mut server, json!({"action": "status"}))["status"] == "succeeded").then_some(())
    });
    assert_eq!(subjects(&world), "Do a\n");
}
