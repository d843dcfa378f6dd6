//! Which files make up a project.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{
    Snapshots,
    git::{self, Git},
    submodule::{GITLINK, Nested},
};
use crate::{error::Result, os};

/// Paths relative to the directory that was listed. Some files may since have been deleted.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<PathBuf>,
    /// Submodules, checked out or not, and other repositories inside the directory.
    pub repositories: Vec<PathBuf>,
    /// For each submodule, the commit that the index has.
    pub gitlinks: HashMap<PathBuf, String>,
}

/// A directory's own files, and those of the repositories inside it at any depth.
pub(super) struct DeepListing {
    pub own: Vec<PathBuf>,
    pub nested: Listing,
    pub outermost: BTreeMap<PathBuf, Nested>,
}

/// Where git is to look for the files that are not in its index.
pub(super) enum Places {
    Everywhere,
    Only(Vec<PathBuf>),
}

pub struct IgnoreRule {
    /// What it ignores.
    pub path: PathBuf,
    /// The whole path of the file that it stands in.
    pub file: PathBuf,
    pub pattern: String,
}

impl Snapshots {
    /// The files of the project in `dir`. A repository inside it is one entry.
    pub fn list(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let Listing { mut files, repositories, .. } = self.lister(dir).listing()?;
        files.extend(repositories);
        Ok(files)
    }

    pub fn list_repositories(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        Ok(self.lister(dir).listing()?.repositories)
    }

    pub(super) fn list_gitlinks(&self, dir: &Path) -> Result<HashMap<PathBuf, String>> {
        Ok(self.lister(dir).listing()?.gitlinks)
    }

    /// An ignored folder is one entry.
    pub fn list_ignored(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.lister(dir).ignored(&Places::Everywhere)
    }

    /// With what the repositories inside it ignore.
    pub fn list_ignored_deeply(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let nested = self.deepen(dir, self.lister(dir).listing()?)?.nested;
        Ok([self.list_ignored(dir)?, self.list_ignored_in(dir, &nested.repositories)?].concat())
    }

    /// The rule that ignores each of these paths.
    pub fn ignore_rules(&self, dir: &Path, paths: &[PathBuf]) -> Result<Vec<IgnoreRule>> {
        let Lister { repository, plain, .. } = self.lister(dir);
        let top = git::repository_root(dir).unwrap_or(dir);
        let arguments = ["check-ignore", "--no-index", "--verbose", "-z", "--stdin"];
        let output = repository.unwrap_or(plain).attempt(&arguments, &git::nul_list(paths))?.stdout;
        let fields: Vec<&[u8]> = git::records(&output).collect();
        let rules =
            fields.as_chunks().0.iter().filter(|[_, _, pattern, _]| !pattern.starts_with(b"!"));
        let rule = |[file, _line, pattern, path]: &[&[u8]; 4]| IgnoreRule {
            path: os::path_from_bytes(path),
            file: top.join(os::path_from_bytes(file)),
            pattern: String::from_utf8_lossy(pattern).into_owned(),
        };
        Ok(rules.map(rule).collect())
    }

    /// With the files of the repositories inside it.
    pub fn list_files_deeply(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let DeepListing { own, nested, .. } = self.deepen(dir, self.lister(dir).listing()?)?;
        Ok([own, nested.files].concat())
    }

    /// Adds to the `listing` of `dir` those of the repositories inside it.
    pub(super) fn deepen(&self, dir: &Path, listing: Listing) -> Result<DeepListing> {
        let Listing { files: own, repositories: mut waiting, mut gitlinks } = listing;
        let mut kind_of = |path| gitlinks.remove(path).map_or(Nested::Untracked, Nested::Submodule);
        let outermost = waiting.iter().map(|path| (path.clone(), kind_of(path))).collect();
        let mut nested = Listing::default();
        while let Some(repository) = waiting.pop() {
            if let Some(lister) = self.nested_lister(dir.join(&repository)) {
                let inner = lister.listing()?;
                nested.files.extend(inner.files.iter().map(|file| repository.join(file)));
                waiting.extend(inner.repositories.iter().map(|inner| repository.join(inner)));
            }
            nested.repositories.push(repository);
        }
        Ok(DeepListing { own, nested, outermost })
    }

    /// What the `repositories` inside `dir` ignore by their own rules.
    pub(super) fn list_ignored_in(
        &self,
        dir: &Path,
        repositories: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let mut ignored = Vec::new();
        for repository in repositories {
            if let Some(lister) = self.nested_lister(dir.join(repository)) {
                ignored.extend(
                    lister.ignored(&Places::Everywhere)?.iter().map(|path| repository.join(path)),
                );
            }
        }
        Ok(ignored)
    }

    pub(super) fn lister(&self, dir: &Path) -> Lister {
        self.lister_in(dir, git::repository_root(dir))
    }

    /// A submodule that is not checked out is a plain folder, in which git itself sees nothing.
    fn nested_lister(&self, dir: PathBuf) -> Option<Lister> {
        let is_folder = dir.symlink_metadata().is_ok_and(|meta| meta.is_dir());
        if !is_folder || dir.read_dir().ok()?.next().is_none() {
            return None;
        }
        Some(self.lister_in(&dir, Some(dir.as_path()).filter(|dir| git::is_repository(dir))))
    }

    fn lister_in(&self, dir: &Path, repository_root: Option<&Path>) -> Lister {
        Lister {
            repository: repository_root.map(|root| Git::user(dir).with_true_case(root)),
            plain: self.git().work_tree(dir, &self.path.join("no-index")),
            state_dir: self.state_dir.strip_prefix(dir).ok().map(Path::to_owned),
        }
    }
}

impl Git {
    /// A repository from a Mac says that case is ignored. Elsewhere, git would then take a renamed
    /// file for the one that it knows, and never list it.
    pub(super) fn with_true_case(self, root: &Path) -> Self {
        let ignores_case = root.join(".GIT").exists();
        if ignores_case { self } else { self.config("core.ignoreCase=false") }
    }
}

/// Lists a directory by the repository's ignore rules or, outside one, by its `.gitignore` files.
pub(super) struct Lister {
    repository: Option<Git>,
    /// A repository with an empty index whose work tree is the directory.
    plain: Git,
    /// Never listed, even if it lies inside the project.
    state_dir: Option<PathBuf>,
}

impl Lister {
    fn listing(&self) -> Result<Listing> {
        Ok(self.parse(&self.search(&["-t", "--stage"], &Places::Everywhere)?))
    }

    /// This reads only the index.
    pub fn tracked(&self) -> Result<Listing> {
        Ok(self.parse(&self.run(&["ls-files", "-z", "-t", "--stage"].map(OsStr::new))?))
    }

    pub fn untracked(&self, places: &Places) -> Result<Listing> {
        Ok(self.parse(&self.search(&["-t"], places)?))
    }

    fn parse(&self, output: &[u8]) -> Listing {
        let mut listing = Listing::default();
        for record in git::records(output) {
            let (path, is_repository) = match record.strip_prefix(b"? ") {
                Some(other) => match other.strip_suffix(b"/") {
                    Some(folder) => (os::path_from_bytes(folder), true),
                    None => (os::path_from_bytes(other), false),
                },
                None => {
                    let Some(tab) = memchr::memchr(b'\t', record) else { continue };
                    let path = os::path_from_bytes(&record[tab + 1..]);
                    // A letter, the mode, the object and the stage.
                    let mut fields = record[..tab].split(|&byte| byte == b' ').skip(1);
                    let is_submodule = fields.next() == Some(GITLINK.as_bytes());
                    if is_submodule && let Some(commit) = fields.next() {
                        listing.gitlinks.insert(path.clone(), git::line(commit));
                    }
                    (path, is_submodule)
                }
            };
            // A path that is in conflict is listed once for each side.
            let list = if is_repository { &mut listing.repositories } else { &mut listing.files };
            let is_repeated = list.last().is_some_and(|last| last.as_os_str() == path);
            if !is_repeated && !self.is_state(&path) {
                list.push(path);
            }
        }
        listing
    }

    pub fn ignored(&self, places: &Places) -> Result<Vec<PathBuf>> {
        let output = self.search(&["--ignored", "--directory"], places)?;
        let records =
            git::records(&output).map(|record| record.strip_suffix(b"/").unwrap_or(record));
        let mut paths: Vec<PathBuf> = records.map(os::path_from_bytes).collect();
        // Git also names a folder that no rule ignores, if all that it holds is ignored.
        let parents: HashSet<PathBuf> =
            paths.iter().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        paths.retain(|path| !parents.contains(path) && !self.is_state(path));
        Ok(paths)
    }

    fn is_state(&self, path: &Path) -> bool {
        self.state_dir.as_ref().is_some_and(|state| path.starts_with(state))
    }

    fn search(&self, options: &[&str], places: &Places) -> Result<Vec<u8>> {
        let paths = match places {
            Places::Everywhere => &[][..],
            Places::Only(paths) if paths.is_empty() => return Ok(Vec::new()),
            Places::Only(paths) => paths,
        };
        let command = [&["ls-files", "-z", "--others", "--exclude-standard"], options, &["--"]];
        let mut args: Vec<&OsStr> = command.concat().into_iter().map(OsStr::new).collect();
        args.extend(paths.iter().map(|path| path.as_os_str()));
        self.run(&args)
    }

    fn run(&self, args: &[&OsStr]) -> Result<Vec<u8>> {
        // A repository that git refuses, being broken or someone else's, is still a folder.
        if let Some(repository) = &self.repository
            && let Ok(output) = repository.clone().with_literal_paths().run(args)
        {
            return Ok(output);
        }
        self.plain.clone().with_literal_paths().run(args)
    }
}
