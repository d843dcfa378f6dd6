//! A snapshot on its way to another machine: a pack of the git objects that the other side lacks,
//! and the changed files that are too large for a tree.

mod index;
mod inspection;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

pub use inspection::is_plain_path;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Journal, Merge, Prober, Snapshots,
    git::{self, Git},
    manifest::Manifest,
    probe::{Found, Unfit},
    submodule::RepositoryChange,
};
use crate::{
    domain::evidence::{Candidate, Snapshot},
    error::{IoContext, Result},
    id::TreeId,
    text,
};

/// Git's own rule: a smaller pack is kept as loose objects, so that packs do not pile up.
const FEWEST_PACKED: u32 = 100;

/// What goes ahead of a parcel's files.
#[derive(Serialize, Deserialize)]
pub struct Label {
    tree: TreeId,
    manifest: Manifest,
    /// Of the pack, and then of each large file, in the order of their paths.
    sizes: Vec<u64>,
}

pub struct Outgoing {
    pub label: Label,
    /// One for each of the label's sizes.
    paths: Vec<PathBuf>,
    /// As both sides will know it.
    pub snapshot: Snapshot,
    /// It holds the pack.
    _scratch: TempDir,
}

/// A parcel whose files are yet to be written, or checked.
pub struct Incoming {
    label: Label,
    scratch: TempDir,
}

/// One that has passed the inspection, and whose objects we now have.
pub struct Unpacked {
    pub snapshot: Snapshot,
    scratch: TempDir,
}

impl Outgoing {
    /// The files to send after the label, with their sizes.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        self.paths.iter().cloned().zip(self.label.sizes.iter().copied()).collect()
    }
}

impl Incoming {
    /// Where each file goes, with its size.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        (0..).map(|number| self.file(number)).zip(self.label.sizes.iter().copied()).collect()
    }

    /// Git takes only a `.pack` for one.
    fn file(&self, number: usize) -> PathBuf {
        self.scratch.path().join(format!("{number}.pack"))
    }
}

impl Unpacked {
    pub(super) fn large_files(&self) -> PathBuf {
        self.scratch.path().join("large")
    }
}

impl Snapshots {
    /// Packs a `snapshot` of `dir` for a side that has `base`, and all of the `known` trees.
    pub fn pack(
        &self,
        dir: &Path,
        snapshot: &Snapshot,
        base: &Snapshot,
        known: &[TreeId],
    ) -> Result<Outgoing> {
        let (manifest, scratch) = (self.portable_manifest(dir, snapshot)?, self.scratch()?);
        let known = [known, std::slice::from_ref(&base.tree)].concat();
        let mut files = vec![self.write_pack(&snapshot.tree, &known, scratch.path())?];
        files.extend(self.large_files(base, &manifest)?.iter().map(|path| dir.join(path)));
        let size = |path: &PathBuf| path.metadata().map(|meta| meta.len()).cannot("read", path);
        let sizes = files.iter().map(size).collect::<Result<Vec<u64>>>()?;
        inspection::require_bearable(&sizes)?;
        let tree = snapshot.tree.clone();
        let snapshot = Snapshot { manifest: Some(self.keep(&manifest)?), ..snapshot.clone() };
        Ok(Outgoing {
            label: Label { tree, manifest, sizes },
            paths: files,
            snapshot,
            _scratch: scratch,
        })
    }

    /// Whether a side that has `base` would get anything new from this `snapshot`.
    pub fn has_news(&self, snapshot: &Snapshot, base: &Snapshot) -> Result<bool> {
        let change = Candidate { base: base.clone(), work: snapshot.clone() };
        Ok(snapshot.tree != base.tree
            || self.has_large_news(snapshot, base)?
            || self.repository_changes(&change)?.iter().any(RepositoryChange::is_of_submodule))
    }

    pub fn has_large_news(&self, snapshot: &Snapshot, base: &Snapshot) -> Result<bool> {
        Ok(!self.unrecorded_changes(base, snapshot)?.is_empty())
    }

    pub fn has_tree(&self, tree: &TreeId) -> Result<bool> {
        Ok(!self.trees_among(std::slice::from_ref(tree))?.is_empty())
    }

    /// Refuses one that is too large before any of it is written.
    pub fn expect(&self, label: Label) -> Result<Incoming> {
        inspection::require_bearable(&label.sizes)?;
        Ok(Incoming { label, scratch: self.scratch()? })
    }

    /// Nothing in it is trusted. `base` is what it was packed for.
    pub fn unpack(&self, parcel: Incoming, base: &Snapshot) -> Result<Unpacked> {
        let Label { tree, manifest, sizes } = &parcel.label;
        inspection::inspect_manifest(manifest)?;
        let large = self.large_files(base, manifest)?;
        if !is_object_id(tree) || sizes.len() != large.len() + 1 {
            return Err(inspection::unfit("its label does not match it"));
        }
        self.add_objects(&parcel.file(0))?;
        let listing = self.limited_git().run(&["ls-tree", "-r", "-z", "--long", tree.as_str()])?;
        inspection::inspect_tree(&listing, manifest)?;

        let manifest = Some(self.keep(manifest)?);
        let snapshot = Snapshot { tree: tree.clone(), manifest, unseen: base.unseen.clone() };
        let received: Vec<PathBuf> = (1..sizes.len()).map(|number| parcel.file(number)).collect();
        let unpacked = Unpacked { snapshot, scratch: parcel.scratch };
        for (path, file) in large.iter().zip(received) {
            let place = unpacked.large_files().join(path);
            fs::create_dir_all(place.parent().unwrap_or(&place))
                .and_then(|()| fs::hard_link(file, &place))
                .cannot("write", &place)?;
        }
        Ok(unpacked)
    }

    /// Makes the change from `base` to the `parcel` in `dir`, all or nothing. Returns the files
    /// that had been changed there too, of which both sides are kept.
    pub fn merge_parcel(
        &self,
        parcel: &Unpacked,
        base: &Snapshot,
        dir: &Path,
        journal: &Journal,
    ) -> Result<Vec<PathBuf>> {
        journal.roll_back()?;
        let change = Candidate { base: base.clone(), work: parcel.snapshot.clone() };
        let mut merge = Merge::new(self, dir);
        merge.add(&change, &[parcel.large_files()])?;
        let merged = merge.finish_with_both_sides()?;
        journal.write_or_roll_back(&merged.edits)?;
        index::follow(self, &change, &merged.edits.written(), dir)?;
        Ok(merged.conflicts)
    }

    /// Without the files that cannot be read, and with every digest.
    fn portable_manifest(&self, dir: &Path, snapshot: &Snapshot) -> Result<Manifest> {
        let (mut manifest, mut prober) = (self.manifest(snapshot)?, Prober::new(dir));
        manifest.stamps.retain(|path, stamp| {
            stamp.was_ignored = false;
            matches!(prober.probe(path), Found::File(_) | Found::Unfit(Unfit::TooLarge))
        });
        for (path, stamp) in manifest.stamps.iter_mut().filter(|(_, it)| it.digest.is_none()) {
            let path = dir.join(path);
            stamp.digest =
                Some(File::open(&path).and_then(text::digest_stream).cannot("read", &path)?);
        }
        manifest.modes.retain(|_, mode| !mode.is_privileged());
        Ok(manifest)
    }

    /// Those that `manifest` has, and `base` does not have the same.
    fn large_files(&self, base: &Snapshot, manifest: &Manifest) -> Result<Vec<PathBuf>> {
        let mut paths = self.manifest(base)?.changed_in(manifest);
        paths.retain(|path| manifest.stamps.contains_key(path));
        Ok(paths)
    }

    /// An empty file if there is nothing to pack.
    fn write_pack(&self, tree: &TreeId, known: &[TreeId], folder: &Path) -> Result<PathBuf> {
        let stem = folder.join("pack");
        if known.contains(tree) {
            return File::create(&stem).map(|_| stem.clone()).cannot("create", &stem);
        }
        let mut wanted = format!("{tree}\n");
        for tree in self.trees_among(known)? {
            wanted += &format!("^{tree}\n");
        }
        let options = ["pack-objects", "--revs", "--quiet", "--window=0"].map(Path::new);
        let git = self.git().config("core.fsync=none");
        let name = git::line(&git.feed(&[&options[..], &[&stem]].concat(), wanted.as_bytes())?);
        Ok(folder.join(format!("pack-{name}.pack")))
    }

    /// Those that we have.
    fn trees_among(&self, trees: &[TreeId]) -> Result<Vec<TreeId>> {
        let ids = trees.iter().filter(|tree| is_object_id(tree));
        let lines: String = ids.map(|tree| format!("{tree}\n")).collect();
        let query = ["cat-file", "--batch-check=%(objecttype) %(objectname)"];
        let found = git::line(&self.git().feed(&query, lines.as_bytes())?);
        Ok(found.lines().filter_map(|line| line.strip_prefix("tree ")).map(TreeId::new).collect())
    }

    fn add_objects(&self, pack: &Path) -> Result<()> {
        let size = pack.metadata().cannot("read", pack)?.len();
        if size == 0 {
            return Ok(());
        }
        let git = self.limited_git();
        let name = git.line(&[Path::new("index-pack"), pack])?;
        if size < 1 << 20 {
            let bytes = fs::read(pack).cannot("read", pack)?;
            let count =
                bytes.get(8..).and_then(<[u8]>::first_chunk).copied().map(u32::from_be_bytes);
            // Loose, a few bytes of delta could fill the disk.
            let has_deltas = || {
                let kinds = git.line(&[Path::new("verify-pack"), Path::new("--stat-only"), pack]);
                kinds.map(|kinds| kinds.contains("chain length"))
            };
            if count < Some(FEWEST_PACKED) && !has_deltas()? {
                return git.feed(&["unpack-objects", "-q"], &bytes).map(drop);
            }
        }
        // The index last, since that is what makes git look at the pack.
        for ending in ["pack", "idx"] {
            let place = self.path.join(format!("objects/pack/pack-{name}.{ending}"));
            match fs::hard_link(pack.with_extension(ending), &place) {
                Err(_) if place.exists() => {}
                linked => linked.cannot("write", &place)?,
            }
        }
        Ok(())
    }

    /// A small pack can claim to hold a huge object.
    fn limited_git(&self) -> Git {
        self.git().env("GIT_ALLOC_LIMIT", "512m")
    }
}

fn is_object_id(tree: &TreeId) -> bool {
    tree.as_str().len() == 40 && inspection::is_hex(tree.as_str())
}
