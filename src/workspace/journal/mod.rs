//! The one way to overwrite or remove a file of the user's or the worker's.
//!
//! The caller holds the directory. [`Journal::write`] then goes in four steps:
//!
//! 1. It saves every old and new content in the journal, from which an undo can be made.
//! 2. It writes all new files to a **stage** inside the directory. A full disk ends it here.
//! 3. It moves each old file to the stage, looks at it again, and moves the new one into its place.
//! 4. It removes the stage.
//!
//! So [`Journal::roll_back`] only has to rename the old files back, and needs no space.

mod record;
mod rollback;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    content::{Content, Edit, Edits},
    folders::parents,
};
use crate::{
    error::{Code, IoContext, Result},
    os,
};

pub struct Journal {
    folder: PathBuf,
    /// A journal of 0.1.0 does not say which directory it is of.
    fallback_dir: PathBuf,
}

/// A folder on the same disk as the files, where they wait while they are swapped.
struct Stage(PathBuf);

impl Stage {
    /// In the deepest folder that holds all the edits and outlasts them, as others may be
    /// read-only.
    fn for_edits(edits: &Edits) -> Self {
        let Edits { dir, files, folders } = edits;
        let outlasts = |folder: &Path| {
            !folders.made.contains_key(folder)
                && !folders.removed.contains_key(folder)
                && folders.renamed.is_empty()
        };
        let mut shared = files.keys().take(1).flat_map(|first| parents(first));
        let parent = shared.find(|folder| {
            outlasts(folder) && files.keys().all(|path| path != folder && path.starts_with(folder))
        });
        let name = format!(".workbuddy-mcp-{}", uuid::Uuid::new_v4().simple());
        Self(dir.join(parent.unwrap_or(Path::new(""))).join(name))
    }

    fn create(&self) -> io::Result<()> {
        os::file::create_private_dir(&self.0)?;
        fs::write(self.0.join(".gitignore"), "*\n")
    }

    fn old(&self, number: usize) -> PathBuf {
        self.0.join(format!("{number}.old"))
    }

    fn new_file(&self, number: usize) -> PathBuf {
        self.0.join(format!("{number}.new"))
    }

    fn remove(&self) -> Result<()> {
        os::file::remove_tree(&self.0).cannot("remove", &self.0)
    }
}

impl Journal {
    pub fn new(folder: PathBuf, dir: &Path) -> Self {
        Self { folder, fallback_dir: dir.into() }
    }

    /// For a directory of ours, where nothing is rolled back: after a failure it is made anew.
    pub fn write_without_undo(edits: &Edits, scratch: &Path) -> Result<()> {
        let folder = tempfile::tempdir_in(scratch).cannot("write to", scratch)?;
        Self::new(folder.path().into(), &edits.dir).write(edits)
    }

    /// For edits that need no undo, in a directory that cannot be made anew. Only after a crash is
    /// there anything left to [roll back](Self::roll_back).
    pub fn write_or_roll_back(&self, edits: &Edits) -> Result<()> {
        if let Err(error) = self.write(edits) {
            self.roll_back()?;
            return Err(error);
        }
        self.close()?;
        os::file::remove_tree(&self.folder).cannot("remove", &self.folder)
    }

    /// After an error or a crash, [`Self::roll_back`] puts everything back.
    pub fn write(&self, edits: &Edits) -> Result<()> {
        let stage = Stage::for_edits(edits);
        self.save(edits, &stage).cannot("write to", &self.folder)?;
        if edits.files.is_empty() {
            return Ok(());
        }
        stage.create().cannot("write to", stage.0.parent().unwrap_or(&edits.dir))?;
        for (number, (path, edit)) in edits.files.iter().enumerate() {
            if let Some(new) = &edit.new {
                new.write_new(&stage.new_file(number)).cannot("write", &edits.dir.join(path))?;
            }
        }
        remove(edits, &stage)?;
        put_in_place(edits, &stage)?;
        stage.remove()
    }
}

/// Removals come first, to clear the way for a file that replaces a folder, or the reverse.
fn remove(edits: &Edits, stage: &Stage) -> Result<()> {
    let Edits { dir, files, folders } = edits;
    for (folder, mode) in &folders.removed {
        mode.unlocked().apply_to(&dir.join(folder)).cannot("remove", &dir.join(folder))?;
    }
    for (number, (path, edit)) in files.iter().enumerate() {
        if edit.new.is_none() {
            take_out(&dir.join(path), edit, &stage.old(number))?;
        }
    }
    for folder in folders.removed.keys().rev() {
        match fs::remove_dir(dir.join(folder)) {
            // Someone has just put a file there.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            removed => removed.cannot("remove", &dir.join(folder))?,
        }
    }
    Ok(())
}

fn put_in_place(edits: &Edits, stage: &Stage) -> Result<()> {
    let Edits { dir, files, folders } = edits;
    for (folder, old_name) in &folders.renamed {
        let folder = dir.join(folder);
        fs::rename(folder.with_file_name(old_name), &folder).cannot("rename", &folder)?;
    }
    for folder in folders.made.keys() {
        fs::create_dir(dir.join(folder)).cannot("create", &dir.join(folder))?;
    }
    for (number, (path, edit)) in files.iter().enumerate() {
        if edit.new.is_some() {
            let path = dir.join(path);
            take_out(&path, edit, &stage.old(number))?;
            fs::rename(stage.new_file(number), &path).cannot("write", &path)?;
        }
    }
    for (folder, mode) in folders.made.iter().rev() {
        if let Some(mode) = mode {
            mode.apply_to(&dir.join(folder)).cannot("create", &dir.join(folder))?;
        }
    }
    Ok(())
}

/// Moves the file aside, and only then checks that it is the one that the journal has. An edit that
/// is saved at any moment before is thus seen, and is not lost.
fn take_out(path: &Path, edit: &Edit, aside: &Path) -> Result<()> {
    if edit.old.is_none() {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        return Err(Code::Conflict.error(
            format!("something else has taken the place of {}", path.display()),
            "Try again. On a disk that ignores case, two names cannot differ in case alone.",
        ));
    }
    fs::rename(path, aside).cannot("replace", path)?;
    if Content::read(aside).cannot("read", path)? == edit.old {
        return Ok(());
    }
    Err(Code::Conflict.error(format!("{} was edited meanwhile", path.display()), "Try again."))
}
