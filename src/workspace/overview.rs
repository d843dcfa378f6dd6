//! Lists a directory and looks at its files, in little more than one walk.
//!
//! Git alone says which files are untracked or ignored, but it would walk the whole directory for
//! each of those lists. Our own scan has just done so, and can tell it where to look.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashSet;

use super::{
    Snapshots,
    listing::{DeepListing, Listing, Places},
    marks::Marks,
    scan::{self, Scanner},
};
use crate::{error::Result, os::side_by_side};

/// Git compares each name that it meets with each place, so with more a whole walk is quicker.
const MOST_PLACES: usize = 100;

pub(super) struct Overview<'a> {
    pub listing: DeepListing,
    /// By the directory's own rules, or by those of a repository inside it.
    pub ignored: Vec<PathBuf>,
    pub scanner: Scanner<'a>,
}

impl Snapshots {
    pub(super) fn overview<'a>(
        &self,
        dir: &'a Path,
        last: Option<&'a Marks>,
    ) -> Result<Overview<'a>> {
        let lister = self.lister(dir);
        let (tracked, scanner) =
            side_by_side(|| lister.tracked(), || Scanner::look_ahead(dir, last));
        let mut listing = tracked?;
        let places = places_to_search(&listing, &scanner);
        let (ignored, untracked) =
            side_by_side(|| lister.ignored(&places), || lister.untracked(&places));
        let untracked = untracked?;
        listing.files.extend(untracked.files);
        listing.repositories.extend(untracked.repositories);
        let (listing, mut ignored) = (self.deepen(dir, listing)?, ignored?);
        ignored.extend(self.list_ignored_in(dir, &listing.nested.repositories)?);
        Ok(Overview { listing, ignored, scanner })
    }
}

/// Between them they hold all that is in the directory, and is not `tracked`.
fn places_to_search(tracked: &Listing, scanner: &Scanner) -> Places {
    if tracked.files.is_empty() {
        return Places::Everywhere;
    }
    let folders = scan::folders_of(tracked.files.iter().map(PathBuf::as_path));
    let mut places = BTreeSet::new();
    // One that the scan has not read may hold both tracked files and others.
    let is_explained = |folder: &&Path| {
        folder.ends_with(".git")
            || (folders.contains(folder.as_os_str()) && scanner.subfolders.contains_key(*folder))
    };
    let met = scanner.subfolders.values().flatten().map(PathBuf::as_path);
    let unexplained = met.filter(|folder| !is_explained(folder));
    for mut path in scanner.files_besides(&tracked.files).chain(unexplained) {
        // Asked about the inside of a folder that it does not track, git lists it differently.
        while let Some(folder) = untracked_parent(path, &folders) {
            path = folder;
        }
        places.insert(path);
        if places.len() > MOST_PLACES || path.as_os_str().is_empty() {
            return Places::Everywhere;
        }
    }
    Places::Only(places.into_iter().map(Path::to_owned).collect())
}

fn untracked_parent<'a>(path: &'a Path, tracked: &FxHashSet<&OsStr>) -> Option<&'a Path> {
    let (folder, _) = scan::split(path);
    if folder.is_empty() || tracked.contains(folder) { None } else { Some(folder.as_ref()) }
}
