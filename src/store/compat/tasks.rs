//! 0.1.0 keeps a task's latest checks, its count of repairs and its usage inside `tasks.report`.

use jiff::Timestamp;
use rusqlite::Row;
use serde::Deserialize;
use serde_json::Value;

use super::names::{decode_with_warnings, with_warnings_json};
use crate::{
    domain::{
        evidence::CheckResult,
        history::{Attempt, AttemptEnd, History, Usage},
        job::{Job, Kind, Status},
        plan::{Call, Draft, PlanningSpec},
        proof::{Comparison, DoubtKind},
        task::{Report, Spec, WarningKind},
    },
    error::Result,
    store::{Db, columns::Columns, usage::JobUsage},
};

/// Where the trees of a wide work area go. 0.1.0 would take them for the task's directory.
const WIDE_TREES: &str = "wide_trees";

pub fn report_json(report: &Report, history: &History, is_wide: bool) -> Result<String> {
    let mut json = with_warnings_json(report)?;
    if is_wide {
        json["evidence"][WIDE_TREES] = json["evidence"]["trees"].take();
    }
    json["usage"] = serde_json::to_value(history.usage)?;
    json["evidence"]["checks"] = serde_json::to_value(history.checks())?;
    json["evidence"]["fix_attempts"] = history.repairs().into();
    Ok(json.to_string())
}

pub fn read_report(row: &Row) -> Result<Report> {
    let mut json: Value = row.json("report")?;
    if let Some(Value::Object(evidence)) = json.get_mut("evidence")
        && let Some(trees) = evidence.remove(WIDE_TREES)
    {
        evidence.insert("trees".into(), trees);
    }
    decode_with_warnings(json, "report")
}

/// Edits the JSON itself, which may hold fields of other versions.
pub fn remove_trees(report: &mut Value) {
    if let Some(Value::Object(evidence)) = report.get_mut("evidence") {
        evidence.remove(WIDE_TREES);
        evidence.insert("trees".into(), Value::Null);
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldReport {
    usage: Usage,
    evidence: OldEvidence,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldEvidence {
    checks: Vec<CheckResult>,
    fix_attempts: u8,
}

/// As much of the history as 0.1.0 kept: of earlier attempts, only that they were made.
pub fn read_history(row: &Row, job: &Job, spec: &Spec, report: &Report) -> Result<History> {
    let OldReport { usage, evidence } = row.json("report")?;
    if job.started_at().is_none() {
        return Ok(History { attempts: Vec::new(), usage });
    }
    let repairs = usize::from(evidence.fix_attempts);
    let mut attempts = vec![Attempt { started_at: job.started_at(), ..Attempt::default() }];
    attempts.resize(
        1 + repairs,
        Attempt { tool_calls_before: report.tool_calls, ..Attempt::default() },
    );
    if report.result.is_some() {
        // Unless the task ran to its end, nothing shows that the last repair was answered.
        let answered =
            if job.status() == Status::Succeeded { repairs } else { repairs.saturating_sub(1) };
        attempts[answered].end =
            Some(AttemptEnd { answer: report.result.clone(), ..AttemptEnd::default() });
        // It saved each result as it came, and a comparison says that all have.
        if evidence.checks.len() == spec.checks.len() {
            attempts[answered].comparison = Some(without_comparing(report));
        }
        attempts[answered].checks = evidence.checks;
    }
    Ok(History { attempts, usage })
}

/// 0.1.0 compared no tests, and only warned of edits to them.
fn without_comparing(report: &Report) -> Comparison {
    let mut comparison = Comparison::default();
    for warning in report.warnings.iter().filter(|it| it.kind == WarningKind::TestsChanged) {
        comparison.doubt(DoubtKind::NotCompared, warning.message.clone());
    }
    comparison
}

impl Db<'_> {
    /// The jobs with no rows in the ledger: those of 0.1.0, and our tasks that used nothing.
    /// Bad rows are passed over.
    pub(in crate::store) fn usage_without_rows(&self, since: Timestamp) -> Result<Vec<JobUsage>> {
        let since = [since.as_millisecond()];
        let sql = "SELECT spec, report, created_at FROM tasks JOIN jobs USING (seq)
                   WHERE created_at >= ? AND id NOT IN (SELECT job FROM usage)";
        let tasks = self.all(sql, since, |row| Ok(task_usage(row).ok()))?;
        let sql = "SELECT request, draft, created_at FROM drafts JOIN jobs ON id = job
                   WHERE format IS NULL AND created_at >= ?";
        let drafts = self.all(sql, since, |row| Ok(planning_usage(row).ok().flatten()))?;
        Ok(tasks.into_iter().chain(drafts).flatten().collect())
    }
}

fn task_usage(row: &Row) -> Result<JobUsage> {
    let model = row.json::<Spec>("spec")?.model_label(&row.json("report")?);
    let usage = row.json::<OldReport>("report")?.usage;
    Ok(JobUsage { kind: Kind::Task, model, usage, created_at: row.time("created_at")? })
}

fn planning_usage(row: &Row) -> Result<Option<JobUsage>> {
    let (spec, draft): (PlanningSpec, Draft) = (row.json("request")?, row.json("draft")?);
    if draft.calls.is_empty() {
        return Ok(None);
    }
    Ok(Some(JobUsage {
        kind: Kind::Planning,
        model: spec.model,
        usage: Call::total(&draft.calls).usage(),
        created_at: row.time("created_at")?,
    }))
}
