//! Commands for supervisors.

use jiff::Timestamp;
use rusqlite::params;

use super::{Db, compat};
use crate::{
    domain::job::JobCommand, error::Result, id::JobId, os::process::ProcessId,
    store::columns::Columns,
};

/// The supervisor of a job that has been sent a command.
pub enum Addressee {
    /// The job has ended, so the command was not recorded.
    Gone,
    /// It has yet to register, and will see how things stand when it does.
    Starting,
    Listening(ProcessId),
    /// One of 0.1.0, which has no inbox and knows only SIGTERM.
    WithoutInbox(ProcessId),
}

impl Db<'_> {
    pub fn append_command(&self, id: JobId, command: JobCommand) -> Result<Addressee> {
        let sql = "SELECT supervisor, format FROM jobs WHERE id = ? AND ended_at IS NULL";
        let addressee = self.first(sql, [id], |row| {
            Ok(match row.json("supervisor")? {
                None => Addressee::Starting,
                Some(process) if compat::is_supervised_by_0_1(row)? => {
                    Addressee::WithoutInbox(process)
                }
                Some(process) => Addressee::Listening(process),
            })
        })?;
        let Some(addressee) = addressee else { return Ok(Addressee::Gone) };
        self.execute(
            "INSERT INTO commands (job, command, sent_at) VALUES (?, ?, ?)",
            params![id, command.to_string(), Timestamp::now().as_millisecond()],
        )?;
        if command == JobCommand::Stop {
            // Whoever ends the job, even a later recovery, then records it as cancelled.
            self.execute("UPDATE jobs SET cancel_requested = 1 WHERE id = ?", [id])?;
        }
        Ok(addressee)
    }

    /// All that the job has been sent, oldest first.
    pub fn commands(&self, id: JobId) -> Result<Vec<JobCommand>> {
        let sql = "SELECT command FROM commands WHERE job = ? ORDER BY seq";
        self.all(sql, [id], |row| row.variant("command"))
    }
}
