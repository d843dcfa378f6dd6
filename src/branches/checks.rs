//! Runs `setup` and the checks on a clean checkout of a commit.

use std::path::PathBuf;

use super::Checkout;
use crate::{
    domain::{
        delivery::Worktree,
        proposal::Verification,
        task::{Report, Spec},
    },
    error::{Code, Result},
    evidence::proof::Subject,
    id::{CommitId, TreeId},
    jobs::Supervisor,
    project::Site,
    runner::{
        Compared, Halt, Need, Question, Runner, again_if_flaky, check_all, remote::Remover,
        unless_stopped,
    },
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

    /// Checks the commit `at`, and compares its tests with the files `base`. `None` after a stop.
    pub fn check(
        &self,
        at: &CommitId,
        base: Option<&TreeId>,
        spec: &Spec,
        setup: Option<&str>,
    ) -> Result<Option<Checked>> {
        let worktree = Worktree { setup: setup.map(String::from), ..self.worktree_at(at)? };
        let checked = unless_stopped(self.check_in(&worktree, at, base, spec));
        if spec.runner.is_some() {
            Remover::of(self.supervisor).remove_all_of(self.supervisor.id)?;
        }
        checked
    }

    fn check_in(
        &self,
        worktree: &Worktree,
        at: &CommitId,
        base: Option<&TreeId>,
        spec: &Spec,
    ) -> Result<Checked, Halt> {
        let (supervisor, site) = (self.supervisor, Site::in_worktree(worktree, self.cwd));
        let (snapshots, leash) =
            (Snapshots::open(supervisor.store.dir.root())?, supervisor.leash());
        let report = &mut Report::default();
        let need = Need { supervisor, site, spec, owner: supervisor.id, runs_worker: false };
        let mut runner = need.open(report, &mut |_| {})?;
        let set_up = runner.furnish(&|| self.check_out(at, &snapshots).map(drop), report)?;
        let ours = Repository::around(&worktree.root, "Run it again.")?;
        let by_setup = ours.edited_since(at, &leash)?;
        let subject = base.and_then(|base| {
            Some(Subject {
                root: worktree.root.clone(),
                base: base.clone(),
                work: snapshots.take(&worktree.root, None).ok()?.snapshot,
                setup: worktree.setup.clone(),
                warnings: report.warnings.clone(),
                ..Subject::default()
            })
        });

        let question = Question { subject, trusts_cache: true };
        let Compared { runs, findings } =
            self.check_and_compare(&mut *runner, &question, &spec.checks)?;
        runner.collect_files(report)?;
        let results = set_up.into_iter().chain(runs.into_iter().map(|run| run.result)).collect();
        let mut rewritten = ours.edited_since(at, &leash)?;
        rewritten.retain(|path| !by_setup.contains(path));
        let verification = Verification { results, comparison: findings.comparison };
        Ok(Checked { verification, rewritten })
    }

    fn check_and_compare(
        &self,
        runner: &mut dyn Runner,
        question: &Question,
        checks: &[String],
    ) -> Result<Compared, Halt> {
        let Supervisor { files, settings, .. } = self.supervisor;
        let compared = again_if_flaky(|earlier| {
            let runs = check_all(runner, checks, files)?;
            Ok(Compared { findings: runner.compare(question.clone(), &runs, earlier)?, runs })
        })?;
        compared.findings.save_details(&files.tests(0), &settings.secrets);
        Ok(compared)
    }

    /// Checks a commit that is to be offered as it is, and compares its tests with `base`.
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
