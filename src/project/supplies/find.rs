//! Which of a checkout's ignored files a worktree needs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::is_dependency_folder;
use crate::{
    error::Result,
    project::python,
    text,
    workspace::{Patterns, Snapshots},
};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// How much of the ignored folders is searched for what the patterns name.
const MOST_SEARCHED: usize = 200_000;

/// What installing a Python project leaves among its sources, and without which it does not import.
const MADE_BY_INSTALL: &[&str] = &["*.egg-info", "*.so", "_version.py", "version.py"];

/// All paths are from the top of the checkout.
#[derive(Default)]
pub struct Inventory {
    pub included: Vec<PathBuf>,
    /// What the patterns name too, but we do not copy.
    pub named_but_not_ignored: Vec<PathBuf>,
    pub venvs: BTreeSet<PathBuf>,
    pub node_modules: Vec<PathBuf>,
    /// One beside each lock file, whether or not it is there.
    pub cargo_targets: Vec<PathBuf>,
    pub is_python: bool,
    pub is_rust: bool,
}

impl Inventory {
    /// `copy` has the patterns of the project's file.
    pub fn of(top: &Path, copy: &[String], snapshots: &Snapshots) -> Result<Self> {
        let files = snapshots.list(top)?;
        let ignored = snapshots.list_ignored(top)?;
        let named = |name: &'static str| {
            files.iter().chain(&ignored).filter(move |path| path.ends_with(name))
        };

        let listed =
            ignored.iter().chain(["pyvenv.cfg", ".venv", "venv"].into_iter().flat_map(named));
        let venvs: BTreeSet<PathBuf> =
            listed.filter_map(|path| python::venv_of(top, path)).map(Path::to_owned).collect();
        let (asked_for, by_install) =
            (patterns(top, copy)?, Patterns::new("our list", MADE_BY_INSTALL)?);
        let mut inventory = Self {
            included: Vec::new(),
            named_but_not_ignored: files
                .iter()
                .filter(|file| asked_for.cover(file))
                .cloned()
                .collect(),
            is_python: !venvs.is_empty()
                || files.iter().any(|file| file.extension().is_some_and(|end| end == "py")),
            is_rust: named("Cargo.toml").next().is_some(),
            node_modules: named("node_modules")
                .filter(|path| top.join(path).is_dir())
                .cloned()
                .collect(),
            cargo_targets: named("Cargo.lock").map(|lock| lock.with_file_name("target")).collect(),
            venvs,
        };

        for path in &ignored {
            if inventory
                .venvs
                .iter()
                .chain(&inventory.node_modules)
                .any(|folder| path.starts_with(folder))
            {
                continue;
            }
            if path.ends_with("build") {
                inventory.included.extend(python::link_trees(top, path));
            }
            if path.ends_with("Cargo.lock") || (inventory.is_python && by_install.name(path)) {
                inventory.included.push(path.clone());
            } else if !asked_for.is_empty() {
                inventory.included.extend(matches_in(top, path, &asked_for));
            }
        }
        // A folder that is copied whole needs no copy of its files.
        inventory.included.sort();
        inventory.included.dedup_by(|later, earlier| later.starts_with(earlier));
        Ok(inventory)
    }
}

pub(super) fn patterns(top: &Path, copy: &[String]) -> Result<Patterns> {
    let path = top.join(INCLUDE_FILE);
    let listed = if path.exists() { text::file::read(&path, 1 << 20)? } else { String::new() };
    Patterns::new(INCLUDE_FILE, listed.lines().chain(copy.iter().map(String::as_str)))
}

/// The files and links at or under `ignored` that the patterns cover.
pub(super) fn matches_in(top: &Path, ignored: &Path, patterns: &Patterns) -> Vec<PathBuf> {
    let start = top.join(ignored);
    let is_named = patterns.cover(&ignored.join("any"));
    if start.is_symlink() {
        return Vec::from_iter((is_named || patterns.cover(ignored)).then(|| ignored.into()));
    }
    let mut walk = ignore::WalkBuilder::new(start);
    walk.standard_filters(false).filter_entry(|entry| !is_dependency_folder(entry.path()));
    // What is named whole is listed whole, so that the limit on copies can refuse it aloud.
    let entries = walk.build().flatten().take(if is_named { usize::MAX } else { MOST_SEARCHED });
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let paths = files.filter_map(|entry| entry.path().strip_prefix(top).ok().map(Path::to_owned));
    paths.filter(|path| patterns.cover(path)).collect()
}
