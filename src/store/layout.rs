//! Where things are in the state directory.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    error::{IoContext, Result},
    id::{JobId, PlanId, RunId},
    os, text,
};

#[derive(Clone)]
pub struct StateDir {
    root: PathBuf,
    worktrees: PathBuf,
}

/// Enough to open the database and write to it.
const RESERVE: usize = 512 << 10;
const RESERVE_NAME: &str = "state.db-reserve";

impl StateDir {
    pub fn prepare(root: &Path, worktrees: Option<&Path>) -> Result<Self> {
        let root = prepare_folder(root)?;
        let worktrees = match worktrees {
            Some(folder) => prepare_folder(folder)?,
            None => root.join("worktrees"),
        };
        Ok(Self { root, worktrees })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Sets some space aside, if it can, so that `gc` can run once the disk is full.
    pub fn fill_reserve(&self) {
        let path = self.root.join(RESERVE_NAME);
        if !path.metadata().is_ok_and(|meta| meta.len() == RESERVE as u64) {
            let _ = fs::write(path, vec![0; RESERVE]);
        }
    }

    /// It takes a path, because on a full disk the store opens only after this.
    pub fn release_reserve(root: &Path) {
        let _ = fs::remove_file(root.join(RESERVE_NAME));
    }

    pub fn database(&self) -> PathBuf {
        self.root.join("state.db")
    }

    pub(super) fn migration_lock(&self) -> PathBuf {
        self.root.join("migration.lock")
    }

    pub fn publishing_lock(&self) -> PathBuf {
        self.root.join("publishing.lock")
    }

    pub fn diagnostics(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// What we have found out about a worker's program.
    pub fn worker_note(&self, key: &str) -> PathBuf {
        self.root.join("workers").join(key)
    }

    pub fn forget_workers(&self) {
        let _ = os::file::remove_tree(&self.worker_note(""));
    }

    /// Whoever holds this lock has that slot of an SSH host.
    pub fn host_slot(&self, host: &str, number: usize) -> Result<PathBuf> {
        let folder = self.root.join("slots");
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(folder.join(format!("{}-{number}", text::digest(host))))
    }

    pub fn outlines(&self) -> PathBuf {
        self.root.join("outline-cache")
    }

    pub fn worktrees(&self) -> &Path {
        &self.worktrees
    }

    pub fn worktree(&self, id: JobId) -> PathBuf {
        self.worktrees.join(id.to_string())
    }

    /// Where a run merges its steps and checks the result.
    pub fn run_worktree(&self, id: RunId) -> PathBuf {
        self.worktrees.join(id.to_string())
    }

    /// Where a job runs tests on other versions of a project's files.
    pub fn scratch(&self, id: JobId) -> PathBuf {
        self.worktrees.join(format!("{id}-scratch"))
    }

    /// Where a person edits this revision of a plan.
    pub fn plan_form(&self, plan: PlanId, revision: u32) -> Result<PathBuf> {
        let folder = self.root.join("edits");
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(folder.join(format!("{plan}-r{revision}.md")))
    }

    pub fn remove_plan_form(&self, plan: PlanId, revision: u32) -> Result<()> {
        let path = self.plan_form(plan, revision)?;
        fs::remove_file(&path).cannot("remove", &path)
    }

    pub fn job(&self, id: JobId) -> JobFiles {
        JobFiles { dir: self.root.join("jobs").join(id.to_string()) }
    }
}

/// Returns its real path.
fn prepare_folder(folder: &Path) -> Result<PathBuf> {
    let prepare = || -> io::Result<PathBuf> {
        fs::create_dir_all(folder)?;
        // A directory with someone's files in it is not ours to hide or lock up.
        if fs::read_dir(folder)?.next().is_none() {
            fs::set_permissions(folder, os::file::private())?;
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        folder.canonicalize()
    };
    prepare().cannot("use the state directory", folder).map_err(|error| {
        error.with_hint("Make it writable, or set WB_STATE_DIR to another directory.")
    })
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

    /// Of the latest command in a scratch copy.
    pub fn scratch_log(&self) -> PathBuf {
        self.dir.join("scratch.log")
    }

    /// All that was found out about the tests after an attempt.
    pub fn tests(&self, attempt: usize) -> PathBuf {
        self.dir.join(format!("tests-{attempt}.md"))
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

    pub fn setup_log(&self, attempt: usize) -> PathBuf {
        self.dir.join(if attempt == 0 {
            "setup.log".into()
        } else {
            format!("setup-{attempt}.log")
        })
    }

    /// Points to the temporary folder of the job's children.
    pub fn temp_link(&self) -> PathBuf {
        self.dir.join("temp")
    }

    /// What a delivery needs to be rolled back or undone.
    pub fn journal(&self) -> PathBuf {
        self.dir.join("journal")
    }

    /// It exists once an undo has begun to bring a worktree back.
    pub fn restoring_mark(&self) -> PathBuf {
        self.dir.join("restoring")
    }

    /// An attempt's answer, if it is longer than the record holds.
    pub fn long_answer(&self, attempt: usize) -> PathBuf {
        self.dir.join(format!("result-{attempt}.md"))
    }

    /// The latest answer.
    pub fn result(&self) -> PathBuf {
        self.dir.join("result.md")
    }
}
