//! What the caller should do now. Each face says it in its own tools or commands.

use crate::{
    domain::{
        delivery::DeliveryAction,
        job::{FailureKind, Status},
        proof::{DoubtKind, Proof},
        review::Verdict,
        task::Task,
    },
    id::{JobId, PlanId},
    service::request::Scope,
};

#[derive(Clone, Debug, PartialEq)]
pub enum NextAction {
    WaitForTask(JobId),
    WaitForQuota(JobId),
    /// The task stays queued while the `holder` waits for their worker's quota.
    WaitForHolder {
        task: JobId,
        holder: JobId,
    },
    WaitForDelivery(JobId),
    WaitForCheck(JobId),
    /// The chain has gone on in this task.
    FollowTask(JobId),
    Review {
        task: JobId,
        /// The diff that shows all there is to judge.
        scope: Scope,
        doubts: Vec<DoubtKind>,
    },
    /// The worker has asked something instead of working.
    AnswerQuestion(JobId),
    /// Only tests fail that failed before, but the caller has not allowed that.
    DecideOnOldFailures(JobId),
    /// Our own evidence speaks against the work.
    RequestChanges(JobId),
    /// The checks fail only because a program is not installed.
    InstallProgram(JobId),
    /// The check of a finding has yet to run.
    CheckFindings(JobId),
    SendFeedback(JobId),
    /// Remove the cause of the failure, then continue.
    FixAndContinue(JobId),
    ContinueWithMoreTime(JobId),
    ContinueWithHigherCap(JobId),
    ContinueIfWanted(Stopped),
    Apply(JobId),
    Discard(JobId),
    /// The worktree holds more than was applied.
    SaveAndDiscard(JobId),
    /// The task is an approved step, which its run commits.
    FollowRun(PlanId),
    StepCommitted(PlanId),
    /// The step was discarded.
    RunStepAgain(PlanId),
    /// Only a discard and a new start can help the step.
    RestartStep {
        plan: PlanId,
        task: JobId,
    },
    /// No run needs this step any more.
    DiscardOldStep(JobId),
    /// The work is on this branch.
    OpenPullRequest {
        task: JobId,
        branch: String,
    },
    ReportPullRequest(String),
    ReportApproved,
    /// No review rounds are left, unless the caller allows this many.
    AllowRound {
        task: JobId,
        rounds: u32,
    },
    /// No review rounds are left, and no more can be allowed.
    ReportUnresolved,
    /// The chain is closed.
    StartAnew,
    /// A later version has done something to the task that this one does not know.
    Upgrade,

    WaitForRun(PlanId),
    ReviewSteps {
        plan: PlanId,
        tasks: Vec<JobId>,
    },
    FixSteps {
        plan: PlanId,
        tasks: Vec<JobId>,
    },
    /// The steps pass alone and fail together.
    FixBranch(PlanId),
    /// On the branch, only tests fail that failed before the run.
    AllowOldFailures(PlanId),
    ResumeRun(PlanId),
    RaiseCapOfRun(PlanId),
    /// The plan has changed since its run.
    RunRevision(PlanId),
    JudgeOrMerge {
        plan: PlanId,
        branch: String,
        /// Git would not merge it while the checkout has the same edits.
        has_uncommitted_work: bool,
        is_judged: bool,
    },
    /// The user has committed to it since the run succeeded.
    CheckMovedBranch(PlanId),
    /// It has been merged or deleted.
    ReportBranchGone,

    /// The judgement with this number is being written.
    ReadJudgement(String),
}

/// What a stop has cut short in this task, and so what would go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stopped {
    Worker(JobId),
    /// Or their comparison with the base. The worker had finished.
    Checks(JobId),
}

impl NextAction {
    pub fn for_task(task: &Task) -> Self {
        let id = task.job.id;
        if let Some(next) = task.continued_as {
            return Self::FollowTask(next);
        }
        if task.delivery_under_way().is_some() {
            return Self::WaitForDelivery(id);
        }
        if task.check_under_way().is_some() {
            return Self::WaitForCheck(id);
        }
        if let Some(proposal) = task.current_proposal()
            && !task.has_had(DeliveryAction::Apply)
            && !task.has_failed_since_approval()
            && !task.is_approval_outdated()
        {
            return match proposal.url() {
                Some(url) => Self::ReportPullRequest(url.into()),
                None => Self::OpenPullRequest { task: id, branch: proposal.branch.clone() },
            };
        }
        if task.is_closed() {
            return after_delivery(task);
        }
        match (task.job.status(), task.verdict()) {
            (Status::Running, _) if task.limit().is_some() => Self::WaitForQuota(id),
            (Status::Queued | Status::Running, _) => Self::WaitForTask(id),
            (_, Some(Verdict::Approve)) if task.has_failed_since_approval() => {
                Self::RequestChanges(id)
            }
            (_, Some(Verdict::Approve)) if task.is_approval_outdated() => Self::review(task),
            (_, Some(Verdict::Approve)) => after_approval(task),
            (_, Some(Verdict::RequestChanges)) if task.has_rounds_left() => Self::SendFeedback(id),
            (_, Some(Verdict::RequestChanges)) => match task.limit_for_another_round() {
                Some(rounds) => Self::AllowRound { task: id, rounds },
                None => Self::ReportUnresolved,
            },
            (_, Some(Verdict::Unknown)) => Self::Upgrade,
            (Status::Succeeded, None) => after_success(task),
            (_, None) if task.has_run_through() => after_success(task),
            (_, None) if task.has_only_checks_left() => Self::ContinueIfWanted(Stopped::Checks(id)),
            (_, None) if task.has_failed_with(FailureKind::Budget) => {
                Self::ContinueWithHigherCap(id)
            }
            (Status::Failed, None) => Self::FixAndContinue(id),
            (Status::TimedOut, None) => Self::ContinueWithMoreTime(id),
            (Status::Cancelled | Status::Interrupted, None) => {
                Self::ContinueIfWanted(Stopped::Worker(id))
            }
        }
    }

    pub fn after_judgement(mut self) -> Self {
        if let Self::JudgeOrMerge { is_judged, .. } = &mut self {
            *is_judged = true;
        }
        self
    }

    pub(super) fn review(task: &Task) -> Self {
        Self::Review { task: task.job.id, scope: scope_of_review(task), doubts: task.doubt_kinds() }
    }
}

fn after_approval(task: &Task) -> NextAction {
    match &task.spec.origin {
        Some(origin) if task.is_step_of_run() => NextAction::FollowRun(origin.plan),
        _ if task.spec.worktree.is_some() => NextAction::Apply(task.job.id),
        _ => NextAction::ReportApproved,
    }
}

fn after_delivery(task: &Task) -> NextAction {
    if task.delivered().all(|delivery| delivery.action == DeliveryAction::Apply) {
        NextAction::Discard(task.job.id)
    } else {
        NextAction::StartAnew
    }
}

fn lacks_only_a_program(task: &Task) -> bool {
    let evidence = &task.report.evidence;
    let mut failed = task.failed_checks().into_iter();
    !evidence.unrunnable_checks.is_empty()
        && evidence.protected_changes.is_empty()
        && failed.all(|check| evidence.unrunnable_checks.contains(&check.command))
}

fn after_success(task: &Task) -> NextAction {
    let id = task.job.id;
    if task.has_asked_question() {
        NextAction::AnswerQuestion(id)
    } else if task.objection().is_none() {
        NextAction::review(task)
    } else if task.failed_checks().is_empty() && !task.unchecked_findings().is_empty() {
        NextAction::CheckFindings(id)
    } else if lacks_only_a_program(task) {
        NextAction::InstallProgram(id)
    } else if task.proof() == Proof::NoWorse && task.doubts().is_empty() {
        NextAction::DecideOnOldFailures(id)
    } else {
        NextAction::RequestChanges(id)
    }
}

pub(in crate::service) fn scope_of_review(task: &Task) -> Scope {
    let evidence = &task.report.evidence;
    let delivers_more = evidence.trees.as_ref().is_some_and(|trees| {
        trees.candidate.as_ref().is_some_and(|candidate| candidate.work.tree != trees.total)
    });
    if task.is_approval_outdated() {
        Scope::SinceReview
    } else if delivers_more {
        Scope::Delivery
    } else if task.round > 1 {
        Scope::SinceReview
    } else if task.parent.is_some() {
        Scope::Total
    } else {
        Scope::Round
    }
}
