//! Git worktrees of our own.

mod replica;
mod scratch;
mod shelf;
mod sparse;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub use replica::{Replica, excludes_of};
pub use scratch::{Scratch, remove_scratch};
pub use shelf::Shelf;
pub use sparse::check_out_too;

use super::{Found, Prober, Repository, Snapshots, content::Content, git::Git, probe::Unfit};
use crate::{
    domain::delivery::Worktree,
    error::{IoContext, Result},
    id::CommitId,
    os::{self, capture::Leash, lock},
};

/// Git can trip over another worktree that is half made or half removed.
fn take_turn(worktree: &Worktree) -> Result<fs::File> {
    let path = worktree.root.with_file_name("lock");
    let folder = worktree.root.parent().unwrap_or(&path);
    fs::create_dir_all(folder).and_then(|()| lock::exclusive(&path)).cannot("lock", &path)
}

/// Its folder must not exist.
pub fn create(worktree: &Worktree, snapshots: &Snapshots, leash: &Leash) -> Result<()> {
    let Worktree { repository: top, root, branch, .. } = worktree;
    let repository = Repository::around(top, "Move the project back.")?;
    let head = repository.head_or_empty()?;
    let commit = worktree.commit.as_ref().unwrap_or(&head);
    let (path, turn) = (root.to_string_lossy(), take_turn(worktree)?);
    unregister(worktree);
    let naming = branch.as_ref().map_or(vec!["--detach"], |branch| vec!["-B", branch]);
    repository.git.run(
        &[&["worktree", "add", "--no-checkout"], &naming[..], &[&path, commit.as_str()]].concat(),
    )?;
    drop(turn);
    let git = Git::user(root).on_leash(leash);
    share_git_crypt_keys(&repository.git, &git)?;
    if worktree.commit.is_some() {
        git.run(&["reset", "--quiet", "--hard"])?;
        return sparse::check_out_changes_since(&head, root, leash);
    }
    // Copied, not checked out, so that it starts with the checkout's very bytes.
    let mut prober = Prober::new(top);
    for listed in snapshots.list(top)? {
        let Some(file) = prober.stored_path(&listed) else { continue };
        let found = prober.probe(&file);
        copy(&found, &top.join(&file), &root.join(&file)).cannot("copy", &top.join(&file))?;
    }
    git.run(&["reset", "--quiet"])?;
    // The user has added these by force, so they are part of the project.
    let ignored = git.paths(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?;
    git.add_by_force(&ignored)
}

/// git-crypt looks for them in the worktree's own git folder, and without them every checkout
/// fails.
fn share_git_crypt_keys(checkout: &Git, worktree: &Git) -> Result<()> {
    let keys = checkout.folder("--git-dir")?.join("git-crypt");
    if !keys.exists() {
        return Ok(());
    }
    let link = worktree.folder("--git-dir")?.join("git-crypt");
    os::file::link(&keys, &link).cannot("create", &link)
}

fn copy(found: &Found, source: &Path, target: &Path) -> io::Result<()> {
    let copied = match found {
        Found::Nothing | Found::Unfit(Unfit::Unreadable) => Ok(()),
        // It is left empty, as a submodule is in a fresh clone.
        Found::Repository => fs::create_dir_all(target),
        Found::Link | Found::File(_) | Found::Unfit(Unfit::TooLarge) => {
            fs::create_dir_all(target.parent().unwrap_or(target))?;
            os::file::copy_tree(source, target)
        }
    };
    match copied {
        // An editor's temporary file may go between the listing and the copy.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        copied => copied,
    }
}

/// Removes our folder, git's note of it and our branch, for good. Links inside it are not followed.
///
/// Only for a worktree in which nobody has worked, or that has just been seen to hold nothing but
/// what was delivered. Any other goes on a [`Shelf`].
pub fn remove(worktree: &Worktree) -> Result<()> {
    let _turn = take_turn(worktree)?;
    for folder in [&worktree.root, &worktree.annex()] {
        os::file::remove_tree(folder).cannot("remove", folder)?;
    }
    unregister(worktree);
    Ok(())
}

/// The files that git shows as changed or new, and that the checkout does not have the same.
pub fn edited_files(worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let git = Git::user(&worktree.root);
    let mut paths = git.paths(&["diff", "-z", "--name-only", "--no-renames", "HEAD", "--"])?;
    paths.extend(git.untracked()?);
    let read = |dir: &Path, path: &Path| Content::read(&dir.join(path)).ok().flatten();
    paths.retain(|path| read(&worktree.root, path) != read(&worktree.repository, path));
    Ok(paths)
}

/// Whether its folder or its branch is still there.
pub fn is_left(worktree: &Worktree) -> bool {
    worktree.root.exists() || tip_of(worktree).is_some()
}

fn tip_of(worktree: &Worktree) -> Option<CommitId> {
    let repository = Repository::around(&worktree.repository, "").ok()?;
    repository.branch_tip(worktree.branch.as_ref()?).ok()?
}

/// Makes git forget a worktree whose folder is gone.
fn unregister(worktree: &Worktree) {
    if worktree.root.exists() {
        return;
    }
    // Each fails if there is nothing to remove. Not `prune`, which would take the user's own too.
    let git = Git::user(&worktree.repository);
    let root = worktree.root.to_string_lossy();
    let _ = git.succeeds(&["worktree", "remove", "--force", "--force", &root]);
    if let Some(branch) = &worktree.branch {
        let _ = git.succeeds(&["branch", "--delete", "--force", branch]);
    }
}
