//! Plans and judgements as Markdown.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::conversation::Reply;
use crate::{
    domain::{
        plan_text::PlanText,
        proof::Assessment,
        workplan::{Judgement, Workplan},
    },
    llm::Citation,
    text::{
        self,
        language::Language,
        markdown::{Markdown, fenced},
    },
};

const MOST_REFERENCES: usize = 200;

pub fn workplan(
    title: &str,
    reply: &Reply<Workplan>,
    references: Vec<String>,
    language: Language,
) -> String {
    match reply {
        Reply::Structured(plan) => {
            PlanText { title: title.into(), workplan: plan.clone(), references }.write(language)
        }
        Reply::Unstructured(text) => Markdown::new(&format!("# {title}"))
            .section(language.pick("Plan (unstructured)", "计划（非结构化）"), text)
            .list(language.pick("References", "参考资料"), &references)
            .finish(),
    }
}

/// Ours, whatever the model makes of it.
pub fn assessment(Assessment { proof, comparison }: &Assessment) -> String {
    let mut lines = vec![format!("proof: {proof}")];
    lines.extend(comparison.counts.map(|counts| format!("tests: {counts}")));
    for &list in comparison.lists.keys() {
        lines.push(format!("{}: {}", list.words(), comparison.len_of(list)));
    }
    lines.extend(comparison.doubts.iter().map(|doubt| format!("doubt: {}", doubt.message)));
    fenced(&lines.join("\n"))
}

pub fn judgement(
    opening: &str,
    reply: &Reply<Judgement>,
    references: &[String],
    language: Language,
) -> String {
    let mut page = Markdown::new(opening);
    match reply {
        Reply::Structured(judgement) => {
            let findings = judgement.criteria.iter().map(|finding| {
                let mark = if finding.met == Some(true) { 'x' } else { ' ' };
                format!("[{mark}] {}: {}", finding.criterion, finding.evidence)
            });
            let verdict = format!("**{}**\n\n{}", judgement.verdict, judgement.summary);
            page.section(language.pick("Verdict", "结论"), &verdict)
                .list(language.pick("Criteria", "验收标准"), &findings.collect::<Vec<_>>())
                .list(language.pick("Recommendations", "建议"), &judgement.recommendations)
        }
        Reply::Unstructured(text) => {
            page.section(language.pick("Judgement (unstructured)", "评审（非结构化）"), text)
        }
    };
    page.list(language.pick("References", "参考资料"), references).finish()
}

/// A plan that is only its description.
pub fn description(title: &str, description: &str) -> String {
    let heading = Language::for_request(description).pick("References", "参考资料");
    Markdown::new(&format!("# {title}\n\n{}", description.trim()))
        .list(heading, &references(&[description], &[]))
        .finish()
}

/// The sources that the model cited, then the URLs in `texts`, as links.
pub fn references(texts: &[&str], citations: &[Citation]) -> Vec<String> {
    // ASCII only, since Chinese prose follows a URL with no space.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)https?://(?:[\w\-.~:/?#@!$&*+,;=%]|\([\w\-.%]*\))+").expect("valid")
    });
    let found = texts.iter().flat_map(|text| URL.find_iter(text));
    let bare = found
        .map(|url| url.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?']))
        .map(|url| (url, url));
    let cited = citations.iter().map(|source| (source.title.as_str(), source.url.as_str()));
    let mut seen = HashSet::new();
    let mut links = Vec::new();
    for (title, url) in cited.chain(bare) {
        if url.starts_with("http") && seen.insert(url) {
            links.push(link(title, url));
        }
        if links.len() == MOST_REFERENCES {
            break;
        }
    }
    links
}

fn link(title: &str, url: &str) -> String {
    let title = text::one_line(title, 200).replace(['[', ']'], " ");
    let url = url.replace('(', "%28").replace(')', "%29").replace(' ', "%20");
    format!("[{title}]({url})")
}
