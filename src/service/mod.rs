//! The operations that both faces call. They block, so the MCP face runs them off its event loop.

mod context;
mod delivery;
mod doctor;
mod inspect;
mod issues;
mod judging;
mod plans;
mod rounds;
mod runs;
mod upkeep;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use doctor::{Diagnosis, Health};
pub use judging::Judging;
pub use watch::{OnProgress, StatusReply};

pub use crate::store::Spending;
use crate::{
    api::task_reply, config::Settings, diagnostics, domain::task::Task, error::Result, id::JobId,
    jobs::recovery, store::Store, workspace::Snapshots,
};

pub struct Service {
    pub settings: Settings,
    /// Opened on first use, so a host gets its tool list without waiting for the disk.
    store: Mutex<Option<Arc<Store>>>,
    /// The tasks that end with this process.
    attached: Mutex<Vec<JobId>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self { settings, store: Mutex::default(), attached: Mutex::default() }
    }

    fn store(&self) -> Result<Arc<Store>> {
        let mut slot = locked(&self.store);
        if let Some(store) = &*slot {
            return Ok(store.clone());
        }
        let store = Store::open(&self.settings.state_dir)?;
        diagnostics::start(&store.dir.diagnostics());
        Ok(slot.insert(Arc::new(store)).clone())
    }

    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.store()?.dir.root())
    }

    /// Cleans up after supervisors that have died.
    pub fn recover(&self) -> Result<()> {
        recovery::recover_all(&*self.store()?)
    }

    /// The task with this id or id prefix, as it truly stands.
    pub fn task(&self, prefix: &str) -> Result<Task> {
        let store = self.store()?;
        let id = store.read(|db| db.task_id(prefix))?;
        recovery::recover(&store, &[id])?;
        store.read(|db| db.task(id))
    }

    pub fn task_json(&self, task: &Task) -> Result<serde_json::Value> {
        Ok(task_reply::fitted(task, &self.store()?.dir))
    }
}
