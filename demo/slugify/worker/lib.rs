//! Turns titles into URL slugs.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

pub fn slugify(title: &str) -> String {
    let plain: String = title.nfd().filter(|&c| !is_combining_mark(c)).nfc().collect();
    let words = plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
