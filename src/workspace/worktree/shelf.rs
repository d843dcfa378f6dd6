//! Sets a worktree aside whole, with its ignored files and git's own record of it, so that it can
//! come back. Its files are only renamed, so their size does not matter.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{take_turn, tip_of, unregister};
use crate::{
    domain::delivery::Worktree,
    error::{Code, IoContext, Result},
    id::JobId,
    os,
    workspace::git::Git,
};

/// A folder beside the worktree. Both of its operations can be repeated after a crash.
pub struct Shelf<'a> {
    worktree: &'a Worktree,
    pub path: PathBuf,
}

impl<'a> Shelf<'a> {
    /// The shelf on which this job puts the worktree.
    pub fn new(worktree: &'a Worktree, job: JobId) -> Self {
        Self { worktree, path: worktree.root.with_extension(job.to_string()) }
    }

    /// What was the worktree's root.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    /// Its index and HEAD, and the repositories of its submodules.
    fn git_folder(&self) -> PathBuf {
        self.path.join("git")
    }

    fn annex(&self) -> PathBuf {
        self.path.join("annex")
    }

    fn tip(&self) -> PathBuf {
        self.path.join("tip")
    }

    /// Afterwards neither the folder, nor git's note of it, nor the branch is in its place.
    pub fn put(&self) -> Result<()> {
        let (_turn, root) = (take_turn(self.worktree)?, &self.worktree.root);
        if !self.files().exists() {
            os::file::create_private_dir(&self.path).cannot("create", &self.path)?;
            if let Some(tip) = tip_of(self.worktree) {
                fs::write(self.tip(), tip.as_str()).cannot("write", &self.tip())?;
            }
        }
        if root.exists() {
            if let Some(note) = self.note_of_git().filter(|note| note.exists()) {
                replace_tree(&note, &self.git_folder())?;
            }
            fs::rename(root, self.files()).cannot("move", root)?;
        }
        move_if_there(&self.worktree.annex(), &self.annex())?;
        unregister(self.worktree);
        Ok(())
    }

    /// Does nothing if there is no such shelf.
    pub fn take_back(&self) -> Result<()> {
        let (_turn, root) = (take_turn(self.worktree)?, &self.worktree.root);
        self.require_free_place()?;
        self.restore_branch();
        move_if_there(&self.annex(), &self.worktree.annex())?;
        if self.files().exists() {
            if let Some(note) = self.note_of_git()
                && self.git_folder().exists()
            {
                replace_tree(&self.git_folder(), &note)?;
            }
            fs::rename(self.files(), root).cannot("restore", root)?;
        }
        self.remove()
    }

    pub fn require_free_place(&self) -> Result<()> {
        let root = &self.worktree.root;
        if !root.exists() || !self.files().exists() {
            return Ok(());
        }
        Err(Code::Conflict.error(
            format!("the worktree's place, {}, has been taken", root.display()),
            "Move that folder away, then try again.",
        ))
    }

    /// For good.
    pub fn remove(&self) -> Result<()> {
        os::file::remove_tree(&self.path).cannot("remove", &self.path)
    }

    /// The files matter more than the branch, whose commit `git gc` may have taken meanwhile.
    fn restore_branch(&self) {
        let (Some(branch), Ok(tip)) = (&self.worktree.branch, fs::read_to_string(self.tip()))
        else {
            return;
        };
        let git = Git::user(&self.worktree.repository);
        for commit in [tip.as_str(), "HEAD"] {
            let _ = git.succeeds(&["branch", "--no-track", branch, commit]);
        }
    }

    /// Not from the worktree's `.git` file, which a worker could have pointed anywhere.
    fn note_of_git(&self) -> Option<PathBuf> {
        let common = Git::user(&self.worktree.repository).folder("--git-common-dir").ok()?;
        Some(common.join("worktrees").join(self.worktree.root.file_name()?))
    }
}

fn replace_tree(source: &Path, target: &Path) -> Result<()> {
    os::file::remove_tree(target)
        .and_then(|()| fs::create_dir_all(target.parent().unwrap_or(target)))
        .and_then(|()| os::file::copy_tree(source, target))
        .and_then(|()| keep_times_of_indexes(source, target))
        .cannot("write", target)
}

/// By an index's own time, git knows which entries to distrust. Submodules have theirs here too.
fn keep_times_of_indexes(source: &Path, target: &Path) -> io::Result<()> {
    for entry in ignore::WalkBuilder::new(source).standard_filters(false).build().flatten() {
        if entry.file_name() == "index"
            && let Ok(inside) = entry.path().strip_prefix(source)
        {
            let time = entry.path().metadata()?.modified()?;
            fs::File::open(target.join(inside))?.set_modified(time)?;
        }
    }
    Ok(())
}

fn move_if_there(source: &Path, target: &Path) -> Result<()> {
    if !source.exists() {
        return Ok(());
    }
    fs::rename(source, target).cannot("move", source)
}
