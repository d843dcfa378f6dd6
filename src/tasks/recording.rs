//! What all runs of a worker within one job share and write to.

use std::time::Duration;

use super::{mailbox::Mailbox, quota::QuotaWait, trace::Trace};
use crate::{
    domain::{
        budget::Budget,
        history::{Attempt, History, Usage},
        job::{FailureKind, Outcome},
        task::{Report, Task, WarningKind},
    },
    error::{Error, Hint, Result},
    jobs::{
        Supervisor,
        log::{CappedLog, STREAM_CAP},
    },
    project::Site,
    runner::{Halt, Need, Runner},
    worker::{DIVIDER, ProjectFolders},
};

/// More of the answer than any reply has room for. The whole of it is a file.
pub(super) const ANSWER_PREVIEW: usize = 12_000;

pub struct Recording<'a> {
    pub(super) supervisor: &'a Supervisor,
    /// Absent if the worker stands in for a planning model.
    task: Option<&'a Task>,
    pub report: Report,
    pub history: History,
    /// Its stdout and stderr.
    pub(super) logs: [CappedLog; 2],
    pub(super) trace: Trace,
    pub project: ProjectFolders,
    pub(super) mailbox: Mailbox<'a>,
    pub(super) quota: QuotaWait,
    /// Whether the worker's program can hold a two-way session, once that is known.
    pub(super) two_way: Option<bool>,
}

impl<'a> Recording<'a> {
    /// One that keeps logs, but saves nothing in the database.
    pub fn new(supervisor: &'a Supervisor, project: ProjectFolders) -> Self {
        let files = &supervisor.files;
        Self {
            supervisor,
            task: None,
            report: Report::default(),
            history: History::default(),
            logs: [files.stdout(), files.stderr()].map(|path| CappedLog::create(path, STREAM_CAP)),
            trace: Trace::create(files.trace()),
            project,
            mailbox: Mailbox::new(supervisor),
            quota: QuotaWait::default(),
            two_way: None,
        }
    }

    pub(super) fn of_task(supervisor: &'a Supervisor, task: &'a Task) -> Self {
        let allowance = Duration::from_secs(task.spec.wait_for_quota.into());
        Self {
            task: Some(task),
            report: task.report.clone(),
            quota: QuotaWait { allowance, failed_waits: 0 },
            ..Self::beside(supervisor, task)
        }
    }

    /// One in the `task`'s folders that saves nothing to it.
    pub(super) fn beside(supervisor: &'a Supervisor, task: &Task) -> Self {
        let site = Site::of(task);
        Self::new(supervisor, ProjectFolders::new(task.dir(), site.top(), site.checkout()))
    }

    /// The `task`'s own, which this job may have to wait for.
    pub(super) fn open_runner(&mut self, task: &'a Task) -> Result<Box<dyn Runner + 'a>, Outcome> {
        let Self { supervisor, report, history, .. } = self;
        let (site, spec, is_own_job) = (Site::of(task), &task.spec, self.task.is_some());
        let need = Need { supervisor, site, spec, owner: task.chain, runs_worker: is_own_job };
        let opened = need.open(report, &mut |report| {
            if is_own_job {
                save(supervisor, task, report, history);
            }
        });
        opened.map_err(|halt| self.ended_by(halt))
    }

    /// How the job ends when its runner has given no result.
    pub(super) fn ended_by(&mut self, halt: Halt) -> Outcome {
        match halt {
            Halt::Stopped => Outcome::Stopped,
            Halt::Failed(failure) => Outcome::Failed(failure),
            Halt::Error(error) => Outcome::Failed(FailureKind::Spawn.caused_by(error)),
            Halt::Lost(cause) if self.task.is_some() => {
                self.report.note_lost_runner(&cause);
                Outcome::Stopped
            }
            // Nothing of this report is saved, so only a failure can give the cause.
            Halt::Lost(cause) => Outcome::Failed(FailureKind::Runner.failure(cause, "Try again.")),
        }
    }

    /// `message` and the `steering`, after all that was said before if no session remembers that.
    pub(super) fn prompt(&self, message: &str, steering: Vec<String>) -> Result<String> {
        let mut parts = Vec::new();
        if let Some(task) = self.task
            && !self.report.session.started
        {
            parts.push(self.supervisor.store.read(|db| db.message(task.job.id))?);
        }
        if !parts.iter().any(|said| said.contains(message)) {
            parts.push(message.into());
        }
        Ok([parts, steering].concat().join(DIVIDER))
    }

    /// Fails unless the caps leave room for another call. Returns what counts against them.
    pub(super) fn require_budget(&self) -> Result<Usage, Outcome> {
        self.hold_against_caps(Budget::reached)
    }

    /// Fails once a cap has been passed.
    pub(super) fn check_budget(&self) -> Result<(), Outcome> {
        self.hold_against_caps(Budget::passed).map(drop)
    }

    fn hold_against_caps(
        &self,
        hit: fn(&Budget, Usage) -> Option<String>,
    ) -> Result<Usage, Outcome> {
        let mut spent = self.history.usage;
        let Some(task) = self.task.filter(|task| !task.spec.budget.is_unlimited()) else {
            return Ok(spent);
        };
        let others = self.supervisor.store.read(|db| db.spent_with(task.chain, Some(task.job.id)));
        spent += others.map_err(cannot_record)?;
        let Some(cap) = hit(&task.spec.budget, spent) else { return Ok(spent) };
        Err(Outcome::Failed(FailureKind::Budget.failure(task.overspent(&cap), Hint::RaiseCap)))
    }

    /// The one that is under way.
    pub(super) fn attempt(&mut self) -> &mut Attempt {
        self.history.attempts.last_mut().expect("an attempt has begun")
    }

    pub(super) fn save(&self) {
        if let Some(task) = self.task {
            save(self.supervisor, task, &self.report, &self.history);
        }
    }

    pub fn close(mut self) -> (Report, History) {
        let [stdout, stderr] = self.logs.map(CappedLog::close);
        let trace = self.trace.close();
        if !(stdout && stderr && trace) {
            let message =
                "Part of the output is not in the log: it passed 32 MiB, or the disk is full.";
            self.report.warn(WarningKind::LogTruncated, message);
        }
        (self.report, self.history)
    }
}

/// Shows the progress to readers. The work goes on even if that fails.
fn save(supervisor: &Supervisor, task: &Task, report: &Report, history: &History) {
    if let Err(error) = supervisor.store.write(|db| db.save_progress(task, report, history)) {
        tracing::warn!(job = %task.job.id, ?error, "cannot save progress");
    }
}

/// Without its records, a task would send a message twice or ignore a cap.
pub(super) fn cannot_record(error: Error) -> Outcome {
    Outcome::Failed(FailureKind::Crashed.caused_by(error))
}
