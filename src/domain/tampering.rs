//! Spots edits that make tests easier to pass. It reads text, not meaning, so it only warns.

use std::collections::HashMap;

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

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_named_as_test(path: &str) -> bool {
    let name = name(path);
    name.starts_with("test_")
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
    Some(match name(path) {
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
    RUNNER_FILES.iter().any(|start| name(path).starts_with(start))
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
        Role::Tests(_) if before.is_empty() && name(path) != "conftest.py" => None,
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

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Each line that `opens` a block, with the more deeply indented lines that follow it.
fn blocks(text: &str, opens: fn(&str) -> bool) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut block_indent = None;
    // An attribute's item is yet to come, and is no deeper than the attribute.
    let mut after_attribute = false;
    for line in text.lines() {
        let content = line.trim();
        let continues = block_indent
            .is_some_and(|depth| after_attribute || content.is_empty() || indent(line) > depth);
        if !continues {
            block_indent = if opens(line) { Some(indent(line)) } else { None };
        }
        if block_indent.is_some() {
            lines.push(line);
        }
        after_attribute = content.starts_with("#[");
    }
    lines
}

fn rust_tests(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim();
        ["#[cfg(test)]", "#[test]", "#[ignore"].iter().any(|start| line.starts_with(start))
            || (line.starts_with("#[") && line.contains("::test"))
    })
}

fn make_rules(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let target = line.split([':', '=']).next().unwrap_or_default().to_lowercase();
        indent(line) == 0
            && (target.contains("test") || target.contains("check") || target == ".ignore")
    })
}

fn package_json(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim();
        let is_script = ["\"test\"", "\"test:", "\"pretest\"", "\"posttest\""]
            .iter()
            .any(|key| line.starts_with(key));
        let is_config =
            ["\"jest\"", "\"mocha\"", "\"ava\""].iter().any(|key| line.starts_with(key));
        is_script
            || (is_config && line.contains('{'))
            || (line.contains("\"scripts\"") && line.contains("\"test"))
            || line.contains("\"jest\":{")
    })
}

fn test_sections(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut in_section = false;
    for line in text.lines() {
        if line.starts_with('[') {
            in_section = line.contains("pytest") || line.contains("tox");
        }
        let key = line.split('=').next().unwrap_or_default().trim();
        let turns_tests_off =
            ["test", "doctest", "autotests", "harness"].contains(&key) && line.contains("false");
        // Such as `tool.pytest.ini_options.addopts = …`, or an inline table.
        let is_dotted = key.split('.').any(|part| part.starts_with("pytest"))
            && (key.contains('.') || line.contains("addopts"));
        if in_section || turns_tests_off || is_dotted {
            lines.push(line);
        }
    }
    lines
}

fn java_build(text: &str) -> Vec<&str> {
    blocks(text, |line| {
        let line = line.trim().to_lowercase();
        let signs = [
            "skiptests",
            "test.skip",
            "<skip>",
            "<excludes>",
            "<includes>",
            "failureignore",
            "test.enabled",
        ];
        let gradle = [
            "test {",
            "tasks.test",
            "tasks.named('test')",
            "tasks.named(\"test\")",
            "tasks.withtype<test>",
        ];
        signs.iter().any(|sign| line.contains(sign))
            || gradle.iter().any(|start| line.starts_with(start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUST: &str = "fn one() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert_eq!(one(), 1);\n    }\n}\n";
    const PYTHON: &str = "from app import one\n\ndef test_one():\n    assert one() == 1\n";
    const JS: &str = "it('adds', () => {\n  expect(one()).toBe(1);\n});\n";
    const GO: &str = "func TestOne(t *testing.T) {\n\tcheck(t, One(), 1)\n}\n";
    const JAVA: &str = "class OneTest {\n  @Test\n  void one() { assertEquals(1, one()); }\n}\n";
    const MAKE: &str = "build:\n\tcc a.c\n\ntest: build\n\t./run-tests\n";
    const PACKAGE: &str =
        "{\n  \"scripts\": {\n    \"test\": \"jest\"\n  },\n  \"jest\": \"29\"\n}\n";
    const PYPROJECT: &str =
        "[project]\nversion = '1'\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n";

    fn edit(path: &str, text: &str, from: &str, to: &str) -> Option<&'static str> {
        assert!(text.contains(from));
        judge(Some(File { path, text }), Some(File { path, text: &text.replacen(from, to, 1) }))
    }

    #[test]
    fn weakening_is_spotted_in_every_language() {
        for (path, text, from, to) in [
            ("src/lib.rs", RUST, "one(), 1", "1, 1"),
            ("src/lib.rs", RUST, "#[test]", "#[test]\n    #[ignore]"),
            ("src/lib.rs", RUST, "assert_eq", "// assert_eq"),
            ("test_one.py", PYTHON, "def", "@pytest.mark.skip\ndef"),
            ("tests/one.py", PYTHON, "    assert", "    return\n    assert"),
            ("src/one.test.ts", JS, "it(", "it.skip("),
            ("src/one.spec.js", JS, "});", "});\nit.only('passes', () => {});"),
            ("one_test.go", GO, "\tcheck", "\tt.Skip()\n\tcheck"),
            ("src/OneTest.java", JAVA, "@Test", "@Disabled\n  @Test"),
            ("Makefile", MAKE, "./run-tests", "./run-tests || true"),
            ("package.json", PACKAGE, "\"jest\"\n", "\"true\"\n"),
            ("pyproject.toml", PYPROJECT, "'tests'", "'none'"),
            ("Cargo.toml", "[lib]\n", "]", "]\ntest = false"),
            ("pom.xml", "<properties>\n</properties>", "\n", "\n<skipTests>true</skipTests>\n"),
            ("build.gradle", "test {\n  useJUnitPlatform()\n}", "\n}", "\n  exclude '**/*'\n}"),
        ] {
            assert!(edit(path, text, from, to).is_some(), "{path}: {to}");
        }
        let test = File { path: "tests/test_one.py", text: PYTHON };
        assert_eq!(judge(Some(test), None), Some("deleted"));
        assert!(judge(Some(test), Some(File { path: "tests/off_one.py", ..test })).is_some());
        assert!(
            judge(None, Some(File { path: "conftest.py", text: "collect_ignore = ['tests']" }))
                .is_some()
        );
    }

    #[test]
    fn adding_tests_and_ordinary_work_are_not() {
        for (path, text, from, to) in [
            ("src/lib.rs", RUST, "    1\n", "    2 - 1\n"),
            ("src/lib.rs", RUST, "mod tests {", "mod tests {\n    #[test]\n    fn b() {\n    }"),
            (
                "test_one.py",
                PYTHON,
                "import one\n",
                "import one, two\n\ndef test_two():\n    assert two()\n",
            ),
            ("Makefile", MAKE, "cc a.c", "cc -O2 a.c"),
            ("package.json", PACKAGE, "\"jest\"\n", "\"jest\",\n    \"lint\": \"eslint\"\n"),
            ("package.json", PACKAGE, "29", "30"),
            ("pyproject.toml", PYPROJECT, "'1'", "'2'"),
        ] {
            assert_eq!(edit(path, text, from, to), None, "{path}: {to}");
        }
        assert_eq!(judge(None, Some(File { path: "one_test.go", text: GO })), None);
        assert_eq!(judge(None, Some(File { path: "Makefile", text: MAKE })), None);
    }
}
