//! What is delivered is what was reviewed and tested, and nothing is lost. `crate::model` tests the
//! same promises on random sequences.

mod candidates;
mod commits;
pub mod failures;
mod garbage;
mod given;
mod orphans;
mod reverting;
mod set_ups;
mod undoing;
mod worktrees;

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};

use crate::{
    planning::with_answers,
    runs::{plan_of, run, script_steps, step, task_of},
    support::*,
};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n";

/// Makes a file too large for a snapshot, quickly.
fn grow(path: &str) -> String {
    format!("dd if=/dev/null of={path} bs=1048576 seek=17 2>/dev/null")
}

/// A stored plan for this world's repository, and the scripts of each step's worker.
fn with_plan(world: World, steps: Vec<Value>, work: &[(&str, &[&str])]) -> (World, Server) {
    let (world, _planner) = with_answers(world, &[plan_of(steps)]);
    script_steps(&world, work);
    let mut server = world.serve();
    server.planned(json!({}));
    (world, server)
}

/// Adds the submodule `lib`, with the file `code`. Its origin has a later commit, `v2`.
fn with_submodule(world: World) -> World {
    world.sh("git config --global protocol.file.allow always
         git init -q ../lib; cd ../lib; echo old > code; git add .; git commit -qm one
         cd - >/dev/null; git submodule add -q \"$PWD/../lib\" lib; git commit -qm lib
         cd ../lib; echo newer > code; git commit -qam two; git tag v2");
    world
}

/// Asks for an apply whose checks, run again, wait for the file `go` in HOME. Returns its task.
fn begin_slow_apply(world: &World, server: &mut Server) -> Value {
    let check = "[ -e by-hand ] || exit 0
                 touch $HOME/checking; until [ -e $HOME/go ]; do sleep 0.02; done";
    let task = server.run(isolated(json!({"checks": check})));
    world.write(worktree(&task).join("by-hand"), "");
    server.approve(&task).unwrap();
    let arguments = json!({"taskId": task["taskId"], "action": "apply"});
    server.send("tools/call", json!({"name": "workbuddy_deliver", "arguments": arguments}));
    until("the checks", || world.root.join("home/checking").exists().then_some(()));
    task
}

fn gc(world: &World, flags: &[&str]) -> Value {
    let output = world.run(&[&["gc", "--yes", "--json"], flags].concat());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)))
}
