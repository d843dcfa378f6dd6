//! Installed dependencies: when they last changed, and whether by an installer or by hand.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, Metadata},
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{is_dependency_folder, node, python};
use crate::os;

const MOST_ENTRIES: usize = 500_000;

/// The folders of dependencies among the `ignored` paths of the project at `top`, and the virtual
/// environment that is in use.
pub fn folders(top: &Path, ignored: &[PathBuf], venv: Option<PathBuf>) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::from_iter(venv.or_else(python::chosen_venv));
    for path in ignored {
        let mut above = path.ancestors().take(2).map(|folder| top.join(folder));
        folders.extend(above.find(|folder| folder != top && is_dependency_folder(folder)));
    }
    folders
}

/// Changes whenever a package is installed in the folder, or removed from it.
pub fn mark(folder: &Path) -> String {
    let entries = if python::is_venv(folder) {
        python::site_packages(folder)
    } else {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    };
    let mut marks = BTreeSet::new();
    for entry in entries.iter().filter(|entry| !node::is_cache(entry)) {
        // A package's own folder changes when Python first compiles it.
        let meta = entry.symlink_metadata().ok().filter(Metadata::is_file);
        let time = meta.and_then(|meta| meta.modified().ok());
        if !entry.ends_with("__pycache__") {
            marks.insert(format!("{:?} {time:?}", entry.file_name()));
        }
    }
    Vec::from_iter(marks).join("\n")
}

/// The code in the folder that was written `since` then, but not as part of installing a package.
pub fn edited_by_hand(folder: &Path, since: Timestamp) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        name != "__pycache__" && (!name.starts_with('.') || name == ".pnpm" || name == ".bin")
    });
    let entries = walk.build().flatten().take(MOST_ENTRIES);
    let is_written = |entry: &ignore::DirEntry| {
        entry.metadata().is_ok_and(|meta| !meta.is_dir() && os::file::written_at(&meta) > since)
    };
    let written: HashSet<PathBuf> = entries.filter(is_written).map(|e| e.into_path()).collect();
    // An environment that was made anew is all installed.
    if written.contains(&folder.join("pyvenv.cfg")) {
        return Vec::new();
    }
    let has_installs =
        written.iter().any(|path| path.ends_with("RECORD") || path.ends_with("package.json"));
    let records = written.iter().filter(|path| path.ends_with("RECORD"));
    let recorded: HashSet<PathBuf> = records.flat_map(|record| listed_in(record)).collect();

    let is_by_hand = |path: &&PathBuf| {
        if path.parent().is_some_and(|parent| parent.ends_with("bin") || parent.ends_with(".bin")) {
            return !has_installs;
        }
        let ending = path.extension().unwrap_or_default();
        let is_code = ["py", "pth", "js", "cjs", "mjs"].iter().any(|each| ending == *each);
        let mut packages = path.ancestors().take_while(|above| *above != folder);
        is_code
            && !recorded.contains(*path)
            && !packages.any(|package| written.contains(&package.join("package.json")))
    };
    let mut edited: Vec<PathBuf> = written.iter().filter(is_by_hand).cloned().collect();
    edited.sort();
    edited
}

/// The files that a Python package's `RECORD` says were installed with it.
fn listed_in(record: &Path) -> Vec<PathBuf> {
    let Some(packages) = record.ancestors().nth(2) else { return Vec::new() };
    let text = fs::read_to_string(record).unwrap_or_default();
    let paths = text.lines().filter_map(|line| line.rsplitn(3, ',').last());
    paths.map(|path| packages.join(path.trim_matches('"'))).collect()
}
