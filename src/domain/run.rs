//! Running a whole plan: where each step stands, and what is due next.
//!
//! Progress is never stored. It is read from the branch and from the steps' tasks, so a run that
//! is killed at any point can be taken up again.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    evidence::CheckResult,
    job::Status,
    named_enum,
    review::Verdict,
    task::{Spec, Task},
    workplan::{Step, Workplan},
};
use crate::id::{CommitId, JobId, PlanId, RunId, TreeId};

named_enum! {
    pub enum Gate { Checks, Review }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Stays the same when the run is resumed by a new job.
    pub key: RunId,
    pub plan: PlanId,
    pub revision: u32,
    pub title: String,
    pub workplan: Workplan,
    pub cwd: PathBuf,
    pub branch: String,
    pub gate: Gate,
    pub max_parallel: u32,
    /// What the steps' tasks have in common.
    pub template: Spec,
    pub setup: Option<String>,
    /// This job was asked for, so it also takes up steps that were stopped.
    pub revive: bool,
    /// The commit that the steps go on top of.
    pub base: Option<CommitId>,
    /// Tasks that still conflicted after their one return to the worker, with the files.
    pub conflicts: Vec<(JobId, Vec<String>)>,
    /// The commit that all checks last ran on, and their results.
    pub verified: Option<(CommitId, Vec<CheckResult>)>,
}

named_enum! {
    pub enum StepStatus { Pending, Blocked, Queued, Running, NeedsReview, Succeeded, Failed, TimedOut, Cancelled, Interrupted }
}

pub struct StepState<'a> {
    pub step: &'a Step,
    /// The newest task of the step's chain.
    pub task: Option<Task>,
    pub status: StepStatus,
    /// The work has passed, and these trees are what is left to commit.
    pub passed: Option<(TreeId, TreeId)>,
    pub may_start: bool,
}

impl StepState<'_> {
    pub fn is_under_way(&self) -> bool {
        matches!(self.status, StepStatus::Queued | StepStatus::Running)
    }
}

impl Run {
    /// The `requestId` of a step's first task.
    pub fn receipt(&self, step: &Step) -> String {
        format!("run/{}/{}", self.key, step.id)
    }

    /// `tasks` has an entry for each step; `committed` are the ids of the steps on the branch.
    pub fn survey(&self, tasks: Vec<Option<Task>>, committed: &[String]) -> Vec<StepState<'_>> {
        let mut states: Vec<StepState> = Vec::new();
        for (step, task) in self.workplan.steps.iter().zip(tasks) {
            let before = || {
                states
                    .iter()
                    .filter(|state| step.depends_on.contains(&state.step.id))
                    .map(|state| state.status)
            };
            let is_alive = |status| {
                matches!(
                    status,
                    StepStatus::Pending
                        | StepStatus::Queued
                        | StepStatus::Running
                        | StepStatus::NeedsReview
                        | StepStatus::Succeeded
                )
            };
            let (status, passed) = match &task {
                _ if committed.contains(&step.key()) => (StepStatus::Succeeded, None),
                Some(task) => self.assess(step, task),
                None if before().all(is_alive) => (StepStatus::Pending, None),
                None => (StepStatus::Blocked, None),
            };
            let may_start = status == StepStatus::Pending
                && before().all(|status| status == StepStatus::Succeeded);
            states.push(StepState { step, task, status, passed, may_start });
        }
        states
    }

    fn assess(&self, step: &Step, task: &Task) -> (StepStatus, Option<(TreeId, TreeId)>) {
        let evidence = &task.report.evidence;
        let up_to = |end: Option<&TreeId>| match evidence.trees.as_ref().zip(end) {
            Some((trees, end)) => (StepStatus::Running, Some((trees.base.clone(), end.clone()))),
            None => (StepStatus::Failed, None),
        };
        let status = match (task.job.status(), task.verdict()) {
            _ if self.conflicts.iter().any(|(id, _)| *id == task.job.id) => StepStatus::Failed,
            (_, Some(Verdict::Approve)) => return up_to(task.approved_tree()),
            (_, Some(Verdict::RequestChanges)) if task.has_rounds_left() => StepStatus::NeedsReview,
            (_, Some(Verdict::RequestChanges)) | (Status::Failed, _) => StepStatus::Failed,
            (Status::Succeeded, _) if task.objection().is_some() => StepStatus::Failed,
            (Status::Succeeded, _)
                if self.gate == Gate::Review
                    || step.checks.is_empty()
                    || !evidence.unrecorded.is_empty() =>
            {
                StepStatus::NeedsReview
            }
            (Status::Succeeded, _) => {
                return up_to(
                    evidence
                        .changes
                        .as_ref()
                        .and(evidence.trees.as_ref())
                        .map(|trees| &trees.total),
                );
            }
            (Status::Queued, _) => StepStatus::Queued,
            (Status::Running, _) => StepStatus::Running,
            (Status::TimedOut, _) => StepStatus::TimedOut,
            (Status::Cancelled, _) => StepStatus::Cancelled,
            (Status::Interrupted, _) => StepStatus::Interrupted,
        };
        (status, None)
    }

    /// The commit on which all checks passed. What becomes of the branch afterwards is the user's affair.
    pub fn finished_at(&self) -> Option<&CommitId> {
        self.verified
            .as_ref()
            .filter(|(_, results)| results.iter().all(CheckResult::passed))
            .map(|(commit, _)| commit)
    }

    /// The results of all checks on the finished branch, if they have been run on `tip`.
    pub fn final_checks(&self, tip: Option<&CommitId>) -> Option<&[CheckResult]> {
        self.verified
            .as_ref()
            .filter(|(commit, _)| Some(commit) == tip)
            .map(|(_, results)| &results[..])
    }
}
