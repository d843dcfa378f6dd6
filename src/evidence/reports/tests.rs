//! Output as the runners print it. `tests/it/real/runners.rs` runs the programs themselves.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::os::clock;

/// The named tests as `+passed`, `-failed`, `?skipped` and `!unloaded`, then the unnamed counts.
fn summary(results: &TestResults) -> String {
    use crate::domain::test_results::TestOutcome::*;

    let mut lines = Vec::new();
    for (name, outcome) in &results.named {
        let mark = match outcome {
            Passed => '+',
            Failed => '-',
            Skipped => '?',
        };
        lines.push(format!("{mark}{name}"));
    }
    lines.extend(results.unloaded.iter().map(|unit| format!("!{unit}")));
    let unnamed = results.unnamed;
    lines.push(format!("{}/{}/{}", unnamed.passed, unnamed.failed, unnamed.skipped));
    lines.join(", ")
}

fn collect(script: &str, output: &str, report: Option<&[u8]>) -> TestResults {
    let dir = tempfile::tempdir().unwrap();
    let mut collector = Collector::new(script, dir.path(), dir.path(), clock::boundary()).unwrap();
    for line in output.split_inclusive('\n') {
        collector.read(line);
    }
    if let Some(report) = report {
        fs::write(collector.offered_path(), report).unwrap();
    }
    let secrets = Secrets::among([("A_KEY".into(), "sk-0123456789abcdef".into())]);
    collector.finish(true, "/top".as_ref(), &secrets)
}

fn printed(output: &str) -> TestResults {
    collect("check", output, None)
}

fn written(report: &str) -> TestResults {
    collect("check", "", Some(report.as_bytes()))
}

#[test]
fn other_output_is_no_report() {
    let output =
        "ok 1 thing\nFAIL now\n✔ built (3ms)\ntest a ... ok\nERROR a.py\n3 files in 2s\nOK";
    assert_eq!(printed(output), TestResults::default());
}

#[test]
fn pytest_without_its_report_gives_totals_and_failures() {
    let results = printed(
        "FAILED t.py::test_p[x - y] - AssertionError: [a] - b\nERROR u.py\n\
         !!!!! stopping after 2 failures !!!!!\n\
         == 1 failed, 2 passed, 1 xfailed, 1 error, 3 subtests passed in 0.18s ==",
    );
    assert_eq!(summary(&results), "-t.py::test_p[x - y], !u.py, 2/0/1");
    assert!(results.stopped_early);
}

#[test]
fn unittest_counts_a_test_once_however_many_subtests_fail() {
    let output = "test_a (m.T) ... ok\ntest_b (m.T.test_b)\nIts doc ... noise\nok\n\
                  test_c (m.T.test_c) ... skipped 'x'\nFAIL: test_d (m.T.test_d) (i=1)\n\
                  FAIL: test_d (m.T.test_d) (i=2)\nERROR: n (unittest.loader._FailedTest.n)\n\
                  Ran 6 tests in 0.003s\n\nFAILED (failures=2, errors=1, skipped=1)";
    let expected = "+m.T.test_a, +m.T.test_b, ?m.T.test_c, -m.T.test_d, !n, 1/0/0";
    assert_eq!(summary(&printed(output)), expected);
}

#[test]
fn cargo_tells_tests_of_one_name_apart_and_drops_the_lines_of_doc_tests() {
    let output = "running 2 tests\ntest a ... ignored, slow\ntest p - should panic ... ok\n\
                  test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out\n\
                  running 2 tests\ntest a ... FAILED\n\
                  test src/lib.rs - f (line 4) - compile ... ok\n\
                  failures:\n    a\n\n\
                  test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out";
    let results = printed(output);
    assert_eq!(summary(&results), "-a, ?a #2, +p, +src/lib.rs - f, 0/0/0");
    assert!(results.names_every_test());
    assert!(printed("running 3 tests\ntest a ... ok").stopped_early);
    assert!(printed("error: could not compile `a` (lib test)").did_not_build);
    assert_eq!(collect("cargo test | tail", output, None).counts(), None);
}

#[test]
fn go_names_a_package_that_fails_outside_its_tests() {
    let output = "=== RUN   TestA\nnoise--- PASS: TestA (0.00s)\nok  \tx.com/a\t(cached)\n\
                  FAIL\tx.com/b [build failed]\n=== RUN   TestC\nFAIL\tx.com/c\t0.008s";
    let results = printed(output);
    assert_eq!(summary(&results), "+x.com/a.TestA, !x.com/b, !x.com/c, 0/0/0");
    assert!(results.stopped_early);
    assert_eq!(printed("ok  \tx.com/a\t0.1s").counts(), None);
}

#[test]
fn tap_passes_over_what_a_failure_quotes() {
    let output = "TAP version 13\n# Subtest: g\n    # Subtest: a \\# b\n    \
                  not ok 1 - a \\# b\n      \
                  ---\n      error: |-\n        ok 5 - quoted\n      ...\n    1..1\nnot ok 1 - g\n\
                  not ok 2 - /top/c.test.js\nok 3 - later # SKIP\n1..3";
    assert_eq!(summary(&printed(output)), "-g > a # b, ?later, !c.test.js, 0/0/0");
}

#[test]
fn a_tap_directive_counts_in_any_case_and_without_a_title() {
    let read = |line: &str| printed(&format!("TAP version 13\n{line}\n1..1"));
    for line in ["ok 1 a # skip why", "ok 1 - a #Skipped", "not ok 1 a # todo", "ok 1 a # b # SKIP"]
    {
        assert!(summary(&read(line)).starts_with("?a"), "{line}");
    }
    assert_eq!(read("ok 1 # skip").counts().map(|it| (it.passed, it.skipped)), Some((0, 1)));
    assert_eq!(summary(&read(r"ok 1 - a \# skip list")), "+a # skip list, 0/0/0");
}

#[test]
fn the_packages_of_a_workspace_add_up() {
    let output = "packages/a test:  FAIL  a.test.ts > adds\n\
                  packages/b test:       Tests  2 passed (2)\n\
                  packages/a test:       Tests  1 failed | 1 passed (2)\n\
                  c:test: Tests:       3 passed, 3 total";
    assert_eq!(summary(&printed(output)), "-a.test.ts > adds, 6/0/0");
}

const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite tests="3">
    <testcase classname="Shop" name="税 &amp; sk-0123456789abcdef&#27;"/>
    <testcase classname="Shop" name="b">
    <failure><![CDATA[<testcase name="c"/>]]></failure></testcase>
    <testcase name="d" status="notrun"/></testsuite>
    <testsuite tests="4" errors="1"/></testsuites>"#;

#[test]
fn a_report_gives_clean_names_and_replaces_what_was_printed_of_it() {
    let expected = "-Shop.b, +Shop.税 & [redacted] , ?d, 3/1/0";
    assert_eq!(summary(&written(&format!("\u{feff}{REPORT}"))), expected);
    let both = collect("jest", "Tests:       7 passed, 7 total", Some(REPORT.as_bytes()));
    assert_eq!(summary(&both), expected);
}

#[test]
fn a_report_with_as_many_tests_does_not_hide_another_runners_failure() {
    let output = "test a ... FAILED\ntest result: FAILED. 0 passed; 1 failed";
    let report = b"<testsuite><testcase name='b'/></testsuite>";
    assert_eq!(summary(&collect("check", output, Some(report))), "-a, +b, 0/0/0");
}

#[test]
fn a_test_that_pytest_ran_twice_has_failed_if_either_entry_says_so() {
    let passed = "<testcase classname='t' name='a'/>";
    let failed = "<testcase classname='t' name='a'><failure/></testcase>";
    for (entries, expected) in [
        ([passed, passed], "+t.py::a, 0/0/0"),
        ([passed, failed], "-t.py::a, 0/0/0"),
        ([failed, passed], "-t.py::a, 0/0/0"),
    ] {
        let report = format!("<testsuite name='pytest'>{}</testsuite>", entries.concat());
        assert_eq!(summary(&written(&report)), expected);
    }
}

#[test]
fn a_title_is_not_taken_for_the_label_of_a_package() {
    let output = "✖ test: adds (1ms)\n. test: ✔ b (1ms)\nℹ duration_ms 9";
    assert_eq!(summary(&printed(output)), "+b, -test: adds, 0/0/0");
}

#[test]
fn a_malformed_or_huge_report_is_unknown() {
    let suite = |body: &str| format!("<testsuite>{body}</testsuite>");
    for (report, problem) in [
        (String::new(), "no tests"),
        ("all passed".into(), "no tests"),
        ("<html/>".into(), "no JUnit"),
        (REPORT.replace("</testsuites>", ""), "breaks off"),
        (suite("<testcase></testsuite>"), "well-formed"),
        (suite("<testcase name='&bomb;'/>"), "well-formed"),
        (suite("<testcase><failure/><testcase/></testcase>"), "inside a test"),
        ("<testsuite>".repeat(200), "no JUnit"),
        (suite(&"x".repeat(33 << 20)), "32 MiB"),
        (suite(&format!("<testcase name='{}'/>", "x".repeat(1000)).repeat(70_000)), "64 MiB"),
    ] {
        let results = written(&report);
        assert!(results.unreadable.as_ref().unwrap().contains(problem), "{results:?}");
        assert_eq!(results.counts(), None);
    }
}

#[test]
fn a_hundred_thousand_tests_of_one_name_are_all_counted() {
    let results =
        written(&format!("<testsuite>{}</testsuite>", "<testcase name='a'/>".repeat(100_000)));
    assert_eq!(results.named.len(), 100_000);
}

/// Pieces of every runner's lines.
const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n",
    " ",
    "  ",
    "中",
    "18446744073709551615",
    "1",
    " passed",
    " failed",
    ", ",
    " (",
    ")",
    "FAIL",
    "\t",
    "ok  \t",
    "--- PASS: ",
    "s)",
    "=== RUN   ",
    "test ",
    " ... ",
    "ok",
    "test result: ok.",
    "running ",
    " tests",
    "Ran ",
    "OK",
    "skipped=",
    "TAP version 13\n",
    "not ok 1",
    "# Subtest: ",
    "✔ ",
    "▶ ",
    "ms)",
    "ℹ duration_ms 1\n",
    " FAIL  ",
    "Tests  ",
    "Tests: ",
    " total",
    "  ● ",
    "[",
    "] ",
    "Summary [",
    " run: ",
    "FAILED ",
    "::",
    " - ",
    " in 1s",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 1000, ..Default::default()
    })]

    #[test]
    fn no_output_makes_a_reader_panic(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..60),
    ) {
        let results = printed(&pieces.concat());
        prop_assert!(results.is_reported || results == TestResults::default());
    }
}
