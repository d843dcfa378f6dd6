//! A new snapshot of a work area, and how it differs from the last.

use std::path::{Path, PathBuf};

use crate::{
    domain::evidence::Trees,
    error::Result,
    id::TreeId,
    workspace::{Change, Snapshots, Taken},
};

pub(super) struct Sight {
    since: TreeId,
    pub taken: Taken,
    pub changes: Vec<Change>,
    pub unrecorded: Vec<PathBuf>,
}

impl Sight {
    /// Checking a submodule out is nobody's work, so that goes into all the `trees`.
    pub fn take(snapshots: &Snapshots, root: &Path, trees: &mut Trees) -> Result<Self> {
        let taken = snapshots.take(root, Some(&trees.latest))?;
        let mut changes = snapshots.changes(&trees.latest.tree, &taken.snapshot.tree)?;
        let checkouts = snapshots.submodule_checkouts(root, &changes);
        if !checkouts.is_empty() {
            let Trees { before, after, base, total, latest, without_litter, .. } = trees;
            let all = [before, after, base, total, &mut latest.tree];
            for tree in all.into_iter().chain(without_litter) {
                *tree = snapshots.with_changes(tree, &checkouts)?;
            }
            changes = snapshots.changes(&trees.latest.tree, &taken.snapshot.tree)?;
        }
        let unrecorded = snapshots.unrecorded_changes(&trees.latest, &taken.snapshot)?;
        Ok(Self { since: trees.latest.tree.clone(), taken, changes, unrecorded })
    }

    /// Git is not asked again for the changes that it has just listed.
    pub fn changes_between(
        &self,
        snapshots: &Snapshots,
        from: &TreeId,
        to: &TreeId,
    ) -> Result<Vec<Change>> {
        if (from, to) == (&self.since, &self.taken.snapshot.tree) {
            return Ok(self.changes.clone());
        }
        snapshots.changes(from, to)
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.unrecorded.is_empty()
    }

    /// Sorted.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = self.unrecorded.clone();
        paths.extend(self.changes.iter().flat_map(Change::paths).map(Path::to_owned));
        paths.sort();
        paths.dedup();
        paths
    }
}
