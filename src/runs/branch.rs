//! The run's branch: making it, committing steps to it and checking the result.

use std::path::PathBuf;

use super::decide::StepWork;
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

/// The words in a step's commit by which it is known after a rebase.
pub fn credit(task: JobId) -> String {
    format!("made by task {task}")
}

pub struct Branch<'a> {
    supervisor: &'a Supervisor,
    run: &'a Run,
    /// Ours alone, for merging and checking, so that the user's checkout is never touched.
    /// Its `commit` is set only while it holds that commit and nothing else.
    worktree: Option<Worktree>,
}

impl<'a> Branch<'a> {
    pub fn new(supervisor: &'a Supervisor, run: &'a Run) -> Self {
        Self { supervisor, run, worktree: None }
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
        let step_entry = |event| RunEntry::Step { step: work.step.clone(), task: work.task, event };
        let snapshots = Snapshots::open(self.supervisor.store.dir.root())?;
        let mut worktree = self.check_out(&work.onto, &snapshots)?;
        let dir = worktree.dir_for(&self.run.cwd);
        let mut merge = Merge::new(&snapshots, &dir);
        merge.add(&work.candidate.base, &work.candidate.tree)?;
        let (edits, conflicts) = merge.finish();
        if !conflicts.is_empty() {
            return self.record(step_entry(StepEvent::Conflicted(conflicts)));
        }

        journal::write_all(&dir, &edits).cannot("write to", &dir)?;
        let repository = self.repository()?;
        let paths: Vec<PathBuf> =
            edits.iter().map(|edit| repository.prefix().join(&edit.path)).collect();
        let step = self.run.workplan.step(&work.step)?;
        let message = format!(
            "{}\n\nFrom plan {}, {}.",
            text::one_line(step.name(), 200),
            self.run.plan,
            credit(work.task)
        );
        let commit = Repository::around(&worktree.root, "Run it again.")?.commit_step(
            &paths,
            &message,
            &step.key(),
        )?;
        worktree.commit = Some(commit.clone());
        self.worktree = Some(worktree);

        // If someone has committed to the branch meanwhile, the next pass merges onto that.
        if repository.branch_tip(&self.run.branch)?.as_ref() != Some(&work.onto) {
            return Ok(());
        }
        self.record(step_entry(StepEvent::Committed(Some(commit.clone()))))?;
        repository.set_branch(&self.run.branch, &commit)?;
        self.remove_worktree_of(work.task)
    }

    /// Runs the setup and every step's checks `at` this commit. A stop leaves no record of them.
    pub fn check(&mut self, at: &CommitId) -> Result<()> {
        let Supervisor { id, store, files, .. } = self.supervisor;
        let worktree = self.check_out(at, &Snapshots::open(store.dir.root())?)?;
        let dir = worktree.dir_for(&self.run.cwd);
        self.worktree = Some(Worktree { commit: None, ..worktree });

        let shell = Shell { supervisor: self.supervisor, dir: &dir, spec: &self.run.template };
        let checks = self.run.workplan.checks();
        let mut results = Vec::new();
        for (position, script) in self.run.setup.iter().chain(&checks).enumerate() {
            let Some(result) = shell.run(script, files.check_log(0, position)) else {
                return Ok(());
            };
            results.push(result);
        }
        self.record(RunEntry::Checked(FinalChecks { job: *id, commit: at.clone(), results }))
    }

    /// Removes our worktree, or one that a killed job of this run has left.
    pub fn remove_worktree(&mut self) -> Result<()> {
        let worktree = match self.worktree.take() {
            Some(worktree) => worktree,
            None if self.worktree_root().exists() => self.describe_worktree(None)?,
            None => return Ok(()),
        };
        worktree::remove(&worktree)
    }

    fn check_out(&mut self, commit: &CommitId, snapshots: &Snapshots) -> Result<Worktree> {
        let wanted = self.describe_worktree(Some(commit.clone()))?;
        if self.worktree.replace(wanted.clone()).as_ref() != Some(&wanted) {
            worktree::create(&wanted, snapshots)?;
        }
        Ok(wanted)
    }

    fn describe_worktree(&self, commit: Option<CommitId>) -> Result<Worktree> {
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
