//! Throwaway copies of a project, for running its tests on other versions of its files.
//!
//! One is a repository of its own that borrows the project's history. So nothing is written to the
//! user's repository, and removing the folder removes all of it.

use std::{
    ffi::OsStr,
    fs,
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

/// What a scratch copy is made of. All paths but the first are from the top.
pub struct Scratch<'a> {
    pub top: &'a Path,
    /// The folder that the tree is of.
    pub area: &'a Path,
    pub tree: &'a TreeId,
    /// Further files and folders, which are copied as they now are.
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
                fs::create_dir_all(target.with_file_name(""))
                    .and_then(|()| os::file::copy_tree(&source, &target))
            } else {
                copy(&prober.probe(path), &source, &target)
            };
            copied.cannot("copy", &source)?;
        }
        let index = snapshots.scratch()?;
        let git = snapshots.git().work_tree(&area, &index.path().join("index")).on_leash(leash);
        git.run(&["read-tree", self.tree.as_str()])?;
        git.run(&["checkout-index", "--all", "--force"]).map(drop)
    }

    /// Some builds and tests ask git for a version or a list of files. Most do well without.
    fn borrow_history(&self, root: &Path, leash: &Leash) {
        if !git::is_repository(self.top) {
            return;
        }
        let clone = ["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", "."];
        let arguments: Vec<&OsStr> =
            clone.map(OsStr::new).into_iter().chain([root.as_ref()]).collect();
        if Git::user(self.top).on_leash(leash).run(&arguments).is_ok() {
            let _ = Git::user(root).on_leash(leash).run(&["read-tree", "HEAD"]);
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
