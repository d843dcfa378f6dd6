//! A task's diff as files and their versions, for a face that lays it out itself.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    Service,
    request::Scope,
    view::{ChainView, DiffFile, DiffView, FileContents, FileVersion, scope_of_review},
};
use crate::{
    domain::{evidence::Snapshot, task::Task},
    error::Result,
    evidence::candidate::{PresentFiles, sweep_litter},
    id::{BlobId, TreeId},
    text::file::{decode, is_binary},
    workspace::{Change, LineCounts, Snapshots, Version},
};

impl Service {
    /// Without a `scope`, it is one that shows all there is to judge.
    pub fn diff(&self, chain: &ChainView, scope: Option<Scope>) -> Result<DiffView> {
        let (task, present, snapshots) = (chain.task(), chain.present.as_ref(), self.snapshots()?);
        let (area, is_chosen) = (task.area(), scope.is_some());
        let (scope, complete_scope) = (scope.unwrap_or(usual_scope(task)), complete_scope(task));
        let work = self.work_given(task, scope, present)?;
        let outdated = match covered_by_review(&snapshots, task, present)? {
            Some(covered) => differing(&snapshots, &work.work, &covered)?,
            None => BTreeSet::new(),
        };
        let mut left_out = outdated.clone();
        if scope == Scope::Round && task.parent.is_some() && task.review.is_none() {
            left_out.extend(self.unreviewed_before(&snapshots, task, present, &work.base)?);
        }
        let falls_short = !left_out.is_empty() && !ChainView::is_users_own(task);
        if falls_short && !is_chosen {
            return self.diff(chain, Some(complete_scope));
        }

        let mut unrecorded = BTreeSet::from_iter(task.report.evidence.unrecorded.clone());
        unrecorded.extend(area.names(snapshots.unrecorded_changes(&work.base, &work.work)?));
        let file = |change: &Change| DiffFile {
            change: change.summary(&area),
            old: change.old.as_ref().map(file_version),
            new: change.new.as_ref().map(file_version),
            is_current: !outdated.contains(change.path()),
        };
        Ok(DiffView {
            scope,
            files: snapshots
                .uncounted_changes(&work.base.tree, &work.work.tree)?
                .iter()
                .map(file)
                .collect(),
            unrecorded: unrecorded.into_iter().collect(),
            left_out: area.names(left_out),
            complete_scope,
            from: work.base.tree,
            to: work.work.tree,
        })
    }

    /// What changed after the last review, but before the `start` of this round.
    fn unreviewed_before(
        &self,
        snapshots: &Snapshots,
        task: &Task,
        present: Option<&PresentFiles>,
        start: &Snapshot,
    ) -> Result<BTreeSet<PathBuf>> {
        // A review by 0.1.0 may have no snapshot, and then all rounds are unreviewed for us.
        let since = self.work_given(task, Scope::SinceReview, present);
        let since = since.or_else(|_| self.work_given(task, Scope::Total, present))?;
        let before = differing(snapshots, &since.base, start)?;
        Ok(&before & &differing(snapshots, &since.base, &since.work)?)
    }

    /// Apart from the diff, since it reads every file.
    pub fn line_counts(&self, from: &TreeId, to: &TreeId) -> Result<LineCounts> {
        self.snapshots()?.line_counts(from, to)
    }

    pub fn file_contents(
        &self,
        old: Option<&BlobId>,
        new: Option<&BlobId>,
    ) -> Result<FileContents> {
        let ids: Vec<&str> = old.into_iter().chain(new).map(BlobId::as_str).collect();
        let mut blobs = self.snapshots()?.blobs(&ids)?.into_iter();
        let [old, new] = [old, new].map(|id| id.and_then(|_| blobs.next()).unwrap_or_default());
        if is_binary(&old) || is_binary(&new) {
            return Ok(FileContents::Binary { old_bytes: old.len(), new_bytes: new.len() });
        }
        let text = |bytes: &[u8]| self.settings.secrets.redact_keeping_lines(decode(bytes).into());
        Ok(FileContents::Text { old: text(&old), new: text(&new) })
    }
}

fn usual_scope(task: &Task) -> Scope {
    match scope_of_review(task) {
        scope if task.is_approval_outdated() => scope,
        _ if task.approved_work().is_some() && task.spec.worktree.is_some() => Scope::Delivery,
        // Nothing is new since its own review.
        Scope::SinceReview if task.review.is_some() => Scope::Total,
        scope => scope,
    }
}

/// It ends at the files as they now are. What a delivery would write is fixed by an approval.
fn complete_scope(task: &Task) -> Scope {
    if task.spec.worktree.is_some() && task.approved_work().is_none() {
        Scope::Delivery
    } else {
        Scope::SinceReview
    }
}

fn differing(snapshots: &Snapshots, from: &Snapshot, to: &Snapshot) -> Result<BTreeSet<PathBuf>> {
    let changes = snapshots.uncounted_changes(&from.tree, &to.tree)?;
    Ok(changes.iter().flat_map(Change::paths).map(PathBuf::from).collect())
}

fn covered_by_review(
    snapshots: &Snapshots,
    task: &Task,
    present: Option<&PresentFiles>,
) -> Result<Option<Snapshot>> {
    let (Some(present), Some(trees)) = (present, &task.report.evidence.trees) else {
        return Ok(None);
    };
    match &present.candidate {
        Some(candidate) => Ok(Some(candidate.work.clone())),
        None => sweep_litter(snapshots, trees, present.snapshot.clone()).map(Some),
    }
}

fn file_version(version: &Version) -> FileVersion {
    FileVersion {
        blob: BlobId::new(&version.id),
        is_link: version.is_link(),
        is_executable: version.is_executable(),
    }
}
