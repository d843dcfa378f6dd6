//! Carries out a delivery. It is a job, so it has the directory lock and outlives its server.

use crate::{
    domain::{
        delivery::DeliveryAction,
        evidence::some_of,
        job::{FailureKind, Outcome},
    },
    error::{IoContext, Result},
    jobs::Supervisor,
    workspace::{Merge, Snapshots, journal, worktree},
};

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, files, .. } = supervisor;
    let (task, action) = store.read(|db| db.delivery(*id))?;
    let snapshots = Snapshots::open(store.dir.root())?;
    let mut merge = Merge::new(&snapshots, &task.cwd);
    match action {
        DeliveryAction::Discard => task.spec.worktree.iter().try_for_each(worktree::remove)?,
        DeliveryAction::Apply => {
            let ends = task.report.evidence.trees.as_ref().zip(task.approved_tree());
            ends.iter().try_for_each(|(trees, approved)| merge.add(&trees.base, approved))?;
        }
        // Round by round, so that edits between the rounds stay.
        DeliveryAction::Revert => {
            for round in store
                .read(|db| db.chain(task.chain))?
                .iter()
                .rev()
                .filter(|round| round.job.started_at().is_some())
            {
                let evidence = &round.report.evidence;
                let Some(trees) = evidence.trees.as_ref().filter(|_| evidence.changes.is_some())
                else {
                    let message = format!("task {} has no snapshot to go back to", round.job.id);
                    return Ok(Outcome::Failed(
                        FailureKind::NoResult.failure(message, "Undo its edits with git."),
                    ));
                };
                if let Some(reason) = &evidence.irreversible {
                    let message =
                        format!("task {} cannot be reverted, because {reason}", round.job.id);
                    return Ok(Outcome::Failed(FailureKind::NoResult.failure(
                        message,
                        "Read its diff, and undo what you want to with `git apply -R`.",
                    )));
                }
                // From `latest`, so that what its checks wrote is undone too.
                merge.add(&trees.latest.tree, &trees.before)?;
            }
        }
    }
    let (edits, conflicts) = merge.finish();
    if !conflicts.is_empty() {
        return Ok(Outcome::Failed(FailureKind::Conflict.failure(
            format!("these files have since changed in the same places: {}", some_of(&conflicts)),
            "Nothing was changed. Set those edits aside and try again, or merge the task's diff by hand.",
        )));
    }
    // On any failure from here on, the sweep rolls the journal back.
    journal::write_undoably(&task.cwd, &edits, &files.journal()).cannot("write to", &task.cwd)?;
    Ok(Outcome::Succeeded)
}
