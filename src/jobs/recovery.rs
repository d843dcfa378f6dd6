//! Cleans up after supervisors that died. Any process may do it, at any time and more than once.

use super::{JobHandler, Jobs, environment, log};
use crate::{
    domain::job::{Outcome, Status},
    error::Result,
    id::JobId,
    os::{
        lock,
        tree::{self, ProcessTree},
    },
    store::is_bad_row,
    workspace::worktree::remove_scratch,
};

impl Jobs {
    pub fn recover_all(&self) -> Result<()> {
        self.recover(&self.store.read(|db| db.unfinished_ids())?)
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
            match self.handler_of(id) {
                Ok(Some(handler)) => {
                    tracing::warn!(job = %id, "the supervisor is gone");
                    self.clean_up_and_end(id, handler, Outcome::Stopped)?;
                }
                // Only the version that added a kind of job knows what has to be undone.
                Ok(None) => {}
                Err(error) if is_bad_row(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(super) fn handler_of(&self, id: JobId) -> Result<Option<&'static dyn JobHandler>> {
        Ok((self.handlers)(self.store.read(|db| db.job(id))?.kind))
    }

    /// Leaves nothing of the job running and its record whole, and only then frees its directory.
    pub(super) fn clean_up_and_end(
        &self,
        id: JobId,
        handler: &dyn JobHandler,
        outcome: Outcome,
    ) -> Result<()> {
        let (child, supervisor) = self.store.read(|db| Ok((db.child(id)?, db.supervisor(id)?)))?;
        ProcessTree::new(id.to_string(), child, supervisor.clone()).sweep();
        // A git command that is still under way would act on whatever is put back below.
        if let Some(supervisor) = &supervisor {
            tree::wait_for_helpers_of(supervisor);
        }
        let files = self.store.dir.job(id);
        // A second recoverer waits here, and then finds the job ended.
        let _turn = lock::exclusive(&files.recovery_lock());
        let _ = log::seal_all(&files.dir);
        environment::remove_temp_dir(&files, id);
        let _ = remove_scratch(&self.store.dir.scratch(id));
        let job = self.store.read(|db| db.job(id))?;
        if job.status() == Status::Running {
            match handler.salvage(&self.store, &job) {
                // It would fail every time, and every list and start recovers first.
                Err(error) if is_bad_row(&error) => {
                    tracing::error!(job = %id, ?error, "cannot salvage the job")
                }
                salvaged => salvaged?,
            }
        }
        if self.store.write(|db| db.end_job(id, outcome))? {
            self.give_notice(id);
        }
        Ok(())
    }
}
