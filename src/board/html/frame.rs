//! What is around every page: the head, the navigation, and the places for the script's news.

use maud::{DOCTYPE, Markup, html};

use super::controls::dialog;
use crate::{
    board::{assets, visit::Visit},
    id::JobId,
    service::Bookmark,
    text::language::Language,
};

/// The script keeps each element of the body that has `data-live` and an id up to date.
pub struct Page {
    pub title: String,
    pub section: Option<Section>,
    /// The task that it is about, so that the progress of others does not concern it.
    pub task: Option<JobId>,
    pub has_diff: bool,
    pub body: Markup,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Inbox,
    Plans,
    Usage,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), section: Some(section), task: None, has_diff: false, body }
    }
}

/// `bookmark` was taken before the page read anything.
pub fn around(page: Page, visit: &Visit, bookmark: Option<Bookmark>) -> Markup {
    let lang = visit.lang;
    let theme = visit.preference("theme").filter(|theme| matches!(*theme, "light" | "dark"));
    html! {
        (DOCTYPE)
        html lang=(lang.pick("en", "zh-CN")) data-theme=[theme] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · workbuddy-mcp" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("style.css"));
                script type="module" src=(assets::address("main.js")) {}
                @if page.has_diff { script type="module" src=(assets::address("changes.js")) {} }
            }
            body data-assets=(*assets::FOLDER) data-bookmark=[bookmark] data-task=[page.task] {
                a.skip href="#main" { (lang.pick("Skip to the content", "跳到正文")) }
                (masthead(lang, page.section))
                (connection(lang))
                main #main .wide[page.has_diff] { (page.body) }
                div #alert role="alert" {}
                (shortcuts(lang))
                (messages(lang))
            }
        }
    }
}

fn masthead(lang: Language, current: Option<Section>) -> Markup {
    let sections = [
        (Section::Inbox, "/", "g i", lang.pick("Inbox", "收件箱")),
        (Section::Plans, "/plans", "g p", lang.pick("Plans", "计划")),
        (Section::Usage, "/usage", "g u", lang.pick("Usage", "用量")),
    ];
    let theme = lang.pick("Switch between light and dark", "切换浅色与深色");
    let keys = lang.pick("Keyboard shortcuts", "键盘快捷键");
    html! {
        header.masthead {
            a.brand href="/" aria-label="workbuddy-mcp" {
                img src=(assets::address("icon.svg")) alt="" width="22" height="22";
                span { "workbuddy-mcp" }
            }
            nav aria-label=(lang.pick("Sections", "栏目")) {
                @for (section, href, keys, name) in sections {
                    a href=(href) data-keys=(keys)
                        aria-current=[(current == Some(section)).then_some("page")] { (name) }
                }
            }
            div.tools {
                a.button href="/tasks/new" data-keys="g n" { (lang.pick("New task", "新建任务")) }
                button.quiet type="button" lang=(lang.pick("zh-CN", "en"))
                    data-prefer=(lang.pick("language=zh", "language=en")) {
                    (lang.pick("中文", "English"))
                }
                button.quiet #theme type="button" aria-label=(theme) title=(theme) { "◐" }
                button.quiet.for-keys type="button" data-opens="shortcuts" data-keys="?"
                    aria-label=(keys) title=(keys) { "?" }
            }
        }
    }
}

fn connection(lang: Language) -> Markup {
    html! {
        div #connection role="status" {
            p data-when="offline" hidden {
                (lang.pick(
                    "The board does not answer, so this page may be out of date. Tasks go on, \
                     and it will catch up by itself.",
                    "看板没有响应，此页可能已过时。任务仍在继续，恢复后此页会自动更新。",
                ))
            }
            p data-when="unreadable" hidden {
                (lang.pick("This page is out of date. ", "此页无法更新。")) span data-cause {}
            }
            p data-when="shut-out" hidden { (shut_out(lang)) }
        }
    }
}

fn shut_out(lang: Language) -> &'static str {
    lang.pick(
        "This browser has no pass for the board. Open the link that it printed; your drafts are \
         kept.",
        "这个浏览器没有看板的通行凭证。请打开看板输出的链接，草稿仍然保留。",
    )
}

/// What the script has to say when the board itself cannot.
fn messages(lang: Language) -> Markup {
    html! {
        template #no-answer {
            div.notice.bad { p { (lang.pick(
                "The board did not answer. Once it is back, see whether this was done before you \
                 try again.",
                "看板没有响应。恢复后请先确认这一步是否已完成，再决定是否重试。",
            )) } }
        }
        template #no-pass { div.notice.bad { p { (shut_out(lang)) } } }
        template #close-alert {
            button.quiet type="button" data-dismiss aria-label=(lang.pick("Close", "关闭")) { "✕" }
        }
    }
}

fn shortcuts(lang: Language) -> Markup {
    let rows = [
        ("g i", lang.pick("Go to the inbox", "前往收件箱")),
        ("g p", lang.pick("Go to the plans", "前往计划")),
        ("g u", lang.pick("Go to the usage", "前往用量")),
        ("g n", lang.pick("Start a task", "新建任务")),
        ("/", lang.pick("Search, or filter the files", "搜索，或筛选文件")),
        ("j k", lang.pick("Next and previous row or file", "下一行／上一行，或下一个／上一个文件")),
        ("1 2 3", lang.pick("A task's overview, changes and output", "任务的概览、改动和输出")),
        ("n p", lang.pick("Next and previous change", "下一处／上一处改动")),
        ("↓ ↑ Enter", lang.pick("From there, move by lines and comment", "从该处逐行移动并评论")),
        ("v", lang.pick("Mark the file as viewed", "把文件标为已查看")),
        ("r", lang.pick("Finish the review", "完成评审")),
        ("Ctrl+Enter", lang.pick("Send a form, or finish a comment", "提交表单，或写完评论")),
    ];
    let body = html! {
        dl.keys {
            @for (keys, meaning) in rows {
                dt { @for key in keys.split(' ') { kbd { (key) } " " } }
                dd { (meaning) }
            }
        }
    };
    dialog(lang, "shortcuts", lang.pick("Keyboard shortcuts", "键盘快捷键"), &body)
}
