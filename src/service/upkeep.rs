//! Adding up what was spent, and freeing what is no longer needed. Records always stay.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;

use super::Service;
use crate::{
    domain::{delivery::DeliveryAction, job::Status, named_enum, task::Task},
    error::{IoContext, Result},
    id::{JobId, TreeId},
    store::Spending,
    workspace::{journal, worktree},
};

named_enum! {
    pub enum GarbageKind { Logs, Snapshots, Worktree }
}

#[derive(Serialize)]
pub struct Garbage {
    pub kind: GarbageKind,
    pub job: JobId,
    pub title: String,
    /// Snapshots share their files, so what they free is only known afterwards.
    pub bytes: u64,
}

fn days_ago(days: u16) -> Timestamp {
    Timestamp::now() - Duration::from_secs(u64::from(days) * 86_400)
}

fn size(path: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|meta| meta.is_file())
        .map(|meta| meta.len())
        .sum()
}

impl Service {
    pub fn usage(&self, days: u16) -> Result<Vec<Spending>> {
        self.store()?.read(|db| db.spending(days_ago(days)))
    }

    pub fn find_garbage(&self, older_than_days: u16) -> Result<Vec<Garbage>> {
        self.recover()?;
        let (store, cutoff) = (self.store()?, days_ago(older_than_days));
        let mut garbage = Vec::new();
        let mut add = |kind, job, title: &str, bytes| {
            garbage.push(Garbage { kind, job, title: title.into(), bytes })
        };
        let logs_size =
            |job| self.logs_of(job).map(|logs| logs.iter().map(|path| size(path)).sum::<u64>());
        for chain in store.read(|db| db.idle_chains())? {
            let tasks = store.read(|db| db.chain(chain))?;
            let Some(last) = tasks.last() else { continue };
            if let Some(worktree) =
                last.spec.worktree.as_ref().filter(|worktree| worktree.root.exists())
            {
                let is_as_approved = || matches!(self.look_again(last), Ok(Some((now, _))) if Some(&now) == last.approved_tree());
                if !last.deliveries.contains(&DeliveryAction::Apply)
                    || !last.report.evidence.unrecorded.is_empty()
                    || !is_as_approved()
                {
                    continue;
                }
                add(GarbageKind::Worktree, last.job.id, &last.title, size(&worktree.root));
            }
            for task in
                tasks.iter().filter(|_| last.job.ended_at().is_some_and(|ended| ended <= cutoff))
            {
                if let bytes @ 1.. = logs_size(task.job.id)? {
                    add(GarbageKind::Logs, task.job.id, &task.title, bytes);
                }
                if task.report.evidence.trees.is_some() {
                    add(GarbageKind::Snapshots, task.job.id, &task.title, 0);
                }
            }
        }
        for job in store.read(|db| db.other_jobs_ended_by(cutoff))? {
            if let bytes @ 1.. = logs_size(job.id)? {
                add(GarbageKind::Logs, job.id, &format!("a {} job", job.kind), bytes);
            }
        }
        Ok(garbage)
    }

    /// All of a job's files except the worker's answer and a journal that was never rolled back.
    fn logs_of(&self, job: JobId) -> Result<Vec<PathBuf>> {
        let (store, files) = (self.store()?, self.store()?.dir.job(job));
        let undone = store.read(|db| db.job(job))?.status() != Status::Succeeded;
        let paths =
            fs::read_dir(&files.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        Ok(paths
            .filter(|path| {
                *path != files.result()
                    && !(undone && *path == files.journal() && journal::is_open(path))
            })
            .collect())
    }

    /// Returns the bytes freed.
    pub fn collect_garbage(&self, garbage: &[Garbage]) -> Result<u64> {
        let store = self.store()?;
        // The database only grows meanwhile, and would hide what was freed.
        let used = || {
            fs::read_dir(store.dir.root())
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| path.is_dir())
                .map(|path| size(&path))
                .sum::<u64>()
        };
        let before = used();
        for item in garbage {
            match item.kind {
                GarbageKind::Worktree => store
                    .read(|db| db.task(item.job))?
                    .spec
                    .worktree
                    .iter()
                    .try_for_each(worktree::remove)?,
                GarbageKind::Snapshots => store.write(|db| db.forget_snapshots(item.job))?,
                GarbageKind::Logs => {
                    for path in self.logs_of(item.job)? {
                        fs::remove_file(&path)
                            .or_else(|_| fs::remove_dir_all(&path))
                            .cannot("remove", &path)?;
                    }
                }
            }
        }
        // A job under way may hold a snapshot that it has not recorded yet. The next gc will do it.
        let live = || {
            store.read(|db| {
                if db.unfinished_jobs()?.is_empty() {
                    db.tasks_with_snapshots().map(|tasks| Some(trees_of(&tasks)))
                } else {
                    Ok(None)
                }
            })
        };
        self.snapshots()?.keep_only(live)?;
        Ok(before.saturating_sub(used()))
    }
}

fn trees_of(tasks: &[Task]) -> BTreeSet<TreeId> {
    let own = tasks.iter().flat_map(|task| &task.report.evidence.trees).flat_map(|trees| {
        [&trees.before, &trees.after, &trees.base, &trees.total, &trees.latest.tree]
    });
    own.chain(tasks.iter().flat_map(|task| task.review.as_ref()?.snapshot.as_ref()))
        .cloned()
        .collect()
}
