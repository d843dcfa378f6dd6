//! A plan's run and its steps as a person reads them.

use super::{
    next,
    proof::{assessment, check},
    proof_cell, pull_request, status, usage,
};
use crate::{
    cli::{
        term::{self, BAD, DIM, NOTED, PLAIN, WARY, field},
        words::{self, TerminalWords},
    },
    domain::{evidence::some_of, job::Failure, proof::Proof},
    reply::Wording,
    service::view::{RunFailure, RunView, StepStatus, StepView},
};

pub fn run(run: &RunView) {
    run_without_next(run);
    next(&run.next);
}

pub fn run_without_next(run: &RunView) {
    table_of_steps(run);
    term::print("");
    let (style, name) = status(run.status);
    field("run", style, &name);
    field("branch", NOTED, &run.branch);
    field("usage", DIM, &usage(run.usage));
    troubles_of_steps(run);
    for given in &run.overrides {
        let step = given.step.clone().unwrap_or_default();
        field("override", WARY, &format!("{step}: {}", given.reason));
    }
    if let Some(failure) = &run.failure {
        field("failure", BAD, &failure.message());
        if let RunFailure::Job(Failure { hint, .. }) = failure {
            field("hint", PLAIN, &TerminalWords.hint(hint));
        }
    }
    for result in run.checks.iter().filter(|result| !result.passed()) {
        check(result);
    }
    if let Some(of_final_checks) = &run.assessment {
        assessment(of_final_checks);
    }
    if let Some(proposal) = &run.proposal {
        pull_request(proposal);
    }
    for step in &run.steps {
        if let Some(action) = &step.next {
            field("step", PLAIN, &format!("{}: {}", step.id, TerminalWords.next(action)));
        }
    }
    if let Some(error) = &run.pull_request_error {
        field("not sent", BAD, &error.message);
        field("hint", PLAIN, &TerminalWords.hint(&error.hint));
    }
}

fn table_of_steps(run: &RunView) {
    let row = |step: &StepView| {
        let task = step.task.map_or("-".into(), words::short);
        let proof = proof_cell(step.proof.unwrap_or(Proof::None));
        let name = format!("{}{}", step.id, if step.is_kept { " (kept)" } else { "" });
        [status(step.status), proof, (PLAIN, task), (PLAIN, name)]
    };
    term::table(
        ["STATUS", "CHECKS", "TASK", "STEP"],
        &run.steps.iter().map(row).collect::<Vec<_>>(),
    );
}

fn troubles_of_steps(run: &RunView) {
    for step in &run.steps {
        if let Some(limit) = step.limit {
            let state = step.activity.clone().unwrap_or(format!("failed by {}", limit.describe()));
            field("step", WARY, &format!("{}: {state}", step.id));
        }
    }
    for step in run.steps.iter().filter(|step| !step.conflicts.is_empty()) {
        field("conflict", BAD, &format!("{}: {}", step.id, some_of(&step.conflicts)));
    }
    for step in run.steps.iter().filter(|step| step.status == StepStatus::NeedsReview) {
        for doubt in &step.doubts {
            field("doubt", WARY, &format!("{}: {}", step.id, doubt.message));
        }
    }
    for step in &run.steps {
        for warning in &step.warnings {
            field("warning", WARY, &format!("{}: {}", step.id, warning.message));
        }
    }
}
