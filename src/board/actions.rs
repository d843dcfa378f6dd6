//! What each form does: parse it, call the service, and say where to go.

use std::{path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{address::Address, diff::ids, visit::Visit};
use crate::{
    config,
    error::{Code, Error, Result},
    service::{
        LARGEST_PLAN,
        request::Request,
        view::{JudgeView, Shown},
    },
};

/// The page shows a delivery that takes longer as under way.
const FOR_A_DELIVERY: Duration = Duration::from_secs(240);

pub enum Done {
    Stay,
    GoTo(Address),
    /// What the form said is recorded, but what was to follow has failed.
    InPart(Error),
}

/// The request that a form makes, with the fields that are not the reader's to choose.
fn request_of<R: Request>(mut form: Value, fixed: Value) -> Result<R> {
    for (name, value) in fixed.as_object().into_iter().flatten() {
        form[name] = value.clone();
    }
    R::parse(form)
}

fn of_task<R: Request>(visit: &Visit, form: Value) -> Result<R> {
    request_of(form, json!({"taskId": visit.id}))
}

fn of_plan<R: Request>(visit: &Visit, form: Value) -> Result<R> {
    request_of(form, json!({"issue_number": visit.plan()?.to_string()}))
}

/// Takes a field that is no argument of the request out of its form.
fn take(form: &mut Value, name: &str) -> Value {
    form.as_object_mut().and_then(|fields| fields.remove(name)).unwrap_or_default()
}

/// People write `~` for their home.
fn with_full_cwd(mut form: Value) -> Value {
    if let Some(cwd) = form["cwd"].as_str() {
        form["cwd"] = config::expand(cwd.trim_start()).to_string_lossy().into();
    }
    form
}

/// It is detached, so that closing the board does not stop it.
pub fn start(visit: &Visit, form: Value) -> Result<Done> {
    let view = visit.service().start(request_of(with_full_cwd(form), json!({"detach": true}))?)?;
    Ok(Done::GoTo(Address::task(view.task.job.id)))
}

pub fn continue_task(visit: &Visit, form: Value) -> Result<Done> {
    let request = request_of(form, json!({"taskId": visit.id, "detach": true}))?;
    Ok(Done::GoTo(Address::task(visit.service().continue_task(request)?.task.job.id)))
}

/// A verdict of `continue` requests changes, and sends them to the worker at once.
pub fn review(visit: &Visit, mut form: Value) -> Result<Done> {
    let shown = Shown {
        files: ids::read_snapshot(take(&mut form, "shown").as_str().unwrap_or_default())?,
        entries: take(&mut form, "entries").as_str().and_then(|it| it.parse().ok()).unwrap_or(0),
    };
    let next_round = json!({"maxReviewRounds": take(&mut form, "maxReviewRounds")});
    let continues = form["verdict"] == "continue";
    if continues {
        form["verdict"] = "request_changes".into();
    }
    if form["evidence"].as_array().is_none_or(Vec::is_empty) {
        form["evidence"] = visit.lang.pick("Reviewed on the board.", "已在看板上评审。").into();
    }
    let view = visit.service().review_as_shown(of_task(visit, form)?, &shown)?;
    if !continues {
        return Ok(Done::GoTo(Address::task(view.task.job.id)));
    }
    continue_task(visit, next_round).or_else(|error| {
        let lead = visit.lang.pick(
            "Your review is recorded, but the worker was not started: ",
            "评审已记录，但未能启动执行者：",
        );
        Ok(Done::InPart(error.code.error(format!("{lead}{}", error.message), error.hint)))
    })
}

pub fn steer(visit: &Visit, form: Value) -> Result<Done> {
    visit.service().steer(of_task(visit, form)?).map(|_| Done::Stay)
}

pub fn cancel(visit: &Visit, form: Value) -> Result<Done> {
    visit.service().cancel(of_task(visit, form)?).map(|_| Done::Stay)
}

/// To cancel a task that has ended is to take it off the inbox.
pub fn dismiss(visit: &Visit, form: Value) -> Result<Done> {
    cancel(visit, form).map(|_| Done::GoTo(Address::of("/")))
}

pub fn check(visit: &Visit, form: Value) -> Result<Done> {
    let request = request_of(form, json!({"taskId": visit.id, "waitSeconds": 0}))?;
    visit.service().check(request, &mut |_| true).map(|_| Done::Stay)
}

pub fn deliver(visit: &Visit, form: Value) -> Result<Done> {
    visit.service().deliver(of_task(visit, form)?, FOR_A_DELIVERY).map(|_| Done::Stay)
}

pub fn create_plan(visit: &Visit, form: Value) -> Result<Done> {
    let view = visit.service().create_plan(Request::parse(with_full_cwd(form))?)?;
    Ok(Done::GoTo(Address::plan(view.plan.id)))
}

pub fn revise_plan(visit: &Visit, form: Value) -> Result<Done> {
    let view = visit.service().revise_plan(of_plan(visit, form)?)?;
    Ok(Done::GoTo(Address::plan(view.plan.id)))
}

pub fn save_plan(visit: &Visit, form: Value) -> Result<Done> {
    #[derive(Deserialize)]
    struct Edit {
        revision: String,
        /// A later revision, which the reader has chosen to save over.
        replaces: Option<String>,
        text: String,
    }
    let unfit = || {
        let message = format!("a plan is a text of up to {} MiB", LARGEST_PLAN >> 20);
        Error::invalid(message, "Shorten it.")
    };
    let edit: Edit = serde_json::from_value(form).map_err(|_| unfit())?;
    let revision = edit.replaces.unwrap_or(edit.revision).parse().map_err(|_| unfit())?;
    if edit.text.len() as u64 > LARGEST_PLAN {
        return Err(unfit());
    }
    let plan = visit.plan()?;
    match visit.service().save_plan_text(plan, revision, &edit.text, Path::new(&plan.to_string())) {
        Ok(Some(_)) => Ok(Done::GoTo(Address::plan(plan))),
        Ok(None) => Err(Error::invalid(
            "no revision was made, since the plan itself is the same",
            "Comments and spacing are not kept. Put a note in the details or in a step.",
        )),
        Err(error) if error.code == Code::Conflict => Err(error.with_hint(
            visit.lang.pick("Reload the page. Your draft is kept.", "请刷新页面，草稿仍然保留。"),
        )),
        Err(error) => Err(error),
    }
}

pub fn run_plan(visit: &Visit, form: Value) -> Result<Done> {
    visit.service().run_plan(of_plan(visit, form)?, &mut |_| true).map(|_| Done::Stay)
}

pub fn judge(visit: &Visit, form: Value) -> Result<Done> {
    match visit.service().judge(of_plan(visit, form)?)? {
        JudgeView::Started(_) => Ok(Done::Stay),
        JudgeView::NothingChanged { message, .. } => {
            Err(Code::InvalidState.error(message, "There is nothing to judge."))
        }
    }
}
