//! `plan`: the planning tools, for people.

use serde_json::{Value, json};

use super::{
    App, NAME, render,
    term::{self, BAD, DIM, NOTED, PLAIN, field},
};
use crate::{
    api::{params::Request, plan_reply::Document},
    domain::plan::{Call, Readiness},
    error::Result,
    json::{items, string},
    service::Judging,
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
        #[arg(long, value_parser = ["checks", "review"])]
        gate: Option<String>,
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
    #[arg(long, value_parser = ["full", "lsp", "file_structure", "none"])]
    mode: Option<String>,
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

impl Options {
    fn request<R: Request>(&self, mut arguments: Value) -> Result<R> {
        arguments["codebase_reasoning"] = json!(self.mode);
        arguments["model"] = json!(self.model);
        arguments["disable_search_grounding"] = self.no_search.into();
        arguments["publish"] = json!(self.publish.then_some(true));
        arguments["debug"] = self.debug.into();
        R::parse(arguments)
    }

    fn finish(&self, app: &App, mut document: Document) -> Result<bool> {
        if self.detach {
            app.output(&document.receipt(), || term::print(&document.plan.id.to_string()));
            return Ok(true);
        }
        let (id, spinner) = (document.plan.id.to_string(), term::spinner());
        spinner.set_message(format!("The model is writing {id}. It goes on if you press Ctrl-C."));
        while document.revision().readiness() == Readiness::Pending {
            document = app.service.get_plan(
                &Request::parse(json!({"issue_number": id, "wait_seconds": 240}))?,
                &mut |_| true,
            )?;
        }
        drop(spinner);
        show(app, &document)
    }
}

pub fn run(app: &App, command: Command) -> Result<bool> {
    let service = &app.service;
    match command {
        Command::Create { title, description, options } => {
            let cwd = service.settings.get("REPO_PATH").is_none().then(super::here).transpose()?;
            let arguments = json!({"title": title, "detailed_description": super::text_or_stdin(description)?, "cwd": cwd.map(|dir| dir.display().to_string())});
            options.finish(app, service.create_plan(options.request(arguments)?)?)
        }
        Command::Revise { id, instructions, options } => {
            let arguments = json!({"issue_number": id, "revision_instructions": super::text_or_stdin(instructions)?});
            options.finish(app, service.revise_plan(options.request(arguments)?)?)
        }
        Command::Judge { id, base, head, task, pr, options } => {
            let arguments = json!({"issue_number": id, "base_ref": base, "head_ref": head, "task_id": task, "pr_url": pr});
            match service.judge(options.request(arguments)?)? {
                Judging::Started(document) => options.finish(app, *document),
                nothing => {
                    app.output(&nothing.json(), || {
                        term::note(&term::inert(string(&nothing.json()["error"])))
                    });
                    Ok(false)
                }
            }
        }
        Command::Show { id, revision } => show(
            app,
            &service.get_plan(
                &Request::parse(json!({"issue_number": id, "revision": revision}))?,
                &mut |_| true,
            )?,
        ),
        Command::List { limit } => list(app, limit),
        Command::Run { id, gate, max_parallel, setup, worker, model, cancel, detach } => {
            let action = cancel.then_some("cancel");
            let arguments = json!({"issue_number": id, "gate": gate, "max_parallel": max_parallel, "setup": setup, "worker": worker, "model": model, "action": action});
            run_plan(app, arguments, cancel || detach)
        }
        Command::Publish { id } => {
            let url = service.publish_plan(&id, None)?.url();
            app.output(&json!({"issue_url": url}), || term::print(&term::inert(&url)));
            Ok(true)
        }
    }
}

/// The text goes to stdout and all else to stderr, so that it can be saved with `>`.
fn show(app: &App, document: &Document) -> Result<bool> {
    let revision = document.revision();
    app.output(&app.service.plan_json(document)?, || {
        term::print(&term::inert(document.markdown().trim_end()));
        let used = Call::total(&revision.draft.calls);
        let usage = format!(
            ", {} tokens in, {} out, {}",
            used.input_tokens,
            used.output_tokens,
            render::cost(used.cost_usd)
        );
        let usage = if revision.job.is_some() { usage.as_str() } else { "" };
        term::note(&term::paint(
            DIM,
            format!("\n{}, revision {}{usage}", document.plan.id, revision.number),
        ));
        for warning in document.warnings() {
            term::note(&term::paint(term::WARY, format!("warning: {}", warning.message)));
        }
    });
    Ok(revision.readiness() != Readiness::Failed)
}

fn list(app: &App, limit: u32) -> Result<bool> {
    app.service.recover()?;
    let plans = app.service.plans(None, limit)?;
    let documents =
        plans.iter().map(|plan| app.service.document(plan.id, None)).collect::<Result<Vec<_>>>()?;
    let entry = |document: &Document| {
        let (plan, revision) = (&document.plan, document.revision());
        let verdict = revision.draft.judgement.as_ref().map(|judgement| judgement.verdict);
        json!({"plan_id": plan.id.to_string(), "status": revision.readiness(), "verdict": verdict, "issue_url": plan.url(), "cwd": plan.cwd, "title": plan.title})
    };
    let row = |document: &Document| {
        let (plan, revision) = (&document.plan, document.revision());
        [
            (PLAIN, plan.id.to_string()),
            revision
                .draft
                .judgement
                .as_ref()
                .map_or(render::status(revision.readiness()), |judgement| {
                    render::status(judgement.verdict)
                }),
            plan.publication.issue.as_ref().map_or((DIM, "-".into()), |_| (PLAIN, plan.label())),
            (PLAIN, plan.title.clone()),
        ]
    };
    app.output(
        &json!({"plans": documents.iter().map(entry).collect::<Value>()}),
        || match documents.is_empty() {
            true => term::note("No plans."),
            false => term::table(
                ["ID", "STATUS", "ISSUE", "TITLE"],
                &documents.iter().map(row).collect::<Vec<_>>(),
            ),
        },
    );
    Ok(true)
}

fn run_plan(app: &App, mut arguments: Value, at_once: bool) -> Result<bool> {
    let spinner = term::spinner();
    let is_under_way = |status: &Value| status == "queued" || status == "running";
    let run = loop {
        let run = app.service.run_plan(Request::parse(arguments.clone())?, &mut |_| true)?;
        if at_once || !is_under_way(&run["status"]) {
            break run;
        }
        let working: Vec<&str> = items(&run["steps"])
            .filter(|step| is_under_way(&step["status"]))
            .map(|step| string(&step["id"]))
            .collect();
        let done = items(&run["steps"]).filter(|step| step["status"] == "succeeded").count();
        spinner.set_message(term::clip(
            &format!(
                "{done} of {} steps done: {}",
                items(&run["steps"]).count(),
                working.join(", ")
            ),
            200,
        ));
        // Only watching from here on, so that a cancel from elsewhere is not undone.
        arguments = json!({"issue_number": arguments["issue_number"], "wait_seconds": 1, "action": "status"});
    };
    drop(spinner);
    app.output(&run, || {
        let row = |step: &Value| {
            let task = string(&step["task_id"]).get(..8).unwrap_or("-");
            [
                render::status(string(&step["status"])),
                (PLAIN, task.into()),
                (PLAIN, string(&step["id"]).into()),
            ]
        };
        term::table(["STATUS", "TASK", "STEP"], &items(&run["steps"]).map(row).collect::<Vec<_>>());
        let (style, status) = render::status(string(&run["status"]));
        term::print("");
        field("run", style, &status);
        field("branch", NOTED, string(&run["branch"]));
        if let Some(message) = run["failure"]["message"].as_str() {
            field("failure", BAD, message);
        }
        let (id, branch) = (string(&arguments["issue_number"]), string(&run["branch"]));
        let next = match status.as_str() {
            "succeeded" => format!("{NAME} plan judge {id} --head {branch}\ngit merge {branch}"),
            "needs_review" | "failed" => {
                format!("{NAME} show TASK, to review or continue a step\n{NAME} plan run {id}")
            }
            _ => format!("{NAME} plan run {id}"),
        };
        field("next", NOTED, &next);
    });
    Ok(at_once || run["status"] == "succeeded")
}
