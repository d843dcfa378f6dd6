//! The words that a worker is given.
//!
//! Each message opens with our own line, so that a request starting with `/` is not taken for
//! one of the worker's commands.

use std::fmt::Write;

use super::{
    evidence::Evidence,
    job::Status,
    task::{Spec, Task},
};

const RULES: &str = "Work in the current directory, by yourself: do not delegate, and do not ask \
questions, because nobody can answer them. Leave no process running. Do not weaken or skip tests. \
Finish with a short account of what you changed, what you ran and what is still open, in the \
language of the request. A reviewer will check it against the files.";

/// Builds Markdown out of titled sections.
pub struct Message(String);

impl Message {
    pub fn new(opening: &str) -> Self {
        Self(format!("{opening}\n"))
    }

    /// Adds nothing if `body` is empty.
    pub fn section(&mut self, title: &str, body: &str) -> &mut Self {
        if !body.trim().is_empty() {
            let _ = write!(self.0, "\n## {title}\n\n{}\n", body.trim_end());
        }
        self
    }

    pub fn list<S: AsRef<str>>(&mut self, title: &str, items: &[S]) -> &mut Self {
        let lines: Vec<String> = items.iter().map(|item| format!("- {}", item.as_ref())).collect();
        self.section(title, &lines.join("\n"))
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.0)
    }

    fn faults(&mut self, evidence: &Evidence) -> &mut Self {
        for check in evidence.checks.iter().filter(|check| !check.passed()) {
            let output = format!("$ {}\n{}", check.command, check.output_tail);
            self.section(&format!("A check that {}", check.ending()), &fenced(&output));
        }
        self.list("Protected paths that changed and must be put back", &evidence.protected_changes)
    }

    fn close_with_terms(&mut self, spec: &Spec) -> String {
        self.list("Acceptance criteria", &spec.criteria)
            .list("Commands that will be run afterwards and must exit 0", &spec.checks)
            .list("Protected paths, which you must not change", &spec.protected_paths)
            .section("Rules", RULES)
            .finish()
    }
}

/// A code block whose fence is longer than any run of backticks in `text`.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// The message that sends a worker back to its own faults, if it has any.
pub fn repair(evidence: &Evidence, spec: &Spec) -> Option<String> {
    let faulty = !evidence.protected_changes.is_empty()
        || evidence.checks.iter().any(|check| !check.passed());
    let opening = "Your work was checked and is not done yet. Fix the causes, not the checks.";
    faulty.then(|| Message::new(opening).faults(evidence).close_with_terms(spec))
}

pub fn first(request: &str, spec: &Spec) -> String {
    Message::new("Carry out this task.").section("Task", request).close_with_terms(spec)
}

/// An earlier task of the chain, with the request that came with it.
pub type Earlier = (Task, Option<String>);

/// The message for a continued task. A worker that cannot remember the chain gets all of it.
pub fn follow_up(chain: &[Earlier], request: Option<&str>, spec: &Spec, resumed: bool) -> String {
    let finished = |(task, _): &Earlier| task.job.status == Status::Succeeded;
    // Nothing shows that the worker took in a round that it did not finish.
    let absorbed = chain.iter().rposition(finished).filter(|_| resumed).map_or(0, |last| last + 1);
    let mut message = Message::new(if !resumed {
        "Take over this task. The directory may hold earlier work on it: look before you start."
    } else if absorbed == chain.len() {
        "Your work was reviewed and needs changes."
    } else {
        "Your last run ended before the work was done. See how far it got, then finish it."
    });
    let mut told = Vec::from_iter(spec.feedback.as_deref());
    for (task, request) in &chain[absorbed..] {
        if let Some(feedback) = task.spec.feedback.as_deref().filter(|text| !told.contains(text)) {
            message.section("Earlier feedback", feedback);
            told.push(feedback);
        }
        let title = if task.parent.is_none() { "Task" } else { "Earlier instructions" };
        message.section(title, request.as_deref().unwrap_or_default());
    }
    if let Some((parent, _)) = chain.last() {
        message.faults(&parent.report.evidence);
    }
    message
        .section("Feedback from the reviewer", spec.feedback.as_deref().unwrap_or_default())
        .section("Further instructions", request.unwrap_or_default())
        .close_with_terms(spec)
}
