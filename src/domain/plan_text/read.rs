//! From a text back to its plan. What could be misread is refused, with its line.

use std::{
    iter::{Peekable, Zip},
    mem,
    ops::RangeFrom,
    str,
};

use super::{Field, Line, PlanText, SCRIPT, Section, bullet, title_and_id, unticked};
use crate::{
    domain::workplan::{Step, Workplan},
    id::StepId,
};

/// The lines that are left, each with its number.
type Lines<'a> = Peekable<Zip<RangeFrom<usize>, str::Lines<'a>>>;

/// `earlier` is the plan that the text was written from, if that is known.
pub fn read(text: &str, earlier: Option<&Workplan>) -> Result<PlanText, String> {
    let mut reader = Reader { section: Section::Summary, read: PlanText::default() };
    let mut lines = (1..).zip(text.lines()).peekable();
    skip_comment(&mut lines);
    if let Some((_, title)) = lines.next_if(|(_, line)| line.starts_with("# ")) {
        reader.read.title = title[2..].trim().into();
    }
    while let Some((number, line)) = lines.next() {
        reader.take(line, &mut lines).map_err(|problem| format!("line {number}: {problem}"))?;
    }
    let mut workplan = mem::take(&mut reader.read.workplan).tidied();
    if let Some(earlier) = earlier {
        keep_scripts(&mut workplan, &earlier.tidied());
    }
    if workplan.steps.is_empty() {
        return Err(
            "it has no step. Each begins \"### 1. Title (`id`)\", under \"## Steps\"".into()
        );
    }
    Ok(PlanText { workplan: workplan.validated()?, ..reader.read })
}

/// Blank lines too. The form that an editor is given starts with one.
fn skip_comment(lines: &mut Lines) {
    skip_blank(lines);
    if lines.peek().is_some_and(|(_, line)| line.starts_with("<!--")) {
        lines.find(|(_, line)| line.contains("-->"));
    }
    skip_blank(lines);
}

fn skip_blank(lines: &mut Lines) {
    while lines.next_if(|(_, line)| line.trim().is_empty()).is_some() {}
}

/// 0.1.0 wrote a command of several lines just as it wrote several commands.
fn keep_scripts(plan: &mut Workplan, earlier: &Workplan) {
    let words =
        |checks: &[String]| checks.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    for step in &mut plan.steps {
        if let Ok(old) = earlier.step(&step.id)
            && old.checks.iter().any(|check| check.contains('\n'))
            && !step.checks.iter().any(|check| check.contains('\n'))
            && step.checks.len() > old.checks.len()
            && words(&old.checks) == words(&step.checks)
        {
            step.checks.clone_from(&old.checks);
        }
    }
}

struct Reader {
    section: Section,
    read: PlanText,
}

impl Reader {
    fn take(&mut self, line: &str, rest: &mut Lines) -> Result<(), String> {
        let PlanText { workplan: plan, references, .. } = &mut self.read;
        match (self.section, Line::of(line)) {
            (_, Line::Section(section)) => self.section = section,
            (Section::Summary, _) => add_prose(&mut plan.summary, line, false),
            (Section::Details, _) => add_prose(&mut plan.details, line, false),
            (Section::Steps, Line::Step(heading)) => plan.steps.push(step_of(heading)?),
            (Section::Steps, kind) => match plan.steps.last_mut() {
                Some(step) => add_to_step(step, kind, line, rest)?,
                None => add_prose(&mut plan.details, line, false),
            },
            (_, Line::Step(_) | Line::Field(..)) if bullet(line).is_none() => {
                return Err("this is part of a step, so it belongs under \"## Steps\"".into());
            }
            _ if line.trim().is_empty() => {}
            // Notes that someone has added at the end.
            _ if line.starts_with("## ") => {
                self.section = Section::Details;
                add_prose(&mut plan.details, line, false);
            }
            (Section::Criteria, _) => {
                let item = bullet(line).ok_or("a criterion begins with \"- \"")?;
                plan.acceptance_criteria.push(continued(unticked(item).unwrap_or(item), rest));
            }
            (Section::References, _) => match bullet(line) {
                Some(link) if link.trim().is_empty() => {}
                Some(link) => references.push(link.trim().into()),
                None => add_prose(&mut plan.details, line, false),
            },
        }
        Ok(())
    }
}

fn add_prose(text: &mut String, line: &str, is_in_step: bool) {
    let was_indented = Line::looks_like_layout(line, is_in_step);
    text.push_str(if was_indented { line.strip_prefix(' ').unwrap_or(line) } else { line });
    text.push('\n');
}

/// An item of a list, with the indented lines that it goes on in.
fn continued(item: &str, rest: &mut Lines) -> String {
    let mut item = item.to_owned();
    let goes_on = |line: &str| line.starts_with("  ") && !line.trim().is_empty();
    while let Some((_, more)) = rest.next_if(|(_, line)| goes_on(line)) {
        item += more;
    }
    item
}

fn step_of(heading: &str) -> Result<Step, String> {
    let Some((title, id)) = title_and_id(heading) else {
        return Err("a step begins \"### 1. Title (`id`)\". For a heading within a step, \
                    use \"####\""
            .into());
    };
    let title = match title.split_once(char::is_whitespace) {
        Some((number, title)) if is_number(number) => title,
        _ => title,
    };
    Ok(Step { id: StepId::new(id), title: title.into(), ..Step::default() })
}

fn is_number(word: &str) -> bool {
    word.strip_suffix('.').is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn add_to_step(step: &mut Step, kind: Line, line: &str, rest: &mut Lines) -> Result<(), String> {
    match kind {
        Line::Field(Field::Files, names) => step.files.extend(list(names)),
        Line::Field(Field::After, ids) => step.depends_on.extend(list(ids).map(StepId::new)),
        Line::Field(Field::Checks, after) => match checks(rest)? {
            Some(commands) if after.trim().is_empty() => step.checks.extend(commands),
            _ => return Err("the commands go in a ``` block on the next line".into()),
        },
        Line::Criterion(criterion) => step.acceptance_criteria.push(continued(criterion, rest)),
        _ => add_prose(&mut step.instructions, line, true),
    }
    Ok(())
}

/// Names in backticks may hold commas. People who leave those out write none.
fn list(names: &str) -> impl Iterator<Item = String> {
    let names = names.trim();
    let quoted = names.strip_prefix('`').and_then(|names| names.strip_suffix('`'));
    let names: Vec<&str> = match quoted.map(|names| names.split("`, `").collect::<Vec<_>>()) {
        Some(names) if !names.iter().any(|name| name.contains('`')) => names,
        _ => names.split([',', '，', '、']).map(|name| name.trim().trim_matches('`')).collect(),
    };
    names.into_iter().filter(|name| !name.is_empty()).map(String::from)
}

/// The commands in the code blocks that come next. `None` if none does.
fn checks(rest: &mut Lines) -> Result<Option<Vec<String>>, String> {
    let mut commands = None;
    loop {
        skip_blank(rest);
        let Some((_, opening)) = rest.next_if(|(_, line)| line.starts_with("```")) else {
            return Ok(commands);
        };
        let kind = opening.trim_start_matches('`');
        let block = block(&opening[..opening.len() - kind.len()], rest)?;
        let commands = commands.get_or_insert_with(Vec::new);
        if kind.trim() == SCRIPT {
            commands.push(block);
            continue;
        }
        let joined = block.replace("\\\n", "");
        if joined.lines().any(|line| line.starts_with("### ") && step_of(line).is_ok()) {
            return Err("the block of commands has no ``` before the next step".into());
        }
        // A comment would be a check that cannot fail.
        commands.extend(joined.lines().filter(|it| !it.trim().starts_with('#')).map(String::from));
    }
}

fn block(fence: &str, rest: &mut Lines) -> Result<String, String> {
    let mut block = String::new();
    for (_, line) in rest {
        if line.trim() == fence {
            return Ok(block);
        }
        if line.starts_with(fence) {
            break;
        }
        block += line;
        block.push('\n');
    }
    Err(format!("the block of commands has no {fence} at its end"))
}
