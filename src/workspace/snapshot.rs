//! Snapshots of a directory, as trees in a git repository of our own.
//!
//! It holds exact bytes: no filter, line-ending rule or setting of the user's applies. It depends
//! on nothing in the user's repository, so no reset or `git gc` there can harm it.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashSet;
use tempfile::TempDir;

use super::{
    Version,
    git::{self, Git},
    overview::Overview,
    probe::LARGEST_FILE,
    scan::Scanner,
    selection::{Coverage, Selection, Selector},
    storing::Storing,
};
use crate::{
    domain::evidence::Snapshot,
    error::{IoContext, Result},
    os,
    text::digest,
};

/// How much of the files outside its tree a snapshot reads, to know them by their content.
const READING_BUDGET: u64 = 256 << 20;
const TRIES: usize = 5;

const SKELETON: &[(&str, &str)] = &[
    ("HEAD", "ref: refs/heads/none\n"),
    (
        "config",
        "[core]\nrepositoryformatversion = 0\nfilemode = true\ncompression = 1\nquotePath = false\n\
         protectNTFS = false\nattributesFile = /dev/null\nexcludesFile = /dev/null\n\
         fsync = loose-object\nfsyncMethod = batch\n[gc]\nauto = 0\n",
    ),
    ("info/attributes", "* -text -filter -ident -working-tree-encoding diff=snapshot\n"),
    // For folders that are no repository, and so rarely have a `.gitignore`.
    ("info/exclude", "node_modules/\n__pycache__/\n.venv/\nvenv/\n.pytest_cache/\n.DS_Store\n"),
];

pub struct Snapshots {
    pub(super) path: PathBuf,
    /// Never part of a snapshot, even if it lies inside the project.
    pub(super) state_dir: PathBuf,
    /// A shared lock, which keeps `gc` away.
    pub(super) in_use: fs::File,
}

pub struct Taken {
    pub snapshot: Snapshot,
    /// The files that the tree does not hold, and why. The manifest still shows if they change.
    pub left_out: Vec<(PathBuf, &'static str)>,
    /// An ignored folder is one entry.
    pub ignored: Vec<PathBuf>,
    /// The folders that hold no file of the tree, and are not ignored.
    pub(super) bare_folders: Vec<OsString>,
}

impl Snapshots {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join("snapshots");
        if !path.exists() {
            create_repository(state_dir, &path).cannot("create", &path)?;
        }
        let in_use = fs::File::open(path.join("HEAD")).cannot("lock", &path)?;
        in_use.lock_shared().cannot("lock", &path)?;
        Ok(Self { path, in_use, state_dir: state_dir.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn git(&self) -> Git {
        Git::private(&self.path)
    }

    pub(super) fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(self.path.join("scratch")).cannot("write to", &self.path)
    }

    /// Records `dir` as it is now.
    ///
    /// A snapshot that follows an `earlier` one covers the same files, plus new ones, whatever
    /// has happened to the ignore rules. Otherwise a file would seem deleted once it is ignored,
    /// and the user's own ignored file would seem to be the worker's once it is not.
    pub fn take(&self, dir: &Path, earlier: Option<&Snapshot>) -> Result<Taken> {
        self.take_reading(dir, earlier, READING_BUDGET)
    }

    /// The first snapshot of a worktree. It reads even the largest files, since a delivery has to
    /// know whether another directory still has the same.
    pub fn take_of_copy(&self, dir: &Path) -> Result<Taken> {
        self.take_reading(dir, None, u64::MAX)
    }

    fn take_reading(&self, dir: &Path, earlier: Option<&Snapshot>, budget: u64) -> Result<Taken> {
        let marks = self.last_marks(dir);
        let Overview { listing, ignored, mut scanner } = self.overview(dir, marks.as_ref())?;

        // The directory's last snapshot is usually the earlier one, which spares reading its tree.
        let earlier_files;
        let coverage = match (earlier, &marks) {
            (None, _) => Coverage::default(),
            (Some(earlier), Some(marks)) if marks.tree == earlier.tree => {
                self.coverage(earlier, marks.paths().collect())?
            }
            (Some(earlier), _) => {
                earlier_files = self.paths_in(&earlier.tree)?;
                self.coverage(earlier, earlier_files.iter().map(PathBuf::as_path).collect())?
            }
        };

        let skipped: FxHashSet<&Path> = ignored.iter().map(PathBuf::as_path).collect();
        let is_skipped =
            |folder: &Path| skipped.contains(folder) || dir.join(folder) == self.state_dir;
        let mut tries = 1;
        let (selection, tree) = loop {
            let selection =
                Selector::new(scanner, &coverage, budget).select(&listing, is_skipped)?;
            let (files, frozen) = (&selection.files, &self.frozen(earlier, &selection)?);
            let storing = Storing { snapshots: self, dir, files, frozen, is_retry: tries > 1 };
            match storing.store(marks.as_ref()) {
                Ok(tree) => break (selection, tree),
                // Git gives up on a file that changes or goes while it is read.
                Err(_) if tries < TRIES => tries += 1,
                Err(error) => return Err(error),
            }
            scanner = Scanner::look_ahead(dir, marks.as_ref());
        };

        let Selection { manifest, left_out, bare_folders, .. } = selection;
        let unseen = match earlier {
            Some(earlier) => earlier.unseen.clone(),
            None => {
                self.keep_unseen(&git::nul_list(ignored.iter().chain(manifest.stamps.keys())))?
            }
        };
        let manifest = Some(self.keep(&manifest)?);
        Ok(Taken { snapshot: Snapshot { tree, unseen, manifest }, left_out, ignored, bare_folders })
    }

    fn coverage<'a>(&self, earlier: &Snapshot, files: Vec<&'a Path>) -> Result<Coverage<'a>> {
        let unseen = self.unseen(earlier)?.into_iter().map(PathBuf::into_os_string).collect();
        Ok(Coverage { files, manifest: self.manifest(earlier)?, unseen })
    }

    fn frozen(&self, earlier: Option<&Snapshot>, selection: &Selection) -> Result<Vec<Version>> {
        match earlier {
            Some(earlier) if !selection.frozen.is_empty() => {
                let mut versions = self.versions(&earlier.tree)?;
                Ok(selection.frozen.iter().filter_map(|path| versions.remove(path)).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// What was there, but ignored or unfit, when this line of snapshots began.
    pub fn unseen(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        let Some(name) = &snapshot.unseen else { return Ok(Vec::new()) };
        let path = self.path.join("unseen").join(name);
        Ok(git::records(&fs::read(&path).cannot("read", &path)?).map(os::path_from_bytes).collect())
    }

    fn keep_unseen(&self, list: &[u8]) -> Result<Option<String>> {
        if list.is_empty() {
            return Ok(None);
        }
        let name = digest(list);
        let path = self.path.join("unseen").join(&name);
        os::file::replace(&path, list).cannot("write", &path)?;
        Ok(Some(name))
    }

    /// Tells whether a file outside the snapshots has changed, without keeping its content.
    pub fn fingerprint(path: &Path) -> Option<String> {
        let meta = path.metadata().ok().filter(|meta| meta.is_file())?;
        if meta.len() <= LARGEST_FILE
            && let Ok(bytes) = fs::read(path)
        {
            return Some(digest(bytes));
        }
        Some(format!("{} {:?}", meta.len(), meta.modified().ok()))
    }
}

fn create_repository(state_dir: &Path, path: &Path) -> io::Result<()> {
    let draft = TempDir::new_in(state_dir)?;
    for folder in ["objects/pack", "refs", "info", "indexes", "unseen", "scratch"] {
        fs::create_dir_all(draft.path().join(folder))?;
    }
    for (name, text) in SKELETON {
        fs::write(draft.path().join(name), text)?;
    }
    match fs::rename(draft.path(), path) {
        // Losing the race to another process is as good as winning it.
        Err(_) if path.exists() => Ok(()),
        result => result,
    }
}
