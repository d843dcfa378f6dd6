//! A plan: its run, its judgements, its text and its revisions.

mod buttons;
mod edit;
mod graph;
mod judgement;
mod list;
mod run;

pub use edit::edit_plan;
pub use list::plans;
use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section, markdown,
            parts::{self, age, badge, card, notice, outside_link, project},
            plain, printed,
        },
        visit::Visit,
        words::Tone,
    },
    domain::plan::{self, Call, Goal, Readiness, Revision},
    error::Result,
    service::view::{PlanView, RunView},
    text::{self, language::Language},
};

pub fn plan(visit: &Visit) -> Result<Page> {
    let lang = visit.lang;
    let record = visit.service().plan_record(visit.plan()?, visit.parsed("revision")?)?;
    let (view, run) = (&record.view, record.run_of_revision());
    let body = html! {
        div #plan data-live {
            (heading(lang, view, run))
            @match (run, &record.run) {
                _ if view.plan.parent.is_some() => {},
                (Some(run), _) => (run::summary(lang, run, buttons::all(visit, &record))),
                (None, Some(Err(error))) => (parts::error(lang, error)),
                (None, _) => (run::none_yet(lang, &record, buttons::all(visit, &record))),
            }
            (state_of_text(lang, view))
            @match (run, &record.run, &view.revision().draft.workplan) {
                (Some(run), ..) => (run::steps(lang, run)),
                (None, None | Some(Ok(_)), Some(workplan)) => (run::planned_steps(lang, workplan)),
                _ => {},
            }
            div #content .with-aside {
                div.stack { (judgement::judgements(lang, &record)) (text(lang, view)) }
                div.stack { (revisions(lang, view)) }
            }
        }
    };
    Ok(Page::new(Section::Plans, &view.plan.title, body))
}

fn heading(lang: Language, view: &PlanView, run: Option<&RunView>) -> Markup {
    let (plan, revision) = (&view.plan, view.revision());
    html! {
        header.title {
            h1 { (plain(&plan.title)) }
            p.details {
                span.badges {
                    @match (&revision.draft.judgement, run) {
                        (Some(judgement), _) => (badge(lang, judgement.verdict)),
                        (None, Some(run)) => (badge(lang, run.status)),
                        (None, None) => (badge(lang, revision.readiness())),
                    }
                }
                span { (plan.id) }
                (project(&plan.cwd))
                @if let Some(parent) = plan.parent {
                    a href=(Address::plan(parent)) {
                        (say!(lang, "judges {parent}", "对 {parent} 的评判"))
                    }
                }
                @if let Some(issue) = &plan.publication.issue { (outside_link(&issue.url)) }
            }
        }
    }
}

fn state_of_text(lang: Language, view: &PlanView) -> Markup {
    let revision = view.revision();
    let standing =
        plan::current(&view.revisions).map(|it| it.number).filter(|&it| it != revision.number);
    let progress =
        html! { @if let Some(progress) = revision.progress() { p { (plain(progress)) } } };
    html! {
        div #state-of-text .stack {
            @if revision.readiness() == Readiness::Pending {
                (notice(Tone::Busy, lang.pick("The model is writing", "模型正在撰写"), &progress))
            }
            @if let Some(failure) = revision.failure() { (parts::failure(lang, &failure)) }
            @if let Some(number) = standing {
                div.notice.neutral {
                    a href=(Address::plan(view.plan.id).with("revision", number)) {
                        (say!(
                            lang,
                            "Revision {number} is the one that stands.",
                            "当前有效的是第 {number} 版。",
                        ))
                    }
                }
            }
            (parts::warnings(lang, &view.warnings()))
        }
    }
}

fn text(lang: Language, view: &PlanView) -> Markup {
    let Revision { number, draft, .. } = view.revision();
    let (title, text) = if draft.markdown.is_empty() {
        (say!(lang, "Request", "请求"), &view.plan.description)
    } else {
        (say!(lang, "Revision {number}", "第 {number} 版"), &draft.markdown)
    };
    // The page has that heading already.
    let text = text.strip_prefix(&format!("# {}\n", view.plan.title)).unwrap_or(text);
    card("text", &title, &markdown(text))
}

fn revisions(lang: Language, view: &PlanView) -> Markup {
    let body = html! {
        ol.rounds {
            @for revision in view.revisions.iter().rev() {
                @let number = revision.number;
                li {
                    p.spread {
                        a href=(Address::plan(view.plan.id).with("revision", number))
                            aria-current=[(number == view.revision().number).then_some("page")] {
                            (say!(lang, "Revision {number}", "第 {number} 版"))
                        }
                        @if revision.readiness() != Readiness::Ready {
                            (badge(lang, revision.readiness()))
                        }
                    }
                    (author(lang, revision))
                }
            }
        }
    };
    card("revisions", lang.pick("Revisions", "版本"), &body)
}

fn author(lang: Language, revision: &Revision) -> Markup {
    let goal = revision.spec.as_ref().map(|spec| &spec.goal);
    let Some(job) = &revision.job else {
        return html! { p.details { span { (lang.pick("Written with no model", "未使用模型")) } } };
    };
    html! {
        p.details {
            @if let Some(spec) = &revision.spec { span { (plain(&spec.model)) } }
            (age(lang, job.created_at))
            span { (parts::cost(lang, Call::total(&revision.draft.calls).cost_usd)) }
        }
        @if let Some(Goal::Revise { instructions }) = goal {
            p.message.muted { (printed(&text::head(instructions, 600))) }
        }
    }
}
