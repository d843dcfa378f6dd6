//! A link that closes, falls silent or loses one of its ends.

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};

use super::*;

/// A task whose first file has come back, whose second has not, and which has a process running.
fn under_way(table: Value) -> (World, Server, Value, i32) {
    let hang =
        "until [ -e $HOME/go ]; do sleep 0.02; done; touch late; echo $$ > $HOME/pid; sleep 600";
    let runs = json!([[{"write": ["early", "1"]}, {"bash": hang}], [{"bash": "ls > seen"}, {"say": "ok"}]]);
    let world = with_runner(World::new().repository(&[]).worker(runs), table);
    let mut server = world.serve();
    let task = server.begin(far(json!({})));
    until("the first file", || worktree(&task).join("early").exists().then_some(()));
    world.write(host(&world, "one").join("go"), "");
    let pid = far_pid(&world, "pid");
    (world, server, task, pid)
}

#[track_caller]
fn assert_interrupted_and_continued(server: &mut Server, task: &Value, cause: &str) {
    let task =
        until("the end", || Some(server.status(task)).filter(|it| it["endedAt"].is_string()));
    assert_eq!(task["status"], "interrupted");
    assert_says(warning(&task, "runner_lost"), &[cause]);
    assert_says(&changed(&task), &["early"]);

    let next = server.resume(&task, json!({}));
    assert_has(&next, json!({"status": "succeeded", "sessionId": task["sessionId"]}));
    assert_eq!(fs::read_to_string(worktree(&next).join("seen")).unwrap(), "early\nlate\nseen\n");
    assert!(worktree(&next).join("late").exists());
}

#[test]
fn when_the_link_closes_the_far_side_stops_and_the_next_round_gets_all_its_work() {
    let (world, mut server, task, pid) = under_way(json!({}));
    kill(far_pid(&world, "link"), SIGKILL);
    until_gone(pid);
    assert_interrupted_and_continued(&mut server, &task, "the link to the host one has closed");
}

#[test]
fn a_killed_supervisor_leaves_nothing_running_there() {
    let (world, mut server, task, pid) = under_way(json!({}));
    kill(world.supervisor("task"), SIGKILL);
    until_gone(pid);
    assert_interrupted_and_continued(&mut server, &task, "its supervisor died");
}

#[test]
fn a_far_side_that_hears_nothing_stops_by_itself() {
    let (world, mut server, task, pid) = under_way(json!({"silence_seconds": 10}));
    let link = far_pid(&world, "link");
    kill(link, SIGSTOP);
    until_gone(pid);
    kill(link, SIGCONT);
    assert_interrupted_and_continued(&mut server, &task, "the link to the host one");
}

#[test]
fn a_far_side_that_falls_silent_is_given_up_and_the_next_link_stops_what_it_left() {
    let (world, mut server, task, pid) = under_way(json!({"silence_seconds": 10}));
    let placement = folders_in(projects_on(&world, "one")[0].join("jobs")).remove(0);
    let far_side: Value = serde_json::from_str(&world.read(placement.join("server"))).unwrap();
    let far_side = far_side["pid"].as_i64().unwrap() as i32;
    kill(far_side, SIGSTOP);
    server.wait(&task);
    kill(far_side, SIGKILL);
    assert_interrupted_and_continued(&mut server, &task, "has been silent for 10 s");
    assert!(!is_alive(pid));
}

#[test]
fn a_link_that_is_lost_during_the_checks_proves_nothing() {
    let world = far_world(&[], &["touch a"]);
    let mut server = world.serve();
    let hang = "test -e $HOME/pid || { echo $$ > $HOME/pid; exec sleep 600; }";
    let task = server.begin(far(json!({"checks": ["true", hang]})));
    let pid = far_pid(&world, "pid");
    kill(far_pid(&world, "link"), SIGKILL);
    let task = server.wait(&task);
    assert_has(&task, json!({"status": "interrupted", "proof": "none", "checksPassed": null}));
    until_gone(pid);
    assert_eq!(server.on("check", &task, json!({"waitSeconds": 110})).unwrap()["proof"], "passed");
}

#[test]
fn a_runner_that_has_lost_the_worktree_gets_the_last_files_and_a_new_session() {
    let (world, mut server, task, _) = under_way(json!({}));
    server.on("cancel", &task, json!({})).unwrap();
    let task = server.wait(&task);
    fs::remove_dir_all(worktrees_on(&world, "one").remove(0)).unwrap();
    let world = world.editing(&["ls > seen"]);
    let next = server.resume(&task, json!({"prompt": "go on"}));
    assert_says(warning(&next, "runner_replaced"), &["no longer has the worktree", "new session"]);
    assert_ne!(next["sessionId"], task["sessionId"]);
    assert_eq!(world.read(worktree(&next).join("seen")), "early\nlate\nseen\n");
    assert_says(&calls_on(&world, "one")[1]["prompt"], &["Take over", "the plan", "go on"]);
    assert_says(&server.inspect(&next, json!({"view": "prompt"})), &["Take over"]);
}

#[test]
fn checks_that_pass_prove_nothing_if_the_files_that_they_leave_do_not_come_back() {
    let world = far_world(&[], &["echo bad > a"]);
    let check = "echo good > a; touch .g\u{200c}it";
    let task = world.serve().run(far(json!({"checks": check})));
    assert_has(
        &task,
        json!({"failure": {"kind": "runner"}, "checksPassed": null, "proof": "none"}),
    );
}
