//! The feed of events. Triggers write it, so no change can commit without its event.

use super::Db;
use crate::{domain::job::FeedEvent, error::Result, store::columns::Columns};

impl Db<'_> {
    /// The place to follow the feed from, for someone who has read how things stand now.
    pub fn latest_event(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(seq), 0) AS seq FROM events";
        Ok(self.first(sql, [], |row| row.value("seq"))?.unwrap_or_default())
    }

    /// A revision that a person writes has no job, and so no event.
    pub fn latest_draft(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(seq), 0) AS seq FROM drafts";
        Ok(self.first(sql, [], |row| row.value("seq"))?.unwrap_or_default())
    }

    /// Oldest first.
    pub fn events_since(&self, seq: i64) -> Result<Vec<FeedEvent>> {
        let sql = "SELECT events.seq, id, events.kind FROM events JOIN jobs ON jobs.seq = job
                   WHERE events.seq > ? ORDER BY events.seq";
        self.all(sql, [seq], |row| {
            Ok(FeedEvent {
                seq: row.value("seq")?,
                job: row.parsed("id")?,
                kind: row.variant("kind")?,
            })
        })
    }
}
