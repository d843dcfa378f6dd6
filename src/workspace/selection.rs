//! Decides which files go into a snapshot's tree, and which only get a stamp in its manifest.

use std::{
    borrow::Cow,
    ffi::{OsStr, OsString},
    fs::{File, Metadata},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{
    Found, Prober,
    listing::DeepListing,
    manifest::{Manifest, Stamp},
    marks::Marks,
    scan::{Status, Subfolders, scan},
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
pub(super) struct Coverage<'a> {
    pub files: Option<&'a Marks>,
    pub manifest: Manifest,
    pub unseen: FxHashSet<OsString>,
}

impl Coverage<'_> {
    pub fn holds(&self, path: &Path) -> bool {
        self.files.is_some_and(|files| files.has(path))
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        let stamped = self.manifest.stamps.keys().map(PathBuf::as_path);
        self.files.into_iter().flat_map(Marks::paths).chain(stamped)
    }

    fn was_unseen(&self, path: &Path) -> bool {
        !self.unseen.is_empty()
            && !self.holds(path)
            && path.ancestors().any(|part| self.unseen.contains(part.as_os_str()))
    }
}

#[derive(Default)]
pub(super) struct Selection {
    pub files: Vec<Fit>,
    pub manifest: Manifest,
    /// The files that have a stamp, and why.
    pub left_out: Vec<(PathBuf, &'static str)>,
    pub folders: Folders,
}

/// A file that a tree could hold.
pub(super) struct Fit {
    pub path: PathBuf,
    pub status: Status,
}

#[derive(Default)]
pub(super) struct Folders {
    /// Those that hold a selected file, at any depth.
    pub with_files: FxHashSet<OsString>,
    pub inside: Subfolders,
}

pub(super) struct Selector<'a> {
    dir: &'a Path,
    earlier: &'a Coverage<'a>,
    prober: Prober<'a>,
    began: Timestamp,
    seen: FxHashSet<Cow<'a, OsStr>>,
    /// How many more bytes may be read for the digests of stamps.
    reading_budget: u64,
    selection: Selection,
}

fn is_within_limits<'a>(files: impl Iterator<Item = &'a Fit> + Clone) -> bool {
    files.clone().count() <= MOST_FILES
        && files.map(|file| file.status.size).sum::<u64>() <= MOST_BYTES
}

impl<'a> Selector<'a> {
    pub fn new(dir: &'a Path, earlier: &'a Coverage, reading_budget: u64) -> Self {
        Self {
            dir,
            earlier,
            prober: Prober::new(dir),
            began: Timestamp::now(),
            seen: FxHashSet::default(),
            reading_budget,
            selection: Selection::default(),
        }
    }

    pub fn select(mut self, listing: &'a DeepListing) -> Result<Selection> {
        self.seen.reserve(listing.own.len());
        let own = listing.own.iter().map(PathBuf::as_path).chain(self.earlier.paths());
        let mut files = self.sort_out(own);
        if !is_within_limits(files.iter()) {
            return Err(Code::Unavailable.error(
                format!("{} holds over 100,000 files or 2 GiB", self.dir.display()),
                "Work in a subfolder, or add build output and data to .gitignore.",
            ));
        }
        let nested = self.sort_out(listing.nested.files.iter().map(PathBuf::as_path));
        // A huge submodule should not cost the project its evidence.
        if is_within_limits(files.iter().chain(&nested)) {
            files.extend(nested);
        } else {
            for Fit { path, .. } in nested {
                let meta = self.dir.join(&path).symlink_metadata().ok();
                self.stamp(path, meta.as_ref(), "in a nested repository that is too large");
            }
        }
        self.note_modes(&files);
        self.selection.files = files;
        self.selection.manifest.repositories.clone_from(&listing.outermost);
        self.selection.left_out.sort();
        Ok(self.selection)
    }

    /// Stamps the files that no tree can hold, and returns the others.
    fn sort_out(&mut self, paths: impl Iterator<Item = &'a Path>) -> Vec<Fit> {
        let is_new = |path: &&'a Path| self.seen.insert(path.as_os_str().into());
        let paths: Vec<&Path> = paths.filter(is_new).collect();
        let scan = scan(self.dir, &paths, self.began);
        self.selection.folders.inside.extend(scan.subfolders);
        let mut fit = Vec::with_capacity(paths.len());
        for (path, status) in paths.into_iter().zip(scan.statuses) {
            match status {
                Some(status) if !self.earlier.was_unseen(path) => {
                    fit.push(Fit { path: path.into(), status });
                }
                _ => fit.extend(self.look_closer(path)),
            }
        }
        fit
    }

    /// For a path that may be gone, respelled or unfit.
    fn look_closer(&mut self, listed: &Path) -> Option<Fit> {
        let (mut path, mut meta) = (listed.to_owned(), self.prober.metadata(listed));
        // Where case is ignored, git lists a file that was renamed under its old name only.
        if matches!(meta, Ok(None))
            && let Some(stored) = self.prober.stored_path(listed)
            && self.seen.insert(stored.clone().into_os_string().into())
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
            (_, Some(meta)) => return Some(Fit { path, status: Status::of(&meta, self.began) }),
        }
        None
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

    /// Those of the files, and of the folders that hold them.
    fn note_modes(&mut self, files: &[Fit]) {
        let Selection { manifest, folders, .. } = &mut self.selection;
        let mut note = |path: &Path, mode: Option<Mode>| {
            if let Some(mode) = mode.filter(|mode| !mode.is_ordinary()) {
                manifest.modes.insert(path.into(), mode);
            }
        };
        for Fit { path, status } in files {
            note(path, status.mode);
            for folder in path.ancestors().skip(1).map(Path::as_os_str) {
                if folder.is_empty() || folders.with_files.contains(folder) {
                    break;
                }
                folders.with_files.insert(folder.into());
                note(folder.as_ref(), self.dir.join(folder).metadata().ok().as_ref().map(Mode::of));
            }
        }
    }
}
