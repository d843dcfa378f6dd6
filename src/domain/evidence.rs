//! What this program saw for itself: the changes and the checks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stored_enum;
use crate::id::TreeId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// Names the list of paths that were there from the start but are not in the tree.
    pub unseen: Option<String>,
}

/// Some work: the change from one tree to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(TreeId, TreeId)", into = "(TreeId, TreeId)")]
pub struct Candidate {
    pub base: TreeId,
    pub tree: TreeId,
}

impl From<(TreeId, TreeId)> for Candidate {
    fn from((base, tree): (TreeId, TreeId)) -> Self {
        Self { base, tree }
    }
}

impl From<Candidate> for (TreeId, TreeId) {
    fn from(candidate: Candidate) -> Self {
        (candidate.base, candidate.tree)
    }
}

/// The states of a task's directory.
///
/// `after` and `total` hold the worker's edits only. What checks write, and what people edit
/// between rounds, shows in `latest` and is left out of both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trees {
    /// The start and end of this round.
    pub before: TreeId,
    pub after: TreeId,
    /// The start and end of the whole chain so far.
    pub base: TreeId,
    pub total: TreeId,
    /// The directory as it really was when last seen.
    pub latest: Snapshot,
    /// Fingerprints of protected files that are ignored or too large for a snapshot.
    pub guarded: BTreeMap<String, String>,
}

impl Trees {
    pub fn starting_at(snapshot: Snapshot, guarded: BTreeMap<String, String>) -> Self {
        let tree = || snapshot.tree.clone();
        Self {
            before: tree(),
            after: tree(),
            base: tree(),
            total: tree(),
            latest: snapshot,
            guarded,
        }
    }

    pub fn for_next_task(self, snapshot: Snapshot) -> Self {
        Self { base: self.base, total: self.total, ..Self::starting_at(snapshot, self.guarded) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub trees: Option<Trees>,
    /// Unknown until the worker has run, or if the snapshots failed.
    pub changes: Option<Changes>,
    pub protected_changes: Vec<String>,
    /// Files that the checks wrote, which the diff leaves out.
    pub written_by_checks: Vec<String>,
    /// Files that the chain made or changed, but that a snapshot cannot hold.
    pub unrecorded: Vec<String>,
    /// Why undoing this round by its snapshots could destroy something.
    pub irreversible: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    /// At most [`LISTED`]; the diff has them all.
    pub files: Vec<FileChange>,
    pub file_count: usize,
}

/// How many paths a record lists.
pub const LISTED: usize = 500;

impl Evidence {
    /// The trees, if the snapshot after the worker was taken. Otherwise they are out of date.
    pub fn current_trees(&self) -> Option<&Trees> {
        self.changes.as_ref().and(self.trees.as_ref())
    }
}

stored_enum! {
    pub enum ChangeStatus { Added, Modified, Deleted, Renamed }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub status: ChangeStatus,
    pub added: Option<u64>,
    pub removed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    /// Absent if it was killed, or could not start.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub seconds: f64,
    pub output_tail: String,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn ending(&self) -> String {
        match self.exit_code {
            _ if self.timed_out => "timed out".into(),
            Some(0) => "passed".into(),
            Some(code) => format!("exited with code {code}"),
            None => "was killed".into(),
        }
    }
}

/// A few of `items`, and a count of the rest.
pub fn some_of<S: AsRef<str>>(items: &[S]) -> String {
    let shown: Vec<&str> = items.iter().take(12).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
