//! Makes a diff fit to show a model: without secrets, and in parts if need be.

use std::path::Path;

use crate::{
    context::{secrets, source},
    text::tokens,
};

/// In lines. A small change to a lock file can be read, and may not be what the plan asked for.
const LONGEST_LOCK_DIFF: usize = 200;

/// Splits by file. In a task's diff, a file that is not UTF-8 has a readable copy before its
/// binary patch, and that is a section too.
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
fn paths(section: &str) -> Vec<String> {
    let header = section.lines().map(uncommented).take_while(|line| !line.starts_with("@@"));
    header.filter_map(path_in).collect()
}

fn path_in(line: &str) -> Option<String> {
    if let Some(path) = line.strip_prefix("rename from ").or(line.strip_prefix("rename to ")) {
        return Some(unquoted(path));
    }
    let side = unquoted(line.strip_prefix("--- ").or(line.strip_prefix("+++ "))?);
    let (prefix, path) = side.split_once('/')?;
    // A file has `a/` or `b/` before it, and `/dev/null` has nothing.
    if prefix.is_empty() { None } else { Some(path.into()) }
}

/// Git puts a tab after a name with a space. It writes an odd name as a string of C, and by default
/// any name that is not ASCII: `"\344\270\255"`.
fn unquoted(name: &str) -> String {
    let name = name.trim_end_matches('\t');
    let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', letter, ..] => (escaped_by(letter), 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn escaped_by(letter: u8) -> u8 {
    match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        other => other,
    }
}

pub fn changed_files(diff: &str) -> Vec<String> {
    let mut files: Vec<String> = sections(diff).into_iter().flat_map(paths).collect();
    files.dedup();
    files
}

pub struct Shown {
    pub diff: String,
    /// The files whose changes are not in it.
    pub unseen: Vec<String>,
}

/// Leaves out secrets, private files, and what would only fill the prompt.
pub fn fit_to_show(diff: &str, is_private: impl Fn(&Path) -> bool) -> Shown {
    let (mut shown, mut unseen) = (String::new(), Vec::new());
    for section in sections(diff) {
        let paths = paths(section);
        let is_withheld = |path: &Path| secrets::is_secret_file(path) || is_private(path);
        let is_long = section.lines().count() > LONGEST_LOCK_DIFF;
        let reason = if paths.iter().map(Path::new).any(is_withheld) {
            Some("withheld: this file may hold secrets")
        } else if is_long && paths.iter().any(|path| source::is_lock_file(path)) {
            Some("a lock file changed, and its long diff is left out")
        } else {
            None
        };
        if let Some(reason) = reason {
            shown += &format!("{}\n({reason})\n", section.lines().next().unwrap_or_default());
            unseen.extend(paths.last().cloned());
        } else if let Some((header, _)) = section.split_once("\nGIT binary patch\n") {
            shown += &format!("{header}\n(a binary or non-UTF-8 file changed)\n");
        } else if paths.iter().any(|path| source::is_notebook(path)) {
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
