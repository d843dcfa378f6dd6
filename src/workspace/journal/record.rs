//! A journal on disk: a record of the edits, and a backup with their contents.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    ops::Range,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{Journal, Stage};
use crate::{
    error::{IoContext, Result},
    os,
    workspace::{
        content::{Body, Content, Edit, Edits},
        folders::FolderEdits,
        manifest::by_path,
    },
};

/// It is written last, and removed once a rollback is complete.
const RECORD: &str = "record";
const RECORD_OF_0_1: &str = "entries";
const BACKUP: &str = "backup";

#[derive(Serialize, Deserialize)]
struct Record {
    dir: OsString,
    stage: OsString,
    #[serde(with = "by_path")]
    files: BTreeMap<PathBuf, SavedEdit>,
    folders: FolderEdits,
}

#[derive(Serialize, Deserialize)]
struct SavedEdit {
    old: Option<Saved>,
    new: Option<Saved>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    content: Content,
    /// Where the backup has it. A large one that is to be lost has a file of its own instead.
    place: Option<Range<usize>>,
}

impl Journal {
    /// Whether it has edits that have not been rolled back.
    pub fn has_edits(&self) -> bool {
        [RECORD, RECORD_OF_0_1].iter().any(|name| self.folder.join(name).exists())
    }

    /// The directory that was edited.
    pub fn dir(&self) -> Result<PathBuf> {
        Ok(self.record()?.map_or(self.fallback_dir.clone(), |record| record.dir.into()))
    }

    pub(in crate::workspace) fn edits(&self) -> Result<Edits> {
        self.load().map(|(edits, _)| edits)
    }

    /// The copy of a large file that it overwrote or removed.
    pub(in crate::workspace) fn kept_copy(&self, content: &Content) -> Option<Content> {
        Content::read(&self.large_file(content)).ok()?
    }

    pub(super) fn save(&self, edits: &Edits, stage: &Stage) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut backup = File::create(self.folder.join(BACKUP))?;
        let mut size = 0;
        let mut save = |content: &Content| -> io::Result<Saved> {
            let mut place = None;
            if let Some(bytes) = content.bytes() {
                backup.write_all(bytes)?;
                place = Some(size..size + bytes.len());
                size += bytes.len();
            }
            Ok(Saved { content: content.clone(), place })
        };
        let mut files = BTreeMap::new();
        for (path, Edit { old, new }) in &edits.files {
            if let Some(large) = old.as_ref().filter(|old| old.bytes().is_none())
                && !self.large_file(large).exists()
            {
                large.write_new(&self.large_file(large))?;
            }
            let old = old.as_ref().map(&mut save).transpose()?;
            let new = new.as_ref().map(&mut save).transpose()?;
            files.insert(path.clone(), SavedEdit { old, new });
        }
        backup.sync_data()?;
        let (dir, stage) = (edits.dir.clone().into(), stage.0.clone().into());
        let record = Record { dir, stage, files, folders: edits.folders.clone() };
        os::file::replace(&self.folder.join(RECORD), &serde_json::to_vec(&record)?)?;
        File::open(&self.folder)?.sync_all()
    }

    /// A journal of 0.1.0 has no stage.
    pub(super) fn load(&self) -> Result<(Edits, Option<Stage>)> {
        let path = self.folder.join(BACKUP);
        let backup = fs::read(&path).cannot("read", &path)?;
        let Some(record) = self.record()? else { return Ok((self.load_0_1(&backup)?, None)) };
        let restore = |Saved { content, place }| {
            let large = self.large_file(&content);
            let body = match place.and_then(|place| backup.get(place)) {
                Some(bytes) => Body::Bytes(bytes.into()),
                None if large.exists() => Body::File(large),
                None => Body::Missing,
            };
            Content { body, ..content }
        };
        let mut files = BTreeMap::new();
        for (path, SavedEdit { old, new }) in record.files {
            files.insert(path, Edit { old: old.map(restore), new: new.map(restore) });
        }
        let edits = Edits { dir: record.dir.into(), files, folders: record.folders };
        Ok((edits, Some(Stage(record.stage.into()))))
    }

    /// Marks the journal as rolled back. Its backup stays until `gc`.
    pub(super) fn close(&self) -> Result<()> {
        for path in [RECORD, RECORD_OF_0_1].map(|name| self.folder.join(name)) {
            if path.exists() {
                fs::remove_file(&path).cannot("remove", &path)?;
            }
        }
        Ok(())
    }

    fn record(&self) -> Result<Option<Record>> {
        let path = self.folder.join(RECORD);
        if !path.exists() {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)?))
    }

    fn large_file(&self, content: &Content) -> PathBuf {
        self.folder.join(&content.digest)
    }

    /// 0.1.0 kept the old contents, and of each new one "DIGEST EXECUTABLE IS_LINK".
    fn load_0_1(&self, backup: &[u8]) -> Result<Edits> {
        #[derive(Deserialize)]
        struct Kind {
            executable: bool,
            is_link: bool,
        }
        #[derive(Deserialize)]
        struct Entry {
            path: OsString,
            old: Option<(Kind, Range<usize>)>,
            new: Option<String>,
        }

        let path = self.folder.join(RECORD_OF_0_1);
        let entries: Vec<Entry> = serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)?;
        let mut files = BTreeMap::new();
        for entry in entries {
            let old = entry.old.map(|(Kind { executable, is_link }, place)| {
                let bytes = backup.get(place).unwrap_or_default();
                Content { executable, is_link, ..Content::new(bytes.into()) }
            });
            let new = entry.new.map(|fingerprint| {
                let fields: Vec<&str> = fingerprint.split(' ').collect();
                let is_set = |index: usize| fields.get(index) == Some(&"true");
                let (digest, executable, is_link) = (fields[0].into(), is_set(1), is_set(2));
                Content { digest, executable, is_link, mode: None, body: Body::Missing }
            });
            files.insert(entry.path.into(), Edit { old, new });
        }
        Ok(Edits { dir: self.fallback_dir.clone(), files, folders: FolderEdits::default() })
    }
}
