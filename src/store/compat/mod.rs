//! Sharing the database with 0.1.0, whose servers and supervisors may still be running.
//!
//! 0.1.0 keeps history inside JSON columns. So there are two directions, and nothing is converted
//! in place:
//!
//! - For a job that 0.1.0 supervised, we read its history from that JSON instead of from rows.
//! - For our own jobs, we write a copy into that JSON for 0.1.0 to read. Our rows take precedence.
//!
//! 0.1.0 also calls the whole database damaged if it meets a name that it does not know, so newer
//! names go in fields that it ignores.

mod names;
mod reviews;
mod runs;
mod tasks;

pub(super) use names::{
    failure_json, kind_columns, read_failure, read_kind, read_with_warnings, with_warnings_json,
};
pub(super) use reviews::{read_review, review_json};
pub(super) use runs::run_json;
use rusqlite::Row;
pub(super) use tasks::{read_history, read_report, remove_trees, report_json};

use crate::{error::Result, store::columns::Columns};

/// For a row with a job's columns. Also true until a supervisor registers, and so before the job
/// has any history.
pub(super) fn is_supervised_by_0_1(row: &Row) -> Result<bool> {
    Ok(row.value::<Option<u32>>("format")?.is_none())
}
