//! What a line of source says about where definitions start and end, in any language.

use memchr::memmem::Finder;

/// In lines. A quote that is not closed by then did not open a string.
const LONGEST_STRING: usize = 400;
const CLOSING_WORDS: &[&str] =
    &["end", "where", "fi", "done", "esac", "else", "else:", "finally:", "ensure", "rescue"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Blank,
    /// A comment or an annotation, which belongs to what follows.
    Preface,
    /// A bracket or a keyword that carries on what is above.
    Closer,
    /// Its indentation says nothing: a label, a `#ifdef`, or the inside of a string.
    Inert,
    Code,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub indent: usize,
    pub role: Role,
}

pub fn classify<'a>(source: &[&'a str]) -> Vec<Line<'a>> {
    // Without braces, `name:` is a key in YAML and not a label.
    let has_labels = source.iter().any(|line| line.starts_with('}'));
    let classify_line = |line: &&'a str| {
        let text = line.trim_ascii();
        let role = if has_labels && is_label(text) { Role::Inert } else { role(text) };
        // The inside of a block comment stands one column to the right.
        let offset = usize::from(role == Role::Preface && text.starts_with('*'));
        let indent = (line.len() - line.trim_ascii_start().len()).saturating_sub(offset);
        Line { text, indent, role }
    };
    let mut lines: Vec<Line> = source.iter().map(classify_line).collect();
    let quotes = [r#"""""#, "'''", "`"].map(Finder::new);
    let mut index = 0;
    while index < lines.len() {
        let length = string_length(&lines[index..], &quotes).unwrap_or(0);
        lines[index + 1..=index + length].iter_mut().for_each(|line| line.role = Role::Inert);
        index += length + 1;
    }
    lines
}

fn role(text: &str) -> Role {
    let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    match text.as_bytes().first() {
        None => Role::Blank,
        Some(b'}' | b')' | b']' | b'{' | b'>') => Role::Closer,
        Some(b'#') if starts(&["#if", "#el", "#end", "#region", "#pragma"]) => Role::Inert,
        Some(b'#' | b'@') => Role::Preface,
        Some(b'/' | b'*' | b'-') if starts(&["//", "/*", "* ", "*/", "--"]) || text == "*" => {
            Role::Preface
        }
        Some(b't') if text.starts_with("template") => Role::Preface,
        Some(b'd' | b'e' | b'f' | b'r' | b'w') if CLOSING_WORDS.contains(&text) => Role::Closer,
        Some(b'e' | b'r') if starts(&["rescue ", "except "]) => Role::Closer,
        _ => Role::Code,
    }
}

fn is_label(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let after = rest.strip_prefix(':').map(str::trim_ascii_start);
    after.is_some_and(|after| after.is_empty() || after.starts_with('/'))
}

/// How many more lines a string goes on for, if the first line opens one.
fn string_length(lines: &[Line], quotes: &[Finder]) -> Option<usize> {
    let (first, rest) = lines.split_first()?;
    let bytes = first.text.as_bytes();
    if first.role == Role::Preface
        || !bytes.iter().any(|byte| matches!(byte, b'"' | b'\'' | b'`' | b'<'))
    {
        return None;
    }
    let mut rest = rest.iter().take(LONGEST_STRING);
    let is_odd = |quote: &Finder, text: &[u8]| quote.find_iter(text).count() % 2 == 1;
    let last = match quotes.iter().find(|quote| is_odd(quote, bytes)) {
        Some(quote) => rest.position(|line| is_odd(quote, line.text.as_bytes())),
        None => {
            let word = here_document(first.text)?;
            rest.position(|line| line.text.trim_end_matches(';') == word)
        }
    };
    Some(last? + 1)
}

/// The word that ends it.
fn here_document(text: &str) -> Option<&str> {
    let (_, after) = text.split_once('<')?;
    let after = after.strip_prefix('<')?.trim_start_matches(['<', '~', '-', '"', '\'']);
    let word = after.split(|c: char| !c.is_ascii_uppercase() && c != '_').next()?;
    if word.is_empty() { None } else { Some(word) }
}
