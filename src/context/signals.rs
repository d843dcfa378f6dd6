//! The reasons to think that a request is about a file, or about one of its pieces.
//!
//! Most are sums over the request's terms in the manner of BM25, scaled to between 0 and 1.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{
    mentions::{self, Mentioned},
    query::{Kind, Query, Term},
    source,
    survey::{Counter, Counts, Place, Survey, SurveyedPiece},
};
use crate::domain::tampering;

const SIDE_FOLDERS: &[&str] = &[
    "examples",
    "example",
    "bench",
    "benches",
    "benchmarks",
    "docs",
    "doc",
    "vendor",
    "third_party",
    "fixtures",
    "playground",
    "generated",
    "dist",
];

/// Which terms to sum, and where to look for them.
struct Measure {
    name: &'static str,
    place: Place,
    counts: fn(&Term) -> bool,
}

const fn measure(name: &'static str, place: Place, counts: fn(&Term) -> bool) -> Measure {
    Measure { name, place, counts }
}

const OF_TEXT: &[Measure] = &[
    measure("words", Place::Text, is_word),
    measure("title_words", Place::Text, |term| is_word(term) && term.emphasis.in_title),
    measure("prose_words", Place::Text, |term| is_word(term) && term.emphasis.in_prose),
    measure("code_words", Place::Text, |term| is_word(term) && term.emphasis.as_code),
    measure("pairs", Place::Text, |term| term.kind == Kind::Pair),
    measure("names", Place::Text, is_name),
    measure("prose_names", Place::Text, |term| is_name(term) && term.emphasis.in_prose),
];
const OF_NAME: &[Measure] = &[
    measure("named", Place::Name, is_name),
    measure("named_as_code", Place::Name, |term| is_name(term) && term.emphasis.as_code),
    measure("named_in_title", Place::Name, |term| is_name(term) && term.emphasis.in_title),
    measure("name_words", Place::Name, is_word),
    measure("name_title_words", Place::Name, |term| is_word(term) && term.emphasis.in_title),
];
const OF_SIGNATURE: &[Measure] = &[
    measure("signature_names", Place::Signature, |term| is_name(term) && term.emphasis.as_code),
    measure("signature_title_words", Place::Signature, |term| {
        is_word(term) && term.emphasis.in_title
    }),
];

fn is_word(term: &Term) -> bool {
    term.kind == Kind::Word
}

fn is_name(term: &Term) -> bool {
    matches!(term.kind, Kind::PlainName | Kind::CompoundName)
}

/// Each signal by its name, with a value for each file or piece.
pub type Columns = BTreeMap<String, Vec<f32>>;

#[derive(Serialize)]
pub struct Signals {
    pub paths: Vec<String>,
    /// For each file, the line after each of its pieces, counted from 0.
    pub ends: Vec<Vec<u32>>,
    pub of_files: Columns,
    /// The pieces of all files, one file after another.
    pub of_pieces: Columns,
    #[serde(skip)]
    pub(super) mentioned: Vec<Mentioned>,
}

impl Signals {
    pub fn new(query: &Query, files: &[Survey]) -> Self {
        let paths: Vec<&str> = files.iter().map(|file| file.path).collect();
        let mentioned = query.mentions.among(&paths);
        let mut signals = Self {
            paths: paths.iter().map(|&path| path.into()).collect(),
            ends: files
                .iter()
                .map(|file| file.pieces.iter().map(|one| one.piece.lines.end).collect())
                .collect(),
            of_files: Columns::new(),
            of_pieces: Columns::new(),
            mentioned: Vec::new(),
        };
        signals.add_text_of_files(query, files);
        signals.add_paths(query, &paths);
        signals.add_mentions(&mentioned);
        signals.add_text_of_pieces(query, files);
        signals.add_shape_of_pieces(files, &mentioned);
        Self { mentioned, ..signals }
    }

    fn add_text_of_files(&mut self, query: &Query, files: &[Survey]) {
        let field = Field::new(query, files.iter().map(|file| &file.counts).collect());
        for measure in OF_TEXT {
            self.of_files.insert(measure.name.into(), scaled(field.sums(measure)));
        }
        let of_folder = best_in_folder(files, &self.of_files["words"]);
        self.of_files.insert("words_of_folder".into(), of_folder);
        let sizes = files.iter().map(|file| (file.tokens as f32 + 100.0).ln());
        self.of_files.insert("size".into(), sizes.collect());
    }

    fn add_paths(&mut self, query: &Query, paths: &[&str]) {
        let mut counter = Counter::new(query);
        let own_name = |path: &&str| counter.of_name(mentions::last_part(mentions::module(path)));
        let names: Vec<Counts> = paths.iter().map(own_name).collect();
        let folders: Vec<Counts> = paths.iter().map(|path| counter.of_name(folder(path))).collect();
        for (prefix, counts) in [("file", names), ("folder", folders)] {
            let field = Field::new(query, counts.iter().collect());
            for measure in OF_NAME {
                let name = format!("{prefix}_{}", measure.name);
                self.of_files.insert(name, scaled(field.sums(measure)));
            }
        }
        let mut add = |name: &str, test: fn(&str) -> bool| {
            self.of_files.insert(name.into(), paths.iter().map(|path| flag(test(path))).collect())
        };
        add("is_source", source::is_code);
        add("is_test", tampering::is_test);
        add("is_aside", |path| path.split('/').any(|part| SIDE_FOLDERS.contains(&part)));
    }

    fn add_mentions(&mut self, mentioned: &[Mentioned]) {
        let mut add = |name: &str, share: fn(&Mentioned) -> f32| {
            self.of_files.insert(name.into(), mentioned.iter().map(share).collect())
        };
        add("path_mentioned", |mentioned| mentioned.by_path);
        add("module_mentioned", |mentioned| mentioned.by_module);
        add("in_traceback", |mentioned| mentioned.by_traceback);
        add("in_leads", |mentioned| mentioned.by_lead);
    }

    /// A piece's match counts for its file too, where one good definition may be lost in the rest.
    fn add_text_of_pieces(&mut self, query: &Query, files: &[Survey]) {
        let field = Field::new(query, pieces(files).map(|piece| &piece.counts).collect());
        for measure in OF_TEXT.iter().chain(OF_NAME).chain(OF_SIGNATURE) {
            let mut sums = field.sums(measure);
            let best_of_all = best(&sums);
            let mut best_by_file = Vec::new();
            let mut rest = sums.as_mut_slice();
            for file in files {
                let own;
                (own, rest) = rest.split_at_mut(file.pieces.len());
                let best_in_file = best(own);
                best_by_file.push(best_in_file);
                // Where the whole file matches weakly, its pieces should differ little.
                let scale = best_in_file + best_of_all / 4.0 + 1.0;
                own.iter_mut().for_each(|sum| *sum /= scale);
            }
            self.of_files.insert(format!("best_{}", measure.name), scaled(best_by_file));
            self.of_pieces.insert(measure.name.into(), sums);
        }
    }

    fn add_shape_of_pieces(&mut self, files: &[Survey], mentioned: &[Mentioned]) {
        let (words, names) = (&self.of_pieces["words"], &self.of_pieces["signature_names"]);
        let mut shape: BTreeMap<&str, Vec<f32>> = BTreeMap::new();
        let mut first = 0;
        for (file, mentioned) in files.iter().zip(mentioned) {
            let own = first..first + file.pieces.len();
            let (words, names) = (&words[own.clone()], &names[own.clone()]);
            for (index, SurveyedPiece { piece, tokens, .. }) in file.pieces.iter().enumerate() {
                let around = index.saturating_sub(2)..words.len().min(index + 3);
                for (name, value) in [
                    ("size", (*tokens as f32 + 20.0).ln()),
                    ("is_early", flag(piece.lines.start < 40)),
                    ("is_definition", flag(piece.signature.is_some())),
                    ("words_around", words[around].iter().sum::<f32>() / 5.0),
                    ("container_named", piece.container.map_or(0.0, |at| names[at as usize])),
                    ("is_cited", flag(mentioned.cites(piece))),
                ] {
                    shape.entry(name).or_default().push(value);
                }
            }
            first = own.end;
        }
        self.of_pieces.extend(shape.into_iter().map(|(name, values)| (name.into(), values)));
    }
}

/// Texts of one kind, such as all files or all folders' names.
struct Field<'a> {
    query: &'a Query,
    texts: Vec<&'a Counts>,
    mean_words: f32,
    /// By place and term, how many texts have it.
    holders: [Vec<f32>; 3],
}

impl<'a> Field<'a> {
    fn new(query: &'a Query, texts: Vec<&'a Counts>) -> Self {
        let mut holders = [(); 3].map(|()| vec![0.0; query.terms.len()]);
        for hit in texts.iter().flat_map(|counts| &counts.hits) {
            holders[hit.place as usize][usize::from(hit.term)] += 1.0;
        }
        let all_words: u64 = texts.iter().map(|counts| u64::from(counts.words)).sum();
        Self { query, mean_words: all_words as f32 / texts.len() as f32 + 1.0, texts, holders }
    }

    fn sums(&self, measure: &Measure) -> Vec<f32> {
        let weights = self.weights(measure);
        let sum = |counts: &&Counts| {
            let hits = counts.hits.iter().filter(|hit| hit.place == measure.place);
            let half = 0.6 + 0.8 * counts.words as f32 / self.mean_words;
            let strength = |uses: u16| match measure.place {
                Place::Text => saturated(uses.into(), half),
                Place::Signature => 1.0,
                Place::Name => (counts.words_in_name.max(1) as f32).sqrt().recip(),
            };
            hits.map(|hit| weights[usize::from(hit.term)] * strength(hit.uses)).sum()
        };
        self.texts.iter().map(sum).collect()
    }

    /// A term weighs more if it is rare in the code, and if the request repeats it.
    fn weights(&self, measure: &Measure) -> Vec<f32> {
        let all = self.texts.len() as f32;
        let weigh = |(term, held): (&Term, &f32)| {
            let rarity = (1.0 + (all - held + 0.5) / (held + 0.5)).ln();
            flag((measure.counts)(term)) * rarity * 3.0 * saturated(term.count, 2.0)
        };
        self.query.terms.iter().zip(&self.holders[measure.place as usize]).map(weigh).collect()
    }
}

fn pieces<'a>(files: &'a [Survey]) -> impl Iterator<Item = &'a SurveyedPiece> {
    files.iter().flat_map(|file| &file.pieces)
}

fn flag(yes: bool) -> f32 {
    f32::from(u8::from(yes))
}

/// Rises from 0 towards 1, and is halfway there when `count` is `half`.
fn saturated(count: u32, half: f32) -> f32 {
    count as f32 / (count as f32 + half)
}

fn best(values: &[f32]) -> f32 {
    values.iter().copied().fold(0.0, f32::max)
}

/// The best gets nearly 1. The constant keeps a weak best match weak.
fn scaled(mut values: Vec<f32>) -> Vec<f32> {
    let scale = best(&values) + 1.0;
    values.iter_mut().for_each(|value| *value /= scale);
    values
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// For each file, the best of the `scores` in its folder.
fn best_in_folder(files: &[Survey], scores: &[f32]) -> Vec<f32> {
    let mut by_folder: FxHashMap<&str, f32> = FxHashMap::default();
    for (file, &score) in files.iter().zip(scores) {
        let best = by_folder.entry(folder(file.path)).or_default();
        *best = best.max(score);
    }
    files.iter().map(|file| by_folder[folder(file.path)]).collect()
}
