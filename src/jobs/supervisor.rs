//! Every job has a supervisor: this binary, started again, which carries it out and records it.

use std::{cell::OnceCell, panic, sync::Arc, time::Duration};

use tempfile::TempDir;

use super::recovery;
use crate::{
    config::Settings,
    delivery, diagnostics,
    domain::{
        admission,
        job::{FailureKind, Kind, Outcome},
    },
    error::{Error, Result},
    id::JobId,
    os::{Backoff, daemon, process::ProcessId, stop::Stop},
    planning, runs,
    store::{Db, JobFiles, Store},
    tasks,
};

/// What every part of a running job needs.
pub struct Supervisor {
    pub id: JobId,
    pub settings: Settings,
    pub store: Arc<Store>,
    pub files: JobFiles,
    pub stop: Stop,
    /// The private temporary folder of sandboxed children.
    pub(super) temp: OnceCell<TempDir>,
}

/// The life of a supervisor process. It was started holding the job's lock.
pub fn main(settings: Settings, id: JobId, attached: bool) -> Result<()> {
    let stop = Stop::on_signals().map_err(Error::internal)?;
    if attached {
        stop.when_stdin_closes();
    }
    daemon::adopt_orphans().map_err(Error::internal)?;
    let store = Arc::new(Store::open(&settings.state_dir)?);
    diagnostics::start(&store.dir.diagnostics());
    let supervisor =
        Supervisor { id, files: store.dir.job(id), settings, store, stop, temp: OnceCell::new() };

    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| supervisor.carry_out()))
        .unwrap_or_else(|_| Err(Error::internal("the supervisor panicked")))
        .or_else(|error| {
            tracing::error!(job = %id, %error, "the supervisor failed");
            recovery::sweep(&supervisor.store, id)?;
            Ok::<_, Error>(Outcome::Failed(FailureKind::Crashed.caused_by(error)))
        })?;
    supervisor.store.write(|db| db.end_job(id, outcome)).map(drop)
}

impl Supervisor {
    fn carry_out(&self) -> Result<Outcome> {
        if !self.wait_for_turn()? {
            return Ok(Outcome::Stopped);
        }
        match self.store.read(|db| db.job(self.id))?.kind {
            Kind::Delivery => delivery::run(self),
            Kind::Run => runs::run(self),
            Kind::Task => tasks::run(self),
            Kind::Planning => planning::run(self),
        }
    }

    /// True once the job is running; false if it was stopped first.
    fn wait_for_turn(&self) -> Result<bool> {
        let blockers = |db: &Db| {
            Ok(admission::blockers(&db.unfinished_jobs()?, self.id, self.settings.max_concurrent))
        };
        let me = ProcessId::of(std::process::id());
        let backoff = Backoff::up_to(Duration::from_millis(250));
        let mut waiting_on = Vec::new();
        while !self.stop.is_requested() {
            // Waiting only reads, so a long queue does not compete for the write lock.
            if !waiting_on.is_empty() {
                backoff.pause();
                recovery::recover(&self.store, &waiting_on)?;
                waiting_on = self.store.read(blockers)?;
                continue;
            }
            let verdict = self.store.write(|db| {
                db.set_supervisor(self.id, me.as_ref())?;
                waiting_on = blockers(db)?;
                match waiting_on.is_empty() || db.job(self.id)?.cancel_requested {
                    true => db.start_job(self.id).map(Some),
                    false => Ok(None),
                }
            })?;
            if let Some(started) = verdict {
                return Ok(started);
            }
        }
        Ok(false)
    }

    /// Records the child, so that recovery can find it even if it drops the marker variable.
    pub fn remember(&self, child: &ProcessId) {
        if let Err(error) = self.store.write(|db| db.set_child(self.id, child)) {
            tracing::warn!(job = %self.id, %error, "cannot record the child");
        }
    }
}
