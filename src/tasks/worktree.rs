//! Readies the worktree of a task.

use std::{fs, path::PathBuf};

use crate::{
    domain::{
        delivery::Worktree,
        evidence::{Candidate, Snapshot},
        job::{Job, Kind},
        task::Task,
    },
    error::{Code, IoContext, Result},
    jobs::Supervisor,
    workspace::{
        Journal, Merge, Snapshots,
        worktree::{self, Shelf},
    },
};

/// Makes it anew. One that is there, from a failed setup or before a conflict, is set aside.
pub fn make(supervisor: &Supervisor, task: &Task, worktree: &Worktree) -> Result<()> {
    if worktree.root.exists() {
        Shelf::new(worktree, supervisor.id).put()?;
    }
    let snapshots = Snapshots::open(supervisor.store.dir.root())?;
    match worktree.commit {
        Some(_) => worktree::create(worktree, &snapshots, &supervisor.leash())?,
        None => copy_checkout(supervisor, worktree, &snapshots)?,
    }
    fs::create_dir_all(task.dir()).cannot("create", task.dir())
}

/// The copy must not hold another job's half-done work. A task may work in the checkout for an
/// hour, so its folder is copied as that task found it. Any other job is waited for.
fn copy_checkout(
    supervisor: &Supervisor,
    worktree: &Worktree,
    snapshots: &Snapshots,
) -> Result<()> {
    while !supervisor.stop.is_requested() {
        let neighbours = supervisor.watch_neighbours(&worktree.repository)?;
        let present = Writers::among(neighbours.so_far()?, supervisor, worktree)?;
        if !present.others.is_empty() {
            supervisor.wait_for_one_of(&present.others);
            continue;
        }
        worktree::create(worktree, snapshots, &supervisor.leash())?;
        let meanwhile = Writers::among(neighbours.so_far()?, supervisor, worktree)?;
        if meanwhile.others.is_empty() {
            // The oldest last, as it knows the earliest state.
            let mut starts = meanwhile.starts.iter().rev();
            return starts.try_for_each(|start| rewind(supervisor, worktree, snapshots, start));
        }
        worktree::remove(worktree)?;
    }
    Err(Code::Unavailable.error("the copy of the checkout was stopped", "Continue the task."))
}

/// The jobs that may have written to the checkout.
struct Writers {
    /// One for each task with a snapshot.
    starts: Vec<Start>,
    others: Vec<Job>,
}

/// A task's folder, and how it found that.
struct Start {
    folder: PathBuf,
    snapshot: Snapshot,
}

impl Writers {
    fn among(jobs: Vec<Job>, supervisor: &Supervisor, worktree: &Worktree) -> Result<Self> {
        let mut writers = Self { starts: Vec::new(), others: Vec::new() };
        for job in jobs {
            if job.kind != Kind::Task {
                writers.others.push(job);
                continue;
            }
            let task = supervisor.store.read(|db| db.task(job.id))?;
            match &task.report.evidence.trees {
                _ if task.history.attempts.is_empty() => {}
                Some(trees) if task.cwd.starts_with(&worktree.repository) => {
                    let (folder, snapshot) = (task.cwd.clone(), trees.start_of_round());
                    writers.starts.push(Start { folder, snapshot });
                }
                _ => writers.others.push(job),
            }
        }
        Ok(writers)
    }
}

/// Makes the copy of a folder as it was in a snapshot.
fn rewind(
    supervisor: &Supervisor,
    worktree: &Worktree,
    snapshots: &Snapshots,
    Start { folder, snapshot: start }: &Start,
) -> Result<()> {
    let copy = worktree.dir_for(folder);
    fs::create_dir_all(&copy).cannot("create", &copy)?;
    let now = snapshots.take(&copy, Some(start))?.snapshot;
    let mut changes = snapshots.changes(&now.tree, &start.tree)?;
    let nested = snapshots.list_repositories(&worktree.repository)?;
    changes.retain(|change| {
        let path = folder.join(change.path());
        !nested.iter().any(|nested| path.starts_with(worktree.repository.join(nested)))
    });
    let mut merge = Merge::new(snapshots, &copy);
    merge.add_changes(&changes)?;
    Journal::write_without_undo(&merge.finish()?.edits, &supervisor.files.dir)
}

/// Merges earlier work into the worktree, for the worker to resolve its conflicts. Returns the
/// files whose conflicts have no markers.
pub fn lay_in(
    supervisor: &Supervisor,
    task: &Task,
    worktree: &Worktree,
    work: &Candidate,
) -> Result<Vec<String>> {
    let (snapshots, area) = (Snapshots::open(supervisor.store.dir.root())?, task.area());
    // What no snapshot holds is still in the worktree that was set aside.
    let inside = area.root.strip_prefix(&worktree.root).unwrap_or(&area.root);
    let chain = supervisor.store.read(|db| db.chain(task.chain))?;
    let shelves = chain.iter().rev().map(|task| Shelf::new(worktree, task.job.id));
    let sources: Vec<PathBuf> = shelves.map(|shelf| shelf.files().join(inside)).collect();

    worktree::check_out_too(&area.root, &snapshots.paths_of(work)?, &supervisor.leash())?;
    let mut merge = Merge::new(&snapshots, &area.root);
    merge.add(work, &sources)?;
    let merged = merge.finish_with_both_sides()?;
    Journal::write_without_undo(&merged.edits, &supervisor.files.dir)?;
    Ok(area.names(merged.unmarked))
}
