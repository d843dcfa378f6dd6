//! What a directory's last snapshot saw, so that the next one reads only the files that changed.

use std::{
    fs,
    io::{self, Write},
    iter,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::Snapshots;
use crate::{
    id::TreeId,
    os::{self, file::Mark},
    text,
};

/// The files of a tree. One that has a mark held what the tree holds, while it had that mark.
pub(super) struct Marks {
    pub tree: TreeId,
    /// A mark, a path and a NUL for each file.
    records: Vec<u8>,
}

impl Marks {
    pub fn new<'a>(tree: TreeId, files: impl Iterator<Item = (&'a Path, Option<Mark>)>) -> Self {
        let mut records = Vec::new();
        for (path, mark) in files {
            records.extend_from_slice(&Mark::to_bytes(mark));
            records.extend_from_slice(path.as_os_str().as_encoded_bytes());
            records.push(0);
        }
        Self { tree, records }
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, Option<Mark>)> {
        let mut rest = &self.records[..];
        iter::from_fn(move || {
            let (mark, after) = rest.split_first_chunk()?;
            let (path, after) = split_at(0, after)?;
            rest = after;
            Some((os::path_of(path), Mark::from_bytes(*mark)))
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files().map(|(path, _)| path)
    }

    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        writeln!(file, "{}", header(&self.tree, &self.records))?;
        file.write_all(&self.records)
    }

    /// `None` if it is damaged, as it may be after a power cut: it is never synced.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (line, records) = split_at(b'\n', bytes)?;
        let line = str::from_utf8(line).ok()?;
        let tree = TreeId::new(line.split(' ').next()?);
        if line != header(&tree, records) {
            return None;
        }
        Some(Self { tree, records: records.into() })
    }
}

fn header(tree: &TreeId, records: &[u8]) -> String {
    format!("{tree} {}", text::digest([tree.as_str().as_bytes(), records].concat()))
}

fn split_at(separator: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(separator, bytes)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

impl Snapshots {
    pub(super) fn last_marks(&self, dir: &Path) -> Option<Marks> {
        Marks::parse(&fs::read(self.marks_file(dir)).ok()?)
    }

    /// They are only a shortcut, and older ones stay true, so a failure does no harm.
    pub(super) fn keep_marks(&self, dir: &Path, marks: &Marks) {
        let replace = || -> io::Result<()> {
            let mut draft = NamedTempFile::new_in(self.path.join("scratch"))?;
            marks.write(&mut draft)?;
            draft.persist(self.marks_file(dir))?;
            Ok(())
        };
        if let Err(error) = replace() {
            tracing::warn!("the marks of {} were not kept: {error}", dir.display());
        }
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
        let files = [(Path::new("a\nb/文件"), mark), (Path::new("fresh"), None)];
        let mut bytes = Vec::new();
        Marks::new(TreeId::new("1234"), files.into_iter()).write(&mut bytes).unwrap();

        let read = Marks::parse(&bytes).unwrap();
        assert_eq!((read.tree.as_str(), Vec::from_iter(read.files())), ("1234", files.to_vec()));
        for at in 0..bytes.len() {
            assert!(Marks::parse(&bytes[..at]).is_none());
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(Marks::parse(&damaged).is_none());
        }
    }
}
