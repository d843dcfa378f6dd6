//! `run`: a task in the current directory, followed to its end.

use std::{process::ExitCode, thread, time::Duration};

use serde_json::json;

use super::term::{self, inert};
use crate::{
    api::params::Request,
    domain::task::Task,
    error::{Error, Result},
    os::stop::Stop,
    service::Service,
};

#[derive(clap::Args)]
pub struct Args {
    /// The plan or request
    prompt: String,
    /// What has to be true when the work is done
    #[arg(long, required = true, num_args = 1.., value_name = "TEXT")]
    criteria: Vec<String>,
    /// A shell command that has to exit 0 afterwards; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A gitignore-style pattern that the worker must not change; may be repeated
    #[arg(long, value_name = "PATTERN")]
    protect: Vec<String>,
    /// The worker's model
    #[arg(long)]
    model: Option<String>,
    /// Seconds allowed for each run of the worker [default: 600]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Turns allowed for each run of the worker [default: 20]
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Print the task's id and leave it running
    #[arg(long)]
    detach: bool,
}

pub fn run(service: &Service, args: Args) -> Result<ExitCode> {
    let stop = Stop::on_signals().map_err(Error::internal)?;
    let cwd = super::here()?;
    let mut task = service.start(Request::parse(json!({
        "prompt": args.prompt,
        "cwd": cwd.to_string_lossy(),
        "acceptanceCriteria": args.criteria,
        "checks": args.checks,
        "protectedPaths": args.protect,
        "model": args.model,
        "timeoutSeconds": args.timeout,
        "maxTurns": args.max_turns,
        "detach": args.detach,
    }))?)?;
    let id = task.job.id.to_string();
    if args.detach {
        term::print(&id);
        return Ok(ExitCode::SUCCESS);
    }
    term::note(&format!("task {id}"));
    let mut shown = 0;
    while !task.job.status.has_ended() {
        thread::sleep(Duration::from_millis(100));
        task = match stop.is_requested() {
            true => service.cancel(Request::parse(json!({"taskId": id}))?)?,
            false => service.task(&id)?,
        };
        let fresh = (task.report.tool_calls - shown) as usize;
        let calls = &task.report.latest_calls;
        for call in &calls[calls.len().saturating_sub(fresh)..] {
            term::note(&inert(&format!("  {} {}", call.tool, call.summary)));
        }
        shown = task.report.tool_calls;
    }
    Ok(summarize(&task))
}

fn summarize(task: &Task) -> ExitCode {
    if let Some(result) = &task.report.result {
        term::print(&inert(result));
    }
    for check in &task.report.evidence.checks {
        term::note(&inert(&format!("check {}: {}", check.ending(), check.command)));
    }
    for warning in &task.report.warnings {
        term::note(&format!("warning: {}", inert(&warning.message)));
    }
    if let Some(failure) = &task.job.failure {
        term::note(&format!(
            "{}: {}\nhint: {}",
            failure.kind,
            inert(&failure.message),
            failure.hint
        ));
    }
    term::note(&task.job.status.to_string());
    ExitCode::from(u8::from(task.objection().is_some()))
}
