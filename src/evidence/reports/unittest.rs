//! Python's `unittest`, and Django's runner. They name the tests that pass only under `-v`.

use super::{console::Reader, tally::Tally};
use crate::domain::test_results::{Counts, TestOutcome};

#[derive(Default)]
pub struct Unittest {
    /// The test whose result is yet to be printed.
    running: Option<String>,
    ran: Option<u64>,
    failed: u64,
    /// What `ran` counts, but is no test.
    failed_imports: u64,
    has_errors_outside_tests: bool,
}

impl Reader for Unittest {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let headings = ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "];
        if let Some(heading) = headings.iter().find_map(|start| line.strip_prefix(start)) {
            self.read_failure(heading, tally);
        } else if let Some((count, _)) =
            line.strip_prefix("Ran ").and_then(|r| r.split_once(" test"))
        {
            self.ran = count.parse().ok();
        } else if let Some(ran) = self.ran
            && ["OK", "FAILED", "NO TESTS RAN"].iter().any(|verdict| line.starts_with(verdict))
        {
            self.end_run(ran, line, tally);
        } else {
            self.read_progress(line, tally);
        }
    }
}

impl Unittest {
    fn read_progress(&mut self, line: &str, tally: &mut Tally) {
        if let Some((method, place)) = method_and_place(line) {
            self.running = Some(name_of(method, place));
        }
        let Some(name) = &self.running else { return };
        let outcome = match line.rsplit(" ... ").next().unwrap_or(line) {
            "ok" => TestOutcome::Passed,
            "expected failure" => TestOutcome::Skipped,
            result if result.starts_with("skipped ") => TestOutcome::Skipped,
            // Failures are listed afterwards.
            _ => return,
        };
        tally.test(name, outcome);
        self.running = None;
    }

    fn read_failure(&mut self, heading: &str, tally: &mut Tally) {
        let Some((method, place)) = method_and_place(heading) else { return };
        self.running = None;
        if let Some((_, subtest)) = heading.split_once(") ") {
            tally.other_failure(&format!("{} {subtest}", name_of(method, place)));
        }
        if place.starts_with("unittest.loader.") {
            tally.unloaded(method);
            self.failed_imports += 1;
        } else if method.starts_with("setUp") || method.starts_with("tearDown") {
            tally.unloaded(place);
            self.has_errors_outside_tests = true;
        } else if tally.listed_failure(&name_of(method, place)) {
            self.failed += 1;
        }
    }

    /// The verdict's own count of failures has one for each subtest.
    fn end_run(&mut self, ran: u64, verdict: &str, tally: &mut Tally) {
        let Self { mut failed, failed_imports, has_errors_outside_tests, .. } =
            std::mem::take(self);
        if verdict.starts_with("FAILED") && failed_imports == 0 && !has_errors_outside_tests {
            failed = failed.max(1);
        }
        let mut skipped: u64 = 0;
        for (label, count) in verdict.split(['(', ',', ')']).filter_map(|part| part.split_once('='))
        {
            if ["skipped", "expected failures"].contains(&label.trim()) {
                skipped = skipped.saturating_add(count.parse().unwrap_or(0));
            }
        }
        let passed = ran.saturating_sub(failed + failed_imports).saturating_sub(skipped);
        tally.end_run(Counts { passed, failed, skipped });
    }
}

/// As in `test_tax (shop.Tests.test_tax)`.
fn method_and_place(line: &str) -> Option<(&str, &str)> {
    let (method, rest) = line.split_once(" (")?;
    let (place, _) = rest.split_once(')')?;
    let is_dotted_name = |name: &str| {
        !name.is_empty() && name.chars().all(|each| each.is_alphanumeric() || "._".contains(each))
    };
    (is_dotted_name(method) && is_dotted_name(place)).then_some((method, place))
}

/// Before Python 3.11, the place ends with the class.
fn name_of(method: &str, place: &str) -> String {
    if place.ends_with(&format!(".{method}")) { place.into() } else { format!("{place}.{method}") }
}
