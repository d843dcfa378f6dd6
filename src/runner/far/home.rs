//! Our folders on a runner, and their deadlines. All that we make there is under one root:
//!
//! ```text
//! PROJECT/snapshots/            git objects, which the project's placements share
//! PROJECT/worktrees/PLACEMENT/
//! PROJECT/jobs/PLACEMENT/       its lock, its notes and the ignored files that it was given
//! ```

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use directories::BaseDirs;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Code, Error, IoContext, Result},
    id::{JobId, TreeId},
    jobs::{environment, ports},
    os::{self, lock, process::ProcessId, tree::ProcessTree},
    store::{JobFiles, StateDir},
    workspace::worktree::remove_scratch,
};

/// For the far end of a link that has died unnoticed to stop its work.
const HANDOVER: Duration = Duration::from_secs(30);
const DEADLINE: &str = "deadline";
/// The process that serves a placement. It stays if that is killed.
const SERVER: &str = "server";
const CHILD: &str = "child";
const KNOWN: &str = "known";

/// One placement's.
pub(super) struct Home {
    pub id: JobId,
    pub state: StateDir,
    pub files: JobFiles,
}

impl Home {
    pub fn of(project: &str, id: JobId) -> Result<Self> {
        if project.is_empty() || !project.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::internal("a project's name is no digest"));
        }
        let root = root()?;
        let _turn = take_turn(&root)?;
        let home = Self::at(&root.join(project), id)?;
        os::file::create_private_dir(&home.given_files()).cannot("create", &home.files.dir)?;
        // So that it is not tidied away before it has been claimed.
        for folder in [&*home.files.dir, home.state.root()] {
            put_off_deadline(folder, Timestamp::now() + 2 * HANDOVER)?;
        }
        Ok(home)
    }

    fn at(project: &Path, id: JobId) -> Result<Self> {
        let state = StateDir::prepare(project, None)?;
        Ok(Self { id, files: state.job(id), state })
    }

    /// Stops whatever an earlier link has left running here. Returns the placement's lock.
    pub fn claim(&self) -> Result<File> {
        if let Some(server) = read::<ProcessId>(&self.files.dir.join(SERVER)) {
            server.terminate();
        }
        let path = self.files.lock();
        let lock = lock::within(&path, HANDOVER).cannot("lock", &path)?.ok_or_else(|| {
            Code::Unavailable.error("an earlier link is still stopping its work", "Try again.")
        })?;
        self.sweep();
        write(&self.files.dir.join(SERVER), &ProcessId::of(std::process::id()))?;
        Ok(lock)
    }

    pub fn record_child(&self, child: &ProcessId) {
        let _ = write(&self.files.dir.join(CHILD), child);
    }

    /// Kills all that the placement's last server has started, unless that has been done.
    pub fn sweep(&self) {
        let [server, child] = [SERVER, CHILD].map(|name| self.files.dir.join(name));
        if server.exists() {
            ProcessTree::new(self.id.to_string(), read(&child), read(&server)).sweep();
            environment::remove_temp_dir(&self.files, self.id);
            let _ = remove_scratch(&self.state.scratch(self.id));
            let _ = (fs::remove_file(child), fs::remove_file(server));
        }
    }

    /// Ten ports, and the lock that keeps them from other placements on this machine.
    pub fn claim_ports(&self) -> Result<Option<(u16, File)>> {
        let folder = root()?.join("ports");
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        for first in ports::unserved(&self.files.dir) {
            let path = folder.join(first.to_string());
            if let Some(lock) = lock::within(&path, Duration::ZERO).cannot("lock", &path)? {
                return Ok(Some((first, lock)));
            }
        }
        Ok(None)
    }

    /// Sets the placement's deadline. The project's objects stay at least as long.
    pub fn keep_for(&self, idle: Duration) -> Result<()> {
        let deadline = Timestamp::now() + idle;
        write(&self.files.dir.join(DEADLINE), &deadline)?;
        put_off_deadline(self.state.root(), deadline)
    }

    /// Trees of which the project has every object, newest last.
    pub fn known(&self) -> Vec<TreeId> {
        read(&self.state.root().join(KNOWN)).unwrap_or_default()
    }

    /// If two placements add one at once, the other's is only sent again.
    pub fn add_known(&self, tree: &TreeId) -> Result<()> {
        let mut known = self.known();
        known.retain(|other| other != tree);
        known.push(tree.clone());
        write(&self.state.root().join(KNOWN), &&known[known.len().saturating_sub(16)..])
    }

    pub fn worktree(&self) -> PathBuf {
        self.state.worktree(self.id)
    }

    pub fn given_files(&self) -> PathBuf {
        self.files.dir.join("given")
    }

    pub fn remove(&self, with_objects: bool) -> Result<()> {
        let _lock = self.claim()?;
        self.remove_placement()?;
        let (root, project) = (root()?, self.state.root());
        let _turn = take_turn(&root)?;
        if with_objects && placements_in(project).is_empty() {
            os::file::remove_tree(project).cannot("remove", project)?;
        }
        Ok(())
    }

    fn remove_placement(&self) -> Result<()> {
        remove_scratch(&self.worktree())?;
        os::file::remove_tree(&self.files.dir).cannot("remove", &self.files.dir)
    }

    /// Stops what killed servers have left running, and removes all that is past its deadline.
    pub fn tidy() -> Result<()> {
        let root = root()?;
        let _turn = take_turn(&root)?;
        let has_expired = |folder: &Path| {
            read::<Timestamp>(&folder.join(DEADLINE)).is_some_and(|it| it < Timestamp::now())
        };
        for project in projects_in(&root) {
            for id in placements_in(&project) {
                let home = Self::at(&project, id)?;
                let Ok(Some(_lock)) = lock::within(&home.files.lock(), Duration::ZERO) else {
                    continue;
                };
                home.sweep();
                if has_expired(&home.files.dir) {
                    home.remove_placement()?;
                }
            }
            if has_expired(&project) && placements_in(&project).is_empty() {
                os::file::remove_tree(&project).cannot("remove", &project)?;
            }
        }
        Ok(())
    }

    pub fn has_any_placement() -> bool {
        let projects = root().map(|root| projects_in(&root)).unwrap_or_default();
        projects.iter().any(|project| !placements_in(project).is_empty())
    }
}

fn root() -> Result<PathBuf> {
    let hint = "Give the user there a HOME that it can write to.";
    let dirs = BaseDirs::new().ok_or_else(|| Error::invalid("there is no home directory", hint))?;
    let root = dirs.cache_dir().join("workbuddy-mcp-runner");
    os::file::create_private_dir(&root).cannot("create", &root).map_err(|it| it.with_hint(hint))?;
    Ok(root)
}

/// It never brings one forward.
fn put_off_deadline(folder: &Path, until: Timestamp) -> Result<()> {
    let path = folder.join(DEADLINE);
    if read(&path) < Some(until) { write(&path, &until) } else { Ok(()) }
}

/// Held while a project's folder is made or removed.
fn take_turn(root: &Path) -> Result<File> {
    lock::exclusive(&root.join("lock")).cannot("lock", root)
}

fn projects_in(root: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
    folders.filter(|folder| folder.join(DEADLINE).exists()).collect()
}

fn placements_in(project: &Path) -> Vec<JobId> {
    let entries = fs::read_dir(project.join("jobs")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(super) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    os::file::replace(path, &serde_json::to_vec(value)?).cannot("write", path)
}
