//! The user's repository, as seen from one directory in it. Other files add what can be done to it.

use std::path::Path;

use super::git::{self, Git};
use crate::error::{Error, Hint, Result};

pub struct Repository<'a> {
    pub(super) dir: &'a Path,
    pub(super) root: &'a Path,
    pub(super) git: Git,
}

impl<'a> Repository<'a> {
    /// The repository that `dir` is in. `hint` is for the error if there is none.
    pub fn around(dir: &'a Path, hint: impl Into<Hint>) -> Result<Self> {
        let missing =
            || Error::invalid(format!("{} is not in a git repository", dir.display()), hint);
        Ok(Self {
            dir,
            root: git::repository_root(dir).ok_or_else(missing)?,
            git: Git::user(dir).config("core.quotePath=false"),
        })
    }

    /// The way from the top of the repository down to the directory.
    pub fn prefix(&self) -> &'a Path {
        self.dir.strip_prefix(self.root).unwrap_or(Path::new(""))
    }

    pub fn root(&self) -> &Path {
        self.root
    }
}
