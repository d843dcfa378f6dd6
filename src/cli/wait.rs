//! `wait`: blocks until work has ended, and says by its exit code how that went.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{App, plan, render, term, words::TerminalWords};
use crate::{
    domain::{plan::Readiness, proof::Proof},
    error::{Code, Result},
    reply::{plan::PlanReply, run::RunReply, task::RecordReply},
    service::{
        request,
        view::{PlanView, RunStatus, RunView, TaskView},
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 only if each went well: a task whose evidence has no fault and no \
    doubt, a plan that is ready, a run that has succeeded."
)]
pub struct Args {
    /// Tasks, or plans such as wp-1. For a plan that has a run, it waits for that
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Give up after this long. The work goes on
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

enum Awaited {
    Task(Box<TaskView>),
    Plan(Box<PlanView>),
    Run(Box<RunView>),
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    let deadline = args.timeout.map(|it| Instant::now() + Duration::from_secs(it.into()));
    // All at once, so that a wrong id shows before any wait.
    let first_looks: Vec<Awaited> =
        args.ids.iter().map(|id| look(app, id, 0)).collect::<Result<_>>()?;
    let mut ended = Vec::new();
    for (id, mut awaited) in args.ids.iter().zip(first_looks) {
        while awaited.is_under_way() {
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            awaited = look(app, id, if is_late { 0 } else { 1 })?;
            if is_late && awaited.is_under_way() {
                let message = format!("{id} is still under way, and goes on");
                return Err(
                    Code::Unavailable.error(message, "Wait again, with a longer --timeout.")
                );
            }
        }
        ended.push(awaited);
    }
    let went_well = ended.iter().all(Awaited::went_well);
    if app.json {
        let mut replies: Vec<Value> =
            ended.into_iter().map(|it| it.reply(app)).collect::<Result<_>>()?;
        term::print_json(&if replies.len() == 1 { replies.remove(0) } else { replies.into() });
    } else {
        for (id, awaited) in args.ids.iter().zip(&ended) {
            awaited.show(id);
        }
    }
    Ok(went_well)
}

fn look(app: &App, id: &str, seconds: u32) -> Result<Awaited> {
    let (service, wait_seconds) = (&app.service, Some(seconds));
    let is_plan = id.starts_with("wp-") || id.starts_with('#') || id.contains("://");
    if !is_plan {
        let patience = Duration::from_secs(seconds.into());
        return Ok(Awaited::Task(Box::new(service.wait_for_task(id, patience, &mut |_| true)?)));
    }
    let view = service.plan(id)?;
    if view.revision().readiness() == Readiness::Pending {
        let request = request::Get { issue_number: id.into(), wait_seconds, ..Default::default() };
        return Ok(Awaited::Plan(Box::new(service.get_plan(&request, &mut |_| true)?)));
    }
    match service.run_view(view.plan.id) {
        Ok(run) if is_busy(&run) && seconds > 0 => {
            Ok(Awaited::Run(Box::new(plan::run::watch(app, run.plan)?)))
        }
        Ok(run) if is_busy(&run) || !run.is_revised => Ok(Awaited::Run(Box::new(run))),
        Err(error) if error.code != Code::NotFound => Err(error),
        _ => Ok(Awaited::Plan(Box::new(view))),
    }
}

fn is_busy(run: &RunView) -> bool {
    run.status.is_under_way() || run.is_opening_pull_request
}

impl Awaited {
    fn is_under_way(&self) -> bool {
        match self {
            Self::Task(view) => {
                !view.task.job.has_ended() || view.task.active_job() != view.task.job.id
            }
            Self::Plan(view) => view.revision().readiness() == Readiness::Pending,
            Self::Run(run) => is_busy(run),
        }
    }

    fn went_well(&self) -> bool {
        match self {
            Self::Task(view) => view.is_sound(),
            Self::Plan(view) => view.revision().readiness() == Readiness::Ready,
            Self::Run(run) => {
                run.status == RunStatus::Succeeded
                    && run.moved_to.is_none()
                    && run.pull_request_error.is_none()
            }
        }
    }

    fn reply(self, app: &App) -> Result<Value> {
        let words = &TerminalWords;
        Ok(match self {
            Self::Task(view) => {
                serde_json::to_value(RecordReply::new(&app.service.record(*view)?, words))
            }
            Self::Plan(view) => serde_json::to_value(PlanReply::new(&view, words)),
            Self::Run(run) => serde_json::to_value(RunReply::new(&run, words)),
        }?)
    }

    fn show(&self, id: &str) {
        let ((style, status), proof) = match self {
            Self::Task(view) => (render::status(view.task.job.status()), view.task.proof()),
            Self::Plan(view) => (render::status(view.revision().readiness()), Proof::None),
            Self::Run(run) => (render::status(run.status), run.proof()),
        };
        let mut line = format!("{}  {}", term::inert(id), term::paint(style, status));
        if proof != Proof::None {
            let (style, proof) = render::status(proof);
            line += &format!(", proof {}", term::paint(style, proof));
        }
        if matches!(self, Self::Task(view) if view.task.has_asked_question()) {
            line += ", and asks a question";
        }
        if matches!(self, Self::Run(run) if run.moved_to.is_some()) {
            line += ", but its branch has moved since";
        }
        term::print(&line);
    }
}
