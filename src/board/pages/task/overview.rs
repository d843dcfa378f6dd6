//! A task at a glance: the evidence, then what was asked, then what the worker says.

use maud::{Markup, html};

use super::{Tab, activity, findings::finding, page};
use crate::{
    board::{
        address::Address,
        html::{
            Page, markdown,
            parts::{self, age, badge, card, cost, names},
            plain, printed,
        },
        pages::evidence,
        visit::Visit,
    },
    domain::{review::Review, task::Task},
    error::Result,
    service::{
        Source,
        view::{ChainView, Round},
    },
    text::{self, language::Language},
};

/// Of a request or an answer. The page of output has the whole.
const LONGEST_TEXT: usize = 64 << 10;

pub fn task(visit: &Visit) -> Result<Page> {
    let (lang, chain) = (visit.lang, visit.service().chain(&visit.id)?);
    let task = chain.task();
    let (_, steps) = visit.service().follow(&visit.id, Source::Steps)?.read()?;
    let activity = activity::section(lang, task, &steps);
    let content = html! {
        div #overview .with-aside data-live {
            div.stack {
                @if task.job.has_ended() { (seen(lang, task)) } @else { (activity) }
                div #warnings .stack { (parts::warnings(lang, &task.warnings())) }
                (findings(lang, task))
                (request(lang, &chain))
                (claim(lang, &chain))
                @if task.job.has_ended() { (activity) }
            }
            div.stack { (rounds(lang, &chain)) (facts(lang, &chain)) }
        }
    };
    Ok(page(lang, &chain, Tab::Overview, &content))
}

fn seen(lang: Language, task: &Task) -> Markup {
    let (evidence, address) = (&task.report.evidence, Address::task(task.job.id));
    let repairs = task.history.repairs();
    let more = html! {
        @if !evidence.written_by_checks.is_empty() {
            details #by-checks .item {
                summary { (lang.pick("Files that the checks wrote", "检查所写的文件")) }
                (names(lang, &evidence.written_by_checks))
            }
        }
        p #more-evidence .details {
            @match &evidence.changes {
                Some(changes) => a href=(address.join("changes")) {
                    @let count = changes.file_count;
                    (say!(
                        lang,
                        "Files changed in this round: {count}",
                        "本轮改动的文件：{count} 个",
                    ))
                },
                None => span {
                    (lang.pick("What it changed is not on record", "它的改动没有记录"))
                },
            }
            @if repairs > 0 {
                span { (say!(lang, "Automatic repairs: {repairs}", "自动返修：{repairs} 次")) }
            }
            @if !task.checks().is_empty() {
                a href=(address.join("output")) {
                    (lang.pick("All output of the checks", "检查的完整输出"))
                }
            }
        }
    };
    evidence::details(lang, task.checks(), task.comparison(), &more)
}

fn findings(lang: Language, task: &Task) -> Markup {
    let all = html! { @for one in &task.findings { (finding(lang, one)) } };
    html! {
        @if !task.findings.is_empty() { (card("findings", lang.pick("Findings", "问题项"), &all)) }
    }
}

fn request(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let so_far = chain.rounds.iter().take_while(|round| round.task.parent != Some(task.job.id));
    let body = html! {
        @for Round { task, request } in so_far {
            @if let Some(request) = request {
                @let round = task.round;
                @if task.parent.is_some() {
                    h3 { (say!(lang, "Added in round {round}", "第 {round} 轮的补充")) }
                }
                (markdown(&text::head(request, LONGEST_TEXT)))
            }
        }
        h3 { (lang.pick("Acceptance criteria", "验收标准")) }
        ul { @for criterion in &task.spec.criteria { li { (plain(criterion)) } } }
    };
    card("request", lang.pick("Request", "请求"), &body)
}

fn claim(lang: Language, chain: &ChainView) -> Markup {
    html! {
        @if let Some(answer) = &chain.record.answer {
            section #claim .card.claim {
                h2 {
                    (lang.pick("What the worker claims", "执行者的说法"))
                    span.badge.neutral { (lang.pick("not verified", "未经核实")) }
                }
                blockquote { (markdown(&text::head(answer, LONGEST_TEXT))) }
            }
        }
    }
}

fn rounds(lang: Language, chain: &ChainView) -> Markup {
    let body = html! {
        ol.rounds {
            @for Round { task, .. } in &chain.rounds {
                @let (round, is_shown) = (task.round, task.job.id == chain.task().job.id);
                li {
                    p.spread {
                        a href=(Address::task(task.job.id))
                            aria-current=[is_shown.then_some("page")] {
                            (say!(lang, "Round {round}", "第 {round} 轮"))
                        }
                        @if !task.job.has_ended() || task.checks().is_empty() {
                            (badge(lang, task.job.status()))
                        }
                        @else if is_shown { (badge(lang, chain.proof())) }
                        @else { (badge(lang, task.proof())) }
                    }
                    p.details {
                        (age(lang, task.job.created_at))
                        span { (cost(lang, task.history.usage.cost_usd)) }
                    }
                    @if let Some(given) = &task.review { (review(lang, given)) }
                }
            }
        }
    };
    card("rounds", lang.pick("Rounds", "轮次"), &body)
}

fn review(lang: Language, review: &Review) -> Markup {
    html! {
        details.review {
            summary { (badge(lang, review.verdict)) }
            @if let Some(feedback) = &review.feedback { p.message { (printed(feedback)) } }
            ul.muted { @for evidence in &review.evidence { li { (printed(evidence)) } } }
        }
    }
}

fn facts(lang: Language, chain: &ChainView) -> Markup {
    let task = chain.task();
    let model = task.report.reported_model.as_ref().or(task.spec.model.as_ref());
    let body = html! {
        dl.facts {
            dt { (lang.pick("Cost of all rounds", "各轮合计用量")) }
            dd { (parts::usage(lang, chain.usage())) }
            dt { (lang.pick("Worker", "执行者")) }
            dd { (plain(&task.spec.worker)) @if let Some(model) = model { " · " (plain(model)) } }
            @if let Some(runner) = &task.spec.runner {
                dt { (lang.pick("Runner", "运行器")) }
                dd { (plain(runner)) @if let Some(place) = task.place() { " · " (plain(place)) } }
            }
            dt { (lang.pick("Directory", "目录")) }
            dd { code { (plain(task.cwd.to_string_lossy())) } }
            dt { (lang.pick("Works in", "工作位置")) }
            dd {
                @match &task.spec.worktree {
                    Some(worktree) => code { (plain(worktree.root.to_string_lossy())) },
                    None => (lang.pick(
                        "That directory itself. No edit outside it is recorded.",
                        "就在该目录中。目录之外的改动不会被记录。",
                    )),
                }
            }
            @if !task.spec.protected_paths.is_empty() {
                dt { (lang.pick("Protected", "受保护")) }
                dd { (names(lang, &task.spec.protected_paths)) }
            }
        }
    };
    card("facts", lang.pick("Details", "详情"), &body)
}
