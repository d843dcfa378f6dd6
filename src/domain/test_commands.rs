//! Tells from a command whether it runs tests.

use super::test_scripts::{self, is_named_for_tests};
use crate::text::shell::{self, Call};

const RUNNERS: &[&str] = &[
    "pytest",
    "py.test",
    "unittest",
    "doctest",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "nextest",
    "gotestsum",
    "ctest",
    "rspec",
    "phpunit",
    "bats",
];
/// These have a subcommand, a script or a target for the tests.
const TOOLS: &[&str] = &[
    "cargo",
    "go",
    "node",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "turbo",
    "make",
    "just",
    "task",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "dotnet",
    "swift",
    "mix",
    "rake",
    "hatch",
    "manage.py",
];
const INTERPRETERS: &[&str] = &["sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl"];
/// The usual options of `cargo test` that take no value.
const SWITCHES: &[&str] = &[
    "--",
    "-q",
    "--quiet",
    "--lib",
    "--tests",
    "--doc",
    "--release",
    "--workspace",
    "--all",
    "--all-features",
    "--all-targets",
    "--locked",
    "--offline",
    "--no-fail-fast",
    "--exact",
    "--nocapture",
];
/// These may name a runner, and neither run it nor fail for the work's sake.
const BYSTANDERS: &[&str] =
    &["echo", "printf", "cat", "tee", "head", "tail", "which", "true", "exit", "cd", "rm", "kill"];

pub fn runs_tests(script: &str) -> bool {
    shell::calls(script).iter().any(is_test_run) || !test_scripts::names_in(script).is_empty()
}

/// Whether it asks Cargo or Go for tests by name. Unlike most runners, they exit 0 on finding none.
pub fn names_tests(script: &str) -> bool {
    shell::calls(script).iter().any(|call| {
        let from_subcommand = call.arguments.iter().skip_while(|word| *word != "test");
        let words: Vec<&str> = from_subcommand.map(String::as_str).collect();
        match call.name() {
            "cargo" => words.windows(2).any(|pair| is_cargo_filter(pair[0], pair[1])),
            "go" => has_go_filter(&words),
            _ => false,
        }
    })
}

/// After an option that we do not know, the word may be that option's value.
fn is_cargo_filter(before: &str, word: &str) -> bool {
    let is_value = before.starts_with('-') && !before.contains('=') && !SWITCHES.contains(&before);
    !word.starts_with('-') && !is_value
}

/// One that is meant to match nothing is the way to only build the tests, or run the benchmarks.
fn has_go_filter(words: &[&str]) -> bool {
    let words: Vec<&str> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let is_filter = |pair: &[&str]| pair[0] == "-run" && pair[1] != "^$";
    words.windows(2).any(is_filter) && !words.contains(&"-bench") && !words.contains(&"-fuzz")
}

/// The arguments of its test runners, among which are any files of tests that it names.
pub fn arguments_of_runners(script: &str) -> Vec<String> {
    // With these, a runner is given the code instead.
    let takes_code = |word: &String| {
        word == "--cov" || ["doctest", "related", "Related"].iter().any(|it| word.contains(it))
    };
    let mut runs = shell::calls(script);
    runs.retain(|call| is_test_run(call) && !call.arguments.iter().any(takes_code));
    let arguments = runs.into_iter().flat_map(|call| call.arguments);
    arguments.map(|argument| argument.split("::").next().unwrap_or_default().into()).collect()
}

/// Whether a failure of its first tests may keep other tests or other work from running.
pub fn may_stop_early(script: &str) -> bool {
    let calls = shell::calls(script);
    let mut from_tests = calls.iter().skip_while(|call| !is_test_run(call));
    // What `$(…)` runs is listed after the command that it is part of.
    let is_work =
        |call: &Call| !BYSTANDERS.contains(&call.name()) && !script.contains(&substitution(call));
    from_tests.next().is_some_and(is_told_to_stop) || from_tests.any(is_work)
}

fn is_told_to_stop(call: &Call) -> bool {
    let has = |words: &[&str]| call.arguments.iter().any(|word| words.contains(&word.as_str()));
    match call.name() {
        "pnpm" => has(&["-r", "--recursive"]) && !has(&["--no-bail"]),
        "turbo" => !has(&["--continue"]),
        _ => has(&["-failfast", "--failfast"]) || (has(&["unittest"]) && has(&["-f"])),
    }
}

fn substitution(call: &Call) -> String {
    format!("$({}", call.program)
}

fn is_test_run(call: &Call) -> bool {
    let name = call.name();
    if BYSTANDERS.contains(&name) || ["test", "grep", "rg", "git", "pip"].contains(&&*call.program)
    {
        return false;
    }
    let mut words = vec![name];
    words.extend(call.arguments.iter().map(|argument| shell::last_part(argument)));
    if words.iter().any(|word| RUNNERS.contains(word)) && !words.contains(&"install") {
        return true;
    }
    let is_target = |tool: &str, word: &str| match (tool, word) {
        ("make" | "gradle" | "gradlew", "check") | ("gradle" | "gradlew", "build") => true,
        ("mvn" | "mvnw", "verify" | "package" | "install") => true,
        (_, "--tests") => false,
        _ => is_named_for_tests(word),
    };
    if let Some(at) = words.iter().position(|word| TOOLS.contains(word)) {
        // In `cargo clippy --test a` and `go vet ./tests`, another subcommand comes first.
        let mut rest = words[at + 1..].iter().filter(|word| !word.starts_with(['-', '+']));
        if ["cargo", "go"].contains(&words[at]) {
            return rest.next() == Some(&"test");
        }
        return words[at + 1..].iter().any(|word| is_target(words[at], word));
    }
    let script = if INTERPRETERS.contains(&name) { call.arguments.first() } else { None };
    script.unwrap_or(&call.program).split('/').any(is_named_for_tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_runs_tests_is_taken_for_one() {
        for command in [
            "pytest -q",
            "cd a && uv run python -m pytest",
            "cargo +nightly test --workspace",
            "timeout 60 go test ./...",
            "pnpm -r run test:unit",
            "node --test",
            "./gradlew :app:test",
            "mvn -B verify",
            "make check",
            "sh tests/run.sh",
            "./run_tests.sh",
        ] {
            assert!(runs_tests(command), "{command}");
        }
        for command in [
            "test -e tests/a.py",
            "grep -q pytest tests/a.py",
            "ruff check tests",
            "cargo clippy --tests",
            "go vet ./tests",
            "npm run build",
            "uv pip install pytest",
            "./latest.sh",
        ] {
            assert!(!runs_tests(command), "{command}");
        }
    }

    #[test]
    fn a_name_of_tests_is_told_from_the_value_of_an_option() {
        for command in [
            "cargo test days",
            "cargo +nightly test -p shop days",
            "cargo test --lib -- --exact days",
            "go test -run TestDays ./...",
            "go test ./... -run=Days",
        ] {
            assert!(names_tests(command), "{command}");
        }
        for command in [
            "cargo test -p shop --test days 2>&1 | tail -5",
            "cargo test -- --ignored --skip slow",
            "go test ./...",
            "go test -run '^$' ./...",
            "go test -run NONE -bench . ./...",
        ] {
            assert!(!names_tests(command), "{command}");
        }
    }

    #[test]
    fn work_after_the_tests_is_noticed() {
        assert!(may_stop_early("pytest && ruff check"));
        assert!(may_stop_early("pnpm -r test") && may_stop_early("go test -failfast"));
        assert!(!may_stop_early("ruff check && pytest | tee log"));
        assert!(!may_stop_early("go test $(go list ./...)"));
    }
}
