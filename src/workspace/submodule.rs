//! Submodules. Snapshots hold their files like any others, but git holds only a commit for each.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    Change, Snapshots,
    diff::Version,
    git::{self, Git},
};
use crate::error::Result;

/// The mode of a submodule in a tree or an index.
pub(super) const GITLINK: &str = "160000";

pub(super) struct Submodule {
    pub path: PathBuf,
    commit: String,
}

/// Those of the commit that is checked out in `dir`, relative to it.
pub(super) fn list(dir: &Path) -> Result<Vec<Submodule>> {
    let listing = Git::user(dir).run(&["ls-tree", "-r", "-d", "-z", "HEAD"])?;
    let entries = git::records(&listing).filter_map(Version::from_ls_tree);
    let gitlinks = entries.filter(|entry| entry.mode == GITLINK);
    Ok(gitlinks.map(|entry| Submodule { path: entry.path, commit: entry.id }).collect())
}

impl Snapshots {
    /// Those of the changes that only check a submodule out, as `git submodule update` does.
    pub fn submodule_checkouts(&self, dir: &Path, changes: &[Change]) -> Vec<Change> {
        let is_in_repository = |change: &Change| {
            let mut folders = change.path().ancestors().skip(1);
            folders.any(|folder| folder.parent().is_some() && git::is_repository(&dir.join(folder)))
        };
        let mut added: Vec<&Change> = changes.iter().collect();
        added.retain(|change| change.old.is_none() && is_in_repository(change));
        if added.is_empty() {
            return Vec::new();
        }
        let recorded = recorded_files(dir);
        added.retain(|change| change.new.as_ref().is_some_and(|new| recorded.contains(new)));
        added.into_iter().cloned().collect()
    }
}

/// The files of each submodule's recorded commit. One that git cannot read has none, so that its
/// files count as work.
fn recorded_files(dir: &Path) -> HashSet<Version> {
    let mut files = HashSet::new();
    for Submodule { path, commit } in list(dir).unwrap_or_default() {
        let inner = dir.join(&path);
        if !git::is_repository(&inner) {
            continue;
        }
        let listing = Git::user(&inner).run(&["ls-tree", "-r", "-z", &commit]).unwrap_or_default();
        let own = git::records(&listing).filter_map(Version::from_ls_tree);
        let all = own.chain(recorded_files(&inner));
        files.extend(all.map(|file| Version { path: path.join(&file.path), ..file }));
    }
    files
}
