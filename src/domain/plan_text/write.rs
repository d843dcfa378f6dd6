//! From a plan to its text.

use super::{FIELDS, Field, Line, PlanText, SCRIPT, SECTIONS, Section, name_of, unticked};
use crate::{
    domain::workplan::Step,
    id::StepId,
    text::{
        language::Language,
        markdown::{Markdown, fenced},
    },
};

impl PlanText {
    pub fn write(&self, language: Language) -> String {
        let (plan, heading) = (self.workplan.tidied(), |it| name_of(&SECTIONS, it, language));
        let steps: Vec<String> =
            (1..).zip(&plan.steps).map(|(at, it)| step(at, it, language)).collect();
        // A box is read as none of the text, so one that is part of it needs another before it.
        let boxed =
            |it: &String| if unticked(it).is_some() { format!("[ ] {it}") } else { it.clone() };
        let criteria: Vec<String> = plan.acceptance_criteria.iter().map(boxed).collect();
        Markdown::new(&format!("# {}", self.title))
            .section(heading(Section::Summary), &prose(&plan.summary, false))
            .section(heading(Section::Details), &prose(&plan.details, false))
            .section(heading(Section::Steps), &steps.join("\n\n"))
            .list(heading(Section::Criteria), &criteria)
            .list(heading(Section::References), &self.references)
            .finish()
    }
}

fn step(number: usize, step: &Step, language: Language) -> String {
    let label =
        |field| format!("{}{}", name_of(&FIELDS, field, language), language.pick(":", "："));
    let mut parts = vec![
        format!("### {number}. {} (`{}`)", step.title, step.id),
        prose(&step.instructions, true),
    ];
    let after: Vec<String> = step.depends_on.iter().map(StepId::to_string).collect();
    for (field, names) in [(Field::Files, &step.files), (Field::After, &after)] {
        if !names.is_empty() {
            parts.push(format!("{} `{}`", label(field), names.join("`, `")));
        }
    }
    let criteria: Vec<String> =
        step.acceptance_criteria.iter().map(|criterion| format!("- [ ] {criterion}")).collect();
    if !criteria.is_empty() {
        parts.push(criteria.join("\n"));
    }
    if !step.checks.is_empty() {
        parts.push(format!("{}\n{}", label(Field::Checks), checks(&step.checks)));
    }
    parts.join("\n\n")
}

fn checks(commands: &[String]) -> String {
    let fits_a_line =
        |it: &String| !it.contains('\n') && !it.starts_with('#') && !it.ends_with('\\');
    if commands.iter().all(fits_a_line) {
        return fenced(&commands.join("\n"));
    }
    let script = |command: &String| fenced(command).replacen('\n', &format!("{SCRIPT}\n"), 1);
    commands.iter().map(script).collect::<Vec<_>>().join("\n")
}

fn prose(text: &str, is_in_step: bool) -> String {
    let indent = |line| if Line::looks_like_layout(line, is_in_step) { " " } else { "" };
    text.lines().map(|line| format!("{}{line}", indent(line))).collect::<Vec<_>>().join("\n")
}
