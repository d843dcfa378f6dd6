//! Cleans up after supervisors that died. Any process may do it, at any time and more than once.

use super::{JobKind, Jobs, log};
use crate::{
    domain::job::{Outcome, Status},
    error::Result,
    id::JobId,
    os::{lock, tree::ProcessTree},
    store::is_bad_row,
};

impl Jobs {
    pub fn recover_all(&self) -> Result<()> {
        let unfinished = self.store.read(|db| db.unfinished_jobs())?;
        self.recover(&unfinished.iter().map(|job| job.id).collect::<Vec<_>>())
    }

    /// Ends those of the jobs whose supervisors are gone.
    pub fn recover(&self, ids: &[JobId]) -> Result<()> {
        for &id in ids {
            // In this order: a supervisor commits its outcome before it lets go of the lock.
            if lock::is_held(&self.store.dir.job(id).lock())
                || self.store.read(|db| db.has_ended(id))?
            {
                continue;
            }
            // Only the version that added a kind of job knows what has to be undone.
            let Some(kind) = self.kind_of(id)? else { continue };
            tracing::warn!(job = %id, "the supervisor is gone");
            self.sweep(id, kind)?;
            self.store.write(|db| db.end_job(id, Outcome::Stopped))?;
        }
        Ok(())
    }

    pub(super) fn kind_of(&self, id: JobId) -> Result<Option<&'static dyn JobKind>> {
        Ok((self.kinds)(self.store.read(|db| db.job(id))?.kind))
    }

    /// Leaves nothing of the job running, and its record whole.
    pub(super) fn sweep(&self, id: JobId, kind: &dyn JobKind) -> Result<()> {
        ProcessTree::new(id.to_string(), self.store.read(|db| db.child(id))?).sweep();
        let files = self.store.dir.job(id);
        // Two recoverers must not both append the same pieces of a log.
        let _turn = lock::exclusive(&files.recovery_lock());
        let _ = log::seal_all(&files.dir);
        let job = self.store.read(|db| db.job(id))?;
        if job.status() != Status::Running {
            return Ok(());
        }
        match kind.salvage(&self.store, &job) {
            // It would fail every time, and every list and start recovers first.
            Err(error) if is_bad_row(&error) => {
                tracing::error!(job = %id, ?error, "cannot salvage the job");
                Ok(())
            }
            salvaged => salvaged,
        }
    }
}
