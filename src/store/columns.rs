//! Values into columns and back, and what becomes of a row that cannot be read.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use rusqlite::{
    Row, ToSql,
    types::{Assign, FromSql},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Code, Error, Result},
    id::{CommitId, JobId, RunId, StepId, TreeId},
    text,
};

macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        impl ToSql for $type {
            fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
                self.to_string().to_sql(parameter)
            }
        }
    )*};
}

stored_as_text!(JobId, RunId, TreeId, CommitId, StepId);

/// The source of an error that concerns one record, and leaves the rest of the database usable.
#[derive(Debug)]
struct BadRow(String);

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadRow {}

pub fn is_bad_row(error: &Error) -> bool {
    error.source_as::<BadRow>().is_some()
}

pub(super) fn bad_row(cause: impl fmt::Display) -> Error {
    let cause = text::head(&cause.to_string(), 200);
    let hint = "It was left as it is, and the others can still be used. \
                If a later version wrote it, upgrade workbuddy-mcp and restart this server.";
    Code::Unavailable
        .error(format!("a record cannot be read ({cause})"), hint)
        .with_source(BadRow(cause))
}

/// An entry of a list. A bad row neither spoils the list nor goes unnoticed.
pub enum Listed<T, Id> {
    Readable(T),
    Unreadable { id: Id, error: Error },
}

impl<T, Id> Listed<T, Id> {
    /// Any error other than a bad row fails the whole list.
    pub fn new(id: Id, read: Result<T>) -> Result<Self> {
        match read {
            Ok(value) => Ok(Self::Readable(value)),
            Err(error) if is_bad_row(&error) => Ok(Self::Unreadable { id, error }),
            Err(error) => Err(error),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Listed<U, Id> {
        match self {
            Self::Readable(value) => Listed::Readable(convert(value)),
            Self::Unreadable { id, error } => Listed::Unreadable { id, error },
        }
    }

    pub fn readable(&self) -> Option<&T> {
        match self {
            Self::Readable(value) => Some(value),
            Self::Unreadable { .. } => None,
        }
    }
}

pub(super) fn decode<T: DeserializeOwned>(json: &Value, column: &str) -> Result<T> {
    T::deserialize(json).map_err(|error| bad_row(format!("`{column}`: {error}")))
}

pub(super) trait Columns {
    fn value<T: FromSql>(&self, column: &str) -> Result<T>;

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let text: Option<String> = self.value(column)?;
        serde_json::from_str(text.as_deref().unwrap_or("null"))
            .map_err(|error| bad_row(format!("`{column}`: {error}")))
    }

    /// A variant of a `stored_enum`, which is `Unknown` if a later version added it.
    fn variant<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        decode(&Value::String(self.value(column)?), column)
    }

    fn optional<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        let Some(text) = self.value::<Option<String>>(column)? else { return Ok(None) };
        text.parse().map(Some).map_err(|_| bad_row(format!("`{column}` holds {text:?}")))
    }

    fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        self.optional(column)?.ok_or_else(|| bad_row(format!("`{column}` is empty")))
    }

    fn optional_time(&self, column: &str) -> Result<Option<Timestamp>> {
        let millis: Option<i64> = self.value(column)?;
        millis.map(Timestamp::from_millisecond).transpose().map_err(bad_row)
    }

    fn time(&self, column: &str) -> Result<Timestamp> {
        self.optional_time(column)?.ok_or_else(|| bad_row(format!("`{column}` is empty")))
    }
}

impl Columns for Row<'_> {
    fn value<T: FromSql>(&self, column: &str) -> Result<T> {
        self.get(column).map_err(bad_row)
    }
}
