//! A plan as Markdown that people can read, edit and hand back.
//!
//! A line is layout only if it starts at the margin. So prose that looks like layout is written
//! with one more space before it, which Markdown does not show.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::read;

use super::workplan::Workplan;
use crate::text::language::Language;

#[derive(Debug, Default, PartialEq)]
pub struct PlanText {
    pub title: String,
    pub workplan: Workplan,
    /// Markdown links.
    pub references: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Summary,
    Details,
    Steps,
    Criteria,
    References,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Files,
    After,
    Checks,
}

/// Each in English, in Chinese, and then as people also write it.
const SECTIONS: [(Section, &[&str]); 5] = [
    (Section::Summary, &["Summary", "概要"]),
    (Section::Details, &["Details", "方案"]),
    (Section::Steps, &["Steps", "步骤"]),
    (Section::Criteria, &["Acceptance criteria", "验收标准"]),
    (Section::References, &["References", "参考资料"]),
];
const FIELDS: [(Field, &[&str]); 3] = [
    (Field::Files, &["Files", "文件", "File"]),
    (Field::After, &["After", "依赖", "Depends on"]),
    (Field::Checks, &["Checks", "检查", "Check"]),
];

/// Marks a code block as one command. Any other has a command on each line.
const SCRIPT: &str = "script";

fn name_of<T: PartialEq>(
    table: &[(T, &[&'static str])],
    wanted: T,
    language: Language,
) -> &'static str {
    let names = table.iter().find(|(item, _)| *item == wanted).expect("each has a row").1;
    language.pick(names[0], names[1])
}

fn named<T: Copy>(table: &[(T, &[&str])], given: &str) -> Option<T> {
    let is_it = |name: &&str| name.eq_ignore_ascii_case(given.trim());
    table.iter().find(|(_, names)| names.iter().any(is_it)).map(|(item, _)| *item)
}

/// What a line among the steps is, with the rest of its text.
enum Line<'a> {
    Section(Section),
    Step(&'a str),
    Field(Field, &'a str),
    Criterion(&'a str),
    Prose,
}

impl<'a> Line<'a> {
    fn of(line: &'a str) -> Self {
        if line.starts_with(char::is_whitespace) {
            return Self::Prose;
        }
        if let Some(section) = line.strip_prefix("## ").and_then(|name| named(&SECTIONS, name)) {
            return Self::Section(section);
        }
        if let Some(heading) = line.strip_prefix("### ") {
            return Self::Step(heading);
        }
        // Whatever its level, nobody writes such a heading for anything but a step.
        if let Some(heading) = line.strip_prefix('#').map(|it| it.trim_start_matches(['#', ' ']))
            && heading.starts_with(|character: char| character.is_ascii_digit())
            && title_and_id(heading).is_some()
        {
            return Self::Step(heading);
        }
        if let Some(criterion) = bullet(line).and_then(unticked) {
            return Self::Criterion(criterion);
        }
        // People also write a field in bold, or as an item of a list.
        let Some((name, rest)) = bullet(line).unwrap_or(line).split_once([':', '：']) else {
            return Self::Prose;
        };
        let is_bold = name.starts_with("**");
        let rest = if is_bold { rest.strip_prefix("**").unwrap_or(rest) } else { rest };
        named(&FIELDS, name.trim_matches('*')).map_or(Self::Prose, |it| Self::Field(it, rest))
    }

    /// Whether this line of prose would be taken for layout, were it at the margin.
    fn looks_like_layout(line: &str, is_in_step: bool) -> bool {
        match Line::of(line.trim_start_matches(' ')) {
            Line::Section(_) => true,
            Line::Prose => false,
            _ => is_in_step,
        }
    }
}

/// A Chinese keyboard gives brackets of the full width.
fn title_and_id(heading: &str) -> Option<(&str, &str)> {
    let without_end = heading.trim_end().strip_suffix([')', '）'])?.strip_suffix('`')?;
    let splits = ["(`", "（`"].into_iter().filter_map(|opening| without_end.rsplit_once(opening));
    splits.min_by_key(|(_, id)| id.len())
}

fn bullet(line: &str) -> Option<&str> {
    ["- ", "* ", "+ "].iter().find_map(|mark| line.strip_prefix(mark))
}

fn unticked(item: &str) -> Option<&str> {
    ["[ ] ", "[x] ", "[X] "].iter().find_map(|mark| item.strip_prefix(mark))
}
