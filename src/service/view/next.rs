//! What the caller should do now. Each face says it in its own tools or commands.

use crate::{
    domain::{delivery::DeliveryAction, job::Status, review::Verdict, task::Task},
    id::{JobId, PlanId},
};

#[derive(Clone, Debug, PartialEq)]
pub enum NextAction {
    WaitForTask(JobId),
    /// The chain has gone on in this task.
    FollowTask(JobId),
    Review {
        task: JobId,
        has_earlier_rounds: bool,
    },
    /// Our own evidence speaks against the work.
    RequestChanges(JobId),
    SendFeedback(JobId),
    /// Remove the cause of the failure, then continue.
    FixAndContinue(JobId),
    ContinueWithMoreTime(JobId),
    ContinueIfWanted(JobId),
    Apply(JobId),
    /// It has been applied, apart from files that no snapshot holds.
    CopyUnrecorded,
    Discard(JobId),
    /// The task is an approved step, which its run commits.
    FollowRun(PlanId),
    ReportApproved,
    /// No review rounds are left.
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
    ResumeRun(PlanId),
    JudgeOrMerge {
        plan: PlanId,
        branch: String,
    },

    /// The judgement with this number is being written.
    ReadJudgement(String),
}

impl NextAction {
    pub fn for_task(task: &Task) -> Self {
        let id = task.job.id;
        if let Some(next) = task.continued_as {
            return Self::FollowTask(next);
        }
        if task.is_closed() {
            return after_delivery(task);
        }
        match (task.job.status(), task.verdict()) {
            (Status::Queued | Status::Running, _) => Self::WaitForTask(id),
            (_, Some(Verdict::Approve)) => after_approval(task),
            (_, Some(Verdict::RequestChanges)) if task.has_rounds_left() => Self::SendFeedback(id),
            (_, Some(Verdict::RequestChanges)) => Self::ReportUnresolved,
            (_, Some(Verdict::Unknown)) => Self::Upgrade,
            (Status::Succeeded, None) if task.objection().is_some() => Self::RequestChanges(id),
            (Status::Succeeded, None) => {
                Self::Review { task: id, has_earlier_rounds: task.parent.is_some() }
            }
            (Status::Failed, None) => Self::FixAndContinue(id),
            (Status::TimedOut, None) => Self::ContinueWithMoreTime(id),
            (Status::Cancelled | Status::Interrupted, None) => Self::ContinueIfWanted(id),
        }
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
    if task.deliveries != [DeliveryAction::Apply] {
        NextAction::StartAnew
    } else if task.report.evidence.unrecorded.is_empty() {
        NextAction::Discard(task.job.id)
    } else {
        NextAction::CopyUnrecorded
    }
}
