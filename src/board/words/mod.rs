//! The board's words for what the service names, in English and Chinese.

mod advice;
mod hints;
mod kinds;
mod states;

pub use advice::advice;
pub use hints::hint;

use crate::text::language::Language;

/// What something means for the reader. It is also a class in the styles.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Wary,
    Busy,
    Neutral,
}

#[derive(Clone, Copy)]
pub struct Label {
    pub tone: Tone,
    english: &'static str,
    chinese: &'static str,
}

impl Label {
    pub const UNREADABLE: Self = Self::new(Tone::Bad, "Unreadable", "无法读取");
    /// For what a later version has added.
    const UNKNOWN: Self = Self::new(Tone::Wary, "Unknown to this version", "此版本无法识别");

    pub const fn new(tone: Tone, english: &'static str, chinese: &'static str) -> Self {
        Self { tone, english, chinese }
    }

    pub fn words(self, lang: Language) -> &'static str {
        lang.pick(self.english, self.chinese)
    }
}

/// Gives each variant of an enum its [`Label`].
macro_rules! labels {
    ($type:ident { $($variant:ident => $label:tt,)* }) => {
        impl From<$type> for Label {
            fn from(value: $type) -> Self {
                match value { $($type::$variant => labels!(@one $label),)* }
            }
        }
    };
    (@one unknown) => { Label::UNKNOWN };
    (@one ($tone:ident, $english:literal, $chinese:literal $(,)?)) => {
        Label::new(Tone::$tone, $english, $chinese)
    };
}
use labels;
