//! Deliveries: applying, discarding or reverting a chain's work.
//!
//! Each is a job, so it has its directory to itself and outlives its server.

use std::path::Path;

use crate::{
    domain::{
        delivery::DeliveryAction,
        evidence::{Candidate, some_of},
        job::{Failure, FailureKind, Job, Outcome},
        task::Task,
    },
    error::{Error, IoContext, Result},
    jobs::{JobHandler, Supervisor},
    store::Store,
    workspace::{Merge, Snapshots, journal, worktree},
};

pub struct DeliveryJob;

impl JobHandler for DeliveryJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, files, .. } = supervisor;
        let (task, action) = store.read(|db| db.delivery(*id))?;
        let changes = match action {
            DeliveryAction::Apply => {
                task.approved_work().map(|work| vec![work]).ok_or_else(|| no_snapshot(&task))
            }
            DeliveryAction::Revert => reversals(&store.read(|db| db.chain(task.chain))?),
            DeliveryAction::Discard => return discard(&task),
            DeliveryAction::Unknown => {
                return Err(Error::internal("the delivery is of an unknown kind"));
            }
        };
        match changes {
            Ok(changes) => merge_into(&task.cwd, &changes, store, &files.journal()),
            Err(failure) => Ok(Outcome::Failed(failure)),
        }
    }

    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let Some(dir) = &job.dir else { return Ok(()) };
        // The directory must be freed even so; the old contents stay in the journal.
        if let Err(error) = journal::roll_back(dir, &store.dir.job(job.id).journal()) {
            tracing::error!(job = %job.id, %error, "cannot roll the delivery back");
        }
        Ok(())
    }
}

fn no_snapshot(task: &Task) -> Failure {
    FailureKind::NoResult.failure(
        format!("task {} has no snapshot of approved work", task.job.id),
        "Copy its files from the worktree yourself.",
    )
}

fn discard(task: &Task) -> Result<Outcome> {
    if let Some(worktree) = &task.spec.worktree {
        worktree::remove(worktree)?;
    }
    Ok(Outcome::Succeeded)
}

/// The changes that undo a chain. They go round by round, so that edits between the rounds stay.
fn reversals(chain: &[Task]) -> Result<Vec<Candidate>, Failure> {
    let mut changes = Vec::new();
    for task in chain.iter().rev().filter(|task| task.job.started_at().is_some()) {
        let (id, evidence) = (task.job.id, &task.report.evidence);
        let Some(trees) = evidence.current_trees() else {
            let message = format!("task {id} has no snapshot to go back to");
            return Err(FailureKind::NoResult.failure(message, "Undo its edits with git."));
        };
        if let Some(reason) = &evidence.irreversible {
            return Err(FailureKind::NoResult.failure(
                format!("task {id} cannot be reverted, because {reason}"),
                "Read its diff, and undo what you want to with `git apply -R`.",
            ));
        }
        // From `latest`, so that what its checks wrote is undone too.
        changes.push(Candidate { base: trees.latest.tree.clone(), tree: trees.before.clone() });
    }
    Ok(changes)
}

/// All or nothing: after any error, `salvage` rolls the journal back.
fn merge_into(dir: &Path, changes: &[Candidate], store: &Store, journal: &Path) -> Result<Outcome> {
    let snapshots = Snapshots::open(store.dir.root())?;
    let mut merge = Merge::new(&snapshots, dir);
    for change in changes {
        merge.add(&change.base, &change.tree)?;
    }
    let (edits, conflicts) = merge.finish();
    if !conflicts.is_empty() {
        return Ok(Outcome::Failed(FailureKind::Conflict.failure(
            format!("these files have since changed in the same places: {}", some_of(&conflicts)),
            "Nothing was changed. Set those edits aside and try again, \
             or merge the task's diff by hand.",
        )));
    }
    journal::write_undoably(dir, &edits, journal).cannot("write to", dir)?;
    Ok(Outcome::Succeeded)
}
