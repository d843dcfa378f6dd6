//! The words of a task, and how often a text uses and defines them.

use rustc_hash::FxHashMap;

const MOST_TERMS: usize = 1000;
const FILLER: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "it", "of", "on",
    "or", "that", "the", "this", "to", "when", "with", "add", "fix", "fixed", "fixes", "feat",
    "chore", "refactor", "use",
];
const DEFINERS: &[&str] = &[
    "def",
    "class",
    "fn",
    "struct",
    "enum",
    "trait",
    "func",
    "type",
    "function",
    "interface",
    "const",
    "define",
    "macro_rules",
    "fun",
    "void",
];

/// What to look for. A term is a stemmed word, a pair of CJK characters or a whole identifier.
pub struct Query {
    words: FxHashMap<Vec<u8>, usize>,
    identifiers: FxHashMap<Vec<u8>, usize>,
    /// One for each term.
    pub kinds: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    /// One word as an identifier. Only its definitions are telling.
    PlainName,
    /// Such as `read_exact` or `JoinSet`.
    CompoundName,
}

#[derive(Clone, Copy, Default)]
pub struct Hits {
    pub uses: u32,
    pub definitions: u32,
}

#[derive(Default)]
pub struct Counts {
    /// By term, for the terms that occur.
    pub hits: FxHashMap<usize, Hits>,
    pub words: u32,
}

impl Query {
    pub fn new(task: &str) -> Self {
        let mut query =
            Self { words: Default::default(), identifiers: Default::default(), kinds: Vec::new() };
        let mut buffer = Vec::new();
        for_each_token(task, |token, _| {
            if query.kinds.len() >= MOST_TERMS
                || FILLER.iter().any(|word| token.eq_ignore_ascii_case(word.as_bytes()))
            {
                return;
            }
            let mut add = |table: &mut FxHashMap<Vec<u8>, usize>, term: &[u8], kind| {
                table.entry(term.to_vec()).or_insert_with(|| {
                    query.kinds.push(kind);
                    query.kinds.len() - 1
                });
            };
            let mut parts = 0;
            for_each_word(token, &mut buffer, |word| {
                parts += 1;
                add(&mut query.words, word, Kind::Word);
            });
            let kind = if parts > 1 { Kind::CompoundName } else { Kind::PlainName };
            add(&mut query.identifiers, fold(token, &mut buffer), kind);
        });
        query
    }

    pub fn count(&self, text: &str) -> Counts {
        let mut counts = Counts::default();
        let mut buffer = Vec::new();
        let mut defining = false;
        let mut method_follows = false;
        for_each_token(text, |token, after| {
            // In Go a method's name comes after its receiver.
            let defined = defining || (method_follows && after.starts_with(b"("));
            let mut hit = |term: Option<&usize>| {
                if let Some(&term) = term {
                    let hits = counts.hits.entry(term).or_default();
                    hits.uses += 1;
                    hits.definitions += u32::from(defined);
                }
            };
            let mut words = 0;
            for_each_word(token, &mut buffer, |word| {
                words += 1;
                hit(self.words.get(word));
            });
            if defined || words > 1 {
                hit(self.identifiers.get(fold(token, &mut buffer)));
            }
            counts.words += words;
            let definer =
                after.starts_with(b" ") && DEFINERS.iter().any(|word| word.as_bytes() == token);
            let has_receiver = definer && after.starts_with(b" (");
            method_follows = (method_follows && !defined && !after.starts_with(b"\n"))
                || (has_receiver && token == b"func");
            defining = definer && !has_receiver;
        });
        counts
    }
}

/// Visits each identifier and each pair of neighbouring CJK characters, with the text after it.
fn for_each_token(text: &str, mut visit: impl FnMut(&[u8], &[u8])) {
    let bytes = text.as_bytes();
    // The first bytes of three-byte characters from kana to Hangul; CJK punctuation is E3 80.
    let is_cjk =
        |at: usize| matches!(bytes.get(at..at + 2), Some([0xe4..=0xed, _] | [0xe3, 0x81..=0xbf]));
    let mut at = 0;
    while at < bytes.len() {
        let length = bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        if length > 1 && length <= 80 {
            visit(&bytes[at..at + length], &bytes[at + length..]);
        } else if length == 0 && bytes[at] >= 0xe3 && is_cjk(at) && is_cjk(at + 3) {
            visit(&bytes[at..at + 6], &[]);
        }
        at += length.max(1);
    }
}

/// `readExact` and `read_exact` fold to the same.
fn fold<'a>(token: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    buffer.extend(token.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase));
    buffer
}

/// Splits `parseHTTP_headers` into `pars`, `http` and `header`.
fn for_each_word(token: &[u8], buffer: &mut Vec<u8>, mut visit: impl FnMut(&[u8])) {
    let mut start = 0;
    for end in 1..=token.len() {
        let boundary = token.get(end).is_none_or(|&next| {
            let opens_word = || {
                !token[end - 1].is_ascii_uppercase()
                    || token.get(end + 1).is_some_and(u8::is_ascii_lowercase)
            };
            next == b'_' || (next.is_ascii_uppercase() && opens_word())
        });
        if boundary {
            let word = fold(&token[start..end], buffer);
            if word.len() > 1 {
                visit(stem(word));
            }
            start = end;
        }
    }
}

/// Crude, but the same on both sides: `parse`, `parser`, `parsed` and `parsing` meet at `pars`.
fn stem(word: &[u8]) -> &[u8] {
    fn without<'a>(word: &'a [u8], ending: &[u8]) -> Option<&'a [u8]> {
        word.strip_suffix(ending).filter(|rest| rest.len() >= 3)
    }
    let word = without(word, b"s").filter(|rest| !rest.ends_with(b"s")).unwrap_or(word);
    let endings: &[&[u8]] = match word.last() {
        Some(b'e') => &[b"ate", b"ie", b"e"],
        Some(b'd') => &[b"ated", b"ied", b"ed"],
        Some(b'g') => &[b"ating", b"ing"],
        Some(b'n') => &[b"ation", b"ion"],
        Some(b'r') => &[b"er"],
        Some(b'y') => &[b"y"],
        _ => &[],
    };
    endings.iter().find_map(|ending| without(word, ending)).unwrap_or(word)
}
