//! A task's checks when they are run again: on request, or before an apply.

use rusqlite::params;

use super::{Db, columns::bad_row, jobs::job_from};
use crate::{
    domain::{job::Job, recheck::Recheck, task::Task},
    error::Result,
    id::JobId,
    store::columns::Columns,
};

impl Db<'_> {
    /// The job must have been inserted first. `checks` are to join the task's.
    pub fn insert_check_job(&self, job: JobId, task: JobId, checks: &[String]) -> Result<()> {
        self.guard_delivery(job)?;
        let values = params![job, task, serde_json::to_string(checks)?];
        self.execute("INSERT INTO check_jobs (job, task, checks) VALUES (?, ?, ?)", values)
            .map(drop)
    }

    /// The task that the job checks, with the checks that are to join its own: those that were
    /// given, and those of new findings.
    pub fn task_to_check(&self, job: JobId) -> Result<Task> {
        let found = self.first("SELECT * FROM check_jobs WHERE job = ?", [job], |row| {
            let mut task = self.task(row.parsed("task")?)?;
            task.spec.add_checks(row.json::<Vec<String>>("checks")?);
            task.spec.add_checks(task.spec.finding_checks.clone());
            Ok(task)
        })?;
        found.ok_or_else(|| bad_row(format!("job {job} checks no task")))
    }

    pub(super) fn last_check_job(&self, task: JobId) -> Result<Option<Job>> {
        let sql = "SELECT jobs.* FROM check_jobs JOIN jobs ON id = job
                   WHERE task = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, [task], job_from)
    }

    pub fn append_recheck(&self, task: JobId, recheck: &Recheck) -> Result<()> {
        let Recheck { job, seen, left, altered, results, comparison, .. } = recheck;
        self.execute(
            "INSERT INTO rechecks (job, task, seen, left_as, altered) VALUES (?, ?, ?, ?, ?)",
            params![job, task, serde_json::to_string(seen)?, serde_json::to_string(left)?, altered],
        )?;
        self.append_check_runs(*job, 0, results, comparison.as_ref())
    }

    pub(super) fn rechecks(&self, task: JobId) -> Result<Vec<Recheck>> {
        let sql = "SELECT *, job IN (SELECT job FROM check_jobs) AS was_asked_for
                   FROM rechecks WHERE task = ? ORDER BY seq";
        self.all(sql, [task], |row| {
            let job = row.parsed("job")?;
            Ok(Recheck {
                asked_at: self.job(job)?.created_at,
                job,
                was_asked_for: row.value("was_asked_for")?,
                seen: row.json("seen")?,
                left: row.json("left_as")?,
                altered: row.value("altered")?,
                results: self.check_runs(job, 0)?,
                comparison: self.comparison(job, 0)?,
            })
        })
    }
}
