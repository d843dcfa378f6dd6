//! What a directory's last snapshot saw, so that the next one reads only the files that changed.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use rustc_hash::FxHashMap;
use tempfile::NamedTempFile;

use super::Snapshots;
use crate::{
    error::Result,
    id::TreeId,
    os::{self, file::Mark},
    text,
};

/// The files of a tree. One that has a mark held what the tree holds, while it had that mark.
pub(super) struct Marks {
    pub tree: TreeId,
    files: FxHashMap<Box<OsStr>, Option<Mark>>,
}

impl Marks {
    pub fn new(tree: TreeId) -> Self {
        Self { tree, files: FxHashMap::default() }
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.files.keys().map(Path::new)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path.as_os_str())
    }

    /// Whether the tree is sure to hold this file as it now is.
    pub fn vouch_for(&self, path: &Path, mark: Option<Mark>) -> bool {
        mark.is_some() && self.files.get(path.as_os_str()) == Some(&mark)
    }

    pub fn insert(&mut self, path: PathBuf, mark: Option<Mark>) {
        self.files.insert(path.into_os_string().into(), mark);
    }

    pub fn remove(&mut self, path: &Path) {
        self.files.remove(path.as_os_str());
    }

    /// A line with the digest of the rest, a line with the tree, and then a mark, a path and a NUL
    /// for each file.
    fn to_bytes(&self) -> Vec<u8> {
        let mut body = format!("{}\n", self.tree).into_bytes();
        for (path, mark) in &self.files {
            body.extend(Mark::to_bytes(*mark));
            body.extend(path.as_encoded_bytes());
            body.push(0);
        }
        [text::digest(&body).as_bytes(), b"\n", &body].concat()
    }

    /// `None` if it is damaged, as it may be after a power cut: it is never synced.
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (digest, body) = split_at(b'\n', bytes)?;
        if digest != text::digest(body).as_bytes() {
            return None;
        }
        let (tree, mut rest) = split_at(b'\n', body)?;
        let mut marks = Self::new(TreeId::new(str::from_utf8(tree).ok()?));
        while let Some((mark, after)) = rest.split_first_chunk() {
            let (path, after) = split_at(0, after)?;
            marks.insert(os::path_from_bytes(path), Mark::from_bytes(*mark));
            rest = after;
        }
        Some(marks)
    }
}

fn split_at(separator: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(separator, bytes)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

impl Snapshots {
    pub(super) fn last_marks(&self, dir: &Path) -> Option<Marks> {
        Marks::from_bytes(&fs::read(self.marks_file(dir)).ok()?)
    }

    /// They are only a shortcut, and older ones stay true, so a failure does no harm.
    pub(super) fn keep_marks(&self, dir: &Path, marks: &Marks) {
        let replace = || -> io::Result<()> {
            let mut draft = NamedTempFile::new_in(self.path.join("scratch"))?;
            draft.write_all(&marks.to_bytes())?;
            draft.persist(self.marks_file(dir))?;
            Ok(())
        };
        if let Err(error) = replace() {
            tracing::debug!("the marks of {} were not kept: {error}", dir.display());
        }
    }

    /// The files of any tree, with no marks.
    pub(super) fn unmarked(&self, tree: &TreeId) -> Result<Marks> {
        let mut marks = Marks::new(tree.clone());
        for path in self.paths_in(tree)? {
            marks.insert(path, None);
        }
        Ok(marks)
    }

    /// Every version's `gc` empties this folder before it removes any object.
    fn marks_file(&self, dir: &Path) -> PathBuf {
        let name = text::digest(dir.as_os_str().as_encoded_bytes());
        self.path.join("indexes").join(name).with_extension("marks")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_read_back_whole_or_not_at_all() {
        let mark = Mark::from_bytes(*b"\n\0\n\0abcd");
        let mut marks = Marks::new(TreeId::new("1234"));
        marks.insert("a\nb/文件".into(), mark);
        marks.insert("fresh".into(), None);
        let bytes = marks.to_bytes();

        let read = Marks::from_bytes(&bytes).unwrap();
        assert_eq!(read.tree, marks.tree);
        assert!(read.vouch_for(Path::new("a\nb/文件"), mark));
        assert!(read.has(Path::new("fresh")) && !read.vouch_for(Path::new("fresh"), None));
        for at in 0..bytes.len() {
            assert!(Marks::from_bytes(&bytes[..at]).is_none());
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(Marks::from_bytes(&damaged).is_none());
        }
    }
}
