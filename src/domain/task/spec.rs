//! What a task is asked to do.

use serde::{Deserialize, Serialize};

use super::Report;
use crate::{
    domain::{
        budget::Budget, delivery::Worktree, overrides::Override, project::ProjectRules, stored_enum,
    },
    error::{Error, Result},
    id::{CommitId, PlanId, StepId, TreeId},
    text,
};

pub const MOST_CHECKS: usize = 50;

/// What the task was asked to do. It is fixed when the task is accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub worker: String,
    /// Where the worker, `setup` and the checks run, if not here. It implies a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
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
            runner: None,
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
