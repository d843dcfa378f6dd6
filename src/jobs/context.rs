//! What a job's commands need of the machine that they run on, which may be a runner.

use std::path::Path;

use super::Supervisor;
use crate::{
    config::Settings,
    error::Result,
    id::JobId,
    os::{capture::Leash, process::ProcessId, stop::Stop},
    store::{JobFiles, StateDir},
};

/// It has no database, since a runner has none.
#[derive(Clone, Copy)]
pub struct JobContext<'a> {
    /// It marks the job's processes.
    pub id: JobId,
    pub settings: &'a Settings,
    pub state: &'a StateDir,
    pub files: &'a JobFiles,
    pub stop: &'a Stop,
    /// On a runner: the folder with the ignored files that each worktree is given.
    pub given_files: Option<&'a Path>,
    pub owner: &'a dyn Owner,
}

/// The process that a job's commands belong to.
pub trait Owner {
    fn first_port(&self) -> Result<Option<u16>>;

    /// Records the child, so that recovery can find it even if it drops the marker variable.
    fn record_child(&self, child: &ProcessId);

    /// Called with all that is written to the log of `setup` or of a check.
    fn logged(&self, _log: &Path, _text: &str) {}
}

impl JobContext<'_> {
    /// For git commands that may run the user's filters, and so may take long or start others.
    pub fn leash(&self) -> Leash {
        Leash { job: self.id.to_string(), stop: self.stop.clone() }
    }
}

impl Supervisor {
    pub fn context(&self) -> JobContext<'_> {
        let Self { id, settings, store, files, stop, .. } = self;
        let state = &store.dir;
        JobContext { id: *id, settings, state, files, stop, given_files: None, owner: self }
    }

    pub fn leash(&self) -> Leash {
        self.context().leash()
    }
}

impl Owner for Supervisor {
    fn first_port(&self) -> Result<Option<u16>> {
        self.store.read(|db| db.first_port(self.id))
    }

    fn record_child(&self, child: &ProcessId) {
        if let Err(error) = self.store.write(|db| db.set_child(self.id, child)) {
            tracing::warn!(job = %self.id, ?error, "cannot record the child");
        }
    }
}
