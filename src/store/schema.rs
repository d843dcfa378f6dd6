//! Opens the database and brings its format up to date.

use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use super::StateDir;
use crate::{
    error::{Code, IoContext, Result},
    os::lock,
};

/// `PRAGMA user_version` counts how many of these have run. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_tasks.sql"),
    include_str!("../../migrations/0002_plans.sql"),
    include_str!("../../migrations/0003_publications.sql"),
    include_str!("../../migrations/0004_delivery.sql"),
];

pub fn open(dir: &StateDir) -> Result<Connection> {
    // Switching to WAL, and recovering a WAL, do not wait on the busy timeout.
    let lock_path = dir.migration_lock();
    let _lock = lock::exclusive(&lock_path).cannot("lock", &lock_path)?;

    let mut connection = Connection::open(dir.database())?;
    connection.busy_timeout(Duration::from_secs(20))?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(pending) = MIGRATIONS.get(version as usize..) else {
        return Err(Code::Unavailable.error(
            format!(
                "the database has format {version}, but this version reads formats up to {}",
                MIGRATIONS.len()
            ),
            "It was left as it is. Upgrade workbuddy-mcp, or set WB_STATE_DIR to another directory.",
        ));
    };
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
    if !pending.is_empty() {
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        pending.iter().try_for_each(|sql| transaction.execute_batch(sql))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}
