//! What differs between two snapshots, and what the files on each side hold.

use std::path::{Path, PathBuf};

use super::{Snapshots, git};
use crate::{
    domain::{
        area::Area,
        evidence::{ChangeStatus, FileChange},
    },
    error::{Error, Result},
    id::TreeId,
    os,
};

/// One side of a change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Version {
    pub path: PathBuf,
    pub mode: String,
    pub id: String,
}

impl Version {
    pub(super) fn from_ls_tree(record: &[u8]) -> Option<Self> {
        let (fields, path) = git::entry(record)?;
        let [mode, _, id] = fields[..] else { return None };
        Some(Self { path, mode: mode.into(), id: id.into() })
    }

    pub(super) fn from_ls_files(record: &[u8]) -> Option<Self> {
        let (fields, path) = git::entry(record)?;
        let [mode, id, _] = fields[..] else { return None };
        Some(Self { path, mode: mode.into(), id: id.into() })
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_executable(&self) -> bool {
        self.mode == "100755"
    }
}

#[derive(Clone)]
pub struct Change {
    pub old: Option<Version>,
    pub new: Option<Version>,
    /// Unknown for a binary file.
    lines: Option<LineCounts>,
}

#[derive(Clone, Copy, Default)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

impl Change {
    /// Both paths of a rename, old first. Otherwise the one path, once or twice.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.old.iter().chain(&self.new).map(|version| version.path.as_path())
    }

    pub fn reversed(self) -> Self {
        Self { old: self.new, new: self.old, lines: None }
    }

    /// A rename becomes a removal and an addition.
    pub fn without_rename(self) -> Vec<Self> {
        if !self.is_rename() {
            return vec![self];
        }
        let removal = Self { old: self.old, new: None, lines: None };
        vec![removal, Self { old: None, new: self.new, lines: None }]
    }

    /// Where the file is now, or else where it was.
    pub fn path(&self) -> &Path {
        self.paths().next_back().unwrap_or(Path::new(""))
    }

    pub fn is_rename(&self) -> bool {
        self.old.as_ref().is_some_and(|old| old.path != self.path())
    }

    pub fn summary(&self, area: &Area) -> FileChange {
        let status = match (&self.old, &self.new) {
            (None, _) => ChangeStatus::Added,
            (_, None) => ChangeStatus::Deleted,
            _ if self.is_rename() => ChangeStatus::Renamed,
            _ => ChangeStatus::Modified,
        };
        let old_path = match &self.old {
            Some(old) if self.is_rename() => Some(area.name(&old.path)),
            _ => None,
        };
        FileChange {
            path: area.name(self.path()),
            status,
            added: self.lines.map(|lines| lines.added),
            removed: self.lines.map(|lines| lines.removed),
            old_path,
        }
    }
}

impl Snapshots {
    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        self.diff_trees(from, to, &["--numstat"])
    }

    /// The same without their numbers of lines, for which every file has to be read.
    pub fn uncounted_changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        self.diff_trees(from, to, &[])
    }

    fn diff_trees(&self, from: &TreeId, to: &TreeId, options: &[&str]) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let trees = [from.as_str(), to.as_str()];
        let output = self
            .git()
            .run(&[&["diff-tree", "-r", "-z", "-M", "--raw"], options, &trees].concat())?;
        parse_changes(&output)
            .ok_or_else(|| Error::internal("git diff-tree printed something unexpected"))
    }

    /// Of all the files that are text.
    pub fn line_counts(&self, from: &TreeId, to: &TreeId) -> Result<LineCounts> {
        let mut total = LineCounts::default();
        for lines in self.changes(from, to)?.iter().filter_map(|change| change.lines) {
            total.added += lines.added;
            total.removed += lines.removed;
        }
        Ok(total)
    }

    /// The change that gives a file this content.
    pub fn edit(&self, file: &Version, content: &[u8]) -> Result<Change> {
        let id = git::line(&self.git().feed(&["hash-object", "-w", "--stdin"], content)?);
        Ok(Change {
            old: Some(file.clone()),
            new: Some(Version { id, ..file.clone() }),
            lines: None,
        })
    }

    /// `None` if the tree has no such file.
    pub fn bytes_in(&self, tree: &TreeId, path: &Path) -> Option<Vec<u8>> {
        self.git().run(&["cat-file", "blob", &format!("{tree}:{}", path.to_str()?)]).ok()
    }

    pub fn text_in(&self, tree: &TreeId, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes_in(tree, path)?).into_owned())
    }

    /// The old and the new text of each change. A side that has no file is empty.
    pub fn texts(&self, changes: &[&Change]) -> Result<Vec<[String; 2]>> {
        let versions: Vec<&Version> =
            changes.iter().flat_map(|change| change.old.iter().chain(&change.new)).collect();
        let mut contents = self.contents(&versions)?.into_iter();
        let mut text = |side: &Option<Version>| {
            let bytes = side.as_ref().and_then(|_| contents.next()).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Ok(changes.iter().map(|change| [text(&change.old), text(&change.new)]).collect())
    }

    /// The content of each version, in order.
    pub fn contents(&self, versions: &[&Version]) -> Result<Vec<Vec<u8>>> {
        self.blobs(&Vec::from_iter(versions.iter().map(|version| version.id.as_str())))
    }

    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let lines: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let output = self.git().feed(&["cat-file", "--batch=%(objectsize)"], lines.as_bytes())?;
        let mut rest = &output[..];
        let mut contents = Vec::new();
        for _ in ids {
            let Some((content, after)) = split_object(rest) else {
                return Err(Error::internal("a snapshot has lost a file"));
            };
            contents.push(content.to_vec());
            rest = after;
        }
        Ok(contents)
    }
}

/// The first object in the output of `cat-file --batch=%(objectsize)`, and the output after it.
fn split_object(output: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = output.split_at(memchr::memchr(b'\n', output)? + 1);
    let (content, rest) = rest.split_at_checked(git::line(size).parse().ok()?)?;
    Some((content, rest.get(1..)?))
}

/// All the `--raw` records come first, then any `--numstat` record for each.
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
    if records.peek().is_none() {
        return Some(changes);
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
