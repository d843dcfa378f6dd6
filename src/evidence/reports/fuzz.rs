//! The fuzzer's target for what test runners print and write: no failure is ever lost.

use std::{fs, io::BufReader};

use jiff::Timestamp;
use quick_xml::events::Event;

use super::{Collector, Tally, junit};
use crate::{domain::test_results::TestResults, text::redact::Secrets};

/// A run of each runner in which one test fails. `TITLE` is any text, and `NAME` an identifier.
const FAILED_RUNS: &[&str] = &[
    "FAILED t.py::test_a[TITLE] - assert 0\n1 failed in 0.01s",
    "FAIL: test_NAME (m.T.test_NAME)\nRan 1 test in 0.001s\n\nFAILED (failures=1)",
    "running 1 test\ntest NAME ... FAILED\ntest result: FAILED. 0 passed; 1 failed; 0 ignored",
    " Starting 1 test across 1 binary\n Summary [ 0.1s] 1 test run: 0 passed, 1 failed",
    "=== RUN   TestNAME\n--- FAIL: TestNAME (0.00s)\nFAIL\tx.com/a\t0.1s",
    "FAIL a.test.js\n  ✕ TITLE (2 ms)\n\n  ● TITLE\nTests:       1 failed, 1 total",
    " FAIL  a.test.js > TITLE\n      Tests  1 failed (1)",
    "TAP version 13\n# Subtest: NAME\nnot ok 1 - NAME\n1..1",
    "✖ TITLE (0.4ms)\nℹ duration_ms 50",
];

/// The input is a check's output. From `<?xml` on, it is the report that the check has written.
pub fn reports(input: &[u8]) {
    let start_of_report = memchr::memmem::find(input, b"<?xml").unwrap_or(input.len());
    let (output, report) = input.split_at(start_of_report);
    let output = String::from_utf8_lossy(output);
    let printed = collect(&output, b"");
    assert!(printed.is_reported || printed == TestResults::default(), "{printed:?}");
    if report.is_empty() {
        check_failed_run(&output);
    } else {
        check_report(report, &output, &printed);
    }
}

/// Neither a test's title, which is the first line, nor earlier output may hide its failure.
fn check_failed_run(output: &str) {
    let title = output.lines().next().unwrap_or_default();
    let name = title.replace(|character: char| !character.is_alphanumeric(), "_");
    let run = FAILED_RUNS[output.len() % FAILED_RUNS.len()];
    let run = run.replace("NAME", &format!("a{name}")).replace("TITLE", title) + "\n";

    let alone = collect(&run, b"");
    assert!(alone.has_failures(), "{run}");
    assert_eq!(alone.counts().map(|counts| counts.passed), Some(0), "{run}");
    assert!(collect(&format!("{output}\n\n{run}"), b"").has_failures(), "{run}");
}

fn check_report(report: &[u8], output: &str, printed: &TestResults) {
    let both = collect(output, report);
    let Ok(whole) = junit::parse(report) else {
        return assert!(both.unreadable.is_some() && both.counts().is_none(), "{both:?}");
    };
    // A report of pytest's is trusted over its output, in which its tests may run it again.
    let is_of_pytest = whole.is_of_pytest;
    let written = results_of(whole);
    let in_pieces = junit::parse(BufReader::with_capacity(7, report));
    assert_eq!(in_pieces.map(results_of).as_ref(), Ok(&written));
    assert!(written.has_failures() || !has_failure_tag(report), "{written:?}");
    if !is_of_pytest && (written.has_failures() || printed.has_failures()) {
        assert!(both.has_failures(), "{both:?}");
    }
}

fn has_failure_tag(report: &[u8]) -> bool {
    let mut reader = quick_xml::Reader::from_reader(report);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag))
                if ["failure", "error"].contains(&tag.name().as_ref()) =>
            {
                return true;
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

fn results_of(report: junit::Report) -> TestResults {
    let mut all = Tally::default();
    all.append(report.tally);
    all.into_results(|name| name)
}

fn collect(output: &str, report: &[u8]) -> TestResults {
    let dir = tempfile::tempdir().unwrap();
    let mut collector = Collector::new("check", dir.path(), dir.path(), Timestamp::MIN).unwrap();
    for line in output.split_inclusive('\n') {
        collector.read(line);
    }
    if !report.is_empty() {
        fs::write(collector.offered_path(), report).unwrap();
    }
    collector.finish(true, "/top".as_ref(), &Secrets::default())
}
