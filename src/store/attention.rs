//! Narrows down what may wait for a decision, so that not every record has to be read whole.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Row, named_params, params};

use super::{Db, compat, jobs::JOBS_ON_TASKS};
use crate::{
    domain::review::Verdict,
    error::Result,
    id::{JobId, PlanId},
    store::columns::Columns,
};

impl Db<'_> {
    /// It holds until the task is next reviewed, checked or delivered.
    pub fn dismiss(&self, task: JobId) -> Result<()> {
        let values = params![task, Timestamp::now().as_millisecond()];
        self.execute("INSERT INTO dismissals (task, at) VALUES (?, ?)", values).map(drop)
    }

    /// The newest task of each chain that has ended and may need attention, newest first.
    pub fn undecided_tasks(
        &self,
        under: Option<&Path>,
        older_than: Option<JobId>,
    ) -> Result<Vec<JobId>> {
        self.undecided_from(0, under, older_than)
    }

    /// The same, among the tasks from this `position` on.
    pub(super) fn undecided_from(
        &self,
        position: i64,
        under: Option<&Path>,
        older_than: Option<JobId>,
    ) -> Result<Vec<JobId>> {
        let sql = format!(
            "SELECT id, cwd, dir = cwd AS is_in_place,
                (SELECT review FROM reviews WHERE task = id ORDER BY seq DESC LIMIT 1) AS review,
                (SELECT max(at) FROM dismissals WHERE task = id) AS dismissed_at,
                (SELECT max(created_at) FROM jobs AS later WHERE later.id IN
                    (SELECT job FROM {JOBS_ON_TASKS} WHERE task = jobs.id)) AS used_at,
                (SELECT max(its.created_at) FROM branch_deliveries JOIN jobs AS its ON its.id = job
                 WHERE task = jobs.id AND its.status = 'succeeded') AS committed_at
            FROM tasks INDEXED BY tasks_in_brief CROSS JOIN jobs USING (seq)
            WHERE ended_at NOT NULL AND tasks.seq >= :position
                AND seq < coalesce((SELECT seq FROM jobs WHERE id = :older_than), 1 << 62)
                AND NOT EXISTS (SELECT 1 FROM tasks AS later WHERE later.parent = id)
                AND NOT EXISTS (SELECT 1 FROM deliveries JOIN jobs AS its ON its.id = job
                                WHERE task = jobs.id AND its.status = 'succeeded')
            ORDER BY tasks.seq DESC"
        );
        let values = named_params! {":position": position, ":older_than": older_than};
        let ids = self.all(&sql, values, |row| {
            let cwd: String = row.value("cwd")?;
            let is_elsewhere = under.is_some_and(|under| !Path::new(&cwd).starts_with(under));
            if is_elsewhere || is_decided(row)? { Ok(None) } else { row.optional("id") }
        })?;
        Ok(ids.into_iter().flatten().collect())
    }

    /// The task that this job is, checks or delivers.
    pub fn task_of_job(&self, job: JobId) -> Result<Option<JobId>> {
        let sql = format!(
            "SELECT id AS task FROM jobs JOIN tasks USING (seq) WHERE id = ?1
             UNION ALL SELECT task FROM {JOBS_ON_TASKS} WHERE job = ?1"
        );
        self.first(&sql, [job], |row| row.parsed("task"))
    }

    /// The plan whose run this job carries out, or opens a pull request for.
    pub fn plan_run_by(&self, job: JobId) -> Result<Option<PlanId>> {
        let sql = "SELECT plan FROM runs
                   WHERE job IN (?1, (SELECT run_job FROM run_pull_requests WHERE job = ?1))";
        self.first(sql, [job], |row| row.value("plan").map(PlanId))
    }

    /// The plans that have been run, the latest run first.
    pub fn plans_with_runs(&self) -> Result<Vec<PlanId>> {
        let sql = "SELECT plan FROM runs GROUP BY plan ORDER BY max(seq) DESC";
        self.all(sql, [], |row| row.value("plan").map(PlanId))
    }
}

/// Whether nothing has happened to a task since it was dismissed, or since its approved work got
/// where it belongs.
fn is_decided(row: &Row) -> Result<bool> {
    // If it cannot be read, reading the task says so.
    let review = compat::read_review(row).unwrap_or(None);
    let reviewed_at = review.as_ref().map(|review| review.reviewed_at.as_millisecond());
    let used_at: Option<i64> = row.value("used_at")?;
    let touched_at = used_at.max(reviewed_at);
    let dismissed_at: Option<i64> = row.value("dismissed_at")?;
    if dismissed_at.is_some() && dismissed_at >= touched_at {
        return Ok(true);
    }
    let is_approved = review.is_some_and(|review| review.verdict == Verdict::Approve);
    let is_in_place = row.value::<Option<bool>>("is_in_place")? == Some(true);
    let is_committed = row.value::<Option<i64>>("committed_at")? == touched_at;
    Ok(is_approved && ((is_in_place && used_at.is_none()) || is_committed))
}
