//! Queries across the whole record, for `gc`.

use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use super::{
    Db, compat,
    jobs::{JOBS_ON_TASKS, job_from},
};
use crate::{
    domain::{evidence::InUse, job::Job, placement::PlacementState, task::Spec},
    error::Result,
    id::JobId,
    store::columns::Columns,
};

impl Db<'_> {
    /// The chains with no job under way, oldest first.
    pub fn idle_chains(&self) -> Result<Vec<JobId>> {
        let sql = format!(
            "SELECT chain FROM tasks JOIN jobs USING (seq) GROUP BY chain
             HAVING count(*) = count(ended_at) AND NOT max(id IN
                 (SELECT task FROM {JOBS_ON_TASKS} JOIN jobs ON id = job WHERE ended_at IS NULL))
             ORDER BY min(seq)"
        );
        self.all(&sql, [], |row| row.parsed("chain"))
    }

    /// The jobs other than tasks. Bad rows are passed over, and so keep their files.
    pub fn other_jobs_ended_by(&self, cutoff: Timestamp) -> Result<Vec<Job>> {
        let sql = "SELECT * FROM jobs WHERE kind != 'task' AND ended_at <= ?";
        let jobs = self.all(sql, [cutoff.as_millisecond()], |row| Ok(job_from(row).ok()))?;
        Ok(jobs.into_iter().flatten().collect())
    }

    pub fn forget_snapshots(&self, task: JobId) -> Result<()> {
        let sql = "SELECT report FROM tasks JOIN jobs USING (seq) WHERE id = ?";
        let mut report: Value =
            self.first(sql, [task], |row| row.json("report"))?.unwrap_or_default();
        compat::remove_trees(&mut report);
        let sql = "UPDATE tasks SET report = ? WHERE seq = (SELECT seq FROM jobs WHERE id = ?)";
        self.execute(sql, params![report.to_string(), task]).map(drop)
    }

    /// Fails on a bad row, which could need any snapshot.
    pub fn snapshots_in_use(&self) -> Result<InUse> {
        let sql = "
            SELECT report, spec,
                (SELECT review FROM reviews WHERE task = id ORDER BY seq DESC LIMIT 1) AS review
            FROM tasks JOIN jobs USING (seq)";
        let tasks = self.all(sql, [], |row| {
            let review = compat::read_review(row)?;
            let Spec { run_base, .. } = row.json("spec")?;
            Ok((compat::read_report(row)?.evidence.trees, review, run_base))
        })?;
        let mut in_use = InUse::default();
        for (trees, review, run_base) in tasks {
            if let Some(trees) = trees {
                in_use.add(&trees, review.as_ref());
                in_use.trees.extend(run_base);
            }
        }
        for placement in self.placements()? {
            if let PlacementState::Ready(shared) = placement.state {
                in_use.trees.insert(shared.tree);
                in_use.manifests.extend(shared.manifest);
            }
        }
        Ok(in_use)
    }
}
