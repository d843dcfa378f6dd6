//! A plan run.

use jiff::Timestamp;
use serde::Serialize;

use super::{ErrorBody, FailureReply, Wording, proof::ProofReply, task::CheckReply};
use crate::{
    domain::{
        history::Usage,
        limit::LimitKind,
        overrides::Override,
        proof::{Doubt, Proof},
        proposal::Proposal,
        task::Warning,
    },
    id::{CommitId, JobId, StepId},
    service::view::{RunFailure, RunStatus, RunView, StepStatus, StepView},
};

#[derive(Clone, Serialize)]
pub struct RunReply {
    pub status: RunStatus,
    pub next: String,
    pub branch: String,
    pub base_commit: Option<CommitId>,
    pub head_commit: Option<CommitId>,
    /// The branch is no longer at `head_commit`, which `checks` and `proof` are of.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub branch_moved: bool,
    pub steps: Vec<StepReply>,
    pub failure: Option<FailureReply>,
    pub usage: UsageReply,
    pub checks: Vec<CheckReply>,
    /// That of the final checks.
    #[serde(flatten)]
    pub proof: Option<ProofReply>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<OverrideReply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_url: Option<String>,
    /// The one that was pushed, if its name is not that of the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_branch: Option<String>,
    /// How many of the user's own commits were pushed with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_own_commits: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pr_pending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_error: Option<ErrorBody>,
}

#[derive(Clone, Serialize)]
pub struct UsageReply {
    input_tokens: u64,
    output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
}

#[derive(Clone, Serialize)]
pub struct OverrideReply {
    pub step: Option<StepId>,
    pub reason: String,
}

#[derive(Clone, Serialize)]
pub struct StepReply {
    pub id: StepId,
    pub status: StepStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<String>,
    pub task_id: Option<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<LimitKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl RunReply {
    pub fn new(view: &RunView, words: &dyn Wording) -> Self {
        let given =
            |it: &Override| OverrideReply { step: it.step.clone(), reason: it.reason.clone() };
        let pushed = view.proposal.as_ref().filter(|proposal| proposal.pushed.is_some());
        let pushed_as = pushed.and_then(|proposal| proposal.pushed_as.clone());
        let Usage { input_tokens, output_tokens, cost_usd } = view.usage;
        Self {
            status: view.status,
            next: words.next(&view.next),
            branch: view.branch.clone(),
            base_commit: view.base.clone(),
            head_commit: view.tip.clone(),
            branch_moved: view.moved_to.is_some(),
            steps: view.steps.iter().map(|step| StepReply::new(step, words)).collect(),
            failure: view.failure.as_ref().map(|failure| failure_reply(failure, words)),
            usage: UsageReply { input_tokens, output_tokens, cost_usd },
            checks: view.checks.iter().map(CheckReply::from).collect(),
            proof: view.assessment.clone().map(Into::into),
            overrides: view.overrides.iter().map(given).collect(),
            pr_url: view.pull_request_url().map(String::from),
            pr_branch: pushed_as.filter(|name| *name != view.branch),
            pr_own_commits: view.proposal.as_ref().and_then(Proposal::pushed_with),
            pr_pending: view.is_opening_pull_request,
            pr_error: view.pull_request_error.as_ref().map(|it| ErrorBody::new(it, words)),
        }
    }
}

impl StepReply {
    fn new(step: &StepView, words: &dyn Wording) -> Self {
        Self {
            id: step.id.clone(),
            status: step.status,
            conflicts: Some(step.conflicts.join(", ")).filter(|files| !files.is_empty()),
            task_id: step.task,
            proof: step.proof,
            doubts: step.doubts.clone(),
            kept: step.is_kept,
            limit: step.limit.map(|limit| limit.kind),
            waiting_until: match step.limit {
                Some(limit) if step.status == StepStatus::Running => limit.until,
                _ => None,
            },
            warnings: step.warnings.clone(),
            next: step.next.as_ref().map(|next| words.next(next)),
        }
    }
}

fn failure_reply(failure: &RunFailure, words: &dyn Wording) -> FailureReply {
    let kind = match failure {
        RunFailure::Job(failure) => return FailureReply::new(failure, words),
        RunFailure::Cap(_) => "budget",
        RunFailure::Steps { .. } => "step_failed",
        RunFailure::Checks(_) | RunFailure::Rewritten(_) => "checks_failed",
    };
    FailureReply { kind: kind.into(), message: failure.message(), hint: None }
}
