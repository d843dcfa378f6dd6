//! A three-way merge of changes into a directory, worked out in memory. It writes nothing.

mod lines;
mod sides;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use lines::MARKERS;

use super::{
    Prober, Snapshots,
    content::{Body, Content, Edit, Edits},
    folders::{FolderPlanner, FolderWishes},
};
use crate::error::{Code, IoContext, Result};

/// Where [`Merge::finish_with_both_sides`] puts the versions that conflict markers cannot show.
pub const CONFLICTS_FOLDER: &str = ".workbuddy-conflicts";

pub struct Merge<'a> {
    snapshots: &'a Snapshots,
    dir: &'a Path,
    prober: Prober<'a>,
    edits: BTreeMap<PathBuf, Edit>,
    wishes: FolderWishes,
    conflicts: BTreeMap<PathBuf, Conflict>,
}

enum Conflict {
    /// The file holds both sides, between markers.
    Marked,
    /// The directory keeps its own version. This is the other, unless that is a deletion.
    Unmarked(Option<Content>),
}

/// A file before or after a change.
struct Side {
    path: PathBuf,
    content: Content,
}

pub struct Merged {
    /// Where lines clash, they have conflict markers.
    pub edits: Edits,
    pub conflicts: Vec<PathBuf>,
    /// Those of the conflicts that have no markers, such as in a binary file.
    pub unmarked: Vec<PathBuf>,
}

impl<'a> Merge<'a> {
    pub fn new(snapshots: &'a Snapshots, dir: &'a Path) -> Self {
        Self {
            snapshots,
            dir,
            prober: Prober::new(dir),
            edits: BTreeMap::new(),
            wishes: FolderWishes::default(),
            conflicts: BTreeMap::new(),
        }
    }

    /// Keeps these folders, even if they lose their last file.
    pub fn spare(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.wishes.spared.extend(folders);
    }

    /// Makes a file hold `bytes`, whatever it holds now.
    pub fn overwrite(&mut self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let (executable, mode) = match self.current(path)? {
            Some(old) => (old.executable, old.mode),
            None => (false, None),
        };
        self.set(path, Some(Content { executable, mode, ..Content::new(bytes) }));
        Ok(())
    }

    /// Adds a file or a link, unless the directory has another at that path. False if it has.
    pub fn add_new(&mut self, path: &Path, source: &Path) -> Result<bool> {
        let new = Content::read(source).cannot("read", source)?;
        let old = self.current(path)?;
        if old.is_none() {
            self.set(path, new);
            return Ok(true);
        }
        Ok(old == new)
    }

    /// Makes a path hold what `source` does, or nothing, whatever it holds now.
    pub fn replace(&mut self, path: &Path, source: Option<&Path>) -> Result<()> {
        let new = source.map(|source| Content::read(source).cannot("read", source)).transpose()?;
        self.current(path)?;
        self.set(path, new.flatten());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Merged> {
        self.edits.retain(|_, edit| edit.old != edit.new);
        self.require_bodies()?;
        let folders = loop {
            let (folders, obstructed) =
                FolderPlanner::new(&mut self.prober, &self.edits, &self.wishes).plan();
            if obstructed.is_empty() {
                break folders;
            }
            for path in obstructed {
                let theirs = self.edits.remove(&path).and_then(|edit| edit.new);
                self.conflicts.insert(path, Conflict::Unmarked(theirs));
            }
        };
        let is_unmarked = |path: &&PathBuf| matches!(self.conflicts[*path], Conflict::Unmarked(_));
        Ok(Merged {
            unmarked: self.conflicts.keys().filter(is_unmarked).cloned().collect(),
            conflicts: self.conflicts.into_keys().collect(),
            edits: Edits { dir: self.dir.into(), files: self.edits, folders },
        })
    }

    /// For someone who is to resolve the conflicts, and so has to see the other side of each.
    pub fn finish_with_both_sides(mut self) -> Result<Merged> {
        self.edits.retain(|_, edit| edit.old != edit.new);
        let (_, obstructed) =
            FolderPlanner::new(&mut self.prober, &self.edits, &self.wishes).plan();
        let mut others: Vec<(PathBuf, Option<Content>)> = Vec::new();
        for path in obstructed {
            others.push((path.clone(), self.edits[&path].new.clone()));
        }
        for (path, conflict) in &self.conflicts {
            if let Conflict::Unmarked(theirs) = conflict {
                others.push((path.clone(), theirs.clone()));
            }
        }
        for (path, theirs) in others {
            let note = || Content::new(b"Your side deleted this file.\n".into());
            let edit = Edit { old: None, new: Some(theirs.unwrap_or_else(note)) };
            self.edits.insert(Path::new(CONFLICTS_FOLDER).join(path), edit);
        }
        self.finish()
    }

    fn require_bodies(&self) -> Result<()> {
        let is_missing = |content: &Content| matches!(content.body, Body::Missing);
        let lost = self.edits.iter().find(|(_, edit)| edit.new.as_ref().is_some_and(is_missing));
        let Some((path, _)) = lost else { return Ok(()) };
        Err(Code::InvalidState.error(
            format!(
                "no snapshot holds {}, and the version that is needed is no longer on disk",
                path.display()
            ),
            "Nothing was changed. Put that version in place yourself, or review the files as they \
             are now, and try again.",
        ))
    }

    /// Merges one change, on top of what has been merged so far.
    fn add_change(&mut self, old: Option<Side>, new: Option<Side>) -> Result<()> {
        match (old, new) {
            // A renamed file takes the other side's edits along.
            (Some(old), Some(new))
                if old.path == new.path || self.can_rename(&old.path, &new.path)? =>
            {
                let ours = self.current(&old.path)?;
                self.set(&old.path, None);
                self.merge(&new.path, Some(old.content), ours, Some(new.content))?;
            }
            // The other side has deleted the file that this one renames.
            (Some(old), Some(new))
                if self.current(&old.path)?.is_none() && self.current(&new.path)?.is_none() =>
            {
                self.conflicts.insert(new.path, Conflict::Unmarked(Some(new.content)));
            }
            (old, new) => {
                if let Some(removed) = old {
                    let ours = self.current(&removed.path)?;
                    self.merge(&removed.path, Some(removed.content), ours, None)?;
                }
                if let Some(added) = new {
                    let ours = self.current(&added.path)?;
                    self.merge(&added.path, None, ours, Some(added.content))?;
                }
            }
        }
        Ok(())
    }

    fn can_rename(&mut self, source: &Path, target: &Path) -> Result<bool> {
        Ok(self.current(target)?.is_none() && self.current(source)?.is_some())
    }

    /// The file as it will be, read from disk on first use.
    fn current(&mut self, path: &Path) -> Result<Option<Content>> {
        if !self.edits.contains_key(path) {
            let old = Content::find(&mut self.prober, self.dir, path)?;
            self.edits.insert(path.into(), Edit { new: old.clone(), old });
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
        // A file keeps its permissions, unless the change gives it unusual ones.
        let mode_of = |content: &Option<Content>| content.as_ref()?.mode;
        let mode = match mode_of(&theirs) {
            Some(mode) if Some(mode) != mode_of(&base) => Some(mode),
            same => mode_of(&ours).or(same),
        };
        let merged = if ours == theirs || theirs == base {
            ours
        } else if ours == base {
            theirs
        } else if let (Some(ours), Some(theirs)) = (&ours, &theirs)
            && let Some(merged) = lines::merge(self.snapshots, base.as_ref(), ours, theirs)?
        {
            if merged.has_markers {
                self.conflicts.entry(path.into()).or_insert(Conflict::Marked);
            }
            Some(merged.content)
        } else {
            self.conflicts.insert(path.into(), Conflict::Unmarked(theirs));
            ours
        };
        let with_mode = |content: Content| Content {
            mode: mode.map(|mode| mode.with_executable(content.executable)),
            ..content
        };
        self.set(path, merged.map(with_mode));
        Ok(())
    }
}
