//! Text of any length as issue bodies and comments, and back again.

use pulldown_cmark::{Event, Parser, Tag};

/// GitHub's limit is 65,536 characters; the rest is room for our marks.
const PART_SIZE: usize = 60_000;
const MARK: &str = "<!-- workbuddy-mcp ";
const SECTION_START: &str = "<!-- workbuddy-mcp start -->";
const SECTION_KEY: &str = "end";
/// Keeps GitHub from trimming the start of a part.
const CONTINUED: &str = "<!-- continued -->\n";
/// Invisible, but it stops `@name` from notifying anyone.
const QUIET_AT: &str = "@\u{200b}";
/// In all that it reads, gh rewrites control characters, and even the text of their escapes. So we
/// write `\u001b` with an invisible space in it, and a control character by its number.
const ESCAPE: &str = "\\u00";
const QUIET_ESCAPE: &str = "\\\u{200b}u00";
const QUIET_CONTROL: &str = "\u{200b}^";

/// Splits at line ends where it can. The parts join to the whole.
pub fn split(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some(limit) = first_over_limit(text) {
        let end = match text[..limit].rfind('\n') {
            Some(newline) if newline > limit / 2 => newline + 1,
            _ => limit,
        };
        let (part, rest) = text.split_at(end);
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

/// The offset of the first character that does not fit in a part.
fn first_over_limit(text: &str) -> Option<usize> {
    let mut size = 0;
    for (offset, character) in text.char_indices() {
        size += match character {
            // The length of what it may be written as.
            '@' | '\\' => 2,
            _ if is_rewritten(character) => 4,
            _ => character.len_utf16(),
        };
        if size > PART_SIZE {
            return Some(offset);
        }
    }
    None
}

/// The hidden mark by which a later attempt recognises what an earlier one posted.
pub fn mark(key: &str) -> String {
    format!("{MARK}{key} ")
}

/// An issue body or a note. The ids of the comments that it continues in are kept here, so that
/// nobody else's comment can pass for a part.
pub fn write(text: &str, key: &str, continued_in: &[u64]) -> String {
    let ids: String = continued_in.iter().map(|id| format!("{id} ")).collect();
    format!("{}\n\n{}{ids}-->", safe_from_gh(&without_mentions(text)), mark(key))
}

pub fn continuation(text: &str, key: &str) -> String {
    format!("{CONTINUED}{}", write(text, key, &[]))
}

/// Our part of a pull request's body, cut to fit. People may write above and below it.
pub fn section(text: &str) -> String {
    format!("{SECTION_START}\n{}", write(split(text)[0].trim_end(), SECTION_KEY, &[]))
}

/// `body` with a new text in our part. `None` if someone has removed our marks.
pub fn with_section(body: &str, text: &str) -> Option<String> {
    let (above, rest) = body.split_once(SECTION_START)?;
    let (_, below) = rest.rsplit_once(&format!("{}-->", mark(SECTION_KEY)))?;
    Some(format!("{above}{}{below}", section(text)))
}

/// The text, and the comments that it continues in. Edits on the web come back with CRLF.
pub fn read(body: &str) -> (String, Vec<u64>) {
    let body = as_written(&body.replace("\r\n", "\n").replace(QUIET_AT, "@"));
    let body = body.strip_prefix(CONTINUED).unwrap_or(&body);
    let Some((text, rest)) = body.rsplit_once(MARK) else { return (body.into(), Vec::new()) };
    let Some((mark, added_below)) = rest.split_once("-->") else {
        return (body.into(), Vec::new());
    };
    let ids = mark.split_whitespace().skip(1).filter_map(|id| id.parse().ok()).collect();
    (format!("{}{added_below}", text.strip_suffix("\n\n").unwrap_or(text)), ids)
}

fn is_rewritten(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\r' | '\t')
}

fn safe_from_gh(text: &str) -> String {
    let mut safe = String::new();
    for character in text.replace(ESCAPE, QUIET_ESCAPE).chars() {
        if is_rewritten(character) {
            safe += &format!("{QUIET_CONTROL}{:02x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

fn as_written(safe: &str) -> String {
    let mut pieces = safe.split(QUIET_CONTROL);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.get(..2).and_then(|number| u8::from_str_radix(number, 16).ok()) {
            Some(number) if is_rewritten(number.into()) => {
                text.push(number.into());
                text += &piece[2..];
            }
            _ => text.extend([QUIET_CONTROL, piece]),
        }
    }
    text.replace(QUIET_ESCAPE, ESCAPE)
}

/// Code is left as it is, since GitHub finds no mentions there and people copy it.
fn without_mentions(text: &str) -> String {
    let (mut quiet, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        let is_code = matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
        if is_code && range.start >= done {
            quiet.extend([&silence_mentions(&text[done..range.start]), &text[range.clone()]]);
            done = range.end;
        }
    }
    quiet + &silence_mentions(&text[done..])
}

/// An `@` inside an address or a URL is no mention.
fn silence_mentions(prose: &str) -> String {
    let mut quiet = String::new();
    for piece in prose.split_inclusive('@') {
        let word = piece.rsplit(char::is_whitespace).next().unwrap_or(piece);
        if let Some(before) = piece.strip_suffix('@')
            && !before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !word.contains("://")
        {
            quiet.extend([before, QUIET_AT]);
        } else {
            quiet.push_str(piece);
        }
    }
    quiet
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_mentions_are_silenced_and_reading_undoes_it() {
        let text = "ask @ann, 问@bo, a@b.c, https://x.org/@c, `@d`\n\n```py\n@property\n```\n";
        let body = write(text, "key", &[7, 8]);
        assert_eq!(body.matches(QUIET_AT).count(), 2);
        assert!(body.contains("@\u{200b}ann") && body.contains("@\u{200b}bo"));
        assert_eq!(read(&body.replace('\n', "\r\n")), (text.into(), vec![7, 8]));
    }

    #[test]
    fn parts_stay_under_the_limit_whatever_they_hold() {
        for text in [
            " @a".repeat(50_000),
            "😀".repeat(70_000),
            "  line\n".repeat(30_000),
            "\\u001b\x1b".repeat(20_000),
        ] {
            let bodies: Vec<String> =
                split(&text).iter().map(|part| continuation(part, "key")).collect();
            assert!(bodies.iter().all(|body| body.encode_utf16().count() < 65_536));
            assert!(bodies.iter().map(|body| read(body.trim()).0).collect::<String>() == text);
        }
    }
}
