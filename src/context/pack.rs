//! What a model is sent of a codebase, and what was left out.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::{
    domain::{named_enum, plan::ContextSummary},
    text::{markdown::fenced, tokens},
};

const NO_ROOM: &str = "no room";
const NAMES_HEADING: &str = "### Other files, by folder\n";
/// Anthropic takes no more cache markers than this.
const MOST_PARTS: usize = 4;
/// In tokens. Providers cache nothing much shorter.
const SMALLEST_PART: usize = 4096;

named_enum! {
    pub enum Level { Full, Excerpt, Outline, Name }
}

#[derive(Serialize)]
pub struct Included {
    pub path: String,
    pub level: Level,
    pub tokens: usize,
    /// Of an excerpt, the first and last line of each stretch that it has in full.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<[u32; 2]>,
    /// The plan's other calls should be sending it too.
    #[serde(skip)]
    pub(super) is_shared: bool,
    #[serde(skip)]
    block: String,
}

impl Included {
    pub(super) fn new(path: &str, level: Level, text: &str) -> Self {
        let block = block(path, level, text);
        let tokens = tokens::estimate(&block);
        Self { path: path.into(), level, tokens, lines: Vec::new(), is_shared: false, block }
    }
}

#[derive(Clone, Serialize)]
pub struct Omitted {
    pub path: String,
    pub reason: &'static str,
}

impl Omitted {
    pub(super) fn new(path: &str, reason: &'static str) -> Self {
        Self { path: path.into(), reason }
    }
}

#[derive(Default, Serialize)]
pub struct Pack {
    /// The most relevant first.
    pub files: Vec<Included>,
    pub omitted: Vec<Omitted>,
    pub tokens: usize,
    /// The budget kept something out.
    #[serde(skip)]
    pub is_partial: bool,
}

fn block(path: &str, level: Level, text: &str) -> String {
    let note = if level == Level::Full { String::new() } else { format!(" ({level})") };
    format!("### {path}{note}\n{}\n\n", fenced(text))
}

/// The tokens of a file's heading and fence.
pub(super) fn frame_cost(path: &str, level: Level) -> usize {
    tokens::estimate(&block(path, level, "x"))
}

/// The tokens of a file's name in the list, without its folder's.
pub(super) fn name_cost(path: &str) -> usize {
    tokens::estimate(folder_and_name(path).1) + 1
}

fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

impl Pack {
    pub(super) fn add(&mut self, file: Included) {
        self.tokens += file.tokens;
        self.files.push(file);
    }

    pub(super) fn add_names(&mut self, paths: &[&str], budget: usize) {
        // With nothing else in the pack, the list is the same whatever the call.
        let is_shared = self.files.is_empty();
        let mut folders = FxHashSet::default();
        for &path in paths {
            let (folder, _) = folder_and_name(path);
            let heading = if folders.is_empty() { tokens::estimate(NAMES_HEADING) } else { 0 };
            let opening = if folders.contains(folder) { 0 } else { tokens::estimate(folder) + 2 };
            let tokens = heading + opening + name_cost(path);
            if self.tokens + tokens > budget {
                self.omitted.push(Omitted::new(path, NO_ROOM));
                self.is_partial = true;
                continue;
            }
            folders.insert(folder);
            self.add(Included {
                path: path.into(),
                level: Level::Name,
                tokens,
                lines: Vec::new(),
                is_shared,
                block: String::new(),
            });
        }
    }

    /// What the model reads.
    pub fn text(&self) -> String {
        self.shared_parts().concat() + &self.own_text()
    }

    /// The start of the text, which is in path order so that a provider can cache it. It comes in
    /// parts so that an edit to one file spares the parts before it.
    pub fn shared_parts(&self) -> Vec<String> {
        let blocks = self.blocks(true);
        let total: usize = blocks.iter().map(|file| file.tokens).sum();
        // Rounded, so that the cuts stay where they are as the codebase grows.
        let part_size = total.div_ceil(MOST_PARTS).next_power_of_two().max(SMALLEST_PART);
        let mut parts = vec![String::new(); MOST_PARTS];
        let mut before = 0;
        for file in blocks {
            parts[before / part_size].push_str(&file.block);
            before += file.tokens;
        }
        parts[total.saturating_sub(1) / part_size].push_str(&self.names(true));
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The rest of the text, which is for this call alone.
    pub fn own_text(&self) -> String {
        let blocks: String = self.blocks(false).iter().map(|file| file.block.as_str()).collect();
        blocks + &self.names(false)
    }

    fn blocks(&self, is_shared: bool) -> Vec<&Included> {
        let is_wanted = |file: &&Included| file.is_shared == is_shared && file.level != Level::Name;
        let mut files: Vec<&Included> = self.files.iter().filter(is_wanted).collect();
        files.sort_by_key(|file| &file.path);
        files
    }

    fn names(&self, is_shared: bool) -> String {
        let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for file in &self.files {
            if file.level == Level::Name && file.is_shared == is_shared {
                let (folder, name) = folder_and_name(&file.path);
                folders.entry(folder).or_default().push(name);
            }
        }
        let mut text = String::from(if folders.is_empty() { "" } else { NAMES_HEADING });
        for (folder, mut names) in folders {
            names.sort_unstable();
            text.push_str(&format!("{folder}/: {}\n", names.join(", ")));
        }
        text
    }

    pub fn unlisted(&self) -> usize {
        self.omitted.iter().filter(|file| file.reason == NO_ROOM).count()
    }

    pub fn summary(&self) -> ContextSummary {
        // A file can have a second excerpt, for a revision or a judgement.
        let count = |level| {
            let files = self.files.iter().filter(|file| file.level == level);
            files.map(|file| &file.path).collect::<FxHashSet<_>>().len()
        };
        let mut omitted = BTreeMap::new();
        for file in &self.omitted {
            *omitted.entry(file.reason.into()).or_default() += 1;
        }
        ContextSummary {
            tokens: self.tokens,
            full: count(Level::Full),
            excerpt: count(Level::Excerpt),
            outline: count(Level::Outline),
            name: count(Level::Name),
            omitted,
        }
    }
}
