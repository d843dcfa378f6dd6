//! Worktrees and the branch of a plan run: the only writes to the user's repository.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    Found, Prober, Repository, Snapshots,
    git::{self, Git},
};
use crate::{
    domain::delivery::Worktree,
    error::{IoContext, Result},
    id::CommitId,
    os::{self, lock},
};

const STEP_TRAILER: &str = "Workbuddy-Step";

/// Git can trip over another worktree that is half made or half removed.
fn take_turn(worktree: &Worktree) -> Result<fs::File> {
    let path = worktree.root.with_file_name("lock");
    let folder = worktree.root.parent().unwrap_or(&path);
    fs::create_dir_all(folder).and_then(|()| lock::exclusive(&path)).cannot("lock", &path)
}

/// Makes the worktree anew, replacing whatever an earlier attempt left.
pub fn create(worktree: &Worktree, snapshots: &Snapshots) -> Result<()> {
    remove(worktree)?;
    let Worktree { repository: top, root, branch, .. } = worktree;
    let repository = Repository::around(top, "Move the project back.")?;
    let commit = worktree.commit.clone().map_or_else(|| repository.head_or_empty(), Ok)?;
    let (path, turn) = (root.to_string_lossy(), take_turn(worktree)?);
    let naming = branch.as_ref().map_or(vec!["--detach"], |branch| vec!["-B", branch]);
    repository.git.run(
        &[&["worktree", "add", "--no-checkout"], &naming[..], &[&path, commit.as_str()]].concat(),
    )?;
    drop(turn);
    if worktree.commit.is_some() {
        return Git::user(root).run(&["reset", "--quiet", "--hard"]).map(drop);
    }
    // Copied, not checked out, so that it starts with the checkout's very bytes.
    let mut prober = Prober::new(top);
    for file in snapshots.list(top)? {
        if !matches!(prober.probe(&file), Found::Nothing | Found::Unfit("unreadable")) {
            copy(&top.join(&file), &root.join(&file)).cannot("copy", &top.join(&file))?;
        }
    }
    Git::user(root).run(&["reset", "--quiet"]).map(drop)
}

fn copy(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    match fs::read_link(source) {
        Ok(destination) => os::file::link(&destination, target),
        // A submodule is left empty, as in a fresh clone.
        Err(_) if source.is_dir() => fs::create_dir_all(target),
        Err(_) => fs::copy(source, target).map(drop),
    }
}

/// Removes our folder, git's note of it and our branch. Links inside it are not followed.
pub fn remove(worktree: &Worktree) -> Result<()> {
    let _turn = take_turn(worktree)?;
    match fs::remove_dir_all(&worktree.root) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(error).cannot("remove", &worktree.root);
        }
        _ => {}
    }
    // Each fails if there is nothing to remove. Not `prune`, which would take the user's own too.
    let git = Git::user(&worktree.repository);
    let _ = git.succeeds(&[
        "worktree",
        "remove",
        "--force",
        "--force",
        &worktree.root.to_string_lossy(),
    ]);
    if let Some(branch) = &worktree.branch {
        let _ = git.succeeds(&["branch", "--delete", "--force", branch]);
    }
    Ok(())
}

pub struct Commit {
    pub id: CommitId,
    pub message: String,
}

impl Commit {
    /// Whether it has the trailer that [`Repository::commit_step`] writes for `step`.
    pub fn is_marked_as(&self, step: &str) -> bool {
        let trailer = format!("{STEP_TRAILER}: {step}");
        self.message.lines().any(|line| line.trim() == trailer)
    }
}

impl Repository<'_> {
    pub fn root(&self) -> &Path {
        self.root
    }

    fn commit_tree(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<CommitId> {
        // Our messages are UTF-8, whatever the user writes theirs in.
        let mut git = self.git.clone().config("i18n.commitEncoding=UTF-8");
        if !git.succeeds(&["var", "GIT_COMMITTER_IDENT"])? {
            git =
                git.config("user.name=workbuddy-mcp").config("user.email=workbuddy-mcp@localhost");
        }
        let mut args = vec!["commit-tree", tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        git.feed(&args, message.as_bytes()).map(|id| CommitId::new(git::line(&id)))
    }

    fn head_or_empty(&self) -> Result<CommitId> {
        let empty = || self.commit_tree(&self.git.line(&["mktree"])?, None, "Start\n");
        self.find_commit("HEAD")?.map_or_else(empty, Ok)
    }

    /// HEAD, or if there is uncommitted work, a commit of it on top. `scratch` gets an index.
    pub fn commit_as_it_is(
        &self,
        scratch: &Path,
        is_secret: fn(&Path) -> bool,
    ) -> Result<CommitId> {
        let head = self.head_or_empty()?;
        let git = Git::user(self.root).env("GIT_INDEX_FILE", scratch.join("index"));
        git.run(&["read-tree", head.as_str()])?;
        // This fails, harmlessly, if nothing is tracked yet.
        git.succeeds(&["add", "--update"])?;
        let mut untracked = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        untracked.retain(|path| !is_secret(path) && !git::is_repository(&self.root.join(path)));
        git.feed(
            &["update-index", "--add", "--replace", "-z", "--stdin"],
            &git::nul_list(untracked),
        )?;
        let tree = git.line(&["write-tree"])?;
        if tree == git.line(&["rev-parse", &format!("{head}^{{tree}}")])? {
            return Ok(head);
        }
        self.commit_tree(&tree, Some(head.as_str()), "Uncommitted work at the start of the run\n")
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.find_commit(&format!("refs/heads/{branch}"))
    }

    /// Git refuses if someone has the branch checked out.
    pub fn set_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        self.git.run(&["branch", "--force", "--no-track", branch, commit.as_str()]).map(drop)
    }

    /// The commits that `tip` has and `base` has not.
    pub fn commits_between(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        // The user's configuration may ask for the log in another encoding.
        let args = ["rev-list", "--encoding=UTF-8", "--format=%B%x00", &format!("{base}..{tip}")];
        let log = self.git.line(&args)?;
        let parse = |record: &str| {
            let (id, message) = record.trim_start().strip_prefix("commit ")?.split_once('\n')?;
            Some(Commit { id: CommitId::new(id), message: message.into() })
        };
        Ok(log.split('\0').filter_map(parse).collect())
    }

    /// In a worktree of ours: commits `paths` as a step, on top of its HEAD.
    pub fn commit_step(&self, paths: &[PathBuf], message: &str, step: &str) -> Result<CommitId> {
        self.git.feed(
            &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
            &git::nul_list(paths),
        )?;
        let message = format!("{message}\n\n{STEP_TRAILER}: {step}\n");
        let commit = self.commit_tree(&self.git.line(&["write-tree"])?, Some("HEAD"), &message)?;
        self.git.run(&["update-ref", "--no-deref", "HEAD", commit.as_str()])?;
        Ok(commit)
    }
}
