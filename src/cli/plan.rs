//! `plan`: the planning tools, for people.

use clap::builder::styling::Style;
use serde_json::json;
use strum::VariantNames;

use super::{
    App, checked, one_of, render,
    term::{self, DIM, PLAIN},
    text_or_stdin,
    words::TerminalWords,
};
use crate::{
    domain::{
        plan::{Call, Mode, Readiness},
        run::Gate,
    },
    error::Result,
    id::PlanId,
    reply::{
        plan::{JudgeReply, PlanListReply, PlanReply, StartedReply, markdown},
        run::RunReply,
    },
    service::{
        Listed,
        request::{self, RunAction},
        view::{JudgeView, PlanSummary, PlanView, RunStatus, RunView, StepStatus},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have the model write a plan for this directory
    Create {
        title: String,
        /// What is wanted, or - for standard input
        description: String,
        #[command(flatten)]
        options: Options,
    },
    /// List the latest plans and judgements
    List {
        /// How many
        #[arg(long, short = 'n', default_value = "20")]
        limit: u32,
    },
    /// Print a plan or a judgement
    Show {
        id: String,
        /// An earlier revision
        #[arg(long, value_name = "N")]
        revision: Option<u32>,
    },
    /// Have the model revise a plan
    Revise {
        id: String,
        /// What to change, or - for standard input
        instructions: String,
        #[command(flatten)]
        options: Options,
    },
    /// Have the model judge a diff against a plan
    Judge {
        id: String,
        /// Compare from this ref [default: main]
        #[arg(long, value_name = "REF")]
        base: Option<String>,
        /// Compare to this ref [default: HEAD and uncommitted work]
        #[arg(long, value_name = "REF")]
        head: Option<String>,
        /// Judge this task's diff instead
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// Judge this pull request instead
        #[arg(long, value_name = "URL")]
        pr: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Run a plan's steps onto a branch, or resume the run
    Run {
        id: String,
        /// What passes a step
        #[arg(long, value_parser = one_of::<Gate>(Gate::VARIANTS))]
        gate: Option<Gate>,
        /// Steps at once [default: 4]
        #[arg(long, value_name = "N")]
        max_parallel: Option<u32>,
        /// A shell command that prepares each worktree
        #[arg(long, value_name = "CMD")]
        setup: Option<String>,
        #[arg(long, help = "The worker CLI", value_parser = crate::worker::NAMES.to_vec())]
        worker: Option<String>,
        /// The worker's model
        #[arg(long)]
        model: Option<String>,
        /// Do not compare the tests with the old code
        #[arg(long)]
        no_baseline: bool,
        /// Accept tests that failed before the run too
        #[arg(long)]
        allow_old_failures: bool,
        /// Stop the run and its steps
        #[arg(long)]
        cancel: bool,
        /// Do not wait for it
        #[arg(long)]
        detach: bool,
    },
    /// Publish a plan on GitHub, or finish a failed attempt
    Publish { id: String },
}

#[derive(clap::Args)]
pub struct Options {
    /// How much code the model sees
    #[arg(long, value_parser = one_of::<Mode>(Mode::VARIANTS))]
    mode: Option<Mode>,
    /// An id, provider/id or worker
    #[arg(long)]
    model: Option<String>,
    /// Do not let the model search the web
    #[arg(long)]
    no_search: bool,
    /// Also publish it on GitHub
    #[arg(long)]
    publish: bool,
    /// Keep the full prompt
    #[arg(long)]
    debug: bool,
    /// Print its id and do not wait for it
    #[arg(long)]
    detach: bool,
}

/// Builds a request that calls a model, from its own fields and the [`Options`] that all share.
macro_rules! with_options {
    ($options:expr, $request:ident { $($fields:tt)* }) => {
        request::$request {
            $($fields)*
            codebase_reasoning: $options.mode,
            model: $options.model.clone(),
            disable_search_grounding: Some($options.no_search),
            publish: $options.publish.then_some(true),
            debug: Some($options.debug),
        }
    };
}

pub fn run(app: &App, command: Command) -> Result<bool> {
    let service = &app.service;
    match command {
        Command::Create { title, description, options } => {
            let has_project = service.settings.get("REPO_PATH").is_some();
            let request = with_options!(
                options,
                Create {
                    title,
                    detailed_description: text_or_stdin(description)?,
                    cwd: if has_project { None } else { Some(super::here()?) },
                }
            );
            finish(app, service.create_plan(checked(request)?)?, options.detach)
        }
        Command::Revise { id, instructions, options } => {
            let request = with_options!(
                options,
                Revise {
                    issue_number: id,
                    revision_instructions: text_or_stdin(instructions)?,
                    cwd: None,
                }
            );
            finish(app, service.revise_plan(checked(request)?)?, options.detach)
        }
        Command::Judge { id, base, head, task, pr, options } => {
            let request = with_options!(
                options,
                Judge {
                    issue_number: id,
                    base_ref: base,
                    head_ref: head,
                    task_id: task,
                    pr_url: pr,
                    subissue_to_update: None,
                    cwd: None,
                }
            );
            judge(app, checked(request)?, options.detach)
        }
        Command::Show { id, revision } => {
            let request = request::Get { issue_number: id, revision, ..Default::default() };
            Ok(show(app, &service.get_plan(&checked(request)?, &mut |_| true)?))
        }
        Command::List { limit } => list(app, limit),
        Command::Run {
            id,
            gate,
            max_parallel,
            setup,
            worker,
            model,
            no_baseline,
            allow_old_failures,
            cancel,
            detach,
        } => {
            let request = request::RunPlan {
                issue_number: id,
                action: Some(if cancel { RunAction::Cancel } else { RunAction::Run }),
                gate,
                max_parallel,
                setup,
                worker,
                model,
                baseline: no_baseline.then_some(false),
                allow_old_failures: allow_old_failures.then_some(true),
                ..Default::default()
            };
            run_plan(app, checked(request)?, cancel || detach)
        }
        Command::Publish { id } => {
            let url = service.publish_plan(&id, None)?.url();
            app.output(&json!({"issue_url": url}), || term::print(&term::inert(&url)));
            Ok(true)
        }
    }
}

fn judge(app: &App, request: request::Judge, detach: bool) -> Result<bool> {
    match app.service.judge(request)? {
        JudgeView::Started(view) => finish(app, *view, detach),
        ref unchanged @ JudgeView::NothingChanged { ref message, .. } => {
            let reply = JudgeReply::new(unchanged, &TerminalWords);
            app.output(&reply, || term::note(&term::inert(message)));
            Ok(false)
        }
    }
}

/// Waits for the model and shows what it wrote, unless told to `detach`.
fn finish(app: &App, mut view: PlanView, detach: bool) -> Result<bool> {
    let id = view.plan.id.to_string();
    if detach {
        app.output(&StartedReply::new(&view, &TerminalWords), || term::print(&id));
        return Ok(true);
    }
    let spinner = term::spinner();
    spinner.set_message(format!("The model is writing {id}. It goes on if you press Ctrl-C."));
    let wait = request::Get { issue_number: id, wait_seconds: Some(240), ..Default::default() };
    while view.revision().readiness() == Readiness::Pending {
        view = app.service.get_plan(&wait, &mut |_| true)?;
    }
    drop(spinner);
    Ok(show(app, &view))
}

/// False if the revision failed. The text goes to stdout and all else to stderr, so that it can be
/// saved with `>`.
fn show(app: &App, view: &PlanView) -> bool {
    let revision = view.revision();
    app.output(&PlanReply::new(view, &TerminalWords), || {
        term::print(&term::inert(markdown(view, &TerminalWords).trim_end()));
        let mut footer = format!("\n{}, revision {}", view.plan.id, revision.number);
        if revision.job.is_some() {
            footer += &format!(", {}", render::usage(Call::total(&revision.draft.calls).usage()));
        }
        term::note(&term::paint(DIM, footer));
        for warning in view.warnings() {
            term::note(&term::paint(term::WARY, format!("warning: {}", warning.message)));
        }
    });
    revision.readiness() != Readiness::Failed
}

fn list(app: &App, limit: u32) -> Result<bool> {
    let plans = app.service.list_plans(None, limit)?;
    app.output(&PlanListReply::new(&plans), || {
        if plans.is_empty() {
            return term::note("No plans.");
        }
        term::table(["ID", "STATUS", "ISSUE", "TITLE"], &plans.iter().map(row).collect::<Vec<_>>());
    });
    Ok(true)
}

fn row(entry: &Listed<PlanSummary, PlanId>) -> [(Style, String); 4] {
    let none = (DIM, "-".to_owned());
    match entry {
        Listed::Readable(PlanSummary { plan, readiness, verdict }) => [
            (PLAIN, plan.id.to_string()),
            verdict.map_or(render::status(readiness), render::status),
            if plan.publication.issue.is_some() { (PLAIN, plan.label()) } else { none },
            (PLAIN, plan.title.clone()),
        ],
        Listed::Unreadable { id, error } => [
            (PLAIN, id.to_string()),
            render::status("unreadable"),
            none,
            (DIM, error.message.clone()),
        ],
    }
}

fn run_plan(app: &App, request: request::RunPlan, at_once: bool) -> Result<bool> {
    // After the first call we only watch, so that a cancel from elsewhere is not undone.
    let watch = request::RunPlan {
        issue_number: request.issue_number.clone(),
        action: Some(RunAction::Status),
        wait_seconds: Some(1),
        ..Default::default()
    };
    let spinner = term::spinner();
    let mut run = app.service.run_plan(request, &mut |_| true)?;
    while !at_once && run.status.is_under_way() {
        spinner.set_message(term::clip(&progress(&run), 200));
        run = app.service.run_plan(watch.clone(), &mut |_| true)?;
    }
    drop(spinner);
    app.output(&RunReply::new(&run, &TerminalWords), || render::run(&run));
    Ok(at_once || run.status == RunStatus::Succeeded)
}

fn progress(run: &RunView) -> String {
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Succeeded).count();
    let live = run
        .steps
        .iter()
        .filter(|step| matches!(step.status, StepStatus::Queued | StepStatus::Running));
    let live: Vec<&str> = live.map(|step| step.id.as_str()).collect();
    format!("{done} of {} steps done: {}", run.steps.len(), live.join(", "))
}
