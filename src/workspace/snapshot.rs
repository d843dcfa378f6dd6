//! Snapshots of a directory, as trees in a git repository of our own.
//!
//! It holds exact bytes: no filter, line-ending rule or setting of the user's applies. It depends
//! on nothing in the user's repository, so no reset or `git gc` there can harm it.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::{
    diff::{Version, index_record},
    git::{self, Git},
    probe::LARGEST_FILE,
    selection::{Coverage, Selection, Selector},
};
use crate::{
    domain::evidence::Snapshot,
    error::{IoContext, Result},
    id::TreeId,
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
        let coverage = match earlier {
            Some(earlier) => Coverage {
                versions: self.versions(&earlier.tree)?,
                manifest: self.manifest(earlier)?,
                unseen: self.unseen(earlier)?.into_iter().collect(),
            },
            None => Coverage::default(),
        };
        let listing = self.list_deeply(dir)?;
        let mut tries = 1;
        let (selection, tree) = loop {
            let selection = Selector::new(dir, &coverage, budget).select(&listing)?;
            match self.write_tree(dir, &selection, &coverage, tries > 1) {
                Ok(tree) => break (selection, tree),
                // Git gives up on a file that changes or goes while it is read.
                Err(_) if tries < TRIES => tries += 1,
                Err(error) => return Err(error),
            }
        };
        let Selection { manifest, left_out, .. } = selection;
        let unseen = match earlier {
            Some(earlier) => earlier.unseen.clone(),
            None => {
                let ignored = self.list_ignored_deeply(dir, &listing.nested.repositories)?;
                self.keep_unseen(&git::nul_list(ignored.iter().chain(manifest.stamps.keys())))?
            }
        };
        let manifest = Some(self.keep(&manifest)?);
        Ok(Taken { snapshot: Snapshot { tree, unseen, manifest }, left_out })
    }

    /// If `is_retry`, the files that were written lately are read from copies, which hold still.
    fn write_tree(
        &self,
        dir: &Path,
        selection: &Selection,
        earlier: &Coverage,
        is_retry: bool,
    ) -> Result<TreeId> {
        // The last index of this directory says which files need no hashing. Git replaces an
        // index instead of editing it, so a link to it is a private copy with the right mtime.
        let cached = self.path.join("indexes").join(digest(dir.as_os_str().as_encoded_bytes()));
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let git = self.git().work_tree(dir, &index);
        let mut corrections = Vec::new();
        if fs::hard_link(&cached, &index).is_ok() {
            let wanted: HashSet<_> = selection.files.iter().map(|file| file.as_os_str()).collect();
            for path in git.paths(&["ls-files", "-z"])? {
                if !wanted.contains(path.as_os_str()) {
                    corrections.extend(index_record(None, &path));
                }
            }
        } else {
            self.link_objects(dir);
        }
        // A file that has grown too large stays as it was, rather than seeming deleted.
        for (path, _) in &selection.left_out {
            if let Some(frozen) = earlier.versions.get(path) {
                corrections.extend(index_record(Some(frozen), path));
            }
        }
        if !corrections.is_empty() {
            git.feed(&["update-index", "-z", "--index-info"], &corrections)?;
        }

        let copies = scratch.path().join("copies");
        let (copied, mut others): (Vec<_>, Vec<_>) =
            selection.files.iter().partition(|file| is_retry && copy_if_fresh(dir, file, &copies));
        // In the index's own order, or git moves its entries along for each file.
        others.sort_unstable_by_key(|file| file.as_os_str());
        let add = ["update-index", "--add", "--remove", "--replace"];
        git.with_paths(&add, &others)?;
        self.git().work_tree(&copies, &index).with_paths(&add, &copied)?;
        let tree = TreeId::new(git.line(&["write-tree"])?);
        let _ = fs::rename(&index, &cached);
        Ok(tree)
    }

    /// Hard-links the repository's objects into ours, as a local clone does, so that a first
    /// snapshot need not compress and write every file. It is only a shortcut, and may fail.
    fn link_objects(&self, dir: &Path) -> Option<()> {
        let theirs = git::repository_root(dir)?.join(".git/objects");
        for folder in fs::read_dir(theirs).ok()?.flatten() {
            if folder.file_name() == "info" {
                continue;
            }
            let ours = self.path.join("objects").join(folder.file_name());
            let _ = fs::create_dir(&ours);
            let Ok(files) = fs::read_dir(folder.path()) else { continue };
            for file in files.flatten() {
                let name = file.file_name();
                // The lengths leave out SHA-256 repositories and half-written files.
                let is_pack = matches!(name.as_encoded_bytes().get(45..), Some(b".pack" | b".idx"));
                let is_loose = name.len() == 38 && folder.file_name().len() == 2;
                if is_pack || is_loose {
                    let linked = fs::hard_link(file.path(), ours.join(name));
                    if linked.is_err_and(|error| error.kind() != io::ErrorKind::AlreadyExists) {
                        return None;
                    }
                }
            }
        }
        Some(())
    }

    pub fn files_of(&self, tree: &TreeId) -> Result<HashSet<PathBuf>> {
        Ok(self.versions(tree)?.into_keys().collect())
    }

    pub(super) fn versions(&self, tree: &TreeId) -> Result<HashMap<PathBuf, Version>> {
        let listing = self.git().run(&["ls-tree", "-r", "-z", tree.as_str()])?;
        let versions = git::records(&listing).filter_map(Version::from_ls_tree);
        Ok(versions.map(|version| (version.path.clone(), version)).collect())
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

/// True if the file was written in the last seconds, and now has a copy under `copies`.
fn copy_if_fresh(dir: &Path, file: &Path, copies: &Path) -> bool {
    let (source, copy) = (dir.join(file), copies.join(file));
    let lately = SystemTime::now() - Duration::from_secs(5);
    let is_fresh = |meta: fs::Metadata| meta.modified().is_ok_and(|time| time > lately);
    source.symlink_metadata().is_ok_and(is_fresh)
        && fs::create_dir_all(copy.parent().unwrap_or(copies)).is_ok()
        && os::file::copy_tree(&source, &copy).is_ok()
}
