//! Cleans up after supervisors that died. Any process may do it, at any time and more than once.

use super::log;
use crate::{
    domain::job::{Kind, Outcome, Status},
    error::Result,
    evidence::changes::ChangeRecorder,
    id::JobId,
    os::{lock, tree::ProcessTree},
    store::Store,
    workspace::journal,
};

pub fn recover_all(store: &Store) -> Result<()> {
    let unfinished = store.read(|db| db.unfinished_jobs())?;
    recover(store, &unfinished.iter().map(|job| job.id).collect::<Vec<_>>())
}

pub fn recover(store: &Store, ids: &[JobId]) -> Result<()> {
    for &id in ids {
        // In this order: a supervisor commits its outcome before it lets go of the lock.
        if lock::is_held(&store.dir.job(id).lock()) || store.read(|db| db.job(id))?.has_ended() {
            continue;
        }
        tracing::warn!(job = %id, "the supervisor is gone");
        sweep(store, id)?;
        store.write(|db| db.end_job(id, Outcome::Stopped))?;
    }
    Ok(())
}

/// Leaves nothing of the job running, and its record whole.
pub(super) fn sweep(store: &Store, id: JobId) -> Result<()> {
    ProcessTree::new(id.to_string(), store.read(|db| db.child(id))?).sweep();
    let files = store.dir.job(id);
    // Two recoverers must not both append the same pieces of a log.
    let _turn = lock::exclusive(&files.recovery_lock());
    let _ = log::seal_all(&files.dir);
    let job = store.read(|db| db.job(id))?;
    if let Some(dir) = job.dir.as_ref().filter(|_| job.kind == Kind::Delivery && !job.has_ended()) {
        // The directory must be freed even so; the old contents stay in the journal.
        if let Err(error) = journal::roll_back(dir, &files.journal()) {
            tracing::error!(job = %id, %error, "cannot roll the delivery back");
        }
    }
    if job.kind == Kind::Task && job.status() == Status::Running {
        // The directory is still ours, so this is the last chance to see what the worker did.
        let task = store.read(|db| db.task(id))?;
        let mut report = task.report.clone();
        if ChangeRecorder::new(store, &task).after_worker(&mut report) {
            report.distrust(
                "its supervisor died, so its diff may hold edits that others made afterwards"
                    .into(),
            );
        }
        store.write(|db| db.save_report(id, &report))?;
    }
    Ok(())
}

/// Asks for a job to be cancelled, without waiting for it.
pub fn cancel(store: &Store, id: JobId) -> Result<()> {
    if let Some(supervisor) = store.write(|db| db.request_cancel(id))? {
        supervisor.terminate();
    }
    Ok(())
}
