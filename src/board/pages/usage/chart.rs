//! Usage as a bar for each day. Its lengths are percentages, so it fits any width.

use maud::{Markup, html};

use crate::{
    board::html::parts::{cost, number},
    domain::history::Usage,
    service::view::DailyUsage,
    text::language::Language,
};

const MOST_DATES: usize = 5;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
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

/// The least of 1, 2 or 5 times a power of ten that reaches `highest` in four steps.
fn step_for(highest: f64) -> f64 {
    let power = 10f64.powf((highest / 4.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|it| it * power)
        .into_iter()
        .find(|step| step * 4.0 >= highest)
        .unwrap_or(10.0 * power)
}

fn percent(share: f64) -> String {
    format!("{:.3}%", share * 100.0)
}

pub fn chart(lang: Language, days: &[DailyUsage], measure: Measure) -> Markup {
    let least = if measure == Measure::Tokens { 4.0 } else { 0.004 };
    let total = |day: &DailyUsage| measure.of(day.tasks) + measure.of(day.planning);
    let step = step_for(days.iter().map(total).fold(least, f64::max));
    let (top, slot) = (4.0 * step, 1.0 / days.len() as f64);
    let days_to_a_date = days.len().div_ceil(MOST_DATES);
    let (tasks, planning) = (lang.pick("Tasks", "任务"), lang.pick("Planning", "规划"));
    let bar = |class: &str, left: f64, below: f64, amount: f64, title: String| {
        html! {
            @if amount > 0.0 {
                rect class=(class) x=(percent(left + slot * 0.15)) width=(percent(slot * 0.7))
                    y=(percent(1.0 - (below + amount) / top))
                    height=(percent((amount / top).max(0.004))) {
                    title { (title) ": " (measure.show(lang, amount)) }
                }
            }
        }
    };
    html! {
        div.chart {
            svg role="group" aria-label=(lang.pick("Usage by day", "每日用量")) {
                @for level in (0..=4).map(|line| f64::from(line) * step) {
                    @let y = percent(1.0 - level / top);
                    line x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (measure.abridge(lang, level)) }
                }
                @for (position, day) in days.iter().enumerate() {
                    @let (left, of_tasks) = (slot * position as f64, measure.of(day.tasks));
                    (bar("tasks", left, 0.0, of_tasks, format!("{} {tasks}", day.date)))
                    (bar(
                        "planning",
                        left,
                        of_tasks,
                        measure.of(day.planning),
                        format!("{} {planning}", day.date),
                    ))
                    @if (days.len() - 1 - position).is_multiple_of(days_to_a_date) {
                        text x=(percent(left + slot / 2.0)) y="100%" dy="18" text-anchor="middle" {
                            (day.date.strftime("%m-%d"))
                        }
                    }
                }
            }
        }
        p.legend { span.tasks { (tasks) } span.planning { (planning) } }
    }
}
