//! The task tools, for people. Arguments go through the same checks as a host's.

use std::time::Duration;

use clap::builder::PossibleValue;
use strum::VariantNames;

use super::{
    App, checked, inspect, one_of, render, review, start, term, text_or_stdin, words::TerminalWords,
};
use crate::{
    domain::{delivery::DeliveryAction, proof::Proof, steering::Steering},
    error::{Error, Result},
    os::stop::Stop,
    reply::task::{RecordReply, SteerReply},
    service::{
        request::{self, Scope},
        view::TaskView,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a task in this directory, with live progress
    #[command(override_usage = "workbuddy-mcp run <PROMPT> --criteria <TEXT>... [OPTIONS]")]
    Run(Box<start::RunArgs>),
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
    /// Give a running task's worker a message
    Steer {
        id: String,
        /// The message, or - for standard input
        message: String,
    },
    /// Show a task's diff
    Diff {
        id: String,
        /// Only this file or folder
        path: Option<String>,
        /// All rounds together
        #[arg(long)]
        total: bool,
        /// All that `apply` would write, with what the checks wrote
        #[arg(long, conflicts_with = "total")]
        delivery: bool,
        /// Only what has changed since the last review
        #[arg(long, conflicts_with_all = ["total", "delivery"])]
        since_review: bool,
    },
    /// Show which tests a task fixed, broke or silenced
    Tests { id: String },
    /// Run a task's checks again, with no worker
    Check {
        id: String,
        /// A further shell command, which joins the task's checks; may be repeated
        #[arg(long = "check", value_name = "CMD")]
        checks: Vec<String>,
    },
    /// Approve a task, or request changes
    Review(review::Args),
    /// Send a task back to its worker
    Continue(start::ContinueArgs),
    /// Stop a task and all its processes
    Cancel { id: String },
    /// Apply or discard a worktree, revert a task, undo any of these, or put the work on a branch
    Deliver {
        id: String,
        #[arg(value_parser = one_of::<DeliveryAction>(delivery_actions()))]
        action: DeliveryAction,
    },
}

pub fn run(app: &App, command: Command) -> Result<bool> {
    let service = &app.service;
    match command {
        Command::Run(args) => return start::run(app, *args),
        Command::Continue(args) => return start::continue_task(app, args),
        Command::Check { id, checks } => return check(app, id, checks),
        Command::Steer { id, message } => steer(app, id, message)?,
        Command::Tests { id } => inspect::tests(app, id)?,
        Command::List { status, here, before } => inspect::list(app, status, here, before)?,
        Command::Show { id } => show(app, service.task(&id)?, |view| {
            render::heading(&view.task);
            render::outcome(view);
        })?,
        Command::Logs { id, follow, raw } => inspect::logs(app, &id, follow, raw)?,
        Command::Diff { id, path, total, delivery, since_review } => {
            let scope = match (total, delivery, since_review) {
                (true, _, _) => Scope::Total,
                (_, true, _) => Scope::Delivery,
                (_, _, true) => Scope::SinceReview,
                _ => Scope::Round,
            };
            inspect::diff(app, id, path, scope)?;
        }
        Command::Review(args) => show(app, service.review(args.into_request()?)?, render::outcome)?,
        Command::Cancel { id } => {
            let request = request::Cancel { task_id: id };
            show(app, service.cancel(checked(request)?)?, render::outcome)?;
        }
        Command::Deliver { id, action } => deliver(app, id, action)?,
    }
    Ok(true)
}

fn delivery_actions() -> impl Iterator<Item = PossibleValue> {
    DeliveryAction::VARIANTS.iter().map(|&name| match name {
        "pull_request" => PossibleValue::new("pull-request").alias(name),
        _ => PossibleValue::new(name),
    })
}

/// The whole record under `--json`, and otherwise what `as_text` makes of the task.
pub fn show(app: &App, view: TaskView, as_text: impl FnOnce(&TaskView)) -> Result<()> {
    if app.json {
        term::print_json(&RecordReply::new(&app.service.record(view)?, &TerminalWords));
    } else {
        as_text(&view);
    }
    Ok(())
}

fn steer(app: &App, id: String, message: String) -> Result<()> {
    let request = request::Steer { task_id: id, message: text_or_stdin(message)? };
    let sent = app.service.steer(checked(request)?)?;
    app.output(&SteerReply::new(&sent, &TerminalWords), || {
        let when = match sent.delivery {
            Steering::Live => "with the model's next call",
            _ => "when its turn ends, before the checks run",
        };
        term::field("sent", term::GOOD, &format!("the worker gets it {when}"));
        render::next(&sent.view.next);
    });
    Ok(())
}

/// True if the checks do not count against the work.
fn check(app: &App, id: String, checks: Vec<String>) -> Result<bool> {
    let stop = Stop::on_signals().map_err(Error::internal)?;
    let request =
        request::Check { task_id: id.clone(), checks: Some(checks), wait_seconds: Some(0) };
    let mut view = app.service.check(checked(request)?, &mut |_| true)?;
    let spinner = term::spinner();
    spinner.set_message("The checks are running.");
    while view.task.check_under_way().is_some() {
        if stop.is_requested() {
            app.service.cancel(request::Cancel { task_id: id.clone() })?;
        }
        view = app.service.wait_for_task(&id, Duration::from_secs(1), &mut |_| true)?;
    }
    drop(spinner);
    if let Some(error) = view.check_error() {
        return Err(error);
    }
    let is_clear = view.task.failed_checks().is_empty() && view.task.proof() != Proof::Failed;
    show(app, view, render::outcome)?;
    Ok(is_clear)
}

fn deliver(app: &App, id: String, action: DeliveryAction) -> Result<()> {
    let request = checked(request::Deliver { task_id: id, action })?;
    show(app, app.service.deliver(request, Duration::MAX)?, |view| {
        let done = match action {
            DeliveryAction::Discard => "the worktree is set aside, until `gc` removes it".into(),
            _ if action.is_to_branch() => "done; your checkout is as it was".into(),
            _ => format!("done in {}", view.task.cwd.display()),
        };
        let label = if action.is_to_branch() { "commit".into() } else { action.to_string() };
        term::field(&label, term::GOOD, &done);
        render::delivery(view);
        render::left_on_runner(&view.task);
        if !matches!(action, DeliveryAction::Discard | DeliveryAction::Revert) {
            render::next(&view.next);
        }
    })
}
