//! The last checks of a run, on a clean checkout of its branch.

use std::{collections::BTreeMap, path::PathBuf};

use super::branch::Branch;
use crate::{
    domain::{
        area::Area,
        evidence::{CheckResult, LISTED},
        run::{FinalChecks, RunEntry},
        task::Report,
    },
    error::Result,
    evidence::{checks::Shell, protection::Protection},
    id::CommitId,
    jobs::Supervisor,
    project::Site,
    tasks::Furnishing,
    workspace::{Repository, Snapshots},
};

struct Checked {
    results: Vec<CheckResult>,
    /// The commit's files that the checks changed, from the top of the repository.
    rewritten: Vec<PathBuf>,
}

impl Branch<'_> {
    /// Runs the setup and every step's checks `at` this commit. A stop leaves no record of them.
    ///
    /// Checks that pass but rewrite files of the commit, as a generator does, have passed on other
    /// files than the branch has. So those files are committed, if the checks pass on them too.
    pub fn check(&self, at: &CommitId) -> Result<()> {
        let Some(Checked { mut results, rewritten }) = self.run_checks(at)? else { return Ok(()) };
        let (mut commit, mut refused) = (at.clone(), Vec::new());
        if results.iter().all(CheckResult::passed) && !rewritten.is_empty() {
            let protection = Protection::new(&self.run.template, self.area()?)?;
            refused =
                protection.violations(rewritten.iter().map(PathBuf::as_path), &BTreeMap::new());
            if refused.is_empty() {
                let update = self.commit_rewritten(at, &rewritten)?;
                let Some(again) = self.run_checks(&update)? else { return Ok(()) };
                results = again.results;
                if results.iter().all(CheckResult::passed) {
                    commit = update;
                } else {
                    refused = self.area()?.names(rewritten.iter().take(LISTED));
                }
            }
        }
        // Passed checks finish the run for good, so they have to be of the branch as it now is.
        if !self.is_at(at)? {
            return Ok(());
        }
        if commit != *at {
            self.repository()?.set_branch(&self.run.branch, &commit)?;
        }
        let job = self.supervisor.id;
        self.record(RunEntry::Checked(FinalChecks { job, commit, results, refused }))
    }

    /// `None` after a stop.
    fn run_checks(&self, at: &CommitId) -> Result<Option<Checked>> {
        let Supervisor { store, files, .. } = self.supervisor;
        let (snapshots, leash) = (Snapshots::open(store.dir.root())?, self.supervisor.leash());
        let (worktree, checks) = (&self.worktree_at(at)?, &self.run.workplan.checks());
        let site = Site::in_worktree(worktree, &self.run.cwd);
        let shell = &Shell { supervisor: self.supervisor, site, spec: &self.run.template };
        // Its warnings are those of every step, and were shown there.
        let setup = Furnishing { shell, worktree, setup: self.run.setup.as_deref(), checks }.run(
            &mut Report::default(),
            || self.check_out(at, &snapshots).map(drop),
            |script, log, _| shell.run(script, log),
        )?;
        let ours = Repository::around(&worktree.root, "Run it again.")?;
        let by_setup = ours.edited_since(at, &leash)?;

        let mut results = Vec::from_iter(setup);
        for (position, script) in checks.iter().enumerate() {
            let Some(result) = shell.run(script, files.check_log(0, position)) else {
                return Ok(None);
            };
            results.push(result);
        }
        let mut rewritten = ours.edited_since(at, &leash)?;
        rewritten.retain(|path| !by_setup.contains(path));
        Ok(Some(Checked { results, rewritten }))
    }

    /// From the run's worktree, as the checks have just left it.
    fn commit_rewritten(&self, parent: &CommitId, files: &[PathBuf]) -> Result<CommitId> {
        let (root, leash) = (self.area()?.root, self.supervisor.leash());
        let message = format!("Update what the checks generate\n\nFrom plan {}.\n", self.run.plan);
        let ours = Repository::around(&root, "Run it again.")?;
        ours.commit_files(files, parent, &message, &self.supervisor.files.dir, &leash)
    }

    fn area(&self) -> Result<Area> {
        let root = self.supervisor.store.dir.run_worktree(self.run.id);
        Ok(Area { root, prefix: self.repository()?.prefix().into() })
    }
}
