//! A task is one round of work by a worker. Continued tasks form a chain.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    area::Area,
    budget::Budget,
    delivery::{Delivery, Worktree},
    evidence::{Evidence, some_of},
    finding::Finding,
    history::{History, Usage},
    job::{FailureKind, Job, Status},
    limit::Limit,
    overrides::Override,
    project::ProjectRules,
    proposal::Proposal,
    recheck::Recheck,
    review::Review,
    steering::Message,
    stored_enum,
};
use crate::{
    error::{Error, Result},
    id::{CommitId, JobId, PlanId, StepId, TreeId},
    text,
};

pub const MOST_CHECKS: usize = 50;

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
        self.report.limit.filter(|_| counts)
    }

    pub fn waiting_until(&self) -> Option<Timestamp> {
        self.limit().filter(|_| !self.job.has_ended())?.until
    }

    /// What the task is doing, in a line.
    pub fn status_line(&self) -> String {
        let status = self.job.status();
        if let Some(limit) = self.limit().filter(|_| !self.job.has_ended()) {
            let until = limit.until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
            return format!("{status}, waiting on {}{until}", limit.describe());
        }
        let next_check = self.spec.checks.get(self.history.checks().len());
        match next_check {
            _ if !self.history.is_answered() || self.spec.checks.is_empty() => {}
            Some(check) => return format!("{status}, check: {check}"),
            None => return format!("{status}, comparing the tests with the base"),
        }
        match self.report.latest_calls.last() {
            Some(ToolCall { tool, summary, .. }) => {
                format!("{status}, tool call {}: {tool} {summary}", self.report.tool_calls)
            }
            None => status.to_string(),
        }
    }
}

/// What the task was asked to do. It is fixed when the task is accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub worker: String,
    pub sandbox: bool,
    pub criteria: Vec<String>,
    pub model: Option<String>,
    pub model_source: ModelSource,
    pub effort: Option<Effort>,
    pub timeout_seconds: u32,
    pub max_turns: u32,
    pub max_review_rounds: u32,
    pub stall_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Budget::is_unlimited")]
    pub budget: Budget,
    /// How many seconds the task may wait on its provider's limits, in all.
    pub wait_for_quota: u32,
    pub detach: bool,
    pub checks: Vec<String>,
    /// Those that the host has taken out of the chain's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_checks: Vec<String>,
    /// Those of the findings. Such a check is there to show an old failure, so that is no excuse.
    #[serde(skip)]
    pub finding_checks: Vec<String>,
    /// For a step of a run: what reviewers have let pass before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    pub check_timeout_seconds: u32,
    pub protected_paths: Vec<String>,
    pub max_fix_attempts: u32,
    /// Compare the tests with the chain's base, in scratch copies.
    pub baseline: bool,
    pub allow_old_failures: bool,
    /// For a run's repair: the run's base, so that what the run broke is no old failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_base: Option<TreeId>,
    /// The reviewer's feedback that this round has to act on.
    pub feedback: Option<String>,
    /// The worker gets no tool that writes.
    pub read_only: bool,
    pub origin: Option<Origin>,
    pub worktree: Option<Worktree>,
    /// Absent for a chain of 0.1.0.
    pub project: Option<ProjectRules>,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            worker: String::new(),
            sandbox: false,
            criteria: Vec::new(),
            model: None,
            model_source: ModelSource::WorkbuddyDefault,
            effort: None,
            timeout_seconds: 600,
            max_turns: 20,
            max_review_rounds: 3,
            stall_seconds: None,
            budget: Budget::default(),
            wait_for_quota: 0,
            detach: false,
            checks: Vec::new(),
            dropped_checks: Vec::new(),
            finding_checks: Vec::new(),
            overrides: Vec::new(),
            check_timeout_seconds: 600,
            protected_paths: Vec::new(),
            max_fix_attempts: 2,
            baseline: true,
            allow_old_failures: false,
            run_base: None,
            feedback: None,
            read_only: false,
            origin: None,
            worktree: None,
            project: None,
        }
    }
}

impl Spec {
    /// A worktree is made anew whenever this changes.
    pub fn starting_commit(&self) -> Option<&CommitId> {
        self.worktree.as_ref()?.commit.as_ref()
    }

    pub fn add_checks(&mut self, checks: impl IntoIterator<Item = String>) {
        for check in checks {
            self.dropped_checks.retain(|dropped| *dropped != check);
            if !self.checks.contains(&check) {
                self.checks.push(check);
            }
        }
    }

    pub fn drop_check(&mut self, given: &str) -> Result<()> {
        let Some(position) = self.checks.iter().position(|check| check.trim() == given.trim())
        else {
            let hint = match text::nearest(given, &self.checks) {
                Some(nearest) => format!("Give the whole command. Did you mean `{nearest}`?"),
                None => "It has no checks.".into(),
            };
            let message = format!("the chain has no check `{}` to drop", text::head(given, 300));
            return Err(Error::invalid(message, hint));
        };
        self.dropped_checks.push(self.checks.remove(position));
        Ok(())
    }

    pub fn require_few_checks(&self) -> Result<()> {
        let count = self.checks.len();
        if count <= MOST_CHECKS {
            return Ok(());
        }
        let message = format!("the task would have {count} checks, and the limit is {MOST_CHECKS}");
        Err(Error::invalid(message, "Join some in one command."))
    }

    pub fn has_protected_paths(&self) -> bool {
        let by_project = self.project.iter().flat_map(ProjectRules::protected);
        !self.protected_paths.is_empty() || by_project.count() > 0
    }

    /// The name that its tokens are counted under.
    pub fn model_label(&self, report: &Report) -> String {
        let model = report.reported_model.as_deref().or(self.model.as_deref());
        format!("{}/{}", self.worker, model.unwrap_or("default"))
    }

    /// For a worker that stands in for a planning model.
    pub fn for_reading() -> Self {
        Self { timeout_seconds: 1800, max_turns: 100, read_only: true, ..Self::default() }
    }
}

/// The parts of a [`Spec`] that a caller has given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerOptions {
    pub worker: Option<String>,
    pub sandbox: Option<bool>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub timeout_seconds: Option<u32>,
    pub max_turns: Option<u32>,
    pub max_review_rounds: Option<u32>,
    pub stall_seconds: Option<u32>,
    pub budget: Budget,
    pub wait_for_quota: Option<u32>,
    pub check_timeout_seconds: Option<u32>,
    pub protected_paths: Option<Vec<String>>,
    pub max_fix_attempts: Option<u32>,
    pub baseline: Option<bool>,
    pub allow_old_failures: Option<bool>,
}

stored_enum! {
    pub enum ModelSource { Request, ServerDefault, Inherited, WorkbuddyDefault }
}

stored_enum! {
    pub enum Effort { Minimal, Low, Medium, High, Xhigh, Max }
}

/// The workplan that a task was taken from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub plan: PlanId,
    pub step: Option<StepId>,
}

/// The worker's conversation, which outlives any one task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub id: Option<String>,
    /// The worker has announced it, so there is something to resume.
    pub started: bool,
    /// All that the session has used so far, since some workers report only running totals.
    pub usage: Usage,
}

/// How things stand now, as the supervisor last saw them. What came before is in the [`History`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub session: Session,
    pub reported_model: Option<String>,
    /// The start of the final answer. The whole of it is a file.
    pub result: Option<String>,
    pub latest_calls: Vec<ToolCall>,
    pub tool_calls: u64,
    pub last_event_at: Option<Timestamp>,
    /// Set from a refused request until the model next answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    pub warnings: Vec<Warning>,
    pub evidence: Evidence,
    /// The worktree has been made and set up.
    pub worktree_ready: bool,
}

impl Report {
    /// Keeps one warning of each kind: the latest.
    pub fn warn(&mut self, kind: WarningKind, message: impl Into<String>) {
        self.warnings.retain(|warning| warning.kind != kind);
        self.warnings.push(Warning { kind, message: message.into() });
    }

    pub fn has_warning(&self, kind: WarningKind) -> bool {
        self.warnings.iter().any(|warning| warning.kind == kind)
    }

    /// What was said of a worktree when it was made holds for every round in it.
    pub fn inherit_warnings(&mut self, earlier: &Self) {
        use WarningKind::*;
        let lasting = [SetupChangedFiles, NotCopied, ImportsRedirected, UsesCheckout];
        self.warnings.extend(
            earlier.warnings.iter().filter(|warning| lasting.contains(&warning.kind)).cloned(),
        );
    }

    /// Rules out a revert of this round, and says why.
    pub fn forbid_revert(&mut self, reason: String) {
        let kind = WarningKind::SnapshotIncomplete;
        let mut message = format!("This round cannot be reverted, because {reason}.");
        if let Some(earlier) = self.warnings.iter().find(|warning| warning.kind == kind) {
            message = format!("{message} {}", earlier.message);
        }
        self.warn(kind, message);
        self.evidence.irreversible = Some(reason);
    }

    /// Only a person can tell whether the worker kept both sides of such a conflict.
    pub fn note_unmarked_conflicts(&mut self, paths: Vec<String>) {
        let noted = &mut self.evidence.unmarked_conflicts;
        noted.extend(paths);
        noted.sort();
        noted.dedup();
        let noted = noted.clone();
        let lead = "These conflicted with the branch and could not be merged by lines, so check \
                    that both sides were kept";
        self.warn_of(WarningKind::UnmarkedConflict, lead, &noted);
    }

    /// Adds a sentence on something that the worker cannot do.
    pub fn add_caveat(&mut self, caveat: &str) {
        match self.warnings.iter_mut().find(|warning| warning.kind == WarningKind::WorkerLimits) {
            Some(warning) if warning.message.contains(caveat) => {}
            Some(warning) => warning.message += &format!(" {caveat}"),
            None => self.warn(WarningKind::WorkerLimits, caveat),
        }
    }

    pub fn warn_of_denial(&mut self, tool: &str) {
        self.warn(
            WarningKind::ToolDenied,
            format!("The worker was not allowed to use {tool}, so it may have left work undone."),
        );
    }

    /// Warns of `items`, or withdraws the warning if there are none.
    pub fn warn_of(&mut self, kind: WarningKind, lead: &str, items: &[String]) {
        if items.is_empty() {
            self.warnings.retain(|warning| warning.kind != kind);
        } else {
            self.warn(kind, format!("{lead}: {}.", some_of(items)));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub summary: String,
    /// Unknown while the tool runs.
    pub ok: Option<bool>,
}

stored_enum! {
    pub enum WarningKind {
        ToolDenied, LogTruncated, LeftoverProcesses, NoChanges, TestsChanged, WroteOutsideCwd,
        SnapshotIncomplete, ModelRetired, Unstructured, GithubUnavailable, LinkLeftOut,
        UnmarkedConflict, IgnoredFiles, RepositoryChanged, SetupChangedFiles, ChecksChangedFiles,
        CheckNotRunnable, PipeHidesFailure, NotCopied, DependenciesChanged, ImportsRedirected,
        UsesCheckout, StaleBuild, StaleDependencies, PrivateFiles, HeadMoved, WorkerLimits,
        MessageNotDelivered,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}
