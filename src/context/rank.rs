//! Orders files by how likely the task is to touch them, for the tokens that they cost.
//!
//! The score is a weighted sum of signals. The weights were fitted to the commits of real
//! projects; `benches/relevance.py` measures the result.

use rustc_hash::FxHashMap;

use super::terms::{Counts, Kind, Query};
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
        counts.iter().flat_map(|counts| counts.hits.keys()).for_each(|&term| holders[term] += 1.0);
        let total = counts.len() as f64;
        let rarity =
            holders.iter().map(|held| (1.0 + (total - held + 0.5) / (held + 0.5)).ln()).collect();
        Self { counts, rarity }
    }

    /// Each file's sum of `weigh` over its terms, scaled so that the best file gets nearly 1.
    fn signal(&self, weigh: impl Fn(usize, super::terms::Hits, &Counts) -> f64) -> Vec<f64> {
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
    let flag = |yes: bool| f64::from(u8::from(yes));
    let is = |term: usize, kind: Kind| flag(query.kinds[term] == kind);
    let (folders, names): (Vec<Counts>, Vec<Counts>) = files
        .iter()
        .map(|file| {
            let (folder, name) = folder_and_name(file.path);
            let stem = name.split('.').next().unwrap_or(name);
            // Such a file goes by the name of its folder.
            let generic = ["mod", "index", "__init__", "lib", "main"].contains(&stem);
            (
                query.count(folder),
                query.count(if generic { folder_and_name(folder).1 } else { stem }),
            )
        })
        .unzip();
    let content = Field::new(query, files.iter().map(|file| &file.content));
    let (folder, name) = (Field::new(query, &folders), Field::new(query, &names));
    let mean_words = files.iter().map(|file| f64::from(file.content.words)).sum::<f64>()
        / files.len() as f64
        + 1.0;
    let saturated = |count: u32, half: f64| f64::from(count) / (f64::from(count) + half);

    let bm25 = content.signal(|term, hits, counts| {
        is(term, Kind::Word)
            * saturated(hits.uses, 0.8 + 1.2 * f64::from(counts.words) / mean_words)
    });
    let mut best_in_folder: FxHashMap<&str, f64> = FxHashMap::default();
    for (file, &score) in files.iter().zip(&bm25) {
        let best = best_in_folder.entry(folder_and_name(file.path).0).or_default();
        *best = best.max(score);
    }
    let each = |value: &dyn Fn(&Survey) -> f64| files.iter().map(value).collect::<Vec<f64>>();
    // Whole paths, or their ends, as the task spells them.
    let spelled: Vec<&str> = task
        .split(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| word.contains('.'))
        .take(200)
        .collect();
    let is_named =
        |path: &str| spelled.iter().any(|word| std::path::Path::new(path).ends_with(word));
    let signals = [
        (4.6, bm25.clone()),
        (1.2, content.signal(|term, _, _| is(term, Kind::Word))),
        (
            1.1,
            content.signal(|term, hits, _| is(term, Kind::Word) * saturated(hits.definitions, 1.0)),
        ),
        (
            0.6,
            content.signal(|term, hits, _| is(term, Kind::PlainName) * flag(hits.definitions > 0)),
        ),
        (
            1.2,
            content
                .signal(|term, hits, _| is(term, Kind::CompoundName) * flag(hits.definitions > 0)),
        ),
        (
            1.9,
            content
                .signal(|term, hits, _| is(term, Kind::CompoundName) * saturated(hits.uses, 0.5)),
        ),
        (1.3, name.signal(|_, _, counts| 1.0 / f64::from(counts.words))),
        (1.5, folder.signal(|_, _, _| 1.0)),
        (1.0, each(&|file| best_in_folder[folder_and_name(file.path).0])),
        (6.0, each(&|file| flag(is_named(file.path)))),
        (
            3.6,
            each(&|file| {
                flag(
                    file.path
                        .rsplit('.')
                        .next()
                        .is_some_and(|end| SOURCE_EXTENSIONS.contains(&end)),
                )
            }),
        ),
        (-3.6, each(&|file| flag(tampering::is_test(file.path)))),
        (-0.7, each(&|file| flag(file.path.split('/').any(|part| SIDE_FOLDERS.contains(&part))))),
        (-0.7, each(&|file| (file.tokens as f64 + 100.0).ln())),
    ];
    let scores: Vec<f64> = (0..files.len())
        .map(|file| signals.iter().map(|(weight, values)| weight * values[file]).sum())
        .collect();
    let mut order: Vec<usize> = (0..files.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}
