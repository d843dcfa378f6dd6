//! Other people's text, shown for what it is.

use maud::{Markup, Render, html};

use crate::text::without_escapes;

/// These show as nothing, or reorder what follows, and so can make code read as what it is not.
fn is_deceptive(character: char) -> bool {
    matches!(character,
        '\0'..='\x08' | '\x0b'..='\x1f' | '\x7f'..='\u{9f}' | '\u{ad}' | '\u{61c}' | '\u{115f}'
        | '\u{1160}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
        | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e01ef}')
}

/// Escaped, and with a visible mark for each deceptive character.
pub fn plain(text: impl AsRef<str>) -> Markup {
    let (mut markup, mut rest) = (Markup::default(), text.as_ref());
    while let Some((at, character)) = rest.char_indices().find(|&(_, it)| is_deceptive(it)) {
        rest[..at].render_to(&mut markup.0);
        let name = format!("U+{:04X}", u32::from(character));
        html! { span.unseen { (name) } }.render_to(&mut markup.0);
        rest = &rest[at + character.len_utf8()..];
    }
    rest.render_to(&mut markup.0);
    markup
}

/// The same for what a program has written for a terminal, without its colours.
pub fn printed(text: &str) -> Markup {
    plain(without_escapes(&text.replace("\r\n", "\n").replace('\r', "\n")))
}

/// Nothing else may become a link, since other kinds of address can run a script.
pub fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// One of our own sentences, which has commands and names between backticks.
pub fn message(text: &str) -> Markup {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return printed(text);
    }
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (printed(part)) } } @else { (printed(part)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_what_cannot_be_seen_is_named() {
        assert_eq!(
            plain("<b>\u{202e}中\t\"").0,
            "&lt;b&gt;<span class=\"unseen\">U+202E</span>中\t&quot;"
        );
        assert_eq!(printed("\x1b[31mFAILED\x1b[0m\r\n\x1b]0;open\nlater").0, "FAILED\n\nlater");
    }
}
