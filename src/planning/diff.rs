//! Makes a diff fit to show a model: without secrets, and in parts if need be.

use std::path::Path;

use crate::context::{secrets, tokens};

/// Splits by file. In a task's diff, the readable copy of a file that is not UTF-8 is a section too.
fn sections(diff: &str) -> Vec<&str> {
    let mut sections = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in diff.split_inclusive('\n') {
        if end > start && uncommented(line).starts_with("diff --git ") {
            sections.push(&diff[start..end]);
            start = end;
        }
        end += line.len();
    }
    sections.push(&diff[start..]);
    sections
}

/// Each line of such a copy is a comment.
fn uncommented(line: &str) -> &str {
    line.strip_prefix("# ").unwrap_or(line)
}

/// The files that a section is about, as its header names them.
fn paths(section: &str) -> impl Iterator<Item = &str> {
    let header = section.lines().map(uncommented).take_while(|line| !line.starts_with("@@"));
    header.filter_map(path_in).map(|path| path.trim_end_matches('\t').trim_matches('"'))
}

fn path_in(line: &str) -> Option<&str> {
    if let Some(path) = line.strip_prefix("rename from ").or(line.strip_prefix("rename to ")) {
        return Some(path);
    }
    let side = line.strip_prefix("--- ").or(line.strip_prefix("+++ "))?;
    let (prefix, path) = side.trim_start_matches('"').split_once('/')?;
    // A file has `a/` or `b/` before it, and `/dev/null` has nothing.
    if prefix.is_empty() { None } else { Some(path) }
}

pub fn changed_files(diff: &str) -> Vec<String> {
    let mut files: Vec<String> =
        sections(diff).into_iter().flat_map(paths).map(String::from).collect();
    files.dedup();
    files
}

pub fn without_secrets(diff: &str) -> String {
    let cleaned = sections(diff).into_iter().map(|section| {
        let title = section.lines().next().unwrap_or_default();
        if paths(section).any(|path| secrets::is_secret_file(Path::new(path))) {
            return format!("{title}\n(withheld: this file holds secrets)\n");
        }
        match section.split_once("\nGIT binary patch\n") {
            Some((header, _)) => format!("{header}\n(a binary or non-UTF-8 file changed)\n"),
            None => section.to_owned(),
        }
    });
    secrets::mask(cleaned.collect())
}

/// Splits between files, or within one only if it alone is over `budget`.
pub fn split(diff: &str, budget: usize) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut used = 0;
    let mut add = |piece: &str, continued: &str| {
        let cost = tokens::estimate(piece);
        if used > 0 && used + cost > budget {
            parts.push(continued.to_owned());
            used = tokens::estimate(continued);
        }
        used += cost;
        if let Some(part) = parts.last_mut() {
            part.push_str(piece);
        }
    };
    for section in sections(diff) {
        if tokens::estimate(section) <= budget {
            add(section, "");
            continue;
        }
        let continued = format!("{} (continued)\n", section.lines().next().unwrap_or_default());
        for (number, mut line) in section.split_inclusive('\n').enumerate() {
            while !line.is_empty() {
                let (piece, rest) = line.split_at(line.ceil_char_boundary(budget.max(2) / 2));
                add(piece, if number == 0 { "" } else { &continued });
                line = rest;
            }
        }
    }
    parts
}
