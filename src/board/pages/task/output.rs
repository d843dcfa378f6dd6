//! The long texts of a task, a page at a time.

use maud::html;

use super::{Tab, page};
use crate::{
    board::{
        address::Address,
        html::{Page, controls::choice_link, parts::empty, printed},
        visit::{Visit, bad_address},
    },
    error::Result,
    service::{
        request::{self, View},
        view::{Inspection, Part},
    },
};

const PAGE: u64 = 256 << 10;

pub fn output(visit: &Visit) -> Result<Page> {
    let (lang, chain) = (visit.lang, visit.service().chain(&visit.id)?);
    let views = [
        (View::Checks, lang.pick("Checks", "检查")),
        (View::Tests, lang.pick("Tests", "测试")),
        (View::Trace, lang.pick("Tool calls", "工具调用")),
        (View::Result, lang.pick("Worker's claims", "执行者的说法")),
        (View::Log, lang.pick("Worker's log", "执行者日志")),
        (View::Prompt, lang.pick("Prompt", "提示词")),
    ];
    let (view, start) =
        (visit.parsed("view")?.unwrap_or(View::Checks), visit.parsed("from")?.unwrap_or(0));
    let request =
        request::Inspect { task_id: visit.id.clone(), view: Some(view), ..Default::default() };
    let Inspection::Text(parts) = visit.service().inspect(&request)? else {
        return Err(bad_address("view", &view.to_string()));
    };
    let size: u64 = parts.iter().map(Part::size).sum();
    let (text, end) = read_page(&parts, start, size)?;
    let address = |view: View| Address::task(chain.task().job.id).join("output").with("view", view);
    let content = html! {
        div #output .stack data-live {
            nav.choices aria-label=(lang.pick("Kinds of output", "输出的种类")) {
                @for (other, words) in views {
                    (choice_link(&address(other), other == view, words))
                }
            }
            @if size == 0 {
                (empty(lang.pick("Nothing here", "没有内容"), &html! { (lang.pick(
                    "It has not been written yet, there was none, or it was old and has been \
                     cleared.",
                    "尚未产生、本来就没有，或因年久已被清理。",
                )) }))
            } @else {
                pre.log { (printed(&text)) }
            }
            p.buttons {
                @if start > 0 {
                    a.button href=(address(view)) { (lang.pick("The start", "回到开头")) }
                }
                @if end < size {
                    a.button href=(address(view).with("from", end)) {
                        (lang.pick("Next page", "下一页"))
                    }
                    a.button href=(address(view).with("from", end.max(size.saturating_sub(PAGE)))) {
                        (lang.pick("The end", "跳到末尾"))
                    }
                }
            }
        }
    };
    Ok(page(lang, &chain, Tab::Output, &content))
}

/// Returns where it ends too, which is after a whole line if there is one.
fn read_page(parts: &[Part], start: u64, size: u64) -> Result<(String, u64)> {
    let (mut bytes, mut to_skip) = (Vec::new(), start.min(size));
    for part in parts {
        let skipped = to_skip.min(part.size());
        bytes.extend(part.read(skipped, PAGE - bytes.len() as u64)?);
        to_skip -= skipped;
    }
    if start.saturating_add(PAGE) < size
        && let Some(newline) = memchr::memrchr(b'\n', &bytes)
    {
        bytes.truncate(newline + 1);
    }
    Ok((String::from_utf8_lossy(&bytes).into(), start.min(size) + bytes.len() as u64))
}
