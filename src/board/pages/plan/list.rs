//! All plans and judgements, newest first.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section,
            parts::{badge, empty, project, row},
            plain,
        },
        visit::Visit,
        words::Label,
    },
    domain::plan::Readiness,
    error::Result,
    id::PlanId,
    service::{
        Listed,
        view::{PlanSummary, RunStatus},
    },
    text::language::Language,
};

const PAGE: usize = 30;

pub fn plans(visit: &Visit) -> Result<Page> {
    let (lang, before) = (visit.lang, visit.parsed("before")?.map(PlanId));
    let mut plans = visit.service().list_plans_and_runs(before, PAGE as u32 + 1)?;
    let next = plans.get(PAGE).map(|beyond| id_of(beyond).0 + 1);
    plans.truncate(PAGE);
    let title = lang.pick("Plans", "计划");
    let body = html! {
        header.heading {
            h1 { (title) }
            a.button.primary href="/plans/new" { (lang.pick("New plan", "新建计划")) }
        }
        div #plans data-live {
            @if plans.is_empty() && before.is_some() {
                a href="/plans" { (lang.pick("There are no older plans.", "没有更早的计划了。")) }
            } @else if plans.is_empty() {
                (empty(lang.pick("No plans yet", "还没有计划"), &html! { (lang.pick(
                    "A plan splits a request into steps, which run side by side and end as one \
                     checked branch.",
                    "计划把一个需求拆成若干步骤，并行执行，最终得到一个经过检查的分支。",
                )) }))
            } @else {
                ul.rows { @for entry in &plans { (plan_row(lang, entry)) } }
            }
            @if let Some(next) = next {
                a.more href=(Address::of("/plans").with("before", next)) {
                    (lang.pick("Older", "更早的")) " →"
                }
            }
        }
    };
    Ok(Page::new(Section::Plans, title, body))
}

fn id_of(entry: &Listed<PlanSummary, PlanId>) -> PlanId {
    match entry {
        Listed::Readable(summary) => summary.plan.id,
        Listed::Unreadable { id, .. } => *id,
    }
}

fn plan_row(lang: Language, entry: &Listed<PlanSummary, PlanId>) -> Markup {
    let (id, address) = (id_of(entry).to_string(), Address::plan(id_of(entry)));
    let PlanSummary { plan, readiness, verdict, run } = match entry {
        Listed::Readable(summary) => summary,
        Listed::Unreadable { error, .. } => {
            return row(
                &id,
                &address,
                &id,
                &plain(&error.message),
                &badge(lang, Label::UNREADABLE),
            );
        }
    };
    let state = match (verdict, run) {
        (Some(verdict), _) => badge(lang, *verdict),
        (None, Some(Ok(run))) if *readiness != Readiness::Pending => html! {
            @if run.status == RunStatus::Succeeded { (badge(lang, run.proof())) }
            (badge(lang, run.status))
        },
        (None, Some(Err(_))) => badge(lang, Label::UNREADABLE),
        _ => badge(lang, *readiness),
    };
    let details = html! {
        span { (id) }
        (project(&plan.cwd))
        @if let Some(parent) = plan.parent {
            span { (say!(lang, "judges {parent}", "对 {parent} 的评判")) }
        }
        @if let Some(Err(error)) = run { span { (plain(&error.message)) } }
        @if plan.publication.issue.is_some() { span { (plan.label()) } }
    };
    row(&id, &address, &plan.title, &details, &state)
}
