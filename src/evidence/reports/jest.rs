//! Jest. It names the tests that pass only under `--verbose`, or if there is one file of them.

use super::{
    console::{Nesting, Reader, indented, totals_in},
    tally::Tally,
};
use crate::domain::test_results::TestOutcome;

#[derive(Default)]
pub struct Jest {
    file: Option<String>,
    /// The file's tests are listed right after its name, up to an empty line.
    is_in_list: bool,
    groups: Nesting,
}

impl Reader for Jest {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if let Some(file) = file_in(line) {
            *self = Self { file: Some(file.into()), is_in_list: true, groups: Nesting::default() };
        } else if let Some(summary) = line.strip_prefix("Test Suites: ") {
            // As in `1 failed, 1 of 3 total`, which it also says if files were skipped.
            tally.stopped_early |= summary.contains(" of ") && !summary.contains("skipped");
        } else if let Some(summary) = line.strip_prefix("Tests: ")
            && summary.ends_with(" total")
        {
            tally.end_run(totals_in(summary));
            self.file = None;
        } else if let Some(title) = line.strip_prefix("  ● ") {
            self.read_failure(title, tally);
        } else if self.is_in_list {
            self.read_listed(line, tally);
        }
    }
}

impl Jest {
    fn read_failure(&mut self, title: &str, tally: &mut Tally) {
        self.is_in_list = false;
        let Some(file) = &self.file else { return };
        match title {
            "Console" => {}
            "Test suite failed to run" => tally.unloaded(file),
            _ if title.starts_with("Cannot log after tests are done") => {}
            _ => drop(tally.listed_failure(&format!("{file} > {}", title.replace(" › ", " > ")))),
        }
    }

    fn read_listed(&mut self, line: &str, tally: &mut Tally) {
        let (Some(file), (indent @ 2.., content)) = (&self.file, indented(line)) else {
            self.is_in_list = false;
            return;
        };
        let marks = [
            ("✓ ", TestOutcome::Passed),
            ("✕ ", TestOutcome::Failed),
            ("○ skipped ", TestOutcome::Skipped),
            ("✎ todo ", TestOutcome::Skipped),
        ];
        for (mark, outcome) in marks {
            if let Some(title) = content.strip_prefix(mark) {
                self.groups.leave(indent);
                let name = self.groups.name(without_time(title));
                return tally.test(&format!("{file} > {name}"), outcome);
            }
        }
        self.groups.enter(indent, content);
    }
}

/// As in `FAIL src/a.test.js (5.2 s)`. With colours on, there are more spaces.
fn file_in(line: &str) -> Option<&str> {
    let line = line.strip_prefix(' ').unwrap_or(line);
    let file = line.strip_prefix("PASS ").or_else(|| line.strip_prefix("FAIL "))?;
    Some(without_time(file.trim_start()).trim_start_matches("./"))
}

fn without_time(text: &str) -> &str {
    match text.rsplit_once(" (") {
        Some((before, time))
            if time.starts_with(|first: char| first.is_ascii_digit())
                && [" ms)", " s)", " MB heap size)"].iter().any(|unit| time.ends_with(unit)) =>
        {
            before
        }
        _ => text,
    }
}
