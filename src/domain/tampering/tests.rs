use super::*;

const RUST: &str = "fn one() -> u8 {
    1
}

#[cfg(test)]
mod tests {
    #[test]
    fn a() {
        assert_eq!(one(), 1);
    }
}
";
const PYTHON: &str = "from app import one\n\ndef test_one():\n    assert one() == 1\n";
const JS: &str = "it('adds', () => {\n  expect(one()).toBe(1);\n});\n";
const GO: &str = "func TestOne(t *testing.T) {\n\tcheck(t, One(), 1)\n}\n";
const JAVA: &str = "class OneTest {\n  @Test\n  void one() { assertEquals(1, one()); }\n}\n";
const MAKE: &str = "build:\n\tcc a.c\n\ntest: build\n\t./run-tests\n";
const PACKAGE: &str = "{\n  \"scripts\": {\n    \"test\": \"jest\"\n  },\n  \"jest\": \"29\"\n}\n";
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
