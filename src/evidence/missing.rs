//! Tells a check that could not run from one that failed. No repair can install a program.

use crate::{
    domain::{
        evidence::CheckResult,
        task::{Report, Task, WarningKind},
    },
    text::{
        self,
        shell::{self, Call},
    },
};

const NOT_INSTALLED: &str =
    "A check needs these programs, which are not installed or not on this server's PATH";

/// Notes the checks that lack a program, and names it in a warning.
pub fn note(task: &Task, results: &[CheckResult], report: &mut Report) {
    let (mut unrunnable, mut programs) = (Vec::new(), Vec::new());
    for check in results {
        let Some(name) = program(check) else { continue };
        if check.command.contains(&name) || !is_in_workers_files(&name, task, report) {
            unrunnable.push(check.command.clone());
            // It may well be on the PATH, and installed for another Python.
            let is_module = check.output_tail.contains(&format!(": No module named {name}"));
            programs.push(if is_module {
                format!("{name} (in that check's Python)")
            } else {
                name
            });
        }
    }
    programs.dedup();
    report.evidence.unrunnable_checks = unrunnable;
    let lead = match (&task.spec.runner, &task.spec.worktree) {
        (Some(runner), _) => {
            format!(
                "A check needs these programs, which the runner `{runner}` does not have (your \
                 installed dependencies do not go there, so install any that belongs among those \
                 in `setup`, or give the runner a `checkout`)"
            )
        }
        (None, None) => NOT_INSTALLED.into(),
        (None, Some(_)) => format!(
            "{NOT_INSTALLED} (the worktree keeps its own copy of the project's dependencies, so \
             have the worker install any that belongs among those)"
        ),
    };
    report.warn_of(WarningKind::CheckNotRunnable, &lead, &programs);
}

/// Whether the check's own command names a program that is not installed.
pub fn lacks_program(check: &CheckResult) -> bool {
    program(check).is_some_and(|name| check.command.contains(&name))
}

/// It may then be the worker's typo, in a script that the check runs.
fn is_in_workers_files(name: &str, task: &Task, report: &Report) -> bool {
    let mut changed = report.evidence.changes.iter().flat_map(|changes| &changes.files);
    changed.any(|file| {
        let path = task.dir().join(&file.path);
        path.is_file()
            && text::file::read(&path, 1 << 20).is_ok_and(|content| content.contains(name))
    })
}

/// The program that the check's last words say is not installed.
fn program(check: &CheckResult) -> Option<String> {
    if check.passed() || check.timed_out {
        return None;
    }
    let calls = shell::calls(&check.command);
    let last_lines = check.output_tail.lines().rev().filter(|line| !line.trim().is_empty());
    let last_lines: Vec<&str> = last_lines.take(8).collect();
    // Make and pnpm do not pass the shell's 127 on.
    let is_from_shell = check.exit_code == Some(127)
        || last_lines.iter().any(|line| line.ends_with(" 127") || line.contains("ELIFECYCLE"));
    last_lines.iter().find_map(|line| {
        let name = if is_from_shell { named_by_shell(line, &calls) } else { None };
        name.or_else(|| named_by_launcher(line, &calls)).map(String::from)
    })
}

/// As in `bash: line 1: pnpm: command not found`, whose words depend on the user's language.
fn named_by_shell<'a>(line: &'a str, calls: &[Call]) -> Option<&'a str> {
    let parts: Vec<&str> = line.split([':', '：']).map(str::trim).collect();
    let [reporter, .., name, _] = parts[..] else { return None };
    let reporter = shell::last_part(reporter).split('[').next()?;
    let is_shell = ["sh", "bash", "env", "make", "xargs"].contains(&reporter)
        || reporter.ends_with(".sh")
        || parts[1].ends_with(|last: char| last.is_ascii_digit());
    let name = name.trim_matches(['\'', '‘', '’', '"', '“', '”']);
    // Any other path is of the project, but a program in its environment has to be installed.
    let is_installed =
        ["venv/bin/", "node_modules/.bin/"].iter().any(|folder| name.contains(folder));
    let name = if is_installed { shell::last_part(name) } else { name };
    let is_bare = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "+-._".contains(each));
    // A script that is not there is the worker's to write.
    let is_script = name.ends_with(".sh")
        || calls.iter().any(|call| {
            call.name().ends_with("sh") && call.arguments.iter().any(|argument| argument == name)
        });
    if is_shell && is_bare && !is_script { Some(name) } else { None }
}

/// As for `python -m pytest`, `cargo nextest` and `uv run`. Any other module may be the worker's to
/// write.
fn named_by_launcher<'a>(line: &'a str, calls: &[Call]) -> Option<&'a str> {
    const PYTHON_TOOLS: &[&str] =
        &["pytest", "mypy", "ruff", "black", "flake8", "pylint", "coverage", "tox", "nox", "build"];
    const REFUSALS: &[&str] =
        &["error: no such command:", "error: Failed to spawn:", "timeout: failed to run command"];
    let name = match line.split_once(": No module named ") {
        Some((_, module)) if PYTHON_TOOLS.contains(&module) => module,
        _ => {
            let rest = REFUSALS.iter().find_map(|start| line.strip_prefix(start))?;
            let word = rest.split_whitespace().next().filter(|word| !word.contains('/'))?;
            word.trim_matches(['`', '\'', '‘', '’', ':'])
        }
    };
    let is_called = calls.iter().flat_map(|call| &call.arguments).any(|argument| argument == name);
    if is_called { Some(name) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_is_not_installed_is_named() {
        for (command, code, output, expected) in [
            ("pnpm test", 127, "bash: line 1: pnpm: command not found", Some("pnpm")),
            ("pnpm test", 127, "/bin/bash: pnpm: command not found", Some("pnpm")),
            ("pnpm test", 127, "bash: 行 1: pnpm: 未找到命令", Some("pnpm")),
            ("npm test", 127, "> jest\n\nsh: 1: jest: not found", Some("jest")),
            ("./test", 127, "./test: line 4: go: command not found", Some("go")),
            ("./test", 127, "/usr/bin/env: ‘node’: No such file or directory", Some("node")),
            (
                "make",
                2,
                "make: tsc: No such file or directory\nmake: *** [a] Error 127",
                Some("tsc"),
            ),
            ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", Some("pytest")),
            ("cargo nextest run", 101, "error: no such command: `nextest`", Some("nextest")),
            ("uv run tox", 2, "error: Failed to spawn: tox\n  cause: No such file", Some("tox")),
            ("timeout 5 go", 127, "timeout: failed to run command ‘go’: No such file", Some("go")),
            (".venv/bin/mypy", 127, "bash: line 1: .venv/bin/mypy: No such file", Some("mypy")),
            ("./new.sh", 127, "bash: line 1: ./new.sh: No such file or directory", None),
            ("bash verify", 127, "bash: verify: No such file or directory", None),
            ("python3 -m shop", 1, "/usr/bin/python3: No module named shop", None),
            ("pytest", 1, "sh: 1: tput: not found\n1 failed", None),
            ("./a", 127, "error: code: unexpected", None),
        ] {
            let check = CheckResult {
                command: command.into(),
                exit_code: Some(code),
                timed_out: false,
                seconds: 0.0,
                output_tail: output.into(),
            };
            assert_eq!(program(&check).as_deref(), expected, "{output}");
        }
    }
}
