//! The registry that every server and supervisor shares. All SQL is here.

mod attention;
mod chains;
mod columns;
mod compat;
mod deliveries;
mod feed;
mod findings;
mod history;
mod inbox;
mod jobs;
mod layout;
mod messages;
mod passes;
mod placements;
mod plans;
mod proposals;
mod rechecks;
mod runs;
mod schema;
mod tasks;
mod trials;
mod upkeep;
mod usage;

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

pub use chains::ChainHead;
pub use columns::{Listed, is_bad_row};
pub use inbox::Addressee;
pub use layout::{JobFiles, StateDir};
pub use passes::Pass;
pub use plans::Owner;
pub use proposals::ProposalOwner;
use rusqlite::{Connection, ErrorCode, Params, Row, TransactionBehavior};
pub use tasks::{NewTask, RequestKey, TaskFilter};
pub use trials::TrialCache;
pub use usage::Spending;

use crate::error::{Code, Error, IoContext, Result};

pub struct Store {
    pub dir: StateDir,
    connection: Mutex<Connection>,
}

/// The queries, available inside a transaction.
pub struct Db<'a>(&'a Connection);

impl Store {
    /// Without a folder for `worktrees`, they go under the root.
    pub fn open(root: &Path, worktrees: Option<&Path>) -> Result<Self> {
        let dir = StateDir::prepare(root, worktrees)?;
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

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let unusable = |hint: &str| {
            Code::Unavailable.error(format!("the database cannot be used: {error}"), hint)
        };
        let explained = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Code::Unavailable.error(
                format!("the database is damaged ({error})"),
                "It was left as it is. Restore it from a backup, or set WB_STATE_DIR to a new \
                 directory.",
            ),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                unusable("Free some space on the disk of the state directory, then try again.")
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                unusable("Another program is holding it. Close that program, then try again.")
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                unusable("Make the state directory writable, or set WB_STATE_DIR to one that is.")
            }
            _ => Self::internal(format!("database: {error}")),
        };
        explained.with_source(error)
    }
}
