//! What differs between two snapshots: as a list, as a patch, and as an edit to a third.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{
    Snapshots,
    git::{self, Git},
    snapshot::index_record,
};
use crate::{
    domain::evidence::{ChangeStatus, FileChange},
    error::{Error, Result},
    id::TreeId,
    os, text,
};

/// One side of a change.
#[derive(Clone, PartialEq)]
pub struct Version {
    pub path: PathBuf,
    pub mode: String,
    pub id: String,
}

pub struct Change {
    pub old: Option<Version>,
    pub new: Option<Version>,
    /// Unknown for a binary file.
    lines: Option<LineCounts>,
}

#[derive(Clone, Copy)]
struct LineCounts {
    added: u64,
    removed: u64,
}

impl Change {
    /// Both paths of a rename, old first. Otherwise the one path, once or twice.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.old.iter().chain(&self.new).map(|version| version.path.as_path())
    }

    pub fn summary(&self) -> FileChange {
        let name =
            |path: Option<&Path>| path.unwrap_or(Path::new("")).to_string_lossy().into_owned();
        let status = match (&self.old, &self.new) {
            (None, _) => ChangeStatus::Added,
            (_, None) => ChangeStatus::Deleted,
            (Some(old), Some(new)) if old.path != new.path => ChangeStatus::Renamed,
            _ => ChangeStatus::Modified,
        };
        let old_path =
            if status == ChangeStatus::Renamed { Some(name(self.paths().next())) } else { None };
        FileChange {
            path: name(self.paths().next_back()),
            status,
            added: self.lines.map(|lines| lines.added),
            removed: self.lines.map(|lines| lines.removed),
            old_path,
        }
    }
}

impl Snapshots {
    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to) = (from.as_str(), to.as_str());
        let output =
            self.git().run(&["diff-tree", "-r", "-z", "-M", "--raw", "--numstat", from, to])?;
        parse_changes(&output)
            .ok_or_else(|| Error::internal("git diff-tree printed something unexpected"))
    }

    /// `onto`, with every file that differs between `from` and `to` as it is in `to`.
    pub fn graft(&self, onto: &TreeId, from: &TreeId, to: &TreeId) -> Result<TreeId> {
        if onto == from {
            return Ok(to.clone());
        }
        if from == to {
            return Ok(onto.clone());
        }
        let changes = self.changes(from, to)?;
        let mut records = Vec::new();
        for old in changes.iter().flat_map(|change| &change.old) {
            records.extend(index_record(None, &old.path));
        }
        for new in changes.iter().flat_map(|change| &change.new) {
            records.extend(index_record(Some(&format!("{} {}", new.mode, new.id)), &new.path));
        }
        let scratch = self.scratch()?;
        let git = self.git().work_tree(scratch.path(), &scratch.path().join("index"));
        git.run(&["read-tree", onto.as_str()])?;
        git.feed(&["update-index", "-z", "--index-info"], &records)?;
        git.line(&["write-tree"]).map(TreeId::new)
    }

    /// The content of each version, in order.
    pub fn contents(&self, versions: &[&Version]) -> Result<Vec<Vec<u8>>> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let ids: String = versions.iter().map(|version| format!("{}\n", version.id)).collect();
        let output = self.git().feed(&["cat-file", "--batch=%(objectsize)"], ids.as_bytes())?;
        let mut rest = &output[..];
        let mut contents = Vec::new();
        for _ in versions {
            let Some((content, after)) = split_object(rest) else {
                return Err(Error::internal("a snapshot has lost a file"));
            };
            contents.push(content.to_vec());
            rest = after;
        }
        Ok(contents)
    }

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
        let only = only.map(|path| prefix.join(path.strip_prefix(dir).unwrap_or(path)));
        let from = self.nested(from, prefix)?;
        let to = self.nested(to, prefix)?;
        let args = ["diff-tree", "-r", "-M", "--binary", from.as_str(), to.as_str(), "--"];
        let mut args = args.map(OsStr::new).to_vec();
        if let Some(path) = &only
            && !path.as_os_str().is_empty()
        {
            args.push(path.as_os_str());
        }
        printable_patch(&self.git().env("GIT_LITERAL_PATHSPECS", "1"), &args)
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

/// The first object in the output of `cat-file --batch=%(objectsize)`, and the output after it.
fn split_object(output: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = output.split_at(memchr::memchr(b'\n', output)? + 1);
    let (content, rest) = rest.split_at_checked(git::line(size).parse().ok()?)?;
    Some((content, rest.get(1..)?))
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
        for line in text::file::decode_loosely(plain).lines() {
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

/// All the `--raw` records come first, then a `--numstat` record for each.
fn parse_changes(output: &[u8]) -> Option<Vec<Change>> {
    let mut records = git::records(output).peekable();
    let mut changes = Vec::new();
    while let Some(header) = records.next_if(|record| record.starts_with(b":")) {
        let fields: Vec<&str> = str::from_utf8(&header[1..]).ok()?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, status] = fields[..] else { return None };
        let old_path = records.next()?;
        let new_path = if status.starts_with('R') { records.next()? } else { old_path };
        let version = |path, mode: &str, id: &str| {
            if mode == "000000" {
                return None;
            }
            Some(Version { path: os::path_from_bytes(path), mode: mode.into(), id: id.into() })
        };
        let old = version(old_path, old_mode, old_id);
        let new = version(new_path, new_mode, new_id);
        changes.push(Change { old, new, lines: None });
    }
    for change in &mut changes {
        let mut fields = records.next()?.splitn(3, |&byte| byte == b'\t');
        let mut count = || str::from_utf8(fields.next()?).ok()?.parse().ok();
        if let (Some(added), Some(removed)) = (count(), count()) {
            change.lines = Some(LineCounts { added, removed });
        }
        // A rename has its two paths in records of their own.
        if fields.next()?.is_empty() {
            records.nth(1)?;
        }
    }
    Some(changes)
}
