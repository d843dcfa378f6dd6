//! Messages to a task's worker, and whether they arrived.

use jiff::Timestamp;
use rusqlite::params;

use super::{Db, compat};
use crate::{
    domain::steering::{Message, MessageId, Steering},
    error::Result,
    id::JobId,
    store::columns::Columns,
};

impl Db<'_> {
    /// `None` for a task that 0.1.0 supervises, which reads no messages.
    pub fn steering(&self, task: JobId) -> Result<Option<Steering>> {
        let sql =
            "SELECT steering, format, supervisor NOT NULL AS is_supervised FROM jobs WHERE id = ?";
        let found = self.first(sql, [task], |row| {
            if row.value("is_supervised")? && compat::is_supervised_by_0_1(row)? {
                return Ok(None);
            }
            row.variant("steering").map(Some)
        })?;
        Ok(found.flatten())
    }

    pub fn set_steering(&self, task: JobId, steering: Steering) -> Result<()> {
        let sql = "UPDATE jobs SET steering = ?1 WHERE id = ?2 AND steering != ?1";
        self.execute(sql, params![steering.to_string(), task]).map(drop)
    }

    pub fn append_message(&self, task: JobId, text: &str) -> Result<()> {
        let values = params![task, text, Timestamp::now().as_millisecond()];
        self.execute("INSERT INTO messages (task, text, sent_at) VALUES (?, ?, ?)", values)
            .map(drop)
    }

    pub fn append_arrival(&self, message: MessageId) -> Result<()> {
        let sql = "INSERT INTO arrivals (message, arrived_at) VALUES (?, ?) ON CONFLICT DO NOTHING";
        self.execute(sql, params![message, Timestamp::now().as_millisecond()]).map(drop)
    }

    /// What the workers of these chains were told, oldest first.
    pub fn told(&self, chains: impl IntoIterator<Item = JobId>) -> Result<Vec<String>> {
        let sql =
            "SELECT text FROM messages JOIN jobs ON id = task JOIN tasks ON tasks.seq = jobs.seq
                   WHERE chain = ? ORDER BY messages.seq";
        let mut texts = Vec::new();
        for chain in chains {
            texts.extend(self.all(sql, [chain], |row| row.value("text"))?);
        }
        Ok(texts)
    }

    /// Oldest first.
    pub fn messages(&self, task: JobId) -> Result<Vec<Message>> {
        let sql = "SELECT * FROM messages LEFT JOIN arrivals ON message = seq
                   WHERE task = ? ORDER BY seq";
        self.all(sql, [task], |row| {
            Ok(Message {
                id: row.value("seq")?,
                text: row.value("text")?,
                sent_at: row.time("sent_at")?,
                arrived_at: row.optional_time("arrived_at")?,
            })
        })
    }
}
