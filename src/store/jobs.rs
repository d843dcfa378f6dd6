//! Queries on jobs of any kind.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Db, compat, schema};
use crate::{
    domain::{
        admission::QueueEntry,
        job::{End, Job, Outcome, State, Status},
    },
    error::{Code, Result},
    id::JobId,
    os::process::ProcessId,
    store::columns::Columns,
};

/// The jobs that check or deliver a task, each with that `task`.
pub(super) const JOBS_ON_TASKS: &str = "(SELECT job, task FROM check_jobs
     UNION ALL SELECT job, task FROM deliveries
     UNION ALL SELECT job, task FROM undos
     UNION ALL SELECT job, task FROM branch_deliveries)";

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
        Status::Failed => ended(End::Failed(compat::read_failure(row)?))?,
        Status::TimedOut => ended(End::TimedOut)?,
        Status::Cancelled => ended(End::Cancelled)?,
        Status::Interrupted => ended(End::Interrupted)?,
    };
    Ok(Job {
        id: row.parsed("id")?,
        kind: compat::read_kind(row)?,
        state,
        dir: row.optional::<PathBuf>("dir")?,
        cancel_requested: row.value("cancel_requested")?,
        created_at: row.time("created_at")?,
    })
}

impl Db<'_> {
    pub fn insert_job(&self, job: &Job) -> Result<()> {
        let (kind, later_kind) = compat::kind_columns(job.kind);
        self.execute(
            "INSERT INTO jobs (id, kind, later_kind, status, dir, created_at)
             VALUES (?, ?, ?, ?, ?, ?)",
            params![
                job.id,
                kind,
                later_kind,
                job.status().to_string(),
                job.dir.as_deref().map(|dir| dir.to_string_lossy()),
                job.created_at.as_millisecond(),
            ],
        )
        .map(drop)
    }

    pub fn find_job(&self, id: JobId) -> Result<Option<Job>> {
        self.first("SELECT * FROM jobs WHERE id = ?", [id], job_from)
    }

    pub fn job(&self, id: JobId) -> Result<Job> {
        let missing = || Code::NotFound.error(format!("there is no job {id}"), "Check the id.");
        self.find_job(id)?.ok_or_else(missing)
    }

    pub fn unfinished_ids(&self) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE ended_at IS NULL ORDER BY seq";
        let ids = self.all(sql, [], |row| Ok(row.parsed("id").ok()))?;
        Ok(ids.into_iter().flatten().collect())
    }

    pub fn has_ended(&self, id: JobId) -> Result<bool> {
        let sql = "SELECT 1 FROM jobs WHERE id = ? AND ended_at IS NULL";
        Ok(self.first(sql, [id], |_| Ok(()))?.is_none())
    }

    /// Oldest first.
    pub fn unfinished_jobs(&self) -> Result<Vec<Job>> {
        self.all("SELECT * FROM jobs WHERE ended_at IS NULL ORDER BY seq", [], job_from)
    }

    /// The oldest job that has not ended. Any job that runs from now on is no older.
    pub fn oldest_unfinished(&self) -> Result<Option<JobId>> {
        Ok(self.unfinished_ids()?.first().copied())
    }

    /// `oldest` and the jobs after it, if they have a directory and have run since that time.
    pub fn jobs_at_work(&self, oldest: JobId, since: Timestamp) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM jobs WHERE seq >= (SELECT seq FROM jobs WHERE id = ?1)
                   AND dir NOT NULL AND started_at NOT NULL AND coalesce(ended_at, ?2) >= ?2
                   ORDER BY started_at";
        self.all(sql, params![oldest, since.as_millisecond()], job_from)
    }

    /// The first port of each job that runs.
    pub fn ports_in_use(&self) -> Result<Vec<u16>> {
        let sql = "SELECT first_port FROM jobs WHERE ended_at IS NULL AND first_port NOT NULL";
        self.all(sql, [], |row| row.value("first_port"))
    }

    pub fn set_first_port(&self, id: JobId, port: u16) -> Result<()> {
        self.execute("UPDATE jobs SET first_port = ? WHERE id = ?", params![port, id]).map(drop)
    }

    pub fn first_port(&self, id: JobId) -> Result<Option<u16>> {
        let sql = "SELECT first_port FROM jobs WHERE id = ?";
        Ok(self.first(sql, [id], |row| row.value("first_port"))?.flatten())
    }

    /// False if the job has been cancelled or has ended meanwhile.
    pub fn start_job(&self, id: JobId) -> Result<bool> {
        self.move_job(self.job(id)?.start(Timestamp::now()))
    }

    /// False if someone else has ended the job first.
    pub fn end_job(&self, id: JobId, outcome: Outcome) -> Result<bool> {
        self.execute("DELETE FROM guarded_deliveries WHERE job = ?", [id])?;
        self.move_job(self.job(id)?.end(outcome, Timestamp::now()))
    }

    fn move_job(&self, moved: Option<Job>) -> Result<bool> {
        let Some(job) = moved else { return Ok(false) };
        self.execute(
            "UPDATE jobs SET status = ?, failure = ?, started_at = ?, ended_at = ? WHERE id = ?",
            params![
                job.status().to_string(),
                job.failure().map(compat::failure_json).transpose()?,
                job.started_at().map(Timestamp::as_millisecond),
                job.ended_at().map(Timestamp::as_millisecond),
                job.id,
            ],
        )?;
        tracing::info!(job = %job.id, kind = %job.kind, status = %job.status(), "job moved");
        Ok(true)
    }

    /// The unfinished jobs, oldest first, as admission sees them.
    pub fn queue(&self) -> Result<Vec<QueueEntry>> {
        self.all("SELECT * FROM jobs WHERE ended_at IS NULL ORDER BY seq", [], |row| {
            let slots: Option<u16> = row.value("slots")?;
            Ok(QueueEntry {
                job: job_from(row)?,
                slots: slots.map(usize::from),
                worker: row.value("worker")?,
                runner: row.value("runner")?,
                waits_for_quota: row.value("waits_for_quota")?,
            })
        })
    }

    /// False if it was so already.
    pub fn set_waits_for_quota(&self, id: JobId, waits: bool) -> Result<bool> {
        let sql = "UPDATE jobs SET waits_for_quota = ?1 WHERE id = ?2 AND waits_for_quota != ?1";
        Ok(self.execute(sql, params![waits, id])? > 0)
    }

    /// Says which queued task, if any, has to wake this one when it starts.
    pub fn queue_behind(&self, id: JobId, ahead: Option<JobId>) -> Result<()> {
        let sql = "UPDATE jobs SET behind = ?1 WHERE id = ?2 AND behind IS NOT ?1";
        self.execute(sql, params![ahead, id]).map(drop)
    }

    pub fn queued_behind(&self, id: JobId) -> Result<Vec<JobId>> {
        let sql = "SELECT id FROM jobs WHERE ended_at IS NULL AND behind = ? ORDER BY seq";
        self.all(sql, [id], |row| row.parsed("id"))
    }

    pub fn register_supervisor(
        &self,
        id: JobId,
        process: Option<&ProcessId>,
        slots: usize,
    ) -> Result<()> {
        let sql =
            "UPDATE jobs SET supervisor = ?, format = ?, slots = ? WHERE id = ? AND format IS NULL";
        self.execute(
            sql,
            params![serde_json::to_string(&process)?, schema::FORMAT, slots as u32, id],
        )
        .map(drop)
    }

    pub fn set_child(&self, id: JobId, process: &ProcessId) -> Result<()> {
        let values = params![serde_json::to_string(process)?, id];
        self.execute("UPDATE jobs SET child = ? WHERE id = ?", values).map(drop)
    }

    pub fn supervisor(&self, id: JobId) -> Result<Option<ProcessId>> {
        let sql = "SELECT supervisor FROM jobs WHERE id = ?";
        Ok(self.first(sql, [id], |row| row.json("supervisor"))?.flatten())
    }

    pub fn child(&self, id: JobId) -> Result<Option<ProcessId>> {
        let sql = "SELECT child FROM jobs WHERE id = ?";
        Ok(self.first(sql, [id], |row| row.json("child"))?.flatten())
    }
}
