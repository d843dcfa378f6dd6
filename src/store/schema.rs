//! Opens the database and brings its format up to date.
//!
//! Hosts keep old servers alive for days, so `PRAGMA user_version` is not the database's format.
//! It is the oldest format whose programs may still use the database. The table `migrations` says
//! how far the format has really got.

use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use super::{Db, layout::StateDir};
use crate::{
    error::{Code, IoContext, Result},
    os::lock,
};

/// A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_tasks.sql"),
    include_str!("../../migrations/0002_plans.sql"),
    include_str!("../../migrations/0003_publications.sql"),
    include_str!("../../migrations/0004_delivery.sql"),
    include_str!("../../migrations/0005_history.sql"),
    include_str!("../../migrations/0006_safe_delivery.sql"),
    include_str!("../../migrations/0007_ports.sql"),
    include_str!("../../migrations/0008_proof.sql"),
    include_str!("../../migrations/0009_converge.sql"),
    include_str!("../../migrations/0010_steer.sql"),
    include_str!("../../migrations/0011_board.sql"),
    include_str!("../../migrations/0012_runners.sql"),
];

pub const FORMAT: u32 = MIGRATIONS.len() as u32;
/// That of 0.1.0, which `compat` keeps working.
const OLDEST_FORMAT: u32 = 4;

pub fn open(dir: &StateDir) -> Result<Connection> {
    // Switching to WAL, and recovering a WAL, do not wait on the busy timeout.
    let lock_path = dir.migration_lock();
    let _lock = lock::exclusive(&lock_path).cannot("lock", &lock_path)?;

    let mut connection = Connection::open(dir.database())?;
    connection.busy_timeout(Duration::from_secs(20))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
    let format = format(&connection)?;
    if format < FORMAT {
        migrate(&mut connection, format)?;
    }
    Ok(connection)
}

fn oldest_format(connection: &Connection) -> Result<u32> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn format(connection: &Connection) -> Result<u32> {
    let oldest = oldest_format(connection)?;
    if !connection.table_exists(None, "migrations")? {
        return Ok(oldest);
    }
    let sql = "SELECT coalesce(max(number), 0) FROM migrations";
    Ok(oldest.max(connection.query_row(sql, [], |row| row.get(0))?))
}

fn migrate(connection: &mut Connection, from: u32) -> Result<()> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for sql in &MIGRATIONS[from as usize..] {
        transaction.execute_batch(sql)?;
    }
    transaction.execute("INSERT INTO migrations (number) VALUES (?)", [FORMAT])?;
    transaction.pragma_update(None, "user_version", OLDEST_FORMAT)?;
    Ok(transaction.commit()?)
}

impl Db<'_> {
    /// Fails once a later version has changed the database in a way that this one cannot follow.
    ///
    /// Ask before taking on work. A job that was accepted earlier is left to finish.
    pub fn require_supported(&self) -> Result<()> {
        let needed = oldest_format(self.0)?;
        if needed <= FORMAT {
            return Ok(());
        }
        Err(Code::Unavailable.error(
            format!(
                "the database needs a version that reads format {needed}, and this one reads up \
                 to {FORMAT}"
            ),
            "It was left as it is. If workbuddy-mcp has been upgraded, restart this server. \
             Otherwise upgrade it, or set WB_STATE_DIR to another directory.",
        ))
    }
}
