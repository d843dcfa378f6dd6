//! Looking at tasks, and waiting for them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    OnProgress, Service, patience, request,
    view::{ServerInfo, StatusView, TaskList, TaskView},
};
use crate::{
    domain::task::Task,
    error::{Error, Result, bad_cursor},
    id::JobId,
    store::TaskFilter,
    worker,
};

pub(super) const PAGE: usize = 20;

impl Service {
    pub fn status(&self, request: request::Status, on_progress: OnProgress) -> Result<StatusView> {
        let patience = patience(request.wait_seconds, Duration::ZERO);
        let wants_inbox = request.attention == Some(true);
        let is_filtered = request.status.is_some() || request.cursor.is_some() || wants_inbox;
        match (&request.task_id, &request.task_ids) {
            (None, None) if wants_inbox && request.status.is_none() => {
                self.inbox(&request).map(StatusView::Inbox)
            }
            (None, None) if !wants_inbox => self.list_tasks(request).map(StatusView::List),
            (Some(prefix), None) if !is_filtered => {
                let view = self.wait_for_task(prefix, patience, on_progress)?;
                Ok(StatusView::One(Box::new(view)))
            }
            (None, Some(prefixes)) if !is_filtered => {
                self.wait_for_first(prefixes, patience, on_progress).map(StatusView::Several)
            }
            _ => Err(Error::invalid(
                "`taskId`, `taskIds`, `attention` and the list's `status` and `cursor` do not go \
                 together",
                "Give one task, several tasks, or the list's filters.",
            )),
        }
    }

    /// The task, once it is no longer worked on, checked or delivered, or after `patience`.
    pub fn wait_for_task(
        &self,
        prefix: &str,
        patience: Duration,
        on_progress: OnProgress,
    ) -> Result<TaskView> {
        let task = self.store()?.read(|db| db.task(db.task_id(prefix)?))?;
        self.wait_for_any(&[task.active_job()], patience, on_progress)?;
        self.task_view(task.job.id)
    }

    /// All of the tasks, once that holds for any of them.
    fn wait_for_first(
        &self,
        prefixes: &[String],
        patience: Duration,
        on_progress: OnProgress,
    ) -> Result<Vec<Task>> {
        let store = self.store()?;
        let tasks: Vec<Task> = store
            .read(|db| prefixes.iter().map(|prefix| db.task(db.task_id(prefix)?)).collect())?;
        let jobs: Vec<JobId> = tasks.iter().map(Task::active_job).collect();
        self.wait_for_any(&jobs, patience, on_progress)?;
        store.read(|db| tasks.iter().map(|task| db.task(task.job.id)).collect())
    }

    /// The cursor is the id of the last task of the page before.
    pub fn list_tasks(&self, request: request::Status) -> Result<TaskList> {
        self.recover()?;
        let store = self.store()?;
        let filter = TaskFilter {
            status: request.status,
            cwd: request.cwd.as_deref().map(real_path),
            older_than: cursor_of(&request)?,
        };
        let mut tasks = store.read(|db| db.tasks(&filter, PAGE as u32 + 1))?;
        let has_more = tasks.len() > PAGE;
        tasks.truncate(PAGE);
        Ok(TaskList { tasks, has_more })
    }

    /// The id that starts with `prefix`, even if its task cannot be read.
    pub fn task_id(&self, prefix: &str) -> Result<JobId> {
        self.store()?.read(|db| db.task_id(prefix))
    }

    pub fn info(&self) -> ServerInfo {
        let settings = &self.settings;
        let program =
            worker::named(&settings.worker, settings).and_then(|worker| worker.locate(settings));
        ServerInfo {
            default_worker: settings.worker.clone(),
            default_model: settings.model.clone(),
            allowed_roots: settings.allowed_roots.clone(),
            worker_path: program.ok().map(|program| program.path),
        }
    }
}

pub(super) fn cursor_of(request: &request::Status) -> Result<Option<JobId>> {
    request.cursor.as_ref().map(|cursor| cursor.parse().map_err(|_| bad_cursor())).transpose()
}

/// As tasks store it, even if it has gone since.
pub(super) fn real_path(dir: &Path) -> PathBuf {
    dir.canonicalize().unwrap_or(dir.components().collect())
}
