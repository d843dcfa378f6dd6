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
        label.field {
            span.label { (say!(lang, "From revision {revision}", "基于第 {revision} 版")) }
            textarea.source name="text" rows="28" spellcheck="false" required { (text) }
            small { (lang.pick(
                "A step begins with ### 1. Title (`id`). Below its instructions it may have Files:, After:, criteria as - [ ] and Checks: with a ``` block. The next run keeps each step that you leave as it is.",
                "步骤以 ### 1. 标题 (`id`) 开头，说明之后可写文件、依赖、- [ ] 形式的验收标准，以及放在 ``` 代码块里的检查。下次运行会保留你没有改动的步骤。",
            )) }
        }
    };
    let buttons = html! {
        button type="button" data-forgets { (lang.pick("Drop my edits", "放弃我的修改")) }
        (submit(lang.pick("Save as a new revision", "保存为新版本")))
    };
    let body = html! {
        div.narrow.wider {
            h1 { (lang.pick("Edit ", "编辑 ")) a href=(Address::plan(id)) { (plain(&view.plan.title)) } }
            (form(&Address::plan(id).join("edit"), &fields, &buttons))
        }
    };
    Ok(Page::new(Section::Plans, &view.plan.title, body))
}
