//! The last checks of a run, on a clean checkout of its branch.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::branch::Branch;
use crate::{
    domain::{
        area::Area,
        evidence::{CheckResult, LISTED, Snapshot},
        proof::Comparison,
        recheck::failed_checks,
        run::{FinalChecks, RunEntry},
        task::Report,
        test_commands,
        test_results::CheckRun,
    },
    error::Result,
    evidence::{
        checks::Shell,
        furnish::Furnishing,
        proof::{Prover, Subject},
        protection::Protection,
    },
    id::{CommitId, TreeId},
    jobs::Supervisor,
    project::Site,
    workspace::{Repository, Snapshots},
};

struct Checked {
    results: Vec<CheckResult>,
    comparison: Comparison,
    /// The commit's files that the checks changed, from the top of the repository.
    rewritten: Vec<PathBuf>,
}

impl Checked {
    fn passed(&self) -> bool {
        failed_checks(&self.results, Some(&self.comparison)).is_empty()
    }
}

impl Branch<'_> {
    /// Runs the setup and every step's checks `at` this commit. A stop leaves no record of them.
    ///
    /// Checks that pass but rewrite files of the commit, as a generator does, have passed on other
    /// files than the branch has. So those files are committed, if the checks pass on them too.
    pub fn check(&self, at: &CommitId) -> Result<()> {
        let base = self.base_to_compare_with()?;
        let Some(mut checked) = self.run_checks(at, base.as_ref())? else { return Ok(()) };
        let (mut commit, mut refused) = (at.clone(), Vec::new());
        let rewritten = std::mem::take(&mut checked.rewritten);
        if checked.passed() && !rewritten.is_empty() {
            let protection = Protection::new(&self.run.template, self.area()?)?;
            refused =
                protection.violations(rewritten.iter().map(PathBuf::as_path), &BTreeMap::new());
            if refused.is_empty() {
                let update = self.commit_rewritten(at, &rewritten)?;
                let Some(again) = self.run_checks(&update, base.as_ref())? else { return Ok(()) };
                checked = again;
                if checked.passed() {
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
        let (job, results, comparison) =
            (self.supervisor.id, checked.results, Some(checked.comparison));
        self.record(RunEntry::Checked(FinalChecks { job, commit, results, comparison, refused }))
    }

    /// The files that the run began with. `None` if it has no tests, or is not to compare them.
    fn base_to_compare_with(&self) -> Result<Option<TreeId>> {
        let (history, tasks) = self.supervisor.store.read(|db| {
            let history = db.run_history(self.run)?;
            let tasks = db.step_tasks(self.run, &history)?;
            Ok((history, tasks))
        })?;
        let mut comparisons = tasks.iter().flatten().filter_map(|task| task.comparison());
        let has_tests = comparisons.any(Comparison::has_tests)
            || self.run.workplan.checks().iter().any(|check| test_commands::runs_tests(check));
        let Some(base) = history.base().filter(|_| has_tests && self.run.template.baseline) else {
            return Ok(None);
        };
        let snapshots = Snapshots::open(self.supervisor.store.dir.root())?;
        let root = self.check_out(base, &snapshots)?.root;
        Ok(snapshots.take(&root, None).ok().map(|taken| taken.snapshot.tree))
    }

    /// `None` after a stop.
    fn run_checks(&self, at: &CommitId, base: Option<&TreeId>) -> Result<Option<Checked>> {
        let Supervisor { store, .. } = self.supervisor;
        let (snapshots, leash) = (Snapshots::open(store.dir.root())?, self.supervisor.leash());
        let (worktree, checks) = (&self.worktree_at(at)?, &self.run.workplan.checks());
        let site = Site::in_worktree(worktree, &self.run.cwd);
        let shell = Shell { supervisor: self.supervisor, site, spec: &self.run.template };
        let (setup, mut report) = (self.run.setup.as_deref(), Report::default());
        let setup = Furnishing { shell: &shell, worktree, setup, checks }.run(
            &mut report,
            || self.check_out(at, &snapshots).map(drop),
            |script, log, _| shell.run(script, log),
        )?;
        let ours = Repository::around(&worktree.root, "Run it again.")?;
        let by_setup = ours.edited_since(at, &leash)?;
        let subject = base.and_then(|base| {
            let work = snapshots.take(&worktree.root, None).ok()?.snapshot;
            Some(self.subject(&worktree.root, base, work, report))
        });

        let prover = Prover { shell, subject, attempt: 0, trusts_cache: true };
        let Some((runs, comparison)) = self.prove(&prover, checks) else { return Ok(None) };
        let results = setup.into_iter().chain(runs.into_iter().map(|run| run.result)).collect();
        let mut rewritten = ours.edited_since(at, &leash)?;
        rewritten.retain(|path| !by_setup.contains(path));
        Ok(Some(Checked { results, comparison, rewritten }))
    }

    fn subject(&self, root: &Path, base: &TreeId, work: Snapshot, report: Report) -> Subject {
        let (base, setup) = (base.clone(), self.run.setup.clone());
        Subject {
            root: root.into(),
            base,
            work,
            setup,
            warnings: report.warnings,
            ..Subject::default()
        }
    }

    /// `None` after a stop.
    fn prove(&self, prover: &Prover, checks: &[String]) -> Option<(Vec<CheckRun>, Comparison)> {
        let run_all = || -> Option<Vec<CheckRun>> {
            let log = |position| self.supervisor.files.check_log(0, position);
            (0..).zip(checks).map(|(at, script)| prover.shell.check(script, log(at))).collect()
        };
        let mut runs = run_all()?;
        let mut findings = prover.compare(&runs, None)?;
        if !findings.flaky_checks.is_empty() {
            runs = run_all()?;
            findings = prover.compare(&runs, Some(findings))?;
        }
        Some((runs, findings.comparison))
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
