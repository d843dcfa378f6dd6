//! Queries across the whole record, for `usage` and `gc`.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Columns, Db,
    jobs::job_from,
    tasks::{SELECT, task_from},
};
use crate::{
    domain::{job::Job, task::Task},
    error::Result,
    id::JobId,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spending {
    pub kind: String,
    pub model: String,
    pub jobs: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    /// The part of the cost that is known.
    pub cost_usd: Option<f64>,
}

impl Db<'_> {
    pub fn spending(&self, since: Timestamp) -> Result<Vec<Spending>> {
        let sql = "
            SELECT kind, model, count(DISTINCT id), total(input), total(output), sum(cost) FROM (
                SELECT id, kind, created_at,
                    (spec ->> 'worker') || '/' || coalesce(report ->> 'reported_model', spec ->> 'model', 'default') AS model,
                    report ->> '$.usage.inputTokens' AS input, report ->> '$.usage.outputTokens' AS output,
                    report ->> '$.usage.costUsd' AS cost
                FROM tasks JOIN jobs USING (seq)
                UNION ALL
                SELECT jobs.id, kind, created_at, request ->> 'model',
                    value ->> 'input_tokens', value ->> 'output_tokens', value ->> 'cost_usd'
                FROM drafts JOIN jobs ON jobs.id = job, json_each(draft, '$.calls'))
            WHERE created_at >= ? GROUP BY kind, model ORDER BY kind DESC, model";
        self.all(sql, [since.as_millisecond()], |row| {
            let tokens = |column: usize| row.get::<_, f64>(column).map(|total| total as i64);
            Ok(Spending {
                kind: row.get(0)?,
                model: row.get(1)?,
                jobs: row.get(2)?,
                input_tokens: tokens(3)?,
                output_tokens: tokens(4)?,
                cost_usd: row.get(5)?,
            })
        })
    }

    /// The chains with no task or delivery under way, oldest first.
    pub fn idle_chains(&self) -> Result<Vec<JobId>> {
        let sql = "
            SELECT chain FROM tasks JOIN jobs USING (seq) GROUP BY chain
            HAVING count(*) = count(ended_at) AND NOT max(id IN
                (SELECT task FROM deliveries JOIN jobs ON id = job WHERE ended_at IS NULL))
            ORDER BY min(seq)";
        self.all(sql, [], |row| row.parsed("chain"))
    }

    pub fn other_jobs_ended_by(&self, cutoff: Timestamp) -> Result<Vec<Job>> {
        self.all(
            "SELECT * FROM jobs WHERE kind != 'task' AND ended_at <= ?",
            [cutoff.as_millisecond()],
            job_from,
        )
    }

    pub fn forget_snapshots(&self, task: JobId) -> Result<()> {
        let sql = "UPDATE tasks SET report = json_remove(report, '$.evidence.trees') WHERE seq = (SELECT seq FROM jobs WHERE id = ?)";
        self.execute(sql, [task.to_string()]).map(drop)
    }

    pub fn tasks_with_snapshots(&self) -> Result<Vec<Task>> {
        self.all(&format!("{SELECT} WHERE report ->> '$.evidence.trees' NOT NULL"), [], task_from)
    }
}
