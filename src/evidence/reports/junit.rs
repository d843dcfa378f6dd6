//! JUnit XML, read as a stream.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Take},
    mem,
    path::Path,
};

use quick_xml::events::{BytesStart, Event};

use super::{pytest, tally::Tally};
use crate::domain::test_results::{Counts, TestOutcome};

const LARGEST_FILE: u64 = 512 << 20;
/// One tag or one text has to fit in memory.
const LARGEST_PIECE: u64 = 32 << 20;
const DEEPEST: usize = 100;

#[derive(Default)]
pub struct Report {
    pub tally: Tally,
    pub is_of_pytest: bool,
}

/// The error says what is wrong with the file.
pub fn read(path: &Path) -> Result<Report, String> {
    let meta = path.metadata().map_err(|error| error.to_string())?;
    if !meta.is_file() {
        return Err("it is no ordinary file".into());
    }
    if meta.len() > LARGEST_FILE {
        return Err("it is larger than 512 MiB".into());
    }
    parse(BufReader::new(File::open(path).map_err(|error| error.to_string())?))
}

pub fn parse(source: impl BufRead) -> Result<Report, String> {
    let mut reader: quick_xml::Reader<Take<_>> = quick_xml::Reader::from_reader(source.take(0));
    reader.config_mut().expand_empty_elements = true;
    let (mut parser, mut piece) = (Parser::default(), Vec::new());
    while !parser.report.tally.is_full() {
        piece.clear();
        reader.get_mut().set_limit(LARGEST_PIECE);
        let event = reader.read_event_into(&mut piece);
        if reader.get_ref().limit() == 0 {
            return Err("a tag or a text in it is larger than 32 MiB".into());
        }
        match event.map_err(|error| format!("it is not well-formed XML ({error})"))? {
            Event::Start(tag) => parser.open(&tag)?,
            Event::End(tag) => parser.close(tag.name().as_ref()),
            Event::Eof if parser.depth > 0 => return Err("it breaks off".into()),
            Event::Eof if parser.report.tally.runs == 0 => return Err("it has no tests".into()),
            Event::Eof => break,
            _ => {}
        }
    }
    Ok(parser.report)
}

#[derive(Default)]
struct Parser {
    report: Report,
    depth: usize,
    case: Option<Case>,
    /// The present suite's own totals, until it turns out to list its tests.
    totals: Counts,
    /// The tests that it has listed.
    listed: Counts,
    /// pytest has a second entry for a test that was run again, or whose teardown failed too.
    last: Option<Case>,
}

struct Case {
    name: String,
    outcome: TestOutcome,
    /// It stands for a file of tests that pytest could not import.
    is_file: bool,
}

impl Parser {
    fn open(&mut self, tag: &BytesStart) -> Result<(), String> {
        self.depth += 1;
        let is_suite = ["testsuites", "testsuite"].contains(&tag.name().as_ref());
        if self.depth > DEEPEST || (self.depth == 1 && !is_suite) {
            return Err("it is no JUnit report".into());
        }
        match (tag.name().as_ref(), &mut self.case) {
            ("testsuite", _) => self.open_suite(&attributes(tag)?),
            ("testcase", Some(_)) => return Err("it has a test inside a test".into()),
            ("testcase", None) => self.open_case(&attributes(tag)?),
            ("failure" | "error", Some(case)) => case.outcome = TestOutcome::Failed,
            ("failure" | "error", None) => {
                self.report.tally.end_run(Counts { failed: 1, ..Counts::default() });
            }
            ("skipped", Some(case)) if case.outcome == TestOutcome::Passed => {
                case.outcome = TestOutcome::Skipped;
            }
            _ => {}
        }
        Ok(())
    }

    fn open_suite(&mut self, attributes: &Attributes) {
        self.report.is_of_pytest |= attributes.get("name").is_some_and(|name| name == "pytest");
        let number = |key| attributes.get(key).and_then(|n| n.parse::<u64>().ok()).unwrap_or(0);
        let failed = number("failures").saturating_add(number("errors"));
        let skipped = number("skipped");
        let passed = number("tests").saturating_sub(failed).saturating_sub(skipped);
        self.totals = Counts { passed, failed, skipped };
    }

    fn open_case(&mut self, attributes: &Attributes) {
        self.totals = Counts::default();
        let get = |key| attributes.get(key).map(String::as_str);
        let (class, name) = (get("classname").unwrap_or_default(), get("name").unwrap_or_default());
        let is_file = self.report.is_of_pytest && class.is_empty();
        let name = if is_file {
            get("file").unwrap_or(name).to_owned()
        } else if self.report.is_of_pytest {
            pytest::node_id(get("file"), class, name)
        } else if class.is_empty() || name.starts_with(class) {
            name.to_owned()
        } else {
            format!("{class}.{name}")
        };
        let outcome = match get("status") {
            Some("notrun" | "disabled" | "skipped") => TestOutcome::Skipped,
            Some("fail" | "failed") => TestOutcome::Failed,
            _ => TestOutcome::Passed,
        };
        self.case = Some(Case { name, outcome, is_file });
    }

    fn close(&mut self, tag: &str) {
        self.depth = self.depth.saturating_sub(1);
        match tag {
            "testcase" => self.close_case(),
            "testsuite" | "testsuites" => {
                self.count_last();
                self.totals += mem::take(&mut self.listed);
                self.report.tally.end_run(mem::take(&mut self.totals));
            }
            _ => {}
        }
    }

    fn close_case(&mut self) {
        let Some(case) = self.case.take() else { return };
        match &self.last {
            Some(last) if self.report.is_of_pytest && last.name == case.name => {
                // A try that a plugin forgives is not marked as a failure, so this one stands.
                if last.outcome == TestOutcome::Failed {
                    return;
                }
            }
            _ => self.count_last(),
        }
        self.last = Some(case);
    }

    fn count_last(&mut self) {
        match self.last.take() {
            Some(Case { name, outcome: TestOutcome::Failed, is_file: true }) => {
                self.report.tally.unloaded(&name);
            }
            // pytest leaves such an entry for the test that it was interrupted in.
            Some(Case { name, is_file: true, .. }) if name.is_empty() => {
                self.report.tally.stopped_early = true;
            }
            Some(Case { name, outcome, .. }) => {
                self.report.tally.test(&name, outcome);
                self.listed += Counts::of([outcome]);
            }
            None => {}
        }
    }
}

type Attributes = BTreeMap<String, String>;

fn attributes(tag: &BytesStart) -> Result<Attributes, String> {
    let mut all = Attributes::new();
    for attribute in tag.attributes().take(50) {
        let wrong = |error: &dyn std::fmt::Display| format!("it is not well-formed XML ({error})");
        let attribute = attribute.map_err(|error| wrong(&error))?;
        let value = quick_xml::escape::unescape(&attribute.value).map_err(|error| wrong(&error))?;
        all.insert(attribute.key.as_ref().to_owned(), value.into_owned());
    }
    Ok(all)
}
