//! Finds what is no longer needed. Records always stay.

mod collect;
mod placements;

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::Serialize;

use super::{Service, usage::days_ago};
use crate::{
    delivery,
    domain::{
        delivery::{DeliveryAction, Worktree},
        job::{Job, Kind, Status},
        named_enum,
        review::{Review, Verdict},
        task::Task,
    },
    error::Result,
    evidence::leftovers,
    id::JobId,
    store::{StateDir, is_bad_row},
    workspace::worktree::{self, Shelf},
};

/// The extension of a folder among the worktrees that holds nothing of value.
pub(super) const TRASH: &str = "trash";

named_enum! {
    /// In the order of removal: what needs no space goes first, since the disk may be full.
    #[derive(Hash)]
    pub enum GarbageKind {
        Logs,
        /// A folder on a host, a container or a pod. Its chain can go on without it.
        Runner,
        /// What a job replaced or set aside. Without it, a delivery cannot be undone.
        Undo,
        /// One that holds only what was applied.
        Worktree,
        /// A worktree with work that was never delivered. It is discarded, and so can come back.
        Abandoned,
        Snapshots,
    }
}

#[derive(Clone, Serialize)]
pub struct Garbage {
    pub kind: GarbageKind,
    pub job: JobId,
    pub title: String,
    /// Snapshots share their files, so what they free is only known afterwards.
    pub bytes: u64,
    #[serde(skip)]
    paths: Vec<PathBuf>,
}

impl Garbage {
    fn new(kind: GarbageKind, job: JobId, title: &str, paths: Vec<PathBuf>) -> Self {
        let bytes = paths.iter().map(|path| size(path)).sum();
        Self { kind, job, title: title.into(), bytes, paths }
    }
}

impl Service {
    /// It changes nothing, apart from giving up the reserve of space that it may need.
    pub fn find_garbage(&self, older_than_days: u16) -> Result<Vec<Garbage>> {
        self.garbage_before(days_ago(older_than_days))
    }

    /// The size of the cache of outlines, which any `gc` clears.
    pub fn cached_bytes(&self) -> Result<u64> {
        Ok(size(&self.store()?.dir.outlines()))
    }

    fn garbage_before(&self, cutoff: Timestamp) -> Result<Vec<Garbage>> {
        StateDir::release_reserve(&self.settings.state_dir);
        self.recover()?;
        let store = self.store()?;
        let (mut garbage, mut needed) = (Vec::new(), HashSet::new());
        for chain in store.read(|db| db.idle_chains())? {
            match store.read(|db| db.chain(chain)) {
                Ok(tasks) => {
                    garbage.extend(self.garbage_of_chain(&tasks, cutoff)?);
                    needed.extend(tasks.last().into_iter().flat_map(undos_that_hold_work));
                }
                // What cannot be read cannot be shown to be garbage.
                Err(error) if is_bad_row(&error) => {}
                Err(error) => return Err(error),
            }
        }
        garbage.extend(self.garbage_on_runners(cutoff)?);
        for job in store.read(|db| db.other_jobs_ended_by(cutoff))? {
            // A later version's job may keep files that matter.
            if job.kind != Kind::Unknown && !needed.contains(&job.id) {
                garbage.extend(files_of(&store.dir, &job, &format!("a {} job", job.kind)));
            }
        }
        Ok(garbage)
    }

    fn garbage_of_chain(&self, tasks: &[Task], cutoff: Timestamp) -> Result<Vec<Garbage>> {
        let Some(last) = tasks.last() else { return Ok(Vec::new()) };
        let of_last = |kind, paths| Garbage::new(kind, last.job.id, &last.title, paths);
        let is_old = is_idle_since(tasks, cutoff);

        let mut garbage = Vec::new();
        if let Some(worktree) = &last.spec.worktree {
            let root = vec![worktree.root.clone()];
            if worktree.root.exists() && self.is_all_applied(last)? {
                garbage.push(of_last(GarbageKind::Worktree, root));
            } else if !is_old {
                return Ok(garbage);
            } else if is_abandoned(last, worktree) {
                return Ok(vec![of_last(GarbageKind::Abandoned, root)]);
            }
            // The shelf of a discard that failed holds a worktree that nobody gave up.
            let done = jobs_of(tasks)
                .filter(|job| job.kind == Kind::Task || job.status() == Status::Succeeded);
            let shelves = done.map(|job| Shelf::new(worktree, job.id).path);
            let shelves: Vec<PathBuf> = shelves.filter(|shelf| shelf.exists()).collect();
            if is_old && !shelves.is_empty() {
                garbage.push(of_last(GarbageKind::Undo, shelves));
            }
        }
        if !is_old {
            return Ok(garbage);
        }
        let state_dir = &self.store()?.dir;
        for task in tasks {
            garbage.extend(files_of(state_dir, &task.job, &task.title));
            if task.report.evidence.trees.is_some() && !awaits_another_round(last) {
                let (id, title) = (task.job.id, &task.title);
                garbage.push(Garbage::new(GarbageKind::Snapshots, id, title, Vec::new()));
            }
        }
        Ok(garbage)
    }

    /// Whether the task's worktree holds nothing but what was applied to the checkout.
    fn is_all_applied(&self, task: &Task) -> Result<bool> {
        let Some(apply) = task.delivered().find(|done| done.action == DeliveryAction::Apply) else {
            return Ok(false);
        };
        let applied = match self.store()?.read(|db| db.receipt(apply.job.id))? {
            Some(receipt) => receipt.snapshot,
            // 0.1.0 applied the last approval before it, and left unrecorded files out.
            None if task.report.evidence.unrecorded.is_empty() => {
                let review = task.review.as_ref();
                review
                    .filter(|review| review.reviewed_at < apply.job.created_at)
                    .and_then(Review::seen)
            }
            None => None,
        };
        let Some(applied) = applied else { return Ok(false) };
        Ok(leftovers::find(&self.snapshots()?, task, &applied).is_empty())
    }
}

fn jobs_of(chain: &[Task]) -> impl Iterator<Item = &Job> {
    let deliveries = chain.last().into_iter().flat_map(|last| &last.deliveries);
    let check = chain.last().and_then(|last| last.last_check_job.as_ref());
    chain.iter().map(|task| &task.job).chain(deliveries.map(|delivery| &delivery.job)).chain(check)
}

fn is_idle_since(chain: &[Task], cutoff: Timestamp) -> bool {
    let review = chain.last().and_then(|last| last.review.as_ref());
    jobs_of(chain).all(|job| job.ended_at().is_some_and(|end| end <= cutoff))
        && review.is_none_or(|review| review.reviewed_at <= cutoff)
}

fn is_abandoned(task: &Task, worktree: &Worktree) -> bool {
    // Its apply may have been undone after its worktree went, which leaves the work in snapshots.
    let is_undelivered =
        !task.is_closed() && !task.is_step_of_run() && task.report.evidence.trees.is_some();
    is_undelivered || (!task.has_had(DeliveryAction::Discard) && worktree::is_left(worktree))
}

/// The undo of an apply may have the only copy of a large file that is yet to be delivered.
fn undos_that_hold_work(task: &Task) -> impl Iterator<Item = JobId> {
    let is_undelivered = task.spec.worktree.is_some() && !task.is_closed();
    let undos = task
        .deliveries
        .iter()
        .filter(move |delivery| is_undelivered && delivery.action == DeliveryAction::Undo);
    undos.map(|undo| undo.job.id)
}

/// Without its snapshots, the next round could not tell what the earlier ones had changed.
fn awaits_another_round(task: &Task) -> bool {
    let is_due = match task.verdict() {
        Some(Verdict::RequestChanges) => task.has_rounds_left(),
        Some(_) => false,
        None => !task.report.evidence.protected_changes.is_empty(),
    };
    is_due && !task.is_closed()
}

/// A job's logs, and its journal unless that was never rolled back. The worker's answer stays.
fn files_of(state_dir: &StateDir, job: &Job, title: &str) -> Vec<Garbage> {
    let files = state_dir.job(job.id);
    let logs = entries(&files.dir).filter(|path| ![files.result(), files.journal()].contains(path));
    let mut garbage = vec![Garbage::new(GarbageKind::Logs, job.id, title, logs.collect())];
    if job.status() == Status::Succeeded || !delivery::journal_of(state_dir, job).has_edits() {
        garbage.push(Garbage::new(GarbageKind::Undo, job.id, title, vec![files.journal()]));
    }
    garbage.retain(|item| item.bytes > 0);
    garbage
}

fn size(path: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|meta| meta.is_file())
        .map(|meta| meta.len())
        .sum()
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
