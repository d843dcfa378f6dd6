//! The changed files as a tree of folders.

use maud::{Markup, html};

use crate::{board::html::plain, domain::evidence::FileChange};

/// With more files than this, folders begin closed, which spares the browser from laying them out.
const MOST_OPEN: usize = 300;
/// Below this depth the rest of a path is shown as one name.
const DEEPEST: usize = 12;

/// A file below some folder.
#[derive(Clone, Copy)]
struct Entry<'a> {
    position: usize,
    change: &'a FileChange,
    /// From that folder.
    rest: &'a str,
}

impl<'a> Entry<'a> {
    fn folder(&self) -> Option<&'a str> {
        Some(self.rest.split_once('/')?.0)
    }

    fn enter_folder(&mut self) {
        self.rest = self.rest.split_once('/').map_or(self.rest, |(_, rest)| rest);
    }
}

/// Each links to `#file-N`, by its position. Files of one folder have to come together.
pub fn tree<'a>(changes: impl Iterator<Item = &'a FileChange>) -> Markup {
    let entry = |(position, change): (usize, &'a FileChange)| Entry {
        position,
        change,
        rest: &change.path,
    };
    let mut entries: Vec<Entry> = changes.enumerate().map(entry).collect();
    let is_open = entries.len() <= MOST_OPEN;
    level(&mut entries, is_open, 0)
}

fn level(entries: &mut [Entry], is_open: bool, depth: usize) -> Markup {
    let are_together =
        |a: &Entry, b: &Entry| depth < DEEPEST && a.folder().is_some() && a.folder() == b.folder();
    html! {
        @for group in entries.chunk_by_mut(are_together) {
            @if group[0].folder().is_some() && depth < DEEPEST {
                @let name = enter_common_folders(group);
                details open[is_open] {
                    summary { (plain(name)) } (level(group, is_open, depth + 1))
                }
            } @else {
                @let Entry { position, change, rest } = group[0];
                a class=(change.status) href={ "#file-" (position) } { (plain(rest)) }
            }
        }
    }
}

/// A folder that holds only another is one row with it.
fn enter_common_folders(entries: &mut [Entry]) -> String {
    let mut folders = Vec::new();
    while let Some(folder) = entries[0].folder()
        && entries.iter().all(|entry| entry.folder() == Some(folder))
    {
        folders.push(folder);
        entries.iter_mut().for_each(Entry::enter_folder);
    }
    folders.join("/")
}
