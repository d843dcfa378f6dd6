//! Checks as a terminal runs them, and worktrees that are ready to test. `real::projects` does the
//! same with the real package managers.

mod checks;
mod file;
mod init;
mod worktrees;

use crate::support::*;

fn output_of(task: &Value) -> &str {
    text(&task["checks"][0]["outputTail"])
}
