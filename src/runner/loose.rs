//! Ignored files on their way over the link. No parcel holds them, so they never become git
//! objects.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{
    error::{Code, IoContext, Result},
    os::{self, file::Mode},
    workspace::is_plain_path,
};

/// The most that comes back from a runner at once.
pub const MOST_FILES: usize = 20_000;
pub const MOST_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct LooseFile {
    /// From the top of the worktree.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    body: Body,
}

#[derive(Serialize, Deserialize)]
enum Body {
    File {
        size: u64,
        mode: Mode,
    },
    Link {
        #[serde(with = "any_path")]
        target: PathBuf,
    },
}

/// Serde takes a path for text, but it need not be UTF-8.
mod any_path {
    use std::{
        ffi::OsString,
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

impl LooseFile {
    /// `None` if there is neither a file nor a link at this `path` from `root`.
    pub fn at(root: &Path, path: PathBuf) -> Option<Self> {
        let meta = root.join(&path).symlink_metadata().ok()?;
        let body = match fs::read_link(root.join(&path)) {
            Ok(target) => Body::Link { target },
            Err(_) if meta.is_file() => Body::File { size: meta.len(), mode: Mode::of(&meta) },
            Err(_) => return None,
        };
        Some(Self { path, body })
    }

    fn size(&self) -> Option<u64> {
        match self.body {
            Body::File { size, .. } => Some(size),
            Body::Link { .. } => None,
        }
    }
}

pub fn are_within_limits<'a>(files: impl Iterator<Item = &'a LooseFile>) -> bool {
    let sizes = Vec::from_iter(files.map(|file| file.size().unwrap_or(0)));
    sizes.len() <= MOST_FILES && sizes.into_iter().fold(0, u64::saturating_add) <= MOST_BYTES
}

/// What is to be sent after the message that lists the `files`, which are under `root`.
pub fn contents(root: &Path, files: &[LooseFile]) -> Vec<(PathBuf, u64)> {
    files.iter().filter_map(|file| Some((root.join(&file.path), file.size()?))).collect()
}

/// The files that a message has listed, each under a number in a folder of their own.
pub struct Arrivals {
    files: Vec<LooseFile>,
    folder: TempDir,
}

impl Arrivals {
    /// Nothing about the `files` is trusted. Their folder is made in `parent`.
    pub fn expect(files: Vec<LooseFile>, parent: &Path) -> Result<Self> {
        if !files.iter().all(|file| is_plain_path(&file.path)) {
            let message = "an ignored file lies outside the worktree";
            return Err(Code::Unavailable.error(message, "Look at it on the runner."));
        }
        Ok(Self { files, folder: tempfile::tempdir_in(parent).cannot("write to", parent)? })
    }

    /// Where the contents that follow the message go, with their sizes.
    pub fn places(&self) -> Vec<(PathBuf, u64)> {
        self.numbered().filter_map(|(file, place)| Some((place, file.size()?))).collect()
    }

    /// Once those have been written: each file's path, and where it now is.
    pub fn finish(&self) -> Result<Vec<(&Path, PathBuf)>> {
        for (file, place) in self.numbered() {
            match &file.body {
                Body::File { mode, .. } if mode.is_privileged() => Ok(()),
                Body::File { mode, .. } => mode.apply_to(&place),
                Body::Link { target } => os::file::link(target, &place),
            }
            .cannot("write", &place)?;
        }
        Ok(self.numbered().map(|(file, place)| (&*file.path, place)).collect())
    }

    fn numbered(&self) -> impl Iterator<Item = (&LooseFile, PathBuf)> {
        let places = (0..).map(|number: usize| self.folder.path().join(number.to_string()));
        self.files.iter().zip(places)
    }
}
