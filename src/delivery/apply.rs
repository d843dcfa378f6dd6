//! Writes the approved work of a worktree to the user's checkout.

use super::writing::write;
use crate::{
    domain::{
        delivery::Receipt,
        evidence::{Candidate, some_of},
        review::Review,
        task::Task,
    },
    error::{Code, Result},
    evidence::leftovers,
    jobs::Supervisor,
    workspace::{Merge, Snapshots},
};

pub(super) fn run(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let work = task.approved_work().ok_or_else(|| {
        let message = format!("task {} has no snapshot of approved work", task.job.id);
        Code::InvalidState.error(message, "Copy its files from the worktree yourself.")
    })?;
    let (snapshots, dir) = (Snapshots::open(supervisor.store.dir.root())?, task.destination());
    require_same_submodules(&snapshots, task, &work)?;
    let snapshot = task.review.as_ref().and_then(Review::seen);
    // The task is read anew, as the checks may just have run again.
    let task = &supervisor.store.read(|db| db.task(task.job.id))?;
    let left_out = leftovers::find(&snapshots, task, snapshot.as_ref().unwrap_or(&work.work));

    let mut merge = Merge::new(&snapshots, &dir);
    merge.add(&work, &[task.area().root])?;
    let receipt = write(supervisor, task, merge)?;
    Ok(Receipt { snapshot, left_out: task.area().names(left_out), ..receipt })
}

/// A submodule's commit is in the user's index, which we never write.
fn require_same_submodules(snapshots: &Snapshots, task: &Task, work: &Candidate) -> Result<()> {
    let mut missing = Vec::new();
    for change in snapshots.repository_changes(work)? {
        if change.is_of_submodule() && !change.is_made_in(&task.destination(), snapshots)? {
            missing.push(change.path);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(Code::Conflict.error(
        format!(
            "the work adds, removes or updates these submodules, and an apply writes only \
             files: {}",
            some_of(&task.area().names(missing))
        ),
        "Nothing was changed. `git submodule status` in the worktree shows their commits. Do the \
         same in the checkout, stage it with `git add`, and try again.",
    ))
}
