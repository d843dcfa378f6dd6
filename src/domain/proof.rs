//! How far the checks prove a piece of work, and what was learned about its tests.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{evidence::CheckResult, named_enum, stored_enum, test_results::Counts};
use crate::text::markdown::Markdown;

named_enum! {
    pub enum Proof {
        /// The checks pass, and nothing that we saw speaks against it.
        Passed,
        Doubtful,
        /// The only failures are tests that failed on the base too.
        NoWorse,
        Failed,
        /// There are no checks, or they have not run on these files.
        None,
    }
}

impl Proof {
    /// For checks that have all run. The `comparison` is absent if they were stopped before it.
    pub fn of(results: &[CheckResult], comparison: Option<&Comparison>) -> Self {
        let failed: Vec<&CheckResult> = results.iter().filter(|result| !result.passed()).collect();
        if !failed.is_empty() {
            let is_old = |check: &&CheckResult| comparison.is_some_and(|it| it.is_no_worse(check));
            return if failed.iter().all(is_old) { Self::NoWorse } else { Self::Failed };
        }
        match comparison {
            _ if results.is_empty() => Self::None,
            None => Self::None,
            Some(found) if found.doubts.is_empty() => Self::Passed,
            Some(_) => Self::Doubtful,
        }
    }
}

stored_enum! {
    pub enum DoubtKind {
        TestsRemoved, TestsSkipped, PassOnlyAsEdited, ExamplesEdited, FailuresIgnored, NoTests,
        StoppedEarly, UnreadableReport, Flaky, RunnerAltered, DependenciesEdited, IgnoredFiles,
        OutsideCode, NotCompared,
    }
}

pub fn names(kinds: &[DoubtKind]) -> String {
    kinds.iter().map(DoubtKind::to_string).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub message: String,
}

stored_enum! {
    /// In the order in which a reader needs them.
    pub enum TestList {
        Broken, Failing, StillFailing, PassOnlyAsEdited, Removed, NewlySkipped, Flaky, Fixed, Added,
        AddedPassingBefore,
    }
}

impl TestList {
    pub fn words(self) -> String {
        self.to_string().replace('_', " ")
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Broken => "Tests that passed before, and fail now",
            Self::Failing => "Tests that fail, and are new or could not be compared",
            Self::StillFailing => "Tests that failed before, and still do",
            Self::PassOnlyAsEdited => "Tests that fail once the original tests are put back",
            Self::Removed => "Tests that are gone",
            Self::NewlySkipped => "Tests that no longer run",
            Self::Flaky => "Tests that both failed and passed on the same files",
            Self::Fixed => "Tests that pass now, and fail on the old code",
            Self::Added => "New tests",
            Self::AddedPassingBefore => "New tests that pass on the old code too",
            Self::Unknown => "Tests that a later version has listed",
        }
    }
}

/// What one run of the checks showed, beyond their exit codes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    /// Absent unless every runner's tests could be counted.
    pub counts: Option<Counts>,
    /// None is empty.
    pub lists: BTreeMap<TestList, BTreeSet<String>>,
    /// How many names each list has lost by [`Self::shortened`].
    pub omitted: BTreeMap<TestList, usize>,
    pub doubts: Vec<Doubt>,
    /// What could not be found out, where that is no cause for doubt.
    pub notes: Vec<String>,
    /// The checks that fail only by tests that failed on the base too.
    pub no_worse: Vec<String>,
    /// The caller had said that such checks do not count against the work.
    pub allows_old_failures: bool,
    /// The checks that fail as they did when a reviewer overrode them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<String>,
    /// The checks that fail, and name every test that does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_by_name: Vec<String>,
    /// The checks that exit 0, and whose runner says that it ran no test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_tests: Vec<String>,
}

/// How many names of each list a record keeps. A file has them all.
const KEPT: usize = 100;

impl Comparison {
    pub fn add<'a>(&mut self, list: TestList, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            self.lists.entry(list).or_default().insert(name.clone());
        }
    }

    pub fn names(&self, list: TestList) -> impl Iterator<Item = &String> {
        self.lists.get(&list).into_iter().flatten()
    }

    pub fn len_of(&self, list: TestList) -> usize {
        self.names(list).count() + self.omitted.get(&list).unwrap_or(&0)
    }

    pub fn doubt(&mut self, kind: DoubtKind, message: String) {
        let doubt = Doubt { kind, message };
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    pub fn is_no_worse(&self, check: &CheckResult) -> bool {
        self.no_worse.contains(&check.command)
    }

    pub fn excuses(&self, check: &CheckResult) -> bool {
        (self.allows_old_failures && self.is_no_worse(check))
            || self.overridden.contains(&check.command)
    }

    /// Whether there is anything to say about tests.
    pub fn has_tests(&self) -> bool {
        self.counts.is_some() || !self.lists.is_empty() || !self.notes.is_empty()
    }

    pub fn shortened(mut self) -> Self {
        for (list, names) in &mut self.lists {
            if let Some(first_lost) = names.iter().nth(KEPT).cloned() {
                *self.omitted.entry(*list).or_default() += names.split_off(&first_lost).len();
            }
        }
        self
    }

    /// Adds a section for this list, unless it is empty.
    pub fn add_section(&self, text: &mut Markdown, list: TestList) {
        let more = self.omitted.get(&list).map(|count| format!("and {count} more"));
        text.list(list.title(), &Vec::from_iter(self.names(list).chain(&more)));
    }

    pub fn describe(&self) -> String {
        let mut text = Markdown::new(&match self.counts {
            Some(counts) => format!("Tests: {counts}."),
            None => "The tests could not be counted.".into(),
        });
        text.list("Doubts", &Vec::from_iter(self.doubts.iter().map(|doubt| &doubt.message)));
        text.list("Notes", &self.notes);
        for &list in self.lists.keys() {
            self.add_section(&mut text, list);
        }
        text.finish()
    }
}

/// A proof, with what it rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assessment {
    pub proof: Proof,
    pub comparison: Comparison,
}
