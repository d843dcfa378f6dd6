//! Cleans up after supervisors that died. Any process may do it, at any time and more than once.

use super::log;
use crate::{
    domain::job::{JobId, Outcome},
    error::Result,
    os::{lock, tree::Tree},
    store::Store,
};

pub fn recover_all(store: &Store) -> Result<()> {
    let unfinished = store.read(|db| db.unfinished_jobs())?;
    recover(store, &unfinished.iter().map(|job| job.id).collect::<Vec<_>>())
}

pub fn recover(store: &Store, ids: &[JobId]) -> Result<()> {
    for &id in ids {
        // In this order: a supervisor commits its outcome before it lets go of the lock.
        if lock::is_held(&store.dir.job(id).lock())
            || store.read(|db| db.job(id))?.status.has_ended()
        {
            continue;
        }
        tracing::warn!(job = %id, "the supervisor is gone");
        sweep(store, id)?;
        store.write(|db| db.end_job(id, Outcome::Stopped))?;
    }
    Ok(())
}

/// Leaves nothing of the job running, and its logs whole.
pub(super) fn sweep(store: &Store, id: JobId) -> Result<()> {
    Tree::new(id.to_string(), store.read(|db| db.child(id))?).sweep();
    let files = store.dir.job(id);
    // Two recoverers must not both append the same pieces.
    if let Ok(_turn) = lock::exclusive(&files.recovery_lock()) {
        for path in [files.stdout(), files.stderr(), files.trace()] {
            let _ = log::seal(&path);
        }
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
