//! Which folders have to come, go or be renamed for some edits to files, and what is in their way.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Prober, content::Edit, manifest::by_path};
use crate::os::file::Mode;

/// In each map a folder comes before those inside it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FolderEdits {
    #[serde(with = "by_path")]
    pub removed: BTreeMap<PathBuf, Mode>,
    /// From the new path to the old name, which differs only in case.
    #[serde(with = "by_path")]
    pub renamed: BTreeMap<PathBuf, OsString>,
    /// With no mode, it gets whatever a new folder does.
    #[serde(with = "by_path")]
    pub made: BTreeMap<PathBuf, Option<Mode>>,
}

/// What the files alone do not say about folders.
#[derive(Default)]
pub(super) struct FolderWishes {
    /// These stay even if they lose their last file.
    pub spared: BTreeSet<PathBuf>,
    /// These are made, if they can be, even if no file needs them.
    pub restored: BTreeSet<PathBuf>,
    pub modes: BTreeMap<PathBuf, Mode>,
}

pub(super) struct FolderPlanner<'a, 'p> {
    prober: &'a mut Prober<'p>,
    files: &'a BTreeMap<PathBuf, Edit>,
    wishes: &'a FolderWishes,
    /// The folders that lose a file, at any depth.
    losing: BTreeSet<&'a Path>,
    plan: FolderEdits,
}

/// The folders above a path, deepest first, without the directory itself.
pub(super) fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| folder.parent().is_some())
}

impl<'a, 'p> FolderPlanner<'a, 'p> {
    pub fn new(
        prober: &'a mut Prober<'p>,
        files: &'a BTreeMap<PathBuf, Edit>,
        wishes: &'a FolderWishes,
    ) -> Self {
        let removed = files.iter().filter(|(_, edit)| edit.new.is_none());
        let losing = removed.flat_map(|(path, _)| parents(path)).collect();
        Self { prober, files, wishes, losing, plan: FolderEdits::default() }
    }

    /// Also returns the files that cannot be written, because something else is in their place.
    pub fn plan(mut self) -> (FolderEdits, Vec<PathBuf>) {
        let written = self.files.iter().filter(|(_, edit)| edit.new.is_some());
        let needed: BTreeSet<&Path> = written.clone().flat_map(|(path, _)| parents(path)).collect();
        for folder in self.losing.clone().into_iter().rev() {
            if !needed.contains(folder) && !self.wishes.spared.contains(folder) {
                self.remove_if_emptied(folder);
            }
        }
        let mut obstructed = Vec::new();
        for (path, _) in written.filter(|(_, edit)| edit.old.is_none()) {
            if !self.clear(path) || !path.parent().is_some_and(|folder| self.provide(folder)) {
                obstructed.push(path.clone());
            }
        }
        for folder in &self.wishes.restored {
            self.provide(folder);
        }
        (self.plan, obstructed)
    }

    fn is_going(&self, stored: &Path) -> bool {
        self.plan.removed.contains_key(stored)
            || self.files.get(stored).is_some_and(|edit| edit.new.is_none())
    }

    fn entries(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.prober.names(folder).iter().map(|name| folder.join(name)).collect()
    }

    fn remove_if_emptied(&mut self, folder: &Path) -> bool {
        let Ok(Some(meta)) = self.prober.metadata(folder) else { return false };
        if !meta.is_dir() || !self.entries(folder).iter().all(|entry| self.is_going(entry)) {
            return false;
        }
        self.plan.removed.insert(folder.into(), Mode::of(&meta));
        true
    }

    /// Whether a new file can have this path. A folder makes way if no file is left in it.
    fn clear(&mut self, path: &Path) -> bool {
        let Some(stored) = self.prober.stored_path(path) else { return true };
        if self.is_going(&stored) {
            return true;
        }
        if !self.prober.is_real_folder(&stored).unwrap_or(false) {
            return false;
        }
        self.entries(&stored).iter().all(|entry| self.clear(entry))
            && self.remove_if_emptied(&stored)
    }

    /// Whether there can be a folder with exactly this path.
    fn provide(&mut self, folder: &Path) -> bool {
        let Some(parent) = folder.parent() else { return true };
        if self.plan.made.contains_key(folder) || self.plan.renamed.contains_key(folder) {
            return true;
        }
        let is_to_be_file = self.files.get(folder).is_some_and(|edit| edit.new.is_some());
        if is_to_be_file || !self.provide(parent) {
            return false;
        }
        let stored = match self.prober.stored_path(folder) {
            Some(stored) if !self.is_going(&stored) => stored,
            _ => {
                self.plan.made.insert(folder.into(), self.wishes.modes.get(folder).copied());
                return true;
            }
        };
        if !self.prober.is_real_folder(&stored).unwrap_or(false) {
            return false;
        }
        if stored.file_name() == folder.file_name() {
            return true;
        }
        // It was renamed, and still holds files that no snapshot has.
        let is_renamed = self.losing.contains(stored.as_path());
        if is_renamed {
            self.plan.renamed.insert(folder.into(), stored.file_name().unwrap_or_default().into());
        }
        is_renamed
    }
}
