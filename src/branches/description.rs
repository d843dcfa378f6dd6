//! The body of a pull request: what was asked for, and what we saw for ourselves.

use crate::{
    domain::{
        evidence::{CheckResult, some_of},
        overrides::Override,
        proof::{Assessment, Proof},
        task::Task,
        workplan::Judgement,
    },
    text::{
        self,
        language::Language,
        markdown::{Markdown, fenced},
    },
};

const SHOWN_TESTS: usize = 15;

pub struct Description<'a> {
    pub summary: &'a str,
    pub criteria: &'a [String],
    /// Those that ran on the pull request's files.
    pub checks: &'a [CheckResult],
    pub assessment: Assessment,
    /// The newest of each chain whose work it has.
    pub tasks: Vec<&'a Task>,
    pub judgement: Option<Judgement>,
    /// Where the plan is published.
    pub plan_url: Option<String>,
}

impl Description<'_> {
    /// What speaks against the work comes first, since a long body is cut at its end.
    pub fn text(&self) -> String {
        let language =
            Language::for_request(&format!("{}{}", self.summary, self.criteria.concat()));
        let criteria: Vec<String> = self.criteria.iter().map(|it| line(it)).collect();
        Markdown::new(&line(self.summary))
            .list(language.pick("Overrides", "破例通过"), &self.overrides())
            .section(language.pick("Checks and tests", "检查与测试"), &self.evidence())
            .list(language.pick("Acceptance criteria", "验收标准"), &criteria)
            .list(language.pick("Findings", "评审意见"), &self.findings())
            .section(language.pick("A model's judgement", "模型评审"), &self.judgement())
            .section(language.pick("Plan", "计划"), self.plan_url.as_deref().unwrap_or_default())
            .finish()
            .trim_start()
            .into()
    }

    fn overrides(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for task in &self.tasks {
            for Override { reason, mut checks, protected_paths, .. } in task.overrides() {
                // A task's override also covers what fails only on its commit.
                if !task.is_step_of_run() {
                    let failed = self.checks.iter().filter(|check| !check.passed());
                    checks = failed.map(|check| check.command.clone()).collect();
                }
                let mut text = format!("{}{reason}", step_of(task));
                if !checks.is_empty() {
                    text += &format!(" (failed: {})", some_of(&checks));
                }
                if !protected_paths.is_empty() {
                    text += &format!(" (protected, and changed: {})", some_of(&protected_paths));
                }
                lines.push(line(&text));
            }
            for check in &task.spec.dropped_checks {
                lines.push(line(&format!("{}a check was dropped: {check}", step_of(task))));
            }
        }
        lines
    }

    fn evidence(&self) -> String {
        let Assessment { proof, comparison } = &self.assessment;
        if *proof == Proof::None {
            return "No check has run on these files.".into();
        }
        let mut lines = vec![format!("proof: {proof}")];
        for check in self.checks {
            lines.push(format!("{}: {}", check.ending(), text::one_line(&check.command, 300)));
        }
        lines.extend(comparison.counts.map(|counts| format!("tests: {counts}")));
        lines.extend(comparison.doubts.iter().map(|doubt| format!("doubt: {}", doubt.message)));
        lines.extend(comparison.notes.iter().map(|note| format!("note: {note}")));
        for &list in comparison.lists.keys() {
            let count = comparison.len_of(list);
            lines.push(format!("\n{} ({count}):", list.title()));
            let names = comparison.names(list).take(SHOWN_TESTS);
            lines.extend(names.map(|name| format!("  {}", text::one_line(name, 200))));
            if count > SHOWN_TESTS {
                lines.push(format!("  and {} more", count - SHOWN_TESTS));
            }
        }
        fenced(&lines.join("\n"))
    }

    fn findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for task in &self.tasks {
            for finding in &task.findings {
                let text = line(&format!("{}{finding}", step_of(task)));
                lines.push(format!("**{}** {text}", finding.status));
            }
        }
        lines
    }

    fn judgement(&self) -> String {
        let Some(Judgement { verdict, summary, .. }) = &self.judgement else {
            return String::new();
        };
        format!("**{verdict}** {}", line(summary))
    }
}

fn step_of(task: &Task) -> String {
    match task.spec.origin.as_ref().and_then(|origin| origin.step.as_ref()) {
        Some(step) if task.is_step_of_run() => format!("{step}: "),
        _ => String::new(),
    }
}

/// Someone's text, which can neither open a block nor a comment that would hide what follows.
fn line(text: &str) -> String {
    let line = text::one_line(text, 2000).replace("<!--", "&lt;!--");
    if line.starts_with(['<', '#', '~']) || line.starts_with("```") {
        format!("\\{line}")
    } else {
        line
    }
}
