//! The task tools, for people. Arguments go through the same checks as a host's.

use std::io::{self, IsTerminal};

use serde_json::{Value, json};

use super::{App, follow::Follower, render, term};
use crate::{
    api::params::Request,
    domain::task::Task,
    error::{Error, Result},
    os::stop::Stop,
    service::StatusReply,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a task in this directory, with live progress
    #[command(override_usage = "workbuddy-mcp run <PROMPT> --criteria <TEXT>... [OPTIONS]")]
    Run(Box<RunArgs>),
    /// List tasks, newest first
    List {
        /// Only those with this status
        #[arg(long)]
        status: Option<String>,
        /// Only those in this directory
        #[arg(long)]
        here: bool,
        /// Go on from the end of an earlier page
        #[arg(long, value_name = "ID")]
        before: Option<String>,
    },
    /// Show a task and what came of it
    Show { id: String },
    /// Show a task's tool calls and checks
    Logs {
        id: String,
        /// Follow it until it ends
        #[arg(short, long)]
        follow: bool,
        /// Show the worker's own output instead
        #[arg(long)]
        raw: bool,
    },
    /// Show a task's diff
    Diff {
        id: String,
        /// Only this file or folder
        path: Option<String>,
        /// All rounds together
        #[arg(long)]
        total: bool,
    },
    /// Approve a task, or request changes
    Review {
        id: String,
        #[arg(value_parser = ["approve", "request-changes"])]
        verdict: String,
        /// What you checked; may be repeated
        #[arg(long, short, required = true, value_name = "TEXT", allow_hyphen_values = true)]
        evidence: Vec<String>,
        /// What has to change
        #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
        feedback: Option<String>,
        /// Approve in spite of failed checks, for this reason
        #[arg(long = "override", value_name = "REASON")]
        reason: Option<String>,
    },
    /// Send a task back to its worker
    Continue {
        id: String,
        /// Further instructions, or - for standard input
        prompt: Option<String>,
        /// Start a new session with the whole brief
        #[arg(long)]
        fresh_session: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Stop a task and all its processes
    Cancel { id: String },
    /// Apply or discard a worktree, or revert a task
    Deliver {
        id: String,
        #[arg(value_parser = ["apply", "discard", "revert"])]
        action: String,
    },
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// The plan or request, or - for standard input
    prompt: String,
    /// What has to be true when the work is done
    #[arg(long, required = true, num_args = 1.., value_name = "TEXT")]
    criteria: Vec<String>,
    /// A shell command that has to exit 0 afterwards; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A gitignore-style pattern that must not change; may be repeated
    #[arg(long, value_name = "PATTERN")]
    protect: Vec<String>,
    /// Work in a git worktree instead of in place
    #[arg(long)]
    worktree: bool,
    /// A shell command that prepares the worktree
    #[arg(long, value_name = "CMD", requires = "worktree")]
    setup: Option<String>,
    /// Confine writes to the directory
    #[arg(long)]
    sandbox: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, help = "The worker CLI", value_parser = crate::worker::NAMES.to_vec())]
    worker: Option<String>,
    /// The worker's model
    #[arg(long)]
    model: Option<String>,
    /// Time allowed for each run of the worker
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Turns allowed for each run of the worker
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Wait for a busy directory
    #[arg(long)]
    queue: bool,
    /// Print the task's id and leave it running
    #[arg(long)]
    detach: bool,
}

pub fn run(app: &App, command: Command) -> Result<bool> {
    let service = &app.service;
    let show = |task: Task| {
        service.task_json(&task).map(|reply| app.output(&reply, || render::outcome(&task)))
    };
    match command {
        Command::Run(run) => {
            let arguments = json!({
                "prompt": super::text_or_stdin(run.prompt)?,
                "cwd": super::here()?.to_string_lossy(),
                "acceptanceCriteria": run.criteria,
                "checks": run.checks,
                "protectedPaths": run.protect,
                "isolation": run.worktree.then_some("worktree"),
                "setup": run.setup,
                "sandbox": run.sandbox,
            });
            return run
                .options
                .launch(app, arguments, |arguments| service.start(Request::parse(arguments)?));
        }
        Command::Continue { id, prompt, fresh_session, options } => {
            let arguments = json!({"taskId": id, "prompt": prompt.map(super::text_or_stdin).transpose()?, "freshSession": fresh_session});
            return options.launch(app, arguments, |arguments| {
                service.continue_task(Request::parse(arguments)?)
            });
        }
        Command::List { status, here, before } => list(app, status, here, before)?,
        Command::Show { id } => {
            let task = service.find_task(&id)?;
            if !app.json {
                render::heading(&task);
            }
            show(task)?;
        }
        Command::Logs { id, follow, raw } => logs(app, &id, follow, raw)?,
        Command::Diff { id, path, total } => {
            let patch = service.inspect_whole(Request::parse(json!({"taskId": id, "view": "diff", "path": path, "scope": total.then_some("total")}))?)?;
            // A pipe gets the exact bytes, for `git apply`. A patch never holds an escape character.
            app.output(&json!({"text": patch}), || {
                if io::stdout().is_terminal() {
                    render::diff(&patch)
                } else {
                    term::print_exactly(&patch)
                }
            });
        }
        Command::Review { id, verdict, evidence, feedback, reason } => {
            let arguments = json!({"taskId": id, "verdict": verdict.replace('-', "_"), "evidence": evidence, "feedback": feedback, "override": reason});
            show(service.review(Request::parse(arguments)?)?)?;
        }
        Command::Cancel { id } => show(service.cancel(Request::parse(json!({"taskId": id}))?)?)?,
        Command::Deliver { id, action } => {
            let task = service.deliver(Request::parse(json!({"taskId": id, "action": action}))?)?;
            app.output(&service.task_json(&task)?, || {
                term::field(
                    &action,
                    term::GOOD,
                    &match action.as_str() {
                        "discard" => "the worktree is removed".into(),
                        _ => format!("done in {}", task.cwd.display()),
                    },
                )
            });
        }
    }
    Ok(true)
}

impl Options {
    /// Starts a task and follows it. True only if it succeeded and nothing speaks against it.
    fn launch(
        self,
        app: &App,
        mut arguments: Value,
        start: impl FnOnce(Value) -> Result<Task>,
    ) -> Result<bool> {
        let Self { worker, model, timeout, max_turns, queue, detach } = self;
        let given = json!({"worker": worker, "model": model, "timeoutSeconds": timeout, "maxTurns": max_turns, "queue": queue, "detach": detach});
        for (name, value) in given.as_object().into_iter().flatten() {
            arguments[name] = value.clone();
        }
        let stop = Stop::on_signals().map_err(Error::internal)?;
        let task = start(arguments)?;
        if detach {
            app.output(&app.service.task_json(&task)?, || term::print(&task.job.id.to_string()));
            return Ok(true);
        }
        term::note(&format!("{}{}", term::paint(term::DIM, "task      "), task.job.id));
        let task =
            Follower { raw: false, emit: term::note, until_end: true, stop }.follow(app, task)?;
        app.output(&app.service.task_json(&task)?, || render::outcome(&task));
        Ok(task.objection().is_none())
    }
}

fn list(app: &App, status: Option<String>, here: bool, before: Option<String>) -> Result<()> {
    let cwd = here.then(super::here).transpose()?.map(|dir| dir.to_string_lossy().into_owned());
    let cursor = before.map(|id| app.service.find_task(&id)).transpose()?.map(|task| task.job.id);
    let reply = app.service.status(
        Request::parse(json!({"status": status, "cwd": cwd, "cursor": cursor}))?,
        &mut |_| true,
    )?;
    app.output(&app.service.status_json(&reply)?, || match &reply {
        StatusReply::List { tasks, more } if let Some(last) = tasks.last() => {
            render::tasks(tasks);
            if *more {
                term::note(&term::paint(
                    term::DIM,
                    format!("For older tasks, add --before {}", render::short(last.job.id)),
                ));
            }
        }
        _ => term::note("No tasks."),
    });
    Ok(())
}

fn logs(app: &App, id: &str, until_end: bool, raw: bool) -> Result<()> {
    let task = app.service.find_task(id)?;
    let whole = |view: &str| {
        app.service.inspect_whole(Request::parse(json!({"taskId": id, "view": view}))?)
    };
    if raw && !until_end && !app.json {
        return whole("log").map(|log| term::print(&term::inert(log.trim_end())));
    }
    let emit = if app.json { |_: &str| {} } else { term::print };
    let task = Follower { raw, emit, until_end, stop: Stop::default() }.follow(app, task)?;
    let (style, status) = render::status(task.job.status());
    let reply = json!({"status": status, "text": if app.json { whole(if raw { "log" } else { "trace" })? } else { String::new() }});
    app.output(&reply, || term::field("status", style, &status));
    Ok(())
}
