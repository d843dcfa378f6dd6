//! `run` and `continue`: starting a round of a worker, and following it.

use super::{
    App, checked, follow::LiveView, render, tasks::show, term, text_or_stdin,
    worker_flags::WorkerFlags,
};
use crate::{
    error::{Error, Result},
    os::stop::Stop,
    service::{
        Source,
        request::{self, Isolation},
        view::TaskView,
    },
};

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

impl RunArgs {
    fn isolation(&self) -> Option<Isolation> {
        if self.worktree {
            return Some(Isolation::Worktree);
        }
        self.in_place.then_some(Isolation::None)
    }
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
struct Options {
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

pub fn run(app: &App, args: RunArgs) -> Result<bool> {
    let (isolation, options) = (args.isolation(), args.options);
    let request = checked(with_options!(
        options,
        Start {
            prompt: Some(text_or_stdin(args.prompt)?),
            cwd: super::here()?.to_string_lossy().into_owned().into(),
            acceptance_criteria: Some(args.criteria),
            checks: Some(args.checks),
            protected_paths: Some(args.protect),
            isolation,
            runner: args.runner,
            setup: args.setup,
            sandbox: Some(args.sandbox),
            baseline: args.no_baseline.then_some(false),
        }
    ))?;
    if request.acceptance_criteria.is_none() {
        return Err(request::missing("--criteria", &request::LINES));
    }
    launch(app, options.detach, || app.service.start(request))
}

pub fn continue_task(app: &App, args: ContinueArgs) -> Result<bool> {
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
