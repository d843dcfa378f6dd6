//! A plan run as a host sees it.

use serde_json::{Value, json};

use super::{REPLY_LIMIT, without_nulls};
use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        job::{Job, Status},
        run::{Run, StepState, StepStatus},
    },
    id::CommitId,
    text,
};

pub fn render(job: &Job, run: &Run, tip: Option<&CommitId>, states: &[StepState]) -> Value {
    let results = run.final_checks(tip).unwrap_or_default();
    let failed: Vec<&CheckResult> = results.iter().filter(|result| !result.passed()).collect();
    let unfinished: Vec<&str> = states
        .iter()
        .filter(|state| state.status != StepStatus::Succeeded)
        .map(|state| state.step.id.as_str())
        .collect();
    let (status, next) = match job.status() {
        Status::Queued | Status::Running => {
            (job.status().to_string(), "Call run_workplan again with wait_seconds 25.")
        }
        Status::Succeeded if states.iter().any(|state| state.status == StepStatus::NeedsReview) => {
            (
                "needs_review".into(),
                "Review the steps that need it with workbuddy_review, then call run_workplan again.",
            )
        }
        Status::Succeeded if !unfinished.is_empty() => (
            "failed".into(),
            "Review or continue the failed steps' tasks, then call run_workplan again.",
        ),
        Status::Succeeded if !failed.is_empty() => (
            "failed".into(),
            "The steps fail together. Commit a fix to the branch, or cancel to have the checks repeated; then run it again.",
        ),
        Status::Succeeded => {
            ("succeeded".into(), "Judge the branch with judge_workplan and head_ref, or merge it.")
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
        let conflicts = run
            .conflicts
            .iter()
            .find(|(task, _)| Some(*task) == id)
            .map(|(_, files)| text::head(&some_of(files), 200));
        let mut step = without_nulls(
            json!({"id": state.step.id, "status": state.status, "conflicts": conflicts}),
        );
        step["task_id"] = json!(id);
        step
    };
    let mut reply = json!({
        "status": status,
        "next": next,
        "branch": run.branch,
        "base_commit": run.base,
        "head_commit": tip,
        "steps": states.iter().map(step).collect::<Value>(),
        "failure": failure,
    });
    let room = REPLY_LIMIT.saturating_sub(reply.to_string().len() + 100);
    reply["checks"] = super::task_reply::checks_within(results, room);
    reply
}
