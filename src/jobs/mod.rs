//! What all jobs share, whatever their kind. In the order of a job's life:
//!
//! 1. [`launch`] records it and starts its supervisor process;
//! 2. there, [`supervisor`] waits in the [`queue`], then hands over to its [`JobHandler`];
//! 3. meanwhile others send it commands through its [`inbox`], and follow it in the [`feed`];
//! 4. if the supervisor dies, [`recovery`] cleans up after it.

mod context;
pub mod environment;
pub mod feed;
mod inbox;
pub mod launch;
pub mod log;
mod neighbours;
mod nesting;
mod notice;
pub mod ports;
mod queue;
mod recovery;
pub mod supervisor;

use std::sync::Arc;

pub use context::{JobContext, Owner};
pub use supervisor::Supervisor;

use crate::{
    config::Settings,
    diagnostics,
    domain::job::{Job, Kind, Outcome},
    error::Result,
    id::JobId,
    store::Store,
};

/// What one kind of job does.
pub trait JobHandler: Sync {
    /// Carries the job out, in its supervisor, once it has its turn.
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome>;

    /// Leaves files and records whole after `run` failed or was killed. The job's processes are
    /// gone, and it still holds its directory. This may happen in any process, and more than once.
    fn salvage(&self, _store: &Store, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Called in the process that launched the job, once a crash has been recovered from.
    fn after_crash(&self, _store: &Store, _id: JobId) {}
}

/// `None` for a kind that a later version added.
pub type Handlers = fn(Kind) -> Option<&'static dyn JobHandler>;

/// The jobs of one state directory.
#[derive(Clone)]
pub struct Jobs {
    pub store: Arc<Store>,
    handlers: Handlers,
    /// Set if the user has a command for notifications.
    notified_with: Option<Arc<Settings>>,
}

impl Jobs {
    pub fn open(settings: &Settings, handlers: Handlers) -> Result<Self> {
        let store = Store::open(&settings.state_dir, settings.worktrees_dir.as_deref())?;
        diagnostics::start(&store.dir.diagnostics());
        let notified_with = settings.notify.is_some().then(|| Arc::new(settings.clone()));
        Ok(Self { store: Arc::new(store), handlers, notified_with })
    }
}
