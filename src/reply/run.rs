//! A plan run.

use serde::Serialize;

use super::{FailureReply, Wording, proof::ProofReply, task::CheckReply};
use crate::{
    domain::proof::{Doubt, Proof},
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
    pub steps: Vec<StepReply>,
    pub failure: Option<FailureReply>,
    pub checks: Vec<CheckReply>,
    /// That of the final checks.
    #[serde(flatten)]
    pub proof: Option<ProofReply>,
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
}

impl RunReply {
    pub fn new(view: &RunView, words: &dyn Wording) -> Self {
        let step = |step: &StepView| StepReply {
            id: step.id.clone(),
            status: step.status,
            conflicts: if step.conflicts.is_empty() {
                None
            } else {
                Some(step.conflicts.join(", "))
            },
            task_id: step.task,
            proof: step.proof,
            doubts: step.doubts.clone(),
        };
        Self {
            status: view.status,
            next: words.next(&view.next),
            branch: view.branch.clone(),
            base_commit: view.base.clone(),
            head_commit: view.tip.clone(),
            steps: view.steps.iter().map(step).collect(),
            failure: view.failure.as_ref().map(|failure| failure_reply(failure, words)),
            checks: view.checks.iter().map(CheckReply::from).collect(),
            proof: view.assessment.clone().map(Into::into),
        }
    }
}

fn failure_reply(failure: &RunFailure, words: &dyn Wording) -> FailureReply {
    let kind = match failure {
        RunFailure::Job(failure) => return FailureReply::new(failure, words),
        RunFailure::Steps { .. } => "step_failed",
        RunFailure::Checks(_) | RunFailure::Rewritten(_) => "checks_failed",
    };
    FailureReply { kind: kind.into(), message: failure.message(), hint: None }
}
