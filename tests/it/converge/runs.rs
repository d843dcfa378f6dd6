//! Runs that get to their end, and say truly how.

use super::*;

/// As `supplied`, with a script for the repair too.
fn with_repair(world: &World, steps: Vec<Value>, work: &str, repair: &str) -> Server {
    let server = supplied(world, steps, &[]);
    let runs = |script| json!([[{"bash": script}, {"say": "done"}]]);
    world.script(json!({"FROM THE CHECK": runs(repair), "make a": runs(work)}));
    server
}

const GATED: [(&str, &str); 2] = [
    (".workbuddy.toml", "checks = ['sh suite.sh']\n"),
    ("suite.sh", "[ ! -e broken ] || { echo FROM THE CHECK; exit 1; }\n"),
];

#[test]
fn steps_that_each_add_a_line_to_one_file_all_land() {
    let world = World::new().repository(&[("CHANGES", "top\n")]);
    let ids = ["a", "b", "c", "d"];
    let scripts = ids.map(|id| format!("echo {id} >> CHANGES"));
    let scripts = scripts.each_ref().map(|script| [script.as_str(), RESOLVE]);
    let work: Vec<(&str, &[&str])> =
        ids.into_iter().zip(scripts.iter().map(|it| &it[..])).collect();
    let mut server = supplied(&world, ids.map(|id| step(id, "true", &[])).into(), &work);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git show workbuddy/wp-1:CHANGES | sort | xargs"), "a b c d top\n");
    assert_eq!(world.calls().len(), 7, "each conflict is resolved once");
}

#[test]
fn the_projects_checks_gate_the_branch_and_one_repair_gets_their_output() {
    let world = World::new().repository(&GATED);
    let mut server =
        with_repair(&world, vec![step("a", "test -f a", &[])], "touch a broken", "rm broken");
    let ended = run(&mut server, json!({}));
    assert_has(
        &ended,
        json!({"status": "succeeded", "proof": "passed", "steps": [{"id": "a"}, {"id": "repair"}]}),
    );
    assert_eq!(column(&ended["checks"], "command"), json!(["test -f a", "sh suite.sh"]));
    assert_eq!(world.sh("git diff --name-only main workbuddy/wp-1"), "a\n");
}

#[test]
fn a_repair_that_fails_fails_the_run_and_can_be_sent_back() {
    let world = World::new().repository(&GATED);
    let mut server = with_repair(&world, vec![step("a", "true", &[])], "touch broken", "true");
    let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
    assert_has(&stuck, json!({"status": "failed", "proof": "failed"}));
    assert_eq!(statuses(&stuck["steps"]), json!(["succeeded", "failed"]));
    let pull_request = json!({"issue_number": "wp-1", "action": "pull_request"});
    assert_eq!(server.try_call("run_workplan", pull_request).unwrap_err()["code"], "invalid_state");

    let world = world.editing(&["rm broken; touch a"]);
    server.request_changes(&task_of(&stuck, 1), "remove it");
    server.resume(&task_of(&stuck, 1), json!({}));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git diff --name-only main workbuddy/wp-1"), "a\n");
}

#[test]
fn a_repair_cannot_pass_by_changing_the_projects_checks() {
    let world = World::new().repository(&GATED);
    let cheat = "echo 'checks = []' > .workbuddy.toml";
    let mut server = with_repair(&world, vec![step("a", "true", &[])], "touch broken", cheat);
    assert_eq!(run(&mut server, json!({"max_fix_attempts": 0}))["status"], "failed");
    assert_eq!(subjects(&world), "Do a\n");
}

#[test]
fn an_override_holds_through_a_conflict_and_to_the_end() {
    let world = World::new().repository(&[("CHANGES", "top\n")]);
    let steps = vec![step("a", "test -f typo", &[]), step("b", "true", &[])];
    let work: &[(&str, &[&str])] =
        &[("a", &["echo a >> CHANGES", RESOLVE]), ("b", &["echo b >> CHANGES"])];
    let mut server = supplied(&world, steps, work);
    let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
    server.on("review", &task_of(&stuck, 0), overriding("the check is wrong")).unwrap();
    assert_has(
        &run(&mut server, json!({})),
        json!({
            "status": "succeeded", "proof": "failed",
            "overrides": [{"step": "a", "reason": "the check is wrong"}],
        }),
    );
    assert_eq!(world.sh("git show workbuddy/wp-1:CHANGES | sort | xargs"), "a b top\n");
}

#[test]
fn an_override_covers_only_the_tests_that_were_seen_to_fail() {
    let suite = "echo TAP version 13; for name in x y; do
                     [ -e $name ] && echo \"not ok 1 - $name\" || echo \"ok 1 - $name\"
                 done; [ ! -e x -a ! -e y ]";
    let world = World::new().repository(&[("suite.sh", suite)]);
    let steps = vec![step("a", "sh suite.sh", &[]), step("b", "true", &["a"])];
    let mut server = supplied(&world, steps, &[("a", &["touch x"]), ("b", &["touch y"])]);
    let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
    server.on("review", &task_of(&stuck, 0), overriding("x is outdated")).unwrap();
    assert_has(&run(&mut server, json!({})), json!({"status": "failed", "proof": "failed"}));
}

#[test]
fn a_committed_step_takes_no_request_for_changes_and_says_what_does_work() {
    let world = World::new().repository(&[]);
    let mut server = supplied(&world, vec![step("a", "true", &[])], &[("a", &["touch a"])]);
    let task = task_of(&run(&mut server, json!({})), 0);
    let request = json!({"verdict": "request_changes", "evidence": "e", "feedback": "no"});
    let refused = server.on("review", &task, request).unwrap_err();
    assert_says(&refused, &["invalid_state", "revise_workplan"]);
    assert!(server.status(&task)["review"].is_null());
}

#[test]
fn a_step_whose_worktree_was_discarded_is_done_anew() {
    let world = World::new().repository(&[]);
    let steps = vec![step("a", "test -f a", &[]), step("b", "true", &["a"])];
    let mut server = supplied(&world, steps, &[("a", &["touch junk"])]);
    let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
    server.deliver(&task_of(&stuck, 0), "discard").unwrap();
    assert_says(
        &run(&mut server, json!({"action": "status"}))["steps"][0]["next"],
        &["run_workplan"],
    );

    script_steps(&world, &[("a", &["touch a"]), ("b", &["touch b"])]);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git ls-tree --name-only workbuddy/wp-1"), "a\nb\n");
}

#[test]
fn a_step_that_asks_a_question_is_not_passed_by_its_checks() {
    let world = World::new().repository(&[]);
    let mut server = supplied(&world, vec![step("a", "true", &[])], &[]);
    let _world = world.worker(json!([[{"say": "要用哪个数据库？"}]]));
    let waiting = run(&mut server, json!({}));
    assert_eq!(waiting["status"], "needs_review");
    assert_says(&waiting["steps"][0]["next"], &["question"]);
}

#[test]
fn a_review_wakes_the_run_at_whatever_moment_it_comes() {
    let world = World::new().repository(&[]);
    let ids = ["s0", "s1", "s2", "s3", "s4", "s5"];
    let steps = (0..ids.len()).map(|at| step(ids[at], "", &ids[..at])).collect();
    let mut server = supplied(&world, steps, &[("s", &["echo x >> log"])]);
    run(&mut server, json!({"wait_seconds": 0}));
    // Each step is approved as soon as it can be, which is just when the run's job is ending.
    for index in 0..ids.len() {
        let task = until("the step to start", || {
            let seen = run(&mut server, json!({"action": "status", "wait_seconds": 0}));
            Some(task_of(&seen, index)).filter(|task| task["taskId"].is_string())
        });
        until("the approval", || server.approve(&task).ok());
    }
    until("the last commit", || subjects(&world).ends_with("Do s5\n").then_some(()));
}

#[test]
fn what_the_run_broke_is_no_old_failure_to_its_repair() {
    let suite = "echo TAP version 13; echo 'not ok 1 - old'
                 [ -e broken ] && echo 'not ok 2 - FROM THE CHECK' || echo 'ok 2 - FROM THE CHECK'
                 exit 1";
    let world = World::new().repository(&[GATED[0], ("suite.sh", suite)]);
    let mut server =
        with_repair(&world, vec![step("a", "true", &[])], "touch broken", "touch junk");
    let stuck = run(&mut server, json!({"allow_old_failures": true, "max_fix_attempts": 0}));
    assert_has(&stuck["steps"][1], json!({"status": "failed", "proof": "failed"}));

    world.says(&["gc", "--yes"]);
    let world = world.editing(&["rm broken junk; touch a"]);
    server.request_changes(&task_of(&stuck, 1), "mend it");
    server.resume(&task_of(&stuck, 1), json!({}));
    assert_has(&run(&mut server, json!({})), json!({"status": "succeeded", "proof": "no_worse"}));
    assert_eq!(world.sh("git diff --name-only main workbuddy/wp-1"), "a\n");
}

#[test]
fn a_finished_run_does_not_vouch_for_a_branch_that_has_moved_since() {
    let world = World::new().repository(&[]);
    let mut server = supplied(&world, vec![step("a", "test -f a", &[])], &[("a", &["touch a"])]);
    run(&mut server, json!({}));
    world.sh("git switch -q workbuddy/wp-1; git rm -q a; git commit -qm mine; git switch -q main");
    let moved = run(&mut server, json!({"action": "status"}));
    assert_eq!(moved["branch_moved"], true);
    assert_says(&moved["next"], &["has moved"]);
    assert_has(&world.json(&["inbox"])["runs"], json!([{"reason": "unchecked", "proof": "none"}]));

    world.sh("git branch -qD workbuddy/wp-1");
    assert!(!world.says(&["plan", "status", "wp-1"]).contains("git merge"));
}
