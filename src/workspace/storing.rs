//! Puts the files that a snapshot has selected into its repository, and makes their tree.

use std::{
    fs, io,
    path::Path,
    time::{Duration, SystemTime},
};

use rustc_hash::FxHashSet;
use tempfile::TempDir;

use super::{
    Snapshots, Version,
    git::{self, Git},
    marks::Marks,
    selection::Fit,
};
use crate::{error::Result, id::TreeId, os};

/// One try at storing a directory.
pub(super) struct Storing<'a> {
    pub snapshots: &'a Snapshots,
    pub dir: &'a Path,
    pub files: &'a [Fit<'a>],
    /// These go into the tree as they are, and are not read.
    pub frozen: &'a [Version],
    /// If so, the files that were written lately are read from copies, which hold still.
    pub is_retry: bool,
}

/// An index of its own, which holds only the files that have just been read.
struct Staged {
    git: Git,
    _folder: TempDir,
}

impl Storing<'_> {
    /// Reads only the files that have changed since the `last` marks, and keeps new ones.
    pub fn store(&self, last: Option<&Marks>) -> Result<TreeId> {
        let unknown: Vec<&Fit> = self.files.iter().filter(|file| !file.is_known()).collect();
        let outdated = last.map_or(Vec::new(), |marks| self.outdated(marks));
        let is_same = unknown.is_empty() && outdated.is_empty() && self.frozen.is_empty();
        match last {
            Some(marks) if is_same => return Ok(marks.tree.clone()),
            Some(_) => {}
            None => drop(self.link_objects()),
        }

        let staged = self.stage(&unknown)?;
        let read = if unknown.is_empty() { Vec::new() } else { staged.versions()? };
        let mut added: Vec<&Version> = self.frozen.iter().collect();
        let base = match last {
            Some(marks) => {
                added.extend(&read);
                marks.tree.clone()
            }
            None => TreeId::new(staged.git.line(&["write-tree"])?),
        };
        let tree = self.snapshots.edit_tree(&base, &outdated, &added)?;
        self.snapshots.keep_marks(self.dir, &self.marks_of(tree.clone(), &read));
        Ok(tree)
    }

    /// The files of the `marks` that have changed or gone, or are no longer wanted.
    fn outdated<'m>(&self, marks: &'m Marks) -> Vec<&'m Path> {
        let mut paths: Vec<Option<&Path>> = marks.paths().map(Some).collect();
        for place in self.files.iter().filter_map(|file| file.status.known_as) {
            paths[place] = None;
        }
        paths.into_iter().flatten().collect()
    }

    /// Each mark is from before its file was `read`, so any write since then has changed it.
    fn marks_of(&self, tree: TreeId, read: &[Version]) -> Marks {
        let read: FxHashSet<_> = read.iter().map(|version| version.path.as_os_str()).collect();
        let is_in_tree = |file: &&Fit| file.is_known() || read.contains(file.path.as_os_str());
        let files = self.files.iter().filter(is_in_tree);
        let marked = files.map(|file| (&*file.path, file.status.mark));
        Marks::new(tree, marked.chain(self.frozen.iter().map(|version| (&*version.path, None))))
    }

    /// Has git read the files. One that has just gone is left out.
    fn stage(&self, files: &[&Fit]) -> Result<Staged> {
        let folder = self.snapshots.scratch()?;
        let (index, copies) = (folder.path().join("index"), folder.path().join("copies"));
        let mut paths: Vec<&Path> = files.iter().map(|file| &*file.path).collect();
        // In the index's own order, or git moves its entries along for each file.
        paths.sort_unstable_by_key(|path| path.as_os_str());
        let (copied, others): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .partition(|path| self.is_retry && copy_if_fresh(self.dir, path, &copies));
        let add = ["update-index", "--add", "--remove", "--replace"];
        let git = self.snapshots.git().work_tree(self.dir, &index);
        git.with_paths(&add, &others)?;
        self.snapshots.git().work_tree(&copies, &index).with_paths(&add, &copied)?;
        Ok(Staged { git, _folder: folder })
    }

    /// Hard-links the repository's objects into ours, as a local clone does, so that a first
    /// snapshot need not compress and write every file. It is only a shortcut, and may fail.
    fn link_objects(&self) -> Option<()> {
        let theirs = git::repository_root(self.dir)?.join(".git/objects");
        for folder in fs::read_dir(theirs).ok()?.flatten() {
            if folder.file_name() == "info" {
                continue;
            }
            let ours = self.snapshots.path.join("objects").join(folder.file_name());
            let _ = fs::create_dir(&ours);
            let Ok(files) = fs::read_dir(folder.path()) else { continue };
            for file in files.flatten() {
                let name = file.file_name();
                // The lengths leave out SHA-256 repositories and half-written files.
                let is_pack = matches!(name.as_encoded_bytes().get(45..), Some(b".pack" | b".idx"));
                let is_loose = name.len() == 38 && folder.file_name().len() == 2;
                if is_pack || is_loose {
                    let linked = fs::hard_link(file.path(), ours.join(name));
                    if linked.is_err_and(|error| error.kind() != io::ErrorKind::AlreadyExists) {
                        return None;
                    }
                }
            }
        }
        Some(())
    }
}

impl Staged {
    fn versions(&self) -> Result<Vec<Version>> {
        let listing = self.git.run(&["ls-files", "-z", "--stage"])?;
        Ok(git::records(&listing).filter_map(Version::from_ls_files).collect())
    }
}

/// True if the file was written in the last seconds, and now has a copy under `copies`.
fn copy_if_fresh(dir: &Path, file: &Path, copies: &Path) -> bool {
    let (source, copy) = (dir.join(file), copies.join(file));
    let lately = SystemTime::now() - Duration::from_secs(5);
    let is_fresh = |meta: fs::Metadata| meta.modified().is_ok_and(|time| time > lately);
    source.symlink_metadata().is_ok_and(is_fresh)
        && fs::create_dir_all(copy.parent().unwrap_or(copies)).is_ok()
        && os::file::copy_tree(&source, &copy).is_ok()
}
