//! The scheduler: what a run does next. It is pure, and nothing else makes this choice.

use super::state::{RunState, Stage, Standing, StepState};
use crate::{
    domain::{evidence::Candidate, job::Status, run::Run, task::Task},
    id::{CommitId, JobId, StepId},
};

#[cfg(test)]
mod tests;

/// Each action changes the state, apart from the last two.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    CreateBranch,
    Start {
        step: StepId,
        at: CommitId,
    },
    /// Continue a task that was cancelled or interrupted.
    Retry {
        task: JobId,
    },
    /// Merge the work and commit it, or else record its conflict.
    Commit(StepWork),
    ReturnConflict {
        work: StepWork,
        files: Vec<String>,
    },
    /// Steps that pass alone can fail together, so every check runs again on the merged result.
    CheckBranch {
        at: CommitId,
    },
    /// Until one of these tasks ends, or the host acts.
    Wait(Vec<JobId>),
    /// The plan is done, or nothing more can happen without the host.
    End,
}

/// A step's work that has passed, and the tip of the branch that it is to go on.
#[derive(Clone, Debug, PartialEq)]
pub struct StepWork {
    pub step: StepId,
    /// The step's task, as it stood when its work was found to have passed.
    pub standing: Standing,
    pub candidate: Candidate,
    pub onto: CommitId,
}

pub fn decide(state: &RunState) -> Action {
    if state.is_finished() {
        return Action::End;
    }
    let (Some(_), Some(tip)) = (state.history.base(), &state.tip) else {
        return Action::CreateBranch;
    };
    // Before any start, so that a new step begins from all the work that has passed.
    if let Some(action) = state.steps.iter().find_map(|step| merge(step, tip)) {
        return action;
    }
    let live = live_tasks(state);
    if live.len() < state.run.max_parallel as usize
        && let Some(action) = state.steps.iter().find_map(|step| launch(step, tip, state))
    {
        return action;
    }
    if !live.is_empty() {
        return Action::Wait(live);
    }
    if is_due_for_checks(state) {
        return Action::CheckBranch { at: tip.clone() };
    }
    Action::End
}

/// Whether a run whose job has ended needs another, now that `wanted` is asked of it.
pub fn needs_new_job(state: &RunState, wanted: &Run) -> bool {
    let was_stopped = state.job.status() != Status::Succeeded;
    let has_retries =
        wanted.retry_stopped && state.steps.iter().any(|step| step.stopped_task().is_some());
    // Options are kept with a job, so new ones need a job even if it has nothing to do yet.
    let has_new_options = !state.is_finished() && !wanted.has_options_of(&state.run);
    was_stopped || has_retries || has_new_options || decide(state) != Action::End
}

fn merge(step: &StepState, tip: &CommitId) -> Option<Action> {
    let task = step.task.as_ref()?;
    let work = |candidate: &Candidate| StepWork {
        step: step.id.clone(),
        standing: Standing::of(task),
        candidate: candidate.clone(),
        onto: tip.clone(),
    };
    match &step.stage {
        Stage::Passed(candidate) => Some(Action::Commit(work(candidate))),
        Stage::Conflicted { work: candidate, files } => {
            Some(Action::ReturnConflict { work: work(candidate), files: files.clone() })
        }
        _ => None,
    }
}

fn launch(step: &StepState, tip: &CommitId, state: &RunState) -> Option<Action> {
    if step.stage == Stage::Ready {
        return Some(Action::Start { step: step.id.clone(), at: tip.clone() });
    }
    let task = &step.stopped_task()?.job;
    // A step that is stopped after the run was asked for stays stopped.
    let is_asked_for = state.run.retry_stopped && task.ended_at() <= Some(state.job.created_at);
    is_asked_for.then_some(Action::Retry { task: task.id })
}

fn live_tasks(state: &RunState) -> Vec<JobId> {
    let live = state.steps.iter().filter(|step| step.stage.has_live_task());
    live.filter_map(|step| step.task.as_ref()).map(Task::active_job).collect()
}

/// Failed checks stand for the job that ran them. The next, such as after a cancel, repeats them.
fn is_due_for_checks(state: &RunState) -> bool {
    let has_checked = state.final_checks().is_some_and(|checks| checks.job == state.job.id);
    !has_checked && state.steps.iter().all(|step| step.stage == Stage::Committed)
}
