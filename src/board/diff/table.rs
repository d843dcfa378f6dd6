//! The rows of a diff as HTML, in one column or two.

use std::{cell::OnceCell, ops::Range};

use maud::{Markup, html};

use super::{
    line::Line,
    rows::{Piece, Row, Rows, Side, Window},
    syntax::{self, Colour},
    words::ChangedWords,
};
use crate::{
    board::{
        address::Address,
        html::{parts::number, plain},
    },
    text::{self, language::Language},
};

/// How many rows one click on a fold shows.
const STEP: usize = 20;

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Layout {
    #[default]
    Unified,
    Split,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Version {
    Old,
    New,
}

pub struct Table<'a> {
    lang: Language,
    path: &'a str,
    rows: &'a Rows<'a>,
    layout: Layout,
    /// Where more of its rows come from.
    address: Address,
    /// For each version, once a line of it is shown.
    colours: [OnceCell<Vec<Colour>>; 2],
    has_mixed_endings: bool,
}

impl<'a> Table<'a> {
    pub fn new(
        lang: Language,
        path: &'a str,
        rows: &'a Rows,
        layout: Layout,
        address: Address,
    ) -> Self {
        let count =
            |ending| rows.old.text.matches(ending).count() + rows.new.text.matches(ending).count();
        let has_mixed_endings = (1..count("\n")).contains(&count("\r\n"));
        Self { lang, path, rows, layout, address, colours: Default::default(), has_mixed_endings }
    }

    pub fn whole(&self) -> Markup {
        html! {
            table.diff.(self.layout) {
                @match self.layout {
                    Layout::Unified => colgroup { col.numbers; col.numbers; col; },
                    Layout::Split => colgroup { col.numbers; col; col.numbers; col; },
                }
                tbody { (self.body(Window::over(0..self.rows.rows.len()))) }
            }
        }
    }

    pub fn body(&self, window: Window) -> Markup {
        html! {
            @for piece in self.rows.pieces(window) {
                @match piece {
                    Piece::Shown(rows) => {
                        @for run in self.rows.rows[rows].chunk_by(|a, b| a.hunk == b.hunk) {
                            (self.run(run))
                        }
                    },
                    Piece::Folded(rows) => (self.fold(rows)),
                    Piece::Later(rest) => tr.lazy data-src=(self.address.with("rows", rest)) {
                        td colspan=(self.columns()) { (self.lang.pick("Loading…", "加载中…")) }
                    },
                }
            }
        }
    }

    fn columns(&self) -> u8 {
        if self.layout == Layout::Split { 4 } else { 3 }
    }

    /// Rows that are all unchanged, or all of one hunk.
    fn run(&self, run: &[Row]) -> Markup {
        let hunk = run[0].hunk.map(|hunk| &self.rows.hunks[hunk]);
        let words = hunk.map(|hunk| ChangedWords::of(self.rows, hunk));
        let (old, new) = (words.as_ref().map(|it| &*it.old), words.as_ref().map(|it| &*it.new));
        html! {
            @match (self.layout, hunk) {
                (Layout::Split, None) => @for row in run {
                    tr {
                        td.number.bare { (row.old.unwrap_or_default() + 1) }
                        (self.code(Version::New, row.new, None))
                        (self.cells(Version::New, row.new, None))
                    }
                },
                (Layout::Split, Some(_)) => @for row in run {
                    tr.changed {
                        (self.cells(Version::Old, row.old, old))
                        (self.cells(Version::New, row.new, new))
                    }
                },
                (Layout::Unified, None) => @for row in run {
                    tr {
                        td.number.bare { (row.old.unwrap_or_default() + 1) }
                        (self.cells(Version::New, row.new, None))
                    }
                },
                (Layout::Unified, Some(_)) => {
                    @for line in run.iter().filter_map(|row| row.old) {
                        tr.changed {
                            (self.number(Version::Old, line, true))
                            td.number.old {}
                            (self.code(Version::Old, Some(line), old))
                        }
                    }
                    @for line in run.iter().filter_map(|row| row.new) {
                        tr.changed { td.number.new {} (self.cells(Version::New, Some(line), new)) }
                    }
                },
            }
        }
    }

    /// A line's number and its code. Only a changed line has `marks`, even if there are none.
    fn cells(
        &self,
        version: Version,
        line: Option<usize>,
        marks: Option<&[Range<usize>]>,
    ) -> Markup {
        html! {
            @match line {
                Some(line) => (self.number(version, line, marks.is_some())),
                None => td.number.void {},
            }
            (self.code(version, line, marks))
        }
    }

    /// The button that comments on the line. The arrow keys reach it, so Tab need not.
    fn number(&self, version: Version, line: usize, is_changed: bool) -> Markup {
        let (number, changed) = (line + 1, is_changed.then_some(version));
        let label = match version {
            Version::Old => {
                say!(self.lang, "Comment on removed line {number}", "评论被删除的第 {number} 行")
            }
            Version::New => say!(self.lang, "Comment on line {number}", "评论第 {number} 行"),
        };
        html! {
            td.number.old[changed == Some(Version::Old)].new[changed == Some(Version::New)] {
                button type="button" tabindex="-1" data-side=(version) data-line=(number)
                    aria-label=(label) { (number) }
            }
        }
    }

    fn code(
        &self,
        version: Version,
        line: Option<usize>,
        marks: Option<&[Range<usize>]>,
    ) -> Markup {
        let Some(line) = line else { return html! { td.void {} } };
        let side: &Side = if version == Version::Old { &self.rows.old } else { &self.rows.new };
        let colours =
            self.colours[version as usize].get_or_init(|| syntax::colours(self.path, side.text));
        let bytes = side.span(line..line + 1);
        let is_unended = !side.text[bytes.clone()].ends_with('\n');
        let shows_ending = marks.is_some() && (self.has_mixed_endings || is_unended);
        let line = Line {
            text: side.text,
            bytes,
            colours,
            marks: marks.unwrap_or_default(),
            shows_ending,
        };
        html! {
            @if marks.is_some() { td.code.(version) { (line.show(self.lang)) } }
            @else { td.code { (line.show(self.lang)) } }
        }
    }

    fn fold(&self, rows: Range<usize>) -> Markup {
        let (lang, count, window) =
            (self.lang, number(rows.len() as u64), Window::over(rows.clone()));
        let button = |window: Window, words: String| {
            html! {
                button type="button" data-unfolds=(self.address.with("rows", window)) { (words) }
            }
        };
        html! {
            tr.folded {
                td colspan=(self.columns()) {
                    @if rows.len() > STEP && rows.start > 0 {
                        (button(
                            Window { open_top: STEP, ..window },
                            say!(lang, "↓ Next {STEP}", "↓ 向下 {STEP} 行"),
                        ))
                    }
                    @if rows.len() > STEP && rows.end < self.rows.rows.len() {
                        (button(
                            Window { open_bottom: STEP, ..window },
                            say!(lang, "↑ Previous {STEP}", "↑ 向上 {STEP} 行"),
                        ))
                    }
                    (button(
                        Window { open_top: rows.len(), ..window },
                        say!(lang, "Show {count} unchanged lines", "显示 {count} 行未改动的内容"),
                    ))
                    @if let Some(opening) = self.rows.definition_around(rows.end) {
                        span.within { (plain(text::head(opening, 120))) }
                    }
                }
            }
        }
    }
}
