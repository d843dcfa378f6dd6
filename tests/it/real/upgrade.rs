//! The last release and this build, on one state directory. `.ci/install-released` builds it.

use std::process::Command;

use nix::sys::signal::Signal::SIGKILL;

use super::*;
use crate::{
    delivery::failures::Frozen,
    planning::with_answers,
    release::read_everything_with,
    runners::with_runner,
    runs::{plan_of, run, script_steps, step, subjects, task_of},
};

fn released(world: &World) -> Server {
    Server::start(world.program(tool("released")), &world.project)
}

/// A reply without the fields that the release does not have.
fn as_released(reply: &Value) -> Value {
    match reply {
        Value::Object(members) => {
            let is_step = members.contains_key("task_id");
            let is_run = members.contains_key("head_commit");
            let is_new = |key: &str| {
                ["proof", "doubts", "details"].contains(&key)
                    || (is_step && ["next", "warnings"].contains(&key))
                    || (is_run && key == "usage")
            };
            let old = members.iter().filter(|(key, _)| !is_new(key));
            old.map(|(key, value)| (key.clone(), as_released(value))).collect()
        }
        Value::Array(items) => items.iter().map(as_released).collect(),
        other => other.clone(),
    }
}

/// Runs a shell script once the file `go` is in HOME.
fn on_go(script: &str) -> String {
    format!("until [ -e $HOME/go ]; do sleep 0.02; done; {script}")
}

fn go(world: &World) {
    world.write(world.root.join("home/go"), "");
}

/// A world whose model answers with this plan, and the released server, which has stored it.
fn planned_by_release(steps: Vec<Value>, work: &[(&str, &[&str])]) -> (World, Server) {
    let (world, _) = with_answers(World::new().repository(&[("shared", "0\n")]), &[plan_of(steps)]);
    script_steps(&world, work);
    let mut old = released(&world);
    old.planned(json!({}));
    (world, old)
}

#[test]
#[ignore = "needs the released version"]
fn tasks_that_it_is_running_at_the_upgrade_finish_and_read_whole() {
    let world = World::new().editing(&[&on_go("echo 1 > n"), "echo 2 > n"]);
    let mut old = released(&world);
    let running = old.begin(json!({"checks": "grep 2 n"}));
    let queued = old.begin(json!({"queue": true}));
    world.call(0);
    assert_eq!(world.count("SELECT count(*) FROM sqlite_schema WHERE name = 'attempts'"), 0);

    let mut new = world.serve();
    assert_eq!(new.status(&running)["status"], "running");
    let behind = new.begin(json!({"queue": true}));
    go(&world);
    let ended = new.wait(&running);
    assert_has(
        &ended,
        json!({
            "status": "succeeded", "checksPassed": true, "fixAttempts": 1,
            "checks": [{"outputTail": "2"}], "usage": {"inputTokens": 400}, "changes": {"fileCount": 1},
        }),
    );
    assert_eq!(as_released(&ended), old.status(&running));
    assert_eq!([&new.wait(&queued)["status"], &old.wait(&behind)["status"]], ["succeeded"; 2]);
    assert_says(&stdout(&world.run(&["logs", text(&running["taskId"])])), &["repair", "passed"]);
}

#[test]
#[ignore = "needs the released version"]
fn both_versions_keep_working_and_read_the_same_records() {
    let (world, mut old) = planned_by_release(vec![step("a", "true", &[])], &[]);
    world.script(json!({
        "fail": [[{"bash": "true"}, {"bash": "true"}, {"say": "too late"}]],
        "": [[{"bash": "echo 1 >> n"}, {"say": "完成"}]],
    }));
    let mut new = world.serve();
    new.planned(json!({}));
    for server in [&mut new, &mut old] {
        assert_has(
            &server.run(json!({"checks": ["true", "false"]})),
            json!({"status": "succeeded", "checksPassed": false}),
        );
        assert_eq!(
            server.run(json!({"prompt": "fail", "maxTurns": 1}))["failure"]["kind"],
            "max_turns"
        );
    }
    // Each takes up a chain and a request of the other's.
    let first = new.run(json!({"checks": "false", "maxFixAttempts": 0, "requestId": "once"}));
    let repeat = json!({"checks": "false", "maxFixAttempts": 0, "requestId": "once"});
    assert_eq!(old.begin(repeat)["taskId"], first["taskId"]);
    assert_eq!(old.approve(&first).unwrap_err()["code"], "checks_failed");
    old.request_changes(&first, "more");
    let second = old.resume(&first, json!({}));
    new.request_changes(&second, "more");
    assert_has(
        &new.resume(&second, json!({})),
        json!({"round": 3, "sessionId": first["sessionId"]}),
    );

    // The release has only the last of a task's accounts.
    let mut everything = read_everything_with(&world, BINARY);
    for accounts in everything
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter_map(|it| it.pointer_mut("/views/result"))
    {
        *accounts = text(accounts).rsplit(" ---\n\n").next().into();
    }
    assert_has(&everything, read_everything_with(&world, tool("released")));
}

#[test]
#[ignore = "needs the released version"]
fn each_can_cancel_queue_behind_and_recover_the_others_tasks() {
    let world = World::new().worker(json!([[{"bash": "echo 1 >> n"}, {"await": "never"}]]));
    let mut servers = [released(&world), world.serve()];
    for turn in 0..2 {
        let [one, other] = &mut servers;
        let calls = world.calls().len();
        let cancelled = one.begin(json!({}));
        let killed = other.begin(json!({"queue": true}));
        let last = one.begin(json!({"queue": true}));
        world.call(calls);
        assert_eq!(
            other.on("cancel", &cancelled, json!({})).unwrap()["status"],
            "cancelled",
            "{turn}"
        );
        kill(world.call(calls + 1)["parent"].as_i64().unwrap() as i32, SIGKILL);
        world.call(calls + 2);
        assert_eq!(one.wait(&killed)["status"], "interrupted");
        one.on("cancel", &last, json!({})).unwrap();
        servers.reverse();
    }
}

#[test]
#[ignore = "needs the released version"]
fn its_worker_cannot_be_steered_and_its_tokens_count_against_a_later_cap() {
    let world = World::new().editing(&[&on_go("touch a"), "touch b"]);
    let (mut old, mut new) = (released(&world), world.serve());
    let task = old.begin(json!({}));
    world.call(0);
    let refused = new.on("steer", &task, json!({"message": "stop"})).unwrap_err();
    assert_says(&refused, &["not sent", "another version"]);
    go(&world);
    new.request_changes(&old.wait(&task), "more");
    let capped = new.resume(&task, json!({"maxTokens": 300}));
    assert_says(&capped["failure"], &["budget", "the cap is 300"]);
    assert_has(
        &old.status(&capped),
        json!({"status": "failed", "failure": {"kind": "worker_error"}}),
    );
}

#[test]
#[ignore = "needs the released version"]
fn its_unfinished_chains_are_finished_here() {
    let world = World::new().repository(&[]).editing(&["echo 1 >> made"]);
    let mut old = released(&world);
    let apart = old.run(json!({"isolation": "worktree"}));
    old.approve(&apart).unwrap();
    let in_place = old.run(json!({}));
    drop(old);

    let mut new = world.serve();
    new.request_changes(&in_place, "more");
    let reworked = new.resume(&in_place, json!({}));
    assert_has(
        &reworked,
        json!({"sessionId": in_place["sessionId"], "usage": {"inputTokens": 200}}),
    );
    new.on("deliver", &reworked, json!({"action": "revert"})).unwrap();
    new.on("deliver", &apart, json!({"action": "apply"})).unwrap();
    assert_eq!(world.read("made"), "1\n");
}

#[test]
#[ignore = "needs the released version"]
fn a_run_passes_between_the_versions_without_redoing_a_step() {
    let steps = vec![
        step("a", "test -f a", &[]),
        step("b", "", &["a"]),
        step("c", "", &["b"]),
        step("d", "", &["c"]),
    ];
    let work: &[(&str, &[&str])] =
        &[("a", &["touch a"]), ("b", &["touch b"]), ("c", &["touch c"]), ("d", &["touch d"])];
    let (world, old) = planned_by_release(steps, work);
    let mut servers = [old, world.serve()];
    let mut state = run(&mut servers[0], json!({}));
    for index in 1..4 {
        servers.reverse();
        assert_eq!(state["status"], "needs_review");
        let seen_by_other = run(&mut servers[0], json!({"action": "status"}));
        assert_eq!(as_released(&seen_by_other), as_released(&state));
        servers[0].approve(&task_of(&state, index)).unwrap();
        state = run(&mut servers[0], json!({}));
    }
    assert_eq!((text(&state["status"]), world.calls().len()), ("succeeded", 4));
    assert_eq!(state["proof"], "passed");
    let [_, old] = &mut servers;
    // Its advice cannot name the pull request.
    let seen_by_old = merged(run(old, json!({})), json!({"next": state["next"]}));
    assert_eq!(seen_by_old, as_released(&state));
    assert_eq!(subjects(&world), "Do a\nDo b\nDo c\nDo d\n");
}

#[test]
#[ignore = "needs the released version"]
fn a_run_that_it_is_carrying_out_goes_on_and_can_be_taken_over() {
    let steps = vec![step("a", "true", &[]), step("b", "test -f a", &["a"])];
    let (a, b) = (on_go("touch a"), "echo $$ > $HOME/pid; sleep 300");
    let (world, mut old) = planned_by_release(steps, &[("a", &[&a]), ("b", &[b, "touch b"])]);
    run(&mut old, json!({"wait_seconds": 0}));
    world.call(0);
    let mut new = world.serve();
    assert_eq!(run(&mut new, json!({"wait_seconds": 0}))["status"], "running");
    go(&world);
    world.pid_in("../../home/pid");
    assert_has(
        &run(&mut new, json!({"action": "cancel"})),
        json!({"status": "cancelled", "steps": [{"status": "succeeded"}, {"status": "cancelled"}]}),
    );
    assert_eq!(run(&mut new, json!({}))["status"], "succeeded");
    assert_eq!(subjects(&world), "Do a\nDo b\n");
}

#[test]
#[ignore = "needs the released version"]
fn a_conflict_that_one_version_returned_is_not_returned_again_by_the_other() {
    for swapped in [false, true] {
        let (world, mut servers) = three_steps_on_one_line();
        if swapped {
            servers.reverse();
        }
        let [one, other] = &mut servers;
        let returned = approve_in_turn(one, &[0, 1]);
        let seen_by_other = run(other, json!({"action": "status"}));
        assert_eq!(as_released(&seen_by_other["steps"]), as_released(&returned["steps"]));
        approve_in_turn(other, &[1]);
        assert_eq!((subjects(&world).as_str(), world.calls().len()), ("Do a\nDo b\n", 4));
    }
}

#[test]
#[ignore = "needs the released version"]
fn a_step_that_it_gave_up_on_after_a_second_conflict_lands_here() {
    let (world, [mut old, mut new]) = three_steps_on_one_line();
    // `b` comes back with its conflict settled, but by then `c` has gone in before it too.
    let stuck = approve_in_turn(&mut old, &[0, 1, 2, 2, 1]);
    assert_has(&stuck, json!({"status": "failed", "steps": [{}, {"conflicts": "shared"}, {}]}));
    assert_eq!(approve_in_turn(&mut new, &[1])["status"], "succeeded");
    assert_eq!((subjects(&world).as_str(), world.calls().len()), ("Do a\nDo c\nDo b\n", 6));
}

/// Also returns the released server, and ours.
fn three_steps_on_one_line() -> (World, [Server; 2]) {
    let steps = vec![step("a", "", &[]), step("b", "", &[]), step("c", "", &[])];
    let write = |id: &str| format!("echo {id} > shared");
    let work: &[(&str, &[&str])] =
        &[("a", &[&write("a")]), ("b", &[&write("b")]), ("c", &[&write("c")])];
    let (world, old) = planned_by_release(steps, work);
    let new = world.serve();
    (world, [old, new])
}

/// Runs the plan before and after approving each of these steps.
fn approve_in_turn(server: &mut Server, steps: &[usize]) -> Value {
    let mut state = run(server, json!({}));
    for &index in steps {
        server.approve(&task_of(&state, index)).unwrap();
        state = run(server, json!({}));
    }
    state
}

/// On macOS a server starts whatever is at its own path, which after an upgrade is the new version.
/// Here the released binary is patched to do the same.
#[test]
#[ignore = "needs the released version"]
fn its_server_can_start_our_supervisors() {
    let (world, _) = with_answers(
        World::new().repository(&[]).editing(&["echo 1 >> a"]),
        &[plan_of(vec![step("a", "test -f a", &[]), step("b", "", &["a"])])],
    );
    let mut binary = fs::read(tool("released")).unwrap();
    let places: Vec<usize> = memchr::memmem::find_iter(&binary, b"/proc/self/exe").collect();
    for at in places {
        binary[at..at + 14].copy_from_slice(b"../../upgraded");
    }
    world.write(world.root.join("draft"), binary);
    // By a child, because a file that this process has had open may be too busy to run.
    let install =
        Command::new("install").current_dir(&world.root).args(["draft", "patched"]).status();
    assert!(install.unwrap().success());
    std::os::unix::fs::symlink(BINARY, world.root.join("upgraded")).unwrap();

    let mut old = Server::start(world.program(world.root.join("patched")), &world.project);
    old.planned(json!({}));
    let waiting = run(&mut old, json!({}));
    old.approve(&task_of(&waiting, 1)).unwrap();
    assert_eq!(run(&mut old, json!({}))["status"], "succeeded");
    let task = old.run(json!({"checks": "test $(wc -l < a) = 2"}));
    assert_has(
        &task,
        json!({"checksPassed": true, "fixAttempts": 1, "usage": {"inputTokens": 400}}),
    );
    old.on("deliver", &task, json!({"action": "revert"})).unwrap();
    assert!(!world.project.join("a").exists());
    assert_eq!(world.count("SELECT count(*) FROM jobs WHERE format IS NULL"), 0);
}

#[test]
#[ignore = "needs the released version"]
fn its_review_is_taken_up_by_our_run_although_it_wakes_nobody() {
    let steps = vec![step("a", "", &[]), step("b", "true", &[])];
    let (world, mut old) =
        planned_by_release(steps, &[("a", &["touch a"]), ("b", &[&on_go("touch b")])]);
    let mut new = world.serve();
    let waiting = until("the first step", || {
        let state = run(&mut new, json!({"wait_seconds": 0}));
        (state["steps"][0]["status"] == "needs_review").then_some(state)
    });
    old.approve(&task_of(&waiting, 0)).unwrap();
    until("its commit", || (subjects(&world) == "Do a\n").then_some(()));
    go(&world);
    assert_eq!(run(&mut old, json!({}))["status"], "succeeded");
}

#[test]
#[ignore = "needs the released version"]
fn its_deliveries_can_be_undone_and_it_then_sees_the_chain_as_open() {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo new > a; touch b"]);
    let mut old = released(&world);
    let task = old.approved(json!({}));
    old.deliver(&task, "apply").unwrap();
    world.serve().deliver(&task, "undo").unwrap();
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!(old.status(&task)["deliveries"], json!([]));
    old.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("a"), "new\n");
}

#[test]
#[ignore = "needs the released version"]
fn work_above_the_directory_is_dropped_by_neither_version() {
    let world = World::new()
        .repository(&[("app/a", "1\n"), ("lock", "1\n")])
        .editing(&["echo 2 > a; echo 2 > ../lock"]);
    let (mut old, in_app) = (released(&world), json!({"cwd": world.project.join("app")}));
    let theirs = old.approved(in_app.clone());
    let mut new = world.serve();
    let ours = new.approved(in_app);

    assert_says(&old.deliver(&ours, "apply").unwrap_err(), &["restart this server"]);
    old.request_changes(&ours, "more");
    assert_says(&old.on("continue", &ours, json!({})).unwrap_err(), &["restart this server"]);

    let applied = new.deliver(&theirs, "apply").unwrap();
    assert_has(&applied["delivered"], json!({"written": ["a"], "leftOut": ["../lock"]}));
    assert!(world.run(&["gc", "--yes"]).status.success() && worktree(&theirs).exists());
}

#[test]
#[ignore = "needs the released version"]
fn it_leaves_a_killed_delivery_of_ours_for_us_to_roll_back() {
    let mut frozen = Frozen::new("apply");
    frozen.kill();
    let mut old = released(&frozen.world);
    assert_eq!(old.status(&frozen.task)["status"], "succeeded");
    assert_eq!(old.try_start(json!({})).unwrap_err()["code"], "directory_busy");

    assert_says(&frozen.server.status(&frozen.task)["deliveryError"], &["Nothing was changed"]);
    assert_eq!(frozen.world.sh("git status --porcelain --ignored"), "");
    old.deliver(&frozen.task, "apply").unwrap();
}

#[test]
#[ignore = "needs the released version"]
fn its_task_is_checked_again_here_and_it_keeps_out_of_the_way() {
    let world =
        World::new().repository(&[("tests/a.sh", "false\n")]).editing(&["echo > tests/a.sh"]);
    let mut old = released(&world);
    let task = old.run(isolated(json!({"checks": "sh tests/a.sh"})));
    let mut new = world.serve();
    assert_has(&new.status(&task), json!({"doubts": [{"kind": "not_compared"}]}));

    let held = on_go("true");
    new.on("check", &task, json!({"checks": [held], "waitSeconds": 0})).unwrap();
    kill(world.supervisor("delivery"), SIGKILL);
    assert_eq!(old.call("workbuddy_status", json!({}))["tasks"][0]["checksPassed"], true);
    assert_says(&new.wait(&task)["checkError"], &["were stopped"]);

    let checked = new.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_has(&checked, json!({"doubts": [{"kind": "pass_only_as_edited"}], "checkError": null}));
    old.approve(&task).unwrap();
    old.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("tests/a.sh"), "\n");
}

#[test]
#[ignore = "needs the released version"]
fn it_reads_a_chain_and_a_run_on_a_runner_but_does_not_go_on_with_them_here() {
    let (world, _) =
        with_answers(World::new().repository(&[]), &[plan_of(vec![step("a", "", &[])])]);
    let world = with_runner(world, json!({"hosts": ["down"]})).with("WB_CLI", fake_cli());
    let (mut new, mut old) = (world.serve(), released(&world));
    let task = new.run(json!({"runner": "far"}));
    assert_eq!(old.status(&task)["status"], "failed");
    assert_says(&old.on("continue", &task, json!({})).unwrap_err(), &["restart this server"]);

    new.planned(json!({}));
    run(&mut new, json!({"runner": "far"}));
    // A cancelled run is one that the release would start again.
    new.call("run_workplan", json!({"issue_number": "wp-1", "action": "cancel"}));
    let resumed = old.try_call("run_workplan", json!({"issue_number": "wp-1"}));
    assert_says(&resumed.unwrap_err(), &["restart this server"]);
    assert!(world.calls().is_empty());
}

#[test]
#[ignore = "needs the released version"]
fn its_approval_does_not_pass_over_a_finding_whose_check_has_not_run() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let (mut old, mut new) = (released(&world), world.serve());
    let task = new.run(isolated(json!({"checks": "true"})));
    let findings = json!([{"text": "b is missing", "check": "test -e b"}]);
    let review = json!({"verdict": "request_changes", "evidence": "e", "findings": findings});
    new.on("review", &task, review).unwrap();
    old.approve(&task).unwrap();
    assert_says(&new.deliver(&task, "apply").unwrap_err(), &["checks_failed", "finding"]);
}
