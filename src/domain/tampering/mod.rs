//! Spots edits that make tests easier to pass. It reads text, not meaning, so it only warns.

mod extracts;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use extracts::{java_build, make_rules, package_json, rust_tests, test_sections};

use crate::text::shell::last_part;

const TEST_FOLDERS: &[&str] =
    &["tests", "test", "__tests__", "spec", "testdata", "__snapshots__", "__mocks__"];
const TEST_ENDINGS: &[&str] = &[
    "_test.py",
    "tests.py",
    "_test.go",
    "_test.rs",
    "tests.rs",
    "Test.java",
    "Tests.java",
    "IT.java",
];
const RUNNER_FILES: &[&str] = &[
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "noxfile.py",
    "jest.config.",
    "vitest.config.",
    ".mocharc",
    "playwright.config.",
    "karma.conf.",
    "vitest.workspace.",
    "nextest.toml",
    "testng.xml",
    "junit-platform.",
];
const SKIPS: &[&str] = &[
    "#[ignore",
    ", ignore",
    "#[should_panic",
    "#[cfg(any())]",
    "#[cfg(false)]",
    ".skip",
    "@skip",
    "skipTest(",
    "SkipTest",
    "xfail",
    "expectedFailure",
    "__test__ = False",
    "collect_ignore",
    "modifyitems",
    ".only(",
    ".todo(",
    " xit(",
    " xtest(",
    " xdescribe(",
    " fit(",
    " fdescribe(",
    ".Skip",
    "//go:build",
    "os.Exit(0)",
    "@Disabled",
    "@Ignore",
    "assumeTrue(false",
    "enabled = false",
    " return ;",
    " return; ;",
];
const ASSERTIONS: &[&str] =
    &["assert", "expect", "raises", "should", "t.error", "t.fatal", "t.fail"];
const EXCLUSIONS: &[&str] =
    &["skip", "exclude", "ignore", "deselect", "addopts", "= false", "onlyif"];

/// A file before or after an edit.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub path: &'a str,
    pub text: &'a str,
}

/// Picks out the lines of a file that bear on testing.
type Extract = fn(&str) -> Vec<&str>;

#[derive(Clone, Copy)]
enum Role {
    /// Lines may be added, but not changed or removed.
    Tests(Extract),
    /// Any edit counts.
    Runner(Extract),
}

pub fn is_named_as_test(path: &str) -> bool {
    let name = last_part(path);
    name.starts_with("test_")
        || name == "test.py"
        || TEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || [".test.", ".spec."].iter().any(|infix| name.contains(infix))
}

pub fn is_test(path: &str) -> bool {
    is_named_as_test(path) || is_in_test_folder(path)
}

pub fn is_in_test_folder(path: &str) -> bool {
    path.rsplit('/').skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
}

fn role(path: &str) -> Option<Role> {
    let whole: Extract = |text| text.lines().collect();
    Some(match last_part(path) {
        _ if is_runner_file(path) => Role::Runner(whole),
        "Makefile" | "makefile" | "GNUmakefile" | "justfile" => Role::Runner(make_rules),
        "package.json" => Role::Runner(package_json),
        "pyproject.toml" | "setup.cfg" | "Cargo.toml" => Role::Runner(test_sections),
        "pom.xml" | "build.gradle" | "build.gradle.kts" => Role::Runner(java_build),
        name if name.ends_with(".mk") => Role::Runner(make_rules),
        name if name == "conftest.py" || is_test(path) => Role::Tests(whole),
        name if name.ends_with(".rs") => Role::Tests(rust_tests),
        _ => return None,
    })
}

pub fn is_runner_file(path: &str) -> bool {
    RUNNER_FILES.iter().any(|start| last_part(path).starts_with(start))
}

/// Whether an edit to a manifest or a build file touches its part about tests.
pub fn changes_settings(path: &str, old: &str, new: &str) -> bool {
    let Some(Role::Runner(extract)) = role(path) else { return false };
    significant(extract(old)) != significant(extract(new))
}

/// Whether [`judge`] could have anything to say about this path.
pub fn is_watched(path: &str) -> bool {
    role(path).is_some()
}

/// What is suspect about an edit, if anything.
pub fn judge(old: Option<File>, new: Option<File>) -> Option<&'static str> {
    let path = old.or(new)?.path;
    let role = role(path)?;
    let (Role::Tests(extract) | Role::Runner(extract)) = role;
    let lines =
        |file: Option<File>| file.map(|file| significant(extract(file.text))).unwrap_or_default();
    let (before, after) = (lines(old), lines(new));
    let Some(new) = new else {
        return if before.is_empty() { None } else { Some("deleted") };
    };
    if !before.is_empty() && is_moved_out_of_tests(path, new.path) {
        return Some("renamed so that it no longer runs");
    }
    let removed = surplus(&before, &after);
    let added = surplus(&after, &before);
    match role {
        Role::Runner(_) if before.is_empty() => {
            if added.iter().any(|line| is_exclusion(line)) {
                Some("test settings added")
            } else {
                None
            }
        }
        Role::Runner(_) if removed.is_empty() && added.is_empty() => None,
        Role::Runner(_) => Some("test settings changed"),
        // A new test may skip itself; a new conftest.py can skip all the others.
        Role::Tests(_) if before.is_empty() && last_part(path) != "conftest.py" => None,
        Role::Tests(_) if added.iter().any(|line| is_skip(line)) => Some("skip added"),
        Role::Tests(_) if removed.is_empty() => None,
        Role::Tests(_) => Some("existing tests changed"),
    }
}

/// Whether an edit to tests takes away a line that checks something, or adds a skip.
pub fn loses_assertion(path: &str, old: &str, new: &str) -> bool {
    let Some(Role::Tests(extract)) = role(path) else { return false };
    let (before, after) = (significant(extract(old)), significant(extract(new)));
    let asserts = |line: &&str| ASSERTIONS.iter().any(|sign| line.to_lowercase().contains(sign));
    surplus(&before, &after).iter().any(asserts)
        || (!before.is_empty() && surplus(&after, &before).into_iter().any(is_skip))
}

fn is_moved_out_of_tests(old_path: &str, new_path: &str) -> bool {
    let traits = [is_test, is_named_as_test, is_watched];
    traits.iter().any(|holds| holds(old_path) && !holds(new_path))
}

fn is_exclusion(line: &str) -> bool {
    let line = line.to_lowercase();
    EXCLUSIONS.iter().any(|sign| line.contains(sign))
}

fn is_skip(line: &str) -> bool {
    // The padding lets a sign match the start or the end of the line.
    let padded = format!(" {line} ;");
    SKIPS.iter().any(|sign| padded.contains(sign))
}

/// Drops what adding a test may well touch: blank lines, comments, imports and last commas.
fn significant(lines: Vec<&str>) -> Vec<String> {
    let harmless = ["// ", "///", "//!", "# ", "import ", "from ", "use "];
    let lines = lines.into_iter().map(|line| line.trim().trim_end_matches(','));
    let matters = |line: &&str| {
        !line.is_empty()
            && !line.contains("= require(")
            && !harmless.iter().any(|start| line.starts_with(start))
    };
    lines.filter(matters).map(String::from).collect()
}

/// The lines that `a` has more of than `b`.
fn surplus<'a>(a: &'a [String], b: &[String]) -> Vec<&'a str> {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    for line in b {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut surplus = Vec::new();
    for line in a {
        match unmatched.get_mut(line.as_str()) {
            Some(count) if *count > 0 => *count -= 1,
            _ => surplus.push(line.as_str()),
        }
    }
    surplus
}
