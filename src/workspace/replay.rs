//! Brings commits onto the HEAD of a worktree of ours, by picking or by merging them.

use std::path::PathBuf;

use super::{Repository, git::Git};
use crate::{
    domain::proposal::Home,
    error::{Error, Result},
    id::CommitId,
    os::capture::Leash,
};

pub enum Replayed {
    As(CommitId),
    /// In these files, from the top of the repository.
    Conflicted(Vec<PathBuf>),
}

impl Repository<'_> {
    /// Makes the commits of `to` that none of `after` has again, on top of HEAD.
    pub fn replay(&self, after: &[&CommitId], to: &CommitId, leash: &Leash) -> Result<Replayed> {
        let git = self.merger(leash)?;
        let mut listing = vec!["rev-list", "--reverse", "--topo-order", "--no-merges", to.as_str()];
        listing.extend(["--not", "HEAD"].into_iter().chain(after.iter().map(|it| it.as_str())));
        for commit in git.line(&listing)?.lines() {
            let picking = ["cherry-pick", "--keep-redundant-commits", "--cleanup=verbatim", commit];
            if let Err(error) = git.run(&picking) {
                return conflicts_or(error, &git);
            }
        }
        self.commit("HEAD").map(Replayed::As)
    }

    /// Merges the user's branch into HEAD.
    pub fn merge(&self, theirs: &Home, leash: &Leash) -> Result<Replayed> {
        let (git, message) = (self.merger(leash)?, format!("Merge {}", theirs.name()));
        let options = ["--no-ff", "--no-log", "--no-verify-signatures", "--no-autostash"];
        match git.run(&[&["merge"], &options[..], &["-m", &message, theirs.head.as_str()]].concat())
        {
            Ok(_) => self.commit("HEAD").map(Replayed::As),
            Err(error) => conflicts_or(error, &git),
        }
    }

    fn merger(&self, leash: &Leash) -> Result<Git> {
        let git = self.committer(self.adder(leash))?;
        Ok(git.config("commit.gpgSign=false").config("rerere.enabled=false"))
    }
}

/// Git has failed to merge, which is an error unless it has left conflicts.
fn conflicts_or(error: Error, git: &Git) -> Result<Replayed> {
    let unmerged = git.paths(&["diff", "-z", "--name-only", "--diff-filter=U"])?;
    if unmerged.is_empty() { Err(error) } else { Ok(Replayed::Conflicted(unmerged)) }
}
