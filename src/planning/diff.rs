//! Makes a diff fit to show a model: without secrets, and in parts if need be.

use std::path::Path;

use crate::{
    context::{secrets, source},
    text::tokens,
};

/// In lines. A small change to a lock file can be read, and may not be what the plan asked for.
const LONGEST_LOCK_DIFF: usize = 200;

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

pub struct Shown {
    pub diff: String,
    /// The files whose changes are not in it.
    pub unseen: Vec<String>,
}

/// Leaves out secrets, the files that are `private`, and what would only fill the prompt.
pub fn fit_to_show(diff: &str, is_private: impl Fn(&Path) -> bool) -> Shown {
    let (mut shown, mut unseen) = (String::new(), Vec::new());
    for section in sections(diff) {
        let is_withheld = |path: &Path| secrets::is_secret_file(path) || is_private(path);
        let is_long = section.lines().count() > LONGEST_LOCK_DIFF;
        let reason = if paths(section).map(Path::new).any(is_withheld) {
            Some("withheld: this file may hold secrets")
        } else if is_long && paths(section).any(source::is_lock_file) {
            Some("a lock file changed, and its long diff is left out")
        } else {
            None
        };
        if let Some(reason) = reason {
            shown += &format!("{}\n({reason})\n", section.lines().next().unwrap_or_default());
            unseen.extend(paths(section).last().map(String::from));
        } else if let Some((header, _)) = section.split_once("\nGIT binary patch\n") {
            shown += &format!("{header}\n(a binary or non-UTF-8 file changed)\n");
        } else if paths(section).any(source::is_notebook) {
            shown += &source::without_base64(section);
        } else {
            shown += section;
        }
    }
    Shown { diff: secrets::mask(shown), unseen }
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
