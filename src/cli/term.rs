//! Writing to a terminal. Text from a worker, a model or a file passes through [`inert`] first.

use std::{
    io,
    io::{IsTerminal, Write},
    time::Duration,
};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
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

pub fn print_json(value: &Value) {
    print_exactly(&escape_active(&format!("{value:#}\n"), |character| {
        format!("\\u{:04x}", u32::from(character))
    }));
}

/// The answer is no unless there is a person to say yes.
pub fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    let _ = write!(io::stderr(), "{question} [y/N] ");
    io::stdin()
        .lines()
        .next()
        .and_then(Result::ok)
        .is_some_and(|answer| answer.trim().to_lowercase().starts_with('y'))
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
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// A label, and its text wrapped beside it.
pub fn field(label: &str, style: Style, text: &str) {
    labelled(label, DIM, style, text, 10).iter().for_each(|line| print(line));
}

pub fn labelled(
    label: &str,
    label_style: Style,
    style: Style,
    text: &str,
    indent: usize,
) -> Vec<String> {
    let (text, room) = (inert(text), width().saturating_sub(indent).clamp(20, 100_000));
    // At spaces only, so that a path is not split at its slashes.
    let options = textwrap::Options::new(room)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let line = |(index, line): (usize, _)| {
        format!(
            "{}{}",
            paint(label_style, format!("{:indent$}", if index == 0 { label } else { "" })),
            paint(style, line)
        )
    };
    textwrap::wrap(text.trim_end(), options).into_iter().enumerate().map(line).collect()
}

/// Aligned columns. The last is cut to fit the terminal.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[(Style, String); N]]) {
    let heading = headings.map(|heading| (DIM, heading.to_owned()));
    let all = || [&heading].into_iter().chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all().map(|row| clip(&row[column].1, 40).width()).max().unwrap_or(0)
    });
    let room = width().saturating_sub(widths[..N - 1].iter().map(|width| width + 2).sum()).max(8);
    for row in all() {
        let cells = row.iter().zip(widths).enumerate().map(|(column, ((style, text), width))| {
            match clip(text, 40) {
                _ if column == N - 1 => paint(*style, clip(text, room)),
                text => paint(*style, &text) + &" ".repeat(width + 2 - text.width()),
            }
        });
        print(&cells.collect::<String>());
    }
}
