//! Plans and judgements as Markdown.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    domain::workplan::{Judgement, Step, Workplan},
    id::StepId,
    text,
    text::markdown::{Markdown, fenced},
};

/// Picks our own headings to match the language that the model was told to write in.
#[derive(Clone, Copy)]
pub struct Language {
    chinese: bool,
}

impl Language {
    pub fn for_request(request: &str) -> Self {
        let count = |range: std::ops::RangeInclusive<char>| {
            request.chars().filter(|c| range.contains(c)).count()
        };
        let han = count('\u{4e00}'..='\u{9fff}');
        Self { chinese: han * 8 > count('a'..='z') && count('\u{3040}'..='\u{30ff}') == 0 }
    }

    fn pick(self, english: &'static str, chinese: &'static str) -> &'static str {
        if self.chinese { chinese } else { english }
    }
}

/// `answer` is the sound plan, or else the model's text as it came.
pub fn workplan(
    title: &str,
    answer: Result<&Workplan, &String>,
    references: &[String],
    language: Language,
) -> String {
    let mut page = Markdown::new(&format!("# {title}"));
    match answer {
        Ok(plan) => {
            let steps: Vec<String> = plan
                .steps
                .iter()
                .enumerate()
                .map(|(index, one)| step(index + 1, one, language))
                .collect();
            page.section(language.pick("Summary", "概要"), &plan.summary)
                .section(language.pick("Details", "方案"), &plan.details)
                .section(language.pick("Steps", "步骤"), &steps.join("\n\n"))
                .list(language.pick("Acceptance criteria", "验收标准"), &plan.acceptance_criteria)
        }
        Err(text) => page.section(language.pick("Plan (unstructured)", "计划（非结构化）"), text),
    };
    page.list(language.pick("References", "参考资料"), references).finish()
}

fn step(number: usize, step: &Step, language: Language) -> String {
    let mut parts = vec![
        format!("### {number}. {} (`{}`)", step.title, step.id),
        step.instructions.trim().into(),
    ];
    let after: Vec<String> = step.depends_on.iter().map(StepId::to_string).collect();
    for (label, names) in [
        (language.pick("Files:", "文件："), &step.files),
        (language.pick("After:", "依赖："), &after),
    ] {
        parts.extend((!names.is_empty()).then(|| format!("{label} `{}`", names.join("`, `"))));
    }
    let criteria: Vec<String> =
        step.acceptance_criteria.iter().map(|criterion| format!("- [ ] {criterion}")).collect();
    parts.extend((!criteria.is_empty()).then(|| criteria.join("\n")));
    parts.extend((!step.checks.is_empty()).then(|| {
        format!("{}\n{}", language.pick("Checks:", "检查："), fenced(&step.checks.join("\n")))
    }));
    parts.join("\n\n")
}

pub fn judgement(
    opening: &str,
    answer: Result<&Judgement, &String>,
    references: &[String],
    language: Language,
) -> String {
    let mut page = Markdown::new(opening);
    match answer {
        Ok(judgement) => {
            let findings = judgement.criteria.iter().map(|finding| {
                let mark = if finding.met == Some(true) { 'x' } else { ' ' };
                format!("[{mark}] {}: {}", finding.criterion, finding.evidence)
            });
            page.section(
                language.pick("Verdict", "结论"),
                &format!("**{}**\n\n{}", judgement.verdict, judgement.summary),
            )
            .list(language.pick("Criteria", "验收标准"), &findings.collect::<Vec<_>>())
            .list(language.pick("Recommendations", "建议"), &judgement.recommendations)
        }
        Err(text) => {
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
pub fn references(texts: &[&str], citations: &[(String, String)]) -> Vec<String> {
    // ASCII only, since Chinese prose follows a URL with no space.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)https?://(?:[\w\-.~:/?#@!$&*+,;=%]|\([\w\-.%]*\))+").expect("valid")
    });
    let found = texts.iter().flat_map(|text| URL.find_iter(text));
    let bare = found
        .map(|url| url.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?']))
        .map(|url| (url, url));
    let cited = citations.iter().map(|(title, url)| (title.as_str(), url.as_str()));
    let mut seen = std::collections::HashSet::new();
    let fresh = cited.chain(bare).filter(|(_, url)| url.starts_with("http") && seen.insert(*url));
    let link = |(title, url): (&str, &str)| {
        let url = url.replace('(', "%28").replace(')', "%29").replace(' ', "%20");
        format!("[{}]({url})", text::one_line(title, 200).replace(['[', ']'], " "))
    };
    fresh.take(200).map(link).collect()
}
