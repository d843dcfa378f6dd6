//! pytest: switching its JUnit report on, and reading its summary where that is not possible.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{
    console::{numbered_words, totals_in},
    tally::Tally,
};
use crate::text;

const SETTINGS: &[&str] =
    &["pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun";
    let count = format!(r"\d+ (?:subtests )?(?:{kinds})");
    let pattern = format!(r"^(?:=+ )?(no tests ran|{count}(?:, \d+ [a-z ]+)*) in [\d.]+ ?s");
    Regex::new(&pattern).expect("it is fixed")
});

/// What to add to `PYTEST_ADDOPTS`. Nothing, if it would displace the project's own report or
/// name a plugin that is switched off.
pub fn report_options(report: &Path, script: &str, dir: &Path) -> Option<String> {
    let has_own = |options: &str| options.contains("junitxml") || options.contains("junit-xml");
    let mut files =
        dir.ancestors().flat_map(|folder| SETTINGS.iter().map(|name| folder.join(name)));
    let is_in_settings = files.any(|file| {
        file.is_file() && text::file::read(&file, 1 << 20).is_ok_and(|content| has_own(&content))
    });
    if has_own(script) || is_in_settings {
        return None;
    }
    // The older format also names each test's file.
    let path = report.to_str()?.replace('\'', r"'\''");
    Some(format!("--junitxml='{path}' -o junit_family=xunit1"))
}

/// A test's id, from its entry in the report. For an inherited test, `file` is that of its parent.
pub fn node_id(file: Option<&str>, class: &str, name: &str) -> String {
    let module = file.map(|file| file.trim_end_matches(".py").replace('/', "."));
    let (file, classes) = match (file, module.and_then(|module| class.strip_prefix(&module))) {
        (Some(file), Some(classes)) if classes.is_empty() || classes.starts_with('.') => {
            (file.to_owned(), classes)
        }
        _ => {
            let mut dots = class.match_indices('.').map(|(at, _)| at);
            let first_class = dots.find(|at| class[at + 1..].starts_with(char::is_uppercase));
            let (module, classes) = class.split_at(first_class.unwrap_or(class.len()));
            (format!("{}.py", module.replace('.', "/")), classes)
        }
    };
    format!("{file}{}::{name}", classes.replace('.', "::"))
}

pub fn read(line: &str, tally: &mut Tally) {
    if let Some(entry) = line.strip_prefix("FAILED ").or_else(|| line.strip_prefix("ERROR ")) {
        let id = without_message(entry);
        if id.contains("::") {
            tally.listed_failure(id);
        } else if id.ends_with(".py") {
            tally.unloaded(id);
        }
    } else if let Some(entry) = line.strip_prefix("SUBFAILED") {
        let (subtest, rest) = entry.split_once(".py::").unwrap_or((entry, ""));
        tally.other_failure(&format!("{subtest}.py::{}", without_message(rest)));
    } else if line.starts_with("!!!") {
        tally.stopped_early = true;
    } else if line.contains(" in ")
        && let Some(found) = SUMMARY.captures(line)
    {
        let mut totals = totals_in(&found[1]);
        let errors = numbered_words(&found[1]).find(|(_, word)| word.starts_with("error"));
        // Under `-r`, only this count may tell of a test whose set-up failed.
        if errors.is_some() && tally.is_without_failures() {
            totals.failed = totals.failed.max(1);
        }
        tally.end_run(totals);
    }
}

/// The message follows a dash, but a parameter in brackets may hold one too.
fn without_message(entry: &str) -> &str {
    let plain = entry.split(" - ").next().unwrap_or(entry);
    if !plain.contains('[') {
        return plain;
    }
    entry.find("] - ").map_or(entry, |at| &entry[..=at])
}
