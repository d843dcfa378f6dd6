//! A task is one round of work by a worker. Continued tasks form a chain.

use std::{
    ops::AddAssign,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    delivery::{DeliveryAction, Worktree},
    evidence::{Evidence, some_of},
    job::Job,
    named_enum,
    review::Review,
};
use crate::id::{JobId, PlanId, StepId};

#[derive(Clone, Debug)]
pub struct Task {
    pub job: Job,
    pub cwd: PathBuf,
    /// The first task of the chain.
    pub chain: JobId,
    pub parent: Option<JobId>,
    pub next: Option<JobId>,
    pub round: u32,
    /// The start of the chain's request, for lists.
    pub title: String,
    pub spec: Spec,
    pub report: Report,
    /// The latest review, which is the one that counts.
    pub review: Option<Review>,
    /// Done or under way. Any of them closes the chain.
    pub deliveries: Vec<DeliveryAction>,
}

impl Task {
    /// Where the worker runs.
    pub fn dir(&self) -> &Path {
        self.job.dir.as_deref().unwrap_or(&self.cwd)
    }

    /// What the task is doing, in a line.
    pub fn activity(&self) -> String {
        let (status, count) = (self.job.status(), self.report.tool_calls);
        let check = self
            .report
            .result
            .as_ref()
            .and(self.spec.checks.get(self.report.evidence.checks.len()));
        match (check, self.report.latest_calls.last()) {
            (Some(check), _) => format!("{status}, check: {check}"),
            (None, Some(call)) => {
                format!("{status}, tool call {count}: {} {}", call.tool, call.summary)
            }
            (None, None) => status.to_string(),
        }
    }

    /// Unknown if there are no checks, or if they have not all run.
    pub fn checks_passed(&self) -> Option<bool> {
        let results = &self.report.evidence.checks;
        let all_ran = !results.is_empty() && results.len() == self.spec.checks.len();
        let passed = results.iter().all(|result| result.passed());
        (all_ran || !passed).then_some(passed)
    }
}

/// What the task was asked to do. It is fixed when the task is accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    pub detach: bool,
    pub checks: Vec<String>,
    pub check_timeout_seconds: u32,
    pub protected_paths: Vec<String>,
    pub max_fix_attempts: u32,
    /// The reviewer's feedback that this round has to act on.
    pub feedback: Option<String>,
    /// The worker gets no tool that writes.
    pub read_only: bool,
    pub origin: Option<Origin>,
    pub worktree: Option<Worktree>,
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
            detach: false,
            checks: Vec::new(),
            check_timeout_seconds: 600,
            protected_paths: Vec::new(),
            max_fix_attempts: 2,
            feedback: None,
            read_only: false,
            origin: None,
            worktree: None,
        }
    }
}

impl Spec {
    /// For a worker that stands in for a planning model.
    pub fn for_reading() -> Self {
        Self { timeout_seconds: 1800, max_turns: 100, read_only: true, ..Self::default() }
    }
}

named_enum! {
    pub enum ModelSource { Request, ServerDefault, Inherited, WorkbuddyDefault }
}

named_enum! {
    pub enum Effort { Minimal, Low, Medium, High, Xhigh, Max }
}

/// The workplan that a task was taken from.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// What the supervisor has seen so far.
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
    pub usage: Usage,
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

    /// Rules out a revert of this round, and says why.
    pub fn distrust(&mut self, reason: String) {
        self.warn(
            WarningKind::SnapshotIncomplete,
            format!("This round cannot be reverted, because {reason}."),
        );
        self.evidence.irreversible = Some(reason);
    }

    pub fn warn_of_denial(&mut self, tool: &str) {
        self.warn(
            WarningKind::ToolDenied,
            format!("The worker was not allowed to use {tool}, so it may have left work undone."),
        );
    }

    /// Warns of `items`, or withdraws the warning if there are none.
    pub fn warn_of(&mut self, kind: WarningKind, lead: &str, items: &[String]) {
        self.warn(kind, format!("{lead}: {}.", some_of(items)));
        self.warnings.pop_if(|_| items.is_empty());
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub summary: String,
    /// Unknown while the tool runs.
    pub ok: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}

named_enum! {
    pub enum WarningKind { ToolDenied, LogTruncated, LeftoverProcesses, NoChanges, TestsChanged, WroteOutsideCwd, SnapshotIncomplete, ModelRetired, Unstructured, GithubUnavailable }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}
