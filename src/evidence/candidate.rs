//! From the files of a worktree to the candidate that is delivered.
//!
//! An apply writes all that changed, apart from litter in a protected place. A commit has no
//! litter, and no link out of the tree. Neither has the ignored files that the worktree was given.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{corrections, given, protection::Protection, sight::Sight};
use crate::{
    domain::{
        area::leads_outside,
        evidence::{Candidate, Snapshot, Trees},
        review::Review,
        task::Task,
    },
    error::{Code, Error, Result},
    id::TreeId,
    os,
    workspace::{Change, Snapshots},
};

/// A task's work area as it is now.
pub struct PresentFiles {
    pub snapshot: Snapshot,
    /// What has changed since the task ended.
    pub edited: Vec<PathBuf>,
    /// Absent in place, and if the snapshots miss the start of the chain.
    pub candidate: Option<Candidate>,
    /// The protected paths that the candidate changes.
    pub protected: Vec<String>,
}

/// `None` if the task has no snapshot to compare with.
pub fn present_files(snapshots: &Snapshots, task: &Task) -> Result<Option<PresentFiles>> {
    let Some(mut trees) = task.report.evidence.trees.clone() else { return Ok(None) };
    let sight = Sight::take(snapshots, &task.area().root, &mut trees)?;
    let (edited, snapshot) = (sight.paths(), sight.taken.snapshot);
    let mut present = PresentFiles { snapshot, edited, candidate: None, protected: Vec::new() };
    if task.spec.worktree.is_some() && !trees.starts_late {
        adopt_manifest(snapshots, &mut trees, &present.snapshot, &task.report.evidence.unrecorded)?;
        let candidate = choose(snapshots, task, &trees, &present.snapshot)?.candidate;
        let paths = snapshots.paths_of(&candidate)?;
        present.protected =
            Protection::of(task)?.violations(paths.iter().map(PathBuf::as_path), &trees.guarded);
        present.candidate = Some(candidate);
    }
    Ok(Some(present))
}

/// Gives a chain of 0.1.0 the manifest that its start must have had: the large files that are there
/// `now`, apart from those that it reported as `unrecorded`.
pub(super) fn adopt_manifest(
    snapshots: &Snapshots,
    trees: &mut Trees,
    now: &Snapshot,
    unrecorded: &[String],
) -> Result<()> {
    if trees.base_manifest.is_none() {
        let is_work = |path: &Path| unrecorded.iter().any(|made| path.starts_with(made));
        trees.base_manifest = snapshots.without_stamps(now.clone(), is_work)?.manifest;
    }
    Ok(())
}

/// The area as it was last seen, without the files that only a check has made.
pub(super) fn without_litter(snapshots: &Snapshots, trees: &Trees) -> Result<Snapshot> {
    sweep_litter(snapshots, trees, trees.latest.clone())
}

/// The same for a snapshot that may also have edits by hand.
pub fn sweep_litter(snapshots: &Snapshots, trees: &Trees, seen: Snapshot) -> Result<Snapshot> {
    let tree = tree_without_litter(snapshots, trees, &seen.tree)?;
    let snapshot = Snapshot { tree, ..seen };
    snapshots.without_stamps(snapshot, |path| trees.large_litter.contains(&*path.to_string_lossy()))
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Apply,
    Commit,
}

/// `seen` is the latest of the `trees`, or a later one.
pub fn tree_without_litter(snapshots: &Snapshots, trees: &Trees, seen: &TreeId) -> Result<TreeId> {
    snapshots.graft(trees.without_litter(), &trees.latest.tree, seen)
}

pub(super) struct Choice {
    pub candidate: Candidate,
    pub links_left_out: Vec<PathBuf>,
}

/// `seen` is `trees.latest`, or a later snapshot with edits by hand.
pub(super) fn choose(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    seen: &Snapshot,
) -> Result<Choice> {
    let purpose = if task.is_step_of_run() { Purpose::Commit } else { Purpose::Apply };
    choose_for(purpose, snapshots, task, trees, seen)
}

/// The approved work of a `chain` whose newest is `task`, in the parts that make up its commit.
///
/// In place there is one for each round, so that of the user's edits only corrections go in.
pub fn for_commit(snapshots: &Snapshots, task: &Task, chain: &[Task]) -> Result<Vec<Candidate>> {
    if task.spec.worktree.is_none() {
        return parts_in_place(snapshots, task, chain);
    }
    let seen = task.review.as_ref().and_then(Review::seen);
    let (Some(mut trees), Some(seen)) = (task.report.evidence.trees.clone(), seen) else {
        return Err(no_snapshot(task));
    };
    adopt_manifest(snapshots, &mut trees, &seen, &task.report.evidence.unrecorded)?;
    Ok(vec![choose_for(Purpose::Commit, snapshots, task, &trees, &seen)?.candidate])
}

fn no_snapshot(task: &Task) -> Error {
    let message = format!("task {} has no snapshot of its work, as after `gc`", task.job.id);
    Code::InvalidState.error(message, "Commit its files yourself.")
}

fn parts_in_place(snapshots: &Snapshots, task: &Task, chain: &[Task]) -> Result<Vec<Candidate>> {
    let (mut parts, mut last): (Vec<Candidate>, Option<&Trees>) = (Vec::new(), None);
    for round in chain.iter().filter(|round| !round.history.attempts.is_empty()) {
        let trees = round.report.evidence.current_trees().ok_or_else(|| no_snapshot(round))?;
        let mut base = trees.start_of_round();
        if let Some(last) = last {
            base = sweep_litter(snapshots, last, base)?;
            add_corrections(snapshots, &mut parts, &base.tree)?;
        }
        let mut work = without_litter(snapshots, trees)?;
        let links = outward_links(snapshots, round, snapshots.changes(&base.tree, &work.tree)?)?;
        work.tree = take_back(snapshots, &work.tree, links)?;
        let (base, work) = (snapshots.without_unignored(base)?, snapshots.without_unignored(work)?);
        parts.push(Candidate { base, work });
        last = Some(trees);
    }
    if let (Some(last), Some(seen)) = (last, task.review.as_ref().and_then(Review::seen)) {
        add_corrections(snapshots, &mut parts, &sweep_litter(snapshots, last, seen)?.tree)?;
    }
    Ok(parts)
}

fn add_corrections(snapshots: &Snapshots, parts: &mut Vec<Candidate>, now: &TreeId) -> Result<()> {
    let Some(last) = parts.last() else { return Ok(()) };
    let corrected = corrections::find(snapshots, parts, last.work.clone(), now)?;
    parts.extend(corrected);
    Ok(())
}

/// `work`, with its changes to the files of these `names` taken back.
pub fn without_files(
    snapshots: &Snapshots,
    task: &Task,
    mut work: Candidate,
    names: &HashSet<String>,
) -> Result<Candidate> {
    let mut changes = snapshots.changes(&work.base.tree, &work.work.tree)?;
    changes.retain(|change| names.contains(&task.area().name(change.path())));
    work.work.tree = take_back(snapshots, &work.work.tree, changes)?;
    Ok(work)
}

fn choose_for(
    purpose: Purpose,
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    seen: &Snapshot,
) -> Result<Choice> {
    let (protection, is_commit) = (Protection::of(task)?, purpose == Purpose::Commit);
    let without_litter = tree_without_litter(snapshots, trees, &seen.tree)?;
    let mut links_left_out = Vec::new();
    let tree = if is_commit {
        let links =
            outward_links(snapshots, task, snapshots.changes(&trees.base, &without_litter)?)?;
        links_left_out = links.iter().map(|link| link.path().to_owned()).collect();
        take_back(snapshots, &without_litter, links)?
    } else {
        let mut litter = snapshots.changes(&without_litter, &seen.tree)?;
        litter.retain(|change| protection.covers(change.path()));
        take_back(snapshots, &seen.tree, litter)?
    };
    let all = Candidate { base: trees.start_of_chain(), work: Snapshot { tree, ..seen.clone() } };
    let given = given::unignored(snapshots, task, &all)?;
    let work = snapshots.without_stamps(all.work, |path| {
        let is_litter = trees.large_litter.contains(&*path.to_string_lossy());
        given.contains(path) || (is_litter && (is_commit || protection.covers(path)))
    })?;
    Ok(Choice { candidate: Candidate { base: all.base, work }, links_left_out })
}

fn take_back(snapshots: &Snapshots, tree: &TreeId, changes: Vec<Change>) -> Result<TreeId> {
    snapshots.with_changes(tree, &changes.into_iter().map(Change::reversed).collect::<Vec<_>>())
}

/// The changes that make a link which would lead nowhere in anyone else's checkout.
fn outward_links(snapshots: &Snapshots, task: &Task, changes: Vec<Change>) -> Result<Vec<Change>> {
    let (area, top) =
        (task.area().root, task.spec.worktree.as_ref().map(|worktree| &worktree.root));
    let in_place = task.spec.project.as_ref().map_or(Path::new(""), |project| &project.prefix);
    let from_top = top.and_then(|top| area.strip_prefix(top).ok()).unwrap_or(in_place);
    let mut outward = Vec::new();
    for change in changes {
        // A link that was only moved was in the repository before.
        let Some(link) = change.new.as_ref().filter(|new| new.is_link() && !change.is_rename())
        else {
            continue;
        };
        let target = os::path_from_bytes(&snapshots.contents(&[link])?.concat());
        if leads_outside(&from_top.join(&link.path), &target) {
            outward.push(change);
        }
    }
    Ok(outward)
}
