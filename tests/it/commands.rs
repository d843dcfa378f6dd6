//! `call`, `run` and the settings.

use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::support::*;

fn call(world: &World, args: &[&str]) -> Value {
    serde_json::from_slice(&world.run(&[&["call"], args].concat()).stdout).unwrap()
}

#[test]
fn a_task_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    let task =
        json!({"prompt": "写一个 计划", "cwd": world.project, "acceptanceCriteria": ["通过"]});
    for (index, bytes) in as_saved(&format!("{task:#}\n")).iter().enumerate() {
        world.write("任务 file.json", bytes);
        assert_eq!(
            call(&world, &["workbuddy_start", "任务 file.json", "--wait"])["status"],
            "succeeded"
        );
        assert_eq!(world.call(index)["prompt"], world.call(0)["prompt"]);
    }
    world.write("gbk.json", b"{\"prompt\": \"\xd6\xd0\xce\xc4\"}");
    assert_says(
        &call(&world, &["workbuddy_start", "gbk.json"]),
        &["gbk.json", "GBK", "Save it as UTF-8"],
    );
    world.write("broken.json", "{\n\"prompt\": }");
    assert_says(&call(&world, &["workbuddy_start", "broken.json"]), &["broken.json", "line 2"]);
    assert_eq!(world.run(&["call", "workbuddy_start", "broken.json"]).status.code(), Some(2));
}

#[test]
fn without_wait_call_leaves_the_task_running() {
    let world = World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]));
    world.write(
        "task.json",
        json!({"prompt": "p", "cwd": world.project, "acceptanceCriteria": "c"}).to_string(),
    );
    let task = call(&world, &["workbuddy_start", "task.json"]);
    world.write("go", "");
    assert_eq!(world.serve().wait(&task)["status"], "succeeded");
}

#[test]
fn with_wait_call_gives_the_results_of_new_checks_and_not_the_old_ones() {
    let world = World::new();
    let task = world.serve().run(json!({"checks": "true"}));
    let slow = "echo $$ > ~/check.pid; until test -e ~/go; do sleep 0.05; done; false";
    let again = json!({"taskId": task["taskId"], "checks": slow, "waitSeconds": 0});
    world.write("../again.json", again.to_string());
    let mut call = world.program(BINARY);
    call.args(["call", "workbuddy_check", "../again.json", "--wait"]);
    let call = call.stdout(Stdio::piped()).spawn().unwrap();
    world.pid_in("../../home/check.pid");
    world.write("../../home/go", "");
    let reply: Value = serde_json::from_slice(&call.wait_with_output().unwrap().stdout).unwrap();
    assert_has(&reply, json!({"checksPassed": false, "checking": null}));
}

#[test]
fn run_shows_progress_and_exits_by_the_outcome() {
    let world = World::new();
    world.script(json!({
        "greet": [[{"bash": "echo '\u{1b}]0;owned\u{7}'"}, {"say": "你好\u{1b}[2J"}]],
        "overspend": [[{"http": 429}]],
    }));
    let good = world.run(&["run", "greet", "--criteria", "a", "b"]);
    assert!(good.status.success());
    assert_says(&stdout(&good), &["你好", "succeeded"]);
    assert_says(&stderr(&good), &["ok        Bash: echo"]);
    assert!(!good.stdout.contains(&0x1b) && !good.stderr.contains(&0x1b));

    let bad = world.run(&["run", "overspend", "--criteria", "a"]);
    assert_eq!(bad.status.code(), Some(1));
    assert_says(&stdout(&bad), &["quota", "hint"]);
}

#[test]
fn interrupting_run_cancels_the_task() {
    let world = World::new().worker(json!([[{"await": "never"}]]));
    let run = world
        .program(BINARY)
        .args(["run", "p", "--criteria", "c"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    world.call(0);
    kill(run.id() as i32, Signal::SIGINT);
    let output = run.wait_with_output().unwrap();
    assert!(!output.status.success());
    assert_says(&stdout(&output), &["cancelled"]);
}

#[test]
fn a_bad_setting_is_named_with_its_right_form() {
    for (name, value, form) in [
        ("WB_MAX_CONCURRENT", "many", "whole number"),
        ("WB_DETACH", "perhaps", "`true` or `false`"),
        ("WB_ALLOWED_ROOTS", "[/a]", "JSON array"),
    ] {
        let output = World::new().with(name, value).run(&["serve"]);
        assert_eq!(output.status.code(), Some(2));
        assert_says(&stderr(&output), &[name, value, form]);
    }
}

#[test]
fn the_default_root_is_the_servers_directory_unless_that_is_slash() {
    let world = World::new().with("WB_ALLOWED_ROOTS", "");
    assert_eq!(call(&world, &["workbuddy_status"])["allowedRoots"], json!([world.project]));
    let mut at_slash = world.program(BINARY);
    at_slash.current_dir("/");
    let error = Server::start(at_slash, &world.project).try_start(json!({})).unwrap_err();
    assert_eq!(error["code"], "outside_allowed_roots");
}
