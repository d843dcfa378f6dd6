//! Reading the user's commits. Nothing here writes to their repository.

use std::path::PathBuf;

use super::{Repository, git::Git};
use crate::{
    domain::proposal::Home,
    error::{Code, Result},
    id::CommitId,
};

impl Repository<'_> {
    pub fn find_commit(&self, name: &str) -> Result<Option<CommitId>> {
        let revision = format!("{name}^{{commit}}");
        let args = ["rev-parse", "--verify", "-q", "--end-of-options", &revision];
        Ok(self.git.answer(&args)?.map(CommitId::new))
    }

    pub fn commit(&self, name: &str) -> Result<CommitId> {
        self.find_commit(name)?.ok_or_else(|| {
            Code::NotFound.error(
                format!("`{name}` is no commit in {}", self.root.display()),
                "Give a branch, tag or commit id, and fetch it if need be.",
            )
        })
    }

    pub fn default_branch(&self) -> Result<&'static str> {
        for name in ["main", "origin/HEAD", "master", "trunk"] {
            if self.find_commit(name)?.is_some() {
                return Ok(name);
            }
        }
        Ok("HEAD")
    }

    /// The branch that is checked out.
    pub fn own_branch(&self) -> Result<Option<String>> {
        let name = self.git.answer(&["symbolic-ref", "-q", "HEAD"])?.unwrap_or_default();
        Ok(name.strip_prefix("refs/heads/").map(String::from))
    }

    /// `None` before the first commit.
    pub fn home(&self) -> Result<Option<Home>> {
        let Some(head) = self.find_commit("HEAD")? else { return Ok(None) };
        Ok(Some(Home { head, branch: self.own_branch()? }))
    }

    /// The user may since have committed to that branch, or gone to another whose commits are
    /// private.
    pub fn as_it_now_is(&self, began: &Home) -> Result<Home> {
        let head = match (&began.branch, self.home()?) {
            (Some(branch), _) => self.branch_tip(branch)?,
            (None, Some(Home { head, branch: None })) => {
                self.is_in_history_of(&began.head, &head)?.then_some(head)
            }
            (None, _) => None,
        };
        if let Some(head) = head {
            return Ok(Home { head, branch: began.branch.clone() });
        }
        if self.has(&began.head)?
            && (self.is_merged(&began.head)? || self.unpushed(&began.head)?.is_empty())
        {
            return Ok(began.clone());
        }
        // It has been amended or thrown away, so nothing may be built on it.
        let name = self.default_branch()?;
        Ok(Home { head: self.commit(name)?, branch: self.branch_tip(name)?.map(|_| name.into()) })
    }

    pub fn has(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.find_commit(commit.as_str())?.is_some())
    }

    /// Changed and new files that do not lie below the directory, from the top of the repository.
    pub fn uncommitted_outside(&self) -> Result<Vec<PathBuf>> {
        let git = Git::user(self.root);
        let mut paths = git.untracked()?;
        paths.extend(git.paths(&["ls-files", "-z", "--modified"])?);
        paths.extend(git.paths(&["diff", "-z", "--cached", "--name-only"])?);
        paths.retain(|path| !path.starts_with(self.prefix()));
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// False too if the repository does not have the `commit`.
    pub fn is_in_history_of(&self, commit: &CommitId, tip: &CommitId) -> Result<bool> {
        self.git.succeeds(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()])
    }

    /// Whether a branch that is not one of ours has this commit.
    pub fn is_merged(&self, tip: &CommitId) -> Result<bool> {
        let listing =
            ["for-each-ref", "--format=%(refname)", "--contains", tip.as_str(), "refs/heads"];
        let ours = format!("refs/heads/{}", self.branch_prefix()?);
        Ok(self.git.line(&listing)?.lines().any(|name| !name.starts_with(&ours)))
    }

    pub fn have_same_files(&self, one: &CommitId, other: &CommitId) -> Result<bool> {
        let tree = |commit: &CommitId| self.git.line(&["rev-parse", &format!("{commit}^{{tree}}")]);
        Ok(tree(one)? == tree(other)?)
    }

    /// The last commit that both have, or else `base`.
    pub fn fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let found = self.git.answer(&["merge-base", base.as_str(), head.as_str()])?;
        Ok(found.map_or(base.clone(), CommitId::new))
    }

    /// The paths that differ between two commits, from the top of the repository.
    pub fn written_and_removed(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let list = |filter| {
            let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", filter];
            Git::user(self.root).paths(&[&options[..], &[from.as_str(), to.as_str()]].concat())
        };
        Ok((list("--diff-filter=d")?, list("--diff-filter=D")?))
    }

    /// The same in one list.
    pub fn differing(&self, one: &CommitId, other: &CommitId) -> Result<Vec<PathBuf>> {
        let (written, removed) = self.written_and_removed(one, other)?;
        Ok([written, removed].concat())
    }
}
