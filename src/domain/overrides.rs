//! What an approval's override covers, so that it holds when the same work is checked again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    evidence::CheckResult,
    proof::{Comparison, TestList},
    task::Task,
    test_results::CheckRun,
};
use crate::id::{JobId, StepId};

/// It covers the failures that the reviewer saw, and no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub chain: JobId,
    pub step: Option<StepId>,
    pub reason: String,
    /// The checks that failed.
    pub checks: Vec<String>,
    /// Those of them that named every test that failed.
    #[serde(default)]
    pub failing_by_name: Vec<String>,
    /// The tests that failed, as many as a record names, and how many there were.
    pub tests: BTreeSet<String>,
    pub test_count: usize,
    /// The protected paths that had changed.
    pub protected_paths: Vec<String>,
}

impl Override {
    /// A check that named its failures is not covered once it names none, as when it no longer
    /// builds or times out: any test may then be failing.
    fn covers(&self, run: &CheckRun) -> bool {
        let command = &run.result.command;
        self.checks.contains(command)
            && (run.fails_by_name() || !self.failing_by_name.contains(command))
    }
}

impl Task {
    /// That of its approval, after those that an earlier round of its chain was approved with.
    pub fn overrides(&self) -> Vec<Override> {
        let earlier = self.spec.overrides.iter().filter(|earlier| earlier.chain == self.chain);
        let own = self.override_of(self.checks(), self.comparison().cloned().unwrap_or_default());
        earlier.cloned().chain(own).collect()
    }

    /// Its approval's, for these results.
    pub fn override_of(&self, checks: &[CheckResult], found: Comparison) -> Option<Override> {
        let review = self.approval()?;
        let lists = [TestList::Broken, TestList::Failing, TestList::StillFailing];
        let failed = checks.iter().filter(|check| !check.passed());
        Some(Override {
            chain: self.chain,
            step: self.spec.origin.as_ref().and_then(|origin| origin.step.clone()),
            reason: review.override_reason.clone()?,
            checks: failed.map(|check| check.command.clone()).collect(),
            tests: lists.iter().flat_map(|&list| found.names(list)).cloned().collect(),
            test_count: lists.iter().map(|&list| found.len_of(list)).sum(),
            failing_by_name: found.failing_by_name,
            protected_paths: self.report.evidence.protected_changes.clone(),
        })
    }
}

impl Comparison {
    /// Notes how a check has failed, for a later override and against the earlier `overrides`.
    /// The lists have to be as a record keeps them, since an override has no other names.
    pub fn note_failure(&mut self, run: &CheckRun, runs_tests: bool, overrides: &[Override]) {
        if run.fails_by_name() {
            self.failing_by_name.push(run.result.command.clone());
        }
        let is_covered = overrides.iter().any(|given| given.covers(run));
        if is_covered && (!runs_tests || self.has_only_failures_of(overrides)) {
            self.overridden.push(run.result.command.clone());
        }
    }

    /// Whether every test that newly fails is one that a reviewer has seen fail, and overridden.
    fn has_only_failures_of(&self, overrides: &[Override]) -> bool {
        let lists = [TestList::Broken, TestList::Failing];
        let count: usize = lists.iter().map(|&list| self.len_of(list)).sum();
        let is_known = |name: &String| overrides.iter().any(|given| given.tests.contains(name));
        count <= overrides.iter().map(|given| given.test_count).sum()
            && lists.iter().flat_map(|&list| self.names(list)).all(is_known)
    }
}

pub fn is_overridden(check: &CheckResult, overrides: &[Override]) -> bool {
    !check.passed() && overrides.iter().any(|given| given.checks.contains(&check.command))
}
