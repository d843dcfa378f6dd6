//! Builds Markdown out of titled sections.

use std::fmt::Write;

pub struct Markdown(String);

impl Markdown {
    pub fn new(opening: &str) -> Self {
        Self(format!("{opening}\n"))
    }

    /// Adds nothing if `body` is empty.
    pub fn section(&mut self, title: &str, body: &str) -> &mut Self {
        if !body.trim().is_empty() {
            let _ = write!(self.0, "\n## {title}\n\n{}\n", body.trim_end());
        }
        self
    }

    pub fn list<S: AsRef<str>>(&mut self, title: &str, items: &[S]) -> &mut Self {
        let lines: Vec<String> = items.iter().map(|item| format!("- {}", item.as_ref())).collect();
        self.section(title, &lines.join("\n"))
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}

/// A code block whose fence is longer than any run of backticks in `text`.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
