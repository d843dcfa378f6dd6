//! For a job that reads a directory which it does not hold: who else is writing there.

use std::{path::Path, time::Duration};

use jiff::Timestamp;

use super::Supervisor;
use crate::{
    domain::{admission, job::Job},
    error::Result,
    id::JobId,
};

/// Knows the jobs that have held a directory at any time since it was made.
pub struct Neighbours<'a> {
    supervisor: &'a Supervisor,
    dir: &'a Path,
    since: Timestamp,
    oldest: JobId,
}

impl Supervisor {
    pub fn watch_neighbours<'a>(&'a self, dir: &'a Path) -> Result<Neighbours<'a>> {
        self.jobs.recover_all()?;
        let oldest = self.store.read(|db| db.oldest_unfinished())?.unwrap_or(self.id);
        Ok(Neighbours { supervisor: self, dir, since: Timestamp::now(), oldest })
    }

    /// Returns once one of the jobs has ended, or this one has been told something.
    pub fn wait_for_one_of(&self, jobs: &[Job]) {
        if jobs.iter().all(|job| !job.has_ended()) {
            let ids: Vec<JobId> = jobs.iter().map(|job| job.id).collect();
            self.inbox.wait(&ids, Duration::MAX);
        }
    }
}

impl Neighbours<'_> {
    /// In the order in which they started.
    pub fn so_far(&self) -> Result<Vec<Job>> {
        let store = &self.supervisor.store;
        let mut jobs = store.read(|db| db.jobs_at_work(self.oldest, self.since))?;
        jobs.retain(|job| {
            let dir = job.dir.as_deref();
            // The state directory may lie inside the project, but is no part of it.
            let is_in_worktree = dir.is_some_and(|dir| dir.starts_with(store.dir.worktrees()));
            !is_in_worktree && admission::overlap(dir, Some(self.dir))
        });
        Ok(jobs)
    }
}
