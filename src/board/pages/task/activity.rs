//! What the worker does, as it happens, and what it is told meanwhile.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            controls::{field, form},
            parts::{age, card},
            plain, printed,
        },
        words::{Label, Tone},
    },
    domain::{steering::Message, task::Task},
    service::Activity,
    text::language::Language,
};

const SHOWN: usize = 12;

/// For a task that is under way, in a line.
pub fn doing(lang: Language, task: &Task) -> Markup {
    let is_checking = task.history.is_answered() && !task.spec.checks.is_empty();
    let check = task.spec.checks.get(task.history.checks().len());
    html! {
        @if task.limit().is_some() {
            (lang.pick("Waiting on its provider's limit", "正在等待服务商的限额恢复"))
        } @else if is_checking {
            @match check {
                Some(check) => { (lang.pick("Checking: ", "正在检查：")) (plain(check)) },
                None => (lang.pick(
                    "Comparing the tests with the old code",
                    "正在与旧代码对比测试结果",
                )),
            }
        } @else if let Some(call) = task.report.latest_calls.last() {
            @if call.ok.is_some() { (lang.pick("At work, after ", "工作中，上一步是 ")) }
            (plain(&call.tool)) ": " (plain(&call.summary))
        } @else {
            (Label::from(task.job.status()).words(lang))
        }
    }
}

pub fn section(lang: Language, task: &Task, activity: &[Activity]) -> Markup {
    let (address, earlier) = (Address::task(task.job.id), activity.len().saturating_sub(SHOWN));
    let is_live = !task.job.has_ended();
    let body = html! {
        @if earlier > 0 {
            a #earlier href=(address.join("output").with("view", "trace")) {
                (say!(lang, "{earlier} earlier steps", "之前还有 {earlier} 步"))
            }
        }
        ol #steps .steps {
            @for step in &activity[earlier..] { li { (item(lang, step)) } }
            @if is_live {
                li { span.dotted.busy { (lang.pick("now", "当前")) } span { (doing(lang, task)) } }
            } @else if activity.is_empty() {
                li.muted { (lang.pick("No tool call is on record.", "没有工具调用的记录。")) }
            }
        }
        @if let Some(reason) = task.waits_for_runner() {
            p.muted { (lang.pick("Waiting for its runner: ", "正在等待运行器：")) (plain(reason)) }
        }
        @for sent in &task.messages { (message(lang, sent, is_live)) }
        // Once it is too late, the form shows only while it holds a text that was never sent.
        div #steer .too-late[!is_live] {
            (steering(lang, &address))
            @if !is_live {
                p.muted { (lang.pick(
                    "The task ended before this was sent. Copy it into your review.",
                    "消息发出之前任务已结束。请把它复制到评审意见里。",
                )) }
            }
        }
    };
    card("activity", lang.pick("Activity", "动态"), &body)
}

fn item(lang: Language, step: &Activity) -> Markup {
    let outcome =
        |is_good: bool, words: &str| html! { span.dotted.good[is_good].bad[!is_good] { (words) } };
    html! {
        @match step {
            Activity::ToolCall(call) => {
                (outcome(call.outcome == "ok", match call.outcome.as_str() {
                    "ok" => lang.pick("done", "完成"),
                    "failed" => lang.pick("failed", "失败"),
                    "denied" => lang.pick("denied", "被拒"),
                    _ => lang.pick("cut off", "中断"),
                }))
                code { (plain(&call.call)) }
            },
            Activity::Check(check) => {
                @if check.passed() { (outcome(true, lang.pick("passed", "通过"))) }
                @else { (outcome(false, lang.pick("failed", "失败"))) }
                span { (lang.pick("Our check: ", "我们的检查：")) code { (plain(&check.command)) } }
            },
            Activity::Repair(number) => {
                span.dotted.wary { (say!(lang, "repair {number}", "返修 {number}")) }
                span {
                    (lang.pick("The failures went back to the worker.", "失败信息已发回给执行者。"))
                }
            },
            Activity::Output(line) => { span {} code { (printed(line)) } },
        }
    }
}

fn message(lang: Language, message: &Message, is_live: bool) -> Markup {
    let fate = match message.arrived_at {
        Some(_) => Label::new(Tone::Good, "Arrived", "已送达"),
        None if is_live => Label::new(Tone::Busy, "On its way", "发送中"),
        None => Label::new(Tone::Wary, "Did not arrive", "未送达"),
    };
    html! {
        div.entry id={ "message-" (message.id) } {
            p.details {
                span.dotted.(fate.tone) { (fate.words(lang)) } (age(lang, message.sent_at))
            }
            p.message { (printed(&message.text)) }
        }
    }
}

fn steering(lang: Language, task: &Address) -> Markup {
    let message = field("message", lang.pick("Tell the worker something", "给执行者发消息"));
    form(
        &task.join("steer"),
        &message.required().prose(2),
        &html! { button { (lang.pick("Send", "发送")) } },
    )
}
