//! Writing to a terminal. Text from a worker, a model or a file passes through [`inert`] first.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const NOTED: Style = AnsiColor::Cyan.on_default();

/// Control characters could move the cursor or retitle the window; bidi marks could reorder code.
fn escape_active(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe.push_str(&escape(character))
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// Text that a terminal can only show, never obey.
pub fn inert(text: &str) -> String {
    escape_active(&text.replace("\r\n", "\n"), |character| character.escape_default().collect())
}

/// Inert text in a style. The style is dropped again off a terminal and under `NO_COLOR`.
pub fn paint(style: Style, text: impl ToString) -> String {
    format!("{style}{}{style:#}", inert(&text.to_string()))
}

/// A closed pipe is the reader's choice, not an error.
pub fn print(line: &str) {
    let _ = writeln!(anstream::stdout(), "{line}");
}

pub fn print_exactly(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

pub fn note(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn print_json(value: &impl Serialize) {
    let value = serde_json::json!(value);
    let json_escape = |character| format!("\\u{:04x}", u32::from(character));
    print_exactly(&escape_active(&format!("{value:#}\n"), json_escape));
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// The answer is no unless there is a person to say yes.
pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]")) == Some('y')
}

/// The first letter of the answer, if there is a person to give one.
pub fn ask(question: &str) -> Option<char> {
    if !is_interactive() {
        return None;
    }
    let _ = write!(io::stderr(), "{question} ");
    io::stdin().lines().next()?.ok()?.trim().to_lowercase().chars().next()
}

/// Shown only on a terminal, and cleared when dropped.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// The terminal's width, or no limit for a pipe.
pub fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// One inert line of at most `columns`, where a CJK character takes two.
pub fn clip(text: &str, columns: usize) -> String {
    let text = inert(text).replace(['\n', '\t'], " ");
    if text.width() <= columns {
        return text;
    }
    let mut clipped = String::new();
    // The ellipsis takes one column.
    let mut used = 1;
    for character in text.chars() {
        used += character.width().unwrap_or(0);
        if used > columns {
            break;
        }
        clipped.push(character);
    }
    clipped + "…"
}

/// A label, and its text wrapped beside it.
pub fn field(label: &str, style: Style, text: &str) {
    for line in labelled(label, DIM, style, text, 10) {
        print(&line);
    }
}

pub fn labelled(
    label: &str,
    label_style: Style,
    style: Style,
    text: &str,
    indent: usize,
) -> Vec<String> {
    let text = inert(text);
    let room = width().saturating_sub(indent).clamp(20, 100_000);
    // At spaces only, so that a path is not split at its slashes.
    let options = textwrap::Options::new(room)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines = Vec::new();
    for line in textwrap::wrap(text.trim_end(), options) {
        let label = if lines.is_empty() { label } else { "" };
        lines.push(paint(label_style, format!("{label:indent$}")) + &paint(style, line));
    }
    lines
}

/// Aligned columns. The last is cut to fit the terminal.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[(Style, String); N]]) {
    const WIDEST_CELL: usize = 40;
    const GAP: usize = 2;
    let heading = headings.map(|heading| (DIM, heading.to_owned()));
    let all_rows = || [&heading].into_iter().chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all_rows().map(|row| clip(&row[column].1, WIDEST_CELL).width()).max().unwrap_or(0)
    });
    let before_last: usize = widths[..N - 1].iter().map(|width| width + GAP).sum();
    let room_for_last = width().saturating_sub(before_last).max(8);
    for row in all_rows() {
        let mut line = String::new();
        for ((style, text), width) in row[..N - 1].iter().zip(widths) {
            let cell = clip(text, WIDEST_CELL);
            line += &paint(*style, &cell);
            line += &" ".repeat(width + GAP - cell.width());
        }
        let (style, text) = &row[N - 1];
        line += &paint(*style, clip(text, room_for_last));
        print(&line);
    }
}
