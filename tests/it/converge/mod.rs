//! From a first review to a branch. `real::shipping` goes on to the pull request.

mod branches;
mod findings;
pub mod guidance;
mod inbox;
mod plans;
mod revisions;
mod runs;
mod ship;

use crate::{
    runs::{plan_of, run, script_steps, step, subjects, task_of},
    support::*,
};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// Keeps both sides of a conflict in the file `CHANGES`.
pub const RESOLVE: &str = "grep -v '^[<=>|]' CHANGES > resolved; mv resolved CHANGES";

/// Stores a plan with no model, and scripts the worker of each step.
pub fn supplied(world: &World, steps: Vec<Value>, work: &[(&str, &[&str])]) -> Server {
    script_steps(world, work);
    let mut server = world.serve();
    server.call("create_workplan", json!({"title": "Make", "plan": plan_of(steps)}));
    server
}

fn statuses(list: &Value) -> Value {
    column(list, "status")
}

pub fn overriding(reason: &str) -> Value {
    json!({"verdict": "approve", "evidence": "looked", "override": reason})
}

/// The top of the branch that a reply names.
fn files_on(world: &World, reply: &Value) -> String {
    world.sh(&format!("git ls-tree --name-only {} | xargs", text(&reply["branch"])))
}

/// Sends the task back, and approves what comes of that.
#[track_caller]
pub fn next_round(server: &mut Server, task: &Value) -> Value {
    server.request_changes(task, "more");
    let next = server.resume(task, json!({}));
    server.approve(&next).unwrap()
}
