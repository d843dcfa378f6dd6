//! What happens to a task when its server or its supervisor goes away.

use nix::sys::signal::Signal::{
    SIGKILL, SIGSTOP, SIGTERM, {self},
};

use crate::support::*;

/// A task whose worker waits beside a child in another session that ignores SIGTERM.
struct Busy {
    server: Server,
    task: Value,
    supervisor: i32,
    descendants: [i32; 2],
    world: World,
}

fn busy(extra: Value) -> Busy {
    let mut script = String::from("trap '' TERM; sleep 300 & echo $! > child.pid");
    if !cfg!(target_os = "linux") {
        // macOS hides the environment of `sleep`, so only a living parent leads to it.
        script += "; until [ -e go ]; do sleep 0.02; done";
    }
    let child = json!({"raw": script});
    let world = World::new()
        .worker(json!([["init", child, {"await": "go"}, {"say": "one"}], [{"say": "two"}]]));
    let mut server = world.serve();
    let task = server.begin(extra);
    let (child, call) = (world.pid_in("child.pid"), world.call(0));
    until("the session to be recorded", || {
        server.status(&task)["reportedModel"].as_str().map(drop)
    });
    let pid = |key: &str| call[key].as_i64().unwrap() as i32;
    Busy { server, task, supervisor: pid("parent"), descendants: [pid("pid"), child], world }
}

impl Busy {
    fn assert_ends_as(&self, status: &str) {
        let mut server = self.world.serve();
        assert_eq!(server.wait(&self.task)["status"], status);
        assert!(!self.descendants.into_iter().any(is_alive));
        let next = server.resume(&self.task, json!({}));
        assert_has(
            &next,
            json!({"result": "two", "round": 1, "sessionId": self.task["sessionId"]}),
        );
    }

    fn signal_server(&mut self, signal: Signal) {
        // To the whole group, and with stdin left open, as Codex does it.
        kill(-self.server.pid(), signal);
        until("the server to exit", || self.server.child.try_wait().unwrap());
    }
}

#[test]
fn sigterm_to_the_server_cancels_its_tasks() {
    let mut busy = busy(json!({}));
    busy.signal_server(SIGTERM);
    busy.assert_ends_as("cancelled");
}

#[test]
fn end_of_input_cancels_its_tasks_even_during_a_call() {
    let mut busy = busy(json!({}));
    let arguments = json!({"taskId": busy.task["taskId"], "waitSeconds": 240});
    busy.server.send("tools/call", json!({"name": "workbuddy_status", "arguments": arguments}));
    assert!(busy.server.child.wait().unwrap().success());
    busy.assert_ends_as("cancelled");
}

#[test]
fn a_killed_server_interrupts_its_tasks() {
    let mut busy = busy(json!({}));
    busy.signal_server(SIGKILL);
    until("the work to stop with no server's help", || {
        (!busy.descendants.into_iter().any(is_alive)).then_some(())
    });
    busy.assert_ends_as("interrupted");
}

#[test]
fn a_killed_supervisor_is_cleaned_up_after() {
    let busy = busy(json!({}));
    kill(busy.supervisor, SIGKILL);
    busy.assert_ends_as("interrupted");
}

#[test]
fn with_both_killed_the_next_server_cleans_up() {
    let mut busy = busy(json!({}));
    kill(busy.server.pid(), SIGSTOP);
    kill(busy.supervisor, SIGKILL);
    busy.signal_server(SIGKILL);
    assert!(is_alive(busy.descendants[1]));
    busy.assert_ends_as("interrupted");
}

#[test]
fn a_detached_task_outlives_its_server() {
    let mut busy = busy(json!({"detach": true}));
    busy.signal_server(SIGTERM);
    busy.world.write("go", "");
    assert_has(
        &busy.world.serve().wait(&busy.task),
        json!({"status": "succeeded", "result": "one"}),
    );
}

#[test]
fn one_host_leaving_does_not_disturb_anothers_task() {
    let mut busy = busy(json!({}));
    let mut other = busy.world.serve();
    let its_own = other.begin(json!({"cwd": busy.world.dir("other")}));
    drop(other);
    assert_eq!(busy.server.wait(&its_own)["status"], "cancelled");
    busy.world.write("go", "");
    assert_eq!(busy.server.wait(&busy.task)["status"], "succeeded");
}

#[test]
fn a_stored_pid_that_now_belongs_to_a_stranger_is_never_signalled() {
    let mut busy = busy(json!({}));
    let mut stranger =
        busy.world.program("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    // The start time is one that no process begun during this test can have.
    let sql = "UPDATE jobs SET supervisor = json_set(supervisor, '$.pid', ?1, '$.started', 1),
                               child = json_set(child, '$.pid', ?1, '$.started', 1)";
    busy.world.database().execute(sql, [stranger.id()]).unwrap();
    busy.server.send(
        "tools/call",
        json!({"name": "workbuddy_cancel", "arguments": {"taskId": busy.task["taskId"]}}),
    );
    let requested = || {
        busy.world
            .database()
            .query_row("SELECT cancel_requested FROM jobs", [], |row| row.get::<_, bool>(0))
    };
    until("the request to be recorded", || requested().unwrap().then_some(()));
    kill(busy.supervisor, SIGKILL);
    assert_eq!(busy.server.receive()["result"]["structuredContent"]["status"], "cancelled");
    assert!(stranger.wait().unwrap().success(), "it ended by a signal, not by end of input");
}

/// As on macOS, which hides the environment of `sh` and `sleep`.
#[test]
fn a_checks_child_with_no_marker_and_no_parent_is_swept_after_a_kill() {
    let check = "env -i /bin/sleep 300 & echo $! > child.pid; echo $$ > shell.pid
                 until [ -e go ]; do sleep 0.02; done";
    let world = World::new().editing(&["true"]);
    let mut server = world.serve();
    let task = server.begin(json!({"checks": check}));
    let (child, shell) = (world.pid_in("child.pid"), world.pid_in("shell.pid"));
    let is_recorded = format!("SELECT count(*) FROM jobs WHERE child ->> 'pid' = {shell}");
    until("the check to be recorded", || (world.count(&is_recorded) == 1).then_some(()));
    let supervisor = world.supervisor("task");
    kill(supervisor, SIGSTOP);
    world.write("go", "");
    until("the shell to exit", || (!is_alive(shell)).then_some(()));
    kill(supervisor, SIGKILL);
    assert_eq!(server.wait(&task)["status"], "interrupted");
    assert!(!is_alive(child));
}
