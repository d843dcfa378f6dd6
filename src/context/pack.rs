//! Spends a token budget on the ranked files, and says what did not fit.

use std::collections::BTreeMap;

use rayon::{iter::Either, prelude::*};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{
    Codebase, outline,
    rank::{self, Survey},
    secrets,
    terms::Query,
    tokens,
};
use crate::{
    domain::{
        named_enum,
        plan::{ContextSummary, Mode},
    },
    text::markdown::fenced,
};

/// Percentages of the budget kept back when not all fits in full.
const FOR_NAMES: usize = 3;
const FOR_OUTLINES: usize = 4;
const FOR_GUIDES: usize = 2;
const NAMES_HEADING: &str = "### Other files, by folder\n";

pub struct Wanted<'a> {
    pub task: &'a str,
    pub mode: Mode,
    pub budget: usize,
    /// Files to give in full before any other, even in `lsp` mode.
    pub pinned: &'a [String],
}

impl Wanted<'_> {
    fn share(&self, percent: usize) -> usize {
        self.budget / 100 * percent
    }

    fn is_pinned(&self, file: &Survey) -> bool {
        self.pinned.iter().any(|path| path == file.path)
    }
}

named_enum! {
    pub enum Level { Full, Outline, Name }
}

#[derive(Serialize)]
pub struct Included {
    pub path: String,
    pub level: Level,
    pub tokens: usize,
    #[serde(skip)]
    block: String,
}

#[derive(Serialize)]
pub struct Omitted {
    pub path: String,
    pub reason: &'static str,
}

impl Omitted {
    fn new(path: &str, reason: &'static str) -> Self {
        Self { path: path.into(), reason }
    }
}

/// A file that is ready to go into a pack, if there is room.
struct Rendered {
    file: Included,
    had_keys: bool,
}

#[derive(Default, Serialize)]
pub struct Pack {
    /// The most relevant first.
    pub files: Vec<Included>,
    pub omitted: Vec<Omitted>,
    pub tokens: usize,
}

impl Codebase {
    pub fn pack(&self, wanted: &Wanted) -> Pack {
        let mut pack = Pack::default();
        if wanted.mode == Mode::None {
            return pack;
        }
        pack.omitted.extend(self.omitted.iter().map(|(path, reason)| Omitted::new(path, reason)));

        let query = Query::new(wanted.task);
        let (surveys, unfit) = self.survey(&query, wanted.mode);
        pack.omitted.extend(unfit);
        let ranking = rank::order(wanted.task, &query, &surveys);
        let mut waiting: Vec<&Survey> = ranking.into_iter().map(|index| &surveys[index]).collect();
        put_pinned_and_guides_first(&mut waiting, wanted);

        let reserve = Reserve::new(&waiting, wanted);
        if wanted.mode != Mode::FileStructure {
            let outline_limit = wanted.budget - reserve.names;
            let full_limit = outline_limit - reserve.outlines;

            let in_full = choose_in_full(&waiting, wanted, full_limit);
            self.fill(&mut pack, &in_full, Level::Full, full_limit);
            pack.remove_included(&mut waiting);

            let parsable: Vec<&Survey> =
                waiting.iter().copied().filter(|file| outline::is_supported(file.path)).collect();
            self.fill(&mut pack, &parsable, Level::Outline, outline_limit);
            pack.remove_included(&mut waiting);
        }
        pack.add_names(&waiting, wanted.budget);
        pack
    }

    /// The text is dropped after the survey, so memory follows the budget, not the repository.
    fn survey(&self, query: &Query, mode: Mode) -> (Vec<Survey<'_>>, Vec<Omitted>) {
        self.files.par_iter().partition_map(|path| {
            let content =
                if mode == Mode::FileStructure { Ok(String::new()) } else { self.read(path) };
            match content {
                Ok(text) => Either::Left(Survey {
                    path,
                    tokens: tokens::estimate(&text),
                    content: query.count(&text),
                }),
                Err(reason) => Either::Right(Omitted::new(path, reason)),
            }
        })
    }

    /// Adds `files` in order while the pack stays within `limit`.
    fn fill(&self, pack: &mut Pack, files: &[&Survey], level: Level, limit: usize) {
        // In batches, so that little is parsed in vain once the room is spent.
        let batch_size = (limit.saturating_sub(pack.tokens) / 4000).clamp(8, 128);
        for batch in files.chunks(batch_size) {
            let rendered: Vec<Rendered> = batch
                .par_iter()
                .with_max_len(1)
                .filter_map(|file| self.render(file.path, level))
                .collect();
            let mut skipped_any = false;
            for Rendered { file, had_keys } in rendered {
                if pack.tokens + file.tokens > limit {
                    skipped_any = true;
                    continue;
                }
                if had_keys {
                    pack.omitted.push(Omitted::new(&file.path, "only its keys, which are masked"));
                }
                pack.tokens += file.tokens;
                pack.files.push(file);
            }
            if skipped_any && limit - pack.tokens < limit / 200 + 200 {
                break;
            }
        }
    }

    fn render(&self, path: &str, level: Level) -> Option<Rendered> {
        let mut text = self.read(path).ok()?;
        if level == Level::Outline {
            text = outline::outline(path, &text)?;
        }
        let masked = secrets::mask(text.clone());
        let block = block(path, level, &masked);
        let file = Included { path: path.into(), level, tokens: tokens::estimate(&block), block };
        Some(Rendered { file, had_keys: masked != text })
    }
}

/// The tokens that full text may not use.
struct Reserve {
    names: usize,
    outlines: usize,
}

impl Reserve {
    fn new(files: &[&Survey], wanted: &Wanted) -> Self {
        let all_fit = wanted.mode == Mode::Full
            && files.iter().map(|file| cost_in_full(file)).sum::<usize>() <= wanted.budget;
        if all_fit {
            return Self { names: 0, outlines: 0 };
        }
        let all_names: usize = files.iter().map(|file| tokens::estimate(file.path) + 1).sum();
        Self { names: all_names.min(wanted.share(FOR_NAMES)), outlines: wanted.share(FOR_OUTLINES) }
    }
}

/// Only the guides that fit their share move up. Within each group the ranking holds.
fn put_pinned_and_guides_first(files: &mut [&Survey], wanted: &Wanted) {
    let mut room = wanted.share(FOR_GUIDES);
    let mut guides = Vec::new();
    for file in files.iter() {
        if rank::is_guide(file.path) && file.tokens <= room {
            room -= file.tokens;
            guides.push(file.path);
        }
    }
    files.sort_by_cached_key(|file| (!wanted.is_pinned(file), !guides.contains(&file.path)));
}

fn choose_in_full<'a>(
    files: &[&'a Survey<'a>],
    wanted: &Wanted,
    mut room: usize,
) -> Vec<&'a Survey<'a>> {
    let mut chosen = Vec::new();
    for &file in files {
        if wanted.mode != Mode::Full && !wanted.is_pinned(file) {
            continue;
        }
        let cost = cost_in_full(file);
        if cost <= room {
            room -= cost;
            chosen.push(file);
        }
    }
    chosen
}

/// The file's text, with its heading and fence.
fn cost_in_full(file: &Survey) -> usize {
    file.tokens + tokens::estimate(&block(file.path, Level::Full, "x"))
}

fn block(path: &str, level: Level, text: &str) -> String {
    let note = if level == Level::Outline { " (outline)" } else { "" };
    format!("### {path}{note}\n{}\n\n", fenced(text))
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

impl Pack {
    fn remove_included(&self, waiting: &mut Vec<&Survey>) {
        let included: FxHashSet<&str> = self.files.iter().map(|file| file.path.as_str()).collect();
        waiting.retain(|file| !included.contains(file.path));
    }

    fn add_names(&mut self, files: &[&Survey], budget: usize) {
        let mut folders = FxHashSet::default();
        for file in files {
            let (folder, name) = folder_and_name(file.path);
            let heading = if folders.is_empty() { tokens::estimate(NAMES_HEADING) } else { 0 };
            let opening = if folders.contains(folder) { 0 } else { tokens::estimate(folder) + 2 };
            let tokens = heading + opening + tokens::estimate(name) + 1;
            if self.tokens + tokens > budget {
                self.omitted.push(Omitted::new(file.path, "no room"));
                continue;
            }
            folders.insert(folder);
            self.tokens += tokens;
            self.files.push(Included {
                path: file.path.into(),
                level: Level::Name,
                tokens,
                block: String::new(),
            });
        }
    }

    /// What the model reads.
    pub fn text(&self) -> String {
        let mut text: String = self.files.iter().map(|file| file.block.as_str()).collect();
        let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for file in self.files.iter().filter(|file| file.level == Level::Name) {
            let (folder, name) = folder_and_name(&file.path);
            folders.entry(folder).or_default().push(name);
        }
        if !folders.is_empty() {
            text.push_str(NAMES_HEADING);
        }
        for (folder, mut names) in folders {
            names.sort_unstable();
            text.push_str(&format!("{folder}/: {}\n", names.join(", ")));
        }
        text
    }

    pub fn summary(&self) -> ContextSummary {
        let count = |level| self.files.iter().filter(|file| file.level == level).count();
        let mut omitted = BTreeMap::new();
        for file in &self.omitted {
            *omitted.entry(file.reason.into()).or_default() += 1;
        }
        ContextSummary {
            tokens: self.tokens,
            full: count(Level::Full),
            outline: count(Level::Outline),
            name: count(Level::Name),
            omitted,
        }
    }
}
