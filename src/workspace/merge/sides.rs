//! Where a merge gets its changes: from snapshots, from files that they only stamp, or from a
//! journal.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{Merge, Side};
use crate::{
    domain::evidence::Candidate,
    error::Result,
    workspace::{
        Change, Journal, Prober,
        content::{Body, Content},
        diff::Version,
        folders::parents,
        manifest::{Manifest, Stamp},
    },
};

impl Merge<'_> {
    /// Merges a candidate. A file that it only stamps is looked for in each of the `sources`.
    pub fn add(&mut self, candidate: &Candidate, sources: &[PathBuf]) -> Result<()> {
        let Candidate { base, work } = candidate;
        let (before, after) = (self.snapshots.manifest(base)?, self.snapshots.manifest(work)?);
        let stamped = self.snapshots.unrecorded_changes(base, work)?;
        let mut changes = self.snapshots.changes(&base.tree, &work.tree)?;
        // A tree may still show such a file as it was before it grew.
        let is_stamped = |version: &mut Version| stamped.binary_search(&version.path).is_ok();
        for change in &mut changes {
            change.old.take_if(is_stamped);
            change.new.take_if(is_stamped);
        }
        self.add_recorded(&changes, &before, &after)?;

        if !stamped.is_empty() {
            let old_tree = self.snapshots.versions(&base.tree)?;
            let new_tree = self.snapshots.versions(&work.tree)?;
            for path in &stamped {
                let old = self.stamped_side(path, &before, &old_tree, sources)?;
                let new = self.stamped_side(path, &after, &new_tree, sources)?;
                self.add_change(old, new)?;
            }
        }
        self.wishes.modes.extend(after.modes);
        Ok(())
    }

    /// Merges some of the changes between two trees.
    pub fn add_changes(&mut self, changes: &[Change]) -> Result<()> {
        self.add_recorded(changes, &Manifest::default(), &Manifest::default())
    }

    /// Merges the reverse of what was written through `journal`.
    pub fn add_reverse(&mut self, journal: &Journal) -> Result<()> {
        let done = journal.edits()?;
        for (path, edit) in done.files {
            let existed = parents(&path).filter(|folder| !done.folders.made.contains_key(*folder));
            self.wishes.spared.extend(existed.map(Path::to_owned));
            let side = |content| Side { path: path.clone(), content };
            self.add_change(edit.new.map(side), edit.old.map(side))?;
        }
        self.wishes.restored = done.folders.removed.keys().cloned().collect();
        self.wishes.modes.extend(done.folders.removed);
        Ok(())
    }

    /// Takes the large files that no source had from `journal`, if it has kept them.
    pub fn supply_from(&mut self, journal: &Journal) {
        for content in self.edits.values_mut().filter_map(|edit| edit.new.as_mut()) {
            if matches!(content.body, Body::Missing)
                && let Some(kept) = journal.kept_copy(content)
            {
                *content = Content { executable: content.executable, ..kept };
            }
        }
    }

    fn add_recorded(
        &mut self,
        changes: &[Change],
        before: &Manifest,
        after: &Manifest,
    ) -> Result<()> {
        for batch in changes.chunks(256) {
            let versions: Vec<&Version> =
                batch.iter().flat_map(|change| change.old.iter().chain(&change.new)).collect();
            let mut contents = self.snapshots.contents(&versions)?.into_iter();
            for change in batch {
                let mut side = |version: &Option<Version>, manifest| {
                    Some(recorded_side(version.as_ref()?, contents.next()?, manifest))
                };
                let (old, new) = (side(&change.old, before), side(&change.new, after));
                self.add_change(old, new)?;
            }
        }
        Ok(())
    }

    fn stamped_side(
        &self,
        path: &Path,
        manifest: &Manifest,
        tree: &HashMap<PathBuf, Version>,
        sources: &[PathBuf],
    ) -> Result<Option<Side>> {
        if let Some(stamp) = manifest.stamps.get(path) {
            let found = sources.iter().find_map(|source| find_stamped(source, path, stamp));
            let content = found.unwrap_or_else(|| Content {
                digest: stamp.digest.clone().unwrap_or(stamp.mark.clone()),
                executable: stamp.executable,
                body: Body::Missing,
                ..Content::new(Vec::new())
            });
            return Ok(Some(Side { path: path.into(), content }));
        }
        let Some(version) = tree.get(path) else { return Ok(None) };
        let bytes = self.snapshots.contents(&[version])?.pop();
        Ok(bytes.map(|bytes| recorded_side(version, bytes, manifest)))
    }
}

fn recorded_side(version: &Version, bytes: Vec<u8>, manifest: &Manifest) -> Side {
    let content = Content {
        executable: version.is_executable(),
        is_link: version.is_link(),
        mode: manifest.modes.get(&version.path).copied(),
        ..Content::new(bytes)
    };
    Side { path: version.path.clone(), content }
}

/// The file at this path in `source`, if it is the one that was stamped.
fn find_stamped(source: &Path, path: &Path, stamp: &Stamp) -> Option<Content> {
    let mut prober = Prober::new(source);
    let mut content = Content::find(&mut prober, source, path).ok()??;
    // After the reading, so that an edit during it shows.
    let mark = Stamp::mark_of(prober.metadata(path).ok()?.as_ref());
    let has_same_digest = stamp.digest.as_ref() == Some(&content.digest);
    if mark != stamp.mark && !has_same_digest {
        return None;
    }
    content.executable = stamp.executable;
    content.mode.take_if(|mode| mode.is_ordinary());
    Some(content)
}
