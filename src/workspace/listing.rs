//! Which files make up a project, and which of them a snapshot can hold.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::git::{self, Git};
use crate::{error::Result, os};

pub const LARGEST_FILE: u64 = 16 << 20;

/// Lists a directory by the repository's ignore rules or, outside one, by its `.gitignore` files.
pub struct Lister {
    repository: Option<Git>,
    plain: Git,
}

impl Lister {
    /// `plain` is a repository with an empty index whose work tree is `dir`.
    pub fn new(dir: &Path, plain: Git) -> Self {
        Self { repository: git::repository_root(dir).map(|_| Git::user(dir)), plain }
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        self.list(&["--cached"])
    }

    /// An ignored folder is one entry.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        self.list(&["--ignored", "--directory"])
    }

    fn list(&self, which: &[&str]) -> Result<Vec<PathBuf>> {
        let args = [&["ls-files", "-z", "--others", "--exclude-standard"], which].concat();
        // A repository that git refuses, being broken or someone else's, is still a folder.
        if let Some(repository) = &self.repository
            && let Ok(paths) = repository.paths(&args)
        {
            return Ok(paths);
        }
        self.plain.paths(&args)
    }
}

pub enum Found {
    Nothing,
    Link,
    /// A file of this size.
    File(u64),
    /// Something that a snapshot cannot hold, and why.
    Unfit(&'static str),
}

/// Looks at relative paths without ever passing through a link.
pub struct Prober<'a> {
    dir: &'a Path,
    real_folders: HashMap<PathBuf, bool>,
}

impl<'a> Prober<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self { dir, real_folders: HashMap::new() }
    }

    fn is_real_folder(&mut self, folder: &Path) -> bool {
        let Some(parent) = folder.parent() else { return true };
        if let Some(&known) = self.real_folders.get(folder) {
            return known;
        }
        let real = self.is_real_folder(parent)
            && self.dir.join(folder).symlink_metadata().is_ok_and(|meta| meta.is_dir());
        self.real_folders.insert(folder.into(), real);
        real
    }

    pub fn probe(&mut self, relative: &Path) -> Found {
        let reachable = relative.parent().is_some_and(|folder| self.is_real_folder(folder));
        if !reachable {
            return Found::Nothing;
        }
        let path = self.dir.join(relative);
        let Ok(meta) = path.symlink_metadata() else { return Found::Nothing };
        if meta.is_symlink() {
            Found::Link
        } else if meta.is_dir() && git::is_repository(&path) {
            Found::Unfit("a nested repository or submodule")
        } else if !meta.is_file() {
            Found::Nothing
        } else if meta.len() > LARGEST_FILE {
            Found::Unfit("over 16 MiB")
        } else if !os::file::is_readable(&path, &meta) {
            Found::Unfit("unreadable")
        } else {
            Found::File(meta.len())
        }
    }
}
