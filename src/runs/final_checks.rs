//! The last checks of a run, on a clean checkout of its branch.

use std::{collections::BTreeMap, path::PathBuf};

use super::{branch::Branch, state::RunState};
use crate::{
    branches::Checked,
    domain::{
        evidence::LISTED,
        proof::Comparison,
        proposal::Verification,
        run::{FinalChecks, RunEntry},
        task::Spec,
        test_commands,
    },
    error::Result,
    evidence::protection::Protection,
    id::{CommitId, TreeId},
    workspace::Repository,
};

impl Branch<'_> {
    /// Runs the setup, the steps' checks and the run's own `at` this commit. A stop leaves no
    /// record of them.
    pub fn check(&self, state: &RunState, at: &CommitId) -> Result<()> {
        let Some(checks) = self.check_until_settled(state, at)? else { return Ok(()) };
        // Passed checks finish the run for good, so they have to be of the branch as it now is.
        if !self.is_at(at)? {
            return Ok(());
        }
        if checks.commit != *at {
            self.checkout.repository()?.set_branch(&self.run.branch, &checks.commit)?;
        }
        self.record(&[RunEntry::Checked(checks)])
    }

    /// Checks that pass but rewrite files of the commit, as a generator does, have passed on other
    /// files than the branch has. So those files are committed, if the checks pass on them too.
    /// `None` after a stop.
    fn check_until_settled(&self, state: &RunState, at: &CommitId) -> Result<Option<FinalChecks>> {
        let mut spec = state.final_spec();
        spec.baseline &= self.has_tests(state, &spec);
        let spec = &spec;
        let base = self.base_to_compare_with(state, spec)?;
        let setup = self.run.setup.as_deref();
        let check = |commit: &CommitId| self.checkout.check(commit, base.as_ref(), spec, setup);
        let conclude = |commit: &CommitId, Verification { results, comparison }, refused| {
            let (job, commit) = (self.supervisor.id, commit.clone());
            Ok(Some(FinalChecks { job, commit, results, comparison: Some(comparison), refused }))
        };

        let Some(Checked { verification, rewritten }) = check(at)? else { return Ok(None) };
        if !verification.failed_checks().is_empty() || rewritten.is_empty() {
            return conclude(at, verification, Vec::new());
        }
        let protected = Protection::new(spec, self.checkout.area()?)?
            .violations(rewritten.iter().map(PathBuf::as_path), &BTreeMap::new());
        if !protected.is_empty() {
            return conclude(at, verification, protected);
        }
        let update = self.commit_rewritten(at, &rewritten)?;
        let Some(Checked { verification, .. }) = check(&update)? else { return Ok(None) };
        if !verification.failed_checks().is_empty() {
            let refused = self.checkout.area()?.names(rewritten.iter().take(LISTED));
            return conclude(at, verification, refused);
        }
        conclude(&update, verification, Vec::new())
    }

    /// The files that the run began with. `None` if it has no tests, or is not to compare them.
    pub(super) fn base_to_compare_with(
        &self,
        state: &RunState,
        spec: &Spec,
    ) -> Result<Option<TreeId>> {
        match state.history.base() {
            Some(base) if spec.baseline && self.has_tests(state, spec) => {
                self.checkout.snapshot_of(base)
            }
            _ => Ok(None),
        }
    }

    fn has_tests(&self, state: &RunState, spec: &Spec) -> bool {
        let mut comparisons = state.tasks().filter_map(|task| task.comparison());
        // No step has shown whether a check of the run's own runs tests.
        comparisons.any(Comparison::has_tests)
            || !self.run.template.checks.is_empty()
            || spec.checks.iter().any(|check| test_commands::runs_tests(check))
    }

    /// From the run's worktree, as the checks have just left it.
    fn commit_rewritten(&self, parent: &CommitId, files: &[PathBuf]) -> Result<CommitId> {
        let leash = self.supervisor.leash();
        let message = format!("Update what the checks generate\n\nFrom plan {}.\n", self.run.plan);
        let ours = Repository::around(&self.checkout.root, "Run it again.")?;
        ours.commit_files(files, parent, &message, &self.supervisor.files.dir, &leash)
    }
}
