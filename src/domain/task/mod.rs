//! A task is one round of work by a worker. Continued tasks form a chain.

mod report;
mod spec;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
pub use report::{Report, Session, ToolCall, Warning, WarningKind};
pub use spec::{Effort, MOST_CHECKS, ModelSource, Origin, Spec, WorkerOptions};

use super::{
    area::Area,
    delivery::Delivery,
    finding::Finding,
    history::History,
    job::{FailureKind, Job, Status},
    limit::Limit,
    proposal::Proposal,
    recheck::Recheck,
    review::Review,
    steering::Message,
};
use crate::id::{CommitId, JobId};

#[derive(Clone, Debug)]
pub struct Task {
    pub job: Job,
    pub cwd: PathBuf,
    /// The root of the work area, if that is more than the task's directory.
    pub wide_area: Option<PathBuf>,
    /// The first task of the chain.
    pub chain: JobId,
    pub parent: Option<JobId>,
    pub continued_as: Option<JobId>,
    pub round: u32,
    /// The start of the chain's request, for lists.
    pub title: String,
    pub spec: Spec,
    pub report: Report,
    pub history: History,
    /// The latest review, which is the one that counts.
    pub review: Option<Review>,
    /// Those of the whole chain so far.
    pub findings: Vec<Finding>,
    /// Oldest first, with those that failed, and without those that were undone.
    pub deliveries: Vec<Delivery>,
    /// The chain's latest, which may be of another round.
    pub proposal: Option<Proposal>,
    pub rechecks: Vec<Recheck>,
    /// The latest job that was asked to run the checks again.
    pub last_check_job: Option<Job>,
    /// Those that were sent to its worker while it was under way, oldest first.
    pub messages: Vec<Message>,
}

impl Task {
    /// One that is in no record, for a runner to gather evidence about its own worktree.
    pub fn unrecorded(job: Job, cwd: PathBuf, chain: JobId, spec: Spec) -> Self {
        Self {
            wide_area: spec.worktree.as_ref().map(|worktree| worktree.root.clone()),
            job,
            cwd,
            chain,
            parent: None,
            continued_as: None,
            round: 1,
            title: String::new(),
            spec,
            report: Report::default(),
            history: History::default(),
            review: None,
            findings: Vec::new(),
            deliveries: Vec::new(),
            proposal: None,
            rechecks: Vec::new(),
            last_check_job: None,
            messages: Vec::new(),
        }
    }

    /// Only a run starts a worktree from a commit.
    pub fn is_step_of_run(&self) -> bool {
        self.starting_commit().is_some()
    }

    pub fn starting_commit(&self) -> Option<&CommitId> {
        self.spec.starting_commit()
    }

    /// Where the worker runs.
    pub fn dir(&self) -> &Path {
        self.job.dir.as_deref().unwrap_or(&self.cwd)
    }

    pub fn area(&self) -> Area {
        let root = self.wide_area.as_deref().unwrap_or(self.dir());
        let prefix = self.dir().strip_prefix(root).unwrap_or(Path::new(""));
        Area { root: root.into(), prefix: prefix.into() }
    }

    pub fn has_failed_with(&self, kind: FailureKind) -> bool {
        self.job.failure().is_some_and(|failure| failure.kind == kind)
    }

    /// The provider's limit that the task waits on, or has failed by.
    pub fn limit(&self) -> Option<Limit> {
        let counts =
            self.job.status() == Status::Running || self.has_failed_with(FailureKind::Quota);
        if counts { self.report.limit } else { None }
    }

    fn awaited_limit(&self) -> Option<Limit> {
        if self.job.has_ended() { None } else { self.limit() }
    }

    pub fn waiting_until(&self) -> Option<Timestamp> {
        self.awaited_limit()?.until
    }

    /// The host, the container or the pod, once its runner has found one.
    pub fn place(&self) -> Option<&str> {
        self.report.runner.as_ref()?.place.as_deref()
    }

    /// Why its runner has no place for it yet.
    pub fn waits_for_runner(&self) -> Option<&str> {
        if self.job.has_ended() {
            return None;
        }
        self.report.runner.as_ref()?.waiting.as_deref()
    }

    /// What the task is doing, in a line.
    pub fn status_line(&self) -> String {
        let status = self.job.status();
        if let Some(limit) = self.awaited_limit() {
            let until = limit.until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
            return format!("{status}, waiting on {}{until}", limit.describe());
        }
        if let Some(reason) = self.waits_for_runner() {
            return format!("{status}, waiting for its runner: {reason}");
        }
        if self.history.is_answered() && !self.spec.checks.is_empty() {
            return match self.spec.checks.get(self.history.checks().len()) {
                Some(check) => format!("{status}, check: {check}"),
                None => format!("{status}, comparing the tests with the base"),
            };
        }
        match self.report.latest_calls.last() {
            Some(ToolCall { tool, summary, .. }) => {
                format!("{status}, tool call {}: {tool} {summary}", self.report.tool_calls)
            }
            None => status.to_string(),
        }
    }
}
