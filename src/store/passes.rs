//! The passes that boards have given to browsers.

use jiff::Timestamp;
use rusqlite::params;

use super::{Db, columns::Columns};
use crate::error::Result;

/// The digests of a pass's two halves. Neither can be worked out from them.
pub struct Pass {
    pub to_read: String,
    pub to_act: String,
}

impl Db<'_> {
    pub fn insert_pass(&self, port: u16, pass: &Pass) -> Result<()> {
        let sql = "INSERT INTO board_passes (port, to_read, to_act, issued_at) VALUES (?, ?, ?, ?)";
        let now = Timestamp::now().as_millisecond();
        self.execute(sql, params![port, pass.to_read, pass.to_act, now]).map(drop)
    }

    pub fn remove_passes_until(&self, port: u16, time: Timestamp) -> Result<()> {
        let sql = "DELETE FROM board_passes WHERE port = ? AND issued_at <= ?";
        self.execute(sql, params![port, time.as_millisecond()]).map(drop)
    }

    pub fn remove_all_passes(&self) -> Result<()> {
        self.execute("DELETE FROM board_passes", []).map(drop)
    }

    pub fn passes(&self, port: u16) -> Result<Vec<Pass>> {
        self.all("SELECT to_read, to_act FROM board_passes WHERE port = ?", [port], |row| {
            Ok(Pass { to_read: row.value("to_read")?, to_act: row.value("to_act")? })
        })
    }
}
