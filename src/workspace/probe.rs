//! What is really at a path: no link is followed, and on a disk that ignores case, the name has to
//! be spelled as it is stored.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use super::git;
use crate::os;

pub const LARGEST_FILE: u64 = 16 << 20;

pub enum Found {
    Nothing,
    Link,
    /// A file of this size.
    File(u64),
    /// A nested repository or a submodule.
    Repository,
    /// A file that a snapshot cannot hold.
    Unfit(Unfit),
}

pub enum Unfit {
    Unreadable,
    TooLarge,
}

impl Unfit {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::TooLarge => "over 16 MiB",
        }
    }
}

/// Looks at paths relative to one directory. It reads each folder once, so use it for one pass.
pub struct Prober<'a> {
    dir: &'a Path,
    real_folders: HashSet<OsString>,
    listings: HashMap<OsString, HashSet<OsString>>,
}

impl<'a> Prober<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self { dir, real_folders: HashSet::new(), listings: HashMap::new() }
    }

    pub fn probe(&mut self, relative: &Path) -> Found {
        let meta = self.metadata(relative);
        self.classify(relative, &meta)
    }

    pub(super) fn classify(&self, relative: &Path, meta: &io::Result<Option<Metadata>>) -> Found {
        let path = self.dir.join(relative);
        match meta {
            // It may well be there, so it must not seem deleted.
            Err(_) => Found::Unfit(Unfit::Unreadable),
            Ok(None) => Found::Nothing,
            Ok(Some(meta)) if meta.is_symlink() => Found::Link,
            Ok(Some(meta)) if meta.is_dir() && git::is_repository(&path) => Found::Repository,
            Ok(Some(meta)) if !meta.is_file() => Found::Nothing,
            Ok(Some(meta)) if !os::file::is_readable(meta, || path.clone()) => {
                Found::Unfit(Unfit::Unreadable)
            }
            Ok(Some(meta)) if meta.len() > LARGEST_FILE => Found::Unfit(Unfit::TooLarge),
            Ok(Some(meta)) => Found::File(meta.len()),
        }
    }

    /// `None` if nothing has exactly this path.
    pub(super) fn metadata(&mut self, relative: &Path) -> io::Result<Option<Metadata>> {
        let (Some(folder), Some(name)) = (relative.parent(), relative.file_name()) else {
            return self.dir.metadata().map(Some);
        };
        if !self.is_real_folder(folder)? {
            return Ok(None);
        }
        match self.dir.join(relative).symlink_metadata() {
            Ok(_) if self.other_case(folder, name).is_some() => Ok(None),
            Ok(meta) => Ok(Some(meta)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn is_real_folder(&mut self, folder: &Path) -> io::Result<bool> {
        if self.real_folders.contains(folder.as_os_str()) {
            return Ok(true);
        }
        let is_real = self.metadata(folder)?.is_some_and(|meta| meta.is_dir());
        if is_real {
            self.real_folders.insert(folder.into());
        }
        Ok(is_real)
    }

    /// The stored spelling of whatever the system finds at this path.
    pub(super) fn stored_path(&mut self, relative: &Path) -> Option<PathBuf> {
        let mut stored = PathBuf::new();
        for name in relative {
            if !self.is_real_folder(&stored).ok()? {
                return None;
            }
            self.dir.join(&stored).join(name).symlink_metadata().ok()?;
            let other = self.other_case(&stored, name);
            stored.push(other.as_deref().unwrap_or(name));
        }
        Some(stored)
    }

    /// The names in a folder. One that cannot be listed has none.
    pub(super) fn names(&mut self, folder: &Path) -> &HashSet<OsString> {
        if !self.listings.contains_key(folder.as_os_str()) {
            let entries = fs::read_dir(self.dir.join(folder)).into_iter().flatten().flatten();
            self.listings.insert(folder.into(), entries.map(|entry| entry.file_name()).collect());
        }
        &self.listings[folder.as_os_str()]
    }

    /// A name that is stored in another Unicode form counts as exact, as it does for git on macOS.
    fn other_case(&mut self, folder: &Path, name: &OsStr) -> Option<OsString> {
        let names = self.names(folder);
        if names.contains(name) {
            return None;
        }
        let fold = |name: &OsStr| name.to_string_lossy().to_lowercase();
        let wanted = fold(name);
        names.iter().find(|other| fold(other) == wanted).cloned()
    }
}
