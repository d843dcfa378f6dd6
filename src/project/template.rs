//! A first `.workbuddy.toml`, from what a project's manifests show.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{is_dependency_folder, python, scripts::MAKEFILES};
use crate::text;

#[derive(Default)]
pub struct Template {
    /// Such as `Cargo` or `pnpm`.
    pub kinds: Vec<&'static str>,
    pub checks: Vec<String>,
    /// Only for dependencies that the checkout has not installed. A worktree gets the others.
    pub setup: Vec<String>,
}

impl Template {
    /// A repository with no manifest at its top may have projects one folder down.
    pub fn of(top: &Path) -> Self {
        let mut whole = Self::of_folder(top, true);
        if !whole.checks.is_empty() {
            return whole;
        }
        let walk =
            ignore::WalkBuilder::new(top).max_depth(Some(1)).sort_by_file_name(Ord::cmp).build();
        for entry in walk.flatten().skip(1).filter(|entry| entry.path().is_dir()) {
            let (part, name) =
                (Self::of_folder(entry.path(), false), quoted(entry.file_name().as_ref()));
            whole.kinds.extend(part.kinds);
            whole.checks.extend(part.checks.iter().map(|check| format!("cd {name} && {check}")));
            whole.setup.extend(part.setup.iter().map(|setup| format!("(cd {name} && {setup})")));
        }
        whole
    }

    fn of_folder(dir: &Path, is_top: bool) -> Self {
        let (mut found, has) = (Self::default(), |name: &str| dir.join(name).exists());
        if has("Cargo.toml") {
            found.add("Cargo", "cargo test --workspace");
        }
        found.add_python(dir, is_top);
        found.add_node(dir);
        if has("go.mod") {
            found.add("Go", "go test ./...");
        }
        if has("pom.xml") {
            found.add("Maven", if has("mvnw") { "./mvnw -B test" } else { "mvn -B test" });
        }
        if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            .into_iter()
            .any(has)
        {
            found.add("Gradle", if has("gradlew") { "./gradlew test" } else { "gradle test" });
        }
        // Beside another manifest, a Makefile mostly runs the same tests.
        if found.checks.is_empty() {
            found.add_make(dir);
        }
        found
    }

    fn add(&mut self, kind: &'static str, check: impl Into<String>) {
        self.kinds.push(kind);
        self.checks.push(check.into());
    }

    fn add_python(&mut self, dir: &Path, is_top: bool) {
        let has = |name: &str| dir.join(name).exists();
        let manifests = [
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "tox.ini",
            "pytest.ini",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        if !manifests.into_iter().any(has) {
            return;
        }
        let tests = python_tests(dir);
        if tests.is_empty() {
            return;
        }
        let venv = python::nearest_venv(dir, dir);
        let interpreter = match venv.as_ref().and_then(|venv| venv.file_name()) {
            // Only the environment at the top is activated.
            Some(name) if !is_top => format!("{}/bin/python", name.display()),
            Some(_) => "python".into(),
            None if has("uv.lock") => "uv run python".into(),
            None if has("poetry.lock") => {
                self.setup.push("poetry install".into());
                "poetry run python".into()
            }
            None => "python3".into(),
        };
        // With any other kind of test, unittest would pass without running it.
        let is_for_unittest = |test: &PathBuf| {
            test.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"))
                && read(&dir.join(test)).contains("TestCase")
        };
        let uses_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has)
            || venv.is_some_and(|venv| venv.join("bin/pytest").exists())
            || manifests.iter().any(|name| read(&dir.join(name)).contains("pytest"))
            || !tests.iter().all(is_for_unittest);
        if uses_pytest {
            return self.add("Python", format!("{interpreter} -m pytest -q"));
        }
        self.kinds.push("Python");
        for start in unittest_starts(dir, &tests) {
            let folder = quoted(start);
            self.checks.push(format!("{interpreter} -m unittest discover -s {folder}"));
        }
    }

    fn add_node(&mut self, dir: &Path) {
        let has = |name: &str| dir.join(name).exists();
        let Ok(package) = serde_json::from_str::<Value>(&read(&dir.join("package.json"))) else {
            return;
        };
        let is_named = |manager: &str| {
            package["packageManager"].as_str().is_some_and(|named| named.starts_with(manager))
        };
        let (manager, install) =
            if has("pnpm-lock.yaml") || has("pnpm-workspace.yaml") || is_named("pnpm") {
                ("pnpm", "pnpm install")
            } else if has("yarn.lock") || is_named("yarn") {
                ("yarn", "yarn install")
            } else {
                ("npm", if has("package-lock.json") { "npm ci" } else { "npm install" })
            };
        // `npm init` writes one that only fails.
        let has_tests = package["scripts"]["test"]
            .as_str()
            .is_some_and(|test| !test.contains("no test specified"));
        match manager {
            _ if has_tests => self.add(manager, format!("{manager} test")),
            "pnpm" if has("pnpm-workspace.yaml") => self.add(manager, "pnpm -r test"),
            "npm" if !package["workspaces"].is_null() => {
                self.add(manager, "npm test --workspaces --if-present")
            }
            _ => return,
        }
        let needs_packages = has("pnpm-workspace.yaml")
            || ["dependencies", "devDependencies", "workspaces"]
                .iter()
                .any(|key| !package[key].is_null());
        if needs_packages && !has("node_modules") {
            self.setup.push(install.into());
        }
    }

    fn add_make(&mut self, dir: &Path) {
        let makefile = MAKEFILES.map(|name| read(&dir.join(name))).concat();
        let has_rule = |target: &&str| {
            let rules = makefile
                .lines()
                .filter_map(|line| line.split_once(':'))
                .filter(|(_, rest)| !rest.starts_with('='));
            rules
                .filter(|(targets, _)| !targets.starts_with(['\t', '#']))
                .any(|(targets, _)| targets.split_whitespace().any(|each| each == *target))
        };
        if let Some(target) = ["test", "check"].into_iter().find(has_rule) {
            self.add("Make", format!("make {target}"));
        }
    }

    pub fn text(&self) -> String {
        let checks = if self.checks.is_empty() {
            "# checks = [\"make test\"]".into()
        } else {
            format!("checks = {}", toml::Value::from(self.checks.clone()))
        };
        let setup = if self.setup.is_empty() {
            "# setup = \"make generate\"".into()
        } else {
            format!("setup = {}", toml::Value::from(self.setup.join(" && ")))
        };
        format!(
            "# Defaults for workbuddy-mcp. A call's own arguments replace them.\n\n\
             # Each has to exit 0. They run in this folder, after the worker.\n{checks}\n\n\
             # Runs once in a new worktree, which already has your installed dependencies.\n\
             {setup}\n\n\
             # What the worker must not change, and the ignored files that a worktree needs.\n\
             # protected_paths = [\"tests/golden/\"]\n\
             # copy = [\".env.test\"]\n\n\
             # isolation = \"worktree\"\n\
             # timeout_seconds = 1800\n"
        )
    }
}

/// Relative to `dir`.
fn python_tests(dir: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.filter_entry(|entry| !is_dependency_folder(entry.path()));
    let is_test = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
    };
    let tests = walk.build().flatten().take(200_000).filter(is_test);
    tests.filter_map(|test| Some(test.path().strip_prefix(dir).ok()?.to_owned())).collect()
}

/// unittest looks for tests only in the folder that it is given, and in the packages there.
fn unittest_starts<'a>(dir: &Path, tests: &'a [PathBuf]) -> BTreeSet<&'a Path> {
    let is_package = |folder: &Path| dir.join(folder).join("__init__.py").exists();
    let mut starts = BTreeSet::new();
    for test in tests {
        let mut folders = test.ancestors().skip(1);
        starts.insert(folders.find(|folder| !is_package(folder)).unwrap_or(Path::new("")));
    }
    starts
}

/// One that cannot be read says nothing.
fn read(manifest: &Path) -> String {
    text::file::read(manifest, 8 << 20).unwrap_or_default()
}

/// A relative path as one word of a command.
fn quoted(path: &Path) -> String {
    let path: PathBuf = Path::new(".").iter().chain(path).collect();
    text::shell::quoted(&path.to_string_lossy())
}
