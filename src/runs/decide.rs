//! The scheduler: what a run does next. It is pure, and nothing else makes this choice.

use super::state::{RunState, Stage, Standing, StepState};
use crate::{
    domain::{evidence::Candidate, job::Status, run::Run, task::Task},
    evidence::missing::lacks_program,
    id::{CommitId, JobId, StepId},
};

#[cfg(test)]
mod tests;

/// Each action changes the state, apart from the last two.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    CreateBranch,
    /// For the first time, or after a discard.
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
    /// Start the one step that is given the failures of those checks.
    Repair {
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
    if let Some(action) = next_to_land(state).and_then(|step| merge(step, tip)) {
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
    if is_due_for_repair(state) {
        return Action::Repair { at: tip.clone() };
    }
    Action::End
}

/// Whether a run whose job has ended needs another, now that `wanted` is asked of it.
pub fn needs_new_job(state: &RunState, wanted: &Run) -> bool {
    let was_stopped = state.job.status() != Status::Succeeded;
    let is_finished = state.history.finished_at(wanted).is_some();
    let has_retries = wanted.retry_stopped
        && !is_finished
        && state.steps.iter().any(|step| step.stopped_at().is_some());
    // Options are kept with a job, so new ones need a job even if it has nothing to do yet.
    let has_new_options = !is_finished && !wanted.has_options_of(&state.run);
    was_stopped || has_retries || has_new_options || decide(state) != Action::End
}

/// While one step resolves a conflict the branch holds still, so that its answer will fit.
fn next_to_land(state: &RunState) -> Option<&StepState> {
    let steps = state.steps.iter().filter(|step| state.has_dependencies_of(step));
    let has_passed =
        |step: &&StepState| matches!(step.stage, Stage::Passed(_) | Stage::Conflicted { .. });
    let is_resolving = |step: &&StepState| {
        state.history.last_returned() == Some(&step.plan.id)
            && (has_passed(step) || step.stage.has_live_task() || step.stage == Stage::NeedsReview)
    };
    // Kept steps go first, in their old order.
    let place =
        |step: &&StepState| state.history.last_commit_position(&step.plan.id).unwrap_or(usize::MAX);
    steps.clone().find(is_resolving).or_else(|| steps.filter(has_passed).min_by_key(place))
}

fn merge(step: &StepState, tip: &CommitId) -> Option<Action> {
    let task = step.task.as_ref()?;
    let work = |candidate: &Candidate| StepWork {
        step: step.plan.id.clone(),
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
    let start = Action::Start { step: step.plan.id.clone(), at: tip.clone() };
    let is_planned = state.run.workplan.step(&step.plan.id).is_ok();
    match step.stage {
        Stage::Ready => Some(start),
        _ if !is_asked_for_again(step, state) => None,
        Stage::Discarded => (is_planned && state.has_dependencies_of(step)).then_some(start),
        _ => Some(Action::Retry { task: step.task.as_ref()?.job.id }),
    }
}

/// A step that is stopped after the run was asked for stays stopped.
fn is_asked_for_again(step: &StepState, state: &RunState) -> bool {
    state.run.retry_stopped && step.stopped_at().is_some_and(|at| at <= state.job.created_at)
}

fn live_tasks(state: &RunState) -> Vec<JobId> {
    let live = state.steps.iter().filter(|step| step.stage.has_live_task());
    live.filter_map(|step| step.task.as_ref()).map(Task::active_job).collect()
}

/// Failed checks stand for the job that ran them. The next, such as after a cancel, repeats them.
fn is_due_for_checks(state: &RunState) -> bool {
    let has_checked = state.final_checks().is_some_and(|checks| checks.job == state.job.id);
    !has_checked && state.planned_steps().iter().all(|step| step.stage == Stage::Committed)
}

/// No worker can install a program or get past a failed `setup`. 0.1.0 made no comparison, and a
/// run that it ended stays as it is.
fn is_due_for_repair(state: &RunState) -> bool {
    let Some(checks) = state.final_checks().filter(|checks| checks.comparison.is_some()) else {
        return false;
    };
    let failed = checks.failed_checks();
    let has_setup_failed = failed.iter().any(|it| Some(&it.command) == state.run.setup.as_ref());
    let is_free =
        |repair: &StepState| repair.stage == Stage::Discarded && is_asked_for_again(repair, state);
    checks.job == state.job.id
        && checks.refused.is_empty()
        && !has_setup_failed
        && !failed.iter().all(|check| lacks_program(check))
        && state.repair().is_none_or(is_free)
}
