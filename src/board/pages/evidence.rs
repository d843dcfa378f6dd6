//! What this program saw for itself, of a task or of a run's branch.

use maud::{Markup, html};

use crate::{
    board::{
        html::{
            message,
            parts::{card, number},
            plain, printed,
        },
        words::{Label, Tone},
    },
    domain::{
        evidence::CheckResult,
        proof::{Comparison, Proof, TestList},
        test_results::Counts,
    },
    text::language::Language,
};

/// The first thing on the page: the proof, what speaks against it, and what to do.
pub struct Verdict<'a> {
    pub label: Label,
    pub comparison: Option<&'a Comparison>,
    /// Further items for its list of objections.
    pub objections: Markup,
    pub advice: Markup,
    pub buttons: Markup,
}

impl Verdict<'_> {
    pub fn show(&self, lang: Language) -> Markup {
        let doubts = self.comparison.map_or(&[][..], |found| &found.doubts);
        html! {
            section #verdict .verdict.(self.label.tone)
                aria-label=(lang.pick("Proof", "证据结论")) {
                div.proof {
                    h2 { (self.label.words(lang)) }
                    @if let Some(found) = self.comparison { (tally(lang, found)) }
                }
                @if !doubts.is_empty() || !self.objections.0.is_empty() {
                    ul.objections {
                        (self.objections)
                        @for doubt in doubts {
                            (objection(
                                Label::from(doubt.kind).words(lang),
                                &message(&doubt.message),
                            ))
                        }
                    }
                }
                div #next .next { p { (self.advice) } div.buttons { (self.buttons) } }
            }
        }
    }
}

pub fn objection(title: &str, details: &Markup) -> Markup {
    html! { li { strong { (title) } " " span { (details) } } }
}

/// An item for each check that counts against the work.
pub fn failed_checks<'a>(
    lang: Language,
    failed: impl IntoIterator<Item = &'a CheckResult>,
) -> Markup {
    html! {
        @for check in failed {
            (objection(&ending(lang, check), &html! { code { (plain(&check.command)) } }))
        }
    }
}

/// A proof that is still to come is not yet a missing one.
pub fn label_of(proof: Proof, is_under_way: bool) -> Label {
    match proof {
        Proof::None if is_under_way => Label::new(Tone::Busy, "Under way", "进行中"),
        proof => proof.into(),
    }
}

fn tally(lang: Language, found: &Comparison) -> Markup {
    let fixed = found.len_of(TestList::Fixed);
    html! {
        p.details {
            @if let Some(Counts { passed, failed, skipped }) = found.counts {
                @let [passed, failed, skipped] = [passed, failed, skipped].map(number);
                span { (say!(
                    lang,
                    "Tests: {passed} passed, {failed} failed, {skipped} skipped",
                    "测试：{passed} 个通过，{failed} 个失败，{skipped} 个跳过",
                )) }
            } @else {
                span { (lang.pick("No tests were counted", "未能统计测试数量")) }
            }
            @if fixed > 0 {
                span { (say!(lang, "{fixed} fixed by this work", "其中 {fixed} 个由本次改动修好")) }
            }
        }
    }
}

fn ending(lang: Language, check: &CheckResult) -> String {
    match check.exit_code {
        _ if check.timed_out => say!(lang, "Timed out", "超时"),
        Some(0) => say!(lang, "Passed", "通过"),
        Some(code) => say!(lang, "Failed with code {code}", "失败，退出码 {code}"),
        None => say!(lang, "Was killed", "被终止"),
    }
}

/// Each check with the end of its output, then the tests by what the work did to them.
pub fn details(
    lang: Language,
    checks: &[CheckResult],
    found: Option<&Comparison>,
    more: &Markup,
) -> Markup {
    let body = html! {
        @for (position, check) in checks.iter().enumerate() {
            (check_result(lang, position, check))
        }
        @if let Some(found) = found {
            @for &list in found.lists.keys() { (test_list(lang, found, list)) }
            @for note in &found.notes { p.muted { (message(note)) } }
        }
        (more)
    };
    card("evidence", lang.pick("What we saw for ourselves", "独立验证结果"), &body)
}

fn check_result(lang: Language, position: usize, check: &CheckResult) -> Markup {
    let tone = if check.passed() { Tone::Good } else { Tone::Bad };
    html! {
        // The outcome is in its id, so that a check that begins to fail opens.
        details.item id={ "check-" (position) "-" (tone) } open[!check.passed()] {
            summary {
                span.badge.(tone) { (ending(lang, check)) }
                code { (plain(&check.command)) }
                span.muted { (format!("{:.1} s", check.seconds)) }
            }
            @if check.output_tail.trim().is_empty() {
                p.muted { (lang.pick("It printed nothing.", "没有输出。")) }
            } @else {
                pre tabindex="0" { (printed(&check.output_tail)) }
            }
        }
    }
}

fn test_list(lang: Language, found: &Comparison, list: TestList) -> Markup {
    let (label, count) = (Label::from(list), found.len_of(list));
    let is_open = count <= 5 || matches!(label.tone, Tone::Bad | Tone::Wary);
    html! {
        details.item id={ "tests-" (list) } open[is_open] {
            summary {
                span.badge.(label.tone) {
                    @if count == 1 { (lang.pick("1 test", "1 个测试")) }
                    @else { (say!(lang, "{count} tests", "{count} 个测试")) }
                }
                span { (label.words(lang)) }
            }
            ul.names {
                @for name in found.names(list) { li { code { (plain(name)) } } }
                @if let Some(more) = found.omitted.get(&list) {
                    li { (say!(lang, "and {more} more", "另有 {more} 个")) }
                }
            }
        }
    }
}
