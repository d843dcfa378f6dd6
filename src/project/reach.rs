//! Whether a check stays within the project that it is run in. If not, a run on old code would test
//! the checkout again, or leave old code where the user expects the new.

use std::path::{Path, PathBuf};

use super::{leaks, python, requirements, scripts};
use crate::{config, text::shell};

/// Each is a program, and an argument with which it puts the project's code somewhere else.
const INSTALLS: &[(&str, &str)] = &[
    ("make", "install"),
    ("mvn", "install"),
    ("mvn", "deploy"),
    ("mvnw", "install"),
    ("mvnw", "deploy"),
    ("gradle", "publishToMavenLocal"),
    ("gradlew", "publishToMavenLocal"),
    ("cargo", "install"),
    ("npm", "link"),
    ("npm", "publish"),
    ("docker", "build"),
    ("docker", "--build"),
    ("docker-compose", "build"),
    ("docker-compose", "--build"),
];

/// How the check would reach out of a copy of the project, in which it runs in `dir`.
pub fn way_out(check: &str, dir: &Path, copy: &Path, checkout: &Path) -> Option<String> {
    let whole = scripts::bodies(check, dir).join("\n");
    let is_outside = |path: &Path| !path.starts_with(copy);
    let words = || whole.split([' ', '\t', '\n', '=', ':', ';', '"', '\'']);
    let calls = shell::calls(&whole);
    let arguments = calls.iter().flat_map(|call| call.arguments.iter().chain([&call.program]));
    for word in arguments.map(String::as_str).chain(words()) {
        let Some(path) = real_path(word) else { continue };
        if path.starts_with(checkout) && is_outside(&path) {
            return Some(format!("it reaches the checkout by {word}"));
        }
    }
    for call in &calls {
        let has = |word: &str| call.arguments.iter().any(|argument| argument == word);
        if let Some((program, word)) =
            INSTALLS.iter().find(|(program, word)| call.name() == *program && has(word))
        {
            return Some(format!("`{program} {word}` would leave the old code installed"));
        }
    }
    let mut venvs = leaks::interpreters_named_by(&whole, dir).into_iter();
    if requirements::installs(&whole)
        && let Some(venv) = venvs.find_map(|python| {
            let venv = python.parent()?.parent()?.canonicalize().ok()?;
            (python::is_venv(&venv) && is_outside(&venv)).then_some(venv)
        })
    {
        return Some(format!("it would install the old code in {}", venv.display()));
    }
    let mut after_target = words().filter(|word| !word.is_empty()).skip_while(|word| {
        !["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "--target-dir"].contains(word)
    });
    let target = after_target.nth(1)?;
    let is_shared = target.starts_with(['/', '~', '$']) || target.starts_with("..");
    (is_shared && !target.starts_with("$PWD") && is_outside(target.as_ref()))
        .then(|| format!("it would build the old code in {target}"))
}

fn real_path(word: &str) -> Option<PathBuf> {
    let word = leaks::with_tilde(word);
    if !word.starts_with(['/', '~']) {
        return None;
    }
    config::expand(&word).canonicalize().ok()
}
