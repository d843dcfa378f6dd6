//! Reads a check's output line by line, as each runner would have meant it.

use super::{go, jest, libtest, nextest, node, pytest, tally::Tally, unittest, vitest};
use crate::domain::test_results::Counts;

/// Follows one runner's output. It gets every line, also those of other programs.
pub trait Reader {
    fn read(&mut self, line: &str, tally: &mut Tally);

    fn finish(&mut self, _tally: &mut Tally) {}
}

#[derive(Default)]
pub struct Console {
    /// Apart from the others, since its own report mostly replaces it.
    pytest: Tally,
    others: Vec<(Box<dyn Reader>, Tally)>,
}

pub struct Printed {
    pub pytest: Tally,
    pub others: Vec<Tally>,
}

impl Console {
    pub fn new() -> Self {
        let readers: [Box<dyn Reader>; _] = [
            Box::<unittest::Unittest>::default(),
            Box::<libtest::Libtest>::default(),
            Box::<nextest::Nextest>::default(),
            Box::<go::Go>::default(),
            Box::<jest::Jest>::default(),
            Box::<vitest::Vitest>::default(),
            Box::<node::Tap>::default(),
            Box::<node::Spec>::default(),
        ];
        let others = readers.into_iter().map(|reader| (reader, Tally::default())).collect();
        Self { pytest: Tally::default(), others }
    }

    pub fn read(&mut self, line: &str) {
        let line = without_package_label(line.trim_end());
        pytest::read(line, &mut self.pytest);
        for (reader, tally) in &mut self.others {
            reader.read(line, tally);
        }
    }

    pub fn pytest_runs(&self) -> usize {
        self.pytest.runs
    }

    pub fn finish(self) -> Printed {
        let mut others = Vec::new();
        for (mut reader, mut tally) in self.others {
            reader.finish(&mut tally);
            if tally.runs > 0 {
                others.push(tally);
            }
        }
        Printed { pytest: self.pytest, others }
    }
}

/// Notes a demand for coverage that was missed, and a tool that gave up on further packages.
pub fn read_remark(line: &str, remarks: &mut Tally) {
    let of_coverage = ["FAIL Required test coverage", "Coverage failure", "ERROR: Coverage for "];
    if of_coverage.iter().any(|start| line.starts_with(start))
        || (line.starts_with("Jest: ") && line.contains("threshold"))
    {
        remarks.other_failure("the demand for coverage");
    }
    let line = line.trim_start_matches(['[', ' ', '\u{2009}']);
    remarks.stopped_early |= line.starts_with("ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL")
        || line.starts_with("ERROR] After correcting the problems, you can resume");
}

/// In a workspace, pnpm puts `packages/a test: ` before each line, and Turborepo `a:test: `.
fn without_package_label(line: &str) -> &str {
    let Some((label, rest)) = line.split_once("test: ") else { return line };
    let Some(package) = label.strip_suffix([' ', ':']) else { return line };
    // Not the mark in `✖ test: adds`, which is the result of a test with that title.
    let is_name = package == "." || package.contains(char::is_alphanumeric);
    if is_name && !package.contains(' ') { rest } else { line }
}

/// The numbers in a summary such as `2 passed, 1 failed`, each with the word after it.
pub fn numbered_words(summary: &str) -> impl Iterator<Item = (u64, &str)> {
    summary.split([',', ';', '|']).filter_map(|part| {
        let mut words = part.split_whitespace();
        Some((words.next()?.parse().ok()?, words.next()?))
    })
}

/// The totals in such a summary, in any runner's words.
pub fn totals_in(summary: &str) -> Counts {
    let mut totals = Counts::default();
    for (number, word) in numbered_words(summary) {
        let count = match word {
            "passed" | "xpassed" => &mut totals.passed,
            "failed" | "timed" | "exec" => &mut totals.failed,
            "skipped" | "ignored" | "xfailed" | "todo" | "expected" => &mut totals.skipped,
            _ => continue,
        };
        *count = count.saturating_add(number);
    }
    totals
}

/// The titles of the groups around a line, where deeper lines are indented further.
#[derive(Default)]
pub struct Nesting(Vec<(usize, String)>);

impl Nesting {
    const DEEPEST: usize = 50;

    /// Leaves the groups that a line of this indent is not in. Returns the outermost's title.
    pub fn leave(&mut self, indent: usize) -> Option<String> {
        let kept = self.0.partition_point(|(depth, _)| *depth < indent);
        self.0.drain(kept..).next().map(|(_, title)| title)
    }

    pub fn enter(&mut self, indent: usize, title: &str) {
        self.leave(indent);
        if self.0.len() < Self::DEEPEST {
            self.0.push((indent, title.into()));
        }
    }

    pub fn name(&self, title: &str) -> String {
        let titles: Vec<&str> = self.0.iter().map(|(_, title)| &**title).chain([title]).collect();
        titles.join(" > ")
    }
}

/// A line's indent, and the rest of it.
pub fn indented(line: &str) -> (usize, &str) {
    let content = line.trim_start_matches(' ');
    (line.len() - content.len(), content)
}
