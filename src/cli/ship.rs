//! `ship`: from a request to a branch or a pull request. Each stage can be resumed.

use std::{
    env, process,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use serde::Serialize;
use strum::VariantNames;

use super::{
    App, NAME, checked, one_of,
    plan::{self, default_cwd, wait_for_model},
    render,
    term::{self, BOLD, NOTED},
    text_or_stdin,
    words::TerminalWords,
};
use crate::{
    domain::{
        evidence::some_of,
        plan::{Mode, current},
        run::Run,
        workplan::{JudgeVerdict, Judgement},
    },
    error::{Code, Error, Result},
    id::PlanId,
    os::stop::Stop,
    reply::{Wording, plan::markdown, run::RunReply},
    service::{
        request::{self, RunPlan},
        view::{JudgeView, PlanView, RunStatus, RunView},
    },
    text,
};

#[derive(clap::Args)]
pub struct Args {
    /// What is wanted, or - for standard input
    #[arg(required_unless_present = "resume")]
    request: Option<String>,
    /// Go on with this plan instead, from wherever it has got to
    #[arg(long, value_name = "ID", conflicts_with = "request")]
    resume: Option<String>,
    /// Run the plan and its commands without asking
    #[arg(long, short)]
    yes: bool,
    /// Push the branch and open a pull request
    #[arg(long)]
    pr: bool,
    /// The model that plans and judges: an id, provider/id or worker
    #[arg(long, value_name = "MODEL")]
    plan_model: Option<String>,
    /// How much code that model sees
    #[arg(long, value_parser = one_of::<Mode>(Mode::VARIANTS))]
    mode: Option<Mode>,
    #[command(flatten)]
    options: plan::run::Options,
}

#[derive(Serialize)]
struct ShipReply {
    plan_id: String,
    #[serde(flatten)]
    run: RunReply,
    /// The judgement's.
    verdict: Option<JudgeVerdict>,
    /// The command that goes on from here, unless all is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    resume: Option<String>,
}

struct Shipping<'a> {
    app: &'a App,
    yes: bool,
    wants_pull_request: bool,
    model: Option<String>,
    mode: Option<Mode>,
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    let Args { request: given, resume, yes, pr, plan_model, mode, options } = args;
    let shipping = Shipping { app, yes, wants_pull_request: pr, model: plan_model, mode };
    // The options are checked before there is a plan, so any id stands in for it.
    let request = options.into_request("wp-1".into())?;
    if given.is_some() {
        app.service.require_cappable(&request)?;
    }
    let description = given.clone().map(text_or_stdin).transpose()?;

    // Held until the plan has its id, so that an interruption can name it.
    let way_back = Arc::new(Mutex::new(None));
    let mut slot = way_back.lock().unwrap_or_else(PoisonError::into_inner);
    say_on_interruption(way_back.clone(), app.json)?;
    let view = match (description, resume) {
        (Some(description), _) => shipping.create(description)?,
        (None, reference) => shipping.reopen(&reference.unwrap_or_default())?,
    };
    let command = resume_command(given.as_deref(), view.plan.id);
    *slot = Some((view.plan.id, command.clone()));
    drop(slot);

    let request = RunPlan { issue_number: view.plan.id.to_string(), ..request };
    shipping.ship(view, request, &command).map_err(|error| {
        let hint = format!("{} To go on: {command}", TerminalWords.hint(&error.hint));
        error.with_hint(hint.trim_start())
    })
}

/// The jobs are not ours to stop: they go on, and a later call picks them up.
fn say_on_interruption(way_back: Arc<Mutex<Option<(PlanId, String)>>>, json: bool) -> Result<()> {
    let stop = Stop::on_signals().map_err(Error::internal)?;
    thread::spawn(move || {
        while stop.sleep(Duration::from_secs(3600)) {}
        let hint = match &*way_back.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((plan, command)) => format!(
                "Any work that has begun goes on, unless you run `plan run {plan} --cancel`. \
                 To go on: {command}"
            ),
            None => "Nothing was begun.".into(),
        };
        term::note("");
        super::report(&Code::Unavailable.error("interrupted", hint), json);
        process::exit(1);
    });
    Ok(())
}

/// This command line, with the plan in place of the `request`.
fn resume_command(request: Option<&str>, plan: PlanId) -> String {
    let mut words: Vec<String> = env::args().skip(1).collect();
    if let Some(position) = words.iter().rposition(|word| Some(word.as_str()) == request) {
        words.remove(position);
        words.retain(|word| word != "--");
        words.extend(["--resume".into(), plan.to_string()]);
    }
    let words: Vec<String> = words.iter().map(|word| text::shell::quoted(word)).collect();
    format!("{NAME} {}", words.join(" "))
}

impl Shipping<'_> {
    fn create(&self, description: String) -> Result<PlanView> {
        let (service, cwd) = (&self.app.service, default_cwd(self.app)?);
        let first_line = description.trim_start().lines().next().unwrap_or_default();
        let title = text::one_line(first_line.trim_start_matches(['#', ' ']), 200);
        if title.is_empty() {
            return Err(request::missing("REQUEST", &request::PROSE));
        }
        service.require_shippable(cwd.as_deref(), self.wants_pull_request)?;
        service.create_plan(checked(request::Create {
            title,
            detailed_description: Some(description),
            cwd,
            model: self.model.clone(),
            codebase_reasoning: self.mode,
            ..Default::default()
        })?)
    }

    /// The model is asked again if it has failed to write anything.
    fn reopen(&self, reference: &str) -> Result<PlanView> {
        let service = &self.app.service;
        let request = request::Get { issue_number: reference.into(), ..Default::default() };
        let view = service.get_plan(&checked(request)?, &mut |_| true)?;
        view.plan.require_workplan()?;
        service.require_shippable(Some(&view.plan.cwd), self.wants_pull_request)?;
        if current(&view.revisions).is_some() || view.revision().failure().is_none() {
            return Ok(view);
        }
        service.revise_plan(request::Revise {
            issue_number: view.plan.id.to_string(),
            revision_instructions: Some("There is no plan yet. Write it.".into()),
            model: self.model.clone(),
            codebase_reasoning: self.mode,
            ..Default::default()
        })
    }

    fn ship(&self, view: PlanView, request: RunPlan, resume: &str) -> Result<bool> {
        let (app, view) = (self.app, wait_for_model(self.app, view)?);
        if let (None, Some(failure)) = (current(&view.revisions), view.revision().failure()) {
            return Err(failure.to_error());
        }
        let revision = Some(self.agree_on(view, &request)?);
        let started = app.service.run_plan(RunPlan { revision, ..request }, &mut |_| true)?;
        let mut run = plan::run::follow(app, started)?;

        let mut judgement = None;
        let mut is_done = run.status == RunStatus::Succeeded && !run.is_revised;
        if is_done {
            judgement = self.judge(&run)?;
            is_done = self.accepts(judgement.as_ref());
        }
        if is_done && self.wants_pull_request {
            run = plan::run::open_pull_request(app, run.plan)?;
        }
        self.show(&run, judgement.as_ref(), (!is_done).then_some(resume));
        Ok(is_done)
    }

    /// Returns the revision that the user has said yes to, now or when its run began.
    fn agree_on(&self, mut view: PlanView, request: &RunPlan) -> Result<u32> {
        let (app, id) = (self.app, view.plan.id);
        loop {
            let revision = current(&view.revisions).map_or(0, |revision| revision.number);
            let Some(run) = app.service.preview_run(request)? else { return Ok(revision) };
            term::note(&term::inert(&markdown(&view, &TerminalWords)));
            for warning in view.warnings() {
                render::warning(&warning.message);
            }
            show_commands(&run);
            if self.wants_pull_request {
                warn_of_own_commits(&app.service.unpushed_subjects(&run.cwd)?);
            }
            if self.yes {
                return Ok(revision);
            }
            match term::ask("Run it? [y]es, [e]dit, [N]o:") {
                Some('y') => return Ok(revision),
                Some('e') => match plan::edit::edit(app, &id.to_string()) {
                    Ok(edited) => view = edited.unwrap_or(view),
                    Err(error) => render::error(&error),
                },
                _ => {
                    let hint = format!("Add --yes to agree, or change it with `plan edit {id}`.");
                    return Err(Code::InvalidState.error(format!("{id} was not run"), hint));
                }
            }
        }
    }

    /// `None` if there is none to be had. The branch stands without one.
    fn judge(&self, run: &RunView) -> Result<Option<Judgement>> {
        let service = &self.app.service;
        let (Some(base), Some(tip)) = (&run.base, &run.tip) else { return Ok(None) };
        if let Some(earlier) = service.judgement_of_commit(run.plan, tip)? {
            return Ok(Some(earlier));
        }
        let started = service.judge(request::Judge {
            issue_number: run.plan.to_string(),
            base_ref: Some(format!("{:.12}", base.as_str())),
            head_ref: Some(format!("{:.12}", tip.as_str())),
            model: self.model.clone(),
            codebase_reasoning: self.mode,
            ..Default::default()
        });
        let problem = match started {
            Ok(JudgeView::NothingChanged { .. }) => {
                let hint = format!("See what its steps said, with `plan status {}`.", run.plan);
                return Err(Code::InvalidState.error("the run has changed no file", hint));
            }
            Ok(JudgeView::Started(view)) => {
                let view = wait_for_model(self.app, *view)?;
                if let Some(judgement) = &view.revision().draft.judgement {
                    return Ok(Some(judgement.clone()));
                }
                let unread = format!("its answer is plain text; see `plan show {}`", view.plan.id);
                view.revision().failure().map_or(unread, |failure| failure.message)
            }
            Err(error) => error.message,
        };
        render::warning(&format!("the model gave no verdict: {problem}"));
        Ok(None)
    }

    /// `--yes` was given before there was a verdict, so only a person can go against one.
    fn accepts(&self, judgement: Option<&Judgement>) -> bool {
        match judgement {
            Some(judgement) if judgement.verdict == JudgeVerdict::Approved => return true,
            _ if !self.wants_pull_request => return judgement.is_none(),
            _ if self.yes || !term::is_interactive() => return false,
            Some(Judgement { verdict, summary, .. }) => {
                term::note(&term::inert(&format!("{verdict}: {summary}")));
            }
            None => {}
        }
        term::confirm("Open the pull request all the same?")
    }

    fn show(&self, run: &RunView, judgement: Option<&Judgement>, resume: Option<&str>) {
        let reply = ShipReply {
            plan_id: run.plan.to_string(),
            run: RunReply::new(run, &TerminalWords),
            verdict: judgement.map(|judgement| judgement.verdict),
            resume: resume.map(String::from),
        };
        self.app.output(&reply, || {
            render::run_without_next(run);
            if let Some(judgement) = judgement {
                render::judgement(judgement);
            }
            let plan = run.plan;
            let advise = |advice: &str| term::field("next", term::PLAIN, advice);
            match (judgement, resume) {
                (_, None) => render::next(&run.next.clone().after_judgement()),
                _ if run.status != RunStatus::Succeeded || run.is_revised => {
                    render::next_before_resuming(&run.next);
                }
                (Some(_), Some(_)) if !self.wants_pull_request => advise(&format!(
                    "Add a step with `plan edit {plan}` and resume, or go against the verdict and \
                     merge the branch."
                )),
                (Some(_), Some(_)) => advise(&format!(
                    "Nothing is pushed. Add a step with `plan edit {plan}` and resume, or go \
                     against the verdict with `plan run {plan} --pr`."
                )),
                (None, Some(_)) => advise(&format!(
                    "Nothing is pushed. Resume to ask for a verdict again, or do without one with \
                     `plan run {plan} --pr`."
                )),
            }
            if let Some(command) = resume {
                term::field("resume", NOTED, command);
            }
        });
    }
}

/// All that will run with the user's permissions, apart from the worker itself.
fn show_commands(run: &Run) {
    let groups = [
        ("To prepare each worktree:", Vec::from_iter(run.setup.clone())),
        ("To check the steps:", run.workplan.checks()),
        ("To check the finished branch as well:", run.template.checks.clone()),
    ];
    term::note(&term::paint(BOLD, "These shell commands will run."));
    for (title, commands) in groups.iter().filter(|(_, commands)| !commands.is_empty()) {
        term::note(title);
        for command in commands {
            term::note(&term::paint(NOTED, format!("  {}", command.replace('\n', "\n  "))));
        }
    }
    if run.template.checks.is_empty() {
        render::warning(
            "the project has no checks of its own, so only the steps' will run. Give --check, or \
             run `init`.",
        );
    }
}

fn warn_of_own_commits(subjects: &[String]) {
    if !subjects.is_empty() {
        let subjects = some_of(subjects);
        render::warning(&format!("these commits of yours will be pushed too: {subjects}"));
    }
}
