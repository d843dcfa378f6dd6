//! The view of a plan run.

use super::next::NextAction;
use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        job::{Failure, Status},
        named_enum,
        proof::{Assessment, Doubt, Proof},
        run::{FinalChecks, Run},
    },
    id::{CommitId, JobId, StepId},
    runs::{Action, RunState, Stage, StepState, decide},
};

pub struct RunView {
    pub status: RunStatus,
    pub next: NextAction,
    pub branch: String,
    pub base: Option<CommitId>,
    pub tip: Option<CommitId>,
    pub steps: Vec<StepView>,
    pub failure: Option<RunFailure>,
    /// The final checks, if they have run on the tip.
    pub checks: Vec<CheckResult>,
    pub assessment: Option<Assessment>,
}

named_enum! {
    pub enum RunStatus {
        Queued, Running, NeedsReview, Succeeded, Failed, TimedOut, Cancelled, Interrupted,
    }
}

impl RunStatus {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

pub enum RunFailure {
    /// Of the run's own job.
    Job(Failure),
    Steps {
        /// These are not on the branch.
        missing: Vec<StepId>,
        /// The files of submodules that they changed.
        in_submodules: Vec<String>,
    },
    /// These commands fail on the finished branch.
    Checks(Vec<String>),
    /// There the checks rewrite these files, which cannot be committed.
    Rewritten(Vec<String>),
}

impl RunFailure {
    pub fn message(&self) -> String {
        match self {
            Self::Job(failure) => failure.message.clone(),
            Self::Steps { missing, in_submodules } => {
                let ids: Vec<&str> = missing.iter().map(StepId::as_str).collect();
                let message = format!("these steps did not pass: {}", some_of(&ids));
                if in_submodules.is_empty() {
                    return message;
                }
                format!(
                    "{message}. The branch cannot hold changes to a submodule, so save these \
                     from the step's worktree and have the step put them back: {}",
                    some_of(in_submodules)
                )
            }
            Self::Checks(commands) => {
                format!("these checks fail on the merged branch: {}", some_of(commands))
            }
            Self::Rewritten(files) => format!(
                "on the merged branch the checks rewrite these files, which are protected or then \
                 fail the checks: {}",
                some_of(files)
            ),
        }
    }
}

pub struct StepView {
    pub id: StepId,
    pub status: StepStatus,
    /// The newest task of its chain.
    pub task: Option<JobId>,
    /// That task's.
    pub proof: Option<Proof>,
    pub doubts: Vec<Doubt>,
    /// The files in which that task's work conflicts with the branch.
    pub conflicts: Vec<String>,
    in_submodules: Vec<String>,
}

named_enum! {
    pub enum StepStatus {
        Pending, Blocked, Queued, Running, NeedsReview, Succeeded, Failed, TimedOut, Cancelled,
        Interrupted,
    }
}

impl RunView {
    pub(in crate::service) fn new(state: &RunState) -> Self {
        let steps: Vec<StepView> =
            state.steps.iter().map(|step| StepView::new(step, state)).collect();
        let checks = state.final_checks().map(|checks| checks.results.clone()).unwrap_or_default();
        let status = status_of(state);
        let failure = match state.job.failure() {
            Some(failure) => Some(RunFailure::Job(failure.clone())),
            None if status == RunStatus::Failed => Some(what_failed(&steps, state.final_checks())),
            None => None,
        };
        Self {
            status,
            next: next_action(&state.run, status, failure.as_ref(), &steps),
            branch: state.run.branch.clone(),
            base: state.history.base().cloned(),
            tip: state.tip.clone(),
            steps,
            failure,
            checks,
            assessment: state.final_checks().map(FinalChecks::assessment),
        }
    }
}

/// A job that succeeds has only done all that it could. The run has succeeded if it is finished.
fn status_of(state: &RunState) -> RunStatus {
    let awaits_review = state.steps.iter().any(|step| step.stage == Stage::NeedsReview);
    match state.job.status() {
        Status::Queued => RunStatus::Queued,
        Status::Running => RunStatus::Running,
        Status::Failed => RunStatus::Failed,
        Status::TimedOut => RunStatus::TimedOut,
        Status::Cancelled => RunStatus::Cancelled,
        Status::Interrupted => RunStatus::Interrupted,
        Status::Succeeded if state.is_finished() => RunStatus::Succeeded,
        Status::Succeeded if awaits_review => RunStatus::NeedsReview,
        Status::Succeeded if decide(state) == Action::End => RunStatus::Failed,
        // Something has changed since, such as the branch, and there is work to do again.
        Status::Succeeded => RunStatus::Interrupted,
    }
}

fn what_failed(steps: &[StepView], checks: Option<&FinalChecks>) -> RunFailure {
    let missing = steps.iter().filter(|step| step.status != StepStatus::Succeeded);
    let missing: Vec<StepId> = missing.map(|step| step.id.clone()).collect();
    if !missing.is_empty() {
        let in_submodules = steps.iter().flat_map(|step| step.in_submodules.clone()).collect();
        return RunFailure::Steps { missing, in_submodules };
    }
    if let Some(checks) = checks.filter(|checks| !checks.refused.is_empty()) {
        return RunFailure::Rewritten(checks.refused.clone());
    }
    let failed = checks.into_iter().flat_map(FinalChecks::failed_checks);
    RunFailure::Checks(failed.map(|check| check.command.clone()).collect())
}

fn next_action(
    run: &Run,
    status: RunStatus,
    failure: Option<&RunFailure>,
    steps: &[StepView],
) -> NextAction {
    let plan = run.plan;
    let tasks_where = |wanted: fn(StepStatus) -> bool| {
        steps.iter().filter(|step| wanted(step.status)).filter_map(|step| step.task).collect()
    };
    match (status, failure) {
        (RunStatus::Queued | RunStatus::Running, _) => NextAction::WaitForRun(plan),
        (RunStatus::Succeeded, _) => NextAction::JudgeOrMerge { plan, branch: run.branch.clone() },
        (RunStatus::NeedsReview, _) => NextAction::ReviewSteps {
            plan,
            tasks: tasks_where(|status| status == StepStatus::NeedsReview),
        },
        (_, Some(RunFailure::Steps { .. })) => NextAction::FixSteps {
            plan,
            tasks: tasks_where(|status| status != StepStatus::Succeeded),
        },
        (_, Some(RunFailure::Checks(_) | RunFailure::Rewritten(_))) => NextAction::FixBranch(plan),
        _ => NextAction::ResumeRun(plan),
    }
}

impl StepView {
    fn new(step: &StepState, state: &RunState) -> Self {
        let task = step.task.as_ref().map(|task| task.job.id);
        let status = match step.stage {
            Stage::AwaitsDependencies | Stage::Ready => StepStatus::Pending,
            Stage::Blocked => StepStatus::Blocked,
            Stage::Queued => StepStatus::Queued,
            Stage::Running | Stage::Passed(_) | Stage::Conflicted { .. } => StepStatus::Running,
            Stage::NeedsReview => StepStatus::NeedsReview,
            Stage::Committed => StepStatus::Succeeded,
            Stage::Failed => StepStatus::Failed,
            Stage::TimedOut => StepStatus::TimedOut,
            Stage::Cancelled => StepStatus::Cancelled,
            Stage::Interrupted => StepStatus::Interrupted,
        };
        let conflicts = task.and_then(|task| state.history.open_conflict(&step.id, task));
        let in_submodules = task.and_then(|task| state.history.in_submodule(&step.id, task));
        Self {
            id: step.id.clone(),
            status,
            task,
            proof: step.task.as_ref().map(|task| task.proof()),
            doubts: step.task.as_ref().map(|task| task.doubts().to_vec()).unwrap_or_default(),
            conflicts: conflicts.unwrap_or_default().to_vec(),
            in_submodules: in_submodules.unwrap_or_default().to_vec(),
        }
    }
}
