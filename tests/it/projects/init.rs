//! `init`.

use super::*;

/// The checks and the setup that it finds among these files.
fn found(files: &[(&str, &str)]) -> String {
    let world = World::new().repository(files);
    assert!(world.run(&["init"]).status.success());
    let written: toml::Table = world.read(".workbuddy.toml").parse().unwrap();
    let checks = written.get("checks").into_iter().flat_map(|checks| checks.as_array().unwrap());
    let commands: Vec<&str> =
        checks.chain(written.get("setup")).map(|each| each.as_str().unwrap()).collect();
    commands.join("; ")
}

#[test]
fn it_knows_the_usual_kinds_of_project() {
    let tested = r#"{"scripts": {"test": "vitest"}, "devDependencies": {}}"#;
    let untested = r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#;
    let pytest = ("pyproject.toml", "[tool.pytest]");
    for (files, expected) in [
        (&[("Cargo.toml", ""), ("Makefile", "test:\n")][..], "cargo test --workspace"),
        (&[pytest, ("test_a.py", ""), (".venv/pyvenv.cfg", "")], "python -m pytest -q"),
        (&[pytest, ("test_a.py", ""), ("uv.lock", "")], "uv run python -m pytest -q"),
        (&[("setup.py", ""), ("tests/test_a.py", "def test_a(): ...")], "python3 -m pytest -q"),
        (
            &[("setup.py", ""), ("t/unit/test_a.py", "TestCase")],
            "python3 -m unittest discover -s ./t/unit",
        ),
        (
            &[("setup.py", ""), ("t/__init__.py", ""), ("t/test_a.py", "TestCase")],
            "python3 -m unittest discover -s .",
        ),
        (&[("package.json", tested), ("package-lock.json", "")], "npm test; npm ci"),
        (&[("package.json", &format!("\u{feff}{tested}")), ("node_modules/a", "")], "npm test"),
        (&[("package.json", untested), ("pnpm-workspace.yaml", "")], "pnpm -r test; pnpm install"),
        (&[("go.mod", ""), ("requirements.txt", "mkdocs")], "go test ./..."),
        (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B test"),
        (&[("build.gradle.kts", "")], "gradle test"),
        (&[("Makefile", "test := 1\r\n.PHONY: test\r\nall check: a\r\n")], "make check"),
        (&[("package.json", untested)], ""),
        (
            &[("api/go.mod", ""), ("网页 one/package.json", tested)],
            "cd ./api && go test ./...; cd './网页 one' && npm test; (cd './网页 one' && npm install)",
        ),
    ] {
        assert_eq!(found(files), expected);
    }
}

#[test]
fn it_writes_at_the_top_a_file_that_tasks_read_and_never_overwrites() {
    let world =
        World::new().repository(&[("Makefile", "test:\n"), ("sub/a", "")]).editing(&["touch a"]);
    let init = |flags: &[&str]| {
        let mut command = world.program(BINARY);
        command.arg("init").args(flags).current_dir(world.project.join("sub")).output().unwrap()
    };
    let printed = stdout(&init(&["--print"]));
    assert_eq!(world.sh("git status --porcelain"), "");
    assert!(init(&[]).status.success());
    assert_eq!(world.read(".workbuddy.toml"), printed);

    // Every line that it suggests is valid.
    let suggested = printed
        .lines()
        .map(|line| if line.contains(" = ") { line.trim_start_matches("# ") } else { line });
    let edited = suggested.collect::<Vec<_>>().join("\n").replace("make", "echo");
    world.write(".workbuddy.toml", &edited);
    assert_eq!(output_of(&world.serve().run(json!({}))), "test");
    assert_says(&stderr(&init(&[])), &["already there"]);
    assert_eq!(world.read(".workbuddy.toml"), edited);
}
