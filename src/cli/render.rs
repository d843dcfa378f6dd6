//! Tasks and diffs as a person reads them.

use clap::builder::styling::Style;
use jiff::Timestamp;

use super::term::{self, BAD, BOLD, DIM, GOOD, NOTED, PLAIN, WARY, field, paint};
use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        job::Status,
        review::Verdict,
        task::{Task, Warning},
    },
    id::JobId,
    text,
};

pub fn short(id: JobId) -> String {
    id.prefix(8)
}

/// Any kind of status, coloured by what it means for the reader.
pub fn status(name: impl ToString) -> (Style, String) {
    let name = name.to_string();
    let style = match name.as_str() {
        "succeeded" | "ready" | "passed" | "approve" | "approved" | "ok" => GOOD,
        "failed" | "timed_out" | "blocked" | "denied" | "needs_work" | "problem" => BAD,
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

pub fn tasks(tasks: &[Task]) {
    let none = || (DIM, "-".to_owned());
    let row = |task: &Task| {
        let review = task
            .verdict()
            .map(|verdict| if verdict == Verdict::Approve { "approved" } else { "rework" });
        [
            (PLAIN, short(task.job.id)),
            status(task.job.status()),
            task.checks_passed()
                .map_or_else(none, |passed| status(if passed { "passed" } else { "failed" })),
            review.map_or_else(none, status),
            (PLAIN, age(task.job.created_at)),
            (PLAIN, term::clip(&task.cwd.file_name().unwrap_or_default().to_string_lossy(), 12)),
            (PLAIN, task.title.clone()),
        ]
    };
    term::table(
        ["ID", "STATUS", "CHECKS", "REVIEW", "AGE", "PROJECT", "TASK"],
        &tasks.iter().map(row).collect::<Vec<_>>(),
    );
}

pub fn warnings(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| field("warning", WARY, &warning.message));
}

pub fn check(result: &CheckResult) {
    field(
        "check",
        if result.passed() { GOOD } else { BAD },
        &format!("{} ({})", result.command, result.ending()),
    );
    if !result.passed() {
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
    field(
        "criteria",
        PLAIN,
        &task.spec.criteria.iter().map(|criterion| format!("- {criterion}\n")).collect::<String>(),
    );
}

/// What came of a task, and what to do about it.
pub fn outcome(task: &Task) {
    let (report, evidence) = (&task.report, &task.report.evidence);
    let (style, name) = status(task.job.status());
    field(
        "status",
        style,
        &format!("{name}, round {} of {}", task.round, task.spec.max_review_rounds),
    );
    if let Some(failure) = task.job.failure() {
        field("failure", BAD, &format!("{}: {}", failure.kind, failure.message));
        field("hint", PLAIN, &super::remedy::for_a_person(&failure.hint));
    }
    if let Some(result) = &report.result {
        field("answer", PLAIN, result);
    }
    if let Some(changes) = evidence.changes.as_ref().filter(|changes| changes.file_count > 0) {
        let lines = changes.files.iter().take(20).map(|file| {
            let counts = file
                .added
                .zip(file.removed)
                .map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"));
            format!("{} ({}, {counts})\n", file.path, file.status)
        });
        let more = changes.file_count.checked_sub(21).map(|more| format!("and {} more", more + 1));
        field("changes", PLAIN, &lines.chain(more).collect::<String>());
    }
    task.history.checks().iter().for_each(check);
    if !evidence.protected_changes.is_empty() {
        field("protected", BAD, &format!("changed: {}", some_of(&evidence.protected_changes)));
    }
    warnings(&report.warnings);
    if let Some(review) = &task.review {
        let (style, name) = status(review.verdict);
        field(
            "review",
            style,
            &[Some(name), review.feedback.clone(), review.override_reason.clone()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(": "),
        );
    }
    task.deliveries.iter().for_each(|action| field("delivery", GOOD, &action.to_string()));
    let usage = task.history.usage;
    field(
        "usage",
        DIM,
        &format!(
            "{} tokens in, {} out, {}",
            usage.input_tokens,
            usage.output_tokens,
            cost(usage.cost_usd)
        ),
    );
    if let Some(command) = next_command(task) {
        field("next", NOTED, &format!("{} {command}", super::NAME));
    }
}

fn next_command(task: &Task) -> Option<String> {
    let id = short(task.job.id);
    Some(match (task.next, task.job.status(), task.verdict()) {
        (Some(next), ..) => format!("show {}", short(next)),
        _ if !task.deliveries.is_empty() => return None,
        (_, Status::Queued | Status::Running, _) => format!("logs -f {id}"),
        (_, _, Some(Verdict::Approve)) => task
            .spec
            .worktree
            .as_ref()
            .filter(|worktree| worktree.commit.is_none())
            .map(|_| format!("deliver {id} apply"))?,
        (_, _, Some(Verdict::RequestChanges)) if !task.has_rounds_left() => return None,
        (_, Status::Succeeded, None) => format!(
            "diff {id}{}\n{} review {id} approve -e \"what you checked\"",
            if task.parent.is_some() { " --total" } else { "" },
            super::NAME
        ),
        _ => format!("continue {id}"),
    })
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
