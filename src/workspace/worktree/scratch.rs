//! Throwaway copies of a project, for running its tests on other versions of its files.
//!
//! One is a repository of its own that borrows the project's history. So nothing is written to the
//! user's repository, and removing the folder removes all of it.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use super::copy;
use crate::{
    error::{IoContext, Result},
    id::TreeId,
    os::{self, capture::Leash},
    workspace::{
        Prober, Snapshots,
        git::{self, Git},
    },
};

/// What a scratch copy is made of. Relative paths are from the top.
pub struct Scratch<'a> {
    pub top: &'a Path,
    /// The user's own, if `top` is a worktree.
    pub checkout: &'a Path,
    /// The folder that the tree is of.
    pub area: &'a Path,
    pub tree: &'a TreeId,
    /// Further files, which are copied as they now are, and folders to make.
    pub others: &'a [PathBuf],
}

impl Scratch<'_> {
    /// `root` must not exist.
    pub fn create(&self, root: &Path, snapshots: &Snapshots, leash: &Leash) -> Result<()> {
        self.borrow_history(root, leash);
        let area = root.join(self.area);
        fs::create_dir_all(&area).cannot("create", &area)?;
        // Before the tree, whose links could lead a copy astray, and which builds must find newer.
        let mut prober = Prober::new(self.top);
        for path in self.others {
            let (source, target) = (self.top.join(path), root.join(path));
            let copied = if source.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
                fs::create_dir_all(&target)
            } else {
                copy(&prober.probe(path), &source, &target)
            };
            copied.cannot("copy", &source)?;
        }
        let index = snapshots.scratch()?;
        let git = snapshots.git().work_tree(&area, &index.path().join("index")).on_leash(leash);
        git.run(&["read-tree", self.tree.as_str()])?;
        git.run(&["checkout-index", "--all", "--force"])?;
        self.turn_links_inward(root).cannot("adapt the links in", root)
    }

    /// Through a link into the project, old code would work on the user's own files.
    fn turn_links_inward(&self, root: &Path) -> io::Result<()> {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
        let links = walk.build().flatten().filter(|entry| entry.path_is_symlink());
        for link in links.map(ignore::DirEntry::into_path).collect::<Vec<_>>() {
            let target = fs::read_link(&link)?;
            let end = link.canonicalize().unwrap_or(target);
            let inside = end.strip_prefix(self.top).or_else(|_| end.strip_prefix(self.checkout));
            if let Ok(inside) = inside
                && !end.starts_with(root)
            {
                fs::remove_file(&link)?;
                os::file::link(&root.join(inside), &link)?;
            }
        }
        Ok(())
    }

    /// Some builds and tests ask git for a version or a list of files. Most do well without.
    fn borrow_history(&self, root: &Path, leash: &Leash) {
        if !git::is_repository(self.top) {
            return;
        }
        let clone = [
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            "--origin=origin",
            "--",
            ".",
        ];
        let arguments: Vec<&OsStr> =
            clone.map(OsStr::new).into_iter().chain([root.as_ref()]).collect();
        if Git::user(self.top).on_leash(leash).run(&arguments).is_ok() {
            let git = Git::user(root).on_leash(leash);
            // Its remote is the user's repository, to which a test must not push.
            let _ = git.run(&["config", "--remove-section", "remote.origin"]);
            let _ = git.run(&["read-tree", "HEAD"]);
        }
    }
}

/// Removes a scratch copy and its annex, if they are there.
pub fn remove_scratch(root: &Path) -> Result<()> {
    for folder in [root, &root.with_extension("annex")] {
        os::file::remove_tree(folder).cannot("remove", folder)?;
    }
    Ok(())
}
