//! A function for each page. It reads views from the service, and changes nothing.

mod evidence;
mod inbox;
mod new;
mod plan;
mod task;
mod usage;

pub use inbox::inbox;
use maud::html;
pub use new::{new_plan, new_task};
pub use plan::{edit_plan, plan, plans};
pub use task::{changes, output, task};
pub use usage::usage;

use super::{
    html::{Page, Section, parts},
    words::Label,
};
use crate::{error::Error, text::language::Language};

/// What is shown instead of a page that cannot be made.
pub fn problem(lang: Language, error: &Error) -> Page {
    let body = html! {
        div.narrow {
            h1 { (lang.pick("This page cannot be shown", "无法显示此页")) }
            (parts::error(lang, error))
            p { a.button href="/" { (lang.pick("Go to the inbox", "前往收件箱")) } }
        }
    };
    Page { section: None, ..Page::new(Section::Inbox, Label::from(error.code).words(lang), body) }
}
