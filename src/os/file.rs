//! Files where the platform shows through: permissions, links and atomic replacement.

use std::{
    fs::{self, File, Metadata, Permissions},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    num::NonZeroU64,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use nix::{
    errno::Errno,
    unistd::{AccessFlags, access},
};
use serde::{Deserialize, Serialize};

/// Writes a file so that a reader, or a crash, sees all of it or none.
///
/// Keeps the permissions of the file that it replaces, and makes missing folders.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

/// The permissions of a folder that only its owner may enter.
pub fn private() -> Permissions {
    Permissions::from_mode(0o700)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(private().mode()).create(path)
}

/// Fails if the path exists, as it may then be someone else's.
pub fn create_new_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(private().mode()).create(path)
}

pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    symlink(target, path)
}

/// Opens the file only if its mode leaves any doubt.
pub fn is_readable(meta: &Metadata, path: impl FnOnce() -> PathBuf) -> bool {
    meta.permissions().mode() & 0o444 == 0o444 || File::open(path()).is_ok()
}

/// Whether this folder's permissions keep us from listing it.
pub fn is_barred(folder: &Path) -> bool {
    access(folder, AccessFlags::R_OK | AccessFlags::X_OK) == Err(Errno::EACCES)
}

/// Changes whenever the file's content does, even if its modification time is set back.
pub fn change_mark(meta: &Metadata) -> String {
    format!("{} {} {:?}", meta.ino(), meta.len(), times(meta))
}

fn times(meta: &Metadata) -> [i64; 4] {
    [meta.mtime(), meta.mtime_nsec(), meta.ctime(), meta.ctime_nsec()]
}

/// A [`change_mark`] that is cheap enough for every file of a project. Another build may work it
/// out differently, so it suits only what can be lost, such as a cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark(NonZeroU64);

impl Mark {
    /// `None` if the file changed so shortly before `now` that another write could be given the
    /// same time. Some disks count only seconds, or pairs of them.
    pub fn if_settled(meta: &Metadata, now: Timestamp) -> Option<Self> {
        let tick = if meta.ctime_nsec() == 0 { 2100 } else { 100 };
        if now.duration_since(changed_at(meta)) < SignedDuration::from_millis(tick) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        (meta.ino(), meta.len(), meta.mode(), times(meta)).hash(&mut hasher);
        NonZeroU64::new(hasher.finish()).map(Self)
    }

    pub fn to_bytes(mark: Option<Self>) -> [u8; 8] {
        mark.map_or(0, |mark| mark.0.get()).to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Option<Self> {
        NonZeroU64::new(u64::from_le_bytes(bytes)).map(Self)
    }
}

/// When it was last written, moved or linked. Unlike the modification time, no program can set it.
pub fn changed_at(meta: &Metadata) -> Timestamp {
    timestamp(meta.ctime(), meta.ctime_nsec())
}

/// Not every file system knows.
pub fn made_at(meta: &Metadata) -> Option<Timestamp> {
    let since_1970 = meta.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Timestamp::from_nanosecond(since_1970.as_nanos().cast_signed()).ok()
}

fn timestamp(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds as i32).unwrap_or(Timestamp::MAX)
}

/// When its content was last written. A new hard link elsewhere, as package managers make to their
/// stores, moves the time that no program can set.
pub fn written_at(meta: &Metadata) -> Timestamp {
    if meta.nlink() > 1 { timestamp(meta.mtime(), meta.mtime_nsec()) } else { changed_at(meta) }
}

/// Copies a file, a link or a whole folder to a path that does not exist. No link is followed.
pub fn copy_tree(source: &Path, target: &Path) -> io::Result<()> {
    let meta = source.symlink_metadata()?;
    if meta.is_symlink() {
        link(&fs::read_link(source)?, target)?;
    } else if meta.is_file() {
        fs::copy(source, target)?;
    } else if meta.is_dir() {
        fs::create_dir(target)?;
        for entry in fs::read_dir(source)? {
            let name = entry?.file_name();
            copy_tree(&source.join(&name), &target.join(&name))?;
        }
    }
    Ok(())
}

/// Removes a folder, if it is there, with any read-only folders in it. No link is followed.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock_tree(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

fn unlock_tree(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, private())?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            unlock_tree(&entry.path())?;
        }
    }
    Ok(())
}

/// The permission bits of a file or a folder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mode(u32);

impl Mode {
    pub fn of(meta: &Metadata) -> Self {
        Self(meta.permissions().mode() & 0o7777)
    }

    /// Whether a usual umask gives it to a new file or folder.
    pub fn is_ordinary(self) -> bool {
        [0o644, 0o664, 0o755, 0o775].contains(&self.0)
    }

    /// The one bit that git records.
    pub fn is_executable(self) -> bool {
        self.0 & 0o100 != 0
    }

    /// If that has to change, whoever may read the file may run it, or else nobody may.
    pub fn with_executable(self, executable: bool) -> Self {
        if executable == self.is_executable() {
            self
        } else if executable {
            Self(self.0 | 0o100 | (self.0 & 0o444) >> 2)
        } else {
            Self(self.0 & !0o111)
        }
    }

    /// Whether it would let a program run as its file's owner or group.
    pub fn is_privileged(self) -> bool {
        self.0 > 0o777
    }

    /// For a folder whose owner has to add or remove entries.
    pub fn unlocked(self) -> Self {
        Self(self.0 | 0o700)
    }

    /// Changes nothing that is already so, since only the owner may try.
    pub fn apply_to(self, path: &Path) -> io::Result<()> {
        if Self::of(&path.metadata()?) == self {
            return Ok(());
        }
        fs::set_permissions(path, Permissions::from_mode(self.0))
    }
}
