//! The operations that both faces call. They block, so the MCP face runs them off its event loop.

mod context;
mod delivery;
mod doctor;
mod inspect;
mod issues;
mod judging;
mod kinds;
mod plans;
mod review;
mod runs;
mod start;
mod upkeep;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use doctor::{Diagnosis, Health};
pub use judging::Judging;
pub use kinds::supervise;
pub use watch::{OnProgress, StatusReply};

pub use crate::store::Spending;
use crate::{
    api::task_reply, config::Settings, domain::task::Task, error::Result, id::JobId, jobs::Jobs,
    store::Store, workspace::Snapshots,
};

pub struct Service {
    pub settings: Settings,
    /// Opened on first use, so a host gets its tool list without waiting for the disk.
    jobs: Mutex<Option<Jobs>>,
    /// The tasks that end with this process.
    attached: Mutex<Vec<JobId>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self { settings, jobs: Mutex::default(), attached: Mutex::default() }
    }

    fn jobs(&self) -> Result<Jobs> {
        let jobs = self.open_jobs()?;
        // Every time, because a later version may take the database over while we live.
        jobs.store.read(|db| db.require_supported())?;
        Ok(jobs)
    }

    fn open_jobs(&self) -> Result<Jobs> {
        let mut slot = locked(&self.jobs);
        if let Some(jobs) = &*slot {
            return Ok(jobs.clone());
        }
        Ok(slot.insert(Jobs::open(&self.settings.state_dir, kinds::of)?).clone())
    }

    fn store(&self) -> Result<Arc<Store>> {
        Ok(self.jobs()?.store)
    }

    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.store()?.dir.root())
    }

    /// Cleans up after supervisors that have died.
    pub fn recover(&self) -> Result<()> {
        self.jobs()?.recover_all()
    }

    /// The task with this id or id prefix, as it truly stands.
    pub fn find_task(&self, prefix: &str) -> Result<Task> {
        let store = self.store()?;
        let id = store.read(|db| db.task_id(prefix))?;
        self.jobs()?.recover(&[id])?;
        store.read(|db| db.task(id))
    }

    pub fn task_json(&self, task: &Task) -> Result<serde_json::Value> {
        Ok(task_reply::fitted(task, &self.store()?.dir))
    }
}
