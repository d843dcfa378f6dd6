//! The words that a worker is given.
//!
//! Each message opens with our own line, so that a request starting with `/` is not taken for
//! one of the worker's commands.

use crate::{
    domain::{
        evidence::CheckResult,
        history::History,
        job::Status,
        project::ProjectRules,
        task::{Report, Spec, Task},
    },
    text::markdown::{Markdown, fenced},
};

const RULES: &str = "Work in the current directory, by yourself: do not delegate, and do not ask \
questions, because nobody can answer them. Leave no process running. Do not weaken or skip tests. \
Finish with a short account of what you changed, what you ran and what is still open, in the \
language of the request. A reviewer will check it against the files.";

fn is_fault(report: &Report, check: &CheckResult) -> bool {
    !check.passed() && !report.evidence.unrunnable_checks.contains(&check.command)
}

fn add_faults(message: &mut Markdown, report: &Report, checks: &[CheckResult]) {
    for check in checks.iter().filter(|check| is_fault(report, check)) {
        let output = format!("$ {}\n{}", check.command, check.output_tail);
        message.section(&format!("A check that {}", check.ending()), &fenced(&output));
    }
    message.list(
        "Protected paths that changed and must be put back",
        &report.evidence.protected_changes,
    );
}

fn close_with_terms(mut message: Markdown, spec: &Spec) -> String {
    let by_project: Vec<String> = spec.project.iter().flat_map(ProjectRules::protected).collect();
    message
        .list("Acceptance criteria", &spec.criteria)
        .list("Commands that will be run afterwards and must exit 0", &spec.checks)
        .list("Protected paths, which you must not change", &spec.protected_paths)
        .list("Protected paths from the top of the project, which you must not change", &by_project)
        .section("Rules", RULES)
        .finish()
}

pub fn first(request: &str, spec: &Spec) -> String {
    let mut message = Markdown::new("Carry out this task.");
    message.section("Task", request);
    close_with_terms(message, spec)
}

/// The message that sends a worker back to its own faults, if it has any.
pub fn repair(report: &Report, history: &History, spec: &Spec) -> Option<String> {
    if report.evidence.protected_changes.is_empty()
        && !history.checks().iter().any(|check| is_fault(report, check))
    {
        return None;
    }
    let mut message =
        Markdown::new("Your work was checked and is not done yet. Fix the causes, not the checks.");
    add_faults(&mut message, report, history.checks());
    Some(close_with_terms(message, spec))
}

/// An earlier task of the chain, with the caller's words that came with it.
pub struct EarlierTask {
    pub task: Task,
    pub request: Option<String>,
}

/// The message for a continued task. A worker that cannot remember the chain gets all of it.
pub fn follow_up(
    chain: &[EarlierTask],
    request: Option<&str>,
    spec: &Spec,
    resumed: bool,
) -> String {
    // Nothing shows that the worker took in a round that it did not finish.
    let last_finished =
        chain.iter().rposition(|earlier| earlier.task.job.status() == Status::Succeeded);
    let unread = match last_finished {
        Some(last) if resumed => &chain[last + 1..],
        _ => chain,
    };
    let mut message = Markdown::new(if !resumed {
        "Take over this task. The directory may hold earlier work on it: look before you start."
    } else if unread.is_empty() {
        "Your work was reviewed and needs changes."
    } else {
        "Your last run ended before the work was done. See how far it got, then finish it."
    });
    let mut told = Vec::from_iter(spec.feedback.as_deref());
    for EarlierTask { task, request } in unread {
        if let Some(feedback) = task.spec.feedback.as_deref()
            && !told.contains(&feedback)
        {
            message.section("Earlier feedback", feedback);
            told.push(feedback);
        }
        let title = if task.parent.is_none() { "Task" } else { "Earlier instructions" };
        message.section(title, request.as_deref().unwrap_or_default());
    }
    if let Some(parent) = chain.last() {
        add_faults(&mut message, &parent.task.report, parent.task.checks());
    }
    message
        .section("Feedback from the reviewer", spec.feedback.as_deref().unwrap_or_default())
        .section("Further instructions", request.unwrap_or_default());
    close_with_terms(message, spec)
}
