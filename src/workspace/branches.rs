//! The branches of the user's repository, and the names of ours.

use std::collections::{HashMap, HashSet};

use super::{Repository, git};
use crate::{error::Result, id::CommitId};

/// By name.
pub type Branches = HashMap<String, Branch>;

pub struct Branch {
    pub tip: CommitId,
    /// One of the user's own branches has its tip.
    pub is_merged: bool,
}

impl Repository<'_> {
    /// What our branches begin with. A branch `workbuddy` leaves no room for a folder of that name.
    pub fn branch_prefix(&self) -> Result<&'static str> {
        Ok(if self.branch_tip("workbuddy")?.is_some() { "workbuddy-" } else { "workbuddy/" })
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.find_commit(&format!("refs/heads/{branch}"))
    }

    /// `name` after our prefix, and with a number if a branch has that name.
    pub fn unused_branch(&self, name: &str) -> Result<String> {
        let prefix = self.branch_prefix()?;
        let (mut branch, mut number) = (format!("{prefix}{name}"), 1);
        while self.branch_tip(&branch)?.is_some() {
            number += 1;
            branch = format!("{prefix}{name}-{number}");
        }
        Ok(branch)
    }

    /// Git refuses if someone has the branch checked out.
    pub fn set_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        let moved = self.git.run(&["branch", "--force", "--no-track", branch, commit.as_str()]);
        moved.map(drop).map_err(|error| {
            error.with_hint("If you are on that branch, switch away from it. Then try again.")
        })
    }

    /// In a few calls of git, however many there are.
    pub fn branches(&self) -> Result<Branches> {
        let format = "--format=%(objectname) %(refname:lstrip=2)";
        let listing = self.git.line(&["for-each-ref", format, "refs/heads"])?;
        let all = listing.lines().filter_map(|line| line.split_once(' '));
        let prefix = self.branch_prefix()?;
        let mut revisions = String::new();
        for (tip, name) in all.clone() {
            revisions += &format!("{}{tip}\n", if name.starts_with(prefix) { "" } else { "^" });
        }
        let unmerged = git::line(&self.git.feed(&["rev-list", "--stdin"], revisions.as_bytes())?);
        let unmerged: HashSet<&str> = unmerged.lines().collect();
        let branch = |(tip, name): (&str, &str)| {
            (name.into(), Branch { tip: CommitId::new(tip), is_merged: !unmerged.contains(tip) })
        };
        Ok(all.map(branch).collect())
    }
}
