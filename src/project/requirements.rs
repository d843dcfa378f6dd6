//! The files that say what belongs in a virtual environment or in `node_modules`.

use std::path::Path;

use serde_json::Value;

use super::scripts;

const NAMES: &[&str] = &[
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
];

pub fn are_listed_in(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    NAMES.contains(&&*name)
        || (name.ends_with(".txt") && path.to_string_lossy().contains("requirements"))
}

/// Whether two versions of such a file ask for different things. A missing file is empty.
pub fn differ(path: &Path, old: &[u8], new: &[u8]) -> bool {
    // These two also hold scripts and the settings of tools.
    let parse = |content: &[u8]| match path.file_name()?.to_str()? {
        _ if content.is_empty() => Some(Value::Null),
        "package.json" => serde_json::from_slice(content).ok(),
        "pyproject.toml" => toml::from_slice(content).ok(),
        _ => None,
    };
    match (parse(old), parse(new)) {
        (Some(old), Some(new)) => lists_in(&old) != lists_in(&new),
        _ => old != new,
    }
}

/// Such as `devDependencies`, `optional-dependencies` and `dependency-groups`, at any depth.
fn lists_in(manifest: &Value) -> Vec<(&String, &Value)> {
    let mut lists = Vec::new();
    for (key, value) in manifest.as_object().into_iter().flatten() {
        if key.to_lowercase().contains("dependenc") || key == "overrides" {
            lists.push((key, value));
        } else {
            lists.extend(lists_in(value));
        }
    }
    lists
}

/// Whether the command installs them itself.
pub fn installs(command: &str) -> bool {
    let signs = ["install", "npm i", "npm ci", "uv run", "uv sync", "tox", "nox"];
    signs.iter().any(|sign| command.contains(sign))
}

/// The same for a `setup` that runs in `dir`, which is often a script.
pub fn sets_up(setup: &str, dir: &Path) -> bool {
    installs(&scripts::with_scripts(setup, dir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_the_dependencies_counts() {
        for (name, old, new, expected) in [
            ("package.json", r#"{"devDependencies": {"a": "1"}}"#, "{}", true),
            ("package.json", r#"{"scripts": {"a": "1"}}"#, r#"{"version": "2"}"#, false),
            ("package.json", "", r#"{"name": "new"}"#, false),
            ("package.json", "{}", "{", true),
            ("pyproject.toml", "[project]", "[project]\ndependencies = ['six']", true),
            ("pyproject.toml", "[tool.poetry.dependencies]\nsix = '1'", "", true),
            ("pyproject.toml", "[tool.ruff]\nfix = true", "[tool.ruff]\r\nfix = false", false),
            ("requirements/dev.txt", "six", "six<2", true),
        ] {
            assert!(are_listed_in(name.as_ref()));
            assert_eq!(differ(name.as_ref(), old.as_ref(), new.as_ref()), expected, "{new}");
        }
    }
}
