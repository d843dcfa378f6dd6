//! Gathers the facts of a run from the database and from its branch.

use super::state::{BranchState, RunState, Standing};
use crate::{
    domain::{
        run::{Run, RunHistory, StepEvent},
        workplan::Step,
    },
    error::Result,
    id::JobId,
    jobs::Jobs,
    store::Db,
    workspace::{Commit, Repository},
};

/// How the run stands for its job `id`.
pub fn read_state(jobs: &Jobs, id: JobId) -> Result<RunState> {
    jobs.recover_all()?;
    // The tasks are read before the branch: a step's worktree may go, but only after its commit is there.
    let (job, run, history, tasks) = jobs.store.read(|db| {
        let run = db.run(id)?;
        let history = db.run_history(&run)?;
        let tasks = db.step_tasks(&run, &history)?;
        Ok((db.job(id)?, run, history, tasks))
    })?;
    let branch = match history.finished_at(&run.workplan) {
        Some(commit) => BranchState {
            tip: Some(commit.clone()),
            steps: run.workplan.steps.iter().map(|step| step.id.clone()).collect(),
        },
        None => read_branch(&run, &history)?,
    };
    Ok(RunState::new(job, run, history, tasks, branch))
}

/// Whether any step's task has ended, or been reviewed, continued or closed, since `state` was read.
pub(super) fn has_moved(db: &Db, state: &RunState) -> Result<bool> {
    let tasks = db.step_tasks(&state.run, &state.history)?;
    let mut pairs = tasks.iter().zip(&state.steps);
    Ok(pairs
        .any(|(now, step)| now.as_ref().map(Standing::of) != step.task.as_ref().map(Standing::of)))
}

fn read_branch(run: &Run, history: &RunHistory) -> Result<BranchState> {
    let repository = Repository::around(&run.cwd, "Move the project back.")?;
    let tip = repository.branch_tip(&run.branch)?;
    let commits = match (history.base(), &tip) {
        (Some(base), Some(tip)) if base != tip => repository.commits_between(base, tip)?,
        _ => Vec::new(),
    };
    let steps = run.workplan.steps.iter().filter(|step| is_on_branch(history, step, &commits));
    Ok(BranchState { tip, steps: steps.map(|step| step.id.clone()).collect() })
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
