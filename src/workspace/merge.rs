//! A three-way merge of a snapshot diff into a directory, worked out in memory first.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    Snapshots,
    diff::Version,
    journal::{Content, Edit},
};
use crate::{
    error::{IoContext, Result},
    id::TreeId,
    os::child::Exit,
};

pub struct Merge<'a> {
    snapshots: &'a Snapshots,
    dir: &'a Path,
    edits: BTreeMap<PathBuf, Edit>,
    conflicts: Vec<PathBuf>,
}

/// A file before or after a change.
struct Side<'a> {
    path: &'a Path,
    content: Content,
}

struct MergedLines {
    bytes: Vec<u8>,
    clean: bool,
}

impl<'a> Merge<'a> {
    pub fn new(snapshots: &'a Snapshots, dir: &'a Path) -> Self {
        Self { snapshots, dir, edits: BTreeMap::new(), conflicts: Vec::new() }
    }

    /// Merges the change from one tree to the other, on top of what has been merged so far.
    pub fn add(&mut self, from: &TreeId, to: &TreeId) -> Result<()> {
        for batch in self.snapshots.changes(from, to)?.chunks(256) {
            let versions: Vec<&Version> =
                batch.iter().flat_map(|change| change.old.iter().chain(&change.new)).collect();
            let mut contents = self.snapshots.contents(&versions)?.into_iter();
            for change in batch {
                let [old, new] = [&change.old, &change.new].map(|version| {
                    let Version { path, mode, .. } = version.as_ref()?;
                    let bytes = contents.next().unwrap_or_default();
                    Some(Side { path, content: Content::of_mode(mode, bytes) })
                });
                self.add_change(old, new)?;
            }
        }
        Ok(())
    }

    fn add_change(&mut self, old: Option<Side>, new: Option<Side>) -> Result<()> {
        match (old, new) {
            // A renamed file takes the other side's edits along.
            (Some(old), Some(new))
                if old.path == new.path || self.can_rename(old.path, new.path)? =>
            {
                let ours = self.current(old.path)?;
                self.set(old.path, None);
                self.merge(new.path, Some(old.content), ours, Some(new.content))?;
            }
            (old, new) => {
                if let Some(removed) = old {
                    let ours = self.current(removed.path)?;
                    self.merge(removed.path, Some(removed.content), ours, None)?;
                }
                if let Some(added) = new {
                    let ours = self.current(added.path)?;
                    self.merge(added.path, None, ours, Some(added.content))?;
                }
            }
        }
        Ok(())
    }

    fn can_rename(&mut self, source: &Path, target: &Path) -> Result<bool> {
        Ok(self.current(target)?.is_none() && self.current(source)?.is_some())
    }

    /// The edits, with conflict markers where lines clash, and the paths that conflict.
    pub fn finish(mut self) -> (Vec<Edit>, Vec<String>) {
        let is_written = |edit: &&Edit| edit.new.is_some() && edit.old != edit.new;
        let obstructed: Vec<PathBuf> = self
            .edits
            .values()
            .filter(is_written)
            .map(|edit| edit.path.clone())
            .filter(|path| self.is_obstructed(path))
            .collect();
        self.edits.retain(|path, edit| edit.old != edit.new && !obstructed.contains(path));
        let mut conflicts: Vec<String> = self
            .conflicts
            .iter()
            .chain(&obstructed)
            .map(|path| path.display().to_string())
            .collect();
        conflicts.sort();
        conflicts.dedup();
        (self.edits.into_values().collect(), conflicts)
    }

    /// The file as it will be, read from disk on first use.
    fn current(&mut self, path: &Path) -> Result<Option<Content>> {
        if !self.edits.contains_key(path) {
            let old = Content::read(self.dir, path).cannot("read", &self.dir.join(path))?;
            self.edits.insert(path.into(), Edit { path: path.into(), new: old.clone(), old });
        }
        Ok(self.edits[path].new.clone())
    }

    fn set(&mut self, path: &Path, content: Option<Content>) {
        if let Some(edit) = self.edits.get_mut(path) {
            edit.new = content;
        }
    }

    fn merge(
        &mut self,
        path: &Path,
        base: Option<Content>,
        ours: Option<Content>,
        theirs: Option<Content>,
    ) -> Result<()> {
        let (merged, clean) = match (base, ours, theirs) {
            (base, ours, theirs) if ours == base || ours == theirs => (theirs, true),
            (base, ours, theirs) if theirs == base => (ours, true),
            (base, Some(ours), Some(theirs)) if !ours.is_link && !theirs.is_link => {
                let base = base.unwrap_or_default();
                let executable = if ours.executable == base.executable {
                    theirs.executable
                } else {
                    ours.executable
                };
                let MergedLines { bytes, clean } =
                    self.merge_lines(&base.bytes, &ours.bytes, &theirs.bytes)?;
                (Some(Content { bytes, executable, is_link: false }), clean)
            }
            (_, ours, theirs) => (ours.or(theirs), false),
        };
        self.set(path, merged);
        if !clean {
            self.conflicts.push(path.into());
        }
        Ok(())
    }

    fn merge_lines(&self, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<MergedLines> {
        if ours == base {
            return Ok(MergedLines { bytes: theirs.into(), clean: true });
        }
        if theirs == base {
            return Ok(MergedLines { bytes: ours.into(), clean: true });
        }
        let scratch = self.snapshots.scratch()?;
        for (name, bytes) in [("current", ours), ("base", base), ("yours", theirs)] {
            fs::write(scratch.path().join(name), bytes).cannot("write to", scratch.path())?;
        }
        let git = self.snapshots.git().work_tree(scratch.path(), &scratch.path().join("index"));
        let output = git.attempt(&["merge-file", "--stdout", "current", "base", "yours"], &[])?;
        Ok(match output.exit {
            Exit::Code(conflicts @ 0..128) => {
                MergedLines { bytes: output.stdout, clean: conflicts == 0 }
            }
            // Binary files have no lines to merge.
            _ => MergedLines { bytes: ours.into(), clean: false },
        })
    }

    /// Whether a file stands where the path needs a folder, or a folder where it needs the file.
    fn is_obstructed(&self, path: &Path) -> bool {
        if path.ancestors().skip(1).any(|parent| self.will_be_file(parent)) {
            return true;
        }
        let target = self.dir.join(path);
        if !target.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            return false;
        }
        let walk = ignore::WalkBuilder::new(&target).standard_filters(false).build();
        walk.flatten().any(|entry| {
            let inner = entry.path().strip_prefix(self.dir);
            inner.is_ok_and(|inner| inner != path && self.will_be_file(inner))
        })
    }

    /// Whether there is a file or a link at `path` once the edits are written.
    fn will_be_file(&self, path: &Path) -> bool {
        match self.edits.get(path) {
            Some(edit) if edit.old.is_some() || edit.new.is_some() => edit.new.is_some(),
            _ => self.dir.join(path).symlink_metadata().is_ok_and(|meta| !meta.is_dir()),
        }
    }
}
