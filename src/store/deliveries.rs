//! Queries on deliveries and their receipts.

use rusqlite::params;

use super::{Db, columns::bad_row, jobs::job_from};
use crate::{
    domain::{
        delivery::{Delivery, DeliveryAction, Receipt},
        task::Task,
    },
    error::{Error, Result},
    id::JobId,
    store::columns::Columns,
};

const ALL: &str = "(SELECT job, task, action FROM deliveries
     UNION ALL SELECT job, task, 'undo' FROM undos
     UNION ALL SELECT job, task, action FROM branch_deliveries)";

impl Db<'_> {
    /// The delivery's job must have been inserted first.
    pub fn insert_delivery(&self, job: JobId, task: &Task, action: DeliveryAction) -> Result<()> {
        self.guard_delivery(job)?;
        if action != DeliveryAction::Undo {
            let table = if action.is_to_branch() { "branch_deliveries" } else { "deliveries" };
            let sql = format!("INSERT INTO {table} (job, task, action) VALUES (?, ?, ?)");
            return self.execute(&sql, params![job, task.job.id, action.to_string()]).map(drop);
        }
        let last =
            task.delivered().next_back().ok_or_else(|| Error::internal("nothing to undo"))?;
        let sql = "INSERT INTO undos (job, task, delivery, action) VALUES (?, ?, ?, ?)";
        self.execute(sql, params![job, task.job.id, last.job.id, last.action.to_string()]).map(drop)
    }

    /// From now on 0.1.0 cannot end the job.
    pub fn guard_delivery(&self, job: JobId) -> Result<()> {
        let sql = "INSERT INTO guarded_deliveries (job) VALUES (?) ON CONFLICT DO NOTHING";
        self.execute(sql, [job]).map(drop)
    }

    pub fn delivery(&self, job: JobId) -> Result<(Task, DeliveryAction)> {
        let sql = format!("SELECT task, action FROM {ALL} WHERE job = ?");
        let found = self.first(&sql, [job], |row| {
            Ok((self.task(row.parsed("task")?)?, row.variant("action")?))
        })?;
        found.ok_or_else(|| bad_row(format!("job {job} has no delivery")))
    }

    pub(super) fn deliveries(&self, task: JobId) -> Result<Vec<Delivery>> {
        let sql = format!(
            "SELECT jobs.*, action FROM {ALL} JOIN jobs ON id = job WHERE task = ? ORDER BY seq"
        );
        self.all(&sql, [task], |row| {
            Ok(Delivery { job: job_from(row)?, action: row.variant("action")? })
        })
    }

    pub fn append_receipt(&self, job: JobId, receipt: &Receipt) -> Result<()> {
        let values = params![job, serde_json::to_string(receipt)?];
        self.execute("INSERT INTO receipts (job, receipt) VALUES (?, ?)", values).map(drop)
    }

    /// A delivery of 0.1.0 has none.
    pub fn receipt(&self, job: JobId) -> Result<Option<Receipt>> {
        self.first("SELECT receipt FROM receipts WHERE job = ?", [job], |row| row.json("receipt"))
    }
}
