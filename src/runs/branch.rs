//! The run's branch: making it, committing steps to it and checking the result.

use std::path::PathBuf;

use super::{decide::StepWork, state::Standing};
use crate::{
    context::secrets,
    domain::{
        delivery::Worktree,
        run::{FinalChecks, Run, RunEntry, StepEvent},
    },
    error::{IoContext, Result},
    evidence::checks::Shell,
    id::{CommitId, JobId},
    jobs::Supervisor,
    text,
    workspace::{Merge, Repository, Snapshots, journal, worktree},
};

pub struct Branch<'a> {
    supervisor: &'a Supervisor,
    run: &'a Run,
    /// The run has a worktree of its own for merging and checking, so the user's checkout is never
    /// touched. This is the commit that it holds, while it holds nothing else.
    clean_at: Option<CommitId>,
}

impl<'a> Branch<'a> {
    pub fn new(supervisor: &'a Supervisor, run: &'a Run) -> Self {
        Self { supervisor, run, clean_at: None }
    }

    /// Makes the branch at the run's `base`. A new run starts from the checkout as it now is.
    pub fn create(&self, base: Option<&CommitId>) -> Result<()> {
        let repository = self.repository()?;
        let base = match base {
            Some(base) => base.clone(),
            None => {
                let base = repository
                    .commit_as_it_is(&self.supervisor.files.dir, secrets::is_secret_file)?;
                self.record(RunEntry::Based(base.clone()))?;
                base
            }
        };
        if repository.branch_tip(&self.run.branch)?.is_none() {
            repository.set_branch(&self.run.branch, &base)?;
        }
        Ok(())
    }

    /// Makes a step's work one commit on the branch, or else records its conflict.
    pub fn commit(&mut self, work: &StepWork) -> Result<()> {
        let snapshots = Snapshots::open(self.supervisor.store.dir.root())?;
        let worktree = self.check_out(&work.onto, &snapshots)?;
        let dir = worktree.dir_for(&self.run.cwd);
        let mut merge = Merge::new(&snapshots, &dir);
        merge.add(&work.candidate.base, &work.candidate.tree)?;
        let (edits, conflicts) = merge.finish();
        if !conflicts.is_empty() {
            return self.record_if_still_passed(work, StepEvent::Conflicted(conflicts)).map(drop);
        }

        journal::write_all(&dir, &edits).cannot("write to", &dir)?;
        let repository = self.repository()?;
        let paths: Vec<PathBuf> =
            edits.iter().map(|edit| repository.prefix().join(&edit.path)).collect();
        let (step, task) = (self.run.workplan.step(&work.step)?, work.standing.task);
        let subject = text::one_line(step.name(), 200);
        let message = format!("{subject}\n\nFrom plan {}, made by task {task}.", self.run.plan);
        let commit = Repository::around(&worktree.root, "Run it again.")?.commit_step(
            &paths,
            &message,
            &step.key(),
        )?;
        self.clean_at = Some(commit.clone());

        // The merge took time. If the branch or the task has moved, the next pass decides anew.
        if repository.branch_tip(&self.run.branch)?.as_ref() != Some(&work.onto)
            || !self.record_if_still_passed(work, StepEvent::Committed(Some(commit.clone())))?
        {
            return Ok(());
        }
        repository.set_branch(&self.run.branch, &commit)?;
        self.remove_worktree_of(task)
    }

    /// Runs the setup and every step's checks `at` this commit. A stop leaves no record of them.
    pub fn check(&mut self, at: &CommitId) -> Result<()> {
        let Supervisor { id, store, files, .. } = self.supervisor;
        let dir = self.check_out(at, &Snapshots::open(store.dir.root())?)?.dir_for(&self.run.cwd);
        self.clean_at = None;

        let shell = Shell { supervisor: self.supervisor, dir: &dir, spec: &self.run.template };
        let checks = self.run.workplan.checks();
        let mut results = Vec::new();
        for (position, script) in self.run.setup.iter().chain(&checks).enumerate() {
            let Some(result) = shell.run(script, files.check_log(0, position)) else {
                return Ok(());
            };
            results.push(result);
        }
        // Passed checks finish the run for good, so they have to be of the branch as it now is.
        if self.repository()?.branch_tip(&self.run.branch)?.as_ref() != Some(at) {
            return Ok(());
        }
        self.record(RunEntry::Checked(FinalChecks { job: *id, commit: at.clone(), results }))
    }

    /// Removes the run's worktree, even if a job that was killed left it.
    pub fn remove_worktree(&mut self) -> Result<()> {
        self.clean_at = None;
        if !self.worktree_root().exists() {
            return Ok(());
        }
        worktree::remove(&self.worktree(None)?)
    }

    fn check_out(&mut self, commit: &CommitId, snapshots: &Snapshots) -> Result<Worktree> {
        let worktree = self.worktree(Some(commit.clone()))?;
        if self.clean_at != worktree.commit {
            worktree::create(&worktree, snapshots)?;
            self.clean_at = Some(commit.clone());
        }
        Ok(worktree)
    }

    fn worktree(&self, commit: Option<CommitId>) -> Result<Worktree> {
        let repository = self.repository()?.root().into();
        Ok(Worktree {
            repository,
            root: self.worktree_root(),
            branch: None,
            commit,
            carry: None,
            setup: None,
        })
    }

    fn worktree_root(&self) -> PathBuf {
        self.supervisor.store.dir.run_worktree(self.run.id)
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

    fn remove_worktree_of(&self, task: JobId) -> Result<()> {
        let task = self.supervisor.store.read(|db| db.task(task))?;
        match &task.spec.worktree {
            // What no snapshot could hold is nowhere but in the worktree.
            Some(worktree) if task.report.evidence.unrecorded.is_empty() => {
                worktree::remove(worktree)
            }
            _ => Ok(()),
        }
    }

    fn repository(&self) -> Result<Repository<'a>> {
        Repository::around(&self.run.cwd, "Move the project back.")
    }

    fn record(&self, entry: RunEntry) -> Result<()> {
        self.supervisor.store.write(|db| db.append_to_run(self.supervisor.id, self.run, &entry))
    }
}
