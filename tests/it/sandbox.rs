//! Confinement of writes.

use crate::{
    runs::{planned, run, step},
    support::*,
};

/// Not every kernel has Landlock. There, the task has to be refused instead.
fn run_confined(world: &World, extra: Value) -> Option<Value> {
    let mut server = world.serve();
    match server.try_start(extra) {
        Ok(task) => Some(server.wait(&task)),
        Err(error) => {
            assert_says(&error["message"], &["cannot be enforced"]);
            assert!(world.calls().is_empty());
            None
        }
    }
}

#[test]
fn the_worker_setup_and_checks_write_only_where_they_may() {
    let mut world = World::new().repository(&[("kept", "kept")]);
    let (sibling, extra) = (world.dir("sibling"), world.dir("cache"));
    world.set("FAKE_CLI_HOME", world.root.join("home/.codebuddy"));
    let world = world.with("WB_SANDBOX", "true").with("WB_SANDBOX_WRITABLE", &extra);
    let attempt = |who: &str| {
        let (root, project) = (world.root.display(), world.project.display());
        format!(
            "for d in . \"$TMPDIR\" {root}/work/cache {root}/work/sibling {root}/state; do touch $d/{who} 2>/dev/null && echo yes || echo no; done >> {who}.log; (: > '{project}/kept') 2>/dev/null; true"
        )
    };
    let (setup, check) = (attempt("setup"), attempt("check"));
    world.script(json!({"": [[{"bash": attempt("worker")}, {"say": "done"}]]}));
    let Some(task) = run_confined(
        &world,
        json!({"isolation": "worktree", "setup": setup, "checks": check, "sandbox": false}),
    ) else {
        return;
    };
    assert_has(&task, json!({"status": "succeeded", "sandbox": true}));
    for who in ["setup", "worker", "check"] {
        assert_eq!(
            world.read(format!("{}/{who}.log", text(&task["worktree"]))),
            "yes\nyes\nyes\nno\nno\n"
        );
    }
    assert_eq!((sibling.read_dir().unwrap().count(), world.read("kept").as_str()), (0, "kept"));
}

#[test]
fn a_task_is_refused_if_the_state_directory_would_be_writable() {
    let mut world = World::new();
    world.set("WB_STATE_DIR", world.project.join(".state"));
    assert_says(
        &world.serve().try_start(json!({"sandbox": true})).unwrap_err()["message"],
        &["the sandbox"],
    );
    assert!(world.calls().is_empty());
}

#[test]
fn a_run_that_is_resumed_in_the_sandbox_confines_the_steps_that_began_outside_it() {
    let escape = "touch a; touch $HOME/outside";
    let (mut world, _) = planned(
        vec![step("a", "test -f a", &[])],
        &[("a", &["echo $$ > $HOME/pid; sleep 300", escape])],
    );
    world.set("FAKE_CLI_HOME", world.root.join("home/.codebuddy"));
    let mut server = world.serve();
    run(&mut server, json!({"wait_seconds": 0}));
    world.pid_in("../../home/pid");
    run(&mut server, json!({"action": "cancel"}));
    let resume = json!({"issue_number": "wp-1", "sandbox": true, "wait_seconds": 110});
    match server.try_call("run_workplan", resume) {
        Ok(ended) => assert_eq!(ended["status"], "succeeded"),
        Err(error) => assert_says(&error["message"], &["cannot be enforced"]),
    }
    assert!(!world.root.join("home/outside").exists());
}

#[test]
fn the_private_temporary_folder_goes_even_if_the_supervisor_is_killed() {
    let mut world = World::new().worker(json!([[{"await": "never"}]]));
    let temporary = world.dir("tmp");
    world.set("TMPDIR", &temporary);
    world.set("FAKE_CLI_HOME", world.root.join("home/.codebuddy"));
    let mut server = world.serve();
    let task = match server.try_start(json!({"sandbox": true})) {
        Ok(task) => task,
        Err(error) => return assert_says(&error["message"], &["cannot be enforced"]),
    };
    let entries = || temporary.read_dir().unwrap().count();
    until("the folder", || (entries() == 1).then_some(()));
    kill(world.supervisor("task"), nix::sys::signal::Signal::SIGKILL);
    assert_eq!(server.wait(&task)["status"], "interrupted");
    assert_eq!(entries(), 0);
}
