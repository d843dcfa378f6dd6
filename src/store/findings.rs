//! A chain's findings, and each status that they have had.

use rusqlite::params;

use super::Db;
use crate::{
    domain::{
        finding::{Finding, FindingId, FindingStatus, Remark},
        task::Task,
    },
    error::Result,
    id::JobId,
    store::columns::Columns,
};

const SEQ_OF_TASK: &str = "(SELECT seq FROM jobs WHERE id = ?2)";

impl Db<'_> {
    /// As they stand for this task of the chain. `dropped` are the checks that it no longer has.
    pub(super) fn findings(
        &self,
        chain: JobId,
        task: JobId,
        dropped: &[String],
    ) -> Result<Vec<Finding>> {
        let sql = format!(
            "SELECT *, task = {SEQ_OF_TASK} AS is_new, coalesce(
                 (SELECT status FROM finding_statuses AS given
                  WHERE given.chain = findings.chain AND given.number = findings.number
                      AND given.task <= {SEQ_OF_TASK}
                  ORDER BY seq DESC LIMIT 1), 'open') AS status
             FROM findings WHERE chain = ?1 AND task <= {SEQ_OF_TASK} ORDER BY number"
        );
        self.all(&sql, [chain, task], |row| {
            let mut check: Option<String> = row.value("command")?;
            // A new finding may bring back a check that was dropped before it.
            if !row.value::<bool>("is_new")? {
                check.take_if(|check| dropped.contains(check));
            }
            let remark = Remark {
                text: row.value("text")?,
                path: row.value("path")?,
                line: row.value("line")?,
                quote: row.value("quote")?,
                check,
            };
            Ok(Finding {
                id: FindingId(row.value("number")?),
                remark,
                status: row.variant("status")?,
            })
        })
    }

    /// Appends whatever it takes to get from the task's findings to these.
    pub fn append_findings(&self, task: &Task, findings: &[Finding]) -> Result<()> {
        let (chain, id) = (task.chain, task.job.id);
        for (position, Finding { id: FindingId(number), remark, status }) in
            findings.iter().enumerate()
        {
            let earlier = task.findings.get(position);
            if earlier.is_none() {
                let sql = format!(
                    "INSERT INTO findings (chain, task, number, text, path, line, quote, command)
                     VALUES (?1, {SEQ_OF_TASK}, ?3, ?4, ?5, ?6, ?7, ?8)"
                );
                let Remark { text, path, line, quote, check } = remark;
                self.execute(&sql, params![chain, id, number, text, path, line, quote, check])?;
            }
            if *status != earlier.map_or(FindingStatus::Open, |earlier| earlier.status) {
                let sql = format!(
                    "INSERT INTO finding_statuses (chain, task, number, status)
                     VALUES (?1, {SEQ_OF_TASK}, ?3, ?4)"
                );
                self.execute(&sql, params![chain, id, number, status.to_string()])?;
            }
        }
        Ok(())
    }

    /// For whoever has just recorded a run of the task's checks.
    pub fn settle_findings(&self, id: JobId) -> Result<()> {
        let task = self.task(id)?;
        self.append_findings(&task, &task.findings_after_checks())
    }
}
