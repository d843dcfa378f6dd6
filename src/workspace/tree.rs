//! Reads the trees of the snapshot repository, and makes one from another.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{Change, Snapshots, Version, git};
use crate::{
    error::{Error, Result},
    id::TreeId,
};

impl Snapshots {
    pub fn files_of(&self, tree: &TreeId) -> Result<HashSet<PathBuf>> {
        Ok(self.paths_in(tree)?.into_iter().collect())
    }

    pub(super) fn paths_in(&self, tree: &TreeId) -> Result<Vec<PathBuf>> {
        self.git().paths(&["ls-tree", "-r", "-z", "--name-only", tree.as_str()])
    }

    pub(super) fn versions(&self, tree: &TreeId) -> Result<HashMap<PathBuf, Version>> {
        let listing = self.git().run(&["ls-tree", "-r", "-z", tree.as_str()])?;
        let versions = git::records(&listing).filter_map(Version::from_ls_tree);
        Ok(versions.map(|version| (version.path.clone(), version)).collect())
    }

    /// `onto`, with every file that differs between `from` and `to` as it is in `to`.
    pub fn graft(&self, onto: &TreeId, from: &TreeId, to: &TreeId) -> Result<TreeId> {
        if onto == from {
            return Ok(to.clone());
        }
        self.with_changes(onto, &self.uncounted_changes(from, to)?)
    }

    /// `onto`, with these files as the changes leave them.
    pub fn with_changes(&self, onto: &TreeId, changes: &[Change]) -> Result<TreeId> {
        let old = changes.iter().flat_map(|change| &change.old);
        let removed: Vec<&Path> = old.map(|version| version.path.as_path()).collect();
        let added: Vec<&Version> = changes.iter().flat_map(|change| &change.new).collect();
        self.edit_tree(onto, &removed, &added)
    }

    /// The removals come first. A file that is added replaces whatever is in its way.
    ///
    /// An index would have to hold the whole tree. `fast-import` reads and writes only the folders
    /// that change, so this takes no longer in a large project.
    pub(super) fn edit_tree(
        &self,
        tree: &TreeId,
        removed: &[&Path],
        added: &[&Version],
    ) -> Result<TreeId> {
        if removed.is_empty() && added.is_empty() {
            return Ok(tree.clone());
        }
        let mut script =
            format!("commit refs/draft\ncommitter <none> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n");
        for path in removed {
            script += &format!("D {}\n", quoted(path));
        }
        for Version { path, mode, id } in added {
            script += &format!("M {mode} {id} {}\n", quoted(path));
        }
        // The reset keeps the ref from being written, for which processes would contend.
        script += "ls \"\"\n\nreset refs/draft\n\ndone\n";
        let output = self.git().feed(&["fast-import", "--quiet", "--done"], script.as_bytes())?;
        match git::entry(&output).as_ref().map(|(fields, _)| &fields[..]) {
            Some([_, "tree", id]) => Ok(TreeId::new(*id)),
            _ => Err(Error::internal("git fast-import printed something unexpected")),
        }
    }
}

/// In C's style, the only one in which `fast-import` can be given any path.
fn quoted(path: &Path) -> String {
    let mut quoted = String::from('"');
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
            quoted.push(byte.into());
        } else {
            quoted += &format!("\\{byte:03o}");
        }
    }
    quoted + "\""
}
