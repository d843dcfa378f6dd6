//! `cargo test`. Under `-q` it names only the failures.

use super::{
    console::{Reader, numbered_words, totals_in},
    tally::Tally,
};
use crate::domain::test_results::{Counts, TestOutcome};

#[derive(Default)]
pub struct Libtest {
    is_in_list_of_failures: bool,
    announced: u64,
    finished: u64,
    /// Cargo stops at the first target that fails, unless it sums up the failed ones at the end.
    may_have_stopped: bool,
    has_build_errors: bool,
}

impl Reader for Libtest {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if self.is_in_list_of_failures
            && let Some(name) = line.strip_prefix("    ")
        {
            tally.listed_failure(plain_name(name));
            return;
        }
        self.is_in_list_of_failures = line == "failures:";
        if let Some((_, summary)) =
            line.strip_prefix("test result: ").and_then(|r| r.split_once('.'))
        {
            let totals = totals_in(summary);
            let measured = numbered_words(summary).find(|(_, word)| *word == "measured");
            let count = totals.total().saturating_add(measured.map_or(0, |(count, _)| count));
            self.finished = self.finished.saturating_add(count);
            tally.end_run(totals);
        } else if let Some((name, result)) =
            line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "))
        {
            match result.split([',', ' ']).next() {
                Some("ok") => tally.test(plain_name(name), TestOutcome::Passed),
                Some("FAILED") => tally.test(plain_name(name), TestOutcome::Failed),
                Some("ignored") => tally.test(plain_name(name), TestOutcome::Skipped),
                _ => {}
            }
        } else if let Some((count, "test" | "tests")) =
            line.strip_prefix("running ").and_then(|rest| numbered_words(rest).next())
        {
            self.announced = self.announced.saturating_add(count);
        } else if let Some(error) = line.strip_prefix("error: ") {
            self.read_error(error);
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        if tally.runs == 0 && (self.announced > 0 || self.has_build_errors) {
            tally.did_not_build = self.announced == 0;
            tally.end_run(Counts::default());
        }
        tally.stopped_early = self.may_have_stopped || self.announced > self.finished;
    }
}

impl Libtest {
    fn read_error(&mut self, error: &str) {
        if error.starts_with("test failed, to rerun pass") {
            self.may_have_stopped = true;
        } else if error.ends_with(" target failed:") || error.ends_with(" targets failed:") {
            self.may_have_stopped = false;
        } else if error.starts_with("could not compile") {
            self.has_build_errors = true;
        }
    }
}

/// A doc test's name has its line, which any edit above it would change.
fn plain_name(name: &str) -> &str {
    let name = name.split(" (line ").next().unwrap_or(name);
    name.trim_end().trim_end_matches(" - should panic").trim_end_matches(" -")
}
