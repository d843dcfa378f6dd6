//! Where a chain's work goes in the end.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{named_enum, review::Verdict, task::Task};
use crate::{
    error::{Code, Result},
    id::{CommitId, TreeId},
};

/// A git worktree of ours. Its path never changes, because workers find sessions by directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// The top of the user's checkout.
    pub repository: PathBuf,
    pub root: PathBuf,
    pub branch: Option<String>,
    /// Where it starts. Without one it is a copy of the checkout, uncommitted work included.
    pub commit: Option<CommitId>,
    /// Earlier work, from one tree to the other, to lay over it with conflicts marked.
    pub carry: Option<(TreeId, TreeId)>,
    /// A shell command that prepares it.
    pub setup: Option<String>,
}

impl Worktree {
    /// The counterpart of a directory of the checkout.
    pub fn dir_for(&self, cwd: &Path) -> PathBuf {
        self.root.iter().chain(cwd.strip_prefix(&self.repository).into_iter().flatten()).collect()
    }
}

named_enum! {
    pub enum DeliveryAction { Apply, Discard, Revert }
}

impl Task {
    /// The snapshot that the host approved.
    pub fn approved_tree(&self) -> Option<&TreeId> {
        self.review.as_ref().filter(|review| review.verdict == Verdict::Approve)?.snapshot.as_ref()
    }

    /// The directory that the delivery has to have to itself.
    pub fn admit_delivery(&self, action: DeliveryAction) -> Result<PathBuf> {
        self.require_settled()?;
        let refuse = |problem: &str, hint: &str| {
            Err(Code::InvalidState.error(format!("task {} {problem}", self.job.id), hint))
        };
        match (action, &self.spec.worktree) {
            (DeliveryAction::Apply | DeliveryAction::Discard, None) => refuse(
                "worked in place, not in a worktree",
                "Its edits are already there; `revert` undoes them.",
            ),
            (DeliveryAction::Revert, Some(_)) => {
                refuse("worked in a worktree", "Use `discard` to remove that.")
            }
            (DeliveryAction::Discard, Some(worktree)) => Ok(worktree.root.clone()),
            _ if self.deliveries.contains(&action) => {
                refuse(&format!("has had its `{action}`"), "There is nothing more to do.")
            }
            (DeliveryAction::Apply, _) if self.verdict() != Some(Verdict::Approve) => {
                refuse("is not approved", "Approve it with workbuddy_review first.")
            }
            (DeliveryAction::Apply, _) if self.approved_tree().is_none() => {
                refuse("has no snapshot", "Copy its files from the worktree yourself.")
            }
            (DeliveryAction::Apply | DeliveryAction::Revert, _) => Ok(self.cwd.clone()),
        }
    }
}
