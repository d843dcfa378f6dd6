//! Puts a directory back after a write that failed or was killed, wherever it had got to.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{Journal, Stage};
use crate::{
    error::{IoContext, Result},
    os::{self, file::Mode},
    workspace::{
        Prober,
        content::{Content, Edit, Edits},
        folders::parents,
        git,
    },
};

/// What 0.1.0 wrote beside a file before it renamed it.
const DRAFT_OF_0_1: &str = ".workbuddy-mcp-draft";

/// The list of the files that a rollback left alone, and the folder with their earlier versions.
const EDITED: &str = "edited";
const EARLIER: &str = "earlier";

impl Journal {
    /// A file that someone has edited since we wrote it is theirs, and [stays](Self::left_alone).
    /// After an error the journal still [has its edits](Self::has_edits), and this can be tried
    /// again.
    pub fn roll_back(&self) -> Result<()> {
        if !self.has_edits() {
            return Ok(());
        }
        let (edits, stage) = self.load()?;
        let is_of_0_1 = stage.is_none();
        let stage = stage.unwrap_or(Stage(edits.dir.join(".workbuddy-mcp-rollback")));
        take_back_new_files(&edits, &stage)?;
        if is_of_0_1 {
            tidy_after_0_1(&edits);
        }
        restore_folders(&edits)?;
        self.restore_files(&edits, &stage)?;
        for (folder, mode) in edits.folders.removed.iter().rev() {
            let folder = edits.dir.join(folder);
            mode.apply_to(&folder).cannot("restore", &folder)?;
        }
        stage.remove()?;
        self.close()
    }

    fn restore_files(&self, edits: &Edits, stage: &Stage) -> Result<()> {
        // All are looked at first, since a prober reads each folder only once.
        let (mut prober, mut differing) = (Prober::new(&edits.dir), Vec::new());
        for (number, (path, edit)) in edits.files.iter().enumerate() {
            if Content::find(&mut prober, &edits.dir, path)? != edit.old {
                differing.push((number, path, edit));
            }
        }
        let mut edited = Vec::new();
        for (number, path, edit) in differing {
            let place = edits.dir.join(path);
            if place.symlink_metadata().is_ok() {
                self.keep_earlier(path, edit, &stage.old(number))
                    .cannot("write to", &self.folder)?;
                edited.push(path);
            } else if let Some(old) = &edit.old {
                restore_file(&place, old, stage, number).cannot("restore", &place)?;
            }
        }
        if edited.is_empty() {
            return Ok(());
        }
        let list = self.folder.join(EDITED);
        os::file::replace(&list, &git::nul_list(edited)).cannot("write", &list)
    }

    /// The files that the rollback did not put back, because someone had edited them.
    pub fn left_alone(&self) -> Vec<PathBuf> {
        let list = fs::read(self.folder.join(EDITED)).unwrap_or_default();
        git::records(&list).map(os::path_from_bytes).collect()
    }

    /// Where those files are as they were before.
    pub fn earlier_versions(&self) -> PathBuf {
        self.folder.join(EARLIER)
    }

    /// The file on the stage comes first, since it may hold an edit that raced with us.
    fn keep_earlier(&self, path: &Path, edit: &Edit, aside: &Path) -> io::Result<()> {
        let Some(old) = &edit.old else { return Ok(()) };
        let (kept, draft) = (self.earlier_versions().join(path), self.folder.join("draft"));
        if kept.symlink_metadata().is_ok() {
            return Ok(());
        }
        fs::create_dir_all(kept.parent().unwrap_or(&self.folder))?;
        let _ = fs::remove_file(&draft);
        if aside.symlink_metadata().is_ok() {
            os::file::copy_tree(aside, &draft)?;
        } else {
            old.write_new(&draft)?;
        }
        fs::rename(draft, kept)
    }
}

fn restore_file(path: &Path, old: &Content, stage: &Stage, number: usize) -> io::Result<()> {
    let aside = stage.old(number);
    if aside.symlink_metadata().is_err() {
        // Under the other name, so that a half-written copy is never taken for the old file.
        let draft = stage.new_file(number);
        stage.create()?;
        let _ = fs::remove_file(&draft);
        old.write_new(&draft)?;
        fs::rename(draft, &aside)?;
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::rename(&aside, path)
}

fn take_back_new_files(edits: &Edits, stage: &Stage) -> Result<()> {
    let mut prober = Prober::new(&edits.dir);
    for folder in edits.folders.made.keys() {
        if let Ok(Some(meta)) = prober.metadata(folder)
            && meta.is_dir()
        {
            let folder = edits.dir.join(folder);
            Mode::of(&meta).unlocked().apply_to(&folder).cannot("remove", &folder)?;
        }
    }
    for (number, (path, edit)) in edits.files.iter().enumerate() {
        // Removing a draft that never left the stage also frees its space.
        if edit.new.is_none() || fs::remove_file(stage.new_file(number)).is_ok() {
            continue;
        }
        if Content::find(&mut prober, &edits.dir, path)? == edit.new {
            fs::remove_file(edits.dir.join(path)).cannot("remove", &edits.dir.join(path))?;
        }
    }
    Ok(())
}

fn restore_folders(edits: &Edits) -> Result<()> {
    let Edits { dir, folders, .. } = edits;
    let is_there = |folder: &Path| Prober::new(dir).is_real_folder(folder).unwrap_or(false);
    let mut prober = Prober::new(dir);
    for folder in folders.made.keys().rev() {
        // It stays if someone has put a file there.
        if prober.is_real_folder(folder).unwrap_or(false) {
            let _ = fs::remove_dir(dir.join(folder));
        }
    }
    for (folder, old_name) in folders.renamed.iter().rev().filter(|(folder, _)| is_there(folder)) {
        let folder = dir.join(folder);
        fs::rename(&folder, folder.with_file_name(old_name)).cannot("restore", &folder)?;
    }
    for (folder, mode) in &folders.removed {
        let folder = dir.join(folder);
        fs::create_dir_all(&folder)
            .and_then(|()| mode.unlocked().apply_to(&folder))
            .cannot("restore", &folder)?;
    }
    Ok(())
}

/// It kept no list of the folders that it made, so every one that is left empty goes.
fn tidy_after_0_1(edits: &Edits) {
    for (path, _) in edits.files.iter().filter(|(_, edit)| edit.new.is_some()) {
        let _ = fs::remove_file(edits.dir.join(path).with_file_name(DRAFT_OF_0_1));
        let _ = parents(path).try_for_each(|folder| fs::remove_dir(edits.dir.join(folder)));
    }
}
