//! Spends a token budget on the ranked files, and says what did not fit.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{Codebase, outline, rank, rank::Survey, secrets, terms::Query, tokens};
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
        let omit = |path: &str, reason| Omitted { path: path.into(), reason };
        pack.omitted.extend(self.omitted.iter().map(|(path, reason)| omit(path, reason)));

        // The text is dropped after the survey, so memory follows the budget, not the repository.
        let query = Query::new(wanted.task);
        let (surveys, unfit): (Vec<Survey>, Vec<Omitted>) =
            self.files.par_iter().partition_map(|path| {
                let content = if wanted.mode == Mode::FileStructure {
                    Ok(String::new())
                } else {
                    self.read(path)
                };
                match content {
                    Ok(text) => rayon::iter::Either::Left(Survey {
                        path,
                        tokens: tokens::estimate(&text),
                        content: query.count(&text),
                    }),
                    Err(reason) => rayon::iter::Either::Right(omit(path, reason)),
                }
            });
        pack.omitted.extend(unfit);
        let mut waiting: Vec<&Survey> = rank::order(wanted.task, &query, &surveys)
            .into_iter()
            .map(|index| &surveys[index])
            .collect();
        let is_pinned = |file: &Survey| wanted.pinned.iter().any(|path| path == file.path);
        let share = |percent: usize| wanted.budget / 100 * percent;
        let mut guide_room = share(FOR_GUIDES);
        waiting.sort_by_cached_key(|file| {
            let room_left =
                guide_room.checked_sub(file.tokens).filter(|_| rank::is_guide(file.path));
            guide_room = room_left.unwrap_or(guide_room);
            (!is_pinned(file), room_left.is_none())
        });

        let cost =
            |file: &Survey| file.tokens + tokens::estimate(&block(file.path, Level::Full, "x"));
        let all_fit = wanted.mode == Mode::Full
            && waiting.iter().map(|file| cost(file)).sum::<usize>() <= wanted.budget;
        let all_names: usize = waiting.iter().map(|file| tokens::estimate(file.path) + 1).sum();
        let for_names = if all_fit { 0 } else { all_names.min(share(FOR_NAMES)) };
        if wanted.mode != Mode::FileStructure {
            let limit = wanted.budget - for_names - if all_fit { 0 } else { share(FOR_OUTLINES) };
            let mut room = limit;
            let chosen = waiting.iter().copied().filter(|file| {
                let allowed = wanted.mode == Mode::Full || is_pinned(file);
                room.checked_sub(cost(file)).filter(|_| allowed).map(|left| room = left).is_some()
            });
            self.fill(&mut pack, &chosen.collect::<Vec<_>>(), Level::Full, limit);
            pack.strike_off(&mut waiting);
            let parsable: Vec<&Survey> =
                waiting.iter().copied().filter(|file| outline::is_supported(file.path)).collect();
            self.fill(&mut pack, &parsable, Level::Outline, wanted.budget - for_names);
            pack.strike_off(&mut waiting);
        }
        pack.name(&waiting, wanted.budget);
        pack
    }

    /// Adds `files` in order while the pack stays within `limit`.
    fn fill(&self, pack: &mut Pack, files: &[&Survey], level: Level, limit: usize) {
        // In batches, so that little is parsed in vain once the room is spent.
        let batch_size = ((limit.saturating_sub(pack.tokens)) / 4000).clamp(8, 128);
        for batch in files.chunks(batch_size) {
            let render = |file: &&Survey| {
                let text = self.read(file.path).ok()?;
                let text = if level == Level::Outline {
                    outline::outline(file.path, &text)?
                } else {
                    text
                };
                let masked = secrets::mask(text.clone());
                let block = block(file.path, level, &masked);
                Some((
                    Included {
                        path: file.path.into(),
                        level,
                        tokens: tokens::estimate(&block),
                        block,
                    },
                    masked != text,
                ))
            };
            let mut misfits = 0;
            for (file, had_keys) in
                batch.par_iter().with_max_len(1).filter_map(render).collect::<Vec<_>>()
            {
                if pack.tokens + file.tokens > limit {
                    misfits += 1;
                    continue;
                }
                pack.omitted.extend(had_keys.then(|| Omitted {
                    path: file.path.clone(),
                    reason: "only its keys, which are masked",
                }));
                pack.tokens += file.tokens;
                pack.files.push(file);
            }
            if misfits > 0 && limit - pack.tokens < limit / 200 + 200 {
                break;
            }
        }
    }
}

fn block(path: &str, level: Level, text: &str) -> String {
    let note = if level == Level::Outline { " (outline)" } else { "" };
    format!("### {path}{note}\n{}\n\n", fenced(text))
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

impl Pack {
    fn strike_off(&self, waiting: &mut Vec<&Survey>) {
        let included: rustc_hash::FxHashSet<&str> =
            self.files.iter().map(|file| file.path.as_str()).collect();
        waiting.retain(|file| !included.contains(file.path));
    }

    fn name(&mut self, files: &[&Survey], budget: usize) {
        let mut folders = rustc_hash::FxHashSet::default();
        for file in files {
            let (folder, name) = split(file.path);
            let heading = if folders.is_empty() { tokens::estimate(NAMES_HEADING) } else { 0 };
            let opening = if folders.contains(folder) { 0 } else { tokens::estimate(folder) + 2 };
            let tokens = heading + opening + tokens::estimate(name) + 1;
            if self.tokens + tokens > budget {
                self.omitted.push(Omitted { path: file.path.into(), reason: "no room" });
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
        for (folder, name) in
            self.files.iter().filter(|file| file.level == Level::Name).map(|file| split(&file.path))
        {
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
        self.omitted.iter().for_each(|file| *omitted.entry(file.reason.into()).or_default() += 1);
        ContextSummary {
            tokens: self.tokens,
            full: count(Level::Full),
            outline: count(Level::Outline),
            name: count(Level::Name),
            omitted,
        }
    }
}
