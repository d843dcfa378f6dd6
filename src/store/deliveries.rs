//! Queries on deliveries.

use rusqlite::params;

use super::{Db, columns::bad_row};
use crate::{
    domain::{delivery::DeliveryAction, task::Task},
    error::Result,
    id::JobId,
    store::columns::Columns,
};

impl Db<'_> {
    pub fn insert_delivery(&self, job: JobId, task: JobId, action: DeliveryAction) -> Result<()> {
        let sql = "INSERT INTO deliveries (job, task, action) VALUES (?, ?, ?)";
        self.execute(sql, params![job, task, action.to_string()]).map(drop)
    }

    pub fn delivery(&self, job: JobId) -> Result<(Task, DeliveryAction)> {
        let sql = "SELECT task, action FROM deliveries WHERE job = ?";
        let found = self.first(sql, [job], |row| {
            Ok((self.task(row.parsed("task")?)?, row.variant("action")?))
        })?;
        found.ok_or_else(|| bad_row(format!("job {job} has no delivery")))
    }
}
