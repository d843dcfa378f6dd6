//! One reading of a file: its size, its pieces, and the query's terms in each.
//!
//! The text is dropped afterwards, so that a large repository is never in memory at once.

use super::{
    pieces::{self, Piece},
    query::{Query, TermId},
    words::{fold, for_each_token, for_each_word},
};
use crate::text::tokens;

/// A longer line is data, which says nothing of a definition.
const LONGEST_SIGNATURE: usize = 160;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Text,
    Signature,
    /// The name that a piece defines.
    Name,
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub term: TermId,
    pub uses: u16,
    pub place: Place,
}

#[derive(Default)]
pub struct Counts {
    pub hits: Box<[Hit]>,
    pub words: u32,
    pub words_in_name: u32,
}

pub struct Survey<'a> {
    pub path: &'a str,
    pub tokens: usize,
    pub counts: Counts,
    pub pieces: Box<[SurveyedPiece]>,
}

pub struct SurveyedPiece {
    pub piece: Piece,
    pub tokens: u32,
    pub signature_tokens: u32,
    pub counts: Counts,
}

impl<'a> Survey<'a> {
    pub fn new(path: &'a str, text: &str, query: &Query) -> Self {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let mut counter = Counter::new(query);
        let mut rest = text;
        let survey = |piece: Piece| {
            let own_lines = &lines[piece.lines.start as usize..piece.lines.end as usize];
            let own_text;
            (own_text, rest) = rest.split_at(own_lines.iter().map(|line| line.len()).sum());
            let signature = piece.signature.map_or("", |line| signature(lines[line as usize]));
            SurveyedPiece {
                piece,
                tokens: tokens::estimate(own_text) as u32,
                signature_tokens: tokens::estimate(signature) as u32,
                counts: counter.of_definition(own_text, signature, pieces::name(signature)),
            }
        };
        let pieces: Box<[SurveyedPiece]> = pieces::split(&lines).into_iter().map(survey).collect();
        Self {
            path,
            tokens: pieces.iter().map(|piece| piece.tokens as usize).sum(),
            counts: counter.sum(pieces.iter().map(|piece| &piece.counts)),
            pieces,
        }
    }
}

/// The part of a definition's opening line that stands for it.
pub fn signature(line: &str) -> &str {
    line[..line.floor_char_boundary(LONGEST_SIGNATURE)].trim_end()
}

pub struct Counter<'a> {
    query: &'a Query,
    tally: Tally,
    buffer: Vec<u8>,
}

impl<'a> Counter<'a> {
    pub fn new(query: &'a Query) -> Self {
        let tally = Tally { uses: vec![0; query.terms.len()], used: Vec::new() };
        Self { query, tally, buffer: Vec::new() }
    }

    pub fn of_name(&mut self, name: &str) -> Counts {
        self.of_definition("", "", name)
    }

    fn of_definition(&mut self, text: &str, signature: &str, name: &str) -> Counts {
        let mut hits = Vec::new();
        let words = self.count(text, Place::Text, &mut hits);
        self.count(signature, Place::Signature, &mut hits);
        let words_in_name = self.count(name, Place::Name, &mut hits);
        Counts { hits: hits.into(), words, words_in_name }
    }

    /// Adds to `hits`, and returns the number of words.
    fn count(&mut self, text: &str, place: Place, hits: &mut Vec<Hit>) -> u32 {
        let Self { query, tally, buffer } = self;
        let (mut words, mut previous) = (0, None);
        for_each_token(text, |token, _| {
            let (words_before, mut all_are_terms) = (words, true);
            for_each_word(token, |word| {
                words += 1;
                let term = query.word(word, buffer);
                all_are_terms &= term.is_some();
                if let Some(term) = term {
                    tally.add(term, 1);
                    if let Some(pair) = previous.and_then(|before| query.pair(before, term)) {
                        tally.add(pair, 1);
                    }
                }
                previous = term;
            });
            // In running text, a name of one word has been counted as that word.
            let is_telling = words - words_before > 1 || place != Place::Text;
            if all_are_terms
                && is_telling
                && let Some(&name) = query.names.get(fold(token, buffer))
            {
                tally.add(name, 1);
            }
        });
        hits.extend(tally.take(place));
        words
    }

    /// The counts of the text that these `parts` make up.
    fn sum<'b>(&mut self, parts: impl Iterator<Item = &'b Counts>) -> Counts {
        let mut words = 0;
        for part in parts {
            words += part.words;
            for hit in part.hits.iter().filter(|hit| hit.place == Place::Text) {
                self.tally.add(hit.term, hit.uses);
            }
        }
        Counts { hits: self.tally.take(Place::Text).collect(), words, words_in_name: 0 }
    }
}

struct Tally {
    /// By term.
    uses: Vec<u16>,
    used: Vec<TermId>,
}

impl Tally {
    fn add(&mut self, term: TermId, more: u16) {
        let uses = &mut self.uses[usize::from(term)];
        if *uses == 0 {
            self.used.push(term);
        }
        *uses = uses.saturating_add(more);
    }

    fn take(&mut self, place: Place) -> impl Iterator<Item = Hit> {
        let Self { uses, used } = self;
        used.drain(..).map(move |term| Hit {
            term,
            uses: std::mem::take(&mut uses[usize::from(term)]),
            place,
        })
    }
}
