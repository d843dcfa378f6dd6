//! Where a chain's work goes in the end.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{evidence::Candidate, review::Verdict, stored_enum, task::Task};
use crate::{
    error::{Code, Error, Hint, Result},
    id::{CommitId, TreeId},
};

/// A git worktree of ours. Its path never changes, because workers find sessions by directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// The top of the user's checkout.
    pub repository: PathBuf,
    pub root: PathBuf,
    pub branch: Option<String>,
    /// Where it starts. Without one it is a copy of the checkout, uncommitted work included.
    pub commit: Option<CommitId>,
    /// Earlier work to lay over it with conflicts marked.
    pub carry: Option<Candidate>,
    /// A shell command that prepares it.
    pub setup: Option<String>,
}

impl Worktree {
    /// The counterpart of a directory of the checkout.
    pub fn dir_for(&self, cwd: &Path) -> PathBuf {
        self.root.iter().chain(cwd.strip_prefix(&self.repository).into_iter().flatten()).collect()
    }
}

stored_enum! {
    pub enum DeliveryAction { Apply, Discard, Revert }
}

impl Task {
    /// The snapshot that the host approved.
    pub fn approved_tree(&self) -> Option<&TreeId> {
        self.review.as_ref().filter(|review| review.verdict == Verdict::Approve)?.snapshot.as_ref()
    }

    /// All rounds of the chain, up to that snapshot.
    pub fn approved_work(&self) -> Option<Candidate> {
        let base = self.report.evidence.trees.as_ref()?.base.clone();
        Some(Candidate { base, tree: self.approved_tree()?.clone() })
    }

    /// The directory that the delivery has to have to itself.
    pub fn admit_delivery(&self, action: DeliveryAction) -> Result<PathBuf> {
        self.require_settled()?;
        let id = self.job.id;
        let refuse = |problem: &str, hint: Hint| {
            Err(Code::InvalidState.error(format!("task {id} {problem}"), hint))
        };
        match (action, &self.spec.worktree) {
            (DeliveryAction::Unknown, _) => {
                Err(Error::internal("an unknown delivery was asked for"))
            }
            (DeliveryAction::Apply | DeliveryAction::Discard, None) => refuse(
                "worked in place, not in a worktree",
                "Its edits are already there; `revert` undoes them.".into(),
            ),
            (DeliveryAction::Revert, Some(_)) => {
                refuse("worked in a worktree", "Use `discard` to remove that.".into())
            }
            (DeliveryAction::Discard, Some(worktree)) => Ok(worktree.root.clone()),
            _ if self.deliveries.contains(&action) => {
                refuse(&format!("has had its `{action}`"), "There is nothing more to do.".into())
            }
            _ if self.deliveries.contains(&DeliveryAction::Unknown) => refuse(
                "was delivered by a later version",
                "Upgrade, and restart this server.".into(),
            ),
            (DeliveryAction::Apply, _) if self.verdict() != Some(Verdict::Approve) => {
                refuse("is not approved", Hint::ApproveFirst(id))
            }
            (DeliveryAction::Apply, _) if self.approved_work().is_none() => {
                refuse("has no snapshot", "Copy its files from the worktree yourself.".into())
            }
            (DeliveryAction::Apply | DeliveryAction::Revert, _) => Ok(self.cwd.clone()),
        }
    }
}
