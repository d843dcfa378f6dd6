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
        proof::{Comparison, TestList},
        recheck::failed_checks,
        task::{Report, Spec, Task},
    },
    text::markdown::{Markdown, fenced},
};

const RULES: &str = "Work in the current directory, by yourself: do not delegate, and do not ask \
questions, because nobody can answer them. Leave no process running. Do not weaken or skip tests. \
Finish with a short account of what you changed, what you ran and what is still open, in the \
language of the request. A reviewer will check it against the files.";

/// The failed checks that are the worker's to mend.
fn faults<'a>(
    report: &Report,
    checks: &'a [CheckResult],
    comparison: Option<&Comparison>,
) -> Vec<&'a CheckResult> {
    let mut failed = failed_checks(checks, comparison);
    failed.retain(|check| !report.evidence.unrunnable_checks.contains(&check.command));
    failed
}

fn add_faults(
    message: &mut Markdown,
    report: &Report,
    checks: &[CheckResult],
    comparison: Option<&Comparison>,
) {
    let faults = faults(report, checks, comparison);
    if let Some(found) = comparison.filter(|_| !faults.is_empty()) {
        for list in [TestList::Broken, TestList::Failing, TestList::StillFailing, TestList::Flaky] {
            found.add_section(message, list);
        }
        if found.allows_old_failures && found.len_of(TestList::StillFailing) > 0 {
            message.section("Old failures", "A test that failed before may go on failing.");
        }
    }
    for check in faults {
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
    let demand = if spec.allow_old_failures {
        "Commands that will be run afterwards, in which only tests that fail already may fail"
    } else {
        "Commands that will be run afterwards and must exit 0"
    };
    message
        .list("Acceptance criteria", &spec.criteria)
        .list(demand, &spec.checks)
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
    let comparison = history.attempts.last().and_then(|attempt| attempt.comparison.as_ref());
    if report.evidence.protected_changes.is_empty()
        && faults(report, history.checks(), comparison).is_empty()
    {
        return None;
    }
    let mut message =
        Markdown::new("Your work was checked and is not done yet. Fix the causes, not the checks.");
    add_faults(&mut message, report, history.checks(), comparison);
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
    if let Some(EarlierTask { task: parent, .. }) = chain.last() {
        let allows_old_failures = spec.allow_old_failures;
        let found = parent.comparison().map(|it| Comparison { allows_old_failures, ..it.clone() });
        add_faults(&mut message, &parent.report, parent.checks(), found.as_ref());
        let doubts = Vec::from_iter(parent.doubts().iter().map(|doubt| &doubt.message));
        message.list("What made the last results doubtful", &doubts);
    }
    message
        .section("Feedback from the reviewer", spec.feedback.as_deref().unwrap_or_default())
        .section("Further instructions", request.unwrap_or_default());
    close_with_terms(message, spec)
}
