//! `go test`: switching on the names of its tests, and reading them from text or from `-json`.

use std::{collections::BTreeSet, env, path::PathBuf};

use serde::Deserialize;

use super::{console::Reader, tally::Tally};
use crate::{
    domain::test_results::{Counts, TestOutcome},
    text,
};

/// `GOFLAGS`, with a flag that only `go test` knows. `-json` would also change `go list`.
pub fn flags() -> String {
    let own = env::var("GOFLAGS").ok().filter(|flags| !flags.is_empty()).or_else(saved_flags);
    format!("-test.v {}", own.unwrap_or_default()).trim_end().into()
}

/// What `go env -w` has saved, which the variable would hide.
fn saved_flags() -> Option<String> {
    let file = match env::var_os("GOENV") {
        Some(file) => PathBuf::from(file),
        None => directories::BaseDirs::new()?.config_dir().join("go/env"),
    };
    let settings = text::file::read(&file, 1 << 20).ok()?;
    settings.lines().find_map(|line| line.strip_prefix("GOFLAGS=")).map(String::from)
}

/// Whether the line says no more than that a test runs or has not failed.
pub fn is_routine(line: &str) -> bool {
    let starts = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: ", "--- SKIP: "];
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

#[derive(Default)]
pub struct Go {
    is_verbose: bool,
    /// Whether any package may have run a test.
    has_tested: bool,
    /// Where in the tally the present package begins. Its name comes after its tests.
    first: usize,
    /// That package's tests that have begun, less those that have ended.
    running: i64,
    has_failure: bool,
    /// That ends the package's other tests too.
    has_panicked: bool,
    /// Under `-json` the packages overlap.
    with_failures: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

impl Reader for Go {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("{\"Time\":") {
            if let Ok(event) = serde_json::from_str(line) {
                self.read_event(event, tally);
            }
        } else if line.starts_with("panic: ") {
            self.has_panicked = true;
        } else if line.contains("=== RUN   ") {
            self.is_verbose = true;
            self.running += 1;
        } else if let Some((name, outcome)) = result_in(line) {
            self.running -= 1;
            self.has_failure |= outcome == TestOutcome::Failed;
            tally.test(name, outcome);
        } else if let Some((verdict @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') {
            let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
            self.has_tested |= !rest.contains("[no test");
            self.end_package(package, verdict == "FAIL", tally);
        }
    }

    fn finish(&mut self, tally: &mut Tally) {
        // It then counts nothing, and names only the failures.
        tally.has_gaps = self.has_tested && !self.is_verbose;
    }
}

impl Go {
    fn end_package(&mut self, package: &str, has_failed: bool, tally: &mut Tally) {
        tally.prefix_from(self.first, &format!("{package}."));
        if has_failed && !self.has_failure {
            tally.unloaded(package);
        }
        tally.stopped_early |= self.running > 0 || (has_failed && self.has_panicked);
        self.has_panicked = false;
        tally.end_run(Counts::default());
        (self.first, self.running, self.has_failure) = (tally.len(), 0, false);
    }

    fn read_event(&mut self, event: Event, tally: &mut Tally) {
        let Event { action, package, test, output } = event;
        self.has_panicked |= output.starts_with("panic: ");
        let Some(outcome) = outcome_of(&action.to_uppercase()) else { return };
        let has_failed = outcome == TestOutcome::Failed;
        self.is_verbose = true;
        if let Some(test) = test {
            tally.test(&format!("{package}.{test}"), outcome);
            self.first = tally.len();
            if has_failed && !tally.is_full() {
                self.with_failures.insert(package);
            }
            return;
        }
        tally.stopped_early |= has_failed && self.has_panicked;
        if has_failed && !self.with_failures.remove(&package) {
            tally.unloaded(&package);
        }
        tally.end_run(Counts::default());
    }
}

/// As in `--- PASS: TestTax (0.00s)`, which may follow a test's own output on its line.
fn result_in(line: &str) -> Option<(&str, TestOutcome)> {
    let (_, result) = line.rsplit_once("--- ")?;
    let (word, rest) = result.split_once(": ")?;
    let (name, _) = rest.strip_suffix("s)")?.rsplit_once(" (")?;
    Some((name, outcome_of(word)?))
}

fn outcome_of(word: &str) -> Option<TestOutcome> {
    match word {
        "PASS" => Some(TestOutcome::Passed),
        "FAIL" => Some(TestOutcome::Failed),
        "SKIP" => Some(TestOutcome::Skipped),
        _ => None,
    }
}
