//! Two texts side by side, and which of their rows to show.

use std::{fmt, ops::Range, str::FromStr};

use imara_diff::{Algorithm, Diff, InternedInput};

/// Unchanged rows on each side of a change.
const CONTEXT: usize = 3;
/// A fold takes about as much room as this many rows.
const SMALLEST_FOLD: usize = 3;
const FARTHEST_DEFINITION: usize = 1000;
/// What one answer may hold, so that a browser never has much to lay out at once.
const MOST_ROWS: usize = 150;
const MOST_BYTES: usize = 256 << 10;

/// One version of the file.
pub struct Side<'a> {
    pub text: &'a str,
    /// Where each line begins, and then where the last one ends.
    bounds: Vec<usize>,
}

impl<'a> Side<'a> {
    fn new(text: &'a str) -> Self {
        let mut bounds = vec![0];
        for line in text.split_inclusive('\n') {
            bounds.push(bounds[bounds.len() - 1] + line.len());
        }
        Self { text, bounds }
    }

    /// The bytes of these lines, with their endings.
    pub fn span(&self, lines: Range<usize>) -> Range<usize> {
        self.bounds[lines.start]..self.bounds[lines.end]
    }

    fn len(&self) -> usize {
        self.bounds.len() - 1
    }
}

/// Lines that replace others. They count from 0.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// Absent if the line is unchanged.
    pub hunk: Option<usize>,
}

pub struct Rows<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    pub hunks: Vec<Hunk>,
    pub rows: Vec<Row>,
}

/// Some rows, of which the first `open_top` and the last `open_bottom` are shown even if unchanged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub start: usize,
    pub end: usize,
    pub open_top: usize,
    pub open_bottom: usize,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Shown(Range<usize>),
    Folded(Range<usize>),
    /// The answer is full, and this is the rest.
    Later(Window),
}

impl Window {
    pub fn over(rows: Range<usize>) -> Self {
        Self { start: rows.start, end: rows.end, open_top: 0, open_bottom: 0 }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.start, self.end, self.open_top, self.open_bottom)
    }
}

impl FromStr for Window {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Result<Vec<usize>, _> = text.split('-').map(str::parse).collect();
        let Ok(&[start, end, open_top, open_bottom]) = numbers.as_deref() else { return Err(()) };
        Ok(Self { start, end, open_top, open_bottom })
    }
}

impl<'a> Rows<'a> {
    /// Lines are compared with their endings, so that a change to one of those shows too.
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let input = InternedInput::new(old, new);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_lines(&input);
        let lines = |range: Range<u32>| range.start as usize..range.end as usize;
        let hunks = diff.hunks().map(|it| Hunk { old: lines(it.before), new: lines(it.after) });
        let (old, new, hunks) = (Side::new(old), Side::new(new), hunks.collect::<Vec<_>>());

        let unchanged = |(old, new)| Row { old: Some(old), new: Some(new), hunk: None };
        let (mut rows, mut next_old, mut next_new) = (Vec::new(), 0, 0);
        for (number, hunk) in hunks.iter().enumerate() {
            rows.extend((next_old..hunk.old.start).zip(next_new..).map(unchanged));
            let (mut removed, mut added) = (hunk.old.clone(), hunk.new.clone());
            for _ in 0..hunk.old.len().max(hunk.new.len()) {
                rows.push(Row { old: removed.next(), new: added.next(), hunk: Some(number) });
            }
            (next_old, next_new) = (hunk.old.end, hunk.new.end);
        }
        rows.extend((next_old..old.len()).zip(next_new..).map(unchanged));
        Self { old, new, hunks, rows }
    }

    /// The lines added, and those removed.
    pub fn counts(&self) -> (u64, u64) {
        let sum = |side: fn(&Hunk) -> usize| self.hunks.iter().map(side).sum::<usize>() as u64;
        (sum(|hunk| hunk.new.len()), sum(|hunk| hunk.old.len()))
    }

    /// They cover the window, in order.
    pub fn pieces(&self, window: Window) -> Vec<Piece> {
        let end = window.end.min(self.rows.len());
        let is_wanted = |row: usize| {
            row - window.start < window.open_top
                || end - row <= window.open_bottom
                || self.is_near_change(row)
        };
        let (mut pieces, mut at, mut shown, mut bytes) = (Vec::new(), window.start, 0, 0);
        while at < end {
            if shown >= MOST_ROWS || bytes >= MOST_BYTES {
                let open_top = window.open_top.saturating_sub(at - window.start);
                pieces.push(Piece::Later(Window { start: at, end, open_top, ..window }));
                break;
            }
            let unwanted = (at..end).take_while(|&row| !is_wanted(row)).count();
            if unwanted >= SMALLEST_FOLD {
                pieces.push(Piece::Folded(at..at + unwanted));
                at += unwanted;
                continue;
            }
            match pieces.last_mut() {
                Some(Piece::Shown(rows)) => rows.end += 1,
                _ => pieces.push(Piece::Shown(at..at + 1)),
            }
            bytes += self.size_of(self.rows[at]);
            shown += 1;
            at += 1;
        }
        pieces
    }

    /// The first line of the function or class that a row is in, going by its indentation.
    pub fn definition_around(&self, row: usize) -> Option<&'a str> {
        const OPENINGS: [&str; 7] = ["class", "def", "fn", "func", "function", "impl", "struct"];
        let indent = |line: &str| line.len() - line.trim_start().len();
        let at = self.new.bounds[self.rows.get(row)?.new?];
        let (above, below) = self.new.text.split_at(at);
        let mut depth = indent(below.lines().find(|line| !line.trim().is_empty())?);
        for line in above.lines().rev().take(FARTHEST_DEFINITION) {
            if indent(line) >= depth || !line.trim_start().starts_with(char::is_alphabetic) {
                continue;
            }
            depth = indent(line);
            if depth == 0 || line.split_whitespace().any(|word| OPENINGS.contains(&word)) {
                return Some(line.trim());
            }
        }
        None
    }

    fn is_near_change(&self, row: usize) -> bool {
        let near = row.saturating_sub(CONTEXT)..self.rows.len().min(row + CONTEXT + 1);
        self.rows[near].iter().any(|row| row.hunk.is_some())
    }

    fn size_of(&self, row: Row) -> usize {
        let size =
            |side: &Side, line: Option<usize>| line.map_or(0, |at| side.span(at..at + 1).len());
        size(&self.old, row.old) + size(&self.new, row.new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The rows that a reader gets to see by scrolling, and by opening every fold if `unfolds`.
    fn reached(rows: &Rows, window: Window, unfolds: bool) -> Vec<Row> {
        let of_piece = |piece| match piece {
            Piece::Shown(range) => rows.rows[range].to_vec(),
            Piece::Later(rest) => reached(rows, rest.to_string().parse().unwrap(), unfolds),
            Piece::Folded(range) if unfolds => {
                reached(rows, Window { open_top: range.len(), ..Window::over(range) }, unfolds)
            }
            Piece::Folded(_) => Vec::new(),
        };
        rows.pieces(window).into_iter().flat_map(of_piece).collect()
    }

    fn text_of(side: &Side, lines: impl Iterator<Item = usize>) -> String {
        lines.map(|line| &side.text[side.span(line..line + 1)]).collect()
    }

    #[test]
    fn a_row_is_placed_in_its_innermost_definition() {
        let text =
            "class A:\n    def f():\n        pass\n    def g():\n        if x:\n\n            y\n";
        let rows = Rows::new(text, text);
        let found = [0, 3, 5].map(|row| rows.definition_around(row));
        assert_eq!(found, [None, Some("class A:"), Some("def g():")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]
        #[test]
        fn no_change_is_folded_away_and_no_line_is_lost(
            length in 0..900usize,
            edits in prop::collection::vec((0..900usize, 0..400usize, "[a\r\n]{0,9}"), 0..5),
        ) {
            let mut lines: Vec<String> = (0..length).map(|number| format!("{number}\n")).collect();
            let old = lines.concat();
            for (at, count, text) in edits {
                lines.splice(at.min(lines.len())..(at + count).min(lines.len()), [text]);
            }
            let new = lines.concat();
            let rows = Rows::new(&old, &new);
            let whole = Window::over(0..usize::MAX);

            let all = reached(&rows, whole, true);
            prop_assert_eq!(&text_of(&rows.old, all.iter().filter_map(|row| row.old)), &old);
            prop_assert_eq!(&text_of(&rows.new, all.iter().filter_map(|row| row.new)), &new);
            let same = || all.iter().filter(|row| row.hunk.is_none());
            prop_assert_eq!(
                text_of(&rows.old, same().filter_map(|row| row.old)),
                text_of(&rows.new, same().filter_map(|row| row.new))
            );
            let changed = |rows: &[Row]| rows.iter().filter(|row| row.hunk.is_some()).count();
            prop_assert_eq!(changed(&reached(&rows, whole, false)), changed(&all));
        }
    }
}
