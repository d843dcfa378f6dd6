//! The JSON that a view becomes, for a host over MCP and for a script under `--json`.
//!
//! These fields are released: add to them, but never rename or remove one. Nothing is cut here.

pub mod inbox;
pub mod list;
pub mod plan;
pub mod proof;
pub mod run;
pub mod task;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    domain::job::Failure,
    error::{Code, Error, Hint},
    service::{Listed, view::NextAction},
};

/// How one face speaks to its caller.
pub trait Wording {
    fn hint(&self, hint: &Hint) -> String;
    /// In a sentence or two.
    fn next(&self, action: &NextAction) -> String;
}

#[derive(Serialize, Deserialize)]
pub struct ErrorReply {
    pub error: ErrorBody,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ErrorBody {
    pub code: Code,
    pub message: String,
    pub hint: String,
}

impl ErrorReply {
    pub fn new(error: &Error, words: &dyn Wording) -> Self {
        Self { error: ErrorBody::new(error, words) }
    }
}

impl ErrorBody {
    fn new(error: &Error, words: &dyn Wording) -> Self {
        Self { code: error.code, message: error.message.clone(), hint: words.hint(&error.hint) }
    }
}

#[derive(Clone, Serialize)]
pub struct FailureReply {
    pub kind: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl FailureReply {
    fn new(failure: &Failure, words: &dyn Wording) -> Self {
        Self {
            kind: failure.kind.to_string(),
            message: failure.message.clone(),
            hint: Some(words.hint(&failure.hint)),
        }
    }
}

/// Stands for a record that could not be read, and says why.
#[derive(Clone, Serialize)]
pub struct UnreadableReply {
    pub id: String,
    pub message: String,
}

/// The rows for what can be read, and the notes for what cannot.
fn split<'a, T: 'a, Id: ToString + 'a, Row>(
    entries: impl IntoIterator<Item = &'a Listed<T, Id>>,
    row: impl Fn(&T) -> Row,
) -> (Vec<Row>, Vec<UnreadableReply>) {
    let (mut rows, mut unreadable) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Listed::Readable(value) => rows.push(row(value)),
            Listed::Unreadable { id, error } => unreadable
                .push(UnreadableReply { id: id.to_string(), message: error.message.clone() }),
        }
    }
    (rows, unreadable)
}

fn path_text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
