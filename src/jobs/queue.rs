//! Waiting for a slot and a directory. The rules are in `domain::admission`.

use std::time::Duration;

use super::{ports, supervisor::Supervisor};
use crate::{
    config::Runner,
    domain::{
        admission::{self, Turn},
        job::{JobCommand, Status},
    },
    error::Result,
    id::JobId,
    os::process::ProcessId,
    store::Db,
};

impl Supervisor {
    /// True once the job is running; false if it was stopped first.
    pub(super) fn wait_for_turn(&self) -> Result<bool> {
        while !self.stop.is_requested() {
            let ahead = match self.store.write(|db| self.try_to_start(db))? {
                Admission::Started { behind } => {
                    self.wake(behind);
                    return Ok(true);
                }
                Admission::Refused => return Ok(false),
                Admission::Waiting { ahead } => ahead,
            };
            self.inbox.wait(&ahead, Duration::MAX);
            self.jobs.recover(&ahead)?;
        }
        Ok(false)
    }

    /// Holds or releases the queued tasks of this job's worker.
    pub fn set_waits_for_quota(&self, waits: bool) -> Result<()> {
        // It changes who is behind whom, so all of them look again.
        let queued = self.store.write(|db| {
            let queue =
                if db.set_waits_for_quota(self.id, waits)? { db.queue()? } else { Vec::new() };
            let queued = queue.into_iter().filter(|entry| entry.job.status() == Status::Queued);
            Ok(queued.map(|entry| entry.job.id).collect())
        })?;
        self.wake(queued);
        Ok(())
    }

    /// They also watch a lock, so one that is not woken is only late.
    fn wake(&self, jobs: Vec<JobId>) {
        for id in jobs {
            if let Err(error) = self.jobs.send(id, JobCommand::Wake) {
                tracing::warn!(job = %id, ?error, "cannot wake the job");
            }
        }
    }

    /// One transaction, so that two jobs never take the same slot or directory.
    fn try_to_start(&self, db: &Db) -> Result<Admission> {
        let runner = db.runner_of(self.id)?.and_then(|name| self.settings.runners.get(&name));
        let slots = runner.map_or(self.settings.max_concurrent, Runner::total_slots);
        db.register_supervisor(self.id, ProcessId::of(std::process::id()).as_ref(), slots)?;
        if db.job(self.id)?.cancel_requested {
            return Ok(Admission::Refused);
        }
        match admission::turn(&db.queue()?, self.id, slots) {
            Turn::Now if db.start_job(self.id)? => {
                ports::assign(db, self.id)?;
                Ok(Admission::Started { behind: db.queued_behind(self.id)? })
            }
            Turn::Now => Ok(Admission::Refused),
            Turn::After(ahead) => {
                db.queue_behind(self.id, None)?;
                Ok(Admission::Waiting { ahead })
            }
            Turn::Behind(task) => {
                db.queue_behind(self.id, Some(task))?;
                Ok(Admission::Waiting { ahead: vec![task] })
            }
        }
    }
}

enum Admission {
    /// The jobs `behind` it rely on being woken now.
    Started {
        behind: Vec<JobId>,
    },
    Waiting {
        ahead: Vec<JobId>,
    },
    /// It has been cancelled, or has ended.
    Refused,
}
