//! Knows ignored files again by their content, without keeping it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Snapshots,
    manifest::{Stamp, by_path},
};
use crate::{error::Result, id::ManifestId, os::file::Mode, text};

/// Beyond this, a file counts as changed as soon as it has been written to.
const READING_BUDGET: u64 = 1 << 30;

/// Paths are from the folder that is given with them.
#[derive(Default, Serialize, Deserialize)]
pub struct Watched {
    #[serde(with = "by_path")]
    files: BTreeMap<PathBuf, Stamp>,
}

impl Watched {
    /// Takes these files, as they now are, for what they should be.
    pub fn accept(&mut self, root: &Path, paths: Vec<PathBuf>) {
        let mut budget = READING_BUDGET;
        for path in paths {
            match stamp(&root.join(&path), &mut budget) {
                Some(stamp) => self.files.insert(path, stamp),
                None => self.files.remove(&path),
            };
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// Those that differ or are gone, and those of the `present` files that are new.
    pub fn changed(&self, root: &Path, present: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut changed: BTreeSet<PathBuf> =
            present.into_iter().filter(|path| !self.has(path)).collect();
        let mut budget = READING_BUDGET;
        for (path, was) in &self.files {
            let file = root.join(path);
            if Stamp::mark_of(file.symlink_metadata().ok().as_ref()) != was.mark
                && !stamp(&file, &mut budget).is_some_and(|now| now.is_same_file(was))
            {
                changed.insert(path.clone());
            }
        }
        changed.into_iter().collect()
    }
}

fn stamp(path: &Path, budget: &mut u64) -> Option<Stamp> {
    let meta = path.symlink_metadata().ok()?;
    let mut digest = None;
    if meta.is_symlink() {
        digest = fs::read_link(path).ok().map(|to| text::digest(to.as_os_str().as_encoded_bytes()));
    } else if meta.is_file() && meta.len() <= *budget {
        *budget -= meta.len();
        digest = File::open(path).and_then(text::digest_stream).ok();
    }
    let (mark, executable) = (Stamp::mark_of(Some(&meta)), Mode::of(&meta).is_executable());
    Some(Stamp { mark, digest, executable, was_ignored: true })
}

impl Snapshots {
    pub fn keep_watched(&self, watched: &Watched) -> Result<ManifestId> {
        self.keep(watched)
    }

    pub fn watched(&self, id: &ManifestId) -> Result<Watched> {
        self.recall(Some(id))
    }
}
