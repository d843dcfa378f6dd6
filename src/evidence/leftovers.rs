//! What a worktree holds that its delivery does not carry. While there is any, the worktree stays.

use std::path::PathBuf;

use super::ignored;
use crate::{
    domain::{
        area,
        delivery::Worktree,
        evidence::{Candidate, Snapshot, Trees},
        task::Task,
    },
    error::{Error, Result},
    workspace::{Snapshots, worktree},
};

/// Paths from the area's root, or the worktree's own path if it cannot be looked at. `delivered` is
/// the worktree as the delivery saw it.
pub fn find(snapshots: &Snapshots, task: &Task, delivered: &Snapshot) -> Vec<PathBuf> {
    match &task.spec.worktree {
        Some(worktree) if worktree.root.exists() => look(snapshots, task, worktree, delivered)
            .unwrap_or_else(|_| vec![worktree.root.clone()]),
        _ => Vec::new(),
    }
}

fn look(
    snapshots: &Snapshots,
    task: &Task,
    worktree: &Worktree,
    delivered: &Snapshot,
) -> Result<Vec<PathBuf>> {
    let root = task.area().root;
    let trees = task.report.evidence.trees.as_ref();
    let trees = trees.ok_or_else(|| Error::internal("the task has no snapshot"))?;
    let now = snapshots.take(&root, Some(&trees.latest))?.snapshot;
    let mut paths = edits_since(snapshots, task, delivered, &now)?;

    // Such a repository's files are delivered, but not its history.
    let whole = Candidate { base: trees.start_of_chain(), work: now.clone() };
    let repositories = snapshots.repository_changes(&whole)?.into_iter();
    let nested = repositories.filter(|change| change.new.is_some() && !change.is_of_submodule());
    paths.extend(nested.map(|change| change.path.join(".git")));

    paths.extend(ignored::work_after(snapshots, task, &Trees { latest: now, ..trees.clone() })?);
    if worktree.files_from_runner().exists() {
        paths.push(worktree.files_from_runner());
    }
    // 0.1.0 recorded a worktree from the task's directory down.
    if root != worktree.root {
        let inside = root.strip_prefix(&worktree.root).unwrap_or(&root);
        let up = area::way_up(inside);
        let edited = worktree::edited_files(worktree)?.into_iter();
        paths.extend(edited.filter(|path| !path.starts_with(inside)).map(|path| up.join(path)));
    }
    Ok(paths)
}

/// Edits by hand. What the checks wrote, when an apply ran them again, does not count.
fn edits_since(
    snapshots: &Snapshots,
    task: &Task,
    delivered: &Snapshot,
    now: &Snapshot,
) -> Result<Vec<PathBuf>> {
    if delivered.has_same_files(now) {
        return Ok(Vec::new());
    }
    let mut rechecks = task.rechecks.iter();
    let recheck =
        rechecks.rfind(|recheck| !recheck.altered && recheck.seen.has_same_files(delivered));
    let base = recheck.map_or(delivered, |recheck| &recheck.left);
    let edits = Candidate { base: base.clone(), work: now.clone() };
    let mut paths = snapshots.paths_of(&edits)?;
    paths.extend(snapshots.repository_changes(&edits)?.into_iter().map(|change| change.path));
    Ok(paths)
}
