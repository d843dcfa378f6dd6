//! A file's content, and the edits that replace one content with another.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Prober, folders::FolderEdits, probe::LARGEST_FILE};
use crate::{
    error::{IoContext, Result},
    os::{self, file::Mode},
    text,
};

/// Two are equal if git would see no change.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Content {
    pub digest: String,
    pub executable: bool,
    pub is_link: bool,
    /// Absent for whatever a new file gets.
    pub mode: Option<Mode>,
    #[serde(skip)]
    pub body: Body,
}

#[derive(Clone, Default)]
pub(super) enum Body {
    Bytes(Arc<[u8]>),
    /// Too large for memory, and so still in this file.
    File(PathBuf),
    /// It can be recognised, but not written.
    #[default]
    Missing,
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        (&self.digest, self.executable, self.is_link)
            == (&other.digest, other.executable, other.is_link)
    }
}

impl Content {
    /// An ordinary file.
    pub fn new(bytes: Vec<u8>) -> Self {
        let (digest, body) = (text::digest(&bytes), Body::Bytes(bytes.into()));
        Self { digest, executable: false, is_link: false, mode: None, body }
    }

    /// `None` if it is neither a file nor a link.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let meta = path.symlink_metadata()?;
        if meta.is_symlink() {
            let target = fs::read_link(path)?.into_os_string().into_encoded_bytes();
            return Ok(Some(Self { is_link: true, ..Self::new(target) }));
        }
        if !meta.is_file() {
            return Ok(None);
        }
        let plain = if meta.len() <= LARGEST_FILE {
            Self::new(fs::read(path)?)
        } else {
            let digest = text::digest_stream(File::open(path)?)?;
            Self { digest, body: Body::File(path.into()), ..Self::new(Vec::new()) }
        };
        let mode = Mode::of(&meta);
        Ok(Some(Self { executable: mode.is_executable(), mode: Some(mode), ..plain }))
    }

    /// `None` unless the prober's directory, `dir`, has a file or a link at exactly this path.
    pub fn find(prober: &mut Prober, dir: &Path, relative: &Path) -> Result<Option<Self>> {
        let path = dir.join(relative);
        match prober.metadata(relative).cannot("read", &path)? {
            Some(_) => Self::read(&path).cannot("read", &path),
            None => Ok(None),
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Bytes(bytes) => Some(bytes),
            Body::File(_) | Body::Missing => None,
        }
    }

    /// Creates a file or a link that holds it, safely on disk.
    pub fn write_new(&self, path: &Path) -> io::Result<()> {
        if let Some(target) = self.bytes()
            && self.is_link
        {
            return os::file::link(&os::path_from_bytes(target), path);
        }
        let mut file = File::create_new(path)?;
        let mode = self.mode.unwrap_or(Mode::of(&file.metadata()?));
        mode.with_executable(self.executable).apply_to(path)?;
        match &self.body {
            Body::Bytes(bytes) => file.write_all(bytes)?,
            Body::File(source) => {
                io::copy(&mut File::open(source)?, &mut file)?;
                if text::digest_stream(File::open(path)?)? != self.digest {
                    let message = format!("{} was edited meanwhile", source.display());
                    return Err(io::Error::other(message));
                }
            }
            Body::Missing => return Err(io::Error::other("there is no copy of its content")),
        }
        file.sync_data()
    }
}

/// What a path holds now, and what it is to hold.
#[derive(Clone)]
pub(super) struct Edit {
    pub old: Option<Content>,
    pub new: Option<Content>,
}

/// All that has to happen in one directory. Paths are relative to it.
pub struct Edits {
    pub(super) dir: PathBuf,
    pub(super) files: BTreeMap<PathBuf, Edit>,
    pub(super) folders: FolderEdits,
}

impl Edits {
    pub fn written(&self) -> Vec<&Path> {
        self.paths_where(|edit| edit.new.is_some())
    }

    pub fn removed(&self) -> Vec<&Path> {
        self.paths_where(|edit| edit.new.is_none())
    }

    fn paths_where(&self, is_wanted: fn(&Edit) -> bool) -> Vec<&Path> {
        let wanted = self.files.iter().filter(|(_, edit)| is_wanted(edit));
        wanted.map(|(path, _)| path.as_path()).collect()
    }
}
