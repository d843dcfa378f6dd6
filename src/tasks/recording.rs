//! What all runs of a worker within one job share and write to.

use std::time::Duration;

use super::{brief, mailbox::Mailbox, quota::QuotaWait, trace::Trace};
use crate::{
    domain::{
        budget::Budget,
        history::{History, Usage},
        job::{FailureKind, Outcome},
        task::{Report, Task, WarningKind},
    },
    error::{Error, Hint, Result},
    jobs::{
        Supervisor,
        log::{CappedLog, STREAM_CAP},
    },
    project::Site,
    worker::ProjectFolders,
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
    pub(super) project: ProjectFolders,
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
            trace: Trace::create(files.trace(), project.dir().into()),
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

    /// `message` and the `steering`, after all that was said before if no session remembers that.
    pub(super) fn prompt(&self, message: &str, steering: Vec<String>) -> Result<String> {
        let mut parts = Vec::new();
        if let Some(task) = self.task.filter(|_| !self.report.session.started) {
            parts.push(self.supervisor.store.read(|db| db.message(task.job.id))?);
        }
        if !parts.iter().any(|said| said.contains(message)) {
            parts.push(message.into());
        }
        Ok([parts, steering].concat().join(brief::DIVIDER))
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

    /// Shows the progress to readers. The work goes on even if that fails.
    pub(super) fn save(&self) {
        let Some(task) = self.task else { return };
        let saved =
            self.supervisor.store.write(|db| db.save_progress(task, &self.report, &self.history));
        if let Err(error) = saved {
            tracing::warn!(job = %task.job.id, ?error, "cannot save progress");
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

/// Without its records, a task would send a message twice or ignore a cap.
pub(super) fn cannot_record(error: Error) -> Outcome {
    Outcome::Failed(FailureKind::Crashed.caused_by(error))
}
