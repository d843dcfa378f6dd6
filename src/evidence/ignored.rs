//! Work in a worktree's ignored files. No snapshot holds it and no delivery carries it, yet the
//! checks may pass because of it.

use std::{
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use jiff::Timestamp;

use crate::{
    domain::evidence::Trees,
    error::Result,
    workspace::{Patterns, Snapshots},
};

/// What tools make again by themselves. So is any folder with a `CACHEDIR.TAG`, such as Cargo's.
const CACHES: &[&str] = &[
    "node_modules",
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".venv",
    "venv",
    ".tox",
    ".coverage",
    ".gradle",
    ".DS_Store",
];

/// How much of an ignored folder is searched for an edit.
const MOST_ENTRIES: usize = 10_000;

/// The ignored files and folders, apart from caches, that hold work. One that `setup` or a check made
/// counts only if something in it was written `since` the worker began.
pub(super) fn work(
    snapshots: &Snapshots,
    root: &Path,
    trees: &Trees,
    since: Option<Timestamp>,
) -> Result<Vec<PathBuf>> {
    let caches = Patterns::new("the list of caches", CACHES)?;
    // A folder is listed with a slash at its end.
    let listed = snapshots.list_ignored(root)?;
    let mut paths: Vec<PathBuf> = listed.iter().map(|path| path.iter().collect()).collect();
    paths.retain(|path| !caches.cover(path) && !root.join(path).join("CACHEDIR.TAG").exists());
    if paths.is_empty() {
        return Ok(paths);
    }
    let (by_setup, recorded) =
        (snapshots.unseen(&trees.latest)?, snapshots.files_of(&trees.latest.tree)?);
    paths.retain(|path| {
        let name = path.to_string_lossy();
        let is_by_others = trees.ignored_litter.contains(&*name)
            || by_setup.iter().any(|old| path.starts_with(old));
        let is_work = !is_by_others
            || trees.ignored_work.contains(&*name)
            || since.is_some_and(|since| was_written(&root.join(path), since));
        is_work && !recorded.contains(path)
    });
    Ok(paths)
}

fn was_written(path: &Path, since: Timestamp) -> bool {
    let since = UNIX_EPOCH + since.as_duration().unsigned_abs();
    let entries = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    let mut times =
        entries.take(MOST_ENTRIES).filter_map(|entry| entry.metadata().ok()?.modified().ok());
    times.any(|time| time > since)
}
