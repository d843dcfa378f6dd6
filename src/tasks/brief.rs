//! The words that a worker is given.
//!
//! Each message opens with our own line, so that a request starting with `/` is not taken for
//! one of the worker's commands.

use crate::{
    domain::{
        evidence::CheckResult,
        finding::{Finding, FindingStatus},
        history::History,
        job::Status,
        overrides::is_overridden,
        project::ProjectRules,
        proof::{Comparison, TestList},
        recheck::failed_checks,
        steering::Message,
        task::{Report, Spec, Task},
    },
    text::markdown::{Markdown, fenced},
};

const RULES: &str = "Work in the current directory, by yourself: do not delegate, and do not ask \
questions, because nobody can answer them. Leave no process running. Do not weaken or skip tests. \
Finish with a short account of what you changed, what you ran and what is still open, in the \
language of the request. A reviewer will check it against the files.";

/// For a worker that has answered, and has messages waiting.
pub const AFTER_TURN: &str = "You are not done yet. Act on what follows, then finish as before.\n";
pub const AFTER_WAIT: &str =
    "A usage limit stopped you, and has now passed. See how far you got, then finish the task.\n";

/// Its first line is unique, so that it can be recognised when the worker repeats it.
pub fn steering(Message { id, text, .. }: &Message) -> String {
    format!(
        "Message {id} from the reviewer, which overrules the task where they differ:\n\n{text}\n"
    )
}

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
    findings: &[Finding],
    checks: &[CheckResult],
    comparison: Option<&Comparison>,
) {
    add_failed_checks(message, &faults(report, checks, comparison), comparison, findings);
    message.list(
        "Protected paths that changed and must be put back",
        &report.evidence.protected_changes,
    );
}

pub fn add_failed_checks(
    message: &mut Markdown,
    faults: &[&CheckResult],
    comparison: Option<&Comparison>,
    findings: &[Finding],
) {
    if let Some(found) = comparison.filter(|_| !faults.is_empty()) {
        for list in [TestList::Broken, TestList::Failing, TestList::StillFailing, TestList::Flaky] {
            found.add_section(message, list);
        }
        if found.allows_old_failures && found.len_of(TestList::StillFailing) > 0 {
            message.section("Old failures", "A test that failed before may go on failing.");
        }
    }
    for check in faults {
        let mut body = fenced(&format!("$ {}\n{}", check.command, check.output_tail));
        for finding in findings {
            if finding.remark.check.as_ref() == Some(&check.command) {
                body += &format!("\n\nIt is the check of the reviewer's finding {finding}");
            }
        }
        message.section(&format!("A check that {}", check.ending()), &body);
    }
}

fn add_findings(message: &mut Markdown, findings: &[Finding]) {
    let (mut open, mut fixed) = (Vec::new(), Vec::new());
    for finding in findings {
        if finding.is_open() {
            open.push(describe(finding));
        } else if finding.status == FindingStatus::Fixed {
            fixed.push(finding.to_string());
        }
    }
    message
        .section("The reviewer's findings, which you have to fix", &open.join("\n\n"))
        .list("Findings that are fixed, and have to stay fixed", &fixed);
}

fn describe(finding: &Finding) -> String {
    let mut parts = vec![finding.to_string()];
    if finding.status == FindingStatus::Reopened {
        parts.push("This was settled once, and has come back.".into());
    }
    if let Some(quote) = &finding.remark.quote {
        parts.push(format!("The line, as it was then:\n{}", fenced(quote)));
    }
    parts.join("\n")
}

fn close_with_terms(mut message: Markdown, spec: &Spec) -> String {
    let by_project: Vec<String> = spec.project.iter().flat_map(ProjectRules::protected).collect();
    let demand = if spec.allow_old_failures {
        "Commands that will be run afterwards, in which only tests that fail already may fail"
    } else {
        "Commands that will be run afterwards and must exit 0"
    };
    let overridden: Vec<&String> = spec.overrides.iter().flat_map(|given| &given.checks).collect();
    let excused: Vec<&String> = spec.checks.iter().filter(|it| overridden.contains(it)).collect();
    message
        .list("Acceptance criteria", &spec.criteria)
        .list(demand, &spec.checks)
        .list("Of those, a reviewer has allowed these to go on failing as they do", &excused)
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
pub fn repair(task: &Task, report: &Report, history: &History) -> Option<String> {
    let comparison = history.attempts.last().and_then(|attempt| attempt.comparison.as_ref());
    if report.evidence.protected_changes.is_empty()
        && faults(report, history.checks(), comparison).is_empty()
    {
        return None;
    }
    let mut message =
        Markdown::new("Your work was checked and is not done yet. Fix the causes, not the checks.");
    add_faults(&mut message, report, &task.findings, history.checks(), comparison);
    Some(close_with_terms(message, &task.spec))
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
        for sent in &task.messages {
            message.section("A message from the reviewer during that work", &sent.text);
        }
    }
    if let Some(EarlierTask { task: parent, .. }) = chain.last() {
        let allows_old_failures = spec.allow_old_failures;
        let found = parent.comparison().map(|it| Comparison { allows_old_failures, ..it.clone() });
        // The host may since have dropped a check, or overridden it or a protected path.
        let mut checks = parent.checks().to_vec();
        checks
            .retain(|it| spec.checks.contains(&it.command) && !is_overridden(it, &spec.overrides));
        let mut report = parent.report.clone();
        let own = spec.overrides.iter().filter(|given| given.chain == parent.chain);
        let allowed: Vec<&String> = own.flat_map(|given| &given.protected_paths).collect();
        report.evidence.protected_changes.retain(|path| !allowed.contains(&path));
        add_faults(&mut message, &report, &parent.findings, &checks, found.as_ref());
        let doubts = Vec::from_iter(parent.doubts().iter().map(|doubt| &doubt.message));
        message.list("What made the last results doubtful", &doubts);
        add_findings(&mut message, &parent.findings);
    }
    message
        .section("Feedback from the reviewer", spec.feedback.as_deref().unwrap_or_default())
        .section("Further instructions", request.unwrap_or_default());
    close_with_terms(message, spec)
}
