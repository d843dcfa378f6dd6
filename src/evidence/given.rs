//! The ignored files that a worktree was given. They are the user's own, and often secret, so they
//! are no part of the work even if the worker brings them into git's sight.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use crate::{
    context::secrets::is_secret_file,
    domain::{evidence::Candidate, task::Task},
    error::Result,
    project::is_in_dependencies,
    workspace::Snapshots,
};

/// Those that the `work` has stopped git from ignoring. They stay out of its delivery.
pub fn unignored(
    snapshots: &Snapshots,
    task: &Task,
    work: &Candidate,
) -> Result<BTreeSet<PathBuf>> {
    // A chain of 0.1.0 was given nothing.
    let (Some(worktree), Some(_)) = (&task.spec.worktree, &task.spec.project) else {
        return Ok(BTreeSet::new());
    };
    // Any other is new in a folder that was ignored, and so is work.
    let is_given = |path: &PathBuf| {
        worktree.repository.join(path).symlink_metadata().is_ok()
            || is_secret_file(path)
            || is_in_dependencies(&worktree.root, path)
    };
    Ok(snapshots.unignored_additions(work)?.into_iter().filter(is_given).collect())
}

/// The new files that may be one of them under another name: moved with its folder, or a backup.
pub(super) fn possible_copies(
    snapshots: &Snapshots,
    root: &Path,
    work: &Candidate,
) -> Result<Vec<PathBuf>> {
    let mut given = snapshots.unseen(&work.work)?;
    if given.is_empty() {
        return Ok(given);
    }
    let has_secrets = given.iter().any(|path| is_secret_file(path));
    let large = snapshots.unrecorded_files(&work.base)?;
    given.retain(|path| !large.contains(path) && root.join(path).symlink_metadata().is_err());
    let gone: BTreeSet<&OsStr> = given.iter().filter_map(|path| path.file_name()).collect();
    if !has_secrets && gone.is_empty() {
        return Ok(Vec::new());
    }
    let is_suspect = |path: &&Path| {
        (has_secrets && is_secret_file(path)) || path.iter().any(|part| gone.contains(part))
    };
    let changes = snapshots.changes(&work.base.tree, &work.work.tree)?;
    let added = changes.iter().filter(|change| change.old.is_none()).map(|change| change.path());
    Ok(added.filter(is_suspect).map(Path::to_owned).collect())
}
