//! One file's diff as a table, a part at a time.
//!
//! A page shows its first files itself. The script asks `/file` for the others as they come near,
//! and for the lines behind a fold. That address names the two contents, so what it gives is what
//! the page promised, whatever has happened to the files since.

pub mod ids;
mod line;
mod rows;
mod syntax;
mod table;
mod words;

use maud::{Markup, html};
use rows::{Rows, Window};
pub use table::Layout;
use table::Table;

use super::{
    address::Address,
    html::{parts::number, plain},
    visit::{Visit, bad_address},
};
use crate::{
    error::Result,
    id::BlobId,
    service::view::{DiffFile, FileContents, FileVersion},
    text::language::Language,
};

/// All that it takes to show a file, which is also all that its address holds.
pub struct FileDiff {
    path: String,
    old_path: Option<String>,
    old: Option<BlobId>,
    new: Option<BlobId>,
    mode: Option<ModeChange>,
    layout: Layout,
}

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum ModeChange {
    Link,
    NoLongerLink,
    Executable,
    NoLongerExecutable,
}

impl ModeChange {
    fn between(old: Option<&FileVersion>, new: Option<&FileVersion>) -> Option<Self> {
        let was_link = old.is_some_and(|old| old.is_link);
        let was_executable = old.is_some_and(|old| old.is_executable);
        match new {
            None => was_link.then_some(Self::Link),
            Some(new) if new.is_link => Some(Self::Link),
            Some(_) if was_link => Some(Self::NoLongerLink),
            Some(new) if new.is_executable == was_executable => None,
            Some(new) if new.is_executable => Some(Self::Executable),
            Some(_) => Some(Self::NoLongerExecutable),
        }
    }

    fn words(self, lang: Language) -> &'static str {
        match self {
            Self::Link => lang.pick("symbolic link", "符号链接"),
            Self::NoLongerLink => lang.pick("no longer a link", "不再是链接"),
            Self::Executable => lang.pick("now executable", "变为可执行"),
            Self::NoLongerExecutable => lang.pick("no longer executable", "不再可执行"),
        }
    }
}

/// A file's heading and the start of its table.
pub struct Shown {
    pub markup: Markup,
    /// How much text it took to make.
    pub bytes_read: usize,
}

/// Answers `/file`: the whole of what [`FileDiff::show`] makes, or only some `rows`.
pub fn fragment(visit: &Visit) -> Result<Markup> {
    let file = FileDiff {
        path: visit.text("path").unwrap_or_default().into(),
        old_path: visit.text("from").map(String::from),
        old: visit.text("old").map(ids::read_blob).transpose()?,
        new: visit.text("new").map(ids::read_blob).transpose()?,
        mode: visit.parsed("mode")?,
        layout: visit.parsed("layout")?.unwrap_or_default(),
    };
    let Some(window) = visit.parsed::<Window>("rows")? else { return Ok(file.show(visit)?.markup) };
    let FileContents::Text { old, new } = file.contents(visit)? else {
        return Err(bad_address("rows", &window.to_string()));
    };
    Ok(file.table(visit.lang, &Rows::new(&old, &new)).body(window))
}

impl FileDiff {
    pub fn new(file: &DiffFile, layout: Layout) -> Self {
        let blob = |version: &Option<FileVersion>| version.as_ref().map(|it| it.blob.clone());
        Self {
            path: file.change.path.clone(),
            old_path: file.change.old_path.clone(),
            old: blob(&file.old),
            new: blob(&file.new),
            mode: ModeChange::between(file.old.as_ref(), file.new.as_ref()),
            layout,
        }
    }

    pub fn address(&self) -> Address {
        Address::of("/file")
            .with("path", &self.path)
            .with_any("from", self.old_path.as_ref())
            .with_any("old", self.old.as_ref())
            .with_any("new", self.new.as_ref())
            .with_any("mode", self.mode)
            .with("layout", self.layout)
    }

    pub fn show(&self, visit: &Visit) -> Result<Shown> {
        let lang = visit.lang;
        let (counts, body, bytes_read) = match self.contents(visit)? {
            FileContents::Binary { old_bytes, new_bytes } => {
                let (old, new) = (number(old_bytes as u64), number(new_bytes as u64));
                let note = say!(
                    lang,
                    "A binary file: {old} bytes before, and {new} now.",
                    "二进制文件：原为 {old} 字节，现为 {new} 字节。",
                );
                (None, html! { p.note { (note) } }, old_bytes + new_bytes)
            }
            FileContents::Text { old, new } if old == new => {
                (None, html! { p.note { (self.why_no_lines(lang)) } }, old.len() + new.len())
            }
            FileContents::Text { old, new } => {
                let rows = Rows::new(&old, &new);
                (Some(rows.counts()), self.table(lang, &rows).whole(), old.len() + new.len())
            }
        };
        let markup = html! { (self.heading(lang, counts)) div.body { div.drafts {} (body) } };
        Ok(Shown { markup, bytes_read })
    }

    fn contents(&self, visit: &Visit) -> Result<FileContents> {
        visit.service().file_contents(self.old.as_ref(), self.new.as_ref())
    }

    fn table<'a>(&'a self, lang: Language, rows: &'a Rows) -> Table<'a> {
        // With one side empty, two columns would only halve the room.
        let has_both = self.old.is_some() && self.new.is_some();
        let layout = if has_both { self.layout } else { Layout::Unified };
        Table::new(lang, &self.path, rows, layout, self.address())
    }

    fn why_no_lines(&self, lang: Language) -> &'static str {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if old == new => {
                lang.pick("Its content is the same.", "内容没有变化。")
            }
            (Some(_), Some(_)) => lang.pick(
                "Its bytes differ, but only in their encoding or in a key that is masked here.",
                "字节有变化，但只在于编码，或在于此处被遮盖的密钥。",
            ),
            _ => lang.pick("An empty file.", "空文件。"),
        }
    }

    fn heading(&self, lang: Language, counts: Option<(u64, u64)>) -> Markup {
        html! {
            header {
                button.quiet.fold type="button" data-folds aria-expanded="true"
                    aria-label=(lang.pick("Show or hide this file", "展开或收起此文件")) {}
                h3 {
                    @if let Some(old) = &self.old_path { bdi.was { (plain(old)) } " → " }
                    bdi { (plain(&self.path)) }
                }
                @if self.old.is_none() { span.badge.good { (lang.pick("new", "新增")) } }
                @if self.new.is_none() { span.badge.bad { (lang.pick("deleted", "删除")) } }
                @if let Some(mode) = self.mode { span.badge.wary { (mode.words(lang)) } }
                @if let Some((added, removed)) = counts { (line_counts(added, removed)) }
                label.switch { input type="checkbox" data-viewed; (lang.pick("Viewed", "已查看")) }
                button.quiet.on-file type="button" { (lang.pick("Comment", "评论")) }
            }
        }
    }
}

/// Answers `/totals`, which takes too long for a large diff's page to wait for.
pub fn totals(visit: &Visit) -> Result<Markup> {
    let tree = |name| ids::read_tree(visit.text(name).unwrap_or_default());
    let counts = visit.service().line_counts(&tree("from")?, &tree("to")?)?;
    Ok(line_counts(counts.added, counts.removed))
}

fn line_counts(added: u64, removed: u64) -> Markup {
    html! {
        span.counts { span.good { "+" (number(added)) } " " span.bad { "−" (number(removed)) } }
    }
}
