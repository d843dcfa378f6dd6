//! Jobs, warnings and failures as 0.1.0 stores them, with the kinds that it does not know hidden.

use rusqlite::Row;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    domain::job::{Failure, FailureKind, Kind},
    error::{Hint, Result},
    json::{items, string},
    store::columns::{Columns, decode},
};

const JOBS: &[Kind] = &[Kind::Task, Kind::Planning, Kind::Delivery, Kind::Run];
const WARNINGS: &[&str] = &[
    "tool_denied",
    "log_truncated",
    "leftover_processes",
    "no_changes",
    "tests_changed",
    "wrote_outside_cwd",
    "snapshot_incomplete",
    "model_retired",
    "unstructured",
    "github_unavailable",
];
const FAILURES: &[&str] = &[
    "auth",
    "quota",
    "model",
    "max_turns",
    "stalled",
    "session_lost",
    "spawn",
    "crashed",
    "no_result",
    "worker_error",
    "cut_off",
    "refused",
    "conflict",
];

/// A failure's hint is stored as text, so these sentences are part of 0.1.0's format and never
/// change. Reading turns them back into hints, which each face then words for itself.
const HINTS: &[(Hint, &str)] = &[
    (Hint::RaiseMaxTurns, "The work so far is kept. Continue with a higher `maxTurns`."),
    (
        Hint::RaiseCap,
        "The work so far is kept. Continue with a higher `maxTokens` or `maxCostUsd`.",
    ),
    (
        Hint::WaitForQuota,
        "The account is rate-limited or out of credit. Wait or top up, or continue with \
         another model.",
    ),
    (
        Hint::RaiseStallLimit,
        "Check the worker's network and model, then continue. A slow model needs a higher \
         `stallSeconds`.",
    ),
    (
        Hint::UseFreshSession,
        "Continue with `freshSession`: the files are kept, and a new session gets the whole brief.",
    ),
    (
        Hint::CommitOrOverride,
        "Nothing was changed. If it needs edits of yours, commit them and try again. Else \
         request changes, or approve it again with a reason in `override`.",
    ),
    (
        Hint::ReadWorkerOutput,
        "Read the output with workbuddy_inspect (view `log`), then continue the task.",
    ),
];

/// For the columns `kind` and `later_kind`. 0.1.0 leaves a guarded delivery alone.
pub fn kind_columns(kind: Kind) -> (String, Option<String>) {
    if JOBS.contains(&kind) {
        return (kind.to_string(), None);
    }
    (Kind::Delivery.to_string(), Some(kind.to_string()))
}

pub fn read_kind(row: &Row) -> Result<Kind> {
    let is_later = row.value::<Option<String>>("later_kind")?.is_some();
    row.variant(if is_later { "later_kind" } else { "kind" })
}

/// A record that has `warnings`, with the newer kinds moved to `later_warnings`.
pub fn with_warnings_json(record: &impl Serialize) -> Result<Value> {
    let mut json = serde_json::to_value(record)?;
    let is_known = |warning: &Value| WARNINGS.contains(&string(&warning["kind"]));
    let (known, later): (Vec<Value>, Vec<Value>) =
        items(&json["warnings"]).cloned().partition(is_known);
    if !later.is_empty() {
        json["warnings"] = known.into();
        json["later_warnings"] = later.into();
    }
    Ok(json)
}

pub fn read_with_warnings<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    decode_with_warnings(row.json(column)?, column)
}

pub(super) fn decode_with_warnings<T: DeserializeOwned>(
    mut json: Value,
    column: &str,
) -> Result<T> {
    if json["later_warnings"].is_array() {
        json["warnings"] =
            items(&json["warnings"]).chain(items(&json["later_warnings"])).cloned().collect();
    }
    decode(&json, column)
}

#[derive(Serialize, Deserialize)]
struct StoredFailure {
    kind: FailureKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    later_kind: Option<FailureKind>,
    message: String,
    hint: String,
}

pub fn failure_json(failure: &Failure) -> Result<String> {
    let (kind, later_kind) = if FAILURES.contains(&failure.kind.to_string().as_str()) {
        (failure.kind, None)
    } else {
        (FailureKind::WorkerError, Some(failure.kind))
    };
    let hint = match HINTS.iter().find(|(hint, _)| *hint == failure.hint) {
        Some((_, text)) => text.to_string(),
        None => failure.hint.to_string(),
    };
    let stored = StoredFailure { kind, later_kind, message: failure.message.clone(), hint };
    Ok(serde_json::to_string(&stored)?)
}

pub fn read_failure(row: &Row) -> Result<Failure> {
    let stored: StoredFailure = row.json("failure")?;
    let hint = match HINTS.iter().find(|(_, text)| *text == stored.hint) {
        Some((hint, _)) => hint.clone(),
        None => Hint::Text(stored.hint),
    };
    Ok(stored.later_kind.unwrap_or(stored.kind).failure(stored.message, hint))
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;
    use crate::domain::{
        delivery::DeliveryAction,
        evidence::ChangeStatus,
        plan::Mode,
        review::Verdict,
        run::Gate,
        task::{Effort, ModelSource, Report, WarningKind},
        workplan::JudgeVerdict,
    };

    #[test]
    fn a_newer_warning_or_failure_is_stored_where_0_1_does_not_look() {
        let mut report = Report::default();
        report.warn(WarningKind::Unknown, "newer");
        report.warn(WarningKind::NoChanges, "known");
        let report = with_warnings_json(&report).unwrap();
        assert_eq!(
            report["warnings"],
            serde_json::json!([{"kind": "no_changes", "message": "known"}])
        );
        assert_eq!(report["later_warnings"][0]["message"], "newer");

        let failure = failure_json(&FailureKind::Unknown.failure("newer", "")).unwrap();
        assert!(failure.starts_with(r#"{"kind":"worker_error","later_kind":"unknown""#));
    }

    #[test]
    fn a_hint_that_0_1_stored_as_a_sentence_is_read_as_a_hint_and_stored_unchanged() {
        let stored = serde_json::json!({
            "kind": "crashed",
            "message": "gone",
            "hint": "Read the output with workbuddy_inspect (view `log`), then continue the task.",
        });
        let database = rusqlite::Connection::open_in_memory().unwrap();
        let read = |row: &Row| Ok(read_failure(row).unwrap());
        let failure =
            database.query_row("SELECT ?1 AS failure", [stored.to_string()], read).unwrap();

        assert_eq!(failure.hint, Hint::ReadWorkerOutput);
        let stored_again: Value = serde_json::from_str(&failure_json(&failure).unwrap()).unwrap();
        assert_eq!(stored_again, stored);
    }

    /// If this fails, store the new variant where 0.1.0 does not look, or raise `OLDEST_FORMAT`.
    #[test]
    fn the_other_enums_that_0_1_reads_have_no_new_variants() {
        for (names, known) in [
            // The last three have tables of their own.
            (DeliveryAction::VARIANTS, "apply discard revert undo commit pull_request"),
            (Verdict::VARIANTS, "approve request_changes"),
            (ChangeStatus::VARIANTS, "added modified deleted renamed"),
            (ModelSource::VARIANTS, "request server_default inherited workbuddy_default"),
            (Effort::VARIANTS, "minimal low medium high xhigh max"),
            (Gate::VARIANTS, "checks review"),
            (Mode::VARIANTS, "full lsp file_structure none"),
            (JudgeVerdict::VARIANTS, "approved needs_work incomplete"),
        ] {
            assert_eq!(names.join(" "), known);
        }
    }
}
