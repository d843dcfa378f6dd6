//! A job's own worktree, for merging and checking.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    domain::{
        area::Area,
        delivery::{Carry, Worktree},
        evidence::{Candidate, LISTED},
        proposal::Home,
        task::Task,
    },
    error::{IoContext, Result},
    id::CommitId,
    jobs::Supervisor,
    workspace::{Journal, Merge, Merged, Replayed, Repository, Snapshots, worktree},
};

/// It is made anew each time, and so holds a commit exactly as anyone would check it out.
pub struct Checkout<'a> {
    pub supervisor: &'a Supervisor,
    /// A directory of the user's checkout.
    pub cwd: &'a Path,
    pub root: PathBuf,
}

/// What came of making a task's work a commit. Paths are from the task's directory.
pub enum Landing {
    /// No branch has it yet.
    Committed(CommitId),
    Conflicted(Vec<String>),
    /// The work changes these submodules, or files in them, which no commit of ours can hold.
    InSubmodule(Vec<String>),
}

impl<'a> Checkout<'a> {
    /// Merges each part of the task's `work` in turn `onto` a commit.
    pub fn commit(
        &self,
        task: &Task,
        work: &[Candidate],
        onto: &CommitId,
        message: &str,
    ) -> Result<Landing> {
        let Supervisor { store, files, .. } = self.supervisor;
        let (snapshots, leash) = (Snapshots::open(store.dir.root())?, self.supervisor.leash());
        let area = task.area();
        let dir = self.check_out(onto, &snapshots)?.dir_for(&task.destination());
        fs::create_dir_all(&dir).cannot("create", &dir)?;
        let ours = Repository::around(&dir, "Run it again.")?;

        let mut in_submodules = Vec::new();
        for part in work {
            let paths = snapshots.paths_of(part)?;
            worktree::check_out_too(&dir, &paths, &leash)?;
            let mut repositories = snapshots.repository_changes(part)?;
            repositories.retain(|change| change.is_of_submodule());
            in_submodules.extend(repositories.into_iter().map(|change| change.path));
            in_submodules.extend(ours.in_submodules(paths)?);
        }
        if !in_submodules.is_empty() {
            return Ok(Landing::InSubmodule(area.names(in_submodules.iter().take(LISTED))));
        }
        let mut merge = Merge::new(&snapshots, &dir);
        for part in work {
            merge.add(part, std::slice::from_ref(&area.root))?;
        }
        let Merged { edits, conflicts, .. } = merge.finish()?;
        if !conflicts.is_empty() {
            return Ok(Landing::Conflicted(area.names(conflicts)));
        }
        Journal::write_without_undo(&edits, &files.dir)?;
        ours.commit_edits(&edits, message, &leash).map(Landing::Committed)
    }

    /// Makes the commits of `to` that none of `after` has again, on top of `onto`.
    pub fn replay(&self, after: &[&CommitId], to: &CommitId, onto: &CommitId) -> Result<Replayed> {
        self.repository_at(onto)?.replay(after, to, &self.supervisor.leash())
    }

    /// `commit` with the user's branch merged in. `None` if they conflict.
    pub fn merge(&self, commit: &CommitId, theirs: &Home) -> Result<Option<CommitId>> {
        Ok(match self.repository_at(commit)?.merge(theirs, &self.supervisor.leash())? {
            Replayed::As(merged) => Some(merged),
            Replayed::Conflicted(_) => None,
        })
    }

    /// Whether the commit `at` has the change from `base` to `work`, even if squashed or rebased.
    pub fn has_change(&self, base: &CommitId, work: &CommitId, at: &CommitId) -> Result<bool> {
        match self.replay_as_one(base, work, at, "The work\n")? {
            Replayed::As(with) => self.repository()?.have_same_files(&with, at),
            Replayed::Conflicted(_) => Ok(false),
        }
    }

    /// Makes the difference between two commits one commit, on top of `onto`.
    pub fn replay_as_one(
        &self,
        from: &CommitId,
        to: &CommitId,
        onto: &CommitId,
        message: &str,
    ) -> Result<Replayed> {
        self.replay(&[from], &self.repository()?.commit_again(to, from, message)?, onto)
    }

    fn repository_at(&self, commit: &CommitId) -> Result<Repository<'_>> {
        self.check_out(commit, &Snapshots::open(self.supervisor.store.dir.root())?)?;
        Repository::around(&self.root, "Run it again.")
    }

    pub fn check_out(&self, commit: &CommitId, snapshots: &Snapshots) -> Result<Worktree> {
        remove_checkout(&self.root, self.cwd)?;
        let worktree = self.worktree_at(commit)?;
        worktree::create(&worktree, snapshots, &self.supervisor.leash())?;
        Ok(worktree)
    }

    pub(super) fn worktree_at(&self, commit: &CommitId) -> Result<Worktree> {
        Ok(Worktree { commit: Some(commit.clone()), ..worktree_of(&self.root, self.cwd)? })
    }

    /// The user's repository.
    pub fn repository(&self) -> Result<Repository<'a>> {
        Repository::around(self.cwd, "Move the project back.")
    }

    pub fn area(&self) -> Result<Area> {
        Ok(Area { root: self.root.clone(), prefix: self.repository()?.prefix().into() })
    }
}

/// Removes it even if a job that was killed has left it.
pub fn remove_checkout(root: &Path, cwd: &Path) -> Result<()> {
    if !root.exists() {
        return Ok(());
    }
    worktree::remove(&worktree_of(root, cwd)?)
}

fn worktree_of(root: &Path, cwd: &Path) -> Result<Worktree> {
    Ok(Worktree {
        repository: Repository::around(cwd, "Move the project back.")?.root().into(),
        root: root.into(),
        branch: None,
        commit: None,
        carry: Carry::default(),
        setup: None,
    })
}
