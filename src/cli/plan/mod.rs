//! `plan`: the planning tools, for people.

pub mod edit;
pub mod run;

use std::path::PathBuf;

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
    domain::plan::{Call, Mode, Readiness},
    error::Result,
    id::PlanId,
    reply::plan::{JudgeReply, PlanListReply, PlanReply, StartedReply, markdown},
    service::{
        Listed, request,
        view::{JudgeView, PlanSummary, PlanView},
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
    /// Change a plan in your editor, with no model
    Edit { id: String },
    /// Make a plan of a file, with no model
    Import(edit::ImportArgs),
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
    Run(run::Args),
    /// Show how a plan's run stands, without resuming it
    Status { id: String },
    /// Publish a plan on GitHub, or finish a failed attempt
    Publish { id: String },
}

#[derive(clap::Args)]
pub struct Options {
    /// How much code the model sees
    #[arg(long, value_parser = one_of::<Mode>(Mode::VARIANTS))]
    mode: Option<Mode>,
    /// The most tokens of code to send [env: WB_PLAN_BUDGET]
    #[arg(long, value_name = "TOKENS")]
    context_tokens: Option<u32>,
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
            context_tokens: $options.context_tokens,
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
            let request = with_options!(
                options,
                Create {
                    title,
                    detailed_description: Some(required(description, "DESCRIPTION")?),
                    plan: None,
                    cwd: default_cwd(app)?,
                }
            );
            finish(app, service.create_plan(checked(request)?)?, options.detach)
        }
        Command::Revise { id, instructions, options } => {
            let request = with_options!(
                options,
                Revise {
                    issue_number: id,
                    revision_instructions: Some(required(instructions, "INSTRUCTIONS")?),
                    plan: None,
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
        Command::Edit { id } => edit_and_outline(app, &id),
        Command::Import(args) => edit::import(app, args),
        Command::Run(args) => run::run(app, args),
        Command::Status { id } => run::status(app, id),
        Command::Publish { id } => {
            let url = service.publish_plan(&id, None)?.url();
            app.output(&json!({"issue_url": url}), || term::print(&term::inert(&url)));
            Ok(true)
        }
    }
}

/// This directory, unless the settings name a project.
pub fn default_cwd(app: &App) -> Result<Option<PathBuf>> {
    if app.service.settings.get("REPO_PATH").is_some() { Ok(None) } else { super::here().map(Some) }
}

/// A host may leave it out and give a plan instead. These commands cannot.
fn required(argument: String, name: &str) -> Result<String> {
    let text = text_or_stdin(argument)?;
    if text.trim().is_empty() { Err(request::missing(name, &request::PROSE)) } else { Ok(text) }
}

fn edit_and_outline(app: &App, id: &str) -> Result<bool> {
    let view = match edit::edit(app, id)? {
        Some(edited) => edited,
        None => {
            term::note("Nothing was changed.");
            app.service.plan(id)?
        }
    };
    app.output(&PlanReply::new(&view, &TerminalWords), || {
        edit::outline(&view);
        footer(&view);
    });
    Ok(true)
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
fn finish(app: &App, view: PlanView, detach: bool) -> Result<bool> {
    if detach {
        let id = view.plan.id.to_string();
        app.output(&StartedReply::new(&view, &TerminalWords), || term::print(&id));
        return Ok(true);
    }
    Ok(show(app, &wait_for_model(app, view)?))
}

pub fn wait_for_model(app: &App, mut view: PlanView) -> Result<PlanView> {
    let (id, spinner) = (view.plan.id.to_string(), term::spinner());
    if view.revision().readiness() == Readiness::Pending {
        spinner.set_message(format!("The model is at work on {id}. It goes on after Ctrl-C."));
    }
    let mut show_progress = |news: &str| {
        spinner.set_message(format!("{id}: {}. It goes on after Ctrl-C.", term::inert(news)));
        true
    };
    let wait =
        request::Get { issue_number: id.clone(), wait_seconds: Some(240), ..Default::default() };
    while view.revision().readiness() == Readiness::Pending {
        view = app.service.get_plan(&wait, &mut show_progress)?;
    }
    Ok(view)
}

/// False if the revision failed. The text goes to stdout and all else to stderr, so that it can be
/// saved with `>`.
fn show(app: &App, view: &PlanView) -> bool {
    app.output(&PlanReply::new(view, &TerminalWords), || {
        term::print(&term::inert(markdown(view, &TerminalWords).trim_end()));
        term::note("");
        footer(view);
    });
    view.revision().readiness() != Readiness::Failed
}

fn footer(view: &PlanView) {
    let revision = view.revision();
    let mut footer = format!("{}, revision {}", view.plan.id, revision.number);
    if revision.job.is_some() {
        footer += &format!(", {}", render::usage(Call::total(&revision.draft.calls).usage()));
    }
    if view.plan.publication.issue.is_some() {
        footer += &format!(", {}", term::inert(&view.plan.url()));
    }
    term::note(&term::paint(DIM, footer));
    for warning in view.warnings() {
        render::warning(&warning.message);
    }
}

fn list(app: &App, limit: u32) -> Result<bool> {
    let plans = app.service.list_plans_and_runs(None, limit)?;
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
        Listed::Readable(summary @ PlanSummary { plan, readiness, verdict, .. }) => [
            (PLAIN, plan.id.to_string()),
            match (verdict, summary.run_status()) {
                (Some(verdict), _) => render::status(verdict),
                (None, Some(run)) if *readiness != Readiness::Pending => render::status(run),
                _ => render::status(readiness),
            },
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
