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
    domain::{
        delivery::DeliveryAction,
        job::{Job, Kind, Status},
        named_enum,
        task::Task,
    },
    error::{IoContext, Result},
    id::{JobId, TreeId},
    store::{Db, Spending, is_bad_row},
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
                garbage.extend(self.old_logs(&job, &format!("a {} job", job.kind))?);
            }
        }
        Ok(garbage)
    }

    fn garbage_of_chain(&self, tasks: &[Task], cutoff: Timestamp) -> Result<Vec<Garbage>> {
        let mut garbage = Vec::new();
        let Some(last) = tasks.last() else { return Ok(garbage) };
        let of_task = |kind, task: &Task, bytes| Garbage {
            kind,
            job: task.job.id,
            title: task.title.clone(),
            bytes,
        };
        if let Some(worktree) = &last.spec.worktree
            && worktree.root.exists()
        {
            if !self.is_all_applied(last) {
                return Ok(garbage);
            }
            garbage.push(of_task(GarbageKind::Worktree, last, size(&worktree.root)));
        }
        if last.job.ended_at().is_none_or(|ended| ended > cutoff) {
            return Ok(garbage);
        }
        for task in tasks {
            garbage.extend(self.old_logs(&task.job, &task.title)?);
            if task.report.evidence.trees.is_some() {
                garbage.push(of_task(GarbageKind::Snapshots, task, 0));
            }
        }
        Ok(garbage)
    }

    /// Whether the task's worktree holds nothing but what was applied to the checkout.
    fn is_all_applied(&self, task: &Task) -> bool {
        if !task.deliveries.contains(&DeliveryAction::Apply)
            || !task.report.evidence.unrecorded.is_empty()
        {
            return false;
        }
        matches!(self.present_files(task), Ok(Some(now)) if Some(&now.tree) == task.approved_tree())
    }

    fn old_logs(&self, job: &Job, title: &str) -> Result<Option<Garbage>> {
        let bytes = self.logs_of(job)?.iter().map(|path| size(path)).sum();
        if bytes == 0 {
            return Ok(None);
        }
        Ok(Some(Garbage { kind: GarbageKind::Logs, job: job.id, title: title.into(), bytes }))
    }

    /// All of a job's files except the worker's answer and a journal that was never rolled back.
    fn logs_of(&self, job: &Job) -> Result<Vec<PathBuf>> {
        let files = self.store()?.dir.job(job.id);
        let mut kept = vec![files.result()];
        if job.status() != Status::Succeeded && journal::is_open(&files.journal()) {
            kept.push(files.journal());
        }
        Ok(entries(&files.dir).filter(|path| !kept.contains(path)).collect())
    }

    /// Returns the bytes freed.
    pub fn collect_garbage(&self, garbage: &[Garbage]) -> Result<u64> {
        let store = self.store()?;
        // Folders only: the database grows meanwhile, and would hide what was freed.
        let used = || -> u64 {
            entries(store.dir.root()).filter(|path| path.is_dir()).map(|dir| size(&dir)).sum()
        };
        let before = used();
        for item in garbage {
            self.remove(item)?;
        }
        self.snapshots()?.keep_only(|| store.read(trees_to_keep))?;
        Ok(before.saturating_sub(used()))
    }

    fn remove(&self, item: &Garbage) -> Result<()> {
        let store = self.store()?;
        match item.kind {
            GarbageKind::Worktree => {
                if let Some(worktree) = &store.read(|db| db.task(item.job))?.spec.worktree {
                    worktree::remove(worktree)?;
                }
            }
            GarbageKind::Snapshots => store.write(|db| db.forget_snapshots(item.job))?,
            GarbageKind::Logs => {
                for path in self.logs_of(&store.read(|db| db.job(item.job))?)? {
                    fs::remove_file(&path)
                        .or_else(|_| fs::remove_dir_all(&path))
                        .cannot("remove", &path)?;
                }
            }
        }
        Ok(())
    }
}

/// `None` keeps all, for a later `gc`.
fn trees_to_keep(db: &Db) -> Result<Option<BTreeSet<TreeId>>> {
    // A job under way may hold a snapshot that it has not recorded yet.
    if !db.unfinished_jobs()?.is_empty() {
        return Ok(None);
    }
    match db.trees_in_use() {
        Err(error) if is_bad_row(&error) => Ok(None),
        trees => trees.map(Some),
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
