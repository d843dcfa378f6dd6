//! Cuts requests and code into the same words, so that they can be matched.

use std::ops::Range;

pub const OPENINGS: usize = 32 * 32 * 32;

/// Visits each identifier and each pair of neighbouring CJK characters, with its place in `text`.
pub fn for_each_token(text: &str, mut visit: impl FnMut(&[u8], Range<usize>)) {
    let bytes = text.as_bytes();
    // The first bytes of three-byte characters from kana to Hangul; CJK punctuation is E3 80.
    let is_cjk =
        |at: usize| matches!(bytes.get(at..at + 2), Some([0xe4..=0xed, _] | [0xe3, 0x81..=0xbf]));
    let mut at = 0;
    while at < bytes.len() {
        let length = bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        if length > 1 && length <= 80 {
            visit(&bytes[at..at + length], at..at + length);
        } else if length == 0 && bytes[at] >= 0xe3 && is_cjk(at) && is_cjk(at + 3) {
            visit(&bytes[at..at + 6], at..at + 6);
        }
        at += length.max(1);
    }
}

/// `readExact` and `read_exact` fold to the same.
pub fn fold<'a>(token: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    buffer.extend(token.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase));
    buffer
}

/// Splits `parseHTTP_headers` into `parse`, `HTTP` and `headers`.
pub fn for_each_word(token: &[u8], mut visit: impl FnMut(&[u8])) {
    let mut start = 0;
    for end in 1..=token.len() {
        let boundary = token.get(end).is_none_or(|&next| {
            let opens_word = || {
                !token[end - 1].is_ascii_uppercase()
                    || token.get(end + 1).is_some_and(u8::is_ascii_lowercase)
            };
            next == b'_' || (next.is_ascii_uppercase() && opens_word())
        });
        if boundary {
            let word = &token[start + usize::from(token[start] == b'_')..end];
            if word.len() > 1 {
                visit(word);
            }
            start = end;
        }
    }
}

/// The form in which words are compared.
pub fn root<'a>(word: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    stem(fold(word, buffer))
}

/// A number below [`OPENINGS`] that a word shares with its [`root`].
pub fn opening(word: &[u8]) -> usize {
    word.iter().take(3).fold(0, |number, byte| number * 32 + usize::from(byte % 32))
}

/// Crude, but the same on both sides: `parse`, `parser`, `parsed` and `parsing` meet at `pars`.
fn stem(word: &[u8]) -> &[u8] {
    fn without<'a>(word: &'a [u8], ending: &[u8]) -> Option<&'a [u8]> {
        word.strip_suffix(ending).filter(|rest| rest.len() >= 3)
    }
    let word = without(word, b"s").filter(|rest| !rest.ends_with(b"s")).unwrap_or(word);
    let endings: &[&[u8]] = match word.last() {
        Some(b'e') => &[b"ate", b"ie", b"e"],
        Some(b'd') => &[b"ated", b"ied", b"ed"],
        Some(b'g') => &[b"ating", b"ing"],
        Some(b'n') => &[b"ation", b"ion"],
        Some(b'r') => &[b"er"],
        Some(b'y') => &[b"y"],
        _ => &[],
    };
    endings.iter().find_map(|ending| without(word, ending)).unwrap_or(word)
}
