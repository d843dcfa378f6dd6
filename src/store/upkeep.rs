//! Queries across the whole record, for `gc`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use super::{Db, jobs::job_from};
use crate::{
    domain::{job::Job, review::Review, task::Report},
    error::Result,
    id::{JobId, TreeId},
    store::columns::Columns,
};

impl Db<'_> {
    /// The chains with no task or delivery under way, oldest first.
    pub fn idle_chains(&self) -> Result<Vec<JobId>> {
        let sql = "
            SELECT chain FROM tasks JOIN jobs USING (seq) GROUP BY chain
            HAVING count(*) = count(ended_at) AND NOT max(id IN
                (SELECT task FROM deliveries JOIN jobs ON id = job WHERE ended_at IS NULL))
            ORDER BY min(seq)";
        self.all(sql, [], |row| row.parsed("chain"))
    }

    /// The jobs other than tasks. Bad rows are passed over, and so keep their files.
    pub fn other_jobs_ended_by(&self, cutoff: Timestamp) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM jobs WHERE kind != 'task' AND ended_at <= ?";
        let jobs = self.all(sql, [cutoff.as_millisecond()], |row| Ok(job_from(row).ok()))?;
        Ok(jobs.into_iter().flatten().collect())
    }

    /// Edits the JSON itself, which may hold fields of other versions.
    pub fn forget_snapshots(&self, task: JobId) -> Result<()> {
        let sql = "SELECT report FROM tasks JOIN jobs USING (seq) WHERE id = ?";
        let mut report: Value =
            self.first(sql, [task], |row| row.json("report"))?.unwrap_or_default();
        let Some(trees) = report.pointer_mut("/evidence/trees") else { return Ok(()) };
        trees.take();
        let sql = "UPDATE tasks SET report = ? WHERE seq = (SELECT seq FROM jobs WHERE id = ?)";
        self.execute(sql, params![report.to_string(), task]).map(drop)
    }

    /// Every tree that a task still needs. Fails on a bad row, which could need any.
    pub fn trees_in_use(&self) -> Result<BTreeSet<TreeId>> {
        let sql = "SELECT report,
                       (SELECT review FROM reviews WHERE task = id ORDER BY seq DESC LIMIT 1) AS review
                   FROM tasks JOIN jobs USING (seq)";
        let by_task = self.all(sql, [], |row| {
            let Some(trees) = row.json::<Report>("report")?.evidence.trees else {
                return Ok(Vec::new());
            };
            let reviewed = row.json::<Option<Review>>("review")?.and_then(|review| review.snapshot);
            let own = [trees.before, trees.after, trees.base, trees.total, trees.latest.tree];
            Ok(own.into_iter().chain(reviewed).collect())
        })?;
        Ok(by_task.into_iter().flatten().collect())
    }
}
