//! Edits many files, all or nothing. The old contents are safe on disk before the first is touched.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Found, Prober};
use crate::{os, text};

const DRAFT: &str = ".workbuddy-mcp-draft";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip)]
    pub(super) bytes: Vec<u8>,
    pub(super) executable: bool,
    pub(super) is_link: bool,
}

impl Content {
    pub(super) fn of_mode(mode: &str, bytes: Vec<u8>) -> Self {
        Self { bytes, executable: mode == "100755", is_link: mode == "120000" }
    }

    /// `None` if there is no file, or it could only be reached through a link.
    pub(super) fn read(dir: &Path, relative: &Path) -> io::Result<Option<Self>> {
        let path = dir.join(relative);
        Ok(match Prober::new(dir).probe(relative) {
            Found::Link => {
                let bytes = fs::read_link(path)?.into_os_string().into_encoded_bytes();
                Some(Self { bytes, executable: false, is_link: true })
            }
            Found::File(_) | Found::Unfit(_) if !path.is_dir() => {
                let executable = os::file::owner_may_run(&path.metadata()?);
                Some(Self { bytes: fs::read(path)?, executable, is_link: false })
            }
            _ => None,
        })
    }
}

fn fingerprint(content: Option<&Content>) -> Option<String> {
    content.map(|content| {
        format!("{} {} {}", text::digest(&content.bytes), content.executable, content.is_link)
    })
}

pub struct Edit {
    pub path: PathBuf,
    pub(super) old: Option<Content>,
    pub(super) new: Option<Content>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: OsString,
    /// Its bytes are at this place in the backup.
    old: Option<(Content, Range<usize>)>,
    /// The fingerprint of what we write.
    new: Option<String>,
}

/// Writes the edits with no way back, for a directory that is ours to lose.
pub fn write_all(dir: &Path, edits: &[Edit]) -> io::Result<()> {
    // Removals first, to clear the way for a file that replaces a folder or the reverse.
    let (removals, writes): (Vec<&Edit>, Vec<&Edit>) =
        edits.iter().partition(|edit| edit.new.is_none());
    for edit in removals.into_iter().chain(writes) {
        if Content::read(dir, &edit.path)? != edit.old {
            return Err(io::Error::other(format!("{} was edited meanwhile", edit.path.display())));
        }
        put(dir, &edit.path, edit.new.as_ref())?;
    }
    Ok(())
}

/// Writes the edits so that [`roll_back`] can undo them, wherever this fails or is killed.
pub fn write_undoably(dir: &Path, edits: &[Edit], journal: &Path) -> io::Result<()> {
    let (mut backup, mut entries) = (Vec::new(), Vec::new());
    for edit in edits {
        let mut old = None;
        if let Some(content) = &edit.old {
            let start = backup.len();
            backup.extend(&content.bytes);
            old = Some((content.clone(), start..backup.len()));
        }
        entries.push(Entry {
            path: edit.path.clone().into(),
            old,
            new: fingerprint(edit.new.as_ref()),
        });
    }
    os::file::replace(&journal.join("backup"), &backup)?;
    os::file::replace(&journal.join("entries"), &serde_json::to_vec(&entries)?)?;
    File::open(journal)?.sync_all()?;
    write_all(dir, edits)
}

pub fn is_open(journal: &Path) -> bool {
    journal.join("entries").exists()
}

/// Restores each file that is still as we wrote it. One that someone has edited since is theirs.
pub fn roll_back(dir: &Path, journal: &Path) -> io::Result<()> {
    let Ok(entries) = fs::read(journal.join("entries")) else { return Ok(()) };
    let mut entries: Vec<Entry> = serde_json::from_slice(&entries)?;
    let backup = fs::read(journal.join("backup"))?;
    // Removals first, as in `write_all`.
    entries.sort_by_key(|entry| entry.old.is_some());
    for Entry { path, old, new } in entries {
        let path = PathBuf::from(path);
        if fs::remove_file(dir.join(&path).with_file_name(DRAFT)).is_ok() {
            remove_empty_parents(dir, &path);
        }
        if fingerprint(Content::read(dir, &path)?.as_ref()) == new {
            let old = old.map(|(old, place)| Content {
                bytes: backup.get(place).unwrap_or_default().into(),
                ..old
            });
            put(dir, &path, old.as_ref())?;
        }
    }
    fs::remove_file(journal.join("entries"))
}

fn put(dir: &Path, relative: &Path, content: Option<&Content>) -> io::Result<()> {
    let path = dir.join(relative);
    let Some(content) = content else {
        fs::remove_file(path)?;
        remove_empty_parents(dir, relative);
        return Ok(());
    };
    let draft = path.with_file_name(DRAFT);
    fs::create_dir_all(path.parent().unwrap_or(dir))?;
    if content.is_link {
        os::file::link(&os::path_from_bytes(&content.bytes), &draft)?;
    } else {
        let mut file = File::create_new(&draft)?;
        // A private file stays private.
        let template = match path.symlink_metadata() {
            Ok(existing) if existing.is_file() => existing,
            _ => file.metadata()?,
        };
        file.set_permissions(os::file::permissions_like(&template, content.executable))?;
        file.write_all(&content.bytes)?;
        file.sync_data()?;
    }
    let _ = fs::remove_dir(&path);
    fs::rename(draft, path)
}

fn remove_empty_parents(dir: &Path, relative: &Path) {
    for folder in relative.ancestors().skip(1) {
        if folder.as_os_str().is_empty() || fs::remove_dir(dir.join(folder)).is_err() {
            break;
        }
    }
}
