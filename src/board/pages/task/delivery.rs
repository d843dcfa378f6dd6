//! Delivering a task, and what came of that.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            controls::{Action, hidden},
            parts::{self, names, notice, outside_link},
            plain,
        },
        words::{Label, Tone},
    },
    domain::{
        delivery::{DeliveryAction, Receipt},
        proposal::Proposal,
        task::Task,
    },
    service::view::{ChainView, DeliveryView, NextAction, TaskView},
    text::language::Language,
};

pub fn buttons(lang: Language, chain: &ChainView) -> Markup {
    html! { @for delivery in chain.deliveries() { (button(lang, chain, delivery)) } }
}

fn button(lang: Language, chain: &ChainView, delivery: DeliveryAction) -> Markup {
    let task = chain.task();
    let action = Action {
        id: &format!("deliver-{delivery}"),
        words: words(lang, task, delivery),
        address: Address::task(task.job.id).join("deliver"),
        is_primary: due(chain.next()) == Some(delivery),
    };
    let fields = hidden("action", delivery);
    match warning(lang, delivery) {
        Some(warning) => action.after_asking(lang, &html! { (fields) p { (warning) } }),
        None => action.at_once(&fields),
    }
}

fn due(next: &NextAction) -> Option<DeliveryAction> {
    use NextAction::*;
    match next {
        Apply(_) => Some(DeliveryAction::Apply),
        Discard(_) | DiscardOldStep(_) | RestartStep { .. } => Some(DeliveryAction::Discard),
        OpenPullRequest { .. } => Some(DeliveryAction::PullRequest),
        _ => None,
    }
}

fn words(lang: Language, task: &Task, delivery: DeliveryAction) -> &'static str {
    use DeliveryAction::*;
    match (delivery, task.delivered().next_back().map(|last| last.action)) {
        (Apply, _) => lang.pick("Apply to the checkout", "应用到本地仓库"),
        (Commit, _) => lang.pick("Commit to a branch", "提交到分支"),
        (PullRequest, _) => lang.pick("Open a pull request", "发起拉取请求"),
        (Discard, _) => lang.pick("Remove the worktree", "移除工作树"),
        (Revert, _) => lang.pick("Revert", "还原改动"),
        (Undo | Unknown, Some(Discard)) => lang.pick("Bring the worktree back", "恢复工作树"),
        (Undo | Unknown, Some(Revert)) => lang.pick("Undo the revert", "撤销还原"),
        (Undo | Unknown, _) => lang.pick("Undo the apply", "撤销应用"),
    }
}

/// For those that take something away, or leave this machine.
fn warning(lang: Language, delivery: DeliveryAction) -> Option<&'static str> {
    Some(match delivery {
        DeliveryAction::Discard => lang.pick(
            "This closes the task, and sets its worktree aside with all that is in it. Your \
             checkout is not touched, and you can undo this.",
            "这会关闭任务，并把工作树连同其中的内容一起收起。你的本地仓库不受影响，\
             此操作可以撤销。",
        ),
        DeliveryAction::Revert => lang.pick(
            "This takes the task's edits back out of your checkout, and keeps your own. You can \
             undo it.",
            "这会从你的本地仓库中撤回该任务的改动，并保留你自己的改动。此操作可以撤销。",
        ),
        DeliveryAction::PullRequest => lang.pick(
            "This pushes a branch, with any unpushed commits of yours that it lies on, and opens \
             a pull request. It cannot be undone from here.",
            "这会推送一个分支（连同它所基于的、你尚未推送的提交）并发起拉取请求。无法在这里撤销。",
        ),
        _ => return None,
    })
}

/// How the latest delivery stands.
pub fn news(lang: Language, view: &TaskView) -> Markup {
    let last = view.task.deliveries.last().map(|last| last.action);
    html! {
        @match (&view.delivery, last) {
            (Some(DeliveryView::Failed(error)), _) => (parts::error(lang, error)),
            (Some(DeliveryView::Done(Some(done))), Some(action)) => (receipt(lang, action, done)),
            _ => {},
        }
        @if let Some(proposal) = view.task.current_proposal() { (branch(lang, proposal)) }
    }
}

fn receipt(lang: Language, action: DeliveryAction, receipt: &Receipt) -> Markup {
    let list = |words: &str, paths: &[String], is_open: bool| {
        html! {
            @if !paths.is_empty() {
                details open[is_open] {
                    summary { (words) span.count { (paths.len()) } } (names(lang, paths))
                }
            }
        }
    };
    let lists = html! {
        (list(lang.pick("Written", "已写入"), &receipt.written, false))
        (list(lang.pick("Removed", "已删除"), &receipt.removed, false))
        (list(lang.pick("Left out", "未交付"), &receipt.left_out, true))
    };
    let label = Label::from(action);
    let tone = if receipt.left_out.is_empty() { label.tone } else { Tone::Wary };
    // The notice of its branch says the rest.
    let is_news = !action.is_to_branch() || !receipt.left_out.is_empty();
    html! { @if is_news { div #receipt { (notice(tone, label.words(lang), &lists)) } } }
}

fn branch(lang: Language, proposal: &Proposal) -> Markup {
    let body = html! {
        p { code { (plain(&proposal.branch)) } }
        @if let Some(url) = proposal.url() { p { (outside_link(url)) } }
        @if let Some(count) = proposal.pushed_with() {
            p {
                (say!(
                    lang,
                    "Commits of yours that were pushed with it: {count}",
                    "随它一起推送的你的提交：{count} 个",
                ))
            }
        }
    };
    notice(Tone::Good, lang.pick("On a branch", "已在分支上"), &body)
}
