//! The registry that every server and supervisor shares. All SQL is here.

mod delivery;
mod jobs;
mod layout;
mod plans;
mod schema;
mod tasks;
mod upkeep;

use std::{
    path::Path,
    str::FromStr,
    sync::{Mutex, PoisonError},
};

use jiff::Timestamp;
pub use layout::{JobFiles, StateDir};
pub use plans::Owner;
use rusqlite::{Connection, ErrorCode, Params, Row, TransactionBehavior};
use serde::de::DeserializeOwned;
pub use tasks::{NewTask, RequestKey, TaskFilter};
pub use upkeep::Spending;

use crate::error::{Code, Error, IoContext, Result};

pub struct Store {
    pub dir: StateDir,
    connection: Mutex<Connection>,
}

/// The queries, available inside a transaction.
pub struct Db<'a>(&'a Connection);

impl Store {
    pub fn open(root: &Path) -> Result<Self> {
        let dir = StateDir::prepare(root)?;
        let connection = schema::open(&dir).map_err(|mut error| {
            error.message = format!("{}: {}", dir.database().display(), error.message);
            error
        })?;
        Ok(Self { dir, connection: Mutex::new(connection) })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    /// Takes the write lock at once, so what `work` reads stays true until it commits.
    pub fn write<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    /// Fails unless both the directory and the database can be written.
    pub fn probe(&self) -> Result<()> {
        tempfile::tempfile_in(self.dir.root()).cannot("write to", self.dir.root())?;
        self.write(|_| Ok(()))
    }

    fn transact<T>(
        &self,
        how: TransactionBehavior,
        work: impl FnOnce(&Db) -> Result<T>,
    ) -> Result<T> {
        // A panic rolls its transaction back, so the connection is still sound.
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(how)?;
        let value = work(&Db(&transaction))?;
        transaction.commit()?;
        Ok(value)
    }
}

impl Db<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(params, map)?.collect()
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.prepare_cached(sql)?.query_and_then(params, map)?.next().transpose()
    }
}

/// Reads columns that hold JSON, or the text form of a value.
trait Columns {
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
    fn optional<T: FromStr>(&self, column: &str) -> Result<Option<T>>;
    fn optional_time(&self, column: &str) -> Result<Option<Timestamp>>;

    fn time(&self, column: &str) -> Result<Timestamp> {
        self.optional_time(column)?.ok_or_else(|| damaged(format!("`{column}` is empty")))
    }

    fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        self.optional(column)?.ok_or_else(|| damaged(format!("`{column}` is empty")))
    }
}

impl Columns for Row<'_> {
    fn optional_time(&self, column: &str) -> Result<Option<Timestamp>> {
        let millis: Option<i64> = self.get(column)?;
        millis.map(Timestamp::from_millisecond).transpose().map_err(damaged)
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let text: Option<String> = self.get(column)?;
        serde_json::from_str(text.as_deref().unwrap_or("null"))
            .map_err(|error| damaged(format!("`{column}`: {error}")))
    }

    fn optional<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        let parse =
            |text: String| text.parse().map_err(|_| damaged(format!("`{column}` holds {text:?}")));
        self.get::<_, Option<String>>(column)?.map(parse).transpose()
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Code::Unavailable.error(
        format!("the database is damaged ({cause})"),
        "It was left as it is. Restore it from a backup, or set WB_STATE_DIR to a new directory.",
    )
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let hint = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damaged(error),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "Free some space on the disk of the state directory, then try again."
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                "Another program is holding it. Close that program, then try again."
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "Make the state directory writable, or set WB_STATE_DIR to one that is."
            }
            _ => return Self::internal(format!("database: {error}")),
        };
        Code::Unavailable.error(format!("the database cannot be used: {error}"), hint)
    }
}
