//! Writing to a terminal. Text from a worker or a file passes through [`inert`] first.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde_json::Value;

use crate::error::{Code, Error};

/// Control characters could move the cursor or retitle the window; bidi marks could reorder code.
fn is_active(character: char) -> bool {
    let bidi = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    bidi || (character.is_control() && character != '\n' && character != '\t')
}

fn escape_active(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_active(character) {
            true => safe.push_str(&escape(character)),
            false => safe.push(character),
        }
    }
    safe
}

/// Text that a terminal can only show, never obey.
pub fn inert(text: &str) -> String {
    escape_active(&text.replace("\r\n", "\n"), |character| character.escape_default().collect())
}

/// A closed pipe is the reader's choice, not an error.
pub fn print(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn print_json(value: &Value) {
    print(&escape_active(&format!("{value:#}"), |character| {
        format!("\\u{:04x}", u32::from(character))
    }));
}

pub fn exit_code(error: &Error) -> ExitCode {
    ExitCode::from(if error.code == Code::InvalidArgument { 2 } else { 1 })
}

pub fn report(error: &Error) -> ExitCode {
    note(&format!("error: {}\nhint: {}", inert(&error.message), inert(&error.hint)));
    exit_code(error)
}
