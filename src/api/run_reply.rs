//! A plan run as a host sees it.

use serde_json::{Value, json};

use super::{REPLY_LIMIT, without_nulls};
use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        job::Status,
    },
    runs::{RunState, Stage, StepState},
    text,
};

pub fn render(state: &RunState) -> Value {
    let RunState { job, run, history, tip, steps: states, .. } = state;
    let results = state.final_checks().map_or(&[][..], |checks| &checks.results);
    let failed: Vec<&CheckResult> = results.iter().filter(|result| !result.passed()).collect();
    let unfinished: Vec<&str> = states
        .iter()
        .filter(|state| state.stage != Stage::Committed)
        .map(|state| state.id.as_str())
        .collect();
    let (status, next) = match job.status() {
        Status::Queued | Status::Running => {
            (job.status().to_string(), "Call run_workplan again with wait_seconds 25.")
        }
        Status::Succeeded if states.iter().any(|state| state.stage == Stage::NeedsReview) => (
            "needs_review".into(),
            "Review the steps that need it with workbuddy_review, then call run_workplan again.",
        ),
        Status::Succeeded if !unfinished.is_empty() => (
            "failed".into(),
            "Review or continue the failed steps' tasks, then call run_workplan again.",
        ),
        Status::Succeeded if !failed.is_empty() => (
            "failed".into(),
            "The steps fail together. Commit a fix to the branch, or cancel to have the checks repeated; then run it again.",
        ),
        Status::Succeeded if state.is_finished() => {
            ("succeeded".into(), "Judge the branch with judge_workplan and head_ref, or merge it.")
        }
        Status::Succeeded => {
            ("interrupted".into(), "Call run_workplan again to resume; passed steps are kept.")
        }
        stopped => {
            (stopped.to_string(), "Call run_workplan again to resume; passed steps are kept.")
        }
    };
    let commands: Vec<String> =
        failed.iter().map(|result| text::head(&result.command, 200)).collect();
    let failure = match job.failure() {
        Some(failure) => Some(json!(failure)),
        None if status != "failed" => None,
        None if failed.is_empty() => Some(
            json!({"kind": "step_failed", "message": format!("these steps did not pass: {}", some_of(&unfinished))}),
        ),
        None => Some(
            json!({"kind": "checks_failed", "message": format!("these checks fail on the merged branch: {}", some_of(&commands))}),
        ),
    };
    let step = |state: &StepState| {
        let id = state.task.as_ref().map(|task| task.job.id);
        let conflicts = id
            .and_then(|id| history.open_conflict(&state.id, id))
            .map(|files| text::head(&some_of(files), 200));
        let mut step = without_nulls(
            json!({"id": state.id, "status": step_status(&state.stage), "conflicts": conflicts}),
        );
        step["task_id"] = json!(id);
        step
    };
    let mut reply = json!({
        "status": status,
        "next": next,
        "branch": run.branch,
        "base_commit": history.base(),
        "head_commit": tip,
        "steps": states.iter().map(step).collect::<Value>(),
        "failure": failure,
    });
    let room = REPLY_LIMIT.saturating_sub(reply.to_string().len() + 100);
    reply["checks"] = super::task_reply::checks_within(results, room);
    reply
}

fn step_status(stage: &Stage) -> &'static str {
    match stage {
        Stage::Waiting | Stage::Ready => "pending",
        Stage::Blocked => "blocked",
        Stage::Queued => "queued",
        Stage::Running | Stage::Passed(_) | Stage::Conflicted { .. } => "running",
        Stage::NeedsReview => "needs_review",
        Stage::Committed => "succeeded",
        Stage::Failed => "failed",
        Stage::TimedOut => "timed_out",
        Stage::Cancelled => "cancelled",
        Stage::Interrupted => "interrupted",
    }
}
