//! Removes garbage, after looking at each piece again.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;

use super::{Garbage, GarbageKind, TRASH, entries, is_idle_since, size};
use crate::{
    domain::{delivery::DeliveryAction, evidence::InUse, job::Kind, task::Task},
    error::{IoContext, Result},
    id::JobId,
    os,
    service::{Service, request, usage::days_ago},
    store::{Db, TrialCache, is_bad_row},
    workspace::worktree,
};

pub struct Collected {
    pub removed: Vec<Garbage>,
    pub freed_bytes: u64,
}

impl Service {
    /// Removes those of the `agreed` items that still are garbage.
    pub fn collect_garbage(&self, agreed: &[Garbage], older_than_days: u16) -> Result<Collected> {
        let store = self.jobs_for_host()?.store;
        let agreed: HashSet<_> = agreed.iter().map(|item| (item.kind, item.job)).collect();
        let cutoff = days_ago(older_than_days);
        let mut garbage = self.garbage_before(cutoff)?;
        garbage.retain(|item| agreed.contains(&(item.kind, item.job)));
        garbage.sort_by_key(|item| item.kind);
        let cached = self.cached_bytes()?;
        // A pack may be adding to it, and then what it adds stays.
        let _ = os::file::remove_tree(&store.dir.outlines());
        let cleared = cached.saturating_sub(self.cached_bytes()?);
        let mut removed = Vec::new();
        let mut can_still_undo = false;
        for item in garbage {
            // A worktree that comes back is of no use without its snapshots.
            if item.kind == GarbageKind::Snapshots && can_still_undo {
                continue;
            }
            if self.remove(&item, cutoff)? {
                removed.push(item);
            } else {
                can_still_undo |= item.kind == GarbageKind::Undo;
            }
        }
        // What an earlier `gc`, or a `doctor`, had yet to remove when it was killed.
        for path in entries(store.dir.worktrees()) {
            if path.extension().is_some_and(|extension| extension == TRASH) {
                remove_path(&path)?;
            }
        }
        TrialCache::open(&store.dir).remove_expired();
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
        Ok(Collected { removed, freed_bytes: freed + cleared })
    }

    /// False if it is needed after all.
    fn remove(&self, item: &Garbage, cutoff: Timestamp) -> Result<bool> {
        match item.kind {
            GarbageKind::Logs => item.paths.iter().try_for_each(|path| remove_path(path))?,
            GarbageKind::Runner => return self.remove_from_runner(item.job, cutoff),
            GarbageKind::Undo => return self.remove_kept_files(item),
            GarbageKind::Worktree => return self.remove_applied_worktree(item.job),
            GarbageKind::Abandoned => {
                let (task_id, action) = (item.job.to_string(), DeliveryAction::Discard);
                self.deliver(request::Deliver { task_id, action }, Duration::MAX)?;
            }
            GarbageKind::Snapshots => return self.forget_snapshots(item.job, cutoff),
        }
        Ok(true)
    }

    fn forget_snapshots(&self, task: JobId, cutoff: Timestamp) -> Result<bool> {
        self.store()?.write(|db| {
            let is_idle = is_idle_since(&db.chain(db.task(task)?.chain)?, cutoff);
            if is_idle {
                db.forget_snapshots(task)?;
            }
            Ok(is_idle)
        })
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
