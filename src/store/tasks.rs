//! Queries on tasks, their prompts and their reviews.

use std::path::PathBuf;

use rusqlite::{Row, named_params, params};

use super::{Columns, Db, jobs::job_from};
use crate::{
    domain::{
        job::Status,
        review::Review,
        task::{Report, Task},
    },
    error::{Code, Error, Result},
    id::{JobId, PlanId},
    text,
};

pub(super) const SELECT: &str = "
    SELECT jobs.*, cwd, chain, parent, round, title, spec, report,
        (SELECT id FROM tasks AS later JOIN jobs AS its USING (seq) WHERE later.parent = jobs.id) AS next,
        (SELECT review FROM reviews WHERE task = jobs.id ORDER BY seq DESC LIMIT 1) AS review,
        (SELECT json_group_array(DISTINCT action) FROM deliveries JOIN jobs AS its ON its.id = job
         WHERE task = jobs.id AND its.status IN ('queued', 'running', 'succeeded')) AS deliveries
    FROM jobs JOIN tasks USING (seq)";

pub(super) fn task_from(row: &Row) -> Result<Task> {
    Ok(Task {
        job: job_from(row)?,
        cwd: row.parsed("cwd")?,
        chain: row.parsed("chain")?,
        parent: row.optional("parent")?,
        next: row.optional("next")?,
        round: row.get("round")?,
        title: row.get("title")?,
        spec: row.json("spec")?,
        report: row.json("report")?,
        review: row.json("review")?,
        deliveries: row.json("deliveries")?,
    })
}

/// Lets a repeated request find the task that it already made.
pub struct RequestKey {
    pub request_id: String,
    pub fingerprint: String,
}

pub struct NewTask {
    pub task: Task,
    /// The caller's own words.
    pub request: Option<String>,
    /// All that the worker will be told.
    pub message: String,
}

#[derive(Default)]
pub struct TaskFilter {
    pub status: Option<Status>,
    pub cwd: Option<PathBuf>,
    pub older_than: Option<JobId>,
}

impl Db<'_> {
    /// The task's job must have been inserted first.
    pub fn insert_task(&self, new: &NewTask, receipt: Option<&RequestKey>) -> Result<()> {
        let task = &new.task;
        self.execute(
            "INSERT INTO tasks (seq, cwd, chain, parent, round, request_id, fingerprint, title, spec, report, plan)
             VALUES ((SELECT seq FROM jobs WHERE id = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                task.job.id.to_string(),
                task.cwd.to_string_lossy(),
                task.chain.to_string(),
                task.parent.map(|id| id.to_string()),
                task.round,
                receipt.map(|receipt| &receipt.request_id),
                receipt.map(|receipt| &receipt.fingerprint),
                task.title,
                serde_json::to_string(&task.spec)?,
                serde_json::to_string(&task.report)?, task.spec.origin.as_ref().map(|origin| origin.plan.0),
            ],
        )?;
        let prompt = params![task.job.id.to_string(), new.request, new.message];
        self.execute("INSERT INTO prompts VALUES (?, ?, ?)", prompt).map(drop)
    }

    pub fn task(&self, id: JobId) -> Result<Task> {
        self.first(&format!("{SELECT} WHERE id = ?"), [id.to_string()], task_from)?
            .ok_or_else(|| no_such_task(&id.to_string()))
    }

    /// Finds the one task whose id starts with `prefix`.
    pub fn task_id(&self, prefix: &str) -> Result<JobId> {
        let sql =
            "SELECT id FROM jobs WHERE id >= ?1 AND id < ?1 || '~' AND +kind = 'task' LIMIT 2";
        match self.all(sql, [prefix.trim().to_lowercase()], |row| row.parsed("id"))?[..] {
            [id] => Ok(id),
            [] => Err(no_such_task(prefix)),
            _ => Err(Error::invalid(
                format!("several task ids start with {prefix}"),
                "Give more of the id.",
            )),
        }
    }

    /// The task that this very request has made before, if any.
    pub fn task_for(&self, receipt: &RequestKey) -> Result<Option<JobId>> {
        let sql = "SELECT id, fingerprint FROM tasks JOIN jobs USING (seq) WHERE request_id = ?";
        let found = self.first(sql, [&receipt.request_id], |row| {
            Ok((row.parsed("id")?, row.get::<_, String>("fingerprint")?))
        })?;
        match found {
            Some((id, fingerprint)) if fingerprint != receipt.fingerprint => Err(Code::Conflict
                .error(
                    format!(
                        "`requestId` {} made task {id} with other arguments",
                        receipt.request_id
                    ),
                    "Repeat the same arguments to get that task, or use a new `requestId`.",
                )),
            found => Ok(found.map(|(id, _)| id)),
        }
    }

    /// Newest first.
    pub fn tasks(&self, filter: &TaskFilter, limit: u32) -> Result<Vec<Task>> {
        // Spelled out for each filter, so that SQLite can walk the index that fits it.
        let status = if filter.status.is_some() {
            "kind = 'task' AND status = :status"
        } else {
            ":status IS NULL"
        };
        let (cwd, seq) = match filter.cwd {
            Some(_) => ("cwd = :cwd", "tasks.seq"),
            None => (":cwd IS NULL", "jobs.seq"),
        };
        let sql = format!(
            "{SELECT} WHERE {status} AND {cwd}
                AND {seq} < coalesce((SELECT seq FROM jobs WHERE id = :older_than), 1 << 62)
             ORDER BY {seq} DESC LIMIT :limit"
        );
        let values = named_params! {
            ":status": filter.status.map(|status| status.to_string()),
            ":cwd": filter.cwd.as_deref().map(|dir| dir.to_string_lossy()),
            ":older_than": filter.older_than.map(|id| id.to_string()),
            ":limit": limit,
        };
        self.all(&sql, values, task_from)
    }

    /// Oldest first.
    pub fn chain(&self, chain: JobId) -> Result<Vec<Task>> {
        self.all(
            &format!("{SELECT} WHERE chain = ? ORDER BY tasks.seq"),
            [chain.to_string()],
            task_from,
        )
    }

    /// Oldest first.
    pub fn tasks_of_plan(&self, plan: PlanId) -> Result<Vec<Task>> {
        self.all(&format!("{SELECT} WHERE plan = ? ORDER BY tasks.seq"), [plan.0], task_from)
    }

    /// The caller's own words.
    pub fn request(&self, id: JobId) -> Result<Option<String>> {
        let sql = "SELECT request FROM prompts WHERE task = ?";
        Ok(self.first(sql, [id.to_string()], |row| row.optional("request"))?.flatten())
    }

    pub fn message(&self, id: JobId) -> Result<String> {
        let sql = "SELECT message FROM prompts WHERE task = ?";
        Ok(self.first(sql, [id.to_string()], |row| row.parsed("message"))?.unwrap_or_default())
    }

    /// Records a further message to the worker within the same task.
    pub fn extend_message(&self, id: JobId, message: &str) -> Result<()> {
        let sql = "UPDATE prompts SET message = message || ? WHERE task = ?";
        self.execute(sql, [format!("\n---\n\n{message}"), id.to_string()]).map(drop)
    }

    /// Does nothing once the task has ended.
    pub fn save_report(&self, id: JobId, report: &Report) -> Result<()> {
        let sql = "UPDATE tasks SET report = ?
                   WHERE seq = (SELECT seq FROM jobs WHERE id = ? AND ended_at IS NULL)";
        self.execute(sql, [serde_json::to_string(report)?, id.to_string()]).map(drop)
    }

    pub fn append_review(&self, id: JobId, review: &Review) -> Result<()> {
        let values = [id.to_string(), serde_json::to_string(review)?];
        self.execute("INSERT INTO reviews (task, review) VALUES (?, ?)", values).map(drop)
    }

    /// Oldest first.
    pub fn reviews(&self, id: JobId) -> Result<Vec<Review>> {
        let sql = "SELECT review FROM reviews WHERE task = ? ORDER BY seq";
        self.all(sql, [id.to_string()], |row| row.json("review"))
    }
}

fn no_such_task(id: &str) -> Error {
    Code::NotFound.error(
        format!("there is no task {}", text::head(id, 100)),
        "List the tasks with workbuddy_status, and check that WB_STATE_DIR has not changed.",
    )
}
