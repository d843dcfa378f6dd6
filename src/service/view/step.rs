//! The view of one step of a run.

use super::next::NextAction;
use crate::{
    domain::{
        job::FailureKind,
        limit::Limit,
        named_enum,
        proof::{Doubt, Proof},
        review::Verdict,
        task::{Task, Warning},
    },
    id::{JobId, StepId},
    runs::{RunState, Stage, StepState},
};

pub struct StepView {
    pub id: StepId,
    pub name: String,
    pub depends_on: Vec<StepId>,
    pub status: StepStatus,
    /// The newest task of its chain.
    pub task: Option<JobId>,
    /// That task's.
    pub proof: Option<Proof>,
    pub doubts: Vec<Doubt>,
    /// What it is doing, while it runs.
    pub activity: Option<String>,
    /// The provider's limit that it waits on, or has failed by.
    pub limit: Option<Limit>,
    /// These two are only for a step that waits for the host.
    pub warnings: Vec<Warning>,
    pub next: Option<NextAction>,
    /// It comes from the run of an earlier revision.
    pub is_kept: bool,
    /// The files in which that task's work conflicts with the branch.
    pub conflicts: Vec<String>,
    pub(super) in_submodules: Vec<String>,
}

named_enum! {
    pub enum StepStatus {
        Pending, Blocked, Queued, Running, NeedsReview, Succeeded, Failed, TimedOut, Cancelled,
        Interrupted,
    }
}

impl StepView {
    pub(super) fn new(step: &StepState, state: &RunState) -> Self {
        let (id, task) = (&step.plan.id, step.task.as_ref());
        let status = match step.stage {
            Stage::AwaitsDependencies | Stage::Ready => StepStatus::Pending,
            Stage::Passed(_) | Stage::Conflicted { .. } if state.job.has_ended() => {
                StepStatus::Pending
            }
            Stage::Blocked => StepStatus::Blocked,
            Stage::Queued => StepStatus::Queued,
            Stage::Running | Stage::Passed(_) | Stage::Conflicted { .. } => StepStatus::Running,
            Stage::NeedsReview => StepStatus::NeedsReview,
            Stage::Committed => StepStatus::Succeeded,
            Stage::Failed => StepStatus::Failed,
            Stage::TimedOut => StepStatus::TimedOut,
            Stage::Cancelled | Stage::Discarded => StepStatus::Cancelled,
            Stage::Interrupted => StepStatus::Interrupted,
        };
        let waiting = if step.stage.waits_for_host() && !state.is_finished() { task } else { None };
        let live = if step.stage.has_live_task() { task } else { None };
        let task_id = task.map(|task| task.job.id);
        let conflicts = task_id.and_then(|task| state.history.open_conflict(id, task));
        let in_submodules = task_id.and_then(|task| state.history.in_submodule(id, task));
        Self {
            id: id.clone(),
            name: step.plan.name().into(),
            depends_on: step.plan.depends_on.clone(),
            status,
            task: task_id,
            proof: task.map(Task::proof),
            doubts: task.map(|task| task.doubts().to_vec()).unwrap_or_default(),
            activity: live.map(Task::status_line),
            limit: task.and_then(Task::limit),
            warnings: waiting.map(|task| task.warnings()).unwrap_or_default(),
            next: waiting.map(|task| NextAction::for_step(task, step, state)),
            is_kept: state.history.is_kept(id),
            conflicts: conflicts.unwrap_or_default().to_vec(),
            in_submodules: in_submodules.unwrap_or_default().to_vec(),
        }
    }
}

impl NextAction {
    /// For the newest task of a step, where what would help a task alone may not help its run.
    pub(in crate::service) fn for_step(task: &Task, step: &StepState, state: &RunState) -> Self {
        let (id, plan, history) = (task.job.id, state.run.plan, &state.history);
        let of_task = Self::for_task(task);
        let wants_changes = task.verdict() == Some(Verdict::RequestChanges);
        let is_gone = task.report.worktree_ready && !task.dir().is_dir();
        match step.stage {
            _ if task.delivery_under_way().is_some() => of_task,
            Stage::Committed => Self::StepCommitted(plan),
            _ if state.is_finished() => Self::step_left_behind(task),
            Stage::Queued | Stage::Running => of_task,
            Stage::Passed(_) | Stage::Conflicted { .. } => Self::FollowRun(plan),
            Stage::Discarded => Self::RunStepAgain(plan),
            Stage::NeedsReview if !wants_changes && !task.has_asked_question() => {
                Self::review(task)
            }
            _ if is_gone || task.is_closed() => Self::RestartStep { plan, task: id },
            Stage::Failed if step.is_stopped_by(FailureKind::Budget) => Self::RaiseCapOfRun(plan),
            Stage::Failed if wants_changes => of_task,
            Stage::Failed if history.in_submodule(&step.plan.id, id).is_some() => {
                Self::RequestChanges(id)
            }
            // Its work has passed, but does not fit the branch, or has lost its snapshots.
            Stage::Failed if matches!(of_task, Self::Review { .. } | Self::FollowRun(_)) => {
                Self::RestartStep { plan, task: id }
            }
            _ => of_task,
        }
    }

    /// For a step that no run will commit any more.
    pub(in crate::service) fn step_left_behind(task: &Task) -> Self {
        if task.is_discarded() || !task.dir().is_dir() {
            return Self::StartAnew;
        }
        Self::DiscardOldStep(task.job.id)
    }
}
