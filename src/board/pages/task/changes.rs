//! A task's diff, and the review that is written beside it.
//!
//! Nothing below the summary is live: what a reviewer is reading must not change unnoticed.

use maud::{Markup, html};

use super::{Tab, findings::finding, page, review, tree::tree};
use crate::{
    board::{
        address::Address,
        diff::{FileDiff, Layout, ids},
        html::{
            Page,
            controls::choice_link,
            parts::{self, card, empty, names, notice, number},
            plain,
        },
        visit::Visit,
        words::Tone,
    },
    domain::task::Task,
    error::Result,
    service::{
        request::Scope,
        view::{ChainView, DiffFile, DiffView},
    },
    text::language::Language,
};

/// How much the page shows by itself. The script fetches the other files as they come near.
const FIRST_FILES: usize = 20;
const FIRST_BYTES: usize = 150 << 10;
/// The browser passes over a whole group of files that is out of sight.
const GROUP: usize = 50;

pub fn changes(visit: &Visit) -> Result<Page> {
    let (lang, chain) = (visit.lang, visit.service().chain(&visit.id)?);
    if visit.is_refresh() {
        return Ok(page(lang, &chain, Tab::Changes, &review::dialog(lang, &chain, None)));
    }
    let (task, scope) = (chain.task(), visit.parsed("scope")?);
    let preferred = visit.preference("layout").and_then(|layout| layout.parse().ok());
    let layout = visit.parsed("layout")?.or(preferred).unwrap_or_default();
    let mut diff = visit.service().diff(&chain, scope);
    if let Ok(diff) = &mut diff {
        diff.files.sort_by(|a, b| a.change.path.cmp(&b.change.path));
    }
    let scope = diff.as_ref().map(|diff| diff.scope).ok().or(scope);
    let content = html! {
        div #changes data-files=(ids::write_snapshot(chain.files())) data-chain=(task.chain)
            data-ended[task.job.has_ended()] {
            div.toolbar {
                (choices(lang, task, scope, layout))
                @if let Ok(diff) = &diff { (totals(lang, diff)) }
                @if chain.is_open() { (review::button(lang)) }
                (changed_meanwhile(lang))
            }
            @match &diff {
                Ok(diff) => {
                    (caveats(lang, task, diff))
                    (findings_elsewhere(lang, task, diff))
                    (files(visit, &chain, diff, layout))
                },
                Err(_) if !task.job.has_ended() => (empty(
                    lang.pick("No diff yet", "还没有差异"),
                    &html! {
                        (lang.pick(
                            "It appears here when the task ends.",
                            "任务结束后会显示在这里。",
                        ))
                    },
                )),
                Err(error) => (parts::error(lang, error)),
            }
            @if chain.is_open() { (review::dialog(lang, &chain, diff.as_ref().ok())) }
        }
    };
    Ok(page(lang, &chain, Tab::Changes, &content))
}

fn address(task: &Task, scope: Option<Scope>) -> Address {
    Address::task(task.job.id).join("changes").with_any("scope", scope)
}

fn scope_words(lang: Language, scope: Scope) -> &'static str {
    match scope {
        Scope::Round => lang.pick("This round", "本轮"),
        Scope::Total => lang.pick("All rounds", "全部轮次"),
        Scope::SinceReview => lang.pick("Since the last review", "上次评审以来"),
        Scope::Delivery => lang.pick("To be delivered", "待交付内容"),
    }
}

fn choices(lang: Language, task: &Task, scope: Option<Scope>, layout: Layout) -> Markup {
    let of_worktree = task.spec.worktree.as_ref().map(|_| Scope::Delivery);
    let scopes = [Scope::Round, Scope::Total, Scope::SinceReview].into_iter().chain(of_worktree);
    let layouts = [
        (Layout::Unified, lang.pick("Unified", "单栏")),
        (Layout::Split, lang.pick("Split", "双栏")),
    ];
    html! {
        nav.choices aria-label=(lang.pick("Which changes", "改动范围")) {
            @for other in scopes {
                (choice_link(
                    &address(task, Some(other)),
                    Some(other) == scope,
                    scope_words(lang, other),
                ))
            }
        }
        nav.choices aria-label=(lang.pick("Layout", "布局")) {
            @for (other, words) in layouts {
                a href=(address(task, scope).with("layout", other))
                    data-prefer={ "layout=" (other) }
                    aria-current=[(other == layout).then_some("page")] { (words) }
            }
        }
    }
}

fn totals(lang: Language, diff: &DiffView) -> Markup {
    html! {
        span.totals {
            span {
                span #viewed { "0" } " / " (number(diff.files.len() as u64))
                (lang.pick(" files viewed", " 个文件已查看"))
            }
            span #lines
                data-src=(Address::of("/totals").with("from", &diff.from).with("to", &diff.to)) {}
        }
    }
}

fn changed_meanwhile(lang: Language) -> Markup {
    html! {
        div #changed-meanwhile .notice.wary role="status" hidden {
            (lang.pick(
                "The files may no longer be as this page shows them. ",
                "文件可能已和此页显示的不同。",
            ))
            button type="button" data-reloads { (lang.pick("Reload", "刷新")) }
        }
    }
}

/// What a review covers, but this diff does not show.
fn caveats(lang: Language, task: &Task, diff: &DiffView) -> Markup {
    let outdated = html! {
        (names(lang, &diff.left_out))
        p { a href=(address(task, Some(diff.complete_scope))) {
            (lang.pick("See them under: ", "到这里查看：")) (scope_words(lang, diff.complete_scope))
        } }
    };
    html! {
        @if !diff.left_out.is_empty() {
            (notice(
                Tone::Wary,
                lang.pick(
                    "A review also covers edits to these files that this diff leaves out",
                    "评审还涵盖这些文件的改动，但当前差异中没有显示",
                ),
                &outdated,
            ))
        }
        @if !diff.unrecorded.is_empty() {
            (notice(
                Tone::Wary,
                lang.pick(
                    "These changed too, but no snapshot holds them",
                    "这些文件也有改动，但不在任何快照中",
                ),
                &names(lang, &diff.unrecorded),
            ))
        }
    }
}

/// A worker that has ignored a finding has not touched its file.
fn findings_elsewhere(lang: Language, task: &Task, diff: &DiffView) -> Markup {
    let is_shown = |path: &String| diff.files.iter().any(|file| file.change.path == *path);
    let open = task.findings.iter().filter(|it| it.is_open());
    let elsewhere = open.filter(|it| !it.remark.path.as_ref().is_some_and(is_shown));
    let body = html! { @for one in elsewhere { (finding(lang, one)) } };
    let title = lang.pick("Open findings outside this diff", "不在当前差异中的待解决问题项");
    html! { @if !body.0.is_empty() { (card("findings", title, &body)) } }
}

fn files(visit: &Visit, chain: &ChainView, diff: &DiffView, layout: Layout) -> Markup {
    let lang = visit.lang;
    if diff.files.is_empty() {
        let help = html! {
            (lang.pick("Another choice above may show more.", "可以试试上方的其他范围。"))
        };
        return empty(lang.pick("No file differs here", "这个范围内没有文件改动"), &help);
    }
    let mut bytes = 0;
    let mut sections = Vec::new();
    for (position, file) in diff.files.iter().enumerate() {
        let file_diff = FileDiff::new(file, layout);
        let is_among_first = position < FIRST_FILES && bytes < FIRST_BYTES;
        // If it cannot be read, the script's request will say why.
        let content = if is_among_first && let Ok(shown) = file_diff.show(visit) {
            bytes += shown.bytes_read + shown.markup.0.len();
            shown.markup
        } else {
            html! { div.lazy data-src=(file_diff.address()) { (plain(&file.change.path)) } }
        };
        sections.push(section(lang, chain.task(), position, file, &content));
    }
    let filter = lang.pick("Filter the files", "筛选文件");
    html! {
        div.with-sidebar {
            nav.sidebar.tree aria-label=(lang.pick("Changed files", "改动的文件")) {
                input #filter type="search" placeholder=(filter) aria-label=(filter) data-keys="/"
                    autocomplete="off";
                (tree(diff.files.iter().map(|file| &file.change)))
            }
            div #files .commentable[chain.is_open()] {
                @for group in sections.chunks(GROUP) {
                    div.group { @for section in group { (section) } }
                }
            }
        }
    }
}

fn section(
    lang: Language,
    task: &Task,
    position: usize,
    file: &DiffFile,
    content: &Markup,
) -> Markup {
    let path = &file.change.path;
    let findings = task.findings.iter().filter(|it| it.remark.path.as_ref() == Some(path));
    // Enough to tell one content from another, for drafts and for "viewed".
    let version =
        [&file.old, &file.new].map(|it| it.as_ref().map_or("", |it| &it.blob.as_str()[..12]));
    html! {
        section.file id={ "file-" (position) } data-path=(path) data-old=(version[0])
            data-new=(version[1])
            data-executable[file.new.as_ref().is_some_and(|new| new.is_executable)]
            data-outdated[!file.is_current] {
            (content)
            @for one in findings { (finding(lang, one)) }
        }
    }
}
