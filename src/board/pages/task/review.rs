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
    service::view::{ChainView, DiffView},
    text::{self, language::Language},
};

pub fn button(lang: Language) -> Markup {
    html! {
        button.primary type="button" data-opens="review" data-keys="r" aria-haspopup="dialog" {
            (lang.pick("Finish the review", "完成评审")) span #comment-count .count hidden {}
        }
    }
}

/// What it says of the evidence and the findings is live. The files that it is about are not.
pub fn dialog(lang: Language, chain: &ChainView, diff: Option<&DiffView>) -> Markup {
    let task = chain.task();
    let (evidence, reason) = lang.pick(
        ("What you checked yourself", "A reason to approve in spite of the evidence"),
        ("你亲自核对了什么", "强制批准的理由"),
    );
    let fields = html! {
        (hidden("shown", ids::write_snapshot(chain.files())))
        div #reminder .stack data-live { (reminder(lang, chain)) }
        @if diff.is_some_and(|diff| !diff.left_out.is_empty() || !diff.unrecorded.is_empty()) {
            p.dotted.wary { (lang.pick(
                "It also covers changes that this diff does not show. They are named above it.",
                "评审还涵盖当前差异中没有显示的改动，已在差异上方列出。",
            )) }
        }
        (field("feedback", lang.pick("Summary", "总结")).prose(3))
        div #comment-list hidden {
            span.label {
                (lang.pick("Your comments, which become findings", "你的评论（将成为问题项）"))
            }
            ol.comments {}
        }
        details open[task.objection().is_some()] {
            summary { (lang.pick("For the record", "留档说明")) }
            (field("evidence", evidence).lines(1))
            (field("override", reason).line())
        }
    };
    html! {
        (controls::dialog(lang, "review", lang.pick("Finish the review", "完成评审"), &html! {
            // The draft is the chain's, so it is still there if the task is continued meanwhile.
            form.stack method="post" action=(Address::task(task.job.id).join("review"))
                data-draft={ "review " (task.chain) } {
                (fields)
                div data-problem role="alert" {}
                div #verdicts .buttons data-live { (verdicts(lang, chain)) }
                small { (lang.pick(
                    "An approval accepts the findings that are still open.",
                    "批准后，仍未解决的问题项将记为已接受。",
                )) }
            }
        }))
        (templates(lang))
    }
}

/// The evidence has scrolled out of sight by the time that one decides.
fn reminder(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let doubts = task.doubt_kinds().into_iter().map(Label::from);
    let warnings = task.warnings().into_iter().map(|warning| Label::from(warning.kind));
    html! {
        (hidden("entries", chain.entries()))
        p.details {
            (badge(lang, chain.proof()))
            @if let Some(verdict) = task.verdict() { (badge(lang, verdict)) }
            @for label in doubts.chain(warnings) { span.dotted.wary { (label.words(lang)) } }
        }
        div {
            span.label { (lang.pick("Acceptance criteria", "验收标准")) }
            ul { @for criterion in &task.spec.criteria { li { (plain(criterion)) } } }
        }
        @if !task.findings.is_empty() {
            fieldset {
                legend.label { (lang.pick("Earlier findings", "之前的问题项")) }
                @for finding in &task.findings { (ruling(lang, finding)) }
            }
        }
    }
}

fn verdicts(lang: Language, chain: &ChainView) -> Markup {
    let is_sound = chain.record.view.is_sound() && chain.unchecked.is_empty();
    html! {
        // It is first, and so the one that Enter would press. A verdict takes a click of its own.
        button type="submit" disabled hidden {}
        button name="verdict" value="request_changes" {
            (lang.pick("Only request changes", "仅要求修改"))
        }
        @if let Some(rounds) = chain.rounds_to_allow() {
            button name="verdict" value="continue" data-also={ "maxReviewRounds=" (rounds) } {
                (lang.pick("Request changes and allow another round", "要求修改并增加一轮"))
            }
        } @else if chain.task().has_rounds_left() {
            button.primary[!is_sound] name="verdict" value="continue" {
                (lang.pick("Request changes and continue", "要求修改并继续"))
            }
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
        // A tick must not come to mean the opposite if the finding's status changes.
        label.switch id={ (name) "-" (id) } {
            input type="checkbox" name=(name) value=(id) data-listed;
            span {
                strong { (words) } " "
                span.muted {
                    @if let Some(place) = finding.remark.place() { code { (plain(place)) } " " }
                    (plain(text::one_line(&finding.remark.text, 200)))
                }
            }
        }
    }
}

/// The script fills these in, with text only.
fn templates(lang: Language) -> Markup {
    let remove =
        html! { button.quiet type="button" data-removes { (lang.pick("Remove", "删除")) } };
    let check = lang.pick(
        "Optional: a command that exits 0 once this is fixed",
        "可选：验证命令（修复后退出码应为 0）",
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
                    button type="button" data-finishes { (lang.pick("Done", "完成")) }
                }
            }
        }
        template #comment-entry {
            li { div.spread { span { code data-place {} " " span data-text {} } (remove) } }
        }
        template #line-is-gone { (lang.pick(
            "This is about what was line NUMBER, which has been removed or has moved:",
            "这条意见针对原来的第 NUMBER 行，该行已被删除或移动：",
        )) }
    }
}
