//! The task tools, for people. Arguments go through the same checks as a host's.

use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::{
    App, checked, follow::LiveView, inspect, render, review, term, text_or_stdin,
    words::TerminalWords, worker_flags::WorkerFlags,
};
use crate::{
    domain::{delivery::DeliveryAction, proof::Proof, steering::Steering},
    error::{Error, Result},
    os::stop::Stop,
    reply::task::{RecordReply, SteerReply},
    service::{
        Source,
        request::{self, Isolation, Scope},
        view::TaskView,
    },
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
    Continue(ContinueArgs),
    /// Stop a task and all its processes
    Cancel { id: String },
    /// Apply or discard a worktree, revert a task, undo any of these, or put the work on a branch
    Deliver {
        id: String,
        #[arg(value_parser = delivery_actions())]
        action: DeliveryAction,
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
    /// Work in place, whatever .workbuddy.toml says
    #[arg(long, conflicts_with_all = ["worktree", "setup"])]
    in_place: bool,
    /// Run on this runner from config.toml, or `local`
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// A shell command that prepares the worktree
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Confine writes to the directory
    #[arg(long)]
    sandbox: bool,
    /// Do not compare the tests with the old code
    #[arg(long)]
    no_baseline: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct ContinueArgs {
    id: String,
    /// Further instructions, or - for standard input
    prompt: Option<String>,
    /// Start a new session with the whole brief
    #[arg(long)]
    fresh_session: bool,
    /// A further shell command, which joins the task's checks; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// One of the task's checks that is no longer to run; may be repeated
    #[arg(long = "drop-check", value_name = "CMD")]
    drop_checks: Vec<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    worker: WorkerFlags,
    /// Accept tests that failed before the task too
    #[arg(long)]
    allow_old_failures: bool,
    /// Wait for a busy directory
    #[arg(long)]
    queue: bool,
    /// Print the task's id and leave it running
    #[arg(long)]
    detach: bool,
}

/// Builds a request that runs a worker, from its own fields and the [`Options`] that both share.
macro_rules! with_options {
    ($options:expr, $request:ident { $($fields:tt)* }) => {
        request::$request {
            $($fields)*
            worker: $options.worker.worker,
            model: $options.worker.model,
            timeout_seconds: $options.worker.timeout,
            max_turns: $options.worker.max_turns,
            max_review_rounds: $options.worker.max_review_rounds,
            max_tokens: $options.worker.max_tokens,
            max_cost_usd: $options.worker.max_cost_usd,
            wait_for_quota: $options.worker.wait_for_quota,
            allow_old_failures: $options.allow_old_failures.then_some(true),
            queue: Some($options.queue),
            detach: Some($options.detach),
            ..Default::default()
        }
    };
}

pub fn run(app: &App, command: Command) -> Result<bool> {
    let service = &app.service;
    match command {
        Command::Run(args) => return start(app, *args),
        Command::Continue(args) => return continue_task(app, args),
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

fn delivery_actions() -> impl TypedValueParser<Value = DeliveryAction> {
    let value = |&name: &&'static str| match name {
        "pull_request" => PossibleValue::new("pull-request").alias(name),
        _ => PossibleValue::new(name),
    };
    PossibleValuesParser::new(DeliveryAction::VARIANTS.iter().map(value))
        .try_map(|name| name.replace('-', "_").parse())
}

/// The whole record under `--json`, and otherwise what `as_text` makes of the task.
fn show(app: &App, view: TaskView, as_text: impl FnOnce(&TaskView)) -> Result<()> {
    if app.json {
        term::print_json(&RecordReply::new(&app.service.record(view)?, &TerminalWords));
    } else {
        as_text(&view);
    }
    Ok(())
}

fn start(app: &App, args: RunArgs) -> Result<bool> {
    let RunArgs {
        prompt,
        criteria,
        checks,
        protect,
        worktree,
        in_place,
        runner,
        setup,
        sandbox,
        no_baseline,
        options,
    } = args;
    let isolation = worktree.then_some(Isolation::Worktree).or(in_place.then_some(Isolation::None));
    let request = checked(with_options!(
        options,
        Start {
            prompt: Some(text_or_stdin(prompt)?),
            cwd: super::here()?.to_string_lossy().into_owned().into(),
            acceptance_criteria: Some(criteria),
            checks: Some(checks),
            protected_paths: Some(protect),
            isolation,
            runner,
            setup,
            sandbox: Some(sandbox),
            baseline: no_baseline.then_some(false),
        }
    ))?;
    if request.acceptance_criteria.is_none() {
        return Err(request::missing("--criteria", &request::LINES));
    }
    launch(app, options.detach, || app.service.start(request))
}

fn continue_task(app: &App, args: ContinueArgs) -> Result<bool> {
    let ContinueArgs { id, prompt, fresh_session, checks, drop_checks, options } = args;
    let request = checked(with_options!(
        options,
        Continue {
            task_id: id,
            prompt: prompt.map(text_or_stdin).transpose()?,
            fresh_session: Some(fresh_session),
            checks: Some(checks),
            drop_checks: Some(drop_checks),
        }
    ))?;
    launch(app, options.detach, || app.service.continue_task(request))
}

/// Starts a task and follows it. True only if it can be approved with no override.
fn launch(app: &App, detach: bool, start: impl FnOnce() -> Result<TaskView>) -> Result<bool> {
    // Before the start, so that Ctrl-C at any time after it cancels the task.
    let stop = Stop::on_signals().map_err(Error::internal)?;
    let started = start()?;
    let id = started.task.job.id.to_string();
    if detach {
        show(app, started, |_| term::print(&id))?;
        return Ok(true);
    }
    term::note(&format!("{}{id}", term::paint(term::DIM, "task      ")));
    let live = LiveView { source: Source::Steps, emit: term::note, until_end: true, stop };
    let ended = live.follow(&app.service, &id)?;
    let is_acceptable = ended.task.objection().is_none();
    show(app, ended, render::outcome)?;
    Ok(is_acceptable)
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
        let wait = request::Status {
            task_id: Some(id.clone()),
            wait_seconds: Some(1),
            ..Default::default()
        };
        app.service.status(wait, &mut |_| true)?;
        view = app.service.task(&id)?;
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
