//! What was spent, day by day and model by model.

mod chart;

use chart::{Measure, chart};
use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section,
            controls::choice_link,
            parts::{card, cost, empty, number},
            plain,
        },
        visit::{Visit, bad_address},
    },
    domain::{history::Usage, job::Kind},
    error::Result,
    service::Spending,
    text::language::Language,
};

const PERIODS: [u16; 4] = [7, 30, 90, 365];

pub fn usage(visit: &Visit) -> Result<Page> {
    let (lang, days) = (visit.lang, visit.parsed("days")?.unwrap_or(30));
    if !PERIODS.contains(&days) {
        return Err(bad_address("days", &days.to_string()));
    }
    let measure = visit.parsed("measure")?.unwrap_or(Measure::Tokens);
    let view = visit.service().usage_by_day(days)?;
    let address = |days: u16, measure: Measure| {
        Address::of("/usage").with("days", days).with("measure", measure)
    };
    let measures = [
        (Measure::Tokens, lang.pick("Tokens", "token 数")),
        (Measure::Cost, lang.pick("Cost", "费用")),
    ];
    let lacks_costs = view.models.iter().any(|model| model.usage.cost_usd.is_none());
    let title = lang.pick("Usage", "用量");
    let body = html! {
        header.heading {
            h1 { (title) }
            nav.choices aria-label=(lang.pick("Measure", "指标")) {
                @for (other, words) in measures {
                    (choice_link(&address(days, other), other == measure, words))
                }
            }
            nav.choices aria-label=(lang.pick("Period", "时段")) {
                @for other in PERIODS {
                    (choice_link(
                        &address(other, measure),
                        other == days,
                        &say!(lang, "{other} days", "{other} 天"),
                    ))
                }
            }
        }
        div #usage .stack data-live {
            @if view.models.is_empty() {
                (empty(
                    lang.pick("Nothing was used in this period", "这段时间没有用量"),
                    &html! {
                        (lang.pick(
                            "Each task and plan is counted on the day that it began.",
                            "任务和计划都计入开始的那一天。",
                        ))
                    },
                ))
            } @else {
                (totals(lang, &view.models))
                @if measure == Measure::Cost && lacks_costs {
                    p.muted { (lang.pick(
                        "Some workers report no cost, so the chart leaves them out.",
                        "有的执行者不报告费用，图中未计入。",
                    )) }
                }
                (card("by-day", lang.pick("By day", "按天"), &chart(lang, &view.days, measure)))
                (card("by-model", lang.pick("By model", "按模型"), &table(lang, &view.models)))
            }
        }
    };
    Ok(Page::new(Section::Usage, title, body))
}

fn totals(lang: Language, models: &[Spending]) -> Markup {
    let total = Usage::total(&Vec::from_iter(models.iter().map(|model| model.usage)));
    let jobs: usize = models.iter().map(|model| model.jobs).sum();
    let figures = [
        (lang.pick("Cost, as reported", "报告的费用"), known(lang, total.cost_usd)),
        (lang.pick("Tokens in", "输入 token"), number(total.input_tokens)),
        (lang.pick("Tokens out", "输出 token"), number(total.output_tokens)),
        (lang.pick("Jobs", "执行次数"), number(jobs as u64)),
    ];
    html! {
        dl.figures {
            @for (words, figure) in figures { div.card { dt { (words) } dd { (figure) } } }
        }
    }
}

fn known(lang: Language, usd: Option<f64>) -> String {
    if usd.is_some() { cost(lang, usd) } else { lang.pick("unknown", "未知").into() }
}

fn table(lang: Language, models: &[Spending]) -> Markup {
    let headings = lang.pick(
        ["Model", "For", "Jobs", "Tokens in", "Tokens out", "Cost"],
        ["模型", "用途", "执行次数", "输入 token", "输出 token", "费用"],
    );
    html! {
        div.scrolls tabindex="0" {
            table.amounts {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody {
                    @for Spending { kind, model, jobs, usage } in models {
                        tr {
                            td { (plain(model)) }
                            td {
                                @if *kind == Kind::Planning { (lang.pick("Planning", "规划")) }
                                @else { (lang.pick("Tasks", "任务")) }
                            }
                            td { (number(*jobs as u64)) }
                            td { (number(usage.input_tokens)) }
                            td { (number(usage.output_tokens)) }
                            td { (known(lang, usage.cost_usd)) }
                        }
                    }
                }
            }
        }
    }
}
