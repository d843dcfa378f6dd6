//! The difference between two snapshots, as a patch that people and `git apply` can read.

use std::{ffi::OsStr, path::Path};

use super::{
    Snapshots,
    git::{self, Git},
};
use crate::{error::Result, id::TreeId, text};

impl Snapshots {
    /// A patch for `git apply` in `dir`, optionally for `only` one file or folder.
    pub fn patch(
        &self,
        dir: &Path,
        from: &TreeId,
        to: &TreeId,
        only: Option<&Path>,
    ) -> Result<String> {
        // Inside a repository, git takes the paths in a patch from its top.
        let prefix = git::repository_root(dir)
            .and_then(|root| dir.strip_prefix(root).ok())
            .unwrap_or(Path::new(""));
        let only = only.map(|path| prefix.join(path));
        let from = self.nested(from, prefix)?;
        let to = self.nested(to, prefix)?;
        let args = ["diff-tree", "-r", "-M", "--binary", from.as_str(), to.as_str(), "--"];
        let mut args = args.map(OsStr::new).to_vec();
        if let Some(path) = &only
            && !path.as_os_str().is_empty()
        {
            args.push(path.as_os_str());
        }
        printable_patch(&self.git().with_literal_paths(), &args)
    }

    /// A tree that holds `tree` at `prefix`, and nothing else.
    fn nested(&self, tree: &TreeId, prefix: &Path) -> Result<TreeId> {
        let mut tree = tree.clone();
        for folder in prefix.iter().rev() {
            let header = format!("040000 tree {tree}\t");
            let entry = [header.as_bytes(), folder.as_encoded_bytes(), b"\0"].concat();
            tree = TreeId::new(git::line(&self.git().feed(&["mktree", "-z"], &entry)?));
        }
        Ok(tree)
    }
}

/// JSON cannot carry a Latin-1 or GBK hunk, and a terminal would obey an escape in one. Such a
/// file is given as a binary patch, which applies exactly, after a readable copy in comments,
/// which `git apply` passes over.
fn printable_patch(git: &Git, args: &[&OsStr]) -> Result<String> {
    fn is_unprintable(character: char) -> bool {
        character.is_control() && !"\t\n\r\x0c".contains(character)
    }
    fn printable(bytes: &[u8]) -> Option<&str> {
        str::from_utf8(bytes).ok().filter(|text| !text.contains(is_unprintable))
    }
    let plain = git.run(args)?;
    if let Some(patch) = printable(&plain) {
        return Ok(patch.into());
    }
    let binary =
        git.clone().config("diff.snapshot.binary=true").config("core.quotePath=true").run(args)?;
    let mut patch = String::new();
    for (plain, binary) in sections(&plain).into_iter().zip(sections(&binary)) {
        if let Some(text) = printable(plain) {
            patch.push_str(text);
            continue;
        }
        for line in text::file::decode_diff(plain).lines() {
            patch.push_str(&format!("# {}\n", line.replace(is_unprintable, "\u{fffd}")));
        }
        patch.push_str(&String::from_utf8_lossy(binary));
    }
    Ok(patch)
}

/// Splits a patch by file.
pub fn sections(patch: &[u8]) -> Vec<&[u8]> {
    let starts = memchr::memmem::find_iter(patch, b"\ndiff --git ").map(|newline| newline + 1);
    let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([patch.len()]).collect();
    bounds.windows(2).map(|pair| &patch[pair[0]..pair[1]]).collect()
}
