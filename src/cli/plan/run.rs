//! `plan run` and `plan status`.

use strum::VariantNames;

use crate::{
    cli::{App, checked, one_of, render, term, words::TerminalWords, worker_flags::WorkerFlags},
    domain::run::Gate,
    error::Result,
    id::PlanId,
    reply::run::RunReply,
    service::{
        request::{RunAction, RunPlan},
        view::{RunStatus, RunView, StepStatus, StepView},
    },
};

#[derive(clap::Args)]
pub struct Args {
    id: String,
    #[command(flatten)]
    options: Options,
    /// Once it has succeeded, push its branch and open a pull request
    #[arg(long, conflicts_with_all = ["cancel", "detach"])]
    pr: bool,
    /// Stop the run and its steps
    #[arg(long)]
    cancel: bool,
    /// Do not wait for it
    #[arg(long)]
    detach: bool,
}

#[derive(clap::Args)]
#[group(id = "run_options")]
pub struct Options {
    /// What passes a step
    #[arg(long, value_parser = one_of::<Gate>(Gate::VARIANTS))]
    gate: Option<Gate>,
    /// Run on this runner from config.toml, or `local`
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Steps at once [default: 4, or the runner's slots]
    #[arg(long, value_name = "N")]
    max_parallel: Option<u32>,
    /// A shell command that prepares each worktree
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// A check of the finished branch, instead of the project's; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A gitignore-style pattern that must not change; may be repeated
    #[arg(long, value_name = "PATTERN")]
    protect: Vec<String>,
    #[command(flatten)]
    worker: WorkerFlags,
    /// Confine writes to each step's worktree
    #[arg(long)]
    sandbox: bool,
    /// Do not compare the tests with the old code
    #[arg(long)]
    no_baseline: bool,
    /// Accept tests that failed before the run too
    #[arg(long)]
    allow_old_failures: bool,
}

impl Options {
    pub fn into_request(self, id: String) -> Result<RunPlan> {
        checked(RunPlan {
            issue_number: id,
            gate: self.gate,
            runner: self.runner,
            max_parallel: self.max_parallel,
            setup: self.setup,
            checks: Some(self.checks),
            protected_paths: Some(self.protect),
            worker: self.worker.worker,
            model: self.worker.model,
            timeout_seconds: self.worker.timeout,
            max_turns: self.worker.max_turns,
            max_review_rounds: self.worker.max_review_rounds,
            max_tokens: self.worker.max_tokens,
            max_cost_usd: self.worker.max_cost_usd,
            wait_for_quota: self.worker.wait_for_quota,
            sandbox: self.sandbox.then_some(true),
            baseline: self.no_baseline.then_some(false),
            allow_old_failures: self.allow_old_failures.then_some(true),
            ..Default::default()
        })
    }
}

pub fn run(app: &App, Args { id, options, pr, cancel, detach }: Args) -> Result<bool> {
    let action = Some(if cancel { RunAction::Cancel } else { RunAction::Run });
    let request = RunPlan { action, ..options.into_request(id)? };
    let mut run = app.service.run_plan(request, &mut |_| true)?;
    if cancel || detach {
        show(app, &run);
        return Ok(true);
    }
    run = follow(app, run)?;
    if pr && run.status == RunStatus::Succeeded {
        run = open_pull_request(app, run.plan)?;
    }
    show(app, &run);
    Ok(run.status == RunStatus::Succeeded)
}

pub fn status(app: &App, id: String) -> Result<bool> {
    let action = Some(RunAction::Status);
    let request = checked(RunPlan { issue_number: id, action, ..Default::default() })?;
    show(app, &app.service.run_plan(request, &mut |_| true)?);
    Ok(true)
}

pub fn show(app: &App, run: &RunView) {
    app.output(&RunReply::new(run, &TerminalWords), || render::run(run));
}

/// Waits up to a second. It only watches, so that a cancel from elsewhere is not undone.
pub fn watch(app: &App, plan: PlanId) -> Result<RunView> {
    app.service.run_plan(briefly(plan, RunAction::Status), &mut |_| true)
}

fn briefly(plan: PlanId, action: RunAction) -> RunPlan {
    let (action, wait_seconds) = (Some(action), Some(1));
    RunPlan { issue_number: plan.to_string(), action, wait_seconds, ..Default::default() }
}

/// Until the run ends, with a line for each step as it moves on.
pub fn follow(app: &App, mut run: RunView) -> Result<RunView> {
    let spinner = term::spinner();
    while run.status.is_under_way() {
        spinner.set_message(term::clip(&progress(&run), 200));
        let later = watch(app, run.plan)?;
        for step in later.steps.iter().filter(|step| is_news(step, &run)) {
            let (style, status) = render::status(step.status);
            let line = term::paint(style, format!("{status:13}")) + &term::inert(step.id.as_str());
            spinner.suspend(|| term::note(&line));
        }
        run = later;
    }
    Ok(run)
}

fn is_news(step: &StepView, earlier: &RunView) -> bool {
    let was = earlier.steps.iter().find(|other| other.id == step.id);
    !matches!(step.status, StepStatus::Pending | StepStatus::Queued)
        && was.is_none_or(|was| was.status != step.status)
}

fn progress(run: &RunView) -> String {
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Succeeded).count();
    if done == run.steps.len() {
        return "Checking the finished branch".into();
    }
    let busy = |step: &StepView| Some(format!("{}: {}", step.id, step.activity.as_ref()?));
    let live: Vec<String> = run.steps.iter().filter_map(busy).collect();
    format!("{done} of {} steps done. {}", run.steps.len(), live.join("; "))
}

pub fn open_pull_request(app: &App, plan: PlanId) -> Result<RunView> {
    let spinner = term::spinner();
    spinner.set_message("Opening the pull request");
    let mut run = app.service.run_plan(briefly(plan, RunAction::PullRequest), &mut |_| true)?;
    while run.is_opening_pull_request {
        run = watch(app, plan)?;
    }
    run.require_no_pull_request_error()?;
    Ok(run)
}
