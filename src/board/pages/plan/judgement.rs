//! What a model made of the work. It is an opinion, and is shown as one.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            markdown,
            parts::{badge, card},
            plain,
        },
        words::{Label, Tone},
    },
    domain::{
        plan::{Plan, Revision},
        workplan::Judgement,
    },
    text::language::Language,
};

/// The newest in full, and a link to each.
pub fn judgements(lang: Language, all: &[(Plan, Revision)]) -> Markup {
    let body = html! {
        @for (position, (plan, revision)) in all.iter().enumerate() {
            @let judgement = revision.draft.judgement.as_ref();
            div.entry id={ "judgement-" (plan.id) } {
                p.spread {
                    a href=(Address::plan(plan.id)) { (plain(&plan.title)) }
                    (badge(lang, judgement.map_or(revision.readiness().into(), |it| Label::from(it.verdict))))
                }
                @if let Some(judgement) = judgement.filter(|_| position == 0) { (in_full(lang, judgement)) }
            }
        }
    };
    html! { @if !all.is_empty() { (card("judgements", lang.pick("A model's judgement", "模型的评判"), &body)) } }
}

fn in_full(lang: Language, judgement: &Judgement) -> Markup {
    let outcome = |met: Option<bool>| match met {
        Some(true) => Label::new(Tone::Good, "met", "已满足"),
        Some(false) => Label::new(Tone::Bad, "not met", "未满足"),
        None => Label::new(Tone::Wary, "unclear", "不确定"),
    };
    html! {
        (markdown(&judgement.summary))
        ul.steps {
            @for result in &judgement.criteria {
                @let outcome = outcome(result.met);
                li {
                    span.dotted.(outcome.tone) { (outcome.words(lang)) }
                    span { (plain(&result.criterion)) " " span.muted { (plain(&result.evidence)) } }
                }
            }
        }
        @if !judgement.recommendations.is_empty() {
            h3 { (lang.pick("Recommendations", "建议")) }
            ul { @for advice in &judgement.recommendations { li { (plain(advice)) } } }
        }
    }
}
