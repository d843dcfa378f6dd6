//! Vitest. It names the tests that pass only under `--reporter=verbose`.

use super::{
    console::{Reader, numbered_words, totals_in},
    tally::Tally,
};
use crate::domain::test_results::{Counts, TestOutcome};

#[derive(Default)]
pub struct Vitest {
    /// Errors that it caught outside any test.
    errors: u64,
}

impl Reader for Vitest {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let content = line.trim_start();
        if let Some(name) = line.strip_prefix(" FAIL  ") {
            match name.strip_suffix(" ]").and_then(|name| name.rsplit_once(" [ ")) {
                Some((file, _)) if !file.contains(" > ") => tally.unloaded(file),
                _ => drop(tally.listed_failure(name)),
            }
        } else if let Some(summary) = content.strip_prefix("Test Files  ") {
            // As in `1 failed (3)`.
            let files = summary.rsplit_once('(').and_then(|(_, all)| all.strip_suffix(')'));
            let files = files.and_then(|count| count.parse().ok()).unwrap_or(0);
            tally.stopped_early |= totals_in(summary).total() < files;
        } else if let Some(summary) = content.strip_prefix("Tests  ")
            && (summary.ends_with(')') || summary == "no tests")
        {
            tally.end_run(totals_in(summary));
        } else if let Some(summary) = content.strip_prefix("Errors  ") {
            self.errors = numbered_words(summary).next().map_or(self.errors, |(count, _)| count);
        } else if let Some((name, outcome)) = verbose_result(line) {
            tally.test(name, outcome);
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.errors > 0 && tally.runs > 0 {
            tally.end_run(Counts { failed: self.errors, ..Counts::default() });
        }
    }
}

/// As in ` ✓ a.test.js > shop > adds 5ms`. Failures are listed afterwards.
fn verbose_result(line: &str) -> Option<(&str, TestOutcome)> {
    let (mark, name) = line.strip_prefix(' ')?.split_once(' ')?;
    let outcome = match mark {
        "✓" => TestOutcome::Passed,
        "↓" | "□" => TestOutcome::Skipped,
        _ => return None,
    };
    let is_time = |word: &str| word.strip_suffix("ms").is_some_and(|n| n.parse::<u64>().is_ok());
    let name = match name.rsplit_once(' ') {
        Some((name, time)) if outcome == TestOutcome::Passed && is_time(time) => name,
        _ => name,
    };
    name.contains(" > ").then_some((name, outcome))
}
