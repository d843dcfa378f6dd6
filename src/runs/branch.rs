//! The run's branch: making it, and committing steps to it.

use std::path::Path;

use super::{decide::StepWork, state::Standing};
use crate::{
    branches::{Checkout, Landing, remove_checkout},
    context::secrets,
    domain::{
        proposal::Home,
        review::Review,
        run::{Run, RunEntry, StepEvent},
        task::Task,
        workplan::Step,
    },
    error::Result,
    evidence::leftovers,
    id::CommitId,
    jobs::Supervisor,
    project::is_in_venv,
    runner::remote::{Remover, rescue_ignored_work},
    store::StateDir,
    text,
    workspace::{Commit, Repository, Snapshots, worktree},
};

pub struct Branch<'a> {
    pub(super) supervisor: &'a Supervisor,
    pub(super) run: &'a Run,
    pub(super) checkout: Checkout<'a>,
}

impl<'a> Branch<'a> {
    pub fn new(supervisor: &'a Supervisor, run: &'a Run) -> Self {
        let root = supervisor.store.dir.run_worktree(run.id);
        Self { supervisor, run, checkout: Checkout { supervisor, cwd: &run.cwd, root } }
    }

    /// Makes the branch at the run's `base`. A new run starts from the checkout as it now is.
    pub fn create(&self, base: Option<&CommitId>) -> Result<()> {
        let repository = self.checkout.repository()?;
        let base = match base {
            Some(base) => base.clone(),
            None => {
                let Some((home, base)) = self.commit_checkout(&repository)? else { return Ok(()) };
                self.record(&[RunEntry::Began(home), RunEntry::Based(base.clone())])?;
                base
            }
        };
        if repository.branch_tip(&self.run.branch)?.is_none() {
            repository.set_branch(&self.run.branch, &base)?;
        }
        Ok(())
    }

    /// Waits until no other job is half way through its work there. `None` after a stop.
    fn commit_checkout(&self, repository: &Repository) -> Result<Option<(Home, CommitId)>> {
        let (supervisor, leash) = (self.supervisor, self.supervisor.leash());
        let is_private =
            |path: &Path| secrets::is_secret_file(path) || is_in_venv(repository.root(), path);
        while !supervisor.stop.is_requested() {
            let neighbours = supervisor.watch_neighbours(repository.root())?;
            let present = neighbours.so_far()?;
            if !present.is_empty() {
                supervisor.wait_for_one_of(&present);
                continue;
            }
            let home = Home { head: repository.head_or_empty()?, branch: repository.own_branch()? };
            let scratch = &supervisor.files.dir;
            let commit = repository.commit_as_it_is(&home.head, scratch, is_private, &leash)?;
            if neighbours.so_far()?.is_empty() {
                return Ok(Some((home, commit)));
            }
        }
        Ok(None)
    }

    /// Makes a step's work one commit on the branch, or else records what keeps it off.
    pub fn commit(&self, step: &Step, work: &StepWork) -> Result<()> {
        let store = &self.supervisor.store;
        let task = store.read(|db| db.task(work.standing.task))?;
        let (subject, plan) = (text::one_line(step.name(), 200), self.run.plan);
        let message = format!(
            "{subject}\n\nFrom plan {plan}, made by task {}.\n\n{}\n",
            task.job.id,
            Commit::trailer_of(&step.key())
        );
        let parts = std::slice::from_ref(&work.candidate);
        let commit = match self.checkout.commit(&task, parts, &work.onto, &message)? {
            Landing::Committed(commit) => commit,
            Landing::Conflicted(files) => {
                return self.record_if_still_passed(work, StepEvent::Conflicted(files)).map(drop);
            }
            Landing::InSubmodule(files) => {
                return self.record_if_still_passed(work, StepEvent::InSubmodule(files)).map(drop);
            }
        };

        // The merge took time. If the branch or the task has moved, the next pass decides anew.
        if !self.is_at(&work.onto)?
            || !self.record_if_still_passed(work, StepEvent::Committed(Some(commit.clone())))?
        {
            return Ok(());
        }
        self.checkout.repository()?.set_branch(&self.run.branch, &commit)?;
        if task.spec.runner.is_some() && rescue_ignored_work(self.supervisor, &task)? {
            Remover::of(self.supervisor).remove_all_of(task.chain)?;
        }
        remove_if_unchanged(&Snapshots::open(store.dir.root())?, &task)
    }

    pub(super) fn is_at(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.checkout.repository()?.branch_tip(&self.run.branch)?.as_ref() == Some(commit))
    }

    /// False if the host has reviewed, continued or closed the task since its work passed.
    fn record_if_still_passed(&self, work: &StepWork, event: StepEvent) -> Result<bool> {
        let task = work.standing.task;
        self.supervisor.store.write(|db| {
            if Standing::of(&db.task(task)?) != work.standing {
                return Ok(false);
            }
            let entry = RunEntry::Step { step: work.step.clone(), task, event };
            db.append_to_run(self.supervisor.id, self.run, &entry)?;
            Ok(true)
        })
    }

    pub(super) fn record(&self, entries: &[RunEntry]) -> Result<()> {
        let Supervisor { id, store, .. } = self.supervisor;
        store.write(|db| entries.iter().try_for_each(|it| db.append_to_run(*id, self.run, it)))
    }
}

pub fn remove_worktree(state_dir: &StateDir, run: &Run) -> Result<()> {
    remove_checkout(&state_dir.run_worktree(run.id), &run.cwd)
}

/// Removes the worktree of a committed step, unless it holds anything that the commit did not see.
fn remove_if_unchanged(snapshots: &Snapshots, task: &Task) -> Result<()> {
    let checked = task.report.evidence.trees.as_ref().map(|trees| trees.latest.clone());
    let committed = task.review.as_ref().and_then(Review::seen).or(checked);
    let (Some(worktree), Some(committed)) = (&task.spec.worktree, committed) else {
        return Ok(());
    };
    if leftovers::find(snapshots, task, &committed).is_empty() {
        worktree::remove(worktree)?;
    }
    Ok(())
}
