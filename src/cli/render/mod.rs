//! Tasks, diffs and errors as a person reads them.

mod runs;

use std::path::Path;

use clap::builder::styling::Style;
use jiff::Timestamp;

pub use self::runs::{run, run_without_next};
use super::{
    term::{self, BAD, BOLD, DIM, GOOD, NOTED, PLAIN, WARY, field, paint},
    words::{self, TerminalWords},
};
use crate::{
    domain::{
        delivery::DeliveryAction,
        evidence::{Changes, CheckResult, some_of},
        history::Usage,
        job::Status,
        proof::{Assessment, Comparison, Proof, TestList},
        proposal::Proposal,
        review::Verdict,
        task::{Task, WarningKind},
        workplan::Judgement,
    },
    error::Error,
    id::JobId,
    reply::Wording,
    service::{
        Listed,
        view::{DeliveryView, NextAction, TaskView},
    },
    text,
};

pub fn error(error: &Error) {
    let message = term::labelled("error:", BAD, PLAIN, &error.message, 7);
    let hint = term::labelled("hint:", NOTED, PLAIN, &TerminalWords.hint(&error.hint), 7);
    for line in message.iter().chain(&hint) {
        term::note(line);
    }
}

/// The commands that come next, or else a word on why there are none.
pub fn next(action: &NextAction) {
    let commands = words::commands(action);
    if words::needs_advice(action) {
        field("next", PLAIN, &format!("{}.", words::advice(action)));
        for command in commands {
            field("", NOTED, &command);
        }
    } else {
        field("next", NOTED, &commands.join("\n"));
    }
}

/// The same, for a caller that has its own command to resume the run with.
pub fn next_before_resuming(action: &NextAction) {
    field("next", PLAIN, &format!("{}.", words::advice(action)));
    if let NextAction::AllowOldFailures(_) = action {
        field("", PLAIN, "For that, add --allow-old-failures.");
    }
}

/// Any kind of status, coloured by what it means for the reader.
pub fn status(name: impl ToString) -> (Style, String) {
    let name = name.to_string();
    let style = match name.as_str() {
        "succeeded" | "ready" | "passed" | "approve" | "approved" | "ok" | "fixed" => GOOD,
        "failed" | "timed_out" | "blocked" | "denied" | "needs_work" | "problem" | "reopened" => {
            BAD
        }
        "queued" | "running" | "pending" => NOTED,
        _ => WARY,
    };
    (style, name)
}

fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn cost(usd: Option<f64>) -> String {
    usd.map_or("cost unknown".into(), |usd| format!("${usd:.4}"))
}

pub fn tasks(tasks: &[Listed<Task, JobId>]) {
    let rows: Vec<_> = tasks.iter().map(task_row).collect();
    term::table(["ID", "STATUS", "CHECKS", "REVIEW", "AGE", "PROJECT", "TASK"], &rows);
}

fn task_row(entry: &Listed<Task, JobId>) -> [(Style, String); 7] {
    let id = (PLAIN, words::short(entry.id()));
    let none = || (DIM, "-".to_owned());
    let task = match entry {
        Listed::Readable(task) => task,
        Listed::Unreadable { error, .. } => {
            return [
                id,
                status("unreadable"),
                none(),
                none(),
                none(),
                none(),
                (DIM, error.message.clone()),
            ];
        }
    };
    let checks = proof_cell(task.proof());
    let review = match task.verdict() {
        Some(Verdict::Approve) => status("approved"),
        Some(Verdict::RequestChanges) => status("rework"),
        Some(Verdict::Unknown) => status("unknown"),
        None if task.has_asked_question() && task.continued_as.is_none() => status("question"),
        None => none(),
    };
    [
        id,
        status(task.job.status()),
        checks,
        review,
        (PLAIN, age(task.job.created_at)),
        project_cell(&task.cwd),
        (PLAIN, task.title.clone()),
    ]
}

pub fn project_cell(cwd: &Path) -> (Style, String) {
    (PLAIN, term::clip(&cwd.file_name().unwrap_or_default().to_string_lossy(), 12))
}

pub fn proof_cell(proof: Proof) -> (Style, String) {
    if proof == Proof::None { (DIM, "-".into()) } else { status(proof) }
}

fn assessment(Assessment { proof, comparison }: &Assessment) {
    if let Some(counts) = comparison.counts {
        field("tests", PLAIN, &counts.to_string());
    }
    for &list in comparison.lists.keys() {
        test_list(comparison, list);
    }
    for note in &comparison.notes {
        field("note", PLAIN, note);
    }
    for doubt in &comparison.doubts {
        field("doubt", WARY, &doubt.message);
    }
    if *proof != Proof::None {
        let (style, name) = status(proof);
        field("proof", style, &name);
    }
}

fn test_list(comparison: &Comparison, list: TestList) {
    const SHOWN: usize = 5;
    let style = match list {
        TestList::Broken | TestList::Failing => BAD,
        TestList::Fixed => GOOD,
        TestList::Added | TestList::AddedPassingBefore => PLAIN,
        _ => WARY,
    };
    let mut names: Vec<String> = comparison.names(list).take(SHOWN).cloned().collect();
    if comparison.len_of(list) > SHOWN {
        names.push(format!("and {} more", comparison.len_of(list) - SHOWN));
    }
    field("", style, &format!("{}: {}", list.words(), names.join(", ")));
}

fn check(result: &CheckResult) {
    let style = if result.passed() { GOOD } else { BAD };
    field("check", style, &format!("{} ({})", result.command, result.ending()));
    if !result.passed() && !result.output_tail.trim().is_empty() {
        field("", DIM, &text::tail(&result.output_tail, 800));
    }
}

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
    let (report, evidence) = (&task.report, &task.report.evidence);
    let (style, name) = status(task.job.status());
    field(
        "status",
        style,
        &format!("{name}, round {} of {}", task.round, task.spec.max_review_rounds),
    );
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
    if let Some(result) = &report.result {
        field("answer", PLAIN, result);
    }
    if let Some(changed) = &evidence.changes
        && changed.file_count > 0
    {
        changes(changed);
    }
    for result in task.checks() {
        check(result);
    }
    for dropped in &task.spec.dropped_checks {
        field("check", WARY, &format!("{dropped} (dropped)"));
    }
    assessment(&task.assessment());
    if !task.checks().is_empty() && task.was_edited_since_checks() {
        field("proof", WARY, "none, because the files were edited after these checks");
    }
    if task.is_approval_outdated() {
        field("warning", WARY, "These checks are of other files than were approved.");
    }
    if let Some(error) = view.check_error() {
        field("check", BAD, &format!("{}. {}", error.message, TerminalWords.hint(&error.hint)));
    }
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
    if let Some(review) = &task.review {
        let (style, verdict) = status(review.verdict);
        let parts = [Some(verdict), review.feedback.clone(), review.override_reason.clone()];
        field("review", style, &parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
    }
    for finding in &task.findings {
        let (style, name) = status(finding.status);
        field("finding", style, &format!("{name} {finding}"));
    }
    for done in task.successful_deliveries() {
        field("delivery", GOOD, &done.action.to_string());
    }
    let is_undo = task.deliveries.last().is_some_and(|last| last.action == DeliveryAction::Undo);
    if is_undo && matches!(view.delivery, Some(DeliveryView::Done(_))) {
        field("delivery", GOOD, "undo");
    }
    delivery(view);
    field("usage", DIM, &usage(task.history.usage));
    next(&view.next);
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

fn pull_request(proposal: &Proposal) {
    if let Some(branch) = &proposal.pushed_as
        && proposal.is_pushed()
    {
        field("pushed", GOOD, branch);
        if let Some(count) = proposal.pushed_with() {
            field("", WARY, &format!("with the commits of yours that it lies on ({count})"));
        }
    }
    if let Some(url) = proposal.url() {
        field("pr", GOOD, url);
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

pub fn usage(usage: Usage) -> String {
    format!(
        "{} tokens in, {} out, {}",
        usage.input_tokens,
        usage.output_tokens,
        cost(usage.cost_usd)
    )
}

pub fn judgement(judgement: &Judgement) {
    let (style, verdict) = status(judgement.verdict);
    field("judgement", style, &verdict);
    field("", PLAIN, &judgement.summary);
    for unmet in judgement.criteria.iter().filter(|criterion| criterion.met == Some(false)) {
        field("not met", BAD, &format!("{}: {}", unmet.criterion, unmet.evidence));
    }
    for recommendation in &judgement.recommendations {
        field("advice", PLAIN, recommendation);
    }
}

pub fn diff(patch: &str) {
    let mut in_hunk = false;
    for line in patch.lines() {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff --git"));
        let style = match line.chars().next() {
            _ if !in_hunk => BOLD,
            Some('@') => NOTED,
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => PLAIN,
        };
        term::print(&paint(style, line));
    }
}
