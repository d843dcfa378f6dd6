//! `node --test`, which prints TAP up to Node 22, and then its format `spec`.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    console::{Nesting, Reader, indented},
    tally::Tally,
};
use crate::domain::test_results::{Counts, TestOutcome};

/// TAP's marks for a test that is skipped or expected to fail. A `#` in a title is escaped.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(^|\s)#\s*(skip|todo)").expect("it is fixed"));

/// In both formats a group's title comes before its tests, and its result after them.
#[derive(Default)]
struct Tree {
    groups: Nesting,
    last_indent: usize,
    /// Whether a test has failed since the present outermost group began.
    has_failure: bool,
}

impl Tree {
    fn result(&mut self, indent: usize, title: &str, outcome: TestOutcome, tally: &mut Tally) {
        self.groups.leave(indent);
        let (is_group, has_failed) = (self.last_indent > indent, outcome == TestOutcome::Failed);
        let endings = [".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"];
        if has_failed && indent == 0 && endings.iter().any(|ending| title.ends_with(ending)) {
            tally.unloaded(title);
        } else if !is_group || (has_failed && !self.has_failure) {
            tally.test(&self.groups.name(title), outcome);
        }
        self.has_failure = indent > 0 && (self.has_failure || has_failed);
        self.last_indent = indent;
    }
}

#[derive(Default)]
pub struct Tap {
    is_open: bool,
    /// The indent of the details of a result, which may quote anything.
    details: Option<usize>,
    tree: Tree,
}

impl Reader for Tap {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("TAP version ") {
            tally.end_run(Counts::default());
            *self = Self { is_open: true, ..Self::default() };
        }
        if !self.is_open {
            return;
        }
        let (indent, content) = indented(line);
        if self.details.is_some() {
            self.details.take_if(|depth| *depth == indent && content == "...");
        } else if content == "---" {
            self.details = Some(indent);
        } else if let Some(title) = content.strip_prefix("# Subtest: ") {
            self.tree.groups.enter(indent, &unescaped(title));
        } else if let Some((title, outcome)) = tap_result(content) {
            self.tree.result(indent, &unescaped(title), outcome, tally);
        }
    }
}

fn tap_result(line: &str) -> Option<(&str, TestOutcome)> {
    let (rest, outcome) = match line.strip_prefix("not ok ") {
        Some(rest) => (rest, TestOutcome::Failed),
        None => (line.strip_prefix("ok ")?, TestOutcome::Passed),
    };
    let (number, title) = rest.split_once(' ').unwrap_or((rest, ""));
    number.parse::<u64>().ok()?;
    Some(with_directive(title.strip_prefix("- ").unwrap_or(title), outcome))
}

fn with_directive(title: &str, outcome: TestOutcome) -> (&str, TestOutcome) {
    match DIRECTIVE.find(title) {
        Some(directive) => (&title[..directive.start()], TestOutcome::Skipped),
        None => (title, outcome),
    }
}

fn unescaped(title: &str) -> String {
    title.replace(r"\#", "#").replace(r"\\", r"\")
}

#[derive(Default)]
pub struct Spec {
    /// After its totals it lists the failures again, each below a line that starts with `test at`.
    is_repeat: bool,
    tree: Tree,
}

impl Reader for Spec {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let (indent, content) = indented(line);
        if line.starts_with("ℹ duration_ms ") {
            tally.end_run(Counts::default());
        } else if let Some((title, outcome)) = spec_result(content) {
            if !self.is_repeat {
                self.tree.result(indent, title, outcome, tally);
            }
        } else if let Some(title) = content.strip_prefix("▶ ") {
            self.tree.groups.enter(indent, title);
        }
        self.is_repeat = line.starts_with("test at ");
    }
}

/// As in `✔ adds (0.4ms)`. A note after it is the reason why it was skipped, or is still to do.
fn spec_result(line: &str) -> Option<(&str, TestOutcome)> {
    let (mark, rest) = line.split_once(' ')?;
    let outcome = match mark {
        "✔" | "▶" => TestOutcome::Passed,
        "✖" => TestOutcome::Failed,
        "﹣" | "⚠" => TestOutcome::Skipped,
        _ => return None,
    };
    let (timed, note) = rest.rsplit_once("ms)")?;
    let (title, _) = timed.rsplit_once(" (")?;
    Some((title, if note.starts_with(" # ") { TestOutcome::Skipped } else { outcome }))
}
