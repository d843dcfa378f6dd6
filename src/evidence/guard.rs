//! The protected files that git ignores, and that no snapshot therefore holds.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{ignored::Caches, protection::Protection};
use crate::{
    domain::{evidence::Trees, task::Task, test_files},
    error::{Error, Result},
    id::ManifestId,
    os,
    workspace::{Snapshots, Taken, Watched},
};

const MOST_FILES: usize = 200_000;

pub(super) struct Guard<'a> {
    snapshots: &'a Snapshots,
    protection: Protection,
    root: PathBuf,
    ignored: &'a [PathBuf],
}

impl<'a> Guard<'a> {
    /// The latest snapshot has just been `taken`.
    pub fn new(snapshots: &'a Snapshots, task: &Task, taken: &'a Taken) -> Result<Self> {
        let (protection, root) = (Protection::of(task)?, task.area().root);
        Ok(Self { snapshots, protection, root, ignored: &taken.ignored })
    }

    /// `None` if there are no patterns.
    pub fn begin(&self) -> Result<Option<ManifestId>> {
        if !self.protection.has_patterns() {
            return Ok(None);
        }
        let mut watched = Watched::default();
        watched.accept(&self.root, self.present()?);
        self.snapshots.keep_watched(&watched).map(Some)
    }

    /// Those that were added, edited or removed, from the area's root.
    pub fn changed(&self, trees: &Trees) -> Result<Vec<PathBuf>> {
        let Some(id) = &trees.watched else { return Ok(Vec::new()) };
        let mut changed = self.snapshots.watched(id)?.changed(&self.root, self.present()?);
        if !changed.is_empty() {
            // A new rule may ignore a file that the snapshots go on holding, and so already judge.
            let recorded = self.snapshots.files_of(&trees.latest.tree)?;
            changed.retain(|path| !recorded.contains(path));
        }
        Ok(changed)
    }

    /// Accepts the litter that checks have written `since` then: files that they made, and data
    /// that merely lies in a protected folder. `is_workers` tells what was a violation before them.
    pub fn accept_litter(
        &self,
        trees: &mut Trees,
        since: Timestamp,
        is_workers: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let Some(id) = &trees.watched else { return Ok(()) };
        let (mut watched, mut litter) = (self.snapshots.watched(id)?, self.changed(trees)?);
        litter.retain(|path| {
            let meta = self.root.join(path).symlink_metadata();
            let is_by_checks = match meta {
                Ok(meta) => os::file::changed_at(&meta) > since,
                Err(_) => !is_workers(path),
            };
            let is_their_own = !watched.has(path) && !is_workers(path);
            is_by_checks && (is_their_own || self.is_incidental(path))
        });
        if !litter.is_empty() {
            watched.accept(&self.root, litter);
            trees.watched = Some(self.snapshots.keep_watched(&watched)?);
        }
        Ok(())
    }

    /// Such as the log `tests/last.log`, if only `tests/` is protected.
    fn is_incidental(&self, path: &Path) -> bool {
        let name = path.to_string_lossy();
        let is_ignored = |folder: &Path| self.ignored.iter().any(|entry| folder.starts_with(entry));
        let mut folders = path.ancestors().skip(1);
        !self.protection.names(path)
            && !folders.any(|folder| self.protection.mentions(folder) && is_ignored(folder))
            && !test_files::is_code(&name)
            && !test_files::is_setting(&name)
    }

    /// Caches and installed dependencies count only if a pattern has their name in it. Otherwise
    /// `tests/` would protect a folder of every installed package.
    fn present(&self) -> Result<Vec<PathBuf>> {
        let caches = Caches::new(&self.root)?;
        let is_passed_over = |path: &Path| {
            path.parent().is_some() && caches.is_one(path) && !self.protection.mentions(path)
        };
        let mut waiting = self.ignored.to_vec();
        waiting.retain(|entry| !entry.ancestors().any(is_passed_over));
        let mut files = Vec::new();
        while let Some(path) = waiting.pop() {
            let place = self.root.join(&path);
            if !place.is_symlink()
                && let Ok(entries) = place.read_dir()
            {
                let inner = entries.flatten().map(|entry| path.join(entry.file_name()));
                waiting.extend(inner.filter(|path| !is_passed_over(path)));
            } else if self.protection.covers(&path) {
                files.push(path);
            }
            if files.len() > MOST_FILES {
                return Err(Error::invalid(
                    "the protected paths cover more than 200,000 ignored files",
                    "Protect narrower paths.",
                ));
            }
        }
        Ok(files)
    }
}
