//! The folder beside a worktree. It is made only if the worktree needs one.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    domain::delivery::Worktree,
    error::{IoContext, Result},
    os,
};

pub struct Annex(PathBuf);

/// What was found out when the worktree was made, and that its commands' variables follow.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub is_python: bool,
    /// Outside a virtual environment, pip would change an installation of the user's.
    pub guards_pip: bool,
    /// The environment outside the project that [`Annex::venv`] stands in for.
    pub outside_venv: Option<PathBuf>,
    /// Set if the user has told Cargo to build in some folder of theirs.
    pub cargo_target: Option<PathBuf>,
}

/// The user's environment outside the project, and the copy that stands in for it.
pub fn outside_venv(worktree: &Worktree) -> Option<(PathBuf, PathBuf)> {
    let annex = Annex::of(worktree);
    Some((annex.notes().outside_venv?, annex.venv()))
}

impl Annex {
    pub fn of(worktree: &Worktree) -> Self {
        Self(worktree.annex())
    }

    pub fn venv(&self) -> PathBuf {
        self.0.join("venv")
    }

    pub fn cargo_target(&self) -> PathBuf {
        self.0.join("target")
    }

    /// It goes on PYTHONPATH.
    pub fn python_hook(&self) -> PathBuf {
        self.0.join("python")
    }

    /// It goes last on PATH.
    pub fn programs(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn notes(&self) -> Notes {
        let json = fs::read(self.0.join("notes.json")).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub fn save(&self, notes: &Notes) -> Result<()> {
        if *notes == Notes::default() {
            return Ok(());
        }
        let path = self.0.join("notes.json");
        os::file::replace(&path, &serde_json::to_vec(notes)?).cannot("write", &path)
    }
}
