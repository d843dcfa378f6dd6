//! What was spent, day by day and model by model.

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
    service::{Spending, view::DailyUsage},
    text::language::Language,
};

const PERIODS: [u16; 4] = [7, 30, 90, 365];

/// The chart's own units, and the room around its bars for the labels.
const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 260.0;
const LEFT: f64 = 64.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 28.0;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Measure {
    Tokens,
    Cost,
}

impl Measure {
    fn of(self, usage: Usage) -> f64 {
        match self {
            Self::Tokens => usage.input_tokens as f64 + usage.output_tokens as f64,
            Self::Cost => usage.cost_usd.unwrap_or(0.0).max(0.0),
        }
    }

    fn show(self, lang: Language, amount: f64) -> String {
        match self {
            Self::Tokens => number(amount as u64),
            Self::Cost => cost(lang, Some(amount)),
        }
    }

    /// Short enough for the axis.
    fn abridge(self, lang: Language, amount: f64) -> String {
        match self {
            Self::Tokens if amount >= 1e6 => format!("{}M", amount / 1e6),
            Self::Tokens if amount >= 1e3 => format!("{}k", amount / 1e3),
            _ => self.show(lang, amount),
        }
    }
}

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
    let title = lang.pick("Usage", "用量");
    let body = html! {
        header.heading {
            h1 { (title) }
            nav.choices aria-label=(lang.pick("Measure", "指标")) {
                @for (other, words) in measures { (choice_link(&address(days, other), other == measure, words)) }
            }
            nav.choices aria-label=(lang.pick("Period", "时段")) {
                @for other in PERIODS {
                    (choice_link(&address(other, measure), other == days, &say!(lang, "{other} days", "{other} 天")))
                }
            }
        }
        div #usage .stack data-live {
            @if view.models.is_empty() {
                (empty(
                    lang.pick("Nothing was used in this period", "这段时间没有用量"),
                    &html! { (lang.pick("Each task and plan is counted on the day that it began.", "任务和计划都计入开始的那一天。")) },
                ))
            } @else {
                (totals(lang, &view.models))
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
        (lang.pick("Cost, where it is known", "已知的费用"), cost(lang, total.cost_usd)),
        (lang.pick("Tokens in", "输入 token"), number(total.input_tokens)),
        (lang.pick("Tokens out", "输出 token"), number(total.output_tokens)),
        (lang.pick("Jobs", "作业数"), number(jobs as u64)),
    ];
    html! { dl.figures { @for (words, figure) in figures { div.card { dt { (words) } dd { (figure) } } } } }
}

/// The least of 1, 2 or 5 times a power of ten that reaches `highest` in four steps.
fn step_for(highest: f64) -> f64 {
    let power = 10f64.powf((highest / 4.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|it| it * power)
        .into_iter()
        .find(|step| step * 4.0 >= highest)
        .unwrap_or(10.0 * power)
}

fn chart(lang: Language, days: &[DailyUsage], measure: Measure) -> Markup {
    let least = if measure == Measure::Tokens { 4.0 } else { 0.004 };
    let total = |day: &DailyUsage| measure.of(day.tasks) + measure.of(day.planning);
    let step = step_for(days.iter().map(total).fold(least, f64::max));
    let height = |amount: f64| amount / (4.0 * step) * (BOTTOM - TOP);
    let slot = (WIDTH - LEFT) / days.len() as f64;
    let (tasks, planning) = (lang.pick("Tasks", "任务"), lang.pick("Planning", "规划"));
    let bar = |class: &str, x: f64, below: f64, amount: f64, title: String| {
        html! {
            @if amount > 0.0 {
                rect class=(class) x=(format!("{:.1}", x + slot * 0.15)) width=(format!("{:.1}", slot * 0.7))
                    y=(format!("{:.1}", BOTTOM - height(below + amount))) height=(format!("{:.1}", height(amount).max(1.0))) {
                    title { (title) ": " (measure.show(lang, amount)) }
                }
            }
        }
    };
    html! {
        div.scrolls tabindex="0" {
            svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="group" aria-label=(lang.pick("Usage by day", "每日用量")) {
                @for level in (0..=4).map(|line| f64::from(line) * step) {
                    @let y = BOTTOM - height(level);
                    line x1=(LEFT) x2=(WIDTH) y1=(y) y2=(y) {}
                    text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (measure.abridge(lang, level)) }
                }
                @for (position, day) in days.iter().enumerate() {
                    @let x = LEFT + slot * position as f64;
                    (bar("tasks", x, 0.0, measure.of(day.tasks), format!("{} {tasks}", day.date)))
                    (bar("planning", x, measure.of(day.tasks), measure.of(day.planning), format!("{} {planning}", day.date)))
                    @if (days.len() - 1 - position) % days.len().div_ceil(10) == 0 {
                        text x=((x + slot / 2.0).min(WIDTH - 18.0)) y=(HEIGHT - 8.0) text-anchor="middle" { (day.date.strftime("%m-%d")) }
                    }
                }
            }
        }
        p.legend { span.tasks { (tasks) } span.planning { (planning) } }
    }
}

fn table(lang: Language, models: &[Spending]) -> Markup {
    let headings = lang.pick(
        ["Model", "For", "Jobs", "Tokens in", "Tokens out", "Cost"],
        ["模型", "用途", "作业数", "输入 token", "输出 token", "费用"],
    );
    html! {
        div.scrolls tabindex="0" {
            table.amounts {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody {
                    @for Spending { kind, model, jobs, usage } in models {
                        tr {
                            td { (plain(model)) }
                            td { @if *kind == Kind::Planning { (lang.pick("Planning", "规划")) } @else { (lang.pick("Tasks", "任务")) } }
                            td { (number(*jobs as u64)) }
                            td { (number(usage.input_tokens)) }
                            td { (number(usage.output_tokens)) }
                            td { (cost(lang, usage.cost_usd)) }
                        }
                    }
                }
            }
        }
    }
}
