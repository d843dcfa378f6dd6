//! Every job has a supervisor: this binary, started again, which carries it out and records it.

use std::{panic, sync::Arc};

use super::{Handlers, JobHandler, Jobs, environment, inbox::Inbox};
use crate::{
    config::Settings,
    domain::job::{FailureKind, Outcome},
    error::{Error, Result},
    id::JobId,
    os::{daemon, signals::Signals, stop::Stop},
    store::{JobFiles, Store},
};

/// What every part of a running job needs.
pub struct Supervisor {
    pub id: JobId,
    pub settings: Settings,
    pub jobs: Jobs,
    pub store: Arc<Store>,
    pub files: JobFiles,
    pub stop: Stop,
    pub inbox: Inbox,
}

/// The life of a supervisor process. It was started holding the job's lock.
pub fn main(settings: Settings, handlers: Handlers, id: JobId, attached: bool) -> Result<()> {
    let signals = Signals::catch().map_err(Error::internal)?;
    daemon::adopt_orphans().map_err(Error::internal)?;
    let jobs = Jobs::open(&settings, handlers)?;
    let handler =
        jobs.handler_of(id)?.ok_or_else(|| Error::internal("the job is of an unknown kind"))?;
    let (store, stop) = (jobs.store.clone(), Stop::default());
    let inbox = Inbox::open(&store, id, signals, &stop);
    if attached {
        inbox.stop_when_stdin_closes();
    }
    let files = store.dir.job(id);
    let supervisor = Supervisor { id, settings, jobs, store, files, stop, inbox };

    let carried_out =
        panic::catch_unwind(panic::AssertUnwindSafe(|| supervisor.carry_out(handler)));
    match carried_out.unwrap_or_else(|_| Err(Error::internal("the supervisor panicked"))) {
        Ok(outcome) => {
            environment::remove_temp_dir(&supervisor.files, id);
            supervisor.store.write(|db| db.end_job(id, outcome))?;
            supervisor.jobs.give_notice(id);
            Ok(())
        }
        Err(error) => {
            tracing::error!(job = %id, ?error, "the supervisor failed");
            let outcome = Outcome::Failed(FailureKind::Crashed.caused_by(error));
            supervisor.jobs.clean_up_and_end(id, handler, outcome)
        }
    }
}

impl Supervisor {
    /// For a job whose error is its caller's answer, as a delivery's is. It may quote git or gh.
    pub fn failed_with(&self, mut error: Error) -> Outcome {
        error.message = self.settings.secrets.redact(error.message);
        Outcome::Failed(FailureKind::of_error(error))
    }

    fn carry_out(&self, handler: &dyn JobHandler) -> Result<Outcome> {
        if !self.wait_for_turn()? {
            return Ok(Outcome::Stopped);
        }
        self.store.dir.fill_reserve();
        handler.run(self)
    }
}
