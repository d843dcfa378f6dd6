//! Work in ignored files. No snapshot holds it and no delivery carries it, yet the
//! checks may pass because of it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::given;
use crate::{
    domain::{evidence::Trees, task::Task},
    error::Result,
    os,
    project::{is_bundler_cache, is_dependency_folder, outside_venv},
    workspace::{Patterns, Snapshots},
};

const CACHES: &[&str] = &[
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".tox",
    ".nox",
    ".coverage",
    ".hypothesis",
    ".nyc_output",
    ".gradle",
    ".DS_Store",
];

/// What tools make again by themselves. So are installed dependencies, and any folder with a
/// `CACHEDIR.TAG`, such as Cargo's. Paths are from the root.
pub(super) struct Caches<'a> {
    root: &'a Path,
    names: Patterns,
}

impl<'a> Caches<'a> {
    pub fn new(root: &'a Path) -> Result<Self> {
        Ok(Self { root, names: Patterns::new("the list of caches", CACHES)? })
    }

    pub fn is_one(&self, path: &Path) -> bool {
        let place = self.root.join(path);
        self.names.name(path)
            || is_bundler_cache(path)
            || is_dependency_folder(&place)
            || place.join("CACHEDIR.TAG").exists()
    }

    pub fn hold(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| folder.parent().is_some() && self.is_one(folder))
    }
}

/// How much of an ignored folder is searched for an edit.
const MOST_ENTRIES: usize = 200_000;

/// Those of the ignored `paths`, apart from caches, that hold work. One that `setup` or a check
/// made counts only if something in it was written `since` the worker began.
pub(super) fn work(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    mut paths: Vec<PathBuf>,
    since: Option<Timestamp>,
) -> Result<Vec<PathBuf>> {
    let root = task.area().root;
    let caches = Caches::new(&root)?;
    paths.extend(given::unignored(snapshots, task, &trees.whole_chain())?);
    paths.retain(|path| !caches.hold(path));
    let by_setup = snapshots.unseen(&trees.latest)?;
    let by_setup: HashSet<&Path> = by_setup.iter().map(PathBuf::as_path).collect();
    paths.retain(|path| {
        let is_by_others = trees.ignored_litter.contains(&*path.to_string_lossy())
            || path.ancestors().any(|part| by_setup.contains(part));
        !is_by_others
            || trees.ignored_work.iter().any(|known| path.starts_with(known))
            || since.is_some_and(|since| was_written(&root.join(path), since))
    });
    if !paths.is_empty() {
        let recorded = snapshots.files_of(&trees.latest.tree)?;
        paths.retain(|path| !recorded.contains(path));
    }
    Ok(paths)
}

/// Those of the `paths` that are ignored only by a rule that was added in the course of the chain.
pub(super) fn hidden_by_new_rules(
    snapshots: &Snapshots,
    root: &Path,
    trees: &Trees,
    paths: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let Some(since) = trees.began_at.filter(|_| !paths.is_empty()) else { return Ok(Vec::new()) };
    let mut old_rules: HashMap<PathBuf, String> = HashMap::new();
    let mut hidden = Vec::new();
    for rule in snapshots.ignore_rules(root, paths)? {
        if !was_written(&rule.file, since) {
            continue;
        }
        let old = old_rules.entry(rule.file).or_insert_with_key(|file| {
            let inside = file.strip_prefix(root).ok();
            inside.and_then(|file| snapshots.text_in(&trees.base, file)).unwrap_or_default()
        });
        if !old.lines().any(|line| line.trim_matches(['\u{feff}', ' ']) == rule.pattern) {
            hidden.push(rule.path);
        }
    }
    Ok(hidden)
}

/// As [`work`], when the `task` has ended. A person may since have edited what its worktree was
/// given, such as a copy of `.env`.
pub(super) fn work_after(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
) -> Result<Vec<PathBuf>> {
    let all = snapshots.list_ignored_deeply(&task.area().root)?;
    let mut paths = work(snapshots, task, trees, all, task.job.ended_at())?;
    // Checks run again for an apply, and rewrite their own litter.
    paths.retain(|path| {
        let name = path.to_string_lossy();
        trees.ignored_work.contains(&*name) || !trees.ignored_litter.contains(&*name)
    });
    Ok(paths)
}

/// The names of the installed dependencies that were there from the start, and have been written
/// to.
pub(super) fn changed_dependencies(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    since: Timestamp,
) -> Result<Vec<String>> {
    let Some(worktree) = &task.spec.worktree else { return Ok(Vec::new()) };
    let (area, mut folders) = (task.area(), BTreeSet::new());
    for path in snapshots.unseen(&trees.latest)? {
        let mut above = path.ancestors().take(2);
        folders.extend(
            above.find(|folder| is_dependency_folder(&area.root.join(folder))).map(Path::to_owned),
        );
    }
    folders.retain(|folder| was_written(&area.root.join(folder), since));
    let mut names = area.names(folders);
    if let Some((original, copy)) = outside_venv(worktree)
        && was_written(&copy, since)
    {
        names.push(original.display().to_string());
    }
    Ok(names)
}

/// Caches do not count, as merely running the tests writes them.
fn was_written(path: &Path, since: Timestamp) -> bool {
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        name != "__pycache__" && (!name.starts_with('.') || name == ".pnpm" || name == ".bin")
    });
    let entries =
        walk.build().flatten().take(MOST_ENTRIES).filter_map(|entry| entry.metadata().ok());
    entries.filter(|meta| !meta.is_dir()).any(|meta| os::file::changed_at(&meta) > since)
}
