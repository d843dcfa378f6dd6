//! Caps on tokens and on cost. Each call of the fake's model uses 110 tokens.

use nix::sys::signal::Signal::SIGKILL;

use super::*;
use crate::runs::{planned, run, step, task_of};

#[test]
fn a_cap_covers_repairs_and_rounds_and_keeps_the_work() {
    let runs = json!([
        [{"write": ["a", "1"]}, {"say": "one"}],
        [{"write": ["b", "2"]}, {"bash": "true"}, {"await": "never"}],
        [{"say": "three"}],
    ]);
    let world = World::new().worker(runs);
    let mut server = world.serve();
    let first = server.run(json!({"maxTokens": "400", "checks": "test -e b"}));
    assert_has(
        &first,
        json!({"failure": {"kind": "budget"}, "maxTokens": 400, "usage": {"inputTokens": 400}, "proof": "none"}),
    );
    assert_says(&first["failure"], &["440 tokens", "`maxTokens`"]);
    assert_eq!(changed(&first), json!(["a", "b"]));
    let refused = server.on("continue", &first, json!({"maxTokens": 440})).unwrap_err();
    assert_says(&refused, &["invalid_state", "nothing was started", "440 tokens"]);
    let raised = server.resume(&first, json!({"maxTokens": 550}));
    assert_has(&raised, json!({"checksPassed": true, "round": 1, "sessionId": first["sessionId"]}));
}

#[test]
fn cost_comes_from_the_catalog_and_counts_for_a_run_that_was_killed() {
    let world = World::new().worker(json!([[{"bash": "true"}, {"await": "never"}]]));
    configure(&world, "models.toml", "[mine]\nprice = [10, 1, 100]\n");
    let mut server = world.serve();
    let task = server.begin(json!({"model": "vendor/mine-20260101"}));
    until_status(&mut server, &task, |it| it["usage"]["inputTokens"] == 100);
    kill(world.supervisor("task"), SIGKILL);
    assert_has(&server.wait(&task), json!({"status": "interrupted", "usage": {"costUsd": 0.002}}));
    let capped = server.resume(&task, json!({"maxCostUsd": "$0.003"}));
    assert_says(&capped["failure"], &["budget", "$0.0040", "$0.003"]);
}

#[test]
fn a_cap_that_could_not_be_kept_is_refused_at_the_start() {
    let world = World::new();
    let mut server = world.serve();
    for (extra, words) in [
        (json!({"maxCostUsd": 1}), "Name the model"),
        (json!({"maxCostUsd": 1, "model": "unheard-of"}), "models.toml"),
        (json!({"maxCostUsd": 0}), "above 0"),
        (json!({"maxCostUsd": "nan"}), "above 0"),
        (json!({"maxTokens": 9, "worker": "opencode"}), "cannot keep to a cap"),
    ] {
        assert_says(&server.try_start(extra).unwrap_err(), &["invalid_argument", words]);
    }
    let output = world.run(&["run", "go", "--criteria", "x", "--max-cost-usd", "inf"]);
    assert!(output.status.code() == Some(2) && world.calls().is_empty());
}

#[test]
fn the_steps_of_a_run_share_its_cap_and_go_on_under_a_higher_one() {
    let steps =
        vec![step("a", "test -f a", &[]), step("b", "test -f b", &[]), step("c", "test -f c", &[])];
    let (world, mut server) = planned(steps, &[]);
    let stuck = |name: &str| {
        let first = json!([{"write": [name, "x"]}, {"bash": "true"}, {"await": "never"}]);
        json!([first, [{"say": "done"}]])
    };
    world.script(json!({"make a": stuck("a"), "make b": stuck("b"), "make c": [[{"write": ["c", "x"]}, {"say": "done"}]]}));
    let capped = run(&mut server, json!({"max_tokens": 400, "max_parallel": 2}));
    assert_has(
        &capped,
        json!({"status": "failed", "failure": {"kind": "budget"}, "usage": {"input_tokens": 400}}),
    );
    assert_says(&capped["next"], &["max_tokens"]);
    let never_run = server.status(&task_of(&capped, 2));
    assert!(never_run["failure"]["kind"] == "budget" && !worktree(&never_run).exists());
    assert_eq!(world.calls().len(), 2);
    assert_has(
        &run(&mut server, json!({"max_tokens": 880})),
        json!({"status": "succeeded", "usage": {"input_tokens": 800}}),
    );
    assert_eq!(world.sh("git ls-tree --name-only workbuddy/wp-1"), "a\nb\nc\nshared\n");
}

#[test]
fn a_live_run_refuses_a_cap_that_its_steps_would_not_know_of() {
    let (world, mut server) = planned(vec![step("a", "true", &[])], &[]);
    world.script(json!({"": [[{"await": "never"}]]}));
    run(&mut server, json!({"wait_seconds": 0}));
    let refused = server.try_call("run_workplan", json!({"issue_number": "wp-1", "max_tokens": 5}));
    assert_says(&refused.unwrap_err(), &["another cap", "Cancel"]);
    run(&mut server, json!({"action": "cancel"}));
}

#[test]
fn a_step_that_the_host_continues_has_its_runs_present_cap() {
    let (_world, mut server) = planned(vec![step("a", "false", &[])], &[("a", &["touch a"])]);
    let failed = task_of(&run(&mut server, json!({"max_fix_attempts": 0})), 0);
    run(&mut server, json!({"max_tokens": 300}));
    server.request_changes(&failed, "again");
    let capped = server.resume(&failed, json!({}));
    assert_has(&capped, json!({"maxTokens": 300, "failure": {"kind": "budget"}}));
}

/// Two steps on one line, whose first answers use up 440 tokens.
fn in_conflict() -> (World, Server) {
    let steps = vec![step("a", "true", &[]), step("b", "true", &[])];
    let both = |name: &str| {
        format!(
            "echo {name} >shared; touch ../{name}; until test -e ../a -a -e ../b; do sleep 0.05; done"
        )
    };
    let work: [(&str, &[&str]); 2] =
        [("a", &[&both("a"), "echo ab >shared"]), ("b", &[&both("b"), "echo ab >shared"])];
    planned(steps, &work)
}

#[test]
fn work_whose_conflict_comes_back_with_no_room_left_lands_under_a_higher_cap() {
    let (world, mut server) = in_conflict();
    assert_has(
        &run(&mut server, json!({"max_tokens": 440})),
        json!({"failure": {"kind": "budget"}}),
    );
    assert_eq!(run(&mut server, json!({"max_tokens": 1000}))["status"], "succeeded");
    assert_eq!(world.sh("git show workbuddy/wp-1:shared"), "ab\n");
}

#[test]
fn approving_a_conflict_that_no_worker_has_seen_does_not_make_the_branch_pass() {
    let (world, mut server) = in_conflict();
    let capped = run(&mut server, json!({"max_tokens": 440}));
    let returned = task_of(&capped, usize::from(capped["steps"][0]["status"] == "succeeded"));
    let approval = json!({"verdict": "approve", "evidence": "looked", "override": "it will do"});
    server.on("review", &returned, approval).unwrap();
    assert_has(&run(&mut server, json!({})), json!({"status": "failed", "proof": "failed"}));
    assert_says(&world.sh("git show workbuddy/wp-1:shared"), &["<<<<<<<"]);
}
