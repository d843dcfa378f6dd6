//! The run's branch: making it, and committing steps to it.

use std::{fs, path::Path};

use super::{decide::StepWork, state::Standing};
use crate::{
    context::secrets,
    domain::{
        delivery::{Carry, Worktree},
        evidence::LISTED,
        review::Review,
        run::{Run, RunEntry, StepEvent},
        task::Task,
    },
    error::{IoContext, Result},
    evidence::leftovers,
    id::CommitId,
    jobs::Supervisor,
    project::is_in_venv,
    store::StateDir,
    text,
    workspace::{Journal, Merge, Merged, Repository, Snapshots, worktree},
};

/// The run has a worktree of its own for merging and checking, so the user's checkout is never
/// touched. It is made anew each time, and so holds a commit exactly as anyone would check it out.
pub struct Branch<'a> {
    pub(super) supervisor: &'a Supervisor,
    pub(super) run: &'a Run,
}

impl<'a> Branch<'a> {
    pub fn new(supervisor: &'a Supervisor, run: &'a Run) -> Self {
        Self { supervisor, run }
    }

    /// Makes the branch at the run's `base`. A new run starts from the checkout as it now is.
    pub fn create(&self, base: Option<&CommitId>) -> Result<()> {
        let repository = self.repository()?;
        let base = match base {
            Some(base) => base.clone(),
            None => {
                let Some(base) = self.commit_checkout(&repository)? else { return Ok(()) };
                self.record(RunEntry::Based(base.clone()))?;
                base
            }
        };
        if repository.branch_tip(&self.run.branch)?.is_none() {
            repository.set_branch(&self.run.branch, &base)?;
        }
        Ok(())
    }

    /// Waits until no other job is half way through its work there. `None` after a stop.
    fn commit_checkout(&self, repository: &Repository) -> Result<Option<CommitId>> {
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
            let commit = repository.commit_as_it_is(&supervisor.files.dir, is_private, &leash)?;
            if neighbours.so_far()?.is_empty() {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Makes a step's work one commit on the branch, or else records what keeps it off.
    pub fn commit(&self, work: &StepWork) -> Result<()> {
        let Supervisor { store, files, .. } = self.supervisor;
        let (snapshots, leash) = (Snapshots::open(store.dir.root())?, self.supervisor.leash());
        let task = store.read(|db| db.task(work.standing.task))?;
        let area = task.area();
        let dir = self.check_out(&work.onto, &snapshots)?.dir_for(&task.destination());
        fs::create_dir_all(&dir).cannot("create", &dir)?;
        let ours = Repository::around(&dir, "Run it again.")?;

        let paths = snapshots.paths_of(&work.candidate)?;
        worktree::check_out_too(&dir, &paths, &leash)?;
        let mut in_submodules = ours.in_submodules(paths)?;
        let mut repositories = snapshots.repository_changes(&work.candidate)?;
        repositories.retain(|change| change.is_of_submodule());
        in_submodules.splice(..0, repositories.into_iter().map(|change| change.path));
        if !in_submodules.is_empty() {
            let event = StepEvent::InSubmodule(area.names(in_submodules.iter().take(LISTED)));
            return self.record_if_still_passed(work, event).map(drop);
        }
        let mut merge = Merge::new(&snapshots, &dir);
        merge.add(&work.candidate, std::slice::from_ref(&area.root))?;
        let Merged { edits, conflicts, .. } = merge.finish()?;
        if !conflicts.is_empty() {
            let event = StepEvent::Conflicted(area.names(conflicts));
            return self.record_if_still_passed(work, event).map(drop);
        }

        Journal::write_without_undo(&edits, &files.dir)?;
        let step = self.run.workplan.step(&work.step)?;
        let (subject, plan) = (text::one_line(step.name(), 200), self.run.plan);
        let message = format!("{subject}\n\nFrom plan {plan}, made by task {}.", task.job.id);
        let commit = ours.commit_step(&edits, &message, &step.key(), &leash)?;

        // The merge took time. If the branch or the task has moved, the next pass decides anew.
        if !self.is_at(&work.onto)?
            || !self.record_if_still_passed(work, StepEvent::Committed(Some(commit.clone())))?
        {
            return Ok(());
        }
        self.repository()?.set_branch(&self.run.branch, &commit)?;
        remove_if_unchanged(&snapshots, &task)
    }

    pub(super) fn is_at(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.repository()?.branch_tip(&self.run.branch)?.as_ref() == Some(commit))
    }

    pub(super) fn check_out(&self, commit: &CommitId, snapshots: &Snapshots) -> Result<Worktree> {
        remove_worktree(&self.supervisor.store.dir, self.run)?;
        let worktree = self.worktree_at(commit)?;
        worktree::create(&worktree, snapshots, &self.supervisor.leash())?;
        Ok(worktree)
    }

    pub(super) fn worktree_at(&self, commit: &CommitId) -> Result<Worktree> {
        let worktree = worktree_of(&self.supervisor.store.dir, self.run)?;
        Ok(Worktree { commit: Some(commit.clone()), ..worktree })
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

    pub(super) fn repository(&self) -> Result<Repository<'a>> {
        Repository::around(&self.run.cwd, "Move the project back.")
    }

    pub(super) fn record(&self, entry: RunEntry) -> Result<()> {
        self.supervisor.store.write(|db| db.append_to_run(self.supervisor.id, self.run, &entry))
    }
}

/// Removes the run's own worktree, even if a job that was killed left it.
pub fn remove_worktree(state_dir: &StateDir, run: &Run) -> Result<()> {
    if !state_dir.run_worktree(run.id).exists() {
        return Ok(());
    }
    worktree::remove(&worktree_of(state_dir, run)?)
}

fn worktree_of(state_dir: &StateDir, run: &Run) -> Result<Worktree> {
    Ok(Worktree {
        repository: Repository::around(&run.cwd, "Move the project back.")?.root().into(),
        root: state_dir.run_worktree(run.id),
        branch: None,
        commit: None,
        carry: Carry::default(),
        setup: None,
    })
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
