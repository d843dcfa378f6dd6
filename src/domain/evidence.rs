//! What this program saw for itself: the changes and the checks.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{proposal::Home, review::Review, stored_enum};
use crate::id::{CommitId, ManifestId, TreeId};

/// A work area at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// Names the list of paths that were there from the start but are not in the tree.
    pub unseen: Option<String>,
    /// Names its permissions, and its files that a tree cannot hold. 0.1.0 kept none.
    #[serde(default)]
    pub manifest: Option<ManifestId>,
}

impl Snapshot {
    pub fn of_tree(tree: TreeId) -> Self {
        Self { tree, ..Self::default() }
    }

    pub fn has_same_files(&self, other: &Self) -> bool {
        let manifests = self.manifest.as_ref().zip(other.manifest.as_ref());
        self.tree == other.tree && manifests.is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// Some work: the change from one snapshot of a work area to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub base: Snapshot,
    pub work: Snapshot,
}

impl Candidate {
    pub fn reversed(self) -> Self {
        Self { base: self.work, work: self.base }
    }
}

/// The states of a task's work area.
///
/// `after` and `total` hold the worker's edits only. What checks write, and what people edit
/// between rounds, shows in `latest` and is left out of both.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trees {
    /// The start and end of this round.
    pub before: TreeId,
    pub after: TreeId,
    pub before_manifest: Option<ManifestId>,
    /// The start and end of the whole chain so far.
    pub base: TreeId,
    pub total: TreeId,
    pub base_manifest: Option<ManifestId>,
    /// When `base` was taken. 0.1.0 did not note it.
    pub began_at: Option<Timestamp>,
    /// Earlier rounds have no snapshots, so `base` already holds their work.
    pub starts_late: bool,
    /// The area as it really was when last seen.
    pub latest: Snapshot,
    /// `latest` without its litter: the files that only a check has made.
    pub without_litter: Option<TreeId>,
    /// The litter that no tree holds.
    pub large_litter: BTreeSet<String>,
    /// The ignored files and folders that hold work, and those that a check made. In place, only
    /// those count as work that a rule of the worker's hides.
    pub ignored_work: BTreeSet<String>,
    pub ignored_litter: BTreeSet<String>,
    /// In a worktree: the folders of installed dependencies that the worker has changed.
    pub changed_dependencies: BTreeSet<String>,
    /// In a worktree: what a delivery of `latest` would write.
    pub candidate: Option<Candidate>,
    /// In place: names what lay around the recorded files when this round began.
    pub surroundings: Option<ManifestId>,
    /// Fingerprints of protected files that are ignored or too large for a snapshot.
    pub guarded: BTreeMap<String, String>,
    /// Names the same for all the ignored files that a protected path covers.
    pub watched: Option<ManifestId>,
}

impl Trees {
    pub fn starting_at(snapshot: Snapshot) -> Self {
        let (base, base_manifest) = (snapshot.tree.clone(), snapshot.manifest.clone());
        let (total, without_litter) = (base.clone(), Some(base.clone()));
        Self { base, base_manifest, total, without_litter, ..Self::default() }
            .for_round_from(snapshot)
    }

    pub fn for_round_from(self, snapshot: Snapshot) -> Self {
        Self {
            before: snapshot.tree.clone(),
            after: snapshot.tree.clone(),
            before_manifest: snapshot.manifest.clone(),
            latest: snapshot,
            candidate: None,
            surroundings: None,
            ..self
        }
    }

    pub fn start_of_chain(&self) -> Snapshot {
        let (tree, manifest) = (self.base.clone(), self.base_manifest.clone());
        Snapshot { tree, manifest, ..self.latest.clone() }
    }

    /// All that has changed since the chain began, whoever did it.
    pub fn whole_chain(&self) -> Candidate {
        Candidate { base: self.start_of_chain(), work: self.latest.clone() }
    }

    pub fn start_of_round(&self) -> Snapshot {
        let (tree, manifest) = (self.before.clone(), self.before_manifest.clone());
        Snapshot { tree, manifest, ..self.latest.clone() }
    }

    /// To 0.1.0, all that checks wrote was litter.
    pub fn without_litter(&self) -> &TreeId {
        self.without_litter.as_ref().unwrap_or(&self.total)
    }
}

/// The snapshots that records still refer to.
#[derive(Default)]
pub struct InUse {
    pub trees: BTreeSet<TreeId>,
    pub manifests: BTreeSet<ManifestId>,
}

impl InUse {
    pub fn add(&mut self, trees: &Trees, review: Option<&Review>) {
        let reviewed = review.and_then(|review| review.candidate.clone());
        let candidates = trees.candidate.clone().into_iter().chain(reviewed);
        let snapshots = [trees.start_of_chain(), trees.start_of_round(), trees.latest.clone()]
            .into_iter()
            .chain(review.and_then(Review::seen))
            .chain(candidates.flat_map(|candidate| [candidate.base, candidate.work]));
        for snapshot in snapshots {
            self.trees.insert(snapshot.tree);
            self.manifests.extend(snapshot.manifest);
        }
        self.trees.extend([&trees.after, &trees.total, trees.without_litter()].map(Clone::clone));
        self.manifests.extend(trees.surroundings.iter().chain(&trees.watched).cloned());
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub trees: Option<Trees>,
    /// Unknown until the worker has run, and while the last snapshot that was due has failed.
    pub changes: Option<Changes>,
    pub protected_changes: Vec<String>,
    /// Files that checks have written in any round. The worker's diff leaves them out.
    pub written_by_checks: Vec<String>,
    /// Files that the chain made or changed, but that a snapshot cannot hold.
    pub unrecorded: Vec<String>,
    /// Files in which a step conflicted with its branch in a way that markers cannot show.
    pub unmarked_conflicts: Vec<String>,
    /// The checks that failed because a program is not installed.
    pub unrunnable_checks: Vec<String>,
    /// Why undoing this round by its snapshots could destroy something.
    pub irreversible: Option<String>,
    /// When this round began. Absent for a step, and if the project had no commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<Home>,
    /// In place: HEAD after the worker, if that is another commit than before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_moved_to: Option<CommitId>,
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

    /// The trees, if they show all that the chain has done.
    pub fn complete_trees(&self) -> Option<&Trees> {
        self.current_trees().filter(|trees| !trees.starts_late)
    }

    pub fn is_complete(&self) -> bool {
        self.complete_trees().is_some()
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
