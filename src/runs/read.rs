//! Gathers the facts of a run from the database and from its branch.

use super::state::{BranchState, RunState, Stage, Standing};
use crate::{
    domain::{
        run::{Run, RunHistory, StepEvent},
        workplan::Step,
    },
    error::Result,
    id::{JobId, StepId},
    jobs::Jobs,
    store::{Db, ProposalOwner},
    workspace::{Commit, Repository},
};

/// How the run stands for its job `id`.
pub fn read_state(jobs: &Jobs, id: JobId) -> Result<RunState> {
    jobs.recover_all()?;
    // The tasks are read before the branch, since a step's worktree goes once its commit is there.
    let (job, run, history, tasks) = jobs.store.read(|db| {
        let run = db.run(id)?;
        let history = db.run_history(&run)?;
        let tasks = db.step_tasks(&run, &history)?;
        Ok((db.job(id)?, run, history, tasks))
    })?;
    let branch = match history.finished_at(&run) {
        Some(commit) => {
            // A repair may have become needless.
            let is_in = |step: &&Step| {
                run.workplan.steps.contains(step) || history.commit_of(&step.id).is_some()
            };
            let steps = run.steps(&history).iter().filter(is_in).map(|it| it.id.clone()).collect();
            BranchState { tip: Some(commit.clone()), steps }
        }
        None => read_branch(&run, &history)?,
    };
    let (proposal, pull_request_job) = jobs.store.read(|db| {
        Ok((db.proposal(ProposalOwner::Run(run.id))?, db.last_pull_request_job(run.id)?))
    })?;
    Ok(RunState { proposal, pull_request_job, ..RunState::new(job, run, history, tasks, branch) })
}

/// Whether a step's task has ended, or been reviewed, continued or closed, since `state` was read.
pub(super) fn has_moved(db: &Db, state: &RunState) -> Result<bool> {
    let tasks = db.step_tasks(&state.run, &state.history)?;
    let mut pairs = tasks.iter().zip(&state.steps);
    Ok(pairs
        .any(|(now, step)| now.as_ref().map(Standing::of) != step.task.as_ref().map(Standing::of)))
}

pub(super) fn read_branch(run: &Run, history: &RunHistory) -> Result<BranchState> {
    let repository = Repository::around(&run.cwd, "Move the project back.")?;
    let tip = repository.branch_tip(&run.branch)?;
    let commits = match (history.base(), &tip) {
        (Some(base), Some(tip)) if base != tip => repository.commits_between(base, tip)?,
        _ => Vec::new(),
    };
    let mut steps = Vec::new();
    for step in run.steps(history) {
        // The user may have merged the branch that a kept step was first committed to.
        let is_merged = match (history.of_step(&step.id).next(), &tip) {
            (Some((_, StepEvent::Kept(Some(commit)))), Some(tip)) => {
                repository.is_in_history_of(commit, tip)?
            }
            _ => false,
        };
        if is_merged || is_on_branch(history, &step, &commits) {
            steps.push(step.id);
        }
    }
    Ok(BranchState { tip, steps })
}

/// The steps whose commits the user has amended, rebased or dropped on the run's branch.
pub(super) fn rewritten_steps(state: &RunState) -> Result<Vec<StepId>> {
    let Ok(repository) = Repository::around(&state.run.cwd, "") else { return Ok(Vec::new()) };
    let Some(tip) = repository.branch_tip(&state.run.branch)? else { return Ok(Vec::new()) };
    let mut rewritten = Vec::new();
    for step in state.steps.iter().filter(|step| step.stage == Stage::Committed) {
        if let Some(commit) = state.history.commit_of(&step.plan.id)
            && !repository.is_in_history_of(commit, &tip)?
        {
            rewritten.push(step.plan.id.clone());
        }
    }
    Ok(rewritten)
}

/// Whether the branch has a commit that we recorded for the step.
fn is_on_branch(history: &RunHistory, step: &Step, commits: &[Commit]) -> bool {
    history.of_step(&step.id).any(|(task, event)| match event {
        StepEvent::Committed(recorded) => commits
            .iter()
            .any(|commit| Some(&commit.id) == recorded.as_ref() || is_rewrite(commit, step, task)),
        _ => false,
    })
}

/// After a rebase or an amend a commit has another id, so its message has to tell. Another plan may
/// have a step of the same name, but its commit then names another task.
fn is_rewrite(commit: &Commit, step: &Step, task: JobId) -> bool {
    let words = commit.message.split_whitespace();
    let named: Vec<JobId> =
        words.filter_map(|word| word.trim_end_matches('.').parse().ok()).collect();
    named.contains(&task) || (named.is_empty() && commit.is_marked_as(&step.key()))
}
