//! Queries on jobs of any kind.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Columns, Db};
use crate::{
    domain::job::{End, Job, Outcome, State, Status},
    error::{Code, Result},
    id::JobId,
    os::process::ProcessId,
};

pub(super) fn job_from(row: &Row) -> Result<Job> {
    let ended = |end| -> Result<State> {
        Ok(State::Ended {
            started_at: row.optional_time("started_at")?,
            at: row.time("ended_at")?,
            end,
        })
    };
    let state = match row.parsed("status")? {
        Status::Queued => State::Queued,
        Status::Running => State::Running { since: row.time("started_at")? },
        Status::Succeeded => ended(End::Succeeded)?,
        Status::Failed => ended(End::Failed(row.json("failure")?))?,
        Status::TimedOut => ended(End::TimedOut)?,
        Status::Cancelled => ended(End::Cancelled)?,
        Status::Interrupted => ended(End::Interrupted)?,
    };
    Ok(Job {
        id: row.parsed("id")?,
        kind: row.parsed("kind")?,
        state,
        dir: row.optional::<PathBuf>("dir")?,
        cancel_requested: row.get("cancel_requested")?,
        created_at: row.time("created_at")?,
    })
}

impl Db<'_> {
    pub fn insert_job(&self, job: &Job) -> Result<()> {
        self.execute(
            "INSERT INTO jobs (id, kind, status, dir, created_at) VALUES (?, ?, ?, ?, ?)",
            params![
                job.id.to_string(),
                job.kind.to_string(),
                job.status().to_string(),
                job.dir.as_deref().map(|dir| dir.to_string_lossy()),
                job.created_at.as_millisecond(),
            ],
        )
        .map(drop)
    }

    pub fn find_job(&self, id: JobId) -> Result<Option<Job>> {
        self.first("SELECT * FROM jobs WHERE id = ?", [id.to_string()], job_from)
    }

    pub fn job(&self, id: JobId) -> Result<Job> {
        let missing = || Code::NotFound.error(format!("there is no job {id}"), "Check the id.");
        self.find_job(id)?.ok_or_else(missing)
    }

    /// Oldest first.
    pub fn unfinished_jobs(&self) -> Result<Vec<Job>> {
        self.all("SELECT * FROM jobs WHERE ended_at IS NULL ORDER BY seq", [], job_from)
    }

    /// False if the job has been cancelled or has ended meanwhile.
    pub fn start_job(&self, id: JobId) -> Result<bool> {
        self.move_job(self.job(id)?.start(Timestamp::now()))
    }

    /// False if someone else has ended the job first.
    pub fn end_job(&self, id: JobId, outcome: Outcome) -> Result<bool> {
        self.move_job(self.job(id)?.end(outcome, Timestamp::now()))
    }

    fn move_job(&self, moved: Option<Job>) -> Result<bool> {
        let Some(job) = moved else { return Ok(false) };
        self.execute(
            "UPDATE jobs SET status = ?, failure = ?, started_at = ?, ended_at = ? WHERE id = ?",
            params![
                job.status().to_string(),
                job.failure().map(serde_json::to_string).transpose()?,
                job.started_at().map(Timestamp::as_millisecond),
                job.ended_at().map(Timestamp::as_millisecond),
                job.id.to_string(),
            ],
        )?;
        tracing::info!(job = %job.id, kind = %job.kind, status = %job.status(), "job moved");
        Ok(true)
    }

    /// Returns the supervisor to wake. One that has yet to register will see the request itself.
    pub fn request_cancel(&self, id: JobId) -> Result<Option<ProcessId>> {
        let sql = "UPDATE jobs SET cancel_requested = 1 WHERE id = ? AND ended_at IS NULL
                   RETURNING supervisor";
        Ok(self.first(sql, [id.to_string()], |row| row.json("supervisor"))?.flatten())
    }

    pub fn set_supervisor(&self, id: JobId, process: Option<&ProcessId>) -> Result<()> {
        let values = [serde_json::to_string(&process)?, id.to_string()];
        self.execute("UPDATE jobs SET supervisor = ? WHERE id = ?", values).map(drop)
    }

    pub fn set_child(&self, id: JobId, process: &ProcessId) -> Result<()> {
        let values = [serde_json::to_string(process)?, id.to_string()];
        self.execute("UPDATE jobs SET child = ? WHERE id = ?", values).map(drop)
    }

    pub fn child(&self, id: JobId) -> Result<Option<ProcessId>> {
        let sql = "SELECT child FROM jobs WHERE id = ?";
        Ok(self.first(sql, [id.to_string()], |row| row.json("child"))?.flatten())
    }
}
