//! Looks at many files at once, a folder to a thread. This is the cost that no snapshot can avoid.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::probe::LARGEST_FILE;
use crate::os::{
    self,
    file::{Mark, Mode},
};

/// What a snapshot needs to know of a file or a link that a tree can hold.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub size: u64,
    /// A link has none.
    pub mode: Option<Mode>,
    pub mark: Option<Mark>,
}

impl Status {
    /// `now` is a time from before `meta` was read.
    pub fn of(meta: &Metadata, now: Timestamp) -> Self {
        let mode = if meta.is_symlink() { None } else { Some(Mode::of(meta)) };
        Self { size: meta.len(), mode, mark: Mark::if_settled(meta, now) }
    }
}

/// The folders inside each folder that was read. All paths are from the directory.
pub(super) type Subfolders = FxHashMap<PathBuf, Vec<PathBuf>>;

pub(super) struct Scan {
    /// One for each path. It is absent unless a file that a tree can hold has exactly that path,
    /// with no link on the way. A `Prober` can say what is there instead.
    pub statuses: Vec<Option<Status>>,
    pub subfolders: Subfolders,
}

/// The names to look for in one folder, each with its place among the paths.
type Wanted<'a> = FxHashMap<&'a OsStr, usize>;

pub(super) fn scan(dir: &Path, paths: &[&Path], now: Timestamp) -> Scan {
    let wanted = by_folder(paths);
    let mut scan = Scan { statuses: vec![None; paths.len()], subfolders: Subfolders::default() };
    let mut level = Vec::from_iter(wanted.get_key_value(OsStr::new("")));
    while !level.is_empty() {
        let read = |(path, names): (&&OsStr, &Wanted)| Folder::read(dir, path.into(), names, now);
        let folders: Vec<Folder> = level.into_par_iter().map(read).collect();
        level = Vec::new();
        for folder in folders {
            for (place, status) in folder.files {
                scan.statuses[place] = Some(status);
            }
            let inner = folder.subfolders.iter().map(|path| path.as_os_str());
            level.extend(inner.filter_map(|path| wanted.get_key_value(path)));
            scan.subfolders.insert(folder.path, folder.subfolders);
        }
    }
    scan
}

/// The folders inside one that no scan has read.
pub(super) fn subfolders(dir: &Path, folder: &Path) -> Vec<PathBuf> {
    Folder::read(dir, folder.into(), &Wanted::default(), Timestamp::MIN).subfolders
}

/// Every folder on the way to a path has an entry, if only an empty one.
fn by_folder<'a>(paths: &[&'a Path]) -> FxHashMap<&'a OsStr, Wanted<'a>> {
    let mut folders: FxHashMap<&OsStr, Wanted> = FxHashMap::default();
    for (place, path) in paths.iter().enumerate() {
        let mut parts = path.components();
        let Some(name) = parts.next_back() else { continue };
        let folder = parts.as_path();
        if !folders.contains_key(folder.as_os_str()) {
            for above in folder.ancestors() {
                folders.entry(above.as_os_str()).or_default();
            }
        }
        folders.entry(folder.as_os_str()).or_default().insert(name.as_os_str(), place);
    }
    folders
}

struct Folder {
    path: PathBuf,
    /// Those that were wanted, each with its place among the paths.
    files: Vec<(usize, Status)>,
    subfolders: Vec<PathBuf>,
}

impl Folder {
    /// Going by a folder's entries gives each name as it is stored, and spares the system from
    /// following the whole path for each file.
    fn read(dir: &Path, path: PathBuf, wanted: &Wanted, now: Timestamp) -> Self {
        let (mut files, mut subfolders) = (Vec::with_capacity(wanted.len()), Vec::new());
        for entry in fs::read_dir(dir.join(&path)).into_iter().flatten().flatten() {
            let name: OsString = entry.file_name();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                subfolders.push(path.join(name));
            } else if let Some(&place) = wanted.get(name.as_os_str())
                && let Ok(meta) = entry.metadata()
                && (meta.is_symlink() || is_fit(&entry, &meta))
            {
                files.push((place, Status::of(&meta, now)));
            }
        }
        Self { path, files, subfolders }
    }
}

fn is_fit(entry: &fs::DirEntry, meta: &Metadata) -> bool {
    meta.is_file() && meta.len() <= LARGEST_FILE && os::file::is_readable(meta, || entry.path())
}
