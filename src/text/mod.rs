//! Text from outside: decoding it, cutting it to size and keeping keys out of it.

pub mod file;
pub mod language;
pub mod markdown;
pub mod redact;
pub mod shell;
pub mod stream;
pub mod tokens;

use std::io;

use sha2::{Digest, Sha256};

const CUT: &str = "…";

/// The start of `text` in at most `max` bytes, marked if anything was cut.
pub fn head(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    format!("{}{CUT}", &text[..text.floor_char_boundary(max.saturating_sub(CUT.len()))])
}

/// The end of `text` in at most `max` bytes, marked if anything was cut.
pub fn tail(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let start = text.ceil_char_boundary(text.len() - max.saturating_sub(CUT.len()));
    format!("{CUT}{}", &text[start..])
}

/// `text` on one line of at most `max` bytes.
pub fn one_line(text: &str, max: usize) -> String {
    let start = head(text.trim_start(), max);
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` without the colours and other commands that are meant for a terminal.
pub fn without_escapes(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // Line by line, or an escape that never ends would swallow all that follows.
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            plain.push('\n');
        }
        plain.extend(anstream::adapter::strip_str(line));
    }
    plain
}

/// The candidate that `name` was most likely meant to be.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let name = head(name, 100).to_lowercase();
    let likeness = |candidate: &S| {
        let candidate = candidate.as_ref().to_lowercase();
        let contained = candidate.contains(&name) || name.contains(&candidate);
        strsim::jaro_winkler(&name, &candidate) + f64::from(u8::from(contained))
    };
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// A name for some content: its SHA-256 in hex.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(content))
}

/// The same for all that `source` holds, in bounded memory.
pub fn digest_stream(mut source: impl io::Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut source, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// The last bytes of a stream, in bounded memory.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const KEPT: usize = 8 * 1024;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(Self::KEPT)..]);
        // Not each time, since it may be given a line at a time.
        if self.0.len() > 2 * Self::KEPT {
            self.0.drain(..self.0.len() - Self::KEPT);
        }
    }

    pub fn text(&self, max: usize) -> String {
        tail(String::from_utf8_lossy(&self.0).trim(), max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("中文😀中文", 12), "中文…");
        assert_eq!(tail("中文😀中文", 12), "…中文");
        assert_eq!(head("short", 5), "short");
        assert_eq!(one_line("  a\n\tb  ", 20), "a b");
    }

    #[test]
    fn nearest_prefers_a_name_that_holds_the_word() {
        let names = ["cwd", "checks", "acceptanceCriteria", "timeoutSeconds"];
        assert_eq!(nearest("criteria", names), Some("acceptanceCriteria"));
        assert_eq!(nearest("timeoutSecs", names), Some("timeoutSeconds"));
    }
}
