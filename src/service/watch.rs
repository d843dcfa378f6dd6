//! Looking at tasks, waiting for them and stopping them.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Service, locked};
use crate::{
    api::{page, task_reply, tasks},
    domain::{
        job::{JobCommand, Kind},
        task::Task,
    },
    error::{Code, Error, Result},
    id::JobId,
    store::{Listed, TaskFilter},
    worker,
};

const PAGE: u32 = 20;

/// Hears now and then how a wait is going. Returns false to give the wait up.
pub type OnProgress<'a> = &'a mut dyn FnMut(&str) -> bool;

pub enum StatusReply {
    One(Box<Task>),
    Several(Vec<Task>),
    List { tasks: Vec<Task>, more: bool },
}

impl Service {
    pub fn status(&self, request: tasks::Status, on_progress: OnProgress) -> Result<StatusReply> {
        let patience = Duration::from_secs(request.wait_seconds.unwrap_or(0).into());
        let filtered = request.status.is_some() || request.cursor.is_some();
        match (&request.task_id, &request.task_ids) {
            (None, None) => self.list(request),
            (Some(prefix), None) if !filtered => {
                let id = self.find_task(prefix)?.job.id;
                self.wait_for_any(&[id], patience, on_progress)?;
                Ok(StatusReply::One(Box::new(self.find_task(prefix)?)))
            }
            (None, Some(prefixes)) if !filtered => {
                let read = || {
                    prefixes.iter().map(|prefix| self.find_task(prefix)).collect::<Result<Vec<_>>>()
                };
                let ids: Vec<JobId> = read()?.iter().map(|task| task.job.id).collect();
                self.wait_for_any(&ids, patience, on_progress)?;
                read().map(StatusReply::Several)
            }
            _ => Err(Error::invalid(
                "`taskId`, `taskIds` and the list's `status` and `cursor` do not go together",
                "Give one task, several tasks, or the list's filters.",
            )),
        }
    }

    pub fn status_json(&self, reply: &StatusReply) -> Result<Value> {
        Ok(match reply {
            StatusReply::One(task) => self.task_json(task)?,
            StatusReply::Several(tasks) => task_reply::short_rows(tasks),
            StatusReply::List { tasks, more } => {
                let roots = self.settings.allowed_roots.iter().map(|root| root.to_string_lossy());
                let about = json!({
                                   "version": env!("CARGO_PKG_VERSION"),
                                   "defaultWorker": self.settings.worker,
                "defaultModel": self.settings.model,
                                   "allowedRoots": roots.collect::<Value>(),
                                   "workerPath": worker::named(&self.settings.worker)?.locate(&self.settings).ok().map(|program| program.path.display().to_string()),
                               });
                task_reply::listing(about, tasks, *more)
            }
        })
    }

    fn list(&self, request: tasks::Status) -> Result<StatusReply> {
        self.recover()?;
        let cursor = request.cursor.map(|cursor| cursor.parse().map_err(|_| page::bad_cursor()));
        let filter = TaskFilter {
            status: request.status,
            cwd: request.cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd.components().collect())),
            older_than: cursor.transpose()?,
        };
        let tasks = self.store()?.read(|db| db.tasks(&filter, PAGE + 1))?;
        let mut tasks: Vec<Task> = tasks.iter().filter_map(Listed::readable).cloned().collect();
        let more = tasks.len() > PAGE as usize;
        tasks.truncate(PAGE as usize);
        Ok(StatusReply::List { tasks, more })
    }

    /// True if one of the jobs has ended.
    pub(super) fn wait_for_any(
        &self,
        ids: &[JobId],
        patience: Duration,
        on_progress: OnProgress,
    ) -> Result<bool> {
        let jobs = self.jobs()?;
        jobs.wait_for_any(ids, patience, &mut |waited| {
            let news = match ids {
                [id] if jobs.store.read(|db| db.job(*id))?.kind == Kind::Task => {
                    jobs.store.read(|db| db.task(*id))?.activity()
                }
                _ => format!("still working after {} s", waited.as_secs()),
            };
            Ok(on_progress(&news))
        })
    }

    pub fn cancel(&self, request: tasks::Cancel) -> Result<Task> {
        let id = self.find_task(&request.task_id)?.job.id;
        let jobs = self.jobs()?;
        jobs.send(id, JobCommand::Stop)?;
        if !jobs.wait_for(id, Duration::from_secs(20))? {
            return Err(Code::Unavailable.error(
                format!("task {id} was told to stop but has not ended yet"),
                "Wait for it with workbuddy_status.",
            ));
        }
        self.find_task(&request.task_id)
    }

    /// Cancels the attached tasks, and waits for them as long as a host waits for us.
    pub fn shut_down(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_millis(1700);
        let mut ids = std::mem::take(&mut *locked(&self.attached));
        if ids.is_empty() {
            return Ok(());
        }
        let jobs = self.open_jobs()?;
        let unfinished = jobs.store.read(|db| db.unfinished_jobs())?;
        ids.retain(|&id| unfinished.iter().any(|job| job.id == id));
        // Newest first, so that a queued task does not start as the one before it stops.
        for &id in ids.iter().rev() {
            jobs.send(id, JobCommand::Stop)?;
        }
        for id in ids {
            jobs.wait_for(id, deadline.saturating_duration_since(Instant::now()))?;
        }
        Ok(())
    }
}
