//! A plan's text, to be edited with no model.

use maud::html;

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section,
            controls::{form, submit},
            plain,
        },
        visit::Visit,
    },
    error::Result,
};

pub fn edit_plan(visit: &Visit) -> Result<Page> {
    let (lang, id) = (visit.lang, visit.plan()?);
    let view = visit.service().plan(&id.to_string())?;
    let (revision, text) = visit.service().plan_text(&view)?;
    let fields = html! {
        // A draft keeps this too, so that it cannot be saved over a revision that came after it.
        input type="hidden" name="revision" value=(revision) data-drafted;
        div.notice.wary data-if-stale hidden {
            a href=(Address::plan(id)) target="_blank" {
                (say!(
                    lang,
                    "This is your draft of an earlier revision. Read revision {revision} first.",
                    "这是你基于较早版本写的草稿。请先看看第 {revision} 版。",
                ))
            }
            label.switch {
                input type="checkbox" name="replaces" value=(revision);
                (lang.pick("Save my text in its place", "用我的文本取代它"))
            }
        }
        label.field {
            span.label { (lang.pick("The plan's text", "计划的文本")) }
            textarea.source name="text" rows="28" spellcheck="false" required { (text) }
            small { (lang.pick(
                "A step begins with ### 1. Title (`id`). Below its instructions it may have \
                 Files:, After:, criteria as - [ ] and Checks: with a ``` block. The next run \
                 keeps each step that you leave as it is.",
                "步骤以 ### 1. 标题 (`id`) 开头，说明之后可写“文件：”“依赖：”、- [ ] \
                 形式的验收标准，以及后接 ``` 代码块的“检查：”。下次运行会保留你没有改动的步骤。",
            )) }
        }
    };
    let buttons = html! {
        button type="button" data-forgets { (lang.pick("Drop my edits", "放弃我的修改")) }
        (submit(lang.pick("Save as a new revision", "保存为新版本")))
    };
    let body = html! {
        div.narrow.wider {
            h1 {
                (lang.pick("Edit ", "编辑 "))
                a href=(Address::plan(id)) { (plain(&view.plan.title)) }
            }
            (form(&Address::plan(id).join("edit"), &fields, &buttons))
        }
    };
    Ok(Page::new(Section::Plans, &view.plan.title, body))
}
