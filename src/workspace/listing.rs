//! Which files make up a project.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    panic,
    path::{Path, PathBuf},
    thread,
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
        self.lister(dir).ignored()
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
        let DeepListing { own, nested, .. } = self.list_deeply(dir, &self.lister(dir))?;
        Ok([own, nested.files].concat())
    }

    /// All the files, and what the directory's own rules ignore. Git walks it once for each, so
    /// the two run side by side.
    pub(super) fn list_with_ignored(&self, dir: &Path) -> Result<(DeepListing, Vec<PathBuf>)> {
        let lister = self.lister(dir);
        thread::scope(|scope| {
            let ignored = scope.spawn(|| lister.ignored());
            let listing = self.list_deeply(dir, &lister)?;
            Ok((listing, ignored.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?))
        })
    }

    fn list_deeply(&self, dir: &Path, lister: &Lister) -> Result<DeepListing> {
        let Listing { files: own, repositories: mut waiting, mut gitlinks } = lister.listing()?;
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
                ignored.extend(lister.ignored()?.iter().map(|path| repository.join(path)));
            }
        }
        Ok(ignored)
    }

    fn lister(&self, dir: &Path) -> Lister {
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
struct Lister {
    repository: Option<Git>,
    /// A repository with an empty index whose work tree is the directory.
    plain: Git,
    /// Never listed, even if it lies inside the project.
    state_dir: Option<PathBuf>,
}

impl Lister {
    fn listing(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for record in git::records(&self.run(&["-t", "--stage"])?) {
            let (path, is_repository) = match record.strip_prefix(b"? ") {
                Some(other) => match other.strip_suffix(b"/") {
                    Some(folder) => (os::path_from_bytes(folder), true),
                    None => (os::path_from_bytes(other), false),
                },
                None => {
                    let Some((fields, path)) = git::entry(record) else { continue };
                    if let [_, GITLINK, commit, _] = fields[..] {
                        listing.gitlinks.insert(path.clone(), commit.into());
                    }
                    (path, fields.contains(&GITLINK))
                }
            };
            // A path that is in conflict is listed once for each side.
            let list = if is_repository { &mut listing.repositories } else { &mut listing.files };
            if list.last() != Some(&path) && !self.is_state(&path) {
                list.push(path);
            }
        }
        Ok(listing)
    }

    fn ignored(&self) -> Result<Vec<PathBuf>> {
        let output = self.run(&["--ignored", "--directory"])?;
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

    fn run(&self, which: &[&str]) -> Result<Vec<u8>> {
        let args = [&["ls-files", "-z", "--others", "--exclude-standard"], which].concat();
        // A repository that git refuses, being broken or someone else's, is still a folder.
        if let Some(repository) = &self.repository
            && let Ok(output) = repository.run(&args)
        {
            return Ok(output);
        }
        self.plain.run(&args)
    }
}
