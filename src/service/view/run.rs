//! The view of a plan run.

use std::path::PathBuf;

use super::{
    next::NextAction,
    step::{StepStatus, StepView},
};
use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        history::Usage,
        job::{Failure, FailureKind, Job, Status},
        named_enum,
        overrides::Override,
        proof::{Assessment, Proof},
        proposal::Proposal,
        run::FinalChecks,
    },
    error::{Code, Error, Result},
    id::{CommitId, JobId, PlanId, StepId},
    runs::{Action, RunState, Stage, decide},
    workspace::Branch,
};

pub struct RunView {
    pub plan: PlanId,
    pub title: String,
    pub cwd: PathBuf,
    /// That of the plan which it carries out.
    pub revision: u32,
    /// The plan now asks for something else than the run does.
    pub is_revised: bool,
    pub status: RunStatus,
    pub next: NextAction,
    pub branch: String,
    pub base: Option<CommitId>,
    pub tip: Option<CommitId>,
    /// Where the branch now is, merged or not, if no check of ours has seen it there.
    pub moved_to: Option<CommitId>,
    pub fate: BranchFate,
    pub steps: Vec<StepView>,
    pub failure: Option<RunFailure>,
    /// Of all its steps together.
    pub usage: Usage,
    /// The final checks, if they have run on the tip.
    pub checks: Vec<CheckResult>,
    pub assessment: Option<Assessment>,
    /// Those of the steps on the branch.
    pub overrides: Vec<Override>,
    pub proposal: Option<Proposal>,
    pub is_opening_pull_request: bool,
    /// Why the last request for one came to nothing.
    pub pull_request_error: Option<Error>,
}

/// What the user has done with the branch since the run succeeded.
#[derive(Clone, Copy, PartialEq)]
pub enum BranchFate {
    Untouched,
    /// No check of ours has seen it as it now is.
    Moved,
    Merged,
    Deleted,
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
        /// These are not on the branch, and neither are the steps that they block.
        missing: Vec<StepId>,
        /// The files of submodules that they changed.
        in_submodules: Vec<String>,
    },
    /// Its steps were stopped by this failure of the cap that they share.
    Cap(String),
    /// These commands fail on the finished branch.
    Checks(Vec<String>),
    /// There the checks rewrite these files, which cannot be committed.
    Rewritten(Vec<String>),
}

impl RunFailure {
    pub fn message(&self) -> String {
        match self {
            Self::Job(failure) => failure.message.clone(),
            Self::Cap(message) => message.clone(),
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

impl RunView {
    pub(in crate::service) fn new(
        state: &RunState,
        is_revised: bool,
        branch: Option<&Branch>,
        usage: Usage,
    ) -> Self {
        let moved_to = branch.map(|it| &it.tip).filter(|tip| has_moved(state, tip)).cloned();
        let fate = match branch {
            _ if !state.is_finished() => BranchFate::Untouched,
            None => BranchFate::Deleted,
            Some(branch) if branch.is_merged => BranchFate::Merged,
            Some(_) if moved_to.is_some() => BranchFate::Moved,
            Some(_) => BranchFate::Untouched,
        };
        let steps: Vec<StepView> =
            state.steps.iter().map(|step| StepView::new(step, state)).collect();
        let checks = state.final_checks().map(|checks| checks.results.clone()).unwrap_or_default();
        let status = status_of(state);
        let planned = &steps[..state.planned_steps().len()];
        let failure = match state.job.failure() {
            Some(failure) => Some(RunFailure::Job(failure.clone())),
            None if status == RunStatus::Failed => {
                cap_of(state).or_else(|| Some(what_failed(planned, state.final_checks())))
            }
            None => None,
        };
        let plan = state.run.plan;
        let next = if is_revised && !status.is_under_way() {
            NextAction::RunRevision(plan)
        } else if status == RunStatus::Succeeded {
            after_success(state, fate)
        } else {
            next_action(state, status, failure.as_ref(), &steps)
        };
        let job = state.pull_request_job.as_ref();
        Self {
            plan,
            title: state.run.title.clone(),
            cwd: state.run.cwd.clone(),
            revision: state.run.revision,
            is_revised,
            status,
            next,
            branch: state.run.branch.clone(),
            base: state.history.base().cloned(),
            tip: state.tip.clone(),
            moved_to,
            fate,
            steps,
            failure,
            usage,
            checks,
            assessment: state.final_checks().map(FinalChecks::assessment),
            overrides: state.overrides(),
            proposal: state.proposal.clone(),
            is_opening_pull_request: job.is_some_and(|job| !job.has_ended()),
            pull_request_error: job.and_then(error_of),
        }
    }

    /// Of the branch as it now is.
    pub fn proof(&self) -> Proof {
        match &self.assessment {
            Some(assessment) if self.moved_to.is_none() => assessment.proof,
            _ => Proof::None,
        }
    }

    pub fn require_no_pull_request_error(&self) -> Result<()> {
        match &self.pull_request_error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn pull_request_url(&self) -> Option<&str> {
        self.proposal.as_ref()?.url()
    }
}

/// A pull request has checked the tip that it was made from.
fn has_moved(state: &RunState, tip: &CommitId) -> bool {
    let is_proposed = state.proposal.as_ref().is_some_and(|it| it.source == tip.as_str());
    state.tip.as_ref() != Some(tip) && !is_proposed
}

fn error_of(job: &Job) -> Option<Error> {
    match job.status() {
        Status::Queued | Status::Running | Status::Succeeded => None,
        Status::Failed => job.failure().map(Failure::to_error),
        _ => Some(Code::Unavailable.error("the pull request was stopped", "Try again.")),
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

fn cap_of(state: &RunState) -> Option<RunFailure> {
    let capped = state
        .steps
        .iter()
        .filter(|step| step.is_stopped_by(FailureKind::Budget))
        .flat_map(|step| &step.task);
    let last = capped.max_by_key(|task| task.job.ended_at())?;
    Some(RunFailure::Cap(last.job.failure()?.message.clone()))
}

fn what_failed(steps: &[StepView], checks: Option<&FinalChecks>) -> RunFailure {
    let missing = steps.iter().filter(|step| step.status != StepStatus::Succeeded);
    // Those that were blocked never ran.
    let missing = missing.filter(|step| step.status != StepStatus::Blocked);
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
    state: &RunState,
    status: RunStatus,
    failure: Option<&RunFailure>,
    steps: &[StepView],
) -> NextAction {
    let plan = state.run.plan;
    let tasks_where = |wanted: fn(StepStatus) -> bool| -> Vec<JobId> {
        steps.iter().filter(|step| wanted(step.status)).filter_map(|step| step.task).collect()
    };
    // Running it again is all that a stopped step needs.
    let mut failed =
        tasks_where(|status| matches!(status, StepStatus::Failed | StepStatus::TimedOut));
    let stopped = state.steps.iter().filter(|step| step.stopped_at().is_some());
    let stopped: Vec<JobId> = stopped.flat_map(|step| &step.task).map(|task| task.job.id).collect();
    failed.retain(|task| !stopped.contains(task));
    let proof = state.final_checks().map(|checks| checks.assessment().proof);
    match (status, failure) {
        (RunStatus::Queued | RunStatus::Running, _) => NextAction::WaitForRun(plan),
        (RunStatus::NeedsReview, _) => NextAction::ReviewSteps {
            plan,
            tasks: tasks_where(|status| status == StepStatus::NeedsReview),
        },
        (_, Some(RunFailure::Cap(_))) => NextAction::RaiseCapOfRun(plan),
        (_, Some(RunFailure::Checks(_))) if proof == Some(Proof::NoWorse) => {
            NextAction::AllowOldFailures(plan)
        }
        (RunStatus::Failed, Some(RunFailure::Job(_))) => NextAction::ResumeRun(plan),
        (RunStatus::Failed, _) if !failed.is_empty() => {
            NextAction::FixSteps { plan, tasks: failed }
        }
        (_, Some(RunFailure::Checks(_) | RunFailure::Rewritten(_))) if stopped.is_empty() => {
            NextAction::FixBranch(plan)
        }
        _ => NextAction::ResumeRun(plan),
    }
}

fn after_success(state: &RunState, fate: BranchFate) -> NextAction {
    let plan = state.run.plan;
    if state.pull_request_job.as_ref().is_some_and(|job| !job.has_ended()) {
        return NextAction::WaitForRun(plan);
    }
    let branch = state.run.branch.clone();
    match (fate, state.proposal.as_ref().and_then(Proposal::url)) {
        (BranchFate::Moved, _) => NextAction::CheckMovedBranch(plan),
        (_, Some(url)) => NextAction::ReportPullRequest(url.into()),
        (BranchFate::Merged | BranchFate::Deleted, None) => NextAction::ReportBranchGone,
        (BranchFate::Untouched, None) => NextAction::JudgeOrMerge {
            plan,
            branch,
            has_uncommitted_work: state.began_with_uncommitted_work(),
            is_judged: false,
        },
    }
}
