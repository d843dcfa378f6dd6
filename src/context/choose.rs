//! Spends a budget on the text that is most likely to be edited, for the tokens that it costs.

use rustc_hash::FxHashMap;

use super::{
    excerpt::{Excerpt, MARK_TOKENS},
    pack::{self, Level},
    rank::Ranked,
    survey::Survey,
};

/// A file of no more tokens than this goes whole or not at all.
const SMALL_FILE: usize = 800;
/// An excerpt with this percentage of its file grows into the file, which is easier to read.
const NEARLY_ALL: usize = 70;
/// Added to a piece's cost in ordering, so that the pack is not made of crumbs.
const PIECE_OVERHEAD: f32 = 40.0;
/// Percentages of the budget.
const FOR_SIGNATURES: usize = 4;
const FOR_GUIDES: usize = 2;
const FOR_NAMED: usize = 25;
/// Files at the top that say how the project is built and tested, which every plan needs.
const GUIDES: &[&str] = &[
    "README.md",
    "AGENTS.md",
    "CLAUDE.md",
    "CODEBUDDY.md",
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "CMakeLists.txt",
    "Makefile",
];

#[derive(Clone)]
pub enum Form {
    Full,
    Excerpt(Excerpt),
    Outline,
}

impl Form {
    fn has(&self, piece: usize) -> bool {
        match self {
            Self::Full => true,
            Self::Excerpt(excerpt) => excerpt.has(piece),
            Self::Outline => false,
        }
    }
}

#[derive(Clone)]
pub struct Choice<'a> {
    pub file: &'a Survey<'a>,
    pub form: Form,
}

/// What the pack has already, by path.
pub type Sent = FxHashMap<String, Form>;

/// Whole files and excerpts for `budget` tokens, in the order of `files` but with the guides and
/// the files that the request names first.
pub fn choose<'a>(files: &[&'a Ranked<'a>], budget: usize, sent: &Sent) -> Vec<Choice<'a>> {
    let for_signatures = budget * FOR_SIGNATURES / 100;
    let mut purse = Purse {
        files,
        sent,
        room: budget - for_signatures,
        taken: files.iter().map(|_| Taken::default()).collect(),
    };
    let mut first = purse.take_guides(budget * FOR_GUIDES / 100);
    first.extend(purse.take_named(budget * FOR_NAMED / 100));
    for Offer { file, piece, .. } in offers(files, sent) {
        match piece {
            Some(piece) => purse.take_piece(file, piece),
            None => purse.take_file(file),
        }
    }

    let mut room = purse.room + for_signatures;
    let mut choices = Vec::new();
    for (ranked, taken) in files.iter().zip(purse.taken) {
        let Some(mut form) = taken.form else { continue };
        if let Form::Excerpt(excerpt) = &mut form
            && !sent.contains_key(ranked.path())
        {
            excerpt.complete_outline(&ranked.survey, &mut room);
        }
        choices.push(Choice { file: &ranked.survey, form });
    }
    choices.sort_by_key(|choice| !first.contains(&choice.file.path));
    choices
}

/// A piece, or a whole file, that could be sent.
struct Offer {
    file: usize,
    piece: Option<usize>,
    /// The logarithm of its chance for each token.
    worth: f32,
}

/// The best first.
fn offers(files: &[&Ranked], sent: &Sent) -> Vec<Offer> {
    let mut offers = Vec::new();
    for (file, Ranked { survey, score, shares, .. }) in files.iter().enumerate() {
        let worth = |share: f32, tokens: f32| score + (share / (tokens + PIECE_OVERHEAD)).ln();
        let earlier = sent.get(survey.path);
        // An empty file's name says all.
        if survey.tokens == 0 || matches!(earlier, Some(Form::Full)) {
            continue;
        }
        if survey.tokens <= SMALL_FILE {
            offers.push(Offer { file, piece: None, worth: worth(1.0, survey.tokens as f32) });
            continue;
        }
        for (index, (piece, &share)) in survey.pieces.iter().zip(shares).enumerate() {
            if !earlier.is_some_and(|form| form.has(index)) {
                let worth = worth(share, piece.tokens as f32);
                offers.push(Offer { file, piece: Some(index), worth });
            }
        }
    }
    offers.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    offers
}

#[derive(Default)]
struct Taken {
    form: Option<Form>,
    tokens: usize,
}

struct Purse<'a> {
    files: &'a [&'a Ranked<'a>],
    sent: &'a Sent,
    room: usize,
    /// One for each of `files`.
    taken: Vec<Taken>,
}

impl<'a> Purse<'a> {
    /// Takes those that fit in their `share`, and returns their paths.
    fn take_guides(&mut self, mut share: usize) -> Vec<&'a str> {
        let mut guides = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let is_wanted = GUIDES.contains(&file.path()) && !self.sent.contains_key(file.path());
            if is_wanted && file.survey.tokens <= share {
                share -= file.survey.tokens;
                self.take_file(index);
                guides.push(file.path());
            }
        }
        guides
    }

    /// The same for the lines that the request cites, and the files that it names beyond doubt.
    fn take_named(&mut self, share: usize) -> Vec<&'a str> {
        let floor = self.room.saturating_sub(share);
        let mut named = Vec::new();
        for (index, file) in self.files.iter().copied().enumerate() {
            let Ranked { survey, mentioned, shares, .. } = file;
            if matches!(self.sent.get(survey.path), Some(Form::Full)) {
                continue;
            }
            let before = self.room;
            let pieces = 0..survey.pieces.len();
            if !mentioned.lines.is_empty() {
                let cited = pieces.clone().filter(|&at| mentioned.cites(&survey.pieces[at].piece));
                self.take_pieces(index, cited, floor);
            }
            let left = self.room.saturating_sub(floor);
            if mentioned.by_path == 1.0 && survey.tokens <= left {
                self.take_file(index);
            } else if mentioned.by_path == 1.0 {
                let mut best: Vec<usize> = pieces.collect();
                best.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
                self.take_pieces(index, best, self.room - left / 4);
            }
            if self.room < before {
                named.push(survey.path);
            }
        }
        named
    }

    /// Takes those that are new, and leave at least `floor` of the room.
    fn take_pieces(&mut self, index: usize, pieces: impl IntoIterator<Item = usize>, floor: usize) {
        let file = &self.files[index].survey;
        for piece in pieces {
            let is_sent = self.sent.get(file.path).is_some_and(|form| form.has(piece));
            if !is_sent && self.room >= floor + file.pieces[piece].tokens as usize {
                self.take_piece(index, piece);
            }
        }
    }

    fn take_file(&mut self, index: usize) {
        let (taken, file) = (&mut self.taken[index], &self.files[index].survey);
        // Most offers come after the room is spent, and this spares working out their headings.
        if file.tokens > self.room + taken.tokens {
            return;
        }
        let tokens = cost_in_full(file);
        if let Some(left) = (self.room + taken.tokens).checked_sub(tokens) {
            self.room = left;
            *taken = Taken { form: Some(Form::Full), tokens };
        }
    }

    fn take_piece(&mut self, index: usize, piece: usize) {
        let (taken, file) = (&mut self.taken[index], &self.files[index].survey);
        if file.pieces[piece].tokens as usize > self.room {
            return;
        }
        let (mut excerpt, opening) = match &taken.form {
            Some(Form::Excerpt(excerpt)) if !excerpt.has(piece) => (excerpt.clone(), 0),
            Some(_) => return,
            None => {
                (Excerpt::empty(file), pack::frame_cost(file.path, Level::Excerpt) + MARK_TOKENS)
            }
        };
        let cost = opening + excerpt.cost_of(file, piece);
        let Some(left) = self.room.checked_sub(cost) else { return };
        self.room = left;
        excerpt.add(file, piece);
        *taken = Taken { form: Some(Form::Excerpt(excerpt)), tokens: taken.tokens + cost };
        if taken.tokens * 100 >= file.tokens * NEARLY_ALL && !self.sent.contains_key(file.path) {
            self.take_file(index);
        }
    }
}

pub fn cost_in_full(file: &Survey) -> usize {
    file.tokens + pack::frame_cost(file.path, Level::Full)
}
