//! Decides which files go into a snapshot's tree, and which only get a stamp in its manifest.

use std::{
    borrow::Cow,
    ffi::OsString,
    fs::{File, Metadata},
    path::{Path, PathBuf},
};

use rustc_hash::FxHashSet;

use super::{
    Found, Prober,
    listing::DeepListing,
    manifest::{Manifest, Stamp},
    scan::{self, Scanner, Status},
};
use crate::{
    error::{Code, Result},
    os::{self, file::Mode},
    text,
};

pub(super) const MOST_FILES: usize = 100_000;
pub(super) const MOST_BYTES: u64 = 2 << 30;

/// What an earlier snapshot covered, and what it did not. Empty if there is none.
#[derive(Default)]
pub(super) struct Coverage<'a> {
    pub files: Vec<&'a Path>,
    pub manifest: Manifest,
    pub unseen: FxHashSet<OsString>,
}

#[derive(Default)]
pub(super) struct Selection<'a> {
    pub files: Vec<Fit<'a>>,
    pub manifest: Manifest,
    /// The files that have a stamp, and why.
    pub left_out: Vec<(PathBuf, &'static str)>,
    /// Those of them that the earlier snapshot's tree holds. They stay as they are there, rather
    /// than seem deleted.
    pub frozen: Vec<PathBuf>,
    /// The folders that hold none of the files, and are not ignored.
    pub bare_folders: Vec<OsString>,
}

/// A file that a tree could hold.
pub(super) struct Fit<'a> {
    pub path: Cow<'a, Path>,
    pub status: Status,
}

impl Fit<'_> {
    /// Whether the directory's last snapshot holds it as it is.
    pub fn is_known(&self) -> bool {
        self.status.known_as.is_some()
    }
}

pub(super) struct Selector<'a> {
    dir: &'a Path,
    earlier: &'a Coverage<'a>,
    scanner: Scanner<'a>,
    prober: Prober<'a>,
    /// How many more bytes may be read for the digests of stamps.
    reading_budget: u64,
    selection: Selection<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    EarlierTree,
    Elsewhere,
}

fn is_within_limits<'a>(files: impl Iterator<Item = &'a Fit<'a>> + Clone) -> bool {
    files.clone().count() <= MOST_FILES
        && files.map(|file| file.status.size).sum::<u64>() <= MOST_BYTES
}

impl<'a> Selector<'a> {
    pub fn new(scanner: Scanner<'a>, earlier: &'a Coverage, reading_budget: u64) -> Self {
        let (dir, selection) = (scanner.dir, Selection::default());
        Self { dir, earlier, scanner, prober: Prober::new(dir), reading_budget, selection }
    }

    pub fn select(
        mut self,
        listing: &'a DeepListing,
        is_skipped: impl Fn(&Path) -> bool,
    ) -> Result<Selection<'a>> {
        let mut files = self.sort_out(&self.earlier.files, Origin::EarlierTree);
        let others = listing.own.iter().chain(self.earlier.manifest.stamps.keys());
        files.append(&mut self.sort_out(others, Origin::Elsewhere));
        if !is_within_limits(files.iter()) {
            return Err(Code::Unavailable.error(
                format!("{} holds over 100,000 files or 2 GiB", self.dir.display()),
                "Work in a subfolder, or add build output and data to .gitignore.",
            ));
        }
        let nested = self.sort_out(&listing.nested.files, Origin::Elsewhere);
        // A huge submodule should not cost the project its evidence.
        if is_within_limits(files.iter().chain(&nested)) {
            files.extend(nested);
        } else {
            for Fit { path, .. } in nested {
                let meta = self.dir.join(&path).symlink_metadata().ok();
                let reason = "in a nested repository that is too large";
                self.stamp(path.into_owned(), meta.as_ref(), false, reason);
            }
        }
        for Fit { path, status } in &files {
            self.note_mode(path, status.mode);
        }
        self.look_at_folders(&files, is_skipped);
        self.selection.files = files;
        self.selection.manifest.repositories.clone_from(&listing.outermost);
        self.selection.left_out.sort();
        Ok(self.selection)
    }

    /// Stamps the files that no tree can hold, and returns the others.
    fn sort_out<P: AsRef<Path> + 'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a P>,
        origin: Origin,
    ) -> Vec<Fit<'a>> {
        let found = self.scanner.look_up(paths.into_iter().map(P::as_ref));
        let mut fit = Vec::with_capacity(found.len());
        for (path, status) in found {
            let is_storable = |status: &Status| {
                status.known_as.is_some() || !is_refused_by_git(path, status.mode.is_none())
            };
            match status {
                Some(status) if is_storable(&status) && !self.was_unseen(path, origin) => {
                    fit.push(Fit { path: path.into(), status });
                }
                _ => fit.extend(self.look_closer(path, origin)),
            }
        }
        fit
    }

    fn was_unseen(&self, path: &Path, origin: Origin) -> bool {
        let unseen = &self.earlier.unseen;
        origin == Origin::Elsewhere
            && !unseen.is_empty()
            && path.ancestors().any(|part| unseen.contains(part.as_os_str()))
    }

    /// For a path that may be gone, spelled in another case, or unfit.
    fn look_closer(&mut self, path: &Path, origin: Origin) -> Option<Fit<'a>> {
        let meta = self.prober.metadata(path);
        // Where case is ignored, git lists a file that was renamed under its old name only.
        if matches!(meta, Ok(None)) {
            let stored = self.prober.stored_path(path)?;
            if !self.scanner.claim(&stored) {
                return None;
            }
            return self.look_closer(&stored, Origin::Elsewhere);
        }
        let was_unseen = self.was_unseen(path, origin);
        let (found, meta) = (self.prober.classify(path, &meta), meta.ok().flatten());
        let reason = match (found, &meta) {
            (Found::Unfit(unfit), _) => unfit.reason(),
            (Found::Nothing | Found::Repository, _) | (_, None) => return None,
            _ if was_unseen => "ignored or left out when the task began",
            (_, Some(meta)) if is_refused_by_git(path, meta.is_symlink()) => "git refuses its name",
            (_, Some(meta)) => {
                let status = Status::of(meta, self.scanner.began);
                return Some(Fit { path: path.to_owned().into(), status });
            }
        };
        if origin == Origin::EarlierTree {
            self.selection.frozen.push(path.into());
        }
        self.stamp(path.into(), meta.as_ref(), was_unseen, reason);
        None
    }

    fn stamp(
        &mut self,
        path: PathBuf,
        meta: Option<&Metadata>,
        was_unseen: bool,
        reason: &'static str,
    ) {
        let mark = Stamp::mark_of(meta);
        let stamp = match self.earlier.manifest.stamps.get(&path) {
            Some(earlier) if earlier.mark == mark => earlier.clone(),
            earlier => Stamp {
                mark,
                digest: meta.and_then(|meta| self.digest(&path, meta)),
                executable: meta.is_some_and(|meta| Mode::of(meta).is_executable()),
                was_ignored: earlier.map_or(was_unseen, |earlier| earlier.was_ignored),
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

    fn note_mode(&mut self, path: &Path, mode: Option<Mode>) {
        if let Some(mode) = mode.filter(|mode| !mode.is_ordinary()) {
            self.selection.manifest.modes.insert(path.into(), mode);
        }
    }

    fn look_at_folders(&mut self, files: &[Fit], is_skipped: impl Fn(&Path) -> bool) {
        let with_files = scan::folders_of(files.iter().map(|file| &*file.path));
        for folder in with_files.iter().map(Path::new) {
            self.note_mode(folder, self.dir.join(folder).metadata().ok().as_ref().map(Mode::of));
        }
        for folder in self.scanner.all_folders(is_skipped) {
            // Git passes over such a folder, so nobody knows what it holds.
            if os::file::is_barred(&self.dir.join(&folder)) {
                let was_unseen = self.was_unseen(&folder, Origin::Elsewhere);
                self.stamp(folder.clone(), None, was_unseen, "a folder that cannot be listed");
            }
            if !with_files.contains(folder.as_os_str()) {
                self.selection.bare_folders.push(folder.into_os_string());
            }
        }
        self.selection.bare_folders.sort();
    }
}

/// Git passes over these in silence, since a checkout of them could do harm.
fn is_refused_by_git(path: &Path, is_link: bool) -> bool {
    path.iter().any(|name| {
        name.eq_ignore_ascii_case(".git") || (is_link && name.eq_ignore_ascii_case(".gitmodules"))
    })
}
