//! What a runner has of the things that a task needs.

use std::process::Command;

use crate::{
    config::Settings,
    domain::task::Spec,
    error::{Code, Result},
    evidence::checks::has_bash,
    os::{capture::first_line, sandbox},
    runner::protocol::{Finding, VERSION},
    worker,
};

pub(super) fn examine(spec: &Spec, settings: &Settings) -> Vec<Finding> {
    let mut results = vec![Ok(format!("workbuddy-mcp {VERSION}")), git(), worker(spec, settings)];
    if !has_bash() {
        results.push(Ok("no bash, so checks run in /bin/sh".into()));
    }
    if spec.sandbox {
        results.push(sandbox::probe().map(|()| "the sandbox".into()).map_err(|error| {
            let message = format!("the sandbox cannot be enforced: {error}");
            Code::Unavailable.error(message, "Leave the sandbox off for this runner.")
        }));
    }
    let finding = |result: Result<String>| match result {
        Ok(detail) => Finding { detail, fix: None },
        Err(error) => Finding { detail: error.message, fix: Some(error.hint.to_string()) },
    };
    results.into_iter().map(finding).collect()
}

fn git() -> Result<String> {
    first_line(Command::new("git"), &["--version"])
        .map_err(|problem| Code::Unavailable.error(format!("git {problem}"), "Install git there."))
}

fn worker(spec: &Spec, settings: &Settings) -> Result<String> {
    let worker = worker::named(&spec.worker, settings)?;
    let (program, profile) = (worker.locate(settings)?, worker.profile());
    // An agent of the user's own need not have `--version`.
    if settings.agents.contains_key(&spec.worker) {
        return Ok(program.path.display().to_string());
    }
    match first_line(program.command(), &["--version"]) {
        Ok(version) => Ok(format!("{} {version}", profile.command)),
        Err(problem) => {
            let message = format!("{} was found, but it {problem}", program.path.display());
            Err(Code::Unavailable.error(message, profile.how_to_install))
        }
    }
}
