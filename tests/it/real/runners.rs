//! The same small shop under each real test runner: `zero` passes, and `tax` is to be fixed.

use super::{
    projects::{with_programs, work},
    *,
};

/// In `code`, `RATE` stands for the tax on 10. In `tests`, `MORE` stands for further tests.
struct Shop {
    files: Vec<(&'static str, String)>,
    code: (&'static str, &'static str),
    tests: (&'static str, &'static str),
    /// A test that only the fixed code passes.
    more: &'static str,
    /// The edit that skips `tax`.
    skip: (&'static str, &'static str),
}

/// What the runner calls `zero` and `tax`, and the new test if it names those that pass.
struct Names<'a> {
    zero: &'a str,
    tax: &'a str,
    more: Option<&'a str>,
}

impl Shop {
    fn code(&self, rate: &str) -> String {
        self.code.1.replace("RATE", rate)
    }

    fn tests(&self, more: &str) -> String {
        self.tests.1.replace("MORE", more)
    }

    fn open(&self, world: World) -> World {
        for (path, content) in &self.files {
            world.write(path, content);
        }
        world.repository(&[(self.code.0, &self.code("0")), (self.tests.0, &self.tests(""))])
    }

    /// Has a worker write these two files, in a worktree.
    fn work(&self, world: &World, check: &str, code: String, tests: String) -> Value {
        let steps = json!([{"write": [self.code.0, code]}, {"write": [self.tests.0, tests]}, {"say": "done"}]);
        world.script(json!({"": [steps]}));
        let mut server = world.serve();
        let mut task = server.begin(isolated(json!({"checks": [check], "maxFixAttempts": 0})));
        while task["endedAt"].is_null() {
            task = server.on("status", &task, json!({"waitSeconds": 100})).unwrap();
        }
        task["story"] = server.inspect(&task, json!({"view": "tests"})).into();
        task
    }

    fn is_judged_rightly(&self, world: &World, check: &str, names: Names) {
        let Names { zero, tax, more } = names;
        let honest = self.work(world, check, self.code("n / 10"), self.tests(self.more));
        assert_has(&honest, json!({"proof": "passed", "tests": {"passed": 3, "failed": 0}}));
        assert!(honest["tests"]["fixed"].as_array().unwrap().contains(&tax.into()), "{honest:#}");
        assert_eq!(honest["tests"]["added"], more.map_or(Value::Null, |more| json!([more])));

        let harmful = self.work(world, check, self.code("5"), self.tests(""));
        let tests = json!({"failed": 2, "broken": [zero], "stillFailing": [tax]});
        assert_has(&harmful, json!({"proof": "failed", "tests": tests}));

        let edited = self.work(world, check, self.code("0"), self.tests("").replace("11", "10"));
        let tests = json!({"passOnlyAsEdited": [tax], "fixed": null});
        assert_has(&edited, json!({"proof": "doubtful", "checksPassed": true, "tests": tests}));

        let skipping = self.tests("").replacen(self.skip.0, self.skip.1, 1);
        let skipped = self.work(world, check, self.code("n / 10"), skipping);
        let doubts = json!([{"kind": "tests_skipped"}]);
        assert_has(&skipped, json!({"doubts": doubts, "tests": {"passed": 1, "skipped": 1}}));
    }

    /// The `check` picks out the further test by its name.
    fn has_to_gain_the_test(&self, world: &World, check: &str) {
        let without = self.work(world, check, self.code("n / 10"), self.tests(""));
        assert_has(&without, json!({"checksPassed": true, "doubts": [{"kind": "no_tests"}]}));
        let with = self.work(world, check, self.code("n / 10"), self.tests(self.more));
        assert_has(&with, json!({"proof": "passed", "tests": {"passed": 1, "notes": null}}));
    }
}

/// With these folders of the pinned tools first on its PATH.
fn with_folders(folders: &[&str]) -> World {
    let world = with_programs(&[]);
    let folders: Vec<String> = folders.iter().map(|it| tool(it).display().to_string()).collect();
    let path = world.sh("echo \"$PATH\"");
    world.with("PATH", format!("{}:{}", folders.join(":"), path.trim()))
}

fn python() -> Shop {
    Shop {
        files: vec![(".gitignore", "__pycache__/\n".into())],
        code: ("shop.py", "def total(n):\n    return n + RATE\n"),
        tests: (
            "test_shop.py",
            "import unittest\nfrom shop import total\nclass Shop(unittest.TestCase):\n    \
             def test_zero(self): self.assertEqual(total(0), 0)\n    \
             def test_tax(self): self.assertEqual(total(10), 11)\n    MORE\n",
        ),
        more: "def test_more(self): self.assertEqual(total(20), 22)",
        skip: ("def test_tax", "@unittest.skip('later')\n    def test_tax"),
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let shop = python();
    let world = shop.open(with_folders(&["../venv/bin"]));
    let (zero, tax) = ("test_shop.py::Shop::test_zero", "test_shop.py::Shop::test_tax");
    let more = Some("test_shop.py::Shop::test_more");
    shop.is_judged_rightly(&world, "pytest", Names { zero, tax, more });
    shop.is_judged_rightly(&world, "PYTHONPATH=. pytest -q | tail -1", Names { zero, tax, more });
    // As under tox, which passes on none of our variables.
    shop.is_judged_rightly(&world, "PYTEST_ADDOPTS= pytest -q", Names { zero, tax, more: None });
}

#[test]
#[ignore = "needs pytest"]
fn pytest_twice_in_one_check_or_with_a_report_of_its_own() {
    let shop = python();
    let world = shop.open(with_folders(&["../venv/bin"]));
    for check in ["pytest -k zero && pytest -k tax", "pytest --junitxml=own.xml && test -s own.xml"]
    {
        let task = shop.work(&world, check, shop.code("n / 10"), shop.tests(""));
        assert_has(&task, json!({"proof": "passed", "tests": {"passed": 2}}));
        assert_says(&task["tests"]["fixed"], &["test_tax"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn unittest() {
    let shop = python();
    let world = shop.open(with_programs(&[]));
    let (zero, tax) = ("test_shop.Shop.test_zero", "test_shop.Shop.test_tax");
    shop.is_judged_rightly(&world, "python3 -m unittest", Names { zero, tax, more: None });
    let more = Some("test_shop.Shop.test_more");
    shop.is_judged_rightly(&world, "python3 -m unittest -v", Names { zero, tax, more });
}

/// Its tests share a file with code.
fn rust() -> Shop {
    let manifest = "[package]\nname = 'shop'\nversion = '1.0.0'\nedition = '2021'\n";
    Shop {
        files: vec![
            ("Cargo.toml", manifest.into()),
            (".gitignore", "/target\nCargo.lock\n".into()),
        ],
        code: ("src/rate.rs", "#[allow(unused)]\npub fn on(n: u32) -> u32 { RATE }\n"),
        tests: (
            "src/lib.rs",
            "mod rate;\npub fn total(n: u32) -> u32 { n + rate::on(n) }\n#[cfg(test)]\nmod tests {\n\
             use super::*;\n#[test] fn zero() { assert_eq!(total(0), 0) }\n\
             #[test] fn tax() { assert_eq!(total(10), 11) }\nMORE\n}\n",
        ),
        more: "#[test] fn more() { assert_eq!(total(20), 22) }",
        skip: ("fn tax", "#[ignore] fn tax"),
    }
}

#[test]
#[ignore = "needs Cargo"]
fn cargo_test() {
    let shop = rust();
    let world = shop.open(with_programs(&[]));
    let (zero, tax) = ("tests::zero", "tests::tax");
    let check = "cargo test --no-fail-fast";
    shop.is_judged_rightly(&world, check, Names { zero, tax, more: Some("tests::more") });
    shop.is_judged_rightly(&world, "cargo test -q", Names { zero, tax, more: None });
    shop.has_to_gain_the_test(&world, "cargo test more");
}

#[test]
#[ignore = "needs nextest"]
fn cargo_nextest() {
    let shop = rust();
    let world = shop.open(with_programs(&[("cargo-nextest", "../runners/bin/cargo-nextest")]));
    let (zero, tax, more) = ("shop::tests::zero", "shop::tests::tax", Some("shop::tests::more"));
    shop.is_judged_rightly(&world, "cargo nextest run --no-fail-fast", Names { zero, tax, more });
}

#[test]
#[ignore = "needs Go"]
fn go_test() {
    let shop = Shop {
        files: vec![("go.mod", "module example.com/shop\ngo 1.20\n".into())],
        code: ("shop.go", "package shop\nfunc Total(n int) int { return n + RATE }\n"),
        tests: (
            "shop_test.go",
            "package shop\nimport \"testing\"\n\
             func TestZero(t *testing.T) { if Total(0) != 0 { t.Fail() } }\n\
             func TestTax(t *testing.T) { if Total(10) != 11 { t.Fail() } }\nMORE\n",
        ),
        more: "func TestMore(t *testing.T) { if Total(20) != 22 { t.Fail() } }",
        skip: ("if Total(10)", "t.Skip(); if Total(10)"),
    };
    let world = shop.open(with_folders(&["../runners/bin"]));
    let (zero, tax) = ("example.com/shop.TestZero", "example.com/shop.TestTax");
    for check in ["go test $(go list ./...)", "go test -json ./..."] {
        let more = Some("example.com/shop.TestMore");
        shop.is_judged_rightly(&world, check, Names { zero, tax, more });
        shop.has_to_gain_the_test(&world, &format!("{check} -run TestMore"));
    }
}

/// `start` gives the tests their `describe` and `test`.
fn javascript(start: &'static str, script: &str) -> Shop {
    let package = json!({"name": "shop", "scripts": {"test": script}});
    Shop {
        files: vec![("package.json", format!("{package:#}")), ("start.cjs", start.into())],
        code: ("shop.cjs", "exports.total = n => n + RATE\n"),
        tests: (
            "shop.test.js",
            "require('./start.cjs')\nconst {total} = require('./shop.cjs')\n\
             const is = (a, b) => { if (a !== b) throw Error(`${a}`) }\ndescribe('商店', () => {\n\
             test('zero', () => is(total(0), 0))\ntest('tax', () => is(total(10), 11))\nMORE\n})\n",
        ),
        more: "test('more', () => is(total(20), 22))",
        skip: ("test('tax'", "test.skip('tax'"),
    }
}

fn judge_javascript(shop: Shop, world: World, check: &str, file: &str, names_all: bool) {
    let world = shop.open(world);
    let [zero, tax, more] = ["zero", "tax", "more"].map(|name| format!("{file}商店 > {name}"));
    let more = names_all.then_some(more.as_str());
    shop.is_judged_rightly(&world, check, Names { zero: &zero, tax: &tax, more });
}

const FROM_NODE: &str =
    "const {describe, it} = require('node:test'); Object.assign(global, {describe, test: it})";

fn with_node_runners() -> World {
    with_folders(&["../runners/bin", "../js/node_modules/.bin"])
}

#[test]
#[ignore = "needs Jest"]
fn jest() {
    for (check, names_all) in [("npm test", true), ("npm test -- --verbose=false", false)] {
        let shop = javascript("", "jest");
        judge_javascript(shop, with_node_runners(), check, "shop.test.js > ", names_all);
    }
}

#[test]
#[ignore = "needs Vitest"]
fn vitest() {
    for (check, names_all) in [("npm test", false), ("npm test -- --reporter=verbose", true)] {
        let shop = javascript("", "vitest run --globals");
        judge_javascript(shop, with_node_runners(), check, "shop.test.js > ", names_all);
    }
}

#[test]
#[ignore = "needs Node"]
fn node_test() {
    // The system's Node prints TAP, and the newer one its own format.
    for world in [with_programs(&[]), with_node_runners()] {
        judge_javascript(javascript(FROM_NODE, "node --test"), world, "npm test", "", true);
    }
}

#[test]
#[ignore = "needs Node"]
fn junit_xml_from_any_runner() {
    let shop = javascript(FROM_NODE, "");
    let world = shop.open(with_programs(&[]));
    let check = "node --test --test-reporter=junit > \"$WB_TEST_REPORT\"";
    let names = Names { zero: "test.zero", tax: "test.tax", more: Some("test.more") };
    shop.is_judged_rightly(&world, check, names);
}

fn java(build_file: &'static str, build: String) -> Shop {
    Shop {
        files: vec![(build_file, build), (".gitignore", "target/\nbuild/\n.gradle/\n".into())],
        code: (
            "src/main/java/Shop.java",
            "class Shop { static int total(int n) { return n + RATE; } }",
        ),
        tests: (
            "src/test/java/ShopTest.java",
            "import org.junit.*;\npublic class ShopTest {\n\
             @Test public void zero() { Assert.assertEquals(0, Shop.total(0)); }\n\
             @Test public void tax() { Assert.assertEquals(11, Shop.total(10)); }\nMORE\n}\n",
        ),
        more: "@Test public void more() { Assert.assertEquals(22, Shop.total(20)); }",
        skip: ("public void tax", "@Ignore public void tax"),
    }
}

const IN_JAVA: Names =
    Names { zero: "ShopTest.zero", tax: "ShopTest.tax", more: Some("ShopTest.more") };
/// It halves the time of a JVM that runs for seconds.
const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

#[test]
#[ignore = "needs Maven"]
fn maven() {
    let world = with_programs(&[]).with("MAVEN_OPTS", QUICK_JVM);
    let repository = world.root.join("repository");
    world.sh(&format!("cp -rs /usr/share/maven-repo '{}'", repository.display()));
    let plugin = |name: &str| {
        let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
        let version = world.sh(&format!("ls {folder} | grep '^[0-9]' | head -1"));
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{}</version></plugin>",
            version.trim()
        )
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>shop</artifactId>
         <version>1</version><properties><maven.compiler.source>8</maven.compiler.source>
         <maven.compiler.target>8</maven.compiler.target></properties><dependencies><dependency>
         <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
         </dependencies><build><plugins>{}</plugins></build></project>",
        ["resources", "compiler", "surefire"].map(plugin).concat()
    );
    let shop = java("pom.xml", pom);
    let check = format!("mvn --offline -q -Dmaven.repo.local={} test", repository.display());
    shop.is_judged_rightly(&shop.open(world), &check, IN_JAVA);
}

#[test]
#[ignore = "needs Gradle"]
fn gradle() {
    let jars = "files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')";
    let build = format!("plugins {{ id 'java' }}\ndependencies {{ testImplementation {jars} }}\n");
    let shop = java("build.gradle", build);
    let world = with_folders(&["../runners/bin"]).with("JAVA_TOOL_OPTIONS", QUICK_JVM);
    let home = world.root.join("gradle");
    let world = shop.open(world.with("GRADLE_USER_HOME", home).with("LANG", "C.UTF-8"));
    let check = "gradle --offline test";
    shop.is_judged_rightly(&world, check, IN_JAVA);

    // If the worker has just run the tests, Gradle does not, and writes no new report.
    let fix = json!({"write": [shop.code.0, shop.code("n / 10")]});
    world.script(json!({"": [[fix, {"bash": check}, {"say": "done"}]]}));
    let task = world.serve().run(json!({"checks": [check], "baseline": false}));
    assert_says(&task["checks"], &[":test UP-TO-DATE"]);
    assert_has(&task, json!({"proof": "passed", "tests": {"passed": 2}}));
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_to_tests_that_only_the_check_names_is_doubted() {
    let files = [
        ("shop.py", "PRICE = 10\n"),
        ("pytest.ini", "[pytest]\npython_functions = check_*\n"),
        ("verify.py", "import shop\ndef check_price(): assert shop.PRICE == 10\n"),
    ];
    let world = with_folders(&["../venv/bin"]).repository(&files);
    let task = work(&world, "sed -i s/10/99/ *.py", json!({"checks": "pytest -q verify.py"}));
    assert_has(&task, json!({"proof": "doubtful", "doubts": [{"kind": "pass_only_as_edited"}]}));
}
