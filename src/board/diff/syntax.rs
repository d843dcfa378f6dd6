//! Colours for code, from the grammars that packing also uses.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use strum::EnumCount;
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use crate::context::Grammar;

/// A larger file is shown without colours, since each part of its diff parses all of it.
const LARGEST_FILE: usize = 400 << 10;
/// Text that is made to confuse a parser can keep it busy for minutes.
const PATIENCE: Duration = Duration::from_secs(3);

/// The grammars' names for things, each with its class in the styles.
const CLASSES: [(&str, &str); 13] = [
    ("attribute", "constant"),
    ("comment", "comment"),
    ("constant", "constant"),
    ("constructor", "type"),
    ("escape", "constant"),
    ("function", "function"),
    ("keyword", "keyword"),
    ("label", "constant"),
    ("number", "constant"),
    ("string", "string"),
    ("tag", "type"),
    ("type", "type"),
    ("variable.builtin", "constant"),
];

pub struct Colour {
    pub bytes: Range<usize>,
    pub class: &'static str,
}

/// In order, and none overlapping. Empty if the language is unknown.
pub fn colours(path: &str, text: &str) -> Vec<Colour> {
    if text.len() > LARGEST_FILE {
        return Vec::new();
    }
    let Some(configuration) = Grammar::of(path).and_then(configuration) else { return Vec::new() };
    let gave_up = &AtomicUsize::new(0);
    let (working, work) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            if work.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                gave_up.store(1, Ordering::Relaxed);
            }
        });
        let colours = highlight(configuration, text, gave_up);
        drop(working);
        colours.unwrap_or_default()
    })
}

fn highlight(
    configuration: &HighlightConfiguration,
    text: &str,
    gave_up: &AtomicUsize,
) -> Option<Vec<Colour>> {
    let (mut highlighter, mut open, mut colours) = (Highlighter::new(), Vec::new(), Vec::new());
    let events =
        highlighter.highlight(configuration, text.as_bytes(), None, Some(gave_up), |_| None);
    for event in events.ok()? {
        match event.ok()? {
            HighlightEvent::HighlightStart(highlight) => open.push(CLASSES[highlight.0].1),
            HighlightEvent::HighlightEnd => drop(open.pop()),
            HighlightEvent::Source { start, end } => {
                // A colour that began or ended inside a character could not be shown.
                text.get(start..end)?;
                colours.extend(open.last().map(|&class| Colour { bytes: start..end, class }));
            }
        }
    }
    Some(colours)
}

/// Each is compiled when it is first needed.
fn configuration(grammar: Grammar) -> Option<&'static HighlightConfiguration> {
    type Slot = OnceLock<Option<HighlightConfiguration>>;
    static COMPILED: [Slot; Grammar::COUNT] = [const { OnceLock::new() }; Grammar::COUNT];
    let compile = || {
        let query = queries(grammar).join("\n");
        let mut compiled =
            HighlightConfiguration::new(grammar.language(), "", &query, "", "").ok()?;
        compiled.configure(&CLASSES.map(|(name, _)| name));
        Some(compiled)
    };
    COMPILED[grammar as usize].get_or_init(compile).as_ref()
}

/// A language that extends another has only its additions in its own.
fn queries(grammar: Grammar) -> &'static [&'static str] {
    use tree_sitter_javascript::{HIGHLIGHT_QUERY as JAVASCRIPT, JSX_HIGHLIGHT_QUERY as JSX};
    use tree_sitter_typescript::HIGHLIGHTS_QUERY as TYPESCRIPT;
    match grammar {
        Grammar::Python => &[tree_sitter_python::HIGHLIGHTS_QUERY],
        Grammar::Go => &[tree_sitter_go::HIGHLIGHTS_QUERY],
        Grammar::Rust => &[tree_sitter_rust::HIGHLIGHTS_QUERY],
        Grammar::JavaScript => &[JAVASCRIPT, JSX],
        Grammar::TypeScript => &[JAVASCRIPT, TYPESCRIPT],
        Grammar::Tsx => &[JAVASCRIPT, JSX, TYPESCRIPT],
        Grammar::Java => &[tree_sitter_java::HIGHLIGHTS_QUERY],
        Grammar::C => &[tree_sitter_c::HIGHLIGHT_QUERY],
        Grammar::Cpp => &[tree_sitter_c::HIGHLIGHT_QUERY, tree_sitter_cpp::HIGHLIGHT_QUERY],
        Grammar::Bash => &[tree_sitter_bash::HIGHLIGHT_QUERY],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_its_keywords_and_strings_coloured() {
        for (path, text) in [
            ("a.py", "if a: f(\"中\")"),
            ("a.go", "package a\nfunc f() { if a { g(\"中\") } }"),
            ("a.rs", "fn f() { if a { g(\"中\") } }"),
            ("a.js", "if (a) f(\"中\")"),
            ("a.ts", "if (a as B) f(\"中\")"),
            ("a.tsx", "if (a) f(<b/>, \"中\")"),
            ("a.java", "class A { void f() { if (a) g(\"中\"); } }"),
            ("a.c", "void f() { if (a) g(\"中\"); }"),
            ("a.cpp", "void f() { if (a) b::g(\"中\"); }"),
            ("a.sh", "if a; then b \"中\"; fi"),
        ] {
            let configuration = configuration(Grammar::of(path).unwrap()).expect(path);
            let colours = highlight(configuration, text, &AtomicUsize::new(0)).unwrap();
            let found: Vec<_> =
                colours.iter().map(|it| (&text[it.bytes.clone()], it.class)).collect();
            assert!(found.contains(&("if", "keyword")), "{path}: {found:?}");
            assert!(found.contains(&("\"中\"", "string")), "{path}: {found:?}");
        }
    }
}
