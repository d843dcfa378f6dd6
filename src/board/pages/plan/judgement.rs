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
    domain::workplan::Judgement,
    service::view::PlanRecord,
    text::language::Language,
};

/// A link to each, and the newest in full unless it is of other work.
pub fn judgements(lang: Language, record: &PlanRecord) -> Markup {
    let body = html! {
        @for (position, (plan, revision)) in record.judgements.iter().enumerate() {
            @let judgement = revision.draft.judgement.as_ref();
            @let state = judgement.map_or(
                revision.readiness().into(),
                |it| Label::from(it.verdict),
            );
            @let is_of_other_work = record.is_of_other_work(revision);
            div.entry id={ "judgement-" (plan.id) } {
                p.spread {
                    a href=(Address::plan(plan.id)) { (plain(&plan.title)) }
                    @if is_of_other_work { span.muted { (state.words(lang)) } }
                    @else { (badge(lang, state)) }
                }
                @if is_of_other_work {
                    p.muted {
                        (lang.pick(
                            "It is not of the branch as it now is.",
                            "它评判的不是当前的分支。",
                        ))
                    }
                } @else if let Some(judgement) = judgement && position == 0 {
                    (in_full(lang, judgement))
                }
            }
        }
    };
    let title = lang.pick("A model's judgement", "模型的评判");
    html! { @if !record.judgements.is_empty() { (card("judgements", title, &body)) } }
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
                    span { (plain(&result.criterion)) br; span.muted { (plain(&result.evidence)) } }
                }
            }
        }
        @if !judgement.recommendations.is_empty() {
            h3 { (lang.pick("Recommendations", "建议")) }
            ul { @for advice in &judgement.recommendations { li { (plain(advice)) } } }
        }
    }
}
