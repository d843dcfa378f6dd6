//! Submodules. Snapshots hold their files like any others, but git holds only a commit for each.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Change, Snapshots,
    diff::Version,
    folders::parents,
    git::{self, Git},
};
use crate::{
    domain::evidence::{Candidate, Snapshot},
    error::Result,
    id::TreeId,
};

/// The mode of a submodule in a tree or an index.
pub(super) const GITLINK: &str = "160000";

pub(super) struct Submodule {
    pub path: PathBuf,
    commit: String,
}

/// A submodule or a nested repository that came, went or was set to another commit.
pub struct RepositoryChange {
    pub path: PathBuf,
    pub old: Option<Nested>,
    pub new: Option<Nested>,
}

impl RepositoryChange {
    pub fn is_of_submodule(&self) -> bool {
        self.old.iter().chain(&self.new).any(|side| *side != Nested::Untracked)
    }

    /// Whether the index of `dir` has this submodule as the change leaves it.
    pub fn is_made_in(&self, dir: &Path, snapshots: &Snapshots) -> Result<bool> {
        let wanted = self.new.as_ref().filter(|new| **new != Nested::Untracked);
        let gitlinks = snapshots.list_gitlinks(dir)?;
        Ok(gitlinks.get(&self.path).cloned().map(Nested::Submodule).as_ref() == wanted)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Nested {
    /// At this commit, by the index.
    Submodule(String),
    Untracked,
}

/// What `update-index -z --index-info` reads to put a submodule at this commit.
pub(super) fn index_record(path: &Path, commit: &str) -> Vec<u8> {
    [format!("{GITLINK} {commit}\t").into_bytes(), git::nul_list([path])].concat()
}

/// Those of the commit that is checked out in `dir`, relative to it.
pub(super) fn list(dir: &Path) -> Result<Vec<Submodule>> {
    let listing = Git::user(dir).run(&["ls-tree", "-r", "-d", "-z", "HEAD"])?;
    let entries = git::records(&listing).filter_map(Version::from_ls_tree);
    let gitlinks = entries.filter(|entry| entry.mode == GITLINK);
    Ok(gitlinks.map(|entry| Submodule { path: entry.path, commit: entry.id }).collect())
}

impl Snapshots {
    /// No delivery carries these: it writes files, and never git's own records.
    pub fn repository_changes(&self, candidate: &Candidate) -> Result<Vec<RepositoryChange>> {
        let Candidate { base, work } = candidate;
        if base.manifest == work.manifest || base.manifest.is_none() || work.manifest.is_none() {
            return Ok(Vec::new());
        }
        let (old, new) = (self.manifest(base)?.repositories, self.manifest(work)?.repositories);
        let paths: BTreeSet<&PathBuf> = old.keys().chain(new.keys()).collect();
        let changes = paths.into_iter().map(|path| RepositoryChange {
            path: path.clone(),
            old: old.get(path).cloned(),
            new: new.get(path).cloned(),
        });
        Ok(changes.filter(|change| change.old != change.new).collect())
    }

    /// `later` without the files that have come since `first` by checking a submodule out in `dir`.
    pub fn without_checkouts(
        &self,
        dir: &Path,
        first: &TreeId,
        later: Snapshot,
    ) -> Result<Snapshot> {
        if self.manifest(&later)?.repositories.is_empty() {
            return Ok(later);
        }
        let checkouts = self.submodule_checkouts(dir, &self.uncounted_changes(first, &later.tree)?);
        let removals = Vec::from_iter(checkouts.into_iter().map(Change::reversed));
        Ok(Snapshot { tree: self.with_changes(&later.tree, &removals)?, ..later })
    }

    /// Those of the changes that only check a submodule out, as `git submodule update` does.
    pub fn submodule_checkouts(&self, dir: &Path, changes: &[Change]) -> Vec<Change> {
        let is_in_repository = |change: &Change| {
            parents(change.path()).any(|folder| git::is_repository(&dir.join(folder)))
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
