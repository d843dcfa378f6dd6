//! The ignored files that a project names for its worktrees, where they have to go to a runner.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    copier::is_free,
    find::{matches_in, patterns},
    is_in_dependencies,
};
use crate::{
    error::{Error, IoContext, Result},
    workspace::Snapshots,
};

const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 1 << 30;

/// Paths from the `top` of the checkout. A link to a file counts as that file.
pub fn find(top: &Path, copy: &[String], snapshots: &Snapshots) -> Result<Vec<PathBuf>> {
    let patterns = patterns(top, copy)?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    if patterns.is_empty() {
        return Ok(files);
    }
    for ignored in snapshots.list_ignored(top)? {
        if is_in_dependencies(top, &ignored) {
            continue;
        }
        for path in matches_in(top, &ignored, &patterns) {
            if let Some(meta) = top.join(&path).metadata().ok().filter(|meta| meta.is_file()) {
                bytes += meta.len();
                files.push(path);
            }
        }
    }
    if files.len() > MOST_FILES || bytes > MOST_BYTES {
        return Err(Error::invalid(
            "the ignored files that the project names under `copy` are over 50,000 files or 1 GiB",
            "Name fewer, and put the others on the runner or have `setup` fetch them.",
        ));
    }
    Ok(files)
}

/// All the files in a folder, from its top.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    files.filter_map(|entry| entry.path().strip_prefix(folder).ok().map(Path::to_owned)).collect()
}

/// Copies those of the `paths` in `source` that the worktree at `root` lacks.
pub fn copy(source: &Path, paths: &[PathBuf], root: &Path) -> Result<()> {
    for path in paths.iter().filter(|path| is_free(root, path)) {
        let (source, target) = (source.join(path), root.join(path));
        fs::create_dir_all(target.parent().unwrap_or(root))
            .and_then(|()| fs::copy(&source, &target))
            .cannot("copy", &source)?;
    }
    Ok(())
}
