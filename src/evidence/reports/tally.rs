//! Gathers what one runner says, in bounded memory.

use std::{collections::BTreeSet, mem};

use crate::{
    domain::test_results::{Counts, TestOutcome, TestResults},
    text,
};

const MOST_TESTS: usize = 500_000;
const MOST_BYTES: usize = 64 << 20;
const LONGEST_NAME: usize = 1000;

#[derive(Default)]
pub struct Tally {
    /// In the order in which they were reported.
    tests: Vec<(String, TestOutcome)>,
    /// From a list of failures, which may repeat some of `tests`.
    listed_failures: BTreeSet<String>,
    unloaded: BTreeSet<String>,
    other_failures: BTreeSet<String>,
    totals: Counts,
    /// How many runs have ended. Without one, lines only happened to look like this runner's.
    pub runs: usize,
    pub did_not_build: bool,
    pub stopped_early: bool,
    pub has_gaps: bool,
    names: usize,
    bytes: usize,
}

impl Tally {
    pub fn test(&mut self, name: &str, outcome: TestOutcome) {
        if let Some(name) = self.admit(name) {
            self.tests.push((name, outcome));
        }
    }

    /// False if it was listed before.
    pub fn listed_failure(&mut self, name: &str) -> bool {
        self.admit(name).is_some_and(|name| self.listed_failures.insert(name))
    }

    pub fn unloaded(&mut self, unit: &str) {
        if let Some(unit) = self.admit(unit) {
            self.unloaded.insert(unit);
        }
    }

    pub fn other_failure(&mut self, what: &str) {
        if let Some(what) = self.admit(what) {
            self.other_failures.insert(what);
        }
    }

    /// Takes from another account of the same run what is not about single tests.
    pub fn add_remarks_of(&mut self, mut other: Self) {
        self.stopped_early |= other.stopped_early;
        self.other_failures.append(&mut other.other_failures);
    }

    /// `totals` are the runner's own, without what did not load.
    pub fn end_run(&mut self, totals: Counts) {
        self.totals += totals;
        self.runs += 1;
    }

    pub fn is_without_failures(&self) -> bool {
        self.listed_failures.is_empty() && self.unloaded.is_empty()
    }

    pub fn len(&self) -> usize {
        self.tests.len()
    }

    /// For a runner that names its package after the tests.
    pub fn prefix_from(&mut self, first: usize, prefix: &str) {
        for (name, _) in &mut self.tests[first..] {
            self.bytes += prefix.len();
            if self.bytes <= MOST_BYTES {
                name.insert_str(0, prefix);
            }
        }
    }

    /// Whether this may be another account of the same run, with no failure that `report` lacks.
    pub fn adds_nothing_to(&self, report: &Self) -> bool {
        report.runs > 0 && self.total() == report.total() && self.failures() <= report.failures()
    }

    fn total(&self) -> u64 {
        self.totals.total().max(self.tests.len() as u64)
    }

    /// Those of single tests, and of what did not load or build.
    fn failures(&self) -> u64 {
        let named = Counts::of(self.tests.iter().map(|(_, outcome)| *outcome)).failed;
        let of_tests = self.totals.failed.max(named).max(self.listed_failures.len() as u64);
        of_tests.saturating_add(self.unloaded.len() as u64 + u64::from(self.did_not_build))
    }

    pub fn is_full(&self) -> bool {
        self.names > MOST_TESTS || self.bytes > MOST_BYTES
    }

    fn admit(&mut self, name: &str) -> Option<String> {
        let name = if name.len() > LONGEST_NAME {
            format!("{} {:.12}", text::head(name, LONGEST_NAME), text::digest(name))
        } else {
            name.to_owned()
        };
        self.names += 1;
        self.bytes += name.len();
        if self.is_full() { None } else { Some(name) }
    }

    /// Adds a further tally's tests as those of later runs.
    pub fn append(&mut self, mut later: Self) {
        let failed = later.tests.iter().filter(|(_, outcome)| *outcome == TestOutcome::Failed);
        for (name, _) in failed {
            later.listed_failures.remove(name);
        }
        later.tests.extend(later.listed_failures.into_iter().map(|n| (n, TestOutcome::Failed)));
        let named = Counts::of(later.tests.iter().map(|(_, outcome)| *outcome));
        self.totals += named;
        self.totals += later.totals.beyond(named);

        self.names += later.names;
        self.bytes += later.bytes;
        if !self.is_full() {
            self.tests.append(&mut later.tests);
            self.unloaded.append(&mut later.unloaded);
            self.other_failures.append(&mut later.other_failures);
        }
        self.runs += later.runs;
        self.did_not_build |= later.did_not_build;
        self.stopped_early |= later.stopped_early;
        self.has_gaps |= later.has_gaps;
    }

    /// For a tally that others were appended to. `clean` makes a name fit to store and compare.
    pub fn into_results(self, clean: impl Fn(String) -> String) -> TestResults {
        if self.is_full() {
            let limits = "500,000 tests, or 64 MiB of their names";
            return TestResults::unknown(format!("it has more than {limits}"));
        }
        let named = Counts::of(self.tests.iter().map(|(_, outcome)| *outcome));
        let mut results = TestResults {
            is_reported: self.runs > 0,
            unnamed: self.totals.beyond(named),
            unloaded: self.unloaded.into_iter().map(&clean).collect(),
            other_failures: self.other_failures.into_iter().map(&clean).collect(),
            did_not_build: self.did_not_build,
            stopped_early: self.stopped_early,
            has_gaps: self.has_gaps,
            ..TestResults::default()
        };
        let mut tests: Vec<_> =
            self.tests.into_iter().map(|(name, it)| (clean(name), it)).collect();
        tests.sort_by(|(a, _), (b, _)| a.cmp(b));
        for namesakes in tests.chunk_by_mut(|(a, _), (b, _)| a == b) {
            add_namesakes(namesakes, &mut results);
        }
        results
    }
}

/// Nothing tells which of them is which in another run. So they are numbered by their outcomes, and
/// the place of each failure is noted, lest a new one pass for an old one.
fn add_namesakes(tests: &mut [(String, TestOutcome)], results: &mut TestResults) {
    let count = tests.len();
    for (number, (name, outcome)) in (1..).zip(&*tests) {
        if count > 1 && *outcome == TestOutcome::Failed {
            results.other_failures.insert(format!("{name} ({number} of {count})"));
        }
    }
    tests.sort_by_key(|(_, it)| (*it != TestOutcome::Failed, *it == TestOutcome::Skipped));
    for (number, (name, outcome)) in (1..).zip(tests) {
        let mut name = if number > 1 { format!("{name} #{number}") } else { mem::take(name) };
        while results.named.contains_key(&name) {
            name.push('\'');
        }
        results.named.insert(name, *outcome);
    }
}
