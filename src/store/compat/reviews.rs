//! 0.1.0 knows no findings, and gives a worker only the `feedback`. So that holds them too.

use rusqlite::Row;
use serde_json::Value;

use crate::{
    domain::{
        finding::Finding,
        review::{Review, Verdict},
    },
    error::Result,
    store::columns::{Columns, decode},
};

/// Where the reviewer's own feedback then goes.
const OWN_FEEDBACK: &str = "own_feedback";

pub fn review_json(review: &Review, findings: &[Finding]) -> Result<String> {
    let mut json = serde_json::to_value(review)?;
    let open: Vec<&Finding> = findings.iter().filter(|finding| finding.is_open()).collect();
    if review.verdict == Verdict::RequestChanges && !open.is_empty() {
        let parts = review.feedback.iter().cloned().chain(open.iter().map(ToString::to_string));
        json[OWN_FEEDBACK] = json["feedback"].take();
        json["feedback"] = parts.collect::<Vec<_>>().join("\n\n").into();
    }
    Ok(json.to_string())
}

pub fn read_review(row: &Row) -> Result<Option<Review>> {
    let mut json: Value = row.json("review")?;
    if let Some(own) = json.get_mut(OWN_FEEDBACK).map(Value::take) {
        json["feedback"] = own;
    }
    decode(&json, "review")
}
