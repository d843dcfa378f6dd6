//! One line of code, with its colours and its changed words.

use std::ops::Range;

use maud::{Markup, html};

use super::syntax::Colour;
use crate::{
    board::html::{parts::number, plain},
    text::language::Language,
};

/// A minified file can be one line of megabytes, which no browser lays out.
const LONGEST_LINE: usize = 50_000;

pub struct Line<'a> {
    /// The whole file.
    pub text: &'a str,
    /// With its ending.
    pub bytes: Range<usize>,
    pub colours: &'a [Colour],
    pub marks: &'a [Range<usize>],
    /// Whether its ending may be what has changed.
    pub shows_ending: bool,
}

impl Line<'_> {
    pub fn show(&self, lang: Language) -> Markup {
        let whole = &self.text[self.bytes.clone()];
        let content = whole.strip_suffix("\r\n").or(whole.strip_suffix('\n')).unwrap_or(whole);
        let shown = content.floor_char_boundary(LONGEST_LINE);
        let cut = number((content.len() - shown) as u64);
        html! {
            (self.code(self.bytes.start..self.bytes.start + shown))
            @if shown < content.len() {
                span.unseen.aside {
                    (say!(lang, "{cut} more bytes are not shown", "另有 {cut} 字节未显示"))
                }
            }
            @if self.shows_ending && whole.ends_with("\r\n") { span.ending.aside { "CRLF" } }
            @if self.shows_ending && !whole.ends_with('\n') {
                span.ending.aside { (lang.pick("no newline at the end", "末尾没有换行")) }
            }
        }
    }

    fn code(&self, bytes: Range<usize>) -> Markup {
        let first = self.colours.partition_point(|colour| colour.bytes.end <= bytes.start);
        let last = self.colours.partition_point(|colour| colour.bytes.start < bytes.end);
        let colours = self.colours.get(first..last).unwrap_or_default();
        let marks = self.marks_within(&bytes);

        let edges = colours.iter().map(|colour| &colour.bytes).chain(&marks);
        let mut cuts: Vec<usize> = edges.flat_map(|range| [range.start, range.end]).collect();
        cuts.retain(|cut| bytes.contains(cut));
        cuts.extend([bytes.start, bytes.end]);
        cuts.sort_unstable();
        cuts.dedup();
        let colour_at = |at: usize| {
            let colour = colours.get(colours.partition_point(|colour| colour.bytes.end <= at))?;
            colour.bytes.contains(&at).then_some(colour.class)
        };
        html! {
            @for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
                @let (text, class) = (plain(&self.text[start..end]), colour_at(start));
                @if marks.iter().any(|mark| mark.contains(&start)) {
                    mark class=[class] { (text) }
                } @else if let Some(class) = class {
                    span class=(class) { (text) }
                } @else {
                    (text)
                }
            }
        }
    }

    /// Empty if the whole line is new, which its background already says.
    fn marks_within(&self, bytes: &Range<usize>) -> Vec<Range<usize>> {
        let indent = bytes.len() - self.text[bytes.clone()].trim_start().len();
        let covers =
            |mark: &Range<usize>| mark.start <= bytes.start + indent && mark.end >= bytes.end;
        if self.marks.iter().any(covers) {
            return Vec::new();
        }
        let overlaps = |mark: &&Range<usize>| mark.start < bytes.end && mark.end > bytes.start;
        self.marks.iter().filter(overlaps).cloned().collect()
    }
}
