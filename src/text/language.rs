//! Picks our own words to match the language of a request, or of a reader.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq)]
pub struct Language {
    chinese: bool,
}

impl Language {
    pub const ENGLISH: Self = Self { chinese: false };
    pub const CHINESE: Self = Self { chinese: true };

    pub fn for_request(request: &str) -> Self {
        let count =
            |range: RangeInclusive<char>| request.chars().filter(|c| range.contains(c)).count();
        let han = count('\u{4e00}'..='\u{9fff}');
        let kana = count('\u{3040}'..='\u{30ff}');
        let latin = count('a'..='z');
        Self { chinese: han * 8 > latin && kana == 0 }
    }

    pub fn pick<T>(self, english: T, chinese: T) -> T {
        if self.chinese { chinese } else { english }
    }
}
