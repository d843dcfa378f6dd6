//! `cargo nextest`.

use super::{
    console::{Reader, totals_in},
    tally::Tally,
};
use crate::domain::test_results::TestOutcome;

#[derive(Default)]
pub struct Nextest {
    /// After its summary it repeats some results.
    is_summing_up: bool,
}

impl Reader for Nextest {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let line = line.trim_start();
        if line.starts_with("Starting ") && line.contains(" across ") {
            self.is_summing_up = false;
        }
        let Some((status, rest)) = line.split_once(" [") else { return };
        let Some((_seconds, rest)) = rest.split_once("] ") else { return };
        if status == "Summary"
            && let Some((ran, summary)) = rest.split_once(" run: ")
        {
            // As in `2/3 tests run`.
            tally.stopped_early |= ran.contains('/');
            tally.end_run(totals_in(summary));
            self.is_summing_up = true;
            return;
        }
        let name = match rest.split_once(") ") {
            Some((progress, name)) if progress.starts_with('(') => name,
            _ => rest,
        };
        let name = name.replacen(' ', "::", 1);
        let is_failure = |word: &str| {
            ["FAIL", "TIMEOUT", "TMT", "ABORT", "SIG"].iter().any(|sign| word.contains(sign))
        };
        match status.rsplit(' ').next() {
            // A test that fails may yet pass when it is tried again.
            Some(word) if self.is_summing_up && is_failure(word) => {
                tally.listed_failure(&name);
            }
            Some("PASS" | "LEAK") if !self.is_summing_up => tally.test(&name, TestOutcome::Passed),
            Some("SKIP") if !self.is_summing_up => tally.test(&name, TestOutcome::Skipped),
            _ => {}
        }
    }
}
