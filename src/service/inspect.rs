//! The parts of a task that are too long for one reply.

use std::path::{Path, PathBuf};

use super::Service;
use crate::{
    api::{
        page::{self, Page, Part},
        task_reply,
        tasks::{Inspect, Scope, View},
    },
    domain::task::Task,
    error::{Code, Error, IoContext, Result},
    os, text,
};

impl Service {
    pub fn inspect(&self, request: &Inspect) -> Result<Page> {
        let task = self.find_task(&request.task_id)?;
        let (id, store) = (task.job.id, self.store()?);
        let files = store.dir.job(id);
        let parts = match request.view.unwrap_or(View::Result) {
            View::Result => vec![Part::File(files.result())],
            View::Trace => vec![Part::File(files.trace())],
            View::Log => {
                let has_errors = files.stderr().metadata().is_ok_and(|meta| meta.len() > 0);
                let heading = if has_errors { "\n--- stderr ---\n" } else { "" };
                vec![
                    Part::File(files.stdout()),
                    Part::Text(heading.into()),
                    Part::File(files.stderr()),
                ]
            }
            View::Prompt => vec![Part::Text(store.read(|db| db.message(id))?)],
            View::Diff => {
                vec![Part::File(self.patch(&task, request.scope, request.path.as_deref())?)]
            }
            View::Checks => {
                let attempt = |attempt: usize| {
                    let heading = if attempt == 0 {
                        String::new()
                    } else {
                        format!("--- after repair {attempt} ---\n\n")
                    };
                    let logs = (0..task.spec.checks.len())
                        .map(|check| Part::File(files.check_log(attempt, check)));
                    [Part::Text(heading)].into_iter().chain(logs).collect::<Vec<_>>()
                };
                [Part::File(files.setup_log())]
                    .into_iter()
                    .chain((0..=task.history.repairs()).flat_map(attempt))
                    .collect()
            }
            View::Task => {
                let whole = task_reply::whole(&task, &store.read(|db| db.reviews(id))?, &store.dir);
                vec![Part::Text(format!("{whole:#}"))]
            }
        };
        page::page(&parts, request.cursor.as_deref())
    }

    /// All pages of a view, joined.
    pub fn inspect_whole(&self, mut request: Inspect) -> Result<String> {
        let mut whole = String::new();
        loop {
            let page = self.inspect(&request)?;
            whole += &page.text;
            request.cursor = page.next_cursor;
            if request.cursor.is_none() {
                return Ok(whole);
            }
        }
    }

    /// The whole lines that the task's trace, or its `raw` output, has gained since `offset`.
    pub fn read_on(&self, task: &Task, raw: bool, offset: &mut u64) -> Result<String> {
        let files = self.store()?.dir.job(task.job.id);
        let bytes = Part::File(if raw { files.stdout() } else { files.trace() }).read(*offset)?;
        let is_last_chance = task.job.has_ended() || bytes.len() > 10_000;
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let length =
            valid.rfind('\n').map_or(if is_last_chance { valid.len() } else { 0 }, |end| end + 1);
        *offset += length as u64;
        Ok(valid[..length].into())
    }

    /// The file that holds this diff, made on first use.
    pub(super) fn patch(
        &self,
        task: &Task,
        scope: Option<Scope>,
        only: Option<&Path>,
    ) -> Result<PathBuf> {
        let (id, evidence) = (task.job.id, &task.report.evidence);
        let Some(trees) = evidence.current_trees() else {
            return Err(Code::InvalidState.error(
                format!("task {id} ({}) has no diff", task.job.status()),
                "A diff is made when the worker ends. If it has, see the task's warnings; `gc` also removes old ones.",
            ));
        };
        if only.is_some_and(|path| {
            path.iter().any(|part| part == "..") || path.has_root() && !path.starts_with(&task.cwd)
        }) {
            return Err(Error::invalid(
                "`path` is outside the task's directory",
                "Give it relative to `cwd`.",
            ));
        }
        let (from, to) = match scope.unwrap_or(Scope::Round) {
            Scope::Round => (&trees.before, &trees.after),
            Scope::Total => (&trees.base, &trees.total),
        };
        let files = self.store()?.dir.job(id);
        let path = files.patch(&text::digest(format!("{from} {to} {only:?}")));
        if !path.exists() {
            let patch =
                self.settings.secrets.redact(self.snapshots()?.patch(&task.cwd, from, to, only)?);
            os::file::replace(&path, patch.as_bytes()).cannot("write", &path)?;
        }
        Ok(path)
    }
}
