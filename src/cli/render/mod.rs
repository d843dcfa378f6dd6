//! Views and errors as a person reads them. This file has the small parts that the others share.

mod list;
mod proof;
mod runs;
mod task;

use clap::builder::styling::Style;

pub use self::{
    list::{project_cell, proof_cell, tasks},
    runs::{run, run_without_next},
    task::{delivery, heading, left_on_runner, outcome},
};
use super::{
    term::{self, BAD, BOLD, GOOD, NOTED, PLAIN, WARY, field, paint},
    words::{self, TerminalWords},
};
use crate::{
    domain::{history::Usage, proposal::Proposal, workplan::Judgement},
    error::Error,
    reply::Wording,
    service::view::NextAction,
};

pub fn error(error: &Error) {
    let message = term::labelled("error:", BAD, PLAIN, &error.message, 7);
    let hint = term::labelled("hint:", NOTED, PLAIN, &TerminalWords.hint(&error.hint), 7);
    for line in message.iter().chain(&hint) {
        term::note(line);
    }
}

/// On stderr, beside whatever the command prints.
pub fn warning(message: &str) {
    term::note(&paint(WARY, format!("warning: {message}")));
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

pub fn cost(usd: Option<f64>) -> String {
    usd.map_or("cost unknown".into(), |usd| format!("${usd:.4}"))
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
