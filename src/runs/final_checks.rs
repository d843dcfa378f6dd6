//! The last checks of a run, on a clean checkout of its branch.

use std::{collections::BTreeMap, path::PathBuf};

use super::branch::Branch;
use crate::{
    domain::{
        area::Area,
        run::{FinalChecks, RunEntry},
    },
    error::Result,
    evidence::{checks::Shell, protection::Protection},
    id::CommitId,
    jobs::Supervisor,
    workspace::{Repository, Snapshots},
};

struct Checked {
    checks: FinalChecks,
    /// The commit's files that the checks changed, from the top of the repository.
    rewritten: Vec<PathBuf>,
}

impl Branch<'_> {
    /// Runs the setup and every step's checks `at` this commit. A stop leaves no record of them.
    ///
    /// Checks that pass but rewrite files of the commit, as a generator does, have passed on other
    /// files than the branch has. So those files are committed, and the checks run once more.
    pub fn check(&self, at: &CommitId) -> Result<()> {
        let Some(mut checked) = self.run_checks(at)? else { return Ok(()) };
        if checked.checks.passed() && !checked.rewritten.is_empty() {
            let Supervisor { store, files, .. } = self.supervisor;
            let root = store.dir.run_worktree(self.run.id);
            let message =
                format!("Update what the checks generate\n\nFrom plan {}.\n", self.run.plan);
            let commit = Repository::around(&root, "Run it again.")?.commit_files(
                &checked.rewritten,
                at,
                &message,
                &files.dir,
                &self.supervisor.leash(),
            )?;
            if !self.is_at(at)? {
                return Ok(());
            }
            self.repository()?.set_branch(&self.run.branch, &commit)?;
            let Some(again) = self.run_checks(&commit)? else { return Ok(()) };
            checked = again;
        }
        // Passed checks finish the run for good, so they have to be of the branch as it now is.
        if !self.is_at(&checked.checks.commit)? {
            return Ok(());
        }
        self.record(RunEntry::Checked(checked.checks))
    }

    /// `None` after a stop.
    fn run_checks(&self, at: &CommitId) -> Result<Option<Checked>> {
        let Supervisor { id, store, files, .. } = self.supervisor;
        let root = self.check_out(at, &Snapshots::open(store.dir.root())?)?.root;
        let area = Area { root, prefix: self.repository()?.prefix().into() };
        let (dir, leash) = (area.root.join(&area.prefix), self.supervisor.leash());
        let ours = Repository::around(&area.root, "Run it again.")?;

        let shell = Shell { supervisor: self.supervisor, dir: &dir, spec: &self.run.template };
        let (mut results, mut by_setup) = (Vec::new(), Vec::new());
        for (position, script) in
            self.run.setup.iter().chain(&self.run.workplan.checks()).enumerate()
        {
            let Some(result) = shell.run(script, files.check_log(0, position)) else {
                return Ok(None);
            };
            results.push(result);
            if position == 0 && self.run.setup.is_some() {
                by_setup = ours.edited_since(at, &leash)?;
            }
        }
        let mut rewritten = ours.edited_since(at, &leash)?;
        rewritten.retain(|path| !by_setup.contains(path));
        let protected = Protection::new(&self.run.template.protected_paths, area)?
            .violations(rewritten.iter().map(PathBuf::as_path), &BTreeMap::new());
        let checks = FinalChecks { job: *id, commit: at.clone(), results, protected };
        Ok(Some(Checked { checks, rewritten }))
    }
}
