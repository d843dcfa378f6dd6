//! Queries on deliveries and plan runs.

use rusqlite::params;

use super::{Columns, Db, damaged};
use crate::{
    domain::{delivery::DeliveryAction, job::Job, run::Run, task::Task},
    error::Result,
    id::{JobId, PlanId},
};

impl Db<'_> {
    pub fn insert_delivery(&self, job: JobId, task: JobId, action: DeliveryAction) -> Result<()> {
        self.execute(
            "INSERT INTO deliveries VALUES (?, ?, ?)",
            [job.to_string(), task.to_string(), action.to_string()],
        )
        .map(drop)
    }

    pub fn delivery(&self, job: JobId) -> Result<(Task, DeliveryAction)> {
        let sql = "SELECT task, action FROM deliveries WHERE job = ?";
        let found = self.first(sql, [job.to_string()], |row| {
            Ok((self.task(row.parsed("task")?)?, row.parsed("action")?))
        })?;
        found.ok_or_else(|| damaged(format!("job {job} has no delivery")))
    }

    pub fn save_run(&self, job: JobId, run: &Run) -> Result<()> {
        let sql = "INSERT INTO runs (job, plan, run) VALUES (?, ?, ?) ON CONFLICT (job) DO UPDATE SET run = excluded.run";
        self.execute(sql, params![job.to_string(), run.plan.0, serde_json::to_string(run)?])
            .map(drop)
    }

    pub fn run(&self, job: JobId) -> Result<Run> {
        let found = self.first("SELECT run FROM runs WHERE job = ?", [job.to_string()], |row| {
            row.json("run")
        })?;
        found.ok_or_else(|| damaged(format!("job {job} has no run")))
    }

    pub fn latest_run(&self, plan: PlanId) -> Result<Option<(Job, Run)>> {
        let sql = "SELECT job, run FROM runs WHERE plan = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, [plan.0], |row| Ok((self.job(row.parsed("job")?)?, row.json("run")?)))
    }

    /// For each step, the newest task of its chain.
    pub fn step_tasks(&self, run: &Run) -> Result<Vec<Option<Task>>> {
        let sql = "SELECT chain FROM tasks WHERE request_id = ?";
        let newest = |step| {
            self.first(sql, [run.receipt(step)], |row| Ok(self.chain(row.parsed("chain")?)?.pop()))
                .map(Option::flatten)
        };
        run.workplan.steps.iter().map(newest).collect()
    }
}
