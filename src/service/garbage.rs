//! Frees what is no longer needed. Records always stay.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;

use super::{Service, request, usage::days_ago};
use crate::{
    delivery,
    domain::{
        delivery::DeliveryAction,
        evidence::InUse,
        job::{Job, Kind, Status},
        named_enum,
        review::{Review, Verdict},
        task::Task,
    },
    error::{IoContext, Result},
    evidence::leftovers,
    id::JobId,
    os,
    store::{Db, StateDir, is_bad_row},
    workspace::worktree::{self, Shelf},
};

const TRASH: &str = "trash";

named_enum! {
    /// In the order of removal: what needs no space goes first, since the disk may be full.
    #[derive(Hash)]
    pub enum GarbageKind {
        Logs,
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
        StateDir::release_reserve(&self.settings.state_dir);
        self.recover()?;
        let (store, cutoff) = (self.store()?, days_ago(older_than_days));
        let mut garbage = Vec::new();
        for chain in store.read(|db| db.idle_chains())? {
            match store.read(|db| db.chain(chain)) {
                Ok(tasks) => garbage.extend(self.garbage_of_chain(&tasks, cutoff)?),
                // What cannot be read cannot be shown to be garbage.
                Err(error) if is_bad_row(&error) => {}
                Err(error) => return Err(error),
            }
        }
        for job in store.read(|db| db.other_jobs_ended_by(cutoff))? {
            // A later version's job may keep files that matter.
            if job.kind != Kind::Unknown {
                garbage.extend(files_of(&store.dir, &job, &format!("a {} job", job.kind)));
            }
        }
        Ok(garbage)
    }

    fn garbage_of_chain(&self, tasks: &[Task], cutoff: Timestamp) -> Result<Vec<Garbage>> {
        let Some(last) = tasks.last() else { return Ok(Vec::new()) };
        let of_last = |kind, paths| Garbage::new(kind, last.job.id, &last.title, paths);
        let jobs = || {
            let deliveries = last.deliveries.iter().map(|delivery| &delivery.job);
            tasks.iter().map(|task| &task.job).chain(deliveries)
        };
        let reviewed_at = last.review.as_ref().map(|review| review.reviewed_at);
        let is_old =
            jobs().map(Job::ended_at).chain([reviewed_at]).all(|time| time <= Some(cutoff));

        let mut garbage = Vec::new();
        if let Some(worktree) = &last.spec.worktree {
            let root = vec![worktree.root.clone()];
            if worktree.root.exists() && self.is_all_applied(last)? {
                garbage.push(of_last(GarbageKind::Worktree, root));
            } else if !is_old {
                return Ok(garbage);
            } else if !last.has_had(DeliveryAction::Discard) && worktree::is_left(worktree) {
                return Ok(vec![of_last(GarbageKind::Abandoned, root)]);
            }
            // The shelf of a discard that failed holds a worktree that nobody gave up.
            let done =
                jobs().filter(|job| job.kind == Kind::Task || job.status() == Status::Succeeded);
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

    /// Removes those of the `agreed` items that still are garbage. Returns them, and the bytes freed.
    pub fn collect_garbage(
        &self,
        agreed: &[Garbage],
        older_than_days: u16,
    ) -> Result<(Vec<Garbage>, u64)> {
        let store = self.store()?;
        let agreed: HashSet<_> = agreed.iter().map(|item| (item.kind, item.job)).collect();
        let mut garbage = self.find_garbage(older_than_days)?;
        garbage.retain(|item| agreed.contains(&(item.kind, item.job)));
        garbage.sort_by_key(|item| item.kind);
        let mut removed = Vec::new();
        for item in garbage {
            if self.remove(&item)? {
                removed.push(item);
            }
        }
        // What an earlier `gc` had begun to remove when it was killed.
        for path in entries(store.dir.worktrees()) {
            if path.extension().is_some_and(|extension| extension == TRASH) {
                remove_path(&path)?;
            }
        }
        // Packing needs space of its own. What it leaves now, the next `gc` takes.
        let snapshots = self.snapshots()?;
        let folder = snapshots.path().to_owned();
        let before = size(&folder);
        if let Err(error) = snapshots.keep_only(|| store.read(snapshots_to_keep)) {
            tracing::warn!(?error, "cannot shrink the snapshots");
        }
        // A discarded worktree still takes its space.
        let gone = removed.iter().filter(|item| item.kind != GarbageKind::Abandoned);
        let freed = gone.map(|item| item.bytes).sum::<u64>() + before.saturating_sub(size(&folder));
        Ok((removed, freed))
    }

    /// False if it is needed after all.
    fn remove(&self, item: &Garbage) -> Result<bool> {
        let store = self.store()?;
        match item.kind {
            GarbageKind::Logs => item.paths.iter().try_for_each(|path| remove_path(path))?,
            GarbageKind::Undo => return self.remove_kept_files(item),
            GarbageKind::Worktree => return self.remove_applied_worktree(item.job),
            GarbageKind::Abandoned => {
                let (task_id, action) = (item.job.to_string(), DeliveryAction::Discard);
                self.deliver(request::Deliver { task_id, action }, Duration::MAX)?;
            }
            GarbageKind::Snapshots => store.write(|db| db.forget_snapshots(item.job))?,
        }
        Ok(true)
    }

    /// They are renamed in a transaction, during which no delivery can begin that needs them.
    fn remove_kept_files(&self, item: &Garbage) -> Result<bool> {
        let trash: Vec<PathBuf> =
            item.paths.iter().map(|path| path.with_added_extension(TRASH)).collect();
        let is_moved = self.store()?.write(|db| {
            if db.unfinished_jobs()?.iter().any(|job| job.kind == Kind::Delivery) {
                return Ok(false);
            }
            for (path, trash) in item.paths.iter().zip(&trash).filter(|(path, _)| path.exists()) {
                fs::rename(path, trash).cannot("remove", path)?;
            }
            Ok(true)
        })?;
        trash.iter().try_for_each(|path| remove_path(path))?;
        Ok(is_moved)
    }

    /// It looks once more, and takes the worktree in a transaction, so that no undo can reopen it.
    fn remove_applied_worktree(&self, id: JobId) -> Result<bool> {
        let store = self.store()?;
        let task = store.read(|db| db.task(id))?;
        let Some(worktree) = &task.spec.worktree else { return Ok(false) };
        if !self.is_all_applied(&task)? {
            return Ok(false);
        }
        let trash = worktree.root.with_added_extension(TRASH);
        let is_moved = store.write(|db| {
            let last_job =
                |task: &Task| task.deliveries.last().map(|delivery| delivery.job.clone());
            if last_job(&db.task(id)?) != last_job(&task) || task.delivery_under_way().is_some() {
                return Ok(false);
            }
            fs::rename(&worktree.root, &trash).cannot("remove", &worktree.root).map(|()| true)
        })?;
        if is_moved {
            remove_path(&trash)?;
            worktree::remove(worktree)?;
        }
        Ok(is_moved)
    }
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

/// `None` keeps all, for a later `gc`.
fn snapshots_to_keep(db: &Db) -> Result<Option<InUse>> {
    // A job under way may hold a snapshot that it has not recorded yet.
    if !db.unfinished_jobs()?.is_empty() {
        return Ok(None);
    }
    match db.snapshots_in_use() {
        Err(error) if is_bad_row(&error) => Ok(None),
        in_use => in_use.map(Some),
    }
}

fn remove_path(path: &Path) -> Result<()> {
    fs::remove_file(path).or_else(|_| os::file::remove_tree(path)).cannot("remove", path)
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
