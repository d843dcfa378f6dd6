//! Allowed roots, directory locks and the queue.

use std::{
    os::unix::fs::{PermissionsExt, symlink},
    sync::Barrier,
    thread,
};

use nix::sys::signal::Signal::SIGKILL;

use crate::support::*;

fn gated() -> World {
    World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]))
}

#[test]
fn only_existing_directories_under_a_root_are_allowed() {
    let world = World::new();
    let mut server = world.serve();
    symlink(world.root.join("home"), world.project.join("out")).unwrap();
    for (cwd, code) in [
        (world.root.join("home"), "outside_allowed_roots"),
        (world.project.join("out"), "outside_allowed_roots"),
        (world.project.join("../.."), "outside_allowed_roots"),
        (world.dir("../work2"), "outside_allowed_roots"),
        (world.project.join("missing"), "invalid_argument"),
        (world.write("file", ""), "invalid_argument"),
        (".".into(), "invalid_argument"),
    ] {
        assert_eq!(server.try_start(json!({"cwd": cwd})).unwrap_err()["code"], code, "{cwd:?}");
    }
    let task = server.run(json!({"cwd": format!("{}/", world.project.display())}));
    assert_has(&task, json!({"status": "succeeded", "cwd": world.project}));
    assert_eq!(world.root.join("state").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_link_a_child_and_a_parent_conflict_but_a_sibling_does_not() {
    let world = gated();
    let mut server = world.serve();
    let (app, link) = (world.dir("p/app"), world.root.join("work/link"));
    symlink(&app, &link).unwrap();
    let task = server.begin(json!({"cwd": app}));
    for cwd in [app, link, world.dir("p/app/src"), world.dir("p")] {
        let error = server.try_start(json!({"cwd": cwd})).unwrap_err();
        assert_eq!(error["code"], "directory_busy");
        assert_says(&error["message"], &[text(&task["taskId"])]);
    }
    server.begin(json!({"cwd": world.dir("p/app2")}));
}

#[test]
fn queued_tasks_run_in_order_and_can_be_cancelled() {
    let world = gated();
    let mut server = world.serve();
    let tasks = ["one", "two", "three", "four"]
        .map(|name| server.begin(json!({"prompt": format!("job {name}"), "queue": true})));
    assert_has(
        &server.on("cancel", &tasks[1], json!({})).unwrap(),
        json!({"status": "cancelled", "startedAt": null}),
    );
    assert_eq!(server.status(&tasks[2])["status"], "queued");
    world.write("go", "");
    assert_eq!(server.wait(&tasks[3])["status"], "succeeded");
    for (index, name) in ["job one", "job three", "job four"].iter().enumerate() {
        assert_says(&world.call(index)["prompt"], &[name]);
    }
}

#[test]
fn tasks_past_the_concurrency_limit_wait_for_a_slot() {
    let world = gated().with("WB_MAX_CONCURRENT", "1");
    let mut server = world.serve();
    let first = server.begin(json!({}));
    let second = server.begin(json!({"cwd": world.write("../b/go", "").parent()}));
    let both = json!({"taskIds": [first["taskId"], second["taskId"]], "waitSeconds": 1});
    world.call(0);
    assert_eq!(
        column(&server.call("workbuddy_status", both)["tasks"], "status"),
        json!(["running", "queued"])
    );
    world.write("go", "");
    assert_eq!(server.wait(&second)["status"], "succeeded");
}

#[test]
fn of_32_servers_racing_for_a_new_state_directory_and_one_folder_exactly_one_runs() {
    let world = gated();
    let barrier = Barrier::new(32);
    let race = || {
        barrier.wait();
        let mut server = world.serve();
        (server.try_start(json!({})), server)
    };
    let results: Vec<_> = thread::scope(|scope| {
        let racers: Vec<_> = (0..32).map(|_| scope.spawn(race)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    let refusals: Vec<&str> = results
        .iter()
        .filter_map(|(result, _)| Some(text(&result.as_ref().err()?["code"])))
        .collect();
    assert_eq!(refusals, ["directory_busy"; 31]);
}

#[test]
fn a_queue_for_slots_moves_on_whatever_becomes_of_those_ahead() {
    let world = gated().with("WB_MAX_CONCURRENT", "1");
    let mut server = world.serve();
    let tasks = ["a", "b", "c", "d", "e", "f"]
        .map(|name| server.begin(json!({"cwd": world.dir(name), "detach": true})));
    let running = world.call(0)["parent"].as_i64().unwrap() as i32;
    let waiting: Vec<i32> = tasks[1..].iter().map(|task| world.queued_supervisor(task)).collect();
    server.on("cancel", &tasks[2], json!({})).unwrap();
    // From here on no server is left to recover or to wake anyone.
    drop(server);
    kill(waiting[2], SIGKILL);
    kill(running, SIGKILL);
    for (call, name) in [(1, "b"), (2, "e"), (3, "f")] {
        world.call(call);
        world.write(world.dir(name).join("go"), "");
    }
    let mut server = world.serve();
    let statuses = tasks.map(|task| server.wait(&task)["status"].clone());
    assert_eq!(
        statuses,
        ["interrupted", "succeeded", "cancelled", "interrupted", "succeeded", "succeeded"]
    );
}

#[test]
fn a_task_that_starts_hands_its_place_in_the_queue_to_the_next() {
    let world = gated().with("WB_MAX_CONCURRENT", "2");
    let mut server = world.serve();
    let tasks = ["a", "b", "c", "d"].map(|name| server.begin(json!({"cwd": world.dir(name)})));
    world.queued_supervisor(&tasks[2]);
    world.queued_supervisor(&tasks[3]);
    // `d` waited on `c`, which never ends. It still gets the slot that `b` frees.
    world.write(world.dir("a").join("go"), "");
    world.call(2);
    world.write(world.dir("b").join("go"), "");
    world.write(world.dir("d").join("go"), "");
    assert_eq!(server.wait(&tasks[3])["status"], "succeeded");
    assert_eq!(server.status(&tasks[2])["status"], "running");
}
