//! Picks our own headings to match the language of a request.

use std::ops::RangeInclusive;

#[derive(Clone, Copy)]
pub struct Language {
    chinese: bool,
}

impl Language {
    pub fn for_request(request: &str) -> Self {
        let count =
            |range: RangeInclusive<char>| request.chars().filter(|c| range.contains(c)).count();
        let han = count('\u{4e00}'..='\u{9fff}');
        let kana = count('\u{3040}'..='\u{30ff}');
        let latin = count('a'..='z');
        Self { chinese: han * 8 > latin && kana == 0 }
    }

    pub fn pick(self, english: &'static str, chinese: &'static str) -> &'static str {
        if self.chinese { chinese } else { english }
    }
}
