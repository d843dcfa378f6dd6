//! The three pages of a task, and the summary that stands above each.

mod activity;
mod buttons;
mod changes;
mod delivery;
mod findings;
mod output;
mod overview;
mod review;
mod tree;

pub use activity::doing;
pub use changes::changes;
use maud::{Markup, html};
pub use output::output;
pub use overview::task;

use super::evidence::{self, Verdict, objection};
use crate::{
    board::{
        address::Address,
        diff::ids,
        html::{
            Page, Section,
            parts::{self, age, badge, project},
            plain, printed,
        },
        words,
    },
    domain::{evidence::some_of, proof::Proof},
    service::view::ChainView,
    text::language::Language,
};

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Overview,
    Changes,
    Output,
}

fn page(lang: Language, chain: &ChainView, tab: Tab, content: &Markup) -> Page {
    let task = chain.task();
    let body = html! {
        div #summary data-live data-files=(ids::write_snapshot(chain.files()))
            data-ended[task.job.has_ended()] {
            (heading(lang, chain))
            (verdict(lang, chain, tab))
            @if !task.is_approval_outdated() { (delivery::news(lang, &chain.record.view)) }
            @if let Some(failure) = task.job.failure() { (parts::failure(lang, failure)) }
            @if let Some(error) = chain.record.view.check_error() { (parts::error(lang, &error)) }
            (tabs(lang, chain, tab))
        }
        (content)
    };
    Page {
        task: Some(task.job.id),
        has_diff: tab == Tab::Changes,
        ..Page::new(Section::Inbox, &task.title, body)
    }
}

fn heading(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let (round, most) = (task.round, task.spec.max_review_rounds);
    html! {
        header.title {
            h1 { (plain(&task.title)) }
            p.details {
                span.badges {
                    (badge(lang, task.job.status()))
                    @if let Some(verdict) = task.verdict() && !task.is_approval_outdated() {
                        (badge(lang, verdict))
                    }
                    @for delivery in task.delivered() { (badge(lang, delivery.action)) }
                }
                a href=(Address::of("/").with("project", task.cwd.display())) {
                    (project(&task.cwd))
                }
                @if let Some(origin) = &task.spec.origin {
                    a href=(Address::plan(origin.plan)) {
                        (origin.plan)
                        @if let Some(step) = &origin.step { " / " (plain(step.as_str())) }
                    }
                }
                span { (say!(lang, "round {round} of {most}", "第 {round} 轮，最多 {most} 轮")) }
                span { code title=(task.job.id) { (task.job.id.prefix(8)) } }
                (age(lang, task.job.created_at))
            }
        }
    }
}

fn verdict(lang: Language, chain: &ChainView, tab: Tab) -> Markup {
    let task = chain.task();
    let is_under_way = !task.job.has_ended() || task.check_under_way().is_some();
    let verdict = Verdict {
        label: evidence::label_of(chain.proof(), is_under_way),
        // Its counts would seem to be of files that it has not seen.
        comparison: if chain.proof() == Proof::None { None } else { task.comparison() },
        objections: objections(lang, chain),
        advice: html! { (words::advice(lang, chain.next())) },
        buttons: buttons::all(lang, chain, tab),
    };
    verdict.show(lang)
}

fn objections(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let files = |title: &str, names: &[String]| {
        html! { @if !names.is_empty() { (objection(title, &plain(some_of(names)))) } }
    };
    let overridden = task.review.as_ref().and_then(|review| review.override_reason.as_ref());
    html! {
        @if task.job.has_ended() {
            (evidence::failed_checks(lang, task.checks().iter().filter(|check| !check.passed())))
        }
        (files(
            lang.pick("Protected files were changed", "受保护的文件被改动"),
            &task.report.evidence.protected_changes,
        ))
        (files(lang.pick("Edited since the checks ran", "检查之后又被编辑"), &chain.unchecked))
        (files(lang.pick("Checks were dropped", "有检查被去掉"), &task.spec.dropped_checks))
        @if task.is_approval_outdated() {
            (objection(
                lang.pick("Changed since it was approved", "批准之后又有改动"),
                &html! { (lang.pick(
                    "This proof is of the new files, which are neither approved nor delivered.",
                    "这里的结论针对新的文件，它们尚未获得批准，也尚未交付。",
                )) },
            ))
        }
        @if let Some(error) = &chain.unseen {
            (objection(
                lang.pick("The files cannot be looked at", "无法查看当前的文件"),
                &printed(&error.message),
            ))
        }
        @if task.spec.checks.is_empty() {
            (objection(
                lang.pick("It has no checks", "没有设置检查"),
                &html! {
                    (lang.pick(
                        "Only the worker's word says that it works.",
                        "目前只有执行者自己声称它能正常工作。",
                    ))
                },
            ))
        }
        @if let Some(reason) = overridden {
            (objection(
                lang.pick("Approved in spite of the evidence", "已强制批准"),
                &printed(reason),
            ))
        }
    }
}

fn tabs(lang: Language, chain: &ChainView, current: Tab) -> Markup {
    let address = Address::task(chain.task().job.id);
    let tabs = [
        (Tab::Overview, address.clone(), lang.pick("Overview", "概览")),
        (Tab::Changes, address.join("changes"), lang.pick("Changes", "改动")),
        (Tab::Output, address.join("output"), lang.pick("Output", "输出")),
    ];
    html! {
        nav #tabs .tabs aria-label=(lang.pick("Parts of the task", "任务的各部分")) {
            @for (key, (tab, address, words)) in (1..).zip(tabs) {
                a href=(address) data-keys=(key) aria-current=[(tab == current).then_some("page")] {
                    (words)
                }
            }
        }
    }
}
