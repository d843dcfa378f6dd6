//! How all the branches of a repository stand, found in a few calls of git however many there are.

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
