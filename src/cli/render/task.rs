//! One task, from its request to its delivery.

use super::{next, proof, pull_request, status, usage};
use crate::{
    cli::{
        term::{BAD, BOLD, DIM, GOOD, NOTED, PLAIN, WARY, field},
        words::TerminalWords,
    },
    domain::{
        delivery::DeliveryAction,
        evidence::{Changes, some_of},
        job::Status,
        task::{Task, WarningKind},
    },
    reply::Wording,
    service::view::{DeliveryView, TaskView},
    text,
};

pub fn heading(task: &Task) {
    field("task", BOLD, &task.title);
    field("id", PLAIN, &task.job.id.to_string());
    field("directory", PLAIN, &task.cwd.to_string_lossy());
    if let Some(worktree) = task.spec.worktree.as_ref().filter(|worktree| worktree.root.exists()) {
        field("worktree", PLAIN, &worktree.root.to_string_lossy());
    }
    let model = task
        .report
        .reported_model
        .as_ref()
        .or(task.spec.model.as_ref())
        .map_or("its default model", String::as_str);
    field("worker", PLAIN, &format!("{}, with {model}", task.spec.worker));
    if let Some(runner) = &task.spec.runner {
        let place = task.place().map(|place| format!(", on {place}")).unwrap_or_default();
        field("runner", PLAIN, &format!("{runner}{place}"));
    }
    field(
        "criteria",
        PLAIN,
        &task.spec.criteria.iter().map(|criterion| format!("- {criterion}\n")).collect::<String>(),
    );
}

/// What came of a task, and what to do about it.
pub fn outcome(view: &TaskView) {
    let task = &view.task;
    work(task);
    checks(view);
    warnings(task);
    review(task);
    earlier_deliveries(view);
    delivery(view);
    field("usage", DIM, &usage(task.history.usage));
    next(&view.next);
}

/// How far the worker has got, and what it said and changed.
fn work(task: &Task) {
    let (style, name) = status(task.job.status());
    let rounds = task.spec.max_review_rounds;
    field("status", style, &format!("{name}, round {} of {rounds}", task.round));
    if task.job.status() == Status::Running {
        field("now", PLAIN, &task.status_line());
    }
    for message in &task.messages {
        let (style, fate) = match message.arrived_at {
            Some(_) => (PLAIN, "arrived"),
            None if task.job.has_ended() => (WARY, "did not arrive"),
            None => (NOTED, "on its way"),
        };
        field("message", style, &format!("{fate}: {}", text::one_line(&message.text, 300)));
    }
    if let Some(failure) = task.job.failure() {
        field("failure", BAD, &format!("{}: {}", failure.kind, failure.message));
        field("hint", PLAIN, &TerminalWords.hint(&failure.hint));
    }
    if let Some(result) = &task.report.result {
        field("answer", PLAIN, result);
    }
    if let Some(changed) = &task.report.evidence.changes
        && changed.file_count > 0
    {
        changes(changed);
    }
}

fn changes(changes: &Changes) {
    const SHOWN: usize = 20;
    let mut lines = Vec::new();
    for file in changes.files.iter().take(SHOWN) {
        let counts = match (file.added, file.removed) {
            (Some(added), Some(removed)) => format!("+{added} -{removed}"),
            _ => "binary".into(),
        };
        lines.push(format!("{} ({}, {counts})", file.path, file.status));
    }
    if changes.file_count > SHOWN {
        lines.push(format!("and {} more", changes.file_count - SHOWN));
    }
    field("changes", PLAIN, &lines.join("\n"));
}

fn checks(view: &TaskView) {
    let task = &view.task;
    for result in task.checks() {
        proof::check(result);
    }
    for dropped in &task.spec.dropped_checks {
        field("check", WARY, &format!("{dropped} (dropped)"));
    }
    proof::assessment(&task.assessment());
    if !task.checks().is_empty() {
        if task.was_edited_since_checks() {
            field("proof", WARY, "none, because the files were edited after these checks");
        } else if !task.are_checks_current() {
            field("note", WARY, "These results are out of date, and prove nothing now.");
        }
    }
    if task.is_approval_outdated() {
        field("warning", WARY, "These checks are of other files than were approved.");
    }
    if let Some(error) = view.check_error() {
        field("check", BAD, &format!("{}. {}", error.message, TerminalWords.hint(&error.hint)));
    }
}

fn warnings(task: &Task) {
    let evidence = &task.report.evidence;
    if !evidence.protected_changes.is_empty() {
        field("protected", BAD, &format!("changed: {}", some_of(&evidence.protected_changes)));
    }
    if !evidence.written_by_checks.is_empty() {
        field("by checks", PLAIN, &some_of(&evidence.written_by_checks));
    }
    if !evidence.unrecorded.is_empty() {
        field("no diff", WARY, &some_of(&evidence.unrecorded));
    }
    for warning in task.warnings() {
        field("warning", WARY, &warning.message);
    }
}

fn review(task: &Task) {
    if let Some(review) = &task.review {
        let (style, verdict) = status(review.verdict);
        let parts = [Some(verdict), review.feedback.clone(), review.override_reason.clone()];
        field("review", style, &parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
    }
    for finding in &task.findings {
        let (style, name) = status(finding.status);
        field("finding", style, &format!("{name} {finding}"));
    }
}

fn earlier_deliveries(view: &TaskView) {
    let task = &view.task;
    for done in task.successful_deliveries() {
        field("delivery", GOOD, &done.action.to_string());
    }
    let is_undo = task.deliveries.last().is_some_and(|last| last.action == DeliveryAction::Undo);
    if is_undo && matches!(view.delivery, Some(DeliveryView::Done(_))) {
        field("delivery", GOOD, "undo");
    }
}

/// How the latest delivery stands, and what it did.
pub fn delivery(view: &TaskView) {
    if let Some(proposal) = view.task.current_proposal() {
        field("branch", NOTED, &proposal.branch);
        pull_request(proposal);
    }
    match &view.delivery {
        Some(DeliveryView::UnderWay(action)) => {
            field("delivery", NOTED, &format!("{action} is under way"));
        }
        Some(DeliveryView::Failed(error)) => {
            field("delivery", BAD, &error.message);
            field("hint", PLAIN, &TerminalWords.hint(&error.hint));
        }
        Some(DeliveryView::Done(Some(receipt))) => {
            for (label, paths) in [("wrote", &receipt.written), ("removed", &receipt.removed)] {
                if !paths.is_empty() {
                    field(label, PLAIN, &some_of(paths));
                }
            }
            if !receipt.left_out.is_empty() {
                field("left out", WARY, &some_of(&receipt.left_out));
            }
        }
        Some(DeliveryView::Done(None)) | None => {}
    }
}

/// What a delivery could not fetch. The task's other warnings were there to see before it.
pub fn left_on_runner(task: &Task) {
    for warning in task.warnings() {
        if warning.kind == WarningKind::LeftOnRunner {
            field("warning", WARY, &warning.message);
        }
    }
}
