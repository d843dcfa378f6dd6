//! What to look for: the terms of a request, and how it uses each.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use rustc_hash::FxHashMap;

use super::{
    mentions::{self, Mentions},
    words::{OPENINGS, fold, for_each_token, for_each_word, opening, root},
};
use crate::domain::plan::Leads;

const MOST_TERMS: usize = 4000;
/// A first line that is longer is a paragraph, of which only the start counts as the title.
const LONGEST_TITLE: usize = 200;
const FILLER: &[&str] = &[
    "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "it", "of", "on", "or",
    "that", "the", "this", "to", "when", "with", "add", "fix", "fixed", "fixes", "feat", "chore",
    "refactor", "use", "we", "was", "were", "would", "could", "should", "but", "which", "so",
    "there", "they", "have", "been", "my", "you", "also", "because", "however", "will", "does",
];

/// Issue templates are full of comments, and an address's words are rarely about the code.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|https?://[!-~]+").expect("the pattern is valid"));

/// What a pack is about.
#[derive(Clone, Copy)]
pub struct Topic<'a> {
    /// Its first line is the title.
    pub text: &'a str,
    pub leads: Option<&'a Leads>,
}

impl<'a> From<&'a str> for Topic<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, leads: None }
    }
}

pub type TermId = u16;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Stemmed. In Chinese, Japanese and Korean, two neighbouring characters.
    Word,
    /// Two words side by side, as in a quoted message or within a name.
    Pair,
    /// One word as a whole identifier.
    PlainName,
    /// Such as `read_exact` or `JoinSet`.
    CompoundName,
}

/// How a request uses a term.
#[derive(Clone, Copy, Default)]
pub struct Emphasis {
    pub in_title: bool,
    /// In the author's own sentences, not only in what they pasted.
    pub in_prose: bool,
    /// It is quoted, called, or named by a traceback.
    pub as_code: bool,
}

pub struct Term {
    pub kind: Kind,
    pub count: u32,
    pub emphasis: Emphasis,
}

#[derive(Default)]
pub struct Query {
    pub terms: Vec<Term>,
    words: FxHashMap<Vec<u8>, TermId>,
    /// How the words start. It spares stemming and hashing most of a codebase.
    openings: Vec<bool>,
    pub names: FxHashMap<Vec<u8>, TermId>,
    pairs: FxHashMap<(TermId, TermId), TermId>,
    pub mentions: Mentions,
}

impl Query {
    pub fn new(topic: Topic) -> Self {
        let mut query = Self {
            mentions: Mentions::new(topic),
            openings: vec![false; OPENINGS],
            ..Self::default()
        };
        if let Some(leads) = topic.leads {
            let emphasis = Emphasis { in_title: true, in_prose: true, as_code: false };
            for name in &leads.identifiers {
                query.add_line(name, Emphasis { as_code: true, ..emphasis });
            }
            for words in &leads.words {
                query.add_line(words, emphasis);
            }
        }
        let text = NOISE.replace_all(topic.text, " ");
        let text = text.trim_start();
        let first_line = text.lines().next().unwrap_or_default();
        let title_end = first_line.ceil_char_boundary(LONGEST_TITLE);
        let (title, body) = text.split_at(title_end);
        query.add_line(title, Emphasis { in_title: true, in_prose: true, as_code: false });

        let mut is_fenced = false;
        for line in body.lines() {
            if line.trim_start().starts_with("```") {
                is_fenced = !is_fenced;
                continue;
            }
            let is_frame = mentions::cites_a_line(line);
            let is_pasted = is_fenced || is_frame || line.starts_with("    ");
            query.add_line(
                line,
                Emphasis { in_title: false, in_prose: !is_pasted, as_code: is_frame },
            );
        }
        query
    }

    pub fn word(&self, word: &[u8], buffer: &mut Vec<u8>) -> Option<TermId> {
        if !self.openings[opening(word)] {
            return None;
        }
        self.words.get(root(word, buffer)).copied()
    }

    /// In either order.
    pub fn pair(&self, first: TermId, second: TermId) -> Option<TermId> {
        self.pairs.get(&(first.min(second), first.max(second))).copied()
    }

    fn add_line(&mut self, line: &str, of_line: Emphasis) {
        let mut buffer = Vec::new();
        let mut previous = None;
        // Every second span is between backticks.
        for (index, span) in line.split('`').enumerate() {
            for_each_token(span, |token, place| {
                if self.terms.len() >= MOST_TERMS {
                    return;
                }
                let mut words = Vec::new();
                for_each_word(token, |word| words.push(root(word, &mut buffer).to_vec()));
                let is_compound = words.len() > 1;
                let as_code = index % 2 == 1 || is_compound || is_call_or_member(span, place);
                if !as_code && FILLER.iter().any(|word| token.eq_ignore_ascii_case(word.as_bytes()))
                {
                    previous = None;
                    return;
                }
                let emphasis = Emphasis { as_code: as_code || of_line.as_code, ..of_line };
                for word in words {
                    self.openings[opening(&word)] = true;
                    let id = note(&mut self.terms, &mut self.words, word, Kind::Word, emphasis);
                    if let Some(before) = previous.replace(id) {
                        let pair = (id.min(before), id.max(before));
                        note(&mut self.terms, &mut self.pairs, pair, Kind::Pair, emphasis);
                    }
                }
                let kind = if is_compound { Kind::CompoundName } else { Kind::PlainName };
                let name = fold(token, &mut buffer).to_vec();
                note(&mut self.terms, &mut self.names, name, kind, emphasis);
            });
        }
    }
}

fn is_call_or_member(text: &str, token: Range<usize>) -> bool {
    let (before, after) = (&text[..token.start], &text[token.end..]);
    let has_member = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_name_start));
    has_member
        || after.starts_with(['(', '['])
        || before.ends_with(['.', '_'])
        || before.ends_with("::")
}

fn is_name_start(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

/// Counts one use of a term, which is added if it is new.
fn note<K: Eq + std::hash::Hash>(
    terms: &mut Vec<Term>,
    ids: &mut FxHashMap<K, TermId>,
    key: K,
    kind: Kind,
    emphasis: Emphasis,
) -> TermId {
    let id = *ids.entry(key).or_insert_with(|| {
        terms.push(Term { kind, count: 0, emphasis });
        (terms.len() - 1) as TermId
    });
    let term = &mut terms[usize::from(id)];
    term.count += 1;
    term.emphasis.in_title |= emphasis.in_title;
    term.emphasis.in_prose |= emphasis.in_prose;
    term.emphasis.as_code |= emphasis.as_code;
    id
}
