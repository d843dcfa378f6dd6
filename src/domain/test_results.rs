//! What the test runners said in one run of one check.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::AddAssign,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::evidence::CheckResult;

/// One run of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub result: CheckResult,
    pub tests: TestResults,
    /// Whatever it wrote is dated later.
    pub started_at: Timestamp,
}

impl CheckRun {
    /// Whether it failed, and its output names every test that did.
    pub fn fails_by_name(&self) -> bool {
        let Self { result, tests, .. } = self;
        let has_failed_by_itself = result.exit_code.is_some_and(|code| code != 0);
        let hides_some = tests.unnamed.failed > 0 || tests.has_gaps || tests.did_not_build;
        has_failed_by_itself && tests.has_failures() && !hides_some
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    /// Also a test that is expected to fail, or is yet to be written.
    Skipped,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Counts {
    pub fn of(outcomes: impl IntoIterator<Item = TestOutcome>) -> Self {
        let mut counts = Self::default();
        for outcome in outcomes {
            match outcome {
                TestOutcome::Passed => counts.passed += 1,
                TestOutcome::Failed => counts.failed += 1,
                TestOutcome::Skipped => counts.skipped += 1,
            }
        }
        counts
    }

    pub fn ran(self) -> u64 {
        self.passed.saturating_add(self.failed)
    }

    pub fn total(self) -> u64 {
        self.ran().saturating_add(self.skipped)
    }

    pub fn beyond(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_sub(other.passed),
            failed: self.failed.saturating_sub(other.failed),
            skipped: self.skipped.saturating_sub(other.skipped),
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResults {
    /// Some runner has spoken, if only to say that it found no tests.
    pub is_reported: bool,
    /// Tests of one name are told apart as `name`, `name #2` and so on.
    pub named: BTreeMap<String, TestOutcome>,
    /// The tests that a runner only counted.
    pub unnamed: Counts,
    /// The files, classes and packages whose tests could not start. Each is one failure.
    pub unloaded: BTreeSet<String>,
    /// What else has failed: subtests, a demand for coverage, or which of several namesakes.
    pub other_failures: BTreeSet<String>,
    /// The whole project did not compile.
    pub did_not_build: bool,
    /// The runner left tests undone, as many do after a failure.
    pub stopped_early: bool,
    /// Some tests were neither named nor counted, as when a pipe cuts the output.
    pub has_gaps: bool,
    /// Why a report could not be read. Nothing else is then known.
    pub unreadable: Option<String>,
}

impl TestResults {
    pub fn unknown(reason: String) -> Self {
        Self { unreadable: Some(reason), ..Self::default() }
    }

    pub fn counts(&self) -> Option<Counts> {
        if !self.is_reported || self.has_gaps || self.did_not_build {
            return None;
        }
        let mut counts = Counts::of(self.named.values().copied());
        counts += self.unnamed;
        counts += Counts { failed: self.unloaded.len() as u64, ..Counts::default() };
        Some(counts)
    }

    /// Whether every test was at least counted.
    pub fn is_whole(&self) -> bool {
        self.is_reported && !self.has_gaps && !self.did_not_build && !self.stopped_early
    }

    /// Whether a test that is not named here does not exist.
    pub fn names_every_test(&self) -> bool {
        self.is_whole() && self.unnamed.total() == 0
    }

    pub fn with_outcome(&self, wanted: TestOutcome) -> impl Iterator<Item = &String> {
        self.named.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(name, _)| name)
    }

    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.with_outcome(TestOutcome::Failed).chain(&self.unloaded)
    }

    pub fn has_failures(&self) -> bool {
        self.unnamed.failed > 0 || self.failures().next().is_some()
    }

    /// Whether this very name is among the [`Self::failures`].
    pub fn fails(&self, name: &str) -> bool {
        self.named.get(name) == Some(&TestOutcome::Failed) || self.unloaded.contains(name)
    }

    /// Whether the test, if it exists here, could not even start.
    pub fn cannot_load(&self, name: &str) -> bool {
        self.did_not_build || units_of(name).any(|unit| self.unloaded.contains(unit))
    }

    /// Whether the runner said that the test passed, or that all passed but some others.
    pub fn passes(&self, name: &str) -> bool {
        match self.named.get(name) {
            Some(outcome) => *outcome == TestOutcome::Passed,
            None if self.fails(name) || self.cannot_load(name) => false,
            None => self.is_whole() && self.unnamed.passed > 0 && self.unnamed.failed == 0,
        }
    }

    /// Whether it names any test of this file, class or package.
    pub fn has_tests_in(&self, unit: &str) -> bool {
        let later = self.named.range(unit.to_owned()..).map(|(name, _)| name);
        later
            .take_while(|name| name.starts_with(unit))
            .any(|name| units_of(name).any(|u| u == unit))
    }
}

/// The starts of a test's name that may be its file, its class or its package.
fn units_of(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices([':', '.', ' ']).map(|(at, _)| &name[..at])
}

/// A test's own name, without its place and its parameters. It stays the same when the test moves.
pub fn own_name(name: &str) -> &str {
    let name = match name.rsplit_once(" #") {
        Some((first, number)) if number.parse::<u32>().is_ok() => first,
        _ => name,
    };
    let name = name.split_once(".py::").map_or(name, |(_, in_file)| in_file);
    // pytest, and JUnit's runners.
    if let Some((test, _)) = name.split_once('[')
        && name.ends_with(']')
        && !test.contains(' ')
    {
        return test.rsplit([':', '.']).next().unwrap_or(test);
    }
    if let Some((_, title)) = name.rsplit_once(" > ") {
        return title;
    }
    // Rust's doc tests.
    if let Some((_, item)) = name.split_once(".rs - ") {
        return item.rsplit("::").next().unwrap_or(item);
    }
    // Go's, whose subtests follow a slash.
    for kind in [".Test", ".Example", ".Fuzz"] {
        if let Some(at) = name.find(kind)
            && let Some((test, _)) = name[at + 1..].split_once('/')
            && !test.contains('.')
        {
            return test;
        }
    }
    if name.contains(' ') { name } else { name.rsplit([':', '.']).next().unwrap_or(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tests_own_name_leaves_out_its_place_and_its_parameters() {
        for (name, own) in [
            ("tests/test_a.py::Shop::test_tax[a.b::c - d]", "test_tax"),
            ("tests/test_商店 x.py::test_tax", "test_tax"),
            ("tests.test_a.Shop.test_tax", "test_tax"),
            ("shop::tests::tax #2", "tax"),
            ("src/lib.rs - shop::total", "total"),
            ("example.com/shop.TestTax/1.5_percent", "TestTax"),
            ("example.com/shop.TestTax", "TestTax"),
            ("a.test.js > shop > adds [1, 2]", "adds [1, 2]"),
            ("rounds 1.5 up", "rounds 1.5 up"),
        ] {
            assert_eq!(own_name(name), own);
        }
    }

    #[test]
    fn a_file_that_does_not_load_covers_only_its_own_tests() {
        let unloaded = ["tests/test_a.py".into(), "example.com/shop".into()].into();
        let results = TestResults { unloaded, ..TestResults::default() };
        assert!(results.cannot_load("tests/test_a.py::test_tax"));
        assert!(results.cannot_load("example.com/shop.TestTax"));
        assert!(!results.cannot_load("tests/test_ab.py::test_tax"));
        assert!(!results.cannot_load("example.com/shop/cart.TestTax"));
    }
}
