//! What can be done to a task. The service says what is possible, and what comes next.

use maud::{Markup, html};

use super::{Tab, delivery};
use crate::{
    board::{
        address::Address,
        html::controls::{Action, field},
        pages::new::limits,
    },
    service::view::{ChainView, NextAction, Stopped},
    text::language::Language,
};

pub fn all(lang: Language, chain: &ChainView, tab: Tab) -> Markup {
    let task = chain.task();
    let is_busy = task.active_job() != task.job.id || !task.job.has_ended();
    html! {
        (way_on(lang, chain))
        @if chain.is_open() { (review(lang, chain, tab)) }
        @if chain.can_continue() { (continue_task(lang, chain)) }
        @if chain.can_check() { (check(lang, chain)) }
        (delivery::buttons(lang, chain))
        @if is_busy { (cancel(lang, chain)) }
        @if task.reason_for_attention().is_some() && !task.is_step_of_run() {
            (dismiss(lang, chain))
        }
    }
}

fn action<'a>(chain: &ChainView, id: &'static str, words: &'a str, is_primary: bool) -> Action<'a> {
    Action { id, words, address: Address::task(chain.task().job.id).join(id), is_primary }
}

/// A link to where the next step is taken, if that is not here.
fn way_on(lang: Language, chain: &ChainView) -> Markup {
    use NextAction::*;
    let latest = chain.rounds.last().map(|round| round.task.job.id);
    let (address, words) = match (chain.next(), latest) {
        (FollowTask(_), Some(latest)) => {
            (Address::task(latest), lang.pick("Go to the latest round", "前往最新一轮"))
        }
        (WaitForHolder { holder, .. }, _) => {
            (Address::task(*holder), lang.pick("Go to that task", "前往那个任务"))
        }
        (FollowRun(plan) | StepCommitted(plan) | RunStepAgain(plan) | RaiseCapOfRun(plan), _) => {
            (Address::plan(*plan), lang.pick("Go to the plan", "前往计划"))
        }
        _ => return html! {},
    };
    html! { a #way-on .button.primary href=(address) { (words) } }
}

/// A review is written beside the diff, since it is of the files that the diff shows.
fn review(lang: Language, chain: &ChainView, tab: Tab) -> Markup {
    use NextAction::*;
    let is_due = matches!(
        chain.next(),
        Review { .. } | AnswerQuestion(_) | DecideOnOldFailures(_) | RequestChanges(_)
    );
    html! {
        @if tab != Tab::Changes {
            a #to-review .button.primary[is_due]
                href=(Address::task(chain.task().job.id).join("changes")) data-keys="r" {
                (lang.pick("Review the changes", "评审改动"))
            }
        }
    }
}

fn continue_task(lang: Language, chain: &ChainView) -> Markup {
    use NextAction::*;
    let rounds = if let AllowRound { rounds, .. } = chain.next() { Some(rounds) } else { None };
    let needs_limit = rounds.is_some()
        || matches!(chain.next(), ContinueWithMoreTime(_) | ContinueWithHigherCap(_));
    let is_due = needs_limit
        || matches!(
            chain.next(),
            SendFeedback(_) | FixAndContinue(_) | ContinueIfWanted(Stopped::Worker(_))
        );
    let fields = html! {
        (field("prompt", lang.pick("Anything to add", "补充说明"))
            .help(lang.pick(
                "The worker also gets your last review and the open findings. Draft comments \
                 go only with a review.",
                "执行者还会收到你上次的评审意见和待解决的问题项。评论草稿只会随评审发出。",
            ))
            .prose(3))
        details open[needs_limit] {
            summary { (lang.pick("Limits, model and checks", "限制、模型与检查")) }
            p.muted { (lang.pick("What you leave empty stays as it was.", "留空的项保持不变。")) }
            div.fields {
                (limits(lang))
                (field("maxReviewRounds", lang.pick("Rounds in all", "总轮数"))
                    .value(rounds).number())
                (field("model", lang.pick("Model", "模型")).line())
            }
            (field("checks", lang.pick("Checks to add", "要增加的检查")).lines(1))
            (field("dropChecks", lang.pick("Checks to drop", "要去掉的检查")).lines(1))
            (field("freshSession", lang.pick("Start a new session", "开始新会话")).switch())
        }
    };
    action(chain, "continue", lang.pick("Continue", "继续"), is_due).after_asking(lang, &fields)
}

fn check(lang: Language, chain: &ChainView) -> Markup {
    let spec = &chain.task().spec;
    if spec.checks.is_empty() && spec.finding_checks.is_empty() {
        let checks =
            field("checks", lang.pick("Shell commands, one on each line", "Shell 命令，每行一条"));
        let add = action(chain, "check", lang.pick("Add a check", "添加检查"), false);
        return add.after_asking(lang, &checks.required().lines(2));
    }
    let is_due = matches!(
        chain.next(),
        NextAction::CheckFindings(_)
            | NextAction::InstallProgram(_)
            | NextAction::ContinueIfWanted(Stopped::Checks(_))
    );
    action(chain, "check", lang.pick("Check again", "重新检查"), is_due).at_once(&html! {})
}

fn cancel(lang: Language, chain: &ChainView) -> Markup {
    let warning = lang.pick(
        "This stops what is running. The files are kept, and you can go on from them.",
        "这会停止正在运行的工作。文件仍然保留，之后可以接着做。",
    );
    action(chain, "cancel", lang.pick("Cancel", "取消任务"), false)
        .after_asking(lang, &html! { p { (warning) } })
}

fn dismiss(lang: Language, chain: &ChainView) -> Markup {
    let warning = lang.pick(
        "This moves it to the history with no decision. No file is touched.",
        "这会把它移入历史，不作任何决定，也不改动任何文件。",
    );
    action(chain, "dismiss", lang.pick("Dismiss", "搁置"), false)
        .after_asking(lang, &html! { p { (warning) } })
}
