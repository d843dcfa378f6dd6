//! Finds the scripts that a check runs as its tests, with no test runner, such as `verify.py`.
//!
//! Such a script could as well be the code under test, so only its name tells.

use crate::text::shell::{self, Call, last_part};

/// How the name of a script begins if it is a test in all but name.
const CHECKERS: &[&str] = &["check", "checks", "verify", "smoke", "acceptance"];
const SHELLS: &[&str] = &["sh", "bash", "zsh"];
const INTERPRETERS: &[&str] = &["python", "node", "tsx", "bun", "deno", "ruby", "perl"];
/// Words that may come before an interpreter or a script, as in `uv run` and `timeout 9`.
const WRAPPERS: &[&str] =
    &["env", "time", "timeout", "uv", "poetry", "pipenv", "pdm", "npx", "pnpm", "run", "exec"];
const ENDINGS: &[&str] = &["py", "js", "cjs", "mjs", "ts", "sh", "rb", "pl"];

/// Without their folders, since a `cd` may have led anywhere.
pub fn names_in(script: &str) -> Vec<String> {
    let mut names = Vec::new();
    for call in shell::calls(script) {
        let mut from_option = call.arguments.iter().skip_while(|word| *word != "-c");
        if SHELLS.contains(&call.name())
            && let Some(inner) = from_option.nth(1)
        {
            names.extend(names_in(inner));
        } else if let Some(file) = script_of(&call).filter(|file| is_a_test(file)) {
            names.push(last_part(&file).into());
        }
    }
    names
}

/// The file that the call runs, unless that is a program on the PATH.
fn script_of(call: &Call) -> Option<String> {
    let mut before = "";
    for word in [&call.program].into_iter().chain(&call.arguments) {
        if before == "-m" {
            return Some(format!("{}.py", word.replace('.', "/")));
        }
        // With these, an interpreter only reads the script.
        if ["--check", "-n"].contains(&word.as_str()) {
            return None;
        }
        if !leads_to_script(word) {
            if looks_like_script(word) || is_interpreter(before) {
                return Some(word.clone());
            }
            // Anything but an option's value is another program.
            if !before.starts_with('-') {
                return None;
            }
        }
        before = word;
    }
    None
}

fn leads_to_script(word: &str) -> bool {
    let is_duration = word.trim_end_matches(['s', 'm']).parse::<u32>().is_ok();
    is_interpreter(word)
        || WRAPPERS.contains(&last_part(word))
        || word.starts_with('-')
        || word.contains('=')
        || is_duration
}

/// Also one with a version, and a Makefile's `$(PYTHON)`.
fn is_interpreter(word: &str) -> bool {
    let name = last_part(word).trim_matches(|each: char| !each.is_alphabetic()).to_lowercase();
    INTERPRETERS.contains(&name.as_str()) || SHELLS.contains(&name.as_str())
}

fn looks_like_script(word: &str) -> bool {
    word.contains('/') || word.rsplit_once('.').is_some_and(|(_, it)| ENDINGS.contains(&it))
}

fn is_a_test(file: &str) -> bool {
    let is_installed = file.contains("venv/") || file.contains("node_modules/");
    let name = last_part(file);
    // A capital letter begins the next word, as in `checkPrices`.
    let mut letters = name.char_indices().skip(1);
    let end = letters.find(|(_, each)| !each.is_ascii_lowercase()).map_or(name.len(), |(at, _)| at);
    !is_installed && (CHECKERS.contains(&&*name[..end].to_lowercase()) || is_named_for_tests(name))
}

/// Such as `test`, `test:unit`, `run_tests.sh` and `runtests.py`, but not `latest`.
pub(super) fn is_named_for_tests(name: &str) -> bool {
    let mut parts = name.split(|each: char| !each.is_alphanumeric());
    parts.any(|part| ["test", "tests", "runtests"].contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_found_however_it_is_started() {
        for (command, name) in [
            ("python3 -u verify.py shop.py", "verify.py"),
            ("cd app && python3.11 -W error Verify.py", "Verify.py"),
            ("A=1 timeout 20s .venv/bin/python \"$PWD/verify价格.py\"", "verify价格.py"),
            ("uv run --with requests python -m tools.smoke", "smoke.py"),
            ("uv run verify.py", "verify.py"),
            ("$(PYTHON) checkPrices.py", "checkPrices.py"),
            ("bash -c 'make && node tools/smoke.mjs'", "smoke.mjs"),
            ("bash -euo pipefail run_tests.sh", "run_tests.sh"),
            ("bash check shop.py", "check"),
            ("./bin/check-prices", "check-prices"),
        ] {
            assert_eq!(names_in(command), [name], "{command}");
        }
    }

    #[test]
    fn the_code_under_test_and_a_script_that_is_only_read_are_not() {
        for command in [
            "cargo check",
            "npm run check",
            "pnpm run check",
            "node --check verify.js",
            "bash -n verify.sh",
            "uv run ruff check verify.py",
            "python3 -m py_compile verify.py",
            "python3 -c 'import shop; shop.check()'",
            "python3 shop.py check",
            "python3 checkout.py",
            "python3 spell_check.py",
            "python3 validate.py sample.json",
            "python3 verify/main.py",
            ".venv/bin/check-manifest",
        ] {
            assert!(names_in(command).is_empty(), "{command}");
        }
    }
}
