//! Snapshots of a directory, as trees in a git repository of our own.
//!
//! It holds exact bytes: no filter, line-ending rule or setting of the user's applies. It depends
//! on nothing in the user's repository, so no reset or `git gc` there can harm it.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{
    git::{self, Git},
    listing::{Found, LARGEST_FILE, Lister, Prober},
};
use crate::{
    domain::evidence::Snapshot,
    error::{Code, IoContext, Result},
    id::TreeId,
    os,
    text::digest,
};

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 2 << 30;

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
    state_dir: PathBuf,
    /// A shared lock, which keeps `gc` away.
    pub(super) in_use: fs::File,
}

pub struct Taken {
    pub snapshot: Snapshot,
    /// What could not be included, and why.
    pub left_out: Vec<(PathBuf, &'static str)>,
}

/// What an earlier snapshot covered, and what it did not. Empty if there is none.
#[derive(Default)]
struct Coverage {
    /// Each file's "mode type id".
    entries: HashMap<PathBuf, String>,
    unseen: HashSet<PathBuf>,
}

impl Coverage {
    fn was_unseen(&self, path: &Path) -> bool {
        !self.unseen.is_empty()
            && !self.entries.contains_key(path)
            && path.ancestors().any(|part| self.unseen.contains(part))
    }
}

/// The files that go into a snapshot, and those that cannot.
struct Selection {
    files: Vec<PathBuf>,
    left_out: Vec<(PathBuf, &'static str)>,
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

    pub(super) fn git(&self) -> Git {
        Git::private(&self.path)
    }

    pub(super) fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(self.path.join("scratch")).cannot("write to", &self.path)
    }

    /// The files of the project in `dir`, relative to it. Some may since have been deleted.
    pub fn list(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.without_state(dir, self.lister(dir).files()?))
    }

    /// An ignored folder is one entry.
    pub fn list_ignored(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.without_state(dir, self.lister(dir).ignored()?))
    }

    fn without_state(&self, dir: &Path, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        if let Ok(state) = self.state_dir.strip_prefix(dir) {
            paths.retain(|path| !path.starts_with(state));
        }
        paths
    }

    fn lister(&self, dir: &Path) -> Lister {
        Lister::new(dir, self.git().work_tree(dir, &self.path.join("no-index")))
    }

    /// Records `dir` as it is now.
    ///
    /// A snapshot that follows an `earlier` one covers the same files, plus new ones, whatever
    /// has happened to the ignore rules. Otherwise a file would seem deleted once it is ignored,
    /// and the user's own ignored file would seem to be the worker's once it is not.
    pub fn take(&self, dir: &Path, earlier: Option<&Snapshot>) -> Result<Taken> {
        let coverage = match earlier {
            Some(earlier) => Coverage {
                entries: self.entries(&earlier.tree)?,
                unseen: self.unseen(earlier)?.into_iter().collect(),
            },
            None => Coverage::default(),
        };
        let Selection { files, left_out } = self.select(dir, &coverage)?;
        // A file that has grown too large stays as it was, rather than seeming deleted.
        let frozen = left_out
            .iter()
            .filter_map(|(path, _)| Some((path.as_path(), coverage.entries.get(path)?.as_str())));
        let tree = self.write_tree(dir, &files, frozen)?;
        let unseen = match earlier {
            Some(earlier) => earlier.unseen.clone(),
            None => {
                let ignored = self.list_ignored(dir)?;
                let unseen = ignored.iter().chain(left_out.iter().map(|(path, _)| path));
                self.keep_unseen(&git::nul_list(unseen))?
            }
        };
        Ok(Taken { snapshot: Snapshot { tree, unseen }, left_out })
    }

    fn select(&self, dir: &Path, earlier: &Coverage) -> Result<Selection> {
        let mut candidates = self.list(dir)?;
        candidates.extend(earlier.entries.keys().cloned());
        candidates.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        candidates.dedup_by(|a, b| a.as_os_str() == b.as_os_str());

        let mut files = Vec::new();
        let mut left_out = Vec::new();
        let mut bytes = 0;
        let mut prober = Prober::new(dir);
        for path in candidates {
            match prober.probe(&path) {
                Found::Nothing => {}
                Found::Unfit(reason) => left_out.push((path, reason)),
                Found::File(_) | Found::Link if earlier.was_unseen(&path) => {
                    left_out.push((path, "ignored or left out when the task began"));
                }
                Found::Link => files.push(path),
                Found::File(size) => {
                    bytes += size;
                    files.push(path);
                }
            }
            if files.len() > MOST_FILES || bytes > MOST_BYTES {
                return Err(Code::Unavailable.error(
                    format!("{} holds over 100,000 files or 2 GiB", dir.display()),
                    "Work in a subfolder, or add build output and data to .gitignore.",
                ));
            }
        }
        Ok(Selection { files, left_out })
    }

    fn write_tree<'a>(
        &self,
        dir: &Path,
        files: &[PathBuf],
        frozen: impl Iterator<Item = (&'a Path, &'a str)>,
    ) -> Result<TreeId> {
        // The last index of this directory says which files need no hashing. Git replaces an
        // index instead of editing it, so a link to it is a private copy with the right mtime.
        let cached = self.path.join("indexes").join(digest(dir.as_os_str().as_encoded_bytes()));
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let git = self.git().work_tree(dir, &index);
        let mut corrections = Vec::new();
        if fs::hard_link(&cached, &index).is_ok() {
            let wanted: HashSet<_> = files.iter().map(|file| file.as_os_str()).collect();
            for path in git.paths(&["ls-files", "-z"])? {
                if !wanted.contains(path.as_os_str()) {
                    corrections.extend(index_record(None, &path));
                }
            }
        } else {
            self.link_objects(dir);
        }
        corrections.extend(frozen.flat_map(|(path, entry)| index_record(Some(entry), path)));
        if !corrections.is_empty() {
            git.feed(&["update-index", "-z", "--index-info"], &corrections)?;
        }
        git.feed(
            &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
            &git::nul_list(files),
        )?;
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

    /// Each file's "mode type id".
    fn entries(&self, tree: &TreeId) -> Result<HashMap<PathBuf, String>> {
        let listing = self.git().run(&["ls-tree", "-r", "-z", tree.as_str()])?;
        let entry = |record: &[u8]| {
            let tab = memchr::memchr(b'\t', record)?;
            Some((os::path_from_bytes(&record[tab + 1..]), git::line(&record[..tab])))
        };
        Ok(git::records(&listing).filter_map(entry).collect())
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

/// A line for `update-index --index-info`. With no entry it removes the path.
pub(super) fn index_record(entry: Option<&str>, path: &Path) -> Vec<u8> {
    let entry = entry.unwrap_or("0 0000000000000000000000000000000000000000");
    [entry.as_bytes(), b"\t", path.as_os_str().as_encoded_bytes(), b"\0"].concat()
}
