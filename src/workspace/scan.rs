//! Looks at many files at once, a folder to a thread. This is the cost that no snapshot can avoid.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io, mem,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{marks::Marks, probe::LARGEST_FILE};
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
    /// Its place among the last snapshot's marks, if it has not changed since.
    pub known_as: Option<usize>,
}

impl Status {
    /// `now` is a time from before `meta` was read.
    pub fn of(meta: &Metadata, now: Timestamp) -> Self {
        let mode = if meta.is_symlink() { None } else { Some(Mode::of(meta)) };
        Self { size: meta.len(), mode, mark: Mark::if_settled(meta, now), known_as: None }
    }
}

/// The folders inside each folder that was read. All paths are from the directory.
pub(super) type Subfolders = FxHashMap<PathBuf, Vec<PathBuf>>;

/// It finds only the files that a tree can hold, by their exact paths and with no link on the way.
/// A `Prober` can say what is at any other path.
pub(super) struct Scanner<'a> {
    pub dir: &'a Path,
    pub began: Timestamp,
    /// In the order of the marks.
    ahead: Vec<(&'a Path, Option<Status>)>,
    places: FxHashMap<&'a OsStr, usize>,
    /// What it has been asked for: by its place among the marks, or else by its path.
    is_asked: Vec<bool>,
    others_asked: FxHashSet<OsString>,
    /// The files that it met and was not looking for, and the folders that it could not read.
    strays: Vec<PathBuf>,
    pub subfolders: Subfolders,
}

/// The names to look for in one folder, each with its place among the paths.
type Wanted<'a> = Vec<(&'a OsStr, usize)>;

impl<'a> Scanner<'a> {
    /// It looks at the files of the `last` snapshot at once. They are nearly all that it will be
    /// asked for, so this can go on while git is still listing the directory.
    pub fn look_ahead(dir: &'a Path, last: Option<&'a Marks>) -> Self {
        let (paths, marks): (Vec<_>, Vec<_>) = last.into_iter().flat_map(Marks::files).unzip();
        let mut scanner = Self {
            dir,
            began: Timestamp::now(),
            ahead: paths.iter().map(|path| (*path, None)).collect(),
            places: paths.iter().map(|path| path.as_os_str()).zip(0..).collect(),
            is_asked: vec![false; paths.len()],
            others_asked: FxHashSet::default(),
            strays: Vec::new(),
            subfolders: Subfolders::default(),
        };
        for (place, mut status) in scanner.scan(&paths) {
            if status.mark.is_some() && status.mark == marks[place] {
                status.known_as = Some(place);
            }
            scanner.ahead[place].1 = Some(status);
        }
        scanner
    }

    /// The other files in the folders that it has read, and any folder that it could not read.
    pub fn files_besides(&self, files: &[PathBuf]) -> impl Iterator<Item = &Path> {
        let mut is_left: Vec<bool> = self.ahead.iter().map(|(_, found)| found.is_some()).collect();
        for place in files.iter().filter_map(|file| self.places.get(file.as_os_str())) {
            is_left[*place] = false;
        }
        let left = self.ahead.iter().zip(is_left).filter(|(_, is_left)| *is_left);
        left.map(|((path, _), _)| *path).chain(self.strays.iter().map(PathBuf::as_path))
    }

    /// Those of the paths that it has not been asked for before, each with what it finds there.
    pub fn look_up<'p>(
        &mut self,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Vec<(&'p Path, Option<Status>)> {
        let (mut answers, mut open) = (Vec::new(), Vec::new());
        for path in paths {
            let place = self.places.get(path.as_os_str()).copied();
            if !self.note_asked(path, place) {
                continue;
            }
            match place.and_then(|place| self.ahead[place].1) {
                Some(status) => answers.push((path, Some(status))),
                None => open.push(path),
            }
        }
        if !open.is_empty() {
            let first = answers.len();
            answers.extend(open.iter().map(|path| (*path, None)));
            for (place, status) in self.scan(&open) {
                answers[first + place].1 = Some(status);
            }
        }
        answers
    }

    /// For a path that the caller will look at by itself. False if it has been asked for before.
    pub fn claim(&mut self, path: &Path) -> bool {
        self.note_asked(path, self.places.get(path.as_os_str()).copied())
    }

    fn note_asked(&mut self, path: &Path, place: Option<usize>) -> bool {
        match place {
            Some(place) => !mem::replace(&mut self.is_asked[place], true),
            None => self.others_asked.insert(path.into()),
        }
    }

    /// Every folder in the directory, apart from git's own and those that are to be skipped.
    pub fn all_folders(&self, is_skipped: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let (mut all, mut waiting) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(parent) = waiting.pop() {
            let inside = match self.subfolders.get(&parent) {
                Some(inside) => inside.clone(),
                None => Folder::read(self.dir, parent, &Wanted::new(), self.began).subfolders,
            };
            for folder in inside {
                if !folder.ends_with(".git") && !is_skipped(&folder) {
                    all.push(folder.clone());
                    waiting.push(folder);
                }
            }
        }
        all
    }

    /// Those that it finds, each with its place among the paths.
    fn scan(&mut self, paths: &[&Path]) -> impl Iterator<Item = (usize, Status)> + use<> {
        let (wanted, mut found) = (by_folder(paths), Vec::new());
        let mut level = Vec::from_iter(wanted.get_key_value(OsStr::new("")));
        while !level.is_empty() {
            let folders: Vec<Folder> = level
                .into_par_iter()
                .map(|(path, names)| Folder::read(self.dir, path.into(), names, self.began))
                .collect();
            level = Vec::new();
            for folder in folders {
                let inner = folder.subfolders.iter().map(|path| path.as_os_str());
                level.extend(inner.filter_map(|path| wanted.get_key_value(path)));
                self.strays.extend(folder.strays);
                self.subfolders.insert(folder.path, folder.subfolders);
                found.push(folder.files);
            }
        }
        found.into_iter().flatten()
    }
}

/// The folder and the name in a path from git. `Path` takes many times as long, as it tidies first.
pub(super) fn split(path: &Path) -> (&OsStr, &OsStr) {
    let bytes = path.as_os_str().as_encoded_bytes();
    match memchr::memrchr(b'/', bytes) {
        Some(at) => (os::path_of(&bytes[..at]).as_ref(), os::path_of(&bytes[at + 1..]).as_ref()),
        None => (OsStr::new(""), path.as_os_str()),
    }
}

/// Those that hold these files at any depth, apart from the directory itself.
pub(super) fn folders_of<'a>(files: impl Iterator<Item = &'a Path>) -> FxHashSet<&'a OsStr> {
    let mut folders = FxHashSet::default();
    for file in files {
        let (mut folder, _) = split(file);
        while !folder.is_empty() && folders.insert(folder) {
            (folder, _) = split(folder.as_ref());
        }
    }
    folders
}

/// The directory and every folder on the way to a path have an entry, if only an empty one.
fn by_folder<'a>(paths: &[&'a Path]) -> FxHashMap<&'a OsStr, Wanted<'a>> {
    let mut folders: FxHashMap<&OsStr, Wanted> = FxHashMap::default();
    for (place, path) in paths.iter().enumerate() {
        let (folder, name) = split(path);
        folders.entry(folder).or_default().push((name, place));
    }
    let with_files: Vec<&Path> = folders.keys().map(|&folder| Path::new(folder)).collect();
    for folder in folders_of(with_files.into_iter()).into_iter().chain([OsStr::new("")]) {
        folders.entry(folder).or_default();
    }
    folders
}

struct Folder {
    path: PathBuf,
    /// Those that were wanted, each with its place among the paths.
    files: Vec<(usize, Status)>,
    subfolders: Vec<PathBuf>,
    /// Its other entries, or the folder itself if it could not be read to the end.
    strays: Vec<PathBuf>,
}

impl Folder {
    fn read(dir: &Path, path: PathBuf, wanted: &Wanted, now: Timestamp) -> Self {
        let files = Vec::with_capacity(wanted.len());
        let mut folder = Self { path, files, subfolders: Vec::new(), strays: Vec::new() };
        if folder.read_entries(dir, wanted, now).is_err() {
            folder.strays.push(folder.path.clone());
        }
        folder
    }

    /// Going by a folder's entries gives each name as it is stored, and spares the system from
    /// following the whole path for each file.
    fn read_entries(&mut self, dir: &Path, wanted: &Wanted, now: Timestamp) -> io::Result<()> {
        let places: FxHashMap<&OsStr, usize> = wanted.iter().copied().collect();
        for entry in fs::read_dir(dir.join(&self.path))? {
            let entry = entry?;
            let name = entry.file_name();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.subfolders.push(self.path.join(name));
            } else if let Some(&place) = places.get(name.as_os_str())
                && let Ok(meta) = entry.metadata()
                && (meta.is_symlink() || is_fit(&entry, &meta))
            {
                self.files.push((place, Status::of(&meta, now)));
            } else if name != ".git" {
                self.strays.push(self.path.join(name));
            }
        }
        Ok(())
    }
}

fn is_fit(entry: &fs::DirEntry, meta: &Metadata) -> bool {
    meta.is_file() && meta.len() <= LARGEST_FILE && os::file::is_readable(meta, || entry.path())
}
