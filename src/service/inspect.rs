//! The long parts of a task.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Service,
    request::{self, Scope, View},
    view::{Inspection, Part, TaskRecord, TaskView},
};
use crate::{
    domain::task::Task,
    error::{Code, Error, IoContext, Result},
    os,
    store::JobFiles,
    text,
};

impl Service {
    pub fn inspect(&self, request: &request::Inspect) -> Result<Inspection> {
        let task = self.find_task(&request.task_id)?;
        let (id, store) = (task.job.id, self.store()?);
        let files = store.dir.job(id);
        Ok(Inspection::Text(match request.view.unwrap_or(View::Result) {
            View::Task => {
                return Ok(Inspection::Record(Box::new(self.record(self.view_of(task)?)?)));
            }
            View::Result => vec![Part::File(files.result())],
            View::Trace => vec![Part::File(files.trace())],
            View::Log => worker_output(&files),
            View::Checks => check_output(&task, &files),
            View::Prompt => vec![Part::Text(store.read(|db| db.message(id))?)],
            View::Diff => {
                vec![Part::File(self.patch(&task, request.scope, request.path.as_deref())?)]
            }
        }))
    }

    /// Adds what a view of a task leaves out.
    pub fn record(&self, view: TaskView) -> Result<TaskRecord> {
        let (id, store) = (view.task.job.id, self.store()?);
        let mut answer = view.task.report.result.clone();
        if answer.is_some()
            && let Ok(whole) = fs::read_to_string(store.dir.job(id).result())
        {
            answer = Some(whole);
        }
        Ok(TaskRecord { view, answer, reviews: store.read(|db| db.reviews(id))? })
    }

    /// The file that holds this diff, made on first use.
    pub(super) fn patch(
        &self,
        task: &Task,
        scope: Option<Scope>,
        only: Option<&Path>,
    ) -> Result<PathBuf> {
        let id = task.job.id;
        let Some(trees) = task.report.evidence.current_trees() else {
            return Err(Code::InvalidState.error(
                format!("task {id} ({}) has no diff", task.job.status()),
                "A diff is made when the worker ends. If it has, see the task's warnings; \
                 `gc` also removes old ones.",
            ));
        };
        if only.is_some_and(|path| leads_outside(path, &task.cwd)) {
            return Err(Error::invalid(
                "the path is outside the task's directory",
                "Give it relative to that directory.",
            ));
        }
        let (from, to) = match scope.unwrap_or(Scope::Round) {
            Scope::Round => (&trees.before, &trees.after),
            Scope::Total => (&trees.base, &trees.total),
        };
        let files = self.store()?.dir.job(id);
        let path = files.patch(&text::digest(format!("{from} {to} {only:?}")));
        if !path.exists() {
            let patch = self.snapshots()?.patch(&task.cwd, from, to, only)?;
            let patch = self.settings.secrets.redact(patch);
            os::file::replace(&path, patch.as_bytes()).cannot("write", &path)?;
        }
        Ok(path)
    }
}

fn leads_outside(path: &Path, dir: &Path) -> bool {
    path.iter().any(|part| part == "..") || (path.has_root() && !path.starts_with(dir))
}

fn worker_output(files: &JobFiles) -> Vec<Part> {
    let has_errors = files.stderr().metadata().is_ok_and(|meta| meta.len() > 0);
    let heading = if has_errors { "\n--- stderr ---\n" } else { "" };
    vec![Part::File(files.stdout()), Part::Text(heading.into()), Part::File(files.stderr())]
}

fn check_output(task: &Task, files: &JobFiles) -> Vec<Part> {
    let mut parts = vec![Part::File(files.setup_log())];
    for attempt in 0..=task.history.repairs() {
        if attempt > 0 {
            parts.push(Part::Text(format!("--- after repair {attempt} ---\n\n")));
        }
        for position in 0..task.spec.checks.len() {
            parts.push(Part::File(files.check_log(attempt, position)));
        }
    }
    parts
}
