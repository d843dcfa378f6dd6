//! A task as a host sees it, cut to fit a reply.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{REPLY_LIMIT, without_nulls};
use crate::{
    domain::{
        delivery::DeliveryAction,
        evidence::CheckResult,
        job::Status,
        review::{Review, Verdict},
        task::Task,
    },
    store::StateDir,
    text,
};

/// The percentages of their usual room that fields are tried at, until a reply fits.
const SHARES: [usize; 10] = [300, 100, 70, 50, 35, 25, 15, 10, 5, 0];

/// Cuts texts and lists to a share of their usual room, and notes which fields lost something.
struct Cutter {
    percent: usize,
    cut: BTreeSet<&'static str>,
}

impl Cutter {
    fn new(percent: usize) -> Self {
        Self { percent, cut: BTreeSet::new() }
    }

    fn room(&mut self, field: &'static str, len: usize, usual: usize) -> usize {
        let room = usual.saturating_mul(self.percent) / 100;
        if len > room {
            self.cut.insert(field);
        }
        room.min(len)
    }

    fn text(&mut self, field: &'static str, text: &str, usual: usize) -> String {
        text::head(text, self.room(field, text.len(), usual))
    }

    fn list<T>(
        &mut self,
        field: &'static str,
        items: &[T],
        usual: usize,
        show: impl Fn(&mut Self, &T) -> Value,
    ) -> Value {
        let room = self.room(field, items.len(), usual);
        items[..room].iter().map(|item| show(self, item)).collect()
    }

    fn lines(&mut self, field: &'static str, lines: &[String]) -> Value {
        self.list(field, lines, 40, |cutter, line| cutter.text(field, line, 600).into())
    }
}

/// The task in one reply. `truncated` names the fields that had to be cut.
pub fn fitted(task: &Task, state: &StateDir) -> Value {
    let mut reply = Value::Null;
    for percent in SHARES {
        reply = render(task, state, Cutter::new(percent));
        if reply.to_string().len() < REPLY_LIMIT {
            break;
        }
    }
    reply
}

pub(super) fn checks_within(results: &[CheckResult], room: usize) -> Value {
    let mut attempts = SHARES.into_iter().map(|percent| checks(results, &mut Cutter::new(percent)));
    attempts.find(|checks| checks.to_string().len() <= room).unwrap_or(json!([]))
}

pub fn whole(task: &Task, reviews: &[Review], state: &StateDir) -> Value {
    let mut reply = render(task, state, Cutter::new(usize::MAX));
    reply["reviews"] =
        reviews.iter().map(|one| review(one, &mut Cutter::new(usize::MAX))).collect();
    reply
}

pub fn row(task: &Task) -> Value {
    without_nulls(json!({
        "taskId": task.job.id,
        "status": task.job.status(),
        "title": task.title,
        "cwd": text::tail(&task.cwd.to_string_lossy(), 200),
        "round": task.round,
        "checksPassed": task.checks_passed(),
        "verdict": task.verdict(),
        "failureKind": task.job.failure().map(|failure| failure.kind),
        "createdAt": task.job.created_at,
    }))
}

/// Rows for tasks that the caller already knows.
pub fn short_rows(tasks: &[Task]) -> Value {
    let short = |task: &Task| {
        let mut row = row(task);
        if let Some(row) = row.as_object_mut() {
            row.retain(|key, _| key != "cwd" && key != "createdAt");
            row.insert("toolCalls".into(), task.report.tool_calls.into());
        }
        row
    };
    json!({"tasks": tasks.iter().map(short).collect::<Value>()})
}

/// Adds to `reply` as many of `tasks` as fit, and a cursor if there may be `more`.
pub fn listing(mut reply: Value, tasks: &[Task], more: bool) -> Value {
    let mut size = reply.to_string().len() + 100;
    let fits = |row: &Value| {
        size += row.to_string().len() + 1;
        size < REPLY_LIMIT
    };
    let rows: Vec<Value> = tasks.iter().map(row).take_while(fits).collect();
    let last = rows.last().filter(|_| more || rows.len() < tasks.len());
    let cursor = last.map_or(Value::Null, |row| row["taskId"].clone());
    (reply["tasks"], reply["nextCursor"]) = (rows.into(), cursor);
    reply
}

fn render(task: &Task, state: &StateDir, mut cutter: Cutter) -> Value {
    let Task { job, spec, report, .. } = task;
    let evidence = &report.evidence;
    let idle_since =
        report.last_event_at.or(job.started_at()).filter(|_| job.status() == Status::Running);
    let calls_shown = cutter.room("toolTrace", report.latest_calls.len(), 10);
    let mut reply = json!({
        "taskId": job.id,
        "status": job.status(),
        "next": advice(task),
        "cwd": task.cwd,
        "worktree": spec.worktree.as_ref().map(|worktree| worktree.root.to_string_lossy()),
        "branch": spec.worktree.as_ref().map(|worktree| &worktree.branch),
        "deliveries": task.deliveries,
        "planId": spec.origin.as_ref().map(|origin| origin.plan.to_string()),
        "step": spec.origin.as_ref().map(|origin| &origin.step),
        "sessionId": report.session.id,
        "round": task.round,
        "maxReviewRounds": spec.max_review_rounds,
        "parentTaskId": task.parent,
        "nextTaskId": task.next,
        "acceptanceCriteria": cutter.lines("acceptanceCriteria", &spec.criteria),
        "worker": spec.worker,
        "sandbox": spec.sandbox,
        "model": spec.model,
        "modelSource": spec.model_source,
        "reportedModel": report.reported_model,
        "result": report.result.as_ref().map(|result| cutter.text("result", result, 3000)),
        "failure": job.failure().map(|failure| json!({
            "kind": failure.kind,
            "message": cutter.text("failure", &failure.message, 8000),
            "hint": failure.hint,
        })),
        "changes": evidence.changes.as_ref().map(|changes| json!({
            "files": cutter.list("changes", &changes.files, 40, |_, file| json!(file)),
            "fileCount": changes.file_count,
            "writtenByChecks": cutter.lines("changes", &evidence.written_by_checks),
            "unrecorded": cutter.lines("changes", &evidence.unrecorded),
        })),
        "checks": checks(task.history.checks(), &mut cutter),
        "checksPassed": task.checks_passed(),
        "protectedChanges": cutter.lines("protectedChanges", &evidence.protected_changes),
        "fixAttempts": task.history.repairs(),
        "toolTrace": report.latest_calls[report.latest_calls.len() - calls_shown..],
        "toolCalls": report.tool_calls,
        "idleSeconds": idle_since.map(|since| Timestamp::now().duration_since(since).as_secs().max(0)),
        "usage": task.history.usage,
        "review": task.review.as_ref().map(|latest| review(latest, &mut cutter)),
        "warnings": report.warnings.iter().map(|warning| {
            json!({"kind": warning.kind, "message": cutter.text("warnings", &warning.message, 2000)})
        }).collect::<Value>(),
        "logPath": state.job(job.id).stdout().to_string_lossy(),
        "createdAt": job.created_at,
        "startedAt": job.started_at(),
        "endedAt": job.ended_at(),
    });
    if !cutter.cut.is_empty() {
        let hint =
            "Read them whole with workbuddy_inspect: view `result`, `checks`, `diff` or `task`.";
        reply["truncated"] = json!({"fields": cutter.cut, "hint": hint});
    }
    reply
}

fn checks(results: &[CheckResult], cutter: &mut Cutter) -> Value {
    // Failures first if some must go, and with far more of their output.
    let mut results: Vec<&CheckResult> = results.iter().collect();
    if cutter.room("checks", results.len(), 50) < results.len() {
        results.sort_by_key(|result| result.passed());
    }
    cutter.list("checks", &results, 50, |cutter, result| {
        let tail = match result.passed() {
            true => cutter.room("checks", result.output_tail.len(), 100),
            false => cutter.room("checks", result.output_tail.len(), 2000),
        };
        json!({
            "command": cutter.text("checks", &result.command, 1000),
            "passed": result.passed(),
            "exitCode": result.exit_code,
            "timedOut": result.timed_out,
            "seconds": result.seconds,
            "outputTail": text::tail(&result.output_tail, tail),
        })
    })
}

fn review(review: &Review, cutter: &mut Cutter) -> Value {
    json!({
        "verdict": review.verdict,
        "evidence": cutter.lines("review", &review.evidence),
        "feedback": review.feedback.as_ref().map(|feedback| cutter.text("review", feedback, 1500)),
        "override": review.override_reason.as_ref().map(|reason| cutter.text("review", reason, 1000)),
        "snapshot": review.snapshot,
        "editedSinceRun": cutter.lines("review", &review.edited_since_run),
        "reviewedAt": review.reviewed_at,
    })
}

/// What the host should do now.
fn advice(task: &Task) -> String {
    if let Some(next) = task.next {
        return format!("This round is over; follow task {next}.");
    }
    let sentence = match (task.job.status(), task.verdict()) {
        (Status::Queued | Status::Running, _) => {
            "Call workbuddy_status with waitSeconds 25 until the task ends."
        }
        _ if task.deliveries == [DeliveryAction::Apply]
            && !task.report.evidence.unrecorded.is_empty() =>
        {
            "Applied, except for `changes.unrecorded`: copy those from the worktree before you discard it."
        }
        _ if task.deliveries == [DeliveryAction::Apply] => {
            "The work is in the checkout, uncommitted; discard the worktree with workbuddy_deliver."
        }
        _ if !task.deliveries.is_empty() => "This chain is closed; start a new task for more work.",
        (_, Some(Verdict::Approve)) if let Some(worktree) = &task.spec.worktree => {
            match worktree.commit {
                Some(_) => "The run commits this step; follow it with run_workplan.",
                None => "Put the work into the checkout with workbuddy_deliver, action `apply`.",
            }
        }
        (_, Some(Verdict::Approve)) => "The work is approved; report it to the user.",
        (_, Some(Verdict::RequestChanges)) if task.has_rounds_left() => {
            "Call workbuddy_continue to send your feedback to the worker."
        }
        (_, Some(Verdict::RequestChanges)) => {
            "No review rounds are left; tell the user what is still wrong."
        }
        (_, Some(Verdict::Unknown)) => "A later version reviewed this task.",
        (Status::Succeeded, None) if task.objection().is_some() => {
            "The work is not acceptable by `checks` or `protectedChanges`; request changes with workbuddy_review."
        }
        (Status::Succeeded, None) => {
            "Read the diff with workbuddy_inspect, verify each criterion yourself, then call workbuddy_review."
        }
        (Status::Failed, None) => {
            "Follow `failure.hint`; workbuddy_continue then spends no review round."
        }
        (Status::TimedOut, None) => {
            "The files are kept; call workbuddy_continue with a higher timeoutSeconds."
        }
        (Status::Cancelled | Status::Interrupted, None) => {
            "The files are kept; call workbuddy_continue if the work should go on."
        }
    };
    sentence.to_owned()
}
