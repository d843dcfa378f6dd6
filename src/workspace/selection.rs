//! Decides which files go into a snapshot's tree, and which only get a stamp in its manifest.

use std::{
    collections::{HashMap, HashSet},
    fs::{File, Metadata},
    path::{Path, PathBuf},
};

use super::{
    Found, Prober,
    diff::Version,
    listing::DeepListing,
    manifest::{Manifest, Stamp},
};
use crate::{
    error::{Code, Result},
    os::file::Mode,
    text,
};

pub(super) const MOST_FILES: usize = 100_000;
pub(super) const MOST_BYTES: u64 = 2 << 30;

/// What an earlier snapshot covered, and what it did not. Empty if there is none.
#[derive(Default)]
pub(super) struct Coverage {
    pub versions: HashMap<PathBuf, Version>,
    pub manifest: Manifest,
    pub unseen: HashSet<PathBuf>,
}

impl Coverage {
    fn was_unseen(&self, path: &Path) -> bool {
        !self.unseen.is_empty()
            && !self.versions.contains_key(path)
            && path.ancestors().any(|part| self.unseen.contains(part))
    }
}

#[derive(Default)]
pub(super) struct Selection {
    pub files: Vec<PathBuf>,
    pub manifest: Manifest,
    /// The files that have a stamp, and why.
    pub left_out: Vec<(PathBuf, &'static str)>,
}

pub(super) struct Selector<'a> {
    dir: &'a Path,
    earlier: &'a Coverage,
    prober: Prober<'a>,
    /// How many more bytes may be read for the digests of stamps.
    reading_budget: u64,
    selection: Selection,
}

/// A file that a tree could hold.
struct Fit {
    path: PathBuf,
    meta: Metadata,
}

fn is_within_limits<'a>(files: impl Iterator<Item = &'a Fit> + Clone) -> bool {
    files.clone().count() <= MOST_FILES
        && files.map(|file| file.meta.len()).sum::<u64>() <= MOST_BYTES
}

impl<'a> Selector<'a> {
    pub fn new(dir: &'a Path, earlier: &'a Coverage, reading_budget: u64) -> Self {
        let (prober, selection) = (Prober::new(dir), Selection::default());
        Self { dir, earlier, prober, reading_budget, selection }
    }

    pub fn select(mut self, listing: &DeepListing) -> Result<Selection> {
        let covered = self.earlier.versions.keys().chain(self.earlier.manifest.stamps.keys());
        let mut seen = HashSet::new();
        let own = self.sort_out(listing.own.iter().chain(covered), &mut seen);
        if !is_within_limits(own.iter()) {
            return Err(Code::Unavailable.error(
                format!("{} holds over 100,000 files or 2 GiB", self.dir.display()),
                "Work in a subfolder, or add build output and data to .gitignore.",
            ));
        }
        let mut nested = self.sort_out(listing.nested.files.iter(), &mut seen);
        // A huge submodule should not cost the project its evidence.
        if !is_within_limits(own.iter().chain(&nested)) {
            for Fit { path, meta } in nested.drain(..) {
                self.stamp(path, Some(&meta), "in a nested repository that is too large");
            }
        }
        for Fit { path, meta } in own.into_iter().chain(nested) {
            if !meta.is_symlink() {
                self.note_mode(&path, &meta);
            }
            self.selection.files.push(path);
        }
        self.note_modes_of_folders();
        self.selection.manifest.repositories.clone_from(&listing.outermost);
        self.selection.left_out.sort();
        Ok(self.selection)
    }

    /// Stamps the files that no tree can hold, and returns the others.
    fn sort_out<'p>(
        &mut self,
        paths: impl Iterator<Item = &'p PathBuf>,
        seen: &mut HashSet<PathBuf>,
    ) -> Vec<Fit> {
        let mut fit = Vec::new();
        for listed in paths {
            if !seen.insert(listed.clone()) {
                continue;
            }
            let (mut path, mut meta) = (listed.clone(), self.prober.metadata(listed));
            // Where case is ignored, git lists a file that was renamed under its old name only.
            if matches!(meta, Ok(None))
                && let Some(stored) = self.prober.stored_path(listed)
                && seen.insert(stored.clone())
            {
                meta = self.prober.metadata(&stored);
                path = stored;
            }
            match (self.prober.classify(&path, &meta), meta.ok().flatten()) {
                (Found::Unfit(unfit), meta) => self.stamp(path, meta.as_ref(), unfit.reason()),
                (Found::Nothing | Found::Repository, _) | (_, None) => {}
                (_, Some(meta)) if self.earlier.was_unseen(&path) => {
                    self.stamp(path, Some(&meta), "ignored or left out when the task began");
                }
                (_, Some(meta)) => fit.push(Fit { path, meta }),
            }
        }
        fit
    }

    fn stamp(&mut self, path: PathBuf, meta: Option<&Metadata>, reason: &'static str) {
        let mark = Stamp::mark_of(meta);
        let stamp = match self.earlier.manifest.stamps.get(&path) {
            Some(earlier) if earlier.mark == mark => earlier.clone(),
            earlier => Stamp {
                mark,
                digest: meta.and_then(|meta| self.digest(&path, meta)),
                executable: meta.is_some_and(|meta| Mode::of(meta).is_executable()),
                was_ignored: earlier
                    .map_or(self.earlier.was_unseen(&path), |earlier| earlier.was_ignored),
            },
        };
        self.selection.manifest.stamps.insert(path.clone(), stamp);
        self.selection.left_out.push((path, reason));
    }

    fn digest(&mut self, path: &Path, meta: &Metadata) -> Option<String> {
        if !meta.is_file() {
            return None;
        }
        self.reading_budget = self.reading_budget.checked_sub(meta.len())?;
        File::open(self.dir.join(path)).and_then(text::digest_stream).ok()
    }

    fn note_mode(&mut self, path: &Path, meta: &Metadata) {
        let mode = Mode::of(meta);
        if !mode.is_ordinary() {
            self.selection.manifest.modes.insert(path.into(), mode);
        }
    }

    fn note_modes_of_folders(&mut self) {
        let parents = self.selection.files.iter().flat_map(|file| file.ancestors().skip(1));
        let folders: HashSet<_> = parents.map(Path::as_os_str).collect();
        let folders: Vec<PathBuf> = folders.into_iter().map(PathBuf::from).collect();
        for folder in folders.iter().filter(|folder| folder.parent().is_some()) {
            if let Ok(meta) = self.dir.join(folder).metadata() {
                self.note_mode(folder, &meta);
            }
        }
    }
}
