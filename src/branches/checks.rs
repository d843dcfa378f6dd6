//! Runs `setup` and the checks on a clean checkout of a commit.

use std::path::PathBuf;

use super::Checkout;
use crate::{
    domain::{
        proof::Comparison,
        proposal::Verification,
        task::{Report, Spec},
        test_results::CheckRun,
    },
    error::{Code, Result},
    evidence::{
        checks::Shell,
        furnish::Furnishing,
        proof::{Prover, Subject},
    },
    id::{CommitId, TreeId},
    jobs::Supervisor,
    project::Site,
    workspace::{Repository, Snapshots},
};

pub struct Checked {
    pub verification: Verification,
    /// The commit's files that the checks changed, from the top of the repository.
    pub rewritten: Vec<PathBuf>,
}

impl Checkout<'_> {
    /// A commit's files, for tests to be compared with. `None` if no snapshot can hold them.
    pub fn snapshot_of(&self, commit: &CommitId) -> Result<Option<TreeId>> {
        let snapshots = Snapshots::open(self.supervisor.store.dir.root())?;
        let root = self.check_out(commit, &snapshots)?.root;
        Ok(snapshots.take(&root, None).ok().map(|taken| taken.snapshot.tree))
    }

    /// `None` after a stop.
    pub fn check(
        &self,
        at: &CommitId,
        base: Option<&TreeId>,
        spec: &Spec,
        setup: Option<&str>,
    ) -> Result<Option<Checked>> {
        let Supervisor { store, .. } = self.supervisor;
        let (snapshots, leash) = (Snapshots::open(store.dir.root())?, self.supervisor.leash());
        let worktree = &self.worktree_at(at)?;
        let site = Site::in_worktree(worktree, self.cwd);
        let (shell, mut report) =
            (Shell { supervisor: self.supervisor, site, spec }, Report::default());
        let set_up = Furnishing { shell: &shell, worktree, setup, checks: &spec.checks }.run(
            &mut report,
            || self.check_out(at, &snapshots).map(drop),
            |script, log, _| shell.run(script, log),
        )?;
        let ours = Repository::around(&worktree.root, "Run it again.")?;
        let by_setup = ours.edited_since(at, &leash)?;
        let subject = base.and_then(|base| {
            Some(Subject {
                root: worktree.root.clone(),
                base: base.clone(),
                work: snapshots.take(&worktree.root, None).ok()?.snapshot,
                setup: setup.map(String::from),
                warnings: report.warnings,
                ..Subject::default()
            })
        });

        let prover = Prover { shell, subject, attempt: 0, trusts_cache: true };
        let Some((runs, comparison)) = self.prove(&prover, &spec.checks) else { return Ok(None) };
        let results = set_up.into_iter().chain(runs.into_iter().map(|run| run.result)).collect();
        let mut rewritten = ours.edited_since(at, &leash)?;
        rewritten.retain(|path| !by_setup.contains(path));
        Ok(Some(Checked { verification: Verification { results, comparison }, rewritten }))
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

    /// The same for a commit that is to be offered as it is, with its tests compared with `base`.
    pub fn verify(
        &self,
        at: &CommitId,
        base: &CommitId,
        spec: &Spec,
        setup: Option<&str>,
    ) -> Result<Verification> {
        let base = if spec.baseline { self.snapshot_of(base)? } else { None };
        let checked = self.check(at, base.as_ref(), spec, setup)?;
        let stopped = || Code::Unavailable.error("the checks were stopped", "Try again.");
        Ok(checked.ok_or_else(stopped)?.verification)
    }
}
