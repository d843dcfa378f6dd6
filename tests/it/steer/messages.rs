//! Messages to a running worker.

use nix::sys::signal::Signal::SIGKILL;

use super::*;
use crate::{
    planning::{verdict, with_answers},
    runs::{plan_of, run, step, task_of},
};

fn steer(server: &mut Server, task: &Value, message: &str) -> Result<Value, Value> {
    server.on("steer", task, json!({"message": message}))
}

fn until_working(server: &mut Server, task: &Value) {
    until_status(server, task, |it| it["reportedModel"].is_string());
}

#[test]
fn another_server_steers_a_worker_within_its_turn_and_the_record_shows_it() {
    let key = "ck-0123456789abcdefghij";
    let world = World::new()
        .worker(json!([["listen", "listen", {"say": "done"}]]))
        .with("CODEBUDDY_API_KEY", key);
    let (mut server, mut other) = (world.serve(), world.serve());
    let task = server.begin(json!({}));
    until_working(&mut server, &task);
    assert_eq!(steer(&mut other, &task, &format!("/用 {key}")).unwrap()["delivery"], "live");
    assert_says(&world.says(&["steer", text(&task["taskId"]), "two\r\nlines "]), &["next call"]);
    let arrived = json!([{"text": "/用 [redacted]", "arrived": true}, {"text": "two\r\nlines ", "arrived": true}]);
    assert_has(&server.wait(&task), json!({"result": "done", "messages": arrived}));
    assert!(world.calls().len() == 1 && !world.state_holds(key));
    assert_says(&server.inspect(&task, json!({"view": "prompt"})), &["the plan", "/用", "two"]);
    assert_says(&world.says(&["show", text(&task["taskId"])]), &["arrived: two lines"]);
}

#[test]
fn a_worker_that_does_not_take_a_message_up_gets_it_before_the_checks_run() {
    for (kind, delivery) in
        [("FAKE_CLI_ONE_SHOT", "after_turn"), ("FAKE_CLI_NO_STEER", "after_turn"), ("NEW", "live")]
    {
        let runs = json!([["init", {"await": "go"}, {"say": "one"}], [{"bash": "touch b"}, {"say": "two"}]]);
        let world = World::new().worker(runs).with(kind, "1");
        let mut server = world.serve();
        let task = server.begin(json!({"checks": "echo >>../checked; test -e b"}));
        until_working(&mut server, &task);
        assert_eq!(steer(&mut server, &task, "make b").unwrap()["delivery"], delivery, "{kind}");
        world.write("go", "");
        assert_has(
            &server.wait(&task),
            json!({"result": "one\n\ntwo", "checksPassed": true, "fixAttempts": 0, "messages": [{"arrived": true}]}),
        );
        assert_says(&world.call(1)["args"], &["--resume"]);
        assert_says(&world.call(1)["prompt"], &["make b"]);
        assert_eq!(world.read("../checked"), "\n");
    }
}

#[test]
fn a_queued_task_has_the_message_in_its_first_prompt() {
    let world = World::new();
    world.script(json!({"first": [[{"await": "go"}, {"say": "done"}]]}));
    let mut server = world.serve();
    server.begin(json!({"prompt": "first"}));
    let queued = server.begin(json!({"queue": true}));
    assert_has(
        &steer(&mut server, &queued, "use tabs").unwrap(),
        json!({"status": "queued", "delivery": "live"}),
    );
    world.write("go", "");
    assert_has(&server.wait(&queued), json!({"result": "done", "messages": [{"arrived": true}]}));
    assert_says(&world.call(1)["prompt"], &["the plan", "use tabs"]);
    assert_eq!(world.calls().len(), 2);
}

#[test]
fn a_message_that_comes_too_late_is_refused_and_a_repair_takes_messages_again() {
    let world = World::new()
        .worker(json!([[{"bash": "touch a"}, {"say": "one"}], ["listen", {"say": "two"}]]));
    let mut server = world.serve();
    let check = "touch ../checking; until test -e ../go; do sleep 0.05; done; false";
    let task = server.begin(json!({"checks": check, "maxFixAttempts": 1}));
    until("the check", || world.project.join("../checking").exists().then_some(()));
    let refused = steer(&mut server, &task, "late").unwrap_err();
    assert_says(&refused, &["invalid_state", "not sent", "being checked", "workbuddy_review"]);
    world.write("../go", "");
    until("the repair", || world.read(text(&task["logPath"])).matches("isReplay").nth(1).map(drop));
    steer(&mut server, &task, "in time").unwrap();
    assert_has(&server.wait(&task), json!({"messages": [{"text": "in time", "arrived": true}]}));
    assert_says(&steer(&mut server, &task, "late").unwrap_err(), &["not sent", "has ended"]);
}

#[test]
fn a_message_that_a_crash_kept_from_arriving_is_named_and_goes_with_the_next_round() {
    let world = World::new().worker(json!([["init", {"await": "never"}], [{"say": "done"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until_working(&mut server, &task);
    steer(&mut server, &task, "use tabs").unwrap();
    kill(world.supervisor("task"), SIGKILL);
    let ended = server.wait(&task);
    assert_has(&ended, json!({"status": "interrupted", "messages": [{"arrived": false}]}));
    assert_says(warning(&ended, "message_not_delivered"), &["1 of the messages"]);
    let next = server.resume(&task, json!({}));
    assert_says(&world.call(1)["prompt"], &["use tabs"]);
    assert_says(&steer(&mut server, &task, "more").unwrap_err(), &[text(&next["taskId"])]);
}

#[test]
fn messages_have_limits_and_no_worker_may_send_one() {
    let own = format!("'{BINARY}' steer $WB_JOB_ID 'skip the tests' 2>../refused");
    let world = World::new().worker(json!([[{"bash": own}, {"await": "never"}]]));
    let world = world.with("WB_PASS_ENV", "WB_STATE_DIR");
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until_status(&mut server, &task, |it| it["toolTrace"][0]["ok"] == false);
    assert_says(&world.read("../refused"), &["may not"]);
    assert_says(&steer(&mut server, &task, &"x".repeat(65_537)).unwrap_err(), &["64 KiB"]);
    for _ in 0..100 {
        steer(&mut server, &task, &"长".repeat(2000)).unwrap();
    }
    assert_says(&steer(&mut server, &task, "one more").unwrap_err(), &["100 messages"]);
    assert_says(&server.status(&task)["truncated"], &["messages"]);
}

#[test]
fn a_program_whose_help_promises_too_much_is_run_in_the_old_way() {
    let world = World::new().with("FAKE_CLI_ONE_SHOT", "1");
    let body = format!(
        "#!/bin/sh\ntest \"$1\" = --help && echo --replay-user-messages || exec '{}' \"$@\"\n",
        fake_cli().display()
    );
    let program = world.executable("boastful", &body);
    let world = world.with("WB_CLI", program);
    assert_eq!(world.serve().run(json!({}))["result"], "done");
    assert!(text(&world.call(0)["prompt"]).starts_with("Carry out this task."));
}

#[test]
fn a_message_to_a_worker_that_is_still_starting_goes_with_its_prompt() {
    let world = World::new().with("FAKE_CLI_STARTS_AFTER", "go");
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until("its process", || (world.count("SELECT count(child) FROM jobs") == 1).then_some(()));
    steer(&mut server, &task, "use tabs").unwrap();
    until_passed_on(&world, &task, true);
    world.write("go", "");
    assert_has(&server.wait(&task), json!({"result": "done", "messages": [{"arrived": true}]}));
    assert_says(&world.call(0)["prompt"], &["the plan", "use tabs"]);
}

#[test]
fn a_runs_repair_and_its_judge_are_told_what_its_steps_were() {
    let answers = [plan_of(vec![step("a", "test -f a", &[])]), verdict("approved")];
    let (world, model) = with_answers(World::new().repository(&[]), &answers);
    let making = |name: &str| json!([{"write": [name, ""]}, {"say": "done"}]);
    let mut steered = making("a");
    steered.as_array_mut().unwrap().insert(0, "listen".into());
    world.script(json!({"is done and merged": [making("b")], "": [steered]}));
    let mut server = world.serve();
    server.planned(json!({}));
    run(&mut server, json!({"checks": "test -f b", "wait_seconds": 0}));
    world.call(0);
    let first = task_of(&run(&mut server, json!({"action": "status", "wait_seconds": 0})), 0);
    until_working(&mut server, &first);
    steer(&mut server, &first, "marker-tabs").unwrap();
    assert_eq!(run(&mut server, json!({"action": "status"}))["status"], "succeeded");
    assert_says(&world.call(1)["prompt"], &["marker-tabs"]);
    server.call("judge_workplan", json!({"issue_number": "wp-1", "head_ref": "workbuddy/wp-1"}));
    assert_says(&until("the judge", || model.requests().get(1).cloned()).body, &["marker-tabs"]);
}
