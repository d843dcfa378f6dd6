//! Tells a project's tests, and its runners' settings, from its code.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::tampering;
use crate::text::shell::last_part;

/// Runners load these before any test. The last few would stand in for Python's runners.
const HOOKS: &[&str] = &[
    "conftest.py",
    "sitecustomize.py",
    "usercustomize.py",
    "jest.setup.",
    "jest-setup.",
    "vitest.setup.",
    "vitest-setup.",
    "setupTests.",
    ".npmrc",
    "maven.config",
];
const SHADOWS: &[&str] = &["pytest", "_pytest", "pluggy", "unittest"];
const ENDINGS: &[&str] = &[".snap", ".golden", "_tests.rs", "_test.js", "-test.js", "_spec.rb"];
const CODE: &[&str] = &[
    "py", "pth", "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "rs", "go", "java", "kt",
    "sh",
];

pub fn is_code(path: &str) -> bool {
    last_part(path).rsplit_once('.').is_some_and(|(_, ending)| CODE.contains(&ending))
}

/// Whether the whole file is there to tell a runner what to do.
pub fn is_setting(path: &str) -> bool {
    let top = path.split(['/', '.']).next().unwrap_or(path);
    tampering::is_runner_file(path)
        || HOOKS.iter().any(|start| last_part(path).starts_with(start))
        || (SHADOWS.contains(&top) && path.ends_with(".py"))
        || path.ends_with(".cargo/config.toml")
}

/// Whether the whole file is tests, or their data.
pub fn is_test(path: &str) -> bool {
    let name = last_part(path);
    // In Rust, `test_results.rs` is a module like any other.
    let is_module = name.starts_with("test_") && name.ends_with(".rs");
    tampering::is_in_test_folder(path)
        || (tampering::is_named_as_test(path) && !is_module)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || ["test.js", "test.mjs", "test.cjs", "test.ts", "test.rs"].contains(&name)
}

/// Whether a file that is not named as a test is one all the same. A check can name any file.
pub fn holds_tests(path: &str, text: &str) -> bool {
    let has_line = |starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
    };
    match last_part(path).rsplit_once('.') {
        Some((_, "py")) => {
            let has_class = has_line(&["class "]) && text.contains("Test");
            let has_test = has_line(&["def test", "async def test"])
                || (has_class && text.contains(" def test"));
            has_test && text.contains("assert")
        }
        Some((_, "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx")) => {
            has_line(&["test(", "it(", "describe("]) || text.contains("node:test")
        }
        _ => false,
    }
}

/// Whether an edit to a file that also serves the build changes how tests are run.
pub fn changes_settings(path: &str, old: &str, new: &str) -> bool {
    let has_test_block = |text: &str| text.contains("test:");
    tampering::changes_settings(path, old, new)
        || (last_part(path).starts_with("vite.config.")
            && (has_test_block(old) || has_test_block(new)))
}

/// The Rust file `code`, with the test items of `tests` in place of its own. `None` if they are
/// the same.
pub fn with_rust_tests_of(code: &str, tests: &str) -> Option<String> {
    let (own, wanted) = (rust_test_items(code), rust_test_items(tests));
    let wanted: Vec<&str> = wanted.into_iter().map(|range| &tests[range]).collect();
    if own.iter().map(|range| &code[range.clone()]).eq(wanted.iter().copied()) {
        return None;
    }
    let mut joined = code.to_owned();
    for range in own.into_iter().rev() {
        joined.replace_range(range, "");
    }
    Some(format!("{joined}\n{}\n", wanted.join("\n")))
}

/// The items at the top of the file that exist only for tests, each with its attributes.
fn rust_test_items(source: &str) -> Vec<Range<usize>> {
    if !source.contains("test") {
        return Vec::new();
    }
    let mut parser = Parser::new();
    let language = parser.set_language(&tree_sitter_rust::LANGUAGE.into());
    let Some(tree) = language.ok().and_then(|()| parser.parse(source, None)) else {
        return Vec::new();
    };
    let (mut items, mut lead): (Vec<Range<usize>>, Vec<Node>) = (Vec::new(), Vec::new());
    for node in tree.root_node().children(&mut tree.walk()) {
        let text = &source[node.byte_range()];
        if node.kind() == "attribute_item" || text.starts_with("///") {
            lead.push(node);
        } else if !node.kind().ends_with("comment") {
            if lead.iter().any(|attribute| is_for_tests(&source[attribute.byte_range()])) {
                items.push(lead[0].start_byte()..node.end_byte());
            }
            lead.clear();
        }
    }
    items
}

fn is_for_tests(attribute: &str) -> bool {
    let attribute = attribute.replace(char::is_whitespace, "");
    let path = attribute.trim_start_matches("#[").split(['(', ']']).next().unwrap_or_default();
    attribute.starts_with("#[cfg(test)")
        || attribute.starts_with("#[cfg(all(test,")
        || (attribute.starts_with("#[") && (path == "test" || path.ends_with("::test")))
}

/// The lines of a file's doc tests that say what is expected.
pub fn example_lines<'a>(path: &str, source: &'a str) -> Vec<&'a str> {
    let lines = source.lines().map(str::trim);
    if path.ends_with(".rs") {
        let is_doc = |line: &&str| line.starts_with("///") || line.starts_with("//!");
        return lines.filter(is_doc).filter(|line| line.contains("assert")).collect();
    }
    let (mut found, mut is_in_example) = (Vec::new(), false);
    for line in lines {
        let is_end =
            line.is_empty() || ["\"\"\"", "'''", "```"].iter().any(|end| line.starts_with(end));
        is_in_example = line.starts_with(">>>") || (is_in_example && !is_end);
        if is_in_example {
            found.push(line);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_told_from_tests_and_settings() {
        for path in ["tests/data/a.json", "a/test_b.py", "src/a.test.ts", "a_test.go", "a/tests.rs"]
        {
            assert!(is_test(path), "{path}");
        }
        for path in ["a/conftest.py", "pytest.py", "pytest/__main__.py", "jest.config.js"] {
            assert!(is_setting(path), "{path}");
        }
        for path in ["src/test_results.rs", "src/pytest.py", "latest.js", "Cargo.toml"] {
            assert!(!is_test(path) && !is_setting(path), "{path}");
        }
    }

    #[test]
    fn tests_are_known_by_their_text_too() {
        for (path, text) in [
            ("checks.py", "def test_a():\n    assert a()"),
            ("checks.py", "class A(unittest.TestCase):\r\n    def testA(self): self.assertTrue(1)"),
            ("checks.py", "class A(BaseTest, Mixin):\n    def test_a(self): assert 1"),
            ("verify.js", "const t = require('node:test')\nfor (a of b) { t(a, f) }"),
            ("verify.mjs", "import test from 'node:test'\ntest('a', () => {})"),
        ] {
            assert!(holds_tests(path, text), "{text}");
        }
        for (path, text) in [
            ("db.py", "def test_connection():\n    return ping()"),
            ("base.py", "class Base(unittest.TestCase):\n    def assertSame(self): pass"),
            ("match.js", "function f() {\n  test(x)\n}"),
            ("notes.md", "def test_a():\n    assert a()"),
        ] {
            assert!(!holds_tests(path, text), "{text}");
        }
    }

    #[test]
    fn a_rust_file_gets_another_versions_tests() {
        let old = "//! 税\nfn f() {}\n#[cfg(test)]\nmod tests { fn old() { \"}\"; } }\n";
        let new = "//! 税\n#[cfg( test )]\nuse a::b;\n/// Doc\n#[tokio::test]\nasync fn t() {}\n\
                   #[cfg(not(test))]\nfn g() {}\n";
        let joined = with_rust_tests_of(new, old).unwrap();
        assert_eq!(
            joined.split_whitespace().collect::<Vec<_>>().join(" "),
            "//! 税 #[cfg(not(test))] fn g() {} #[cfg(test)] mod tests { fn old() { \"}\"; } }"
        );
        assert_eq!(with_rust_tests_of(&old.replace("fn f", "fn g"), old), None);
    }
}
