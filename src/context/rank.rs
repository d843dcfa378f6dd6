//! Orders files by how likely the task is to touch them, for the tokens that they cost.
//!
//! The score is a weighted sum of signals. The weights were fitted to the commits of real
//! projects; `benches/relevance.py` measures the result.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::terms::{Counts, Hits, Kind, Query};
use crate::domain::tampering;

const SOURCE_EXTENSIONS: &[&str] = &[
    "py", "go", "rs", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "java", "c", "h", "cc", "cpp",
    "cxx", "hpp", "cs", "kt", "swift", "rb", "php", "scala", "vue", "svelte", "sh", "sql", "lua",
    "dart", "m", "zig", "ex",
];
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

/// A file with such a stem goes by the name of its folder.
const GENERIC_STEMS: &[&str] = &["mod", "index", "__init__", "lib", "main"];

/// What one reading of a file found.
pub struct Survey<'a> {
    pub path: &'a str,
    pub tokens: usize,
    pub content: Counts,
}

pub fn is_guide(path: &str) -> bool {
    GUIDES.contains(&path)
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The weight of each term within one field of the files: the rarer, the more telling.
struct Field<'a> {
    counts: Vec<&'a Counts>,
    rarity: Vec<f64>,
}

impl<'a> Field<'a> {
    fn new(query: &Query, counts: impl IntoIterator<Item = &'a Counts>) -> Self {
        let counts: Vec<&Counts> = counts.into_iter().collect();
        let mut holders = vec![0.0; query.kinds.len()];
        for &term in counts.iter().flat_map(|counts| counts.hits.keys()) {
            holders[term] += 1.0;
        }
        let total = counts.len() as f64;
        let rarity =
            holders.iter().map(|held| (1.0 + (total - held + 0.5) / (held + 0.5)).ln()).collect();
        Self { counts, rarity }
    }

    /// Each file's sum of `weigh` over its terms, scaled so that the best file gets nearly 1.
    fn signal(&self, weigh: impl Fn(usize, Hits, &Counts) -> f64) -> Vec<f64> {
        let sum = |counts: &&Counts| {
            counts
                .hits
                .iter()
                .map(|(&term, &hits)| self.rarity[term] * weigh(term, hits, counts))
                .sum()
        };
        let sums: Vec<f64> = self.counts.iter().map(sum).collect();
        // The constant keeps a weak best match weak.
        let best = sums.iter().copied().fold(0.0, f64::max) + 1.0;
        sums.into_iter().map(|sum| sum / best).collect()
    }
}

/// Indexes into `files`, best first.
pub fn order(task: &str, query: &Query, files: &[Survey]) -> Vec<usize> {
    let signals = signals(task, query, files);
    let score = |file: usize| signals.iter().map(|(weight, values)| weight * values[file]).sum();
    let scores: Vec<f64> = (0..files.len()).map(score).collect();
    let mut order: Vec<usize> = (0..files.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// Each signal's weight, and its value for every file.
fn signals(task: &str, query: &Query, files: &[Survey]) -> Vec<(f64, Vec<f64>)> {
    let content = Field::new(query, files.iter().map(|file| &file.content));
    let is = |term: usize, kind: Kind| flag(query.kinds[term] == kind);
    let total_words: f64 = files.iter().map(|file| f64::from(file.content.words)).sum();
    let mean_words = total_words / files.len() as f64 + 1.0;
    let bm25 = content.signal(|term, hits, counts| {
        let half = 0.8 + 1.2 * f64::from(counts.words) / mean_words;
        is(term, Kind::Word) * saturated(hits.uses, half)
    });
    let bm25_of_folder = best_in_folder(files, &bm25);
    let words_present = content.signal(|term, _, _| is(term, Kind::Word));
    let words_defined =
        content.signal(|term, hits, _| is(term, Kind::Word) * saturated(hits.definitions, 1.0));
    let plain_names_defined =
        content.signal(|term, hits, _| is(term, Kind::PlainName) * flag(hits.definitions > 0));
    let compound_names_defined =
        content.signal(|term, hits, _| is(term, Kind::CompoundName) * flag(hits.definitions > 0));
    let compound_names_used =
        content.signal(|term, hits, _| is(term, Kind::CompoundName) * saturated(hits.uses, 0.5));

    let names: Vec<Counts> = files.iter().map(|file| query.count(own_name(file.path))).collect();
    let folders: Vec<Counts> = files.iter().map(|file| query.count(folder(file.path))).collect();
    let name_matches =
        Field::new(query, &names).signal(|_, _, counts| 1.0 / f64::from(counts.words));
    let folder_matches = Field::new(query, &folders).signal(|_, _, _| 1.0);

    let mentioned = mentioned_paths(task);
    let is_mentioned = |path: &str| mentioned.iter().any(|end| Path::new(path).ends_with(end));
    let by_path =
        |test: &dyn Fn(&str) -> bool| files.iter().map(|file| flag(test(file.path))).collect();
    let log_size = files.iter().map(|file| (file.tokens as f64 + 100.0).ln()).collect();
    vec![
        (4.6, bm25),
        (1.2, words_present),
        (1.1, words_defined),
        (0.6, plain_names_defined),
        (1.2, compound_names_defined),
        (1.9, compound_names_used),
        (1.3, name_matches),
        (1.5, folder_matches),
        (1.0, bm25_of_folder),
        (6.0, by_path(&is_mentioned)),
        (3.6, by_path(&is_source)),
        (-3.6, by_path(&tampering::is_test)),
        (-0.7, by_path(&is_in_side_folder)),
        (-0.7, log_size),
    ]
}

fn flag(yes: bool) -> f64 {
    f64::from(u8::from(yes))
}

/// Rises from 0 towards 1, and is halfway there when `count` is `half`.
fn saturated(count: u32, half: f64) -> f64 {
    f64::from(count) / (f64::from(count) + half)
}

/// For each file, the best of the `scores` in its folder.
fn best_in_folder(files: &[Survey], scores: &[f64]) -> Vec<f64> {
    let mut by_folder: FxHashMap<&str, f64> = FxHashMap::default();
    for (file, &score) in files.iter().zip(scores) {
        let best = by_folder.entry(folder(file.path)).or_default();
        *best = best.max(score);
    }
    files.iter().map(|file| by_folder[folder(file.path)]).collect()
}

/// Whole paths, or their ends, as the task spells them.
fn mentioned_paths(task: &str) -> Vec<&str> {
    task.split(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| word.contains('.'))
        .take(200)
        .collect()
}

fn folder(path: &str) -> &str {
    folder_and_name(path).0
}

/// The name that a file goes by, without its extensions.
fn own_name(path: &str) -> &str {
    let (folder, name) = folder_and_name(path);
    let stem = name.split('.').next().unwrap_or(name);
    if GENERIC_STEMS.contains(&stem) { folder_and_name(folder).1 } else { stem }
}

fn is_source(path: &str) -> bool {
    path.rsplit('.').next().is_some_and(|end| SOURCE_EXTENSIONS.contains(&end))
}

fn is_in_side_folder(path: &str) -> bool {
    path.split('/').any(|part| SIDE_FOLDERS.contains(&part))
}
