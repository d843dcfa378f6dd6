//! A task's diff as files and their versions, for a face that lays it out itself.

use std::collections::{BTreeSet, HashSet};

use super::{
    Service,
    request::Scope,
    view::{ChainView, DiffFile, DiffView, FileContents, FileVersion, scope_of_review},
};
use crate::{
    domain::{evidence::Snapshot, task::Task},
    error::Result,
    evidence::candidate::{PresentFiles, sweep_litter},
    id::BlobId,
    text::file::{decode, is_binary},
    workspace::{Change, Snapshots, Version},
};

impl Service {
    /// Without a `scope`, it is the one that shows all there is to judge.
    pub fn diff(&self, chain: &ChainView, scope: Option<Scope>) -> Result<DiffView> {
        let (task, present, snapshots) = (chain.task(), chain.present.as_ref(), self.snapshots()?);
        let area = task.area();
        // What a delivery would write is fixed by an approval.
        let complete_scope = if task.spec.worktree.is_some() && task.approved_work().is_none() {
            Scope::Delivery
        } else {
            Scope::SinceReview
        };
        let scope = scope.unwrap_or_else(|| usual_scope(chain, complete_scope));
        let work = self.work_given(task, scope, present)?;

        let mut outdated = BTreeSet::new();
        if let Some(covered) = covered_by_review(&snapshots, task, present)? {
            let changes = snapshots.changes(&work.work.tree, &covered.tree)?;
            outdated.extend(area.names(changes.iter().flat_map(Change::paths)));
        }
        let mut unrecorded = area.names(snapshots.unrecorded_changes(&work.base, &work.work)?);
        let known: HashSet<String> = unrecorded.iter().cloned().collect();
        let of_chain = task.report.evidence.unrecorded.iter();
        unrecorded.extend(of_chain.filter(|name| !known.contains(*name)).cloned());

        let file = |change: &Change| DiffFile {
            change: change.summary(&area),
            old: change.old.as_ref().map(file_version),
            new: change.new.as_ref().map(file_version),
            is_current: !outdated.contains(&area.name(change.path())),
        };
        let files = snapshots.changes(&work.base.tree, &work.work.tree)?.iter().map(file).collect();
        let outdated = outdated.into_iter().collect();
        Ok(DiffView { scope, files, unrecorded, outdated, complete_scope })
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

fn usual_scope(chain: &ChainView, complete_scope: Scope) -> Scope {
    let task = chain.task();
    let is_edited = chain.present.as_ref().is_some_and(|present| !present.edited.is_empty());
    match scope_of_review(task) {
        _ if task.approved_work().is_some() && task.spec.worktree.is_some() => Scope::Delivery,
        _ if is_edited && !ChainView::is_users_own(task) => complete_scope,
        // Nothing is new since its own review.
        Scope::SinceReview if task.review.is_some() => Scope::Total,
        scope => scope,
    }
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
