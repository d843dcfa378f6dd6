//! What reviewers have found wrong.

use maud::{Markup, html};

use crate::{
    board::html::{parts::badge, plain, printed},
    domain::finding::Finding,
    text::language::Language,
};

/// With the line as its reviewer saw it, since later edits move it.
pub fn finding(lang: Language, finding: &Finding) -> Markup {
    let remark = &finding.remark;
    html! {
        div.entry data-line=[remark.line] {
            p.details {
                span.badges { strong { (finding.id) } (badge(lang, finding.status)) }
                @if let Some(place) = remark.place() { span { code { (plain(place)) } } }
            }
            @if let Some(quote) = &remark.quote { pre.quote { (plain(quote)) } }
            p.message { (printed(&remark.text)) }
            @if let Some(check) = &remark.check {
                p.muted { (lang.pick("Settled by: ", "由此命令判定：")) code { (plain(check)) } }
            }
        }
    }
}
