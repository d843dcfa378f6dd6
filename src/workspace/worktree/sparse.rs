//! A worktree of a sparse checkout is sparse too, but has to show all that a run has worked on.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    error::Result,
    id::CommitId,
    os::{self, capture::Leash},
    workspace::git::{self, Git},
};

/// Checks out those of the paths, relative to `dir`, that its worktree has left out.
pub fn check_out_too(dir: &Path, paths: &[PathBuf], leash: &Leash) -> Result<()> {
    let git = Git::user(dir).on_leash(leash);
    check_out(&git, &left_out(&git)?, paths)
}

/// Does so for each file in which the worktree's HEAD differs from `commit`.
pub(super) fn check_out_changes_since(commit: &CommitId, root: &Path, leash: &Leash) -> Result<()> {
    let git = Git::user(root).on_leash(leash);
    let left_out = left_out(&git)?;
    if left_out.is_empty() {
        return Ok(());
    }
    let changed = git.paths(&["diff-tree", "-r", "-z", "--name-only", commit.as_str(), "HEAD"])?;
    check_out(&git, &left_out, &changed)
}

fn left_out(git: &Git) -> Result<HashSet<PathBuf>> {
    let listing = git.run(&["ls-files", "-z", "-t"])?;
    let skipped = git::records(&listing).filter_map(|record| record.strip_prefix(b"S "));
    Ok(skipped.map(os::path_from_bytes).collect())
}

fn check_out(git: &Git, left_out: &HashSet<PathBuf>, wanted: &[PathBuf]) -> Result<()> {
    let paths: Vec<&PathBuf> = wanted.iter().filter(|path| left_out.contains(*path)).collect();
    let git = git.clone().config("index.sparse=false");
    git.with_paths(&["update-index", "--no-skip-worktree"], &paths)?;
    git.with_paths(&["checkout-index", "--index", "--force"], &paths)
}
