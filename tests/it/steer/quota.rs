//! Waiting out a spent quota.

use super::*;
use crate::runs::{planned, run, step};

const SPENT: &str = "429 积分不足";

#[test]
fn without_a_wait_the_failure_says_which_limit_it_was() {
    for (message, limit) in [(SPENT, "quota"), ("429 Too Many Requests", "rate_limit")] {
        let world = World::new().worker(json!([[{"fail": [message, 429]}]]));
        let task = world.serve().run(json!({}));
        assert_has(
            &task,
            json!({"failure": {"kind": "quota"}, "limit": limit, "waitingUntil": null}),
        );
        assert_says(&task["failure"], &[message, "waitForQuota"]);
    }
}

#[test]
fn the_wait_does_not_count_against_the_timeout_and_the_session_goes_on() {
    let spent = json!({"fail": [SPENT, 429]});
    let world =
        World::new().worker(json!([[{"write": ["a", "1"]}, spent], [spent], [{"say": "back"}]]));
    let mut server = world.serve();
    // The two waits take eight seconds.
    let task = server.begin(json!({"waitForQuota": 600, "timeoutSeconds": 7, "stallSeconds": 5}));
    let waiting = until_status(&mut server, &task, |it| it["waitingUntil"].is_string());
    assert_has(&waiting, json!({"status": "running", "limit": "quota"}));
    assert_eq!(
        server.on("steer", &task, json!({"message": "use tabs"})).unwrap()["delivery"],
        "live"
    );
    let ended = server.wait(&task);
    assert_has(
        &ended,
        json!({"result": "back", "fixAttempts": 0, "limit": null, "messages": [{"arrived": true}], "usage": {"inputTokens": 200}}),
    );
    assert_eq!(changed(&ended), json!(["a"]));
    assert_says(&world.call(2)["args"], &["--resume", text(&task["sessionId"])]);
    assert_says(&world.call(2)["prompt"], &["use tabs"]);
}

#[test]
fn a_task_fails_once_it_has_waited_as_long_as_it_may() {
    let world = World::new().worker(json!([[{"fail": [SPENT, 429]}]]));
    let task = world.serve().run(json!({"waitForQuota": 1}));
    assert_has(&task, json!({"failure": {"kind": "quota"}, "limit": "quota"}));
    assert_eq!(world.calls().len(), 2);
}

#[test]
fn a_wait_holds_that_workers_queue_until_the_model_answers_or_it_is_cancelled() {
    for is_cancelled in [false, true] {
        let world = World::new().with("WB_CLAUDE_CLI", fake_cli());
        let retried = json!([{"await": "renewed"}, {"bash": "true"}, {"await": "never"}]);
        world.script(json!({"first": [[{"fail": [SPENT, 429]}], retried]}));
        let mut server = world.serve();
        let first = server.begin(json!({"prompt": "first", "waitForQuota": 600}));
        until_status(&mut server, &first, |it| it["limit"] == "quota");
        let held = server.begin(json!({"cwd": world.dir("held")}));
        world.queued_supervisor(&held);
        // Another worker's task gets its turn, whatever comes of it.
        server.run(json!({"cwd": world.dir("other"), "worker": "claude"}));
        world.call(1);
        assert_has(&server.status(&held), json!({"status": "queued", "heldBy": first["taskId"]}));
        if is_cancelled {
            assert_has(
                &server.on("cancel", &first, json!({})).unwrap(),
                json!({"status": "cancelled", "limit": null}),
            );
        } else {
            world.write("renewed", "");
        }
        assert_eq!(server.wait(&held)["result"], "done");
    }
}

#[test]
fn a_cancel_ends_the_wait() {
    let world = World::new().worker(json!([[{"fail": [SPENT, 429]}]]));
    let mut server = world.serve();
    let task = server.begin(json!({"waitForQuota": 604_800}));
    until_status(&mut server, &task, |it| it["waitingUntil"].is_string());
    assert_says(&world.says(&["show", text(&task["taskId"])]), &["waiting on a spent quota"]);
    assert_has(
        &server.on("cancel", &task, json!({})).unwrap(),
        json!({"status": "cancelled", "waitingUntil": null}),
    );
}

#[test]
fn running_a_plan_again_resumes_the_steps_that_a_quota_stopped() {
    let (world, mut server) = planned(vec![step("a", "test -f a", &[])], &[]);
    world.script(json!({"": [[{"fail": [SPENT, 429]}], [{"write": ["a", ""]}, {"say": "done"}]]}));
    let failed = run(&mut server, json!({}));
    assert_has(&failed, json!({"status": "failed", "steps": [{"limit": "quota"}]}));
    assert_says(&failed["next"], &["resume"]);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}
