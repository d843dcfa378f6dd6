//! Queries on tasks, their prompts and their reviews.

use std::path::PathBuf;

use rusqlite::{Row, named_params, params};

use super::{Db, ProposalOwner, columns::Listed, compat, jobs::job_from};
use crate::{
    domain::{
        finding::{self, Finding},
        history::{History, Usage},
        job::Status,
        review::Review,
        task::{Report, Spec, Task},
    },
    error::{Code, Error, Hint, Result},
    id::{JobId, PlanId},
    store::columns::Columns,
    text,
};

const SELECT: &str = "
    SELECT jobs.*, cwd, area, chain, parent, round, title, spec, report,
        (SELECT id FROM tasks AS later JOIN jobs AS its USING (seq)
         WHERE later.parent = jobs.id) AS continued_as,
        (SELECT review FROM reviews WHERE task = jobs.id ORDER BY seq DESC LIMIT 1) AS review
    FROM jobs JOIN tasks USING (seq)";

/// Lets a repeated request find the task that it already made.
pub struct RequestKey {
    pub request_id: String,
    pub fingerprint: String,
}

pub struct NewTask {
    pub cwd: PathBuf,
    /// Where the worker runs: `cwd`, or its counterpart in a worktree.
    pub dir: PathBuf,
    pub wide_area: Option<PathBuf>,
    pub chain: JobId,
    pub parent: Option<JobId>,
    pub round: u32,
    pub title: String,
    pub spec: Spec,
    pub report: Report,
    /// The caller's own words.
    pub request: Option<String>,
    /// All that the worker will be told.
    pub message: String,
}

impl Listed<Task, JobId> {
    pub fn id(&self) -> JobId {
        match self {
            Self::Readable(task) => task.job.id,
            Self::Unreadable { id, .. } => *id,
        }
    }
}

#[derive(Default)]
pub struct TaskFilter {
    pub status: Option<Status>,
    pub cwd: Option<PathBuf>,
    pub older_than: Option<JobId>,
}

impl Db<'_> {
    fn task_from(&self, row: &Row) -> Result<Task> {
        let job = job_from(row)?;
        let mut spec: Spec = row.json("spec")?;
        let report = compat::read_report(row)?;
        let history = if compat::is_supervised_by_0_1(row)? {
            compat::read_history(row, &job, &spec, &report)?
        } else {
            self.history(job.id)?
        };
        let rechecks = self.rechecks(job.id)?;
        let rechecked = rechecks.iter().flat_map(|recheck| &recheck.results);
        spec.add_checks(rechecked.map(|result| result.command.clone()));
        let chain = row.parsed("chain")?;
        let findings = self.findings(chain, job.id, &spec.dropped_checks)?;
        spec.finding_checks = finding::checks_of(&findings);
        Ok(Task {
            cwd: row.parsed("cwd")?,
            wide_area: row.optional("area")?,
            chain,
            parent: row.optional("parent")?,
            continued_as: row.optional("continued_as")?,
            round: row.value("round")?,
            title: row.value("title")?,
            spec,
            report,
            history,
            review: compat::read_review(row)?,
            findings,
            deliveries: self.deliveries(job.id)?,
            proposal: self.proposal(ProposalOwner::Chain(chain))?,
            rechecks,
            last_check_job: self.last_check_job(job.id)?,
            messages: self.messages(job.id)?,
            job,
        })
    }

    fn listed_task(&self, row: &Row) -> Result<Listed<Task, JobId>> {
        Listed::new(row.parsed("id")?, self.task_from(row))
    }

    /// The task's job must have been inserted first.
    pub fn insert_task(&self, id: JobId, task: &NewTask, key: Option<&RequestKey>) -> Result<()> {
        // First, since a trigger on the task reads its runner.
        let values = params![task.spec.worker, task.spec.runner, id];
        self.execute("UPDATE jobs SET worker = ?, runner = ? WHERE id = ?", values)?;
        self.execute(
            "INSERT INTO tasks
                 (seq, cwd, area, chain, parent, round, request_id, fingerprint, title, spec,
                  report, plan)
             VALUES ((SELECT seq FROM jobs WHERE id = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id,
                task.cwd.to_string_lossy(),
                task.wide_area.as_deref().map(|root| root.to_string_lossy()),
                task.chain,
                task.parent,
                task.round,
                key.map(|key| &key.request_id),
                key.map(|key| &key.fingerprint),
                task.title,
                serde_json::to_string(&task.spec)?,
                compat::report_json(&task.report, &History::default(), false)?,
                task.spec.origin.as_ref().map(|origin| origin.plan.0),
            ],
        )?;
        let prompt = params![id, task.request, task.message];
        self.execute("INSERT INTO prompts (task, request, message) VALUES (?, ?, ?)", prompt)
            .map(drop)
    }

    pub fn task(&self, id: JobId) -> Result<Task> {
        self.first(&format!("{SELECT} WHERE id = ?"), [id], |row| self.task_from(row))?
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
    pub fn task_for(&self, key: &RequestKey) -> Result<Option<JobId>> {
        let sql = "SELECT id, fingerprint FROM tasks JOIN jobs USING (seq) WHERE request_id = ?";
        let found = self.first(sql, [&key.request_id], |row| {
            Ok((row.parsed("id")?, row.value::<String>("fingerprint")?))
        })?;
        match found {
            Some((id, fingerprint)) if fingerprint != key.fingerprint => Err(Code::Conflict.error(
                format!("`requestId` {} made task {id} with other arguments", key.request_id),
                "Repeat the same arguments to get that task, or use a new `requestId`.",
            )),
            found => Ok(found.map(|(id, _)| id)),
        }
    }

    /// Newest first.
    pub fn tasks(&self, filter: &TaskFilter, limit: u32) -> Result<Vec<Listed<Task, JobId>>> {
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
            ":older_than": filter.older_than,
            ":limit": limit,
        };
        self.all(&sql, values, |row| self.listed_task(row))
    }

    /// Oldest first.
    pub fn chain(&self, chain: JobId) -> Result<Vec<Task>> {
        self.all(&format!("{SELECT} WHERE chain = ? ORDER BY tasks.seq"), [chain], |row| {
            self.task_from(row)
        })
    }

    /// Oldest first.
    pub fn tasks_of_plan(&self, plan: PlanId) -> Result<Vec<Listed<Task, JobId>>> {
        self.all(&format!("{SELECT} WHERE plan = ? ORDER BY tasks.seq"), [plan.0], |row| {
            self.listed_task(row)
        })
    }

    /// The caller's own words.
    pub fn request(&self, id: JobId) -> Result<Option<String>> {
        let sql = "SELECT request FROM prompts WHERE task = ?";
        Ok(self.first(sql, [id], |row| row.optional("request"))?.flatten())
    }

    pub fn message(&self, id: JobId) -> Result<String> {
        let sql = "SELECT message FROM prompts WHERE task = ?";
        Ok(self.first(sql, [id], |row| row.parsed("message"))?.unwrap_or_default())
    }

    /// For a task whose worker has not been told anything yet.
    pub fn replace_message(&self, id: JobId, message: &str) -> Result<()> {
        self.execute("UPDATE prompts SET message = ? WHERE task = ?", params![message, id])
            .map(drop)
    }

    /// Records a further message to the worker within the same task.
    pub fn extend_message(&self, id: JobId, message: &str) -> Result<()> {
        let sql = "UPDATE prompts SET message = message || ? WHERE task = ?";
        self.execute(sql, params![format!("\n---\n\n{message}"), id]).map(drop)
    }

    /// For the task's own supervisor: appends what is new in `history`, and replaces the report.
    pub fn save_progress(&self, task: &Task, report: &Report, history: &History) -> Result<()> {
        let id = task.job.id;
        self.append_attempts(id, &history.attempts)?;
        if history.usage != Usage::default() {
            self.append_usage(id, &task.spec.model_label(report), history.usage)?;
        }
        self.save_report(task, report, history)
    }

    /// Does nothing once the task has ended.
    pub fn save_report(&self, task: &Task, report: &Report, history: &History) -> Result<()> {
        if self.has_ended(task.job.id)? {
            return Ok(());
        }
        self.replace_report(task, report, history)
    }

    /// For a later job that has the task's directory to itself.
    pub fn replace_report(&self, task: &Task, report: &Report, history: &History) -> Result<()> {
        let sql = "UPDATE tasks SET report = ? WHERE seq = (SELECT seq FROM jobs WHERE id = ?)";
        let json = compat::report_json(report, history, task.wide_area.is_some())?;
        self.execute(sql, params![json, task.job.id]).map(drop)
    }

    /// `findings` are the task's as the review leaves them.
    pub fn append_review(&self, task: &Task, review: &Review, findings: &[Finding]) -> Result<()> {
        self.append_findings(task, findings)?;
        let values = params![task.job.id, compat::review_json(review, findings)?];
        self.execute("INSERT INTO reviews (task, review) VALUES (?, ?)", values).map(drop)
    }

    /// Oldest first.
    pub fn reviews(&self, id: JobId) -> Result<Vec<Review>> {
        let sql = "SELECT review FROM reviews WHERE task = ? ORDER BY seq";
        Ok(self.all(sql, [id], compat::read_review)?.into_iter().flatten().collect())
    }
}

fn no_such_task(id: &str) -> Error {
    let of_plan = "That is a plan. Act on its run, or on a task that the run's status lists.";
    let hint = if id.starts_with("wp-") { of_plan.into() } else { Hint::ListTasks };
    Code::NotFound.error(format!("there is no task {}", text::head(id, 100)), hint)
}
