//! What lay around the recorded files when a round began, and what a revert therefore has to spare.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Found, Prober, Snapshots, Taken, manifest::by_path};
use crate::{domain::evidence::Candidate, error::Result, id::ManifestId, text};

/// Ignored files up to this size and number are known by their digests. Settings and keys are
/// small.
const LARGEST_IGNORED: u64 = 256 << 10;
const MOST_IGNORED: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct Surroundings {
    /// The folders that held no recorded file.
    bare_folders: Vec<OsString>,
    /// Ignored files and folders, and a digest for some of the files.
    #[serde(with = "by_path")]
    ignored: BTreeMap<PathBuf, Option<String>>,
}

impl Snapshots {
    /// A snapshot has just been `taken` of `dir`. It is the first of its line if `is_first`.
    pub fn survey(&self, dir: &Path, taken: &Taken, is_first: bool) -> Result<ManifestId> {
        let mut unseen = self.unseen(&taken.snapshot)?;
        if !is_first {
            unseen.extend_from_slice(&taken.ignored);
            unseen.retain(|path| dir.join(path).symlink_metadata().is_ok());
        }
        // The shallowest first: `.env` matters more than a compiler's output.
        unseen.sort_by_key(|path| path.components().count());
        let mut ignored = BTreeMap::new();
        for (index, path) in unseen.into_iter().enumerate() {
            let digest = if index < MOST_IGNORED { small_digest(&dir.join(&path)) } else { None };
            ignored.insert(path, digest);
        }
        self.keep(&Surroundings { bare_folders: taken.bare_folders.clone(), ignored })
    }

    pub fn surroundings(&self, id: Option<&ManifestId>) -> Result<Surroundings> {
        self.recall(id)
    }

    /// The files of a round's `work` that hold content from before the round which no snapshot has,
    /// such as an ignored file that was moved or copied. `dir` may have its only copy.
    pub fn moved_in(
        &self,
        dir: &Path,
        work: &Candidate,
        surroundings: &Surroundings,
        began: Timestamp,
    ) -> Result<Vec<PathBuf>> {
        let began = UNIX_EPOCH + began.as_duration().unsigned_abs();
        let recorded: HashSet<String> =
            self.versions(&work.base.tree)?.into_values().map(|version| version.id).collect();
        let mut arrivals: Vec<(PathBuf, bool)> = Vec::new();
        for change in self.changes(&work.base.tree, &work.work.tree)? {
            let is_unknown = change.new.as_ref().is_some_and(|new| !recorded.contains(&new.id));
            if is_unknown && !change.is_rename() {
                arrivals.push((change.path().into(), change.old.is_none()));
            }
        }
        let large = self.unrecorded_changes(&work.base, &work.work)?;
        arrivals.extend(large.into_iter().map(|path| (path, false)));

        let has_lost_some = !surroundings.vanished(dir).is_empty();
        let overwritten = surroundings.overwritten_digests(dir);
        arrivals.retain(|(path, is_new)| {
            let path = dir.join(path);
            let Ok(meta) = path.symlink_metadata() else { return false };
            let is_unedited = meta.modified().is_ok_and(|time| time < began);
            // Not every disk knows when a file was made.
            let is_older = meta.created().map_or(is_unedited, |time| time < began);
            (is_older && (is_unedited || (*is_new && has_lost_some)))
                || small_digest(&path).is_some_and(|digest| overwritten.contains(&digest))
        });
        // A later round may have put a recorded file in such a place.
        self.without_recorded(dir, arrivals.into_iter().map(|(path, _)| path).collect(), &recorded)
    }

    fn without_recorded(
        &self,
        dir: &Path,
        paths: Vec<PathBuf>,
        recorded: &HashSet<String>,
    ) -> Result<Vec<PathBuf>> {
        let mut prober = Prober::new(dir);
        let is_small_file = |path: &PathBuf| matches!(prober.probe(path), Found::File(_));
        let (files, mut unknown): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_small_file);
        for batch in files.chunks(100) {
            let mut args = ["hash-object", "--no-filters", "--"].map(PathBuf::from).to_vec();
            args.extend(batch.iter().map(|file| dir.join(file)));
            for (file, id) in batch.iter().zip(self.git().line(&args)?.lines()) {
                if !recorded.contains(id) {
                    unknown.push(file.clone());
                }
            }
        }
        Ok(unknown)
    }
}

impl Surroundings {
    pub fn bare_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.bare_folders.iter().map(PathBuf::from)
    }

    /// The ignored files and folders that `dir` no longer has.
    pub fn vanished(&self, dir: &Path) -> Vec<&Path> {
        let paths = self.ignored.keys().map(PathBuf::as_path);
        paths.filter(|path| dir.join(path).symlink_metadata().is_err()).collect()
    }

    /// The ignored files that now hold something else, as far as their digests show.
    fn overwritten(&self, dir: &Path) -> Vec<&Path> {
        let mut paths = Vec::new();
        for (path, digest) in &self.ignored {
            if digest.is_some() && *digest != small_digest(&dir.join(path)) {
                paths.push(path.as_path());
            }
        }
        paths
    }

    fn overwritten_digests(&self, dir: &Path) -> HashSet<&String> {
        self.overwritten(dir).into_iter().flat_map(|path| &self.ignored[path]).collect()
    }
}

/// `None` unless it is a small file with something in it.
fn small_digest(path: &Path) -> Option<String> {
    let meta = path.symlink_metadata().ok()?;
    if !meta.is_file() || !(1..=LARGEST_IGNORED).contains(&meta.len()) {
        return None;
    }
    fs::read(path).ok().map(text::digest)
}
