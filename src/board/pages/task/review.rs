//! The form that ends a review, and the boxes that its comments are written in.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        diff::ids,
        html::{
            controls::{self, field, hidden},
            parts::badge,
            plain,
        },
        words::Label,
    },
    domain::finding::Finding,
    service::view::ChainView,
    text::{self, language::Language},
};

pub fn button(lang: Language) -> Markup {
    html! {
        button.primary type="button" data-opens="review" data-keys="r" aria-haspopup="dialog" {
            (lang.pick("Finish the review", "完成评审")) span #comment-count .count hidden {}
        }
    }
}

pub fn dialog(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let fields = html! {
        (hidden("shown", ids::write_snapshot(chain.files())))
        (reminder(lang, chain))
        (field("feedback", lang.pick("Summary", "总结")).prose(3))
        div #comment-list hidden {
            span.label { (lang.pick("Your comments", "你的评论")) }
            ul.comments {}
            small { (lang.pick(
                "Each becomes a finding, which is tracked until it is fixed. If you approve, it is recorded as accepted.",
                "每条都会成为一个问题项，跟踪到修复为止。如果批准，则记为已接受。",
            )) }
        }
        @if !task.findings.is_empty() {
            fieldset {
                legend.label { (lang.pick("Earlier findings", "之前的问题项")) }
                @for finding in &task.findings { (ruling(lang, finding)) }
            }
        }
        details open[task.objection().is_some()] {
            summary { (lang.pick("For the record", "留档说明")) }
            (field("evidence", lang.pick("What you checked yourself", "你亲自核对了什么")).lines(1))
            (field("override", lang.pick("A reason to approve in spite of the evidence", "不顾证据仍要批准的理由")).line())
        }
    };
    let form =
        controls::form(&Address::task(task.job.id).join("review"), &fields, &verdicts(lang, chain));
    html! {
        (controls::dialog(lang, "review", lang.pick("Finish the review", "完成评审"), &form))
        (templates(lang))
    }
}

/// The evidence has scrolled out of sight by the time that one decides.
fn reminder(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let doubts = task.doubt_kinds().into_iter().map(Label::from);
    let warnings = task.warnings().into_iter().map(|warning| Label::from(warning.kind));
    html! {
        p.details {
            (badge(lang, chain.proof()))
            @for label in doubts.chain(warnings) { span.dotted.wary { (label.words(lang)) } }
        }
    }
}

fn verdicts(lang: Language, chain: &ChainView) -> Markup {
    let is_sound = chain.record.view.is_sound() && chain.unchecked.is_empty();
    html! {
        // It is first, and so the one that Enter would press. A verdict takes a click of its own.
        button type="submit" disabled hidden {}
        button name="verdict" value="request_changes" { (lang.pick("Only request changes", "仅要求修改")) }
        @if let Some(rounds) = chain.rounds_to_allow() {
            button name="verdict" value="continue" data-also={ "maxReviewRounds=" (rounds) } {
                (lang.pick("Request changes and allow another round", "要求修改并增加一轮"))
            }
        } @else if chain.task().has_rounds_left() {
            button.primary[!is_sound] name="verdict" value="continue" { (lang.pick("Request changes and continue", "要求修改并继续")) }
        }
        button.approve[is_sound] name="verdict" value="approve" { (lang.pick("Approve", "批准")) }
    }
}

fn ruling(lang: Language, finding: &Finding) -> Markup {
    let id = finding.id;
    let (name, words) = if finding.is_open() {
        ("resolve", say!(lang, "{id} is fixed", "{id} 已修复"))
    } else {
        ("reopen", say!(lang, "{id} has come back", "{id} 再次出现"))
    };
    html! {
        label.switch {
            input type="checkbox" name=(name) value=(id) data-listed;
            span { strong { (words) } " " span.muted { (plain(text::one_line(&finding.remark.text, 200))) } }
        }
    }
}

/// The script fills these in, with text only.
fn templates(lang: Language) -> Markup {
    let remove =
        html! { button.quiet type="button" data-removes { (lang.pick("Remove", "删除")) } };
    let check = lang.pick(
        "Optional: a command that exits 0 once this is fixed",
        "可选：修复后会以 0 退出的命令",
    );
    html! {
        template #comment-box {
            div.comment-box {
                p.details { span.badge.wary { (lang.pick("Draft", "草稿")) } code data-place {} }
                pre.quote data-quote {}
                textarea rows="2" aria-label=(lang.pick("Your comment", "你的评论"))
                    placeholder=(lang.pick("What has to change?", "需要怎样修改？")) {}
                div.buttons {
                    input type="text" placeholder=(check) aria-label=(check) spellcheck="false";
                    (remove)
                    button type="button" data-finishes { (lang.pick("Done", "写好了")) }
                }
            }
        }
        template #comment-entry { li { span { code data-place {} " " span data-text {} } (remove) } }
        template #line-is-gone { (lang.pick(
            "This is about a line that has been removed or has moved:",
            "这条意见针对的是已被删除或移动的一行：",
        )) }
    }
}
