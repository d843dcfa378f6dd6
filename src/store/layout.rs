//! Where things are in the state directory.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    error::{IoContext, Result},
    id::{JobId, RunId},
    os,
};

#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub(super) fn prepare(root: &Path) -> Result<Self> {
        let prepare = || -> io::Result<Self> {
            fs::create_dir_all(root)?;
            // A directory with someone's files in it is not ours to hide or lock up.
            if fs::read_dir(root)?.next().is_none() {
                fs::set_permissions(root, os::file::private())?;
                fs::write(root.join(".gitignore"), "*\n")?;
            }
            Ok(Self(root.canonicalize()?))
        };
        prepare().cannot("use the state directory", root).map_err(|error| {
            error.with_hint("Make it writable, or set WB_STATE_DIR to another directory.")
        })
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("state.db")
    }

    pub(super) fn migration_lock(&self) -> PathBuf {
        self.0.join("migration.lock")
    }

    pub fn publishing_lock(&self) -> PathBuf {
        self.0.join("publishing.lock")
    }

    pub fn diagnostics(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn worktree(&self, id: JobId) -> PathBuf {
        self.0.join("worktrees").join(id.to_string())
    }

    /// Where a run merges its steps and checks the result.
    pub fn run_worktree(&self, id: RunId) -> PathBuf {
        self.0.join("worktrees").join(id.to_string())
    }

    pub fn job(&self, id: JobId) -> JobFiles {
        JobFiles { dir: self.0.join("jobs").join(id.to_string()) }
    }
}

pub struct JobFiles {
    pub dir: PathBuf,
}

impl JobFiles {
    pub fn create(&self) -> io::Result<()> {
        os::file::create_private_dir(&self.dir)
    }

    /// Held by the supervisor for as long as it lives.
    pub fn lock(&self) -> PathBuf {
        self.dir.join("lock")
    }

    pub fn recovery_lock(&self) -> PathBuf {
        self.dir.join("recovery.lock")
    }

    pub fn stdout(&self) -> PathBuf {
        self.dir.join("stdout.log")
    }

    pub fn stderr(&self) -> PathBuf {
        self.dir.join("stderr.log")
    }

    pub fn trace(&self) -> PathBuf {
        self.dir.join("trace.log")
    }

    pub fn check_log(&self, attempt: usize, check: usize) -> PathBuf {
        self.dir.join(format!("check-{attempt}-{check}.log"))
    }

    /// A rendered diff, kept so that each page of it need not be made anew.
    pub fn patch(&self, key: &str) -> PathBuf {
        self.dir.join(format!("{key}.patch"))
    }

    /// The diff that a judgement reads.
    pub fn judged_diff(&self) -> PathBuf {
        self.dir.join("subject.diff")
    }

    /// Every prompt of a planning job, under `debug`.
    pub fn prompts(&self) -> PathBuf {
        self.dir.join("prompts.md")
    }

    pub fn setup_log(&self) -> PathBuf {
        self.dir.join("setup.log")
    }

    /// What a delivery needs to undo itself.
    pub fn journal(&self) -> PathBuf {
        self.dir.join("journal")
    }

    pub fn result(&self) -> PathBuf {
        self.dir.join("result.md")
    }
}
