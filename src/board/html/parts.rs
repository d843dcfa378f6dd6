//! The small things that many pages show.

use std::path::Path;

use jiff::{Timestamp, tz::TimeZone};
use maud::{Markup, html};

use super::{message, plain, text::is_web_address};
use crate::{
    board::{
        address::Address,
        words::{self, Label, Tone},
    },
    domain::{history::Usage, job::Failure, task::Warning},
    error::{Error, Hint},
    text::language::Language,
};

pub fn badge(lang: Language, label: impl Into<Label>) -> Markup {
    let label = label.into();
    html! { span.badge.(label.tone) { (label.words(lang)) } }
}

pub fn notice(tone: Tone, title: &str, body: &Markup) -> Markup {
    html! { div.notice.(tone) { strong { (title) } (body) } }
}

pub fn error(lang: Language, error: &Error) -> Markup {
    problem(lang, error.code.into(), &error.message, &error.hint)
}

pub fn failure(lang: Language, failure: &Failure) -> Markup {
    problem(lang, failure.kind.into(), &failure.message, &failure.hint)
}

fn problem(lang: Language, kind: Label, cause: &str, remedy: &Hint) -> Markup {
    let body = html! {
        p.message { (message(&sentence(cause))) }
        p { (message(words::hint(lang, remedy))) }
    };
    notice(Tone::Bad, kind.words(lang), &body)
}

pub fn warnings(lang: Language, warnings: &[Warning]) -> Markup {
    html! {
        @for warning in warnings {
            @let title = Label::from(warning.kind).words(lang);
            (notice(Tone::Wary, title, &html! { p.message { (message(&warning.message)) } }))
        }
    }
}

/// The service's messages are written to follow "error:". Many begin with a name, which stays.
fn sentence(message: &str) -> String {
    let first_word = message.split(' ').next().unwrap_or_default();
    if first_word.is_empty() || !first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return message.into();
    }
    format!("{}{}", message[..1].to_uppercase(), &message[1..])
}

pub fn card(id: &str, title: &str, body: &Markup) -> Markup {
    html! { section.card id=(id) { h2 { (title) } (body) } }
}

/// One entry of a `ul.rows`.
pub fn row(id: &str, address: &Address, title: &str, details: &Markup, aside: &Markup) -> Markup {
    html! {
        li id=(id) {
            a href=(address) data-stop {
                span.what { strong { (plain(title)) } span.details { (details) } }
                span.aside { (aside) }
            }
        }
    }
}

pub fn empty(title: &str, help: &Markup) -> Markup {
    html! { div.empty { strong { (title) } p { (help) } } }
}

/// The first of these names, and a count of the rest.
pub fn names(lang: Language, names: &[String]) -> Markup {
    const SHOWN: usize = 30;
    let more = names.len().saturating_sub(SHOWN);
    html! {
        ul.names {
            @for name in names.iter().take(SHOWN) { li { code { (plain(name)) } } }
            @if more > 0 { li { (say!(lang, "and {more} more", "另有 {more} 个")) } }
        }
    }
}

pub fn outside_link(url: &str) -> Markup {
    let href = is_web_address(url).then_some(url);
    html! { a href=[href] target="_blank" rel="noreferrer" { (plain(url)) } }
}

pub fn project(dir: &Path) -> Markup {
    let name = dir.file_name().unwrap_or(dir.as_os_str()).to_string_lossy();
    html! { span.project title=(dir.display()) { (plain(name)) } }
}

pub fn age(lang: Language, time: Timestamp) -> Markup {
    let local = time.to_zoned_datetime(TimeZone::system());
    let minutes = Timestamp::now().duration_since(time).as_mins();
    let (hours, days) = (minutes / 60, minutes / (24 * 60));
    let words = match days {
        _ if minutes < 1 => say!(lang, "just now", "刚刚"),
        _ if hours < 1 => say!(lang, "{minutes} min ago", "{minutes} 分钟前"),
        ..2 => say!(lang, "{hours} h ago", "{hours} 小时前"),
        2..30 => say!(lang, "{days} days ago", "{days} 天前"),
        _ => local.date().to_string(),
    };
    html! { time datetime=(time) title=(local.strftime("%Y-%m-%d %H:%M:%S")) { (words) } }
}

/// With commas between its thousands.
pub fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn cost(lang: Language, usd: Option<f64>) -> String {
    match usd {
        Some(usd) if usd > 0.0 && usd < 0.1 => format!("${usd:.4}"),
        Some(usd) => format!("${usd:.2}"),
        None => say!(lang, "cost unknown", "费用未知"),
    }
}

pub fn usage(lang: Language, usage: Usage) -> String {
    let (input, output) = (number(usage.input_tokens), number(usage.output_tokens));
    let cost = cost(lang, usage.cost_usd);
    say!(
        lang,
        "{cost} · {input} tokens in, {output} out",
        "{cost} · 输入 {input}，输出 {output} token"
    )
}
