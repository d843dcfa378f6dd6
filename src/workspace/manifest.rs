//! What a snapshot knows beyond its tree: permissions, and the files that a tree cannot hold.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Snapshots, submodule::Nested};
use crate::{
    domain::evidence::{Candidate, Snapshot},
    error::{IoContext, Result},
    id::ManifestId,
    os::{self, file::Mode},
    text,
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(with = "by_path")]
    pub stamps: BTreeMap<PathBuf, Stamp>,
    /// Of the files and folders whose permissions are not ordinary.
    #[serde(with = "by_path")]
    pub modes: BTreeMap<PathBuf, Mode>,
    /// The outermost repositories inside the directory.
    #[serde(with = "by_path")]
    pub repositories: BTreeMap<PathBuf, Nested>,
}

/// Enough of a file to tell whether it has changed, and to know it again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub mark: String,
    /// Absent if the file is unreadable, or would have taken too long to read.
    pub digest: Option<String>,
    pub executable: bool,
    /// It was there from the start, and came into sight when the ignore rules changed.
    pub was_ignored: bool,
}

impl Stamp {
    pub fn mark_of(meta: Option<&Metadata>) -> String {
        meta.map_or("out of reach".into(), os::file::change_mark)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        match (&self.digest, &other.digest) {
            (Some(ours), Some(theirs)) => ours == theirs && self.executable == other.executable,
            _ => self.mark == other.mark,
        }
    }
}

impl Manifest {
    /// The files outside the trees that were added, edited or removed on the way to `later`.
    pub fn changed_in(&self, later: &Self) -> Vec<PathBuf> {
        let mut paths: Vec<&PathBuf> = self.stamps.keys().chain(later.stamps.keys()).collect();
        paths.sort();
        paths.dedup();
        paths.retain(|path| match (self.stamps.get(*path), later.stamps.get(*path)) {
            (Some(old), Some(new)) => !old.is_same_file(new),
            _ => true,
        });
        paths.into_iter().cloned().collect()
    }
}

impl Snapshots {
    /// The files that differ, but that the trees do not show.
    pub fn unrecorded_changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<PathBuf>> {
        // 0.1.0 kept no manifest. Against an empty one, every large file would seem new.
        if from.manifest == to.manifest || from.manifest.is_none() {
            return Ok(Vec::new());
        }
        Ok(self.manifest(from)?.changed_in(&self.manifest(to)?))
    }

    /// Those of them that `from` did not have at all.
    pub fn unrecorded_additions(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<PathBuf>> {
        let mut paths = self.unrecorded_changes(from, to)?;
        if !paths.is_empty() {
            let (stamps, versions) = (self.manifest(from)?.stamps, self.versions(&from.tree)?);
            paths.retain(|path| !stamps.contains_key(path) && !versions.contains_key(path));
        }
        Ok(paths)
    }

    /// The files that only came into sight in the course of some work, as the ignore rules changed.
    pub fn unignored_additions(&self, work: &Candidate) -> Result<Vec<PathBuf>> {
        let mut paths = self.unrecorded_additions(&work.base, &work.work)?;
        if !paths.is_empty() {
            let stamps = self.manifest(&work.work)?.stamps;
            paths.retain(|path| stamps.get(path).is_some_and(|stamp| stamp.was_ignored));
        }
        Ok(paths)
    }

    /// The files that it watches, but that its tree does not hold.
    pub fn unrecorded_files(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        Ok(self.manifest(snapshot)?.stamps.into_keys().collect())
    }

    /// Every path that the candidate writes or removes.
    pub fn paths_of(&self, candidate: &Candidate) -> Result<Vec<PathBuf>> {
        let changes = self.uncounted_changes(&candidate.base.tree, &candidate.work.tree)?;
        let mut paths = self.unrecorded_changes(&candidate.base, &candidate.work)?;
        paths.extend(changes.iter().flat_map(|change| change.paths()).map(Path::to_owned));
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// The snapshot as if it had no file outside its tree for which `is_unwanted` holds.
    pub fn without_stamps(
        &self,
        snapshot: Snapshot,
        is_unwanted: impl Fn(&Path) -> bool,
    ) -> Result<Snapshot> {
        self.filter_stamps(snapshot, |path, _| !is_unwanted(path))
    }

    /// The snapshot without the files that only came into sight, and that nobody made.
    pub fn without_unignored(&self, snapshot: Snapshot) -> Result<Snapshot> {
        self.filter_stamps(snapshot, |_, stamp| !stamp.was_ignored)
    }

    fn filter_stamps(
        &self,
        snapshot: Snapshot,
        is_wanted: impl Fn(&Path, &Stamp) -> bool,
    ) -> Result<Snapshot> {
        let mut manifest = self.manifest(&snapshot)?;
        let count = manifest.stamps.len();
        manifest.stamps.retain(|path, stamp| is_wanted(path, stamp));
        if manifest.stamps.len() == count {
            return Ok(snapshot);
        }
        Ok(Snapshot { manifest: Some(self.keep(&manifest)?), ..snapshot })
    }

    pub(super) fn manifest(&self, snapshot: &Snapshot) -> Result<Manifest> {
        self.recall(snapshot.manifest.as_ref())
    }

    /// Stores a record under the digest of its content.
    pub(super) fn keep(&self, record: &impl Serialize) -> Result<ManifestId> {
        let json = serde_json::to_vec(record)?;
        let id = ManifestId::new(text::digest(&json));
        let path = self.manifests().join(id.as_str());
        if !path.exists() {
            os::file::replace(&path, &json).cannot("write", &path)?;
        }
        Ok(id)
    }

    pub(super) fn recall<T: DeserializeOwned + Default>(
        &self,
        id: Option<&ManifestId>,
    ) -> Result<T> {
        let Some(id) = id else { return Ok(T::default()) };
        let path = self.manifests().join(id.as_str());
        Ok(serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)?)
    }

    pub(super) fn manifests(&self) -> PathBuf {
        self.path.join("manifests")
    }
}

/// Stores a map as a list of pairs, because a path need not be UTF-8 and a JSON key must be.
pub(super) mod by_path {
    use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<V: Serialize, S: Serializer>(
        map: &BTreeMap<PathBuf, V>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map.iter().map(|(path, value)| (path.as_os_str(), value)))
    }

    pub fn deserialize<'de, V: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<PathBuf, V>, D::Error> {
        let pairs = Vec::<(OsString, V)>::deserialize(deserializer)?;
        Ok(pairs.into_iter().map(|(path, value)| (path.into(), value)).collect())
    }
}
