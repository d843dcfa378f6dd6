//! Forms and their fields. A field's name is that of the service's argument.

use std::fmt::Display;

use maud::{Markup, html};

use crate::{board::address::Address, text::language::Language};

/// A labelled control.
#[derive(Default)]
pub struct Field<'a> {
    name: &'a str,
    label: &'a str,
    help: Option<&'a str>,
    value: Option<String>,
    is_required: bool,
}

pub fn field<'a>(name: &'a str, label: &'a str) -> Field<'a> {
    Field { name, label, ..Field::default() }
}

impl<'a> Field<'a> {
    pub fn help(self, help: &'a str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub fn value(self, value: Option<impl Display>) -> Self {
        Self { value: value.map(|value| value.to_string()), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn line(self) -> Markup {
        self.around(html! {
            input type="text" name=(self.name) value=[&self.value] required[self.is_required]
                autocomplete="off";
        })
    }

    /// One line, with the choices of the `datalist` that has this id.
    pub fn suggesting(self, list: &str) -> Markup {
        self.around(html! {
            input type="text" name=(self.name) value=[&self.value] required[self.is_required]
                list=(list) autocomplete="off" spellcheck="false";
        })
    }

    pub fn number(self) -> Markup {
        self.around(html! {
            input type="number" name=(self.name) value=[&self.value] min="0" step="any";
        })
    }

    pub fn prose(self, rows: u8) -> Markup {
        self.around(html! { textarea name=(self.name) rows=(rows) required[self.is_required] {} })
    }

    /// A list, with an item on each line.
    pub fn lines(self, rows: u8) -> Markup {
        self.around(html! {
            textarea name=(self.name) rows=(rows) required[self.is_required] data-lines
                spellcheck="false" {}
        })
    }

    /// Each choice is a value and its words. The first is the usual one.
    pub fn choice<'b>(self, choices: impl IntoIterator<Item = (&'b str, &'b str)>) -> Markup {
        self.around(html! {
            select name=(self.name) {
                @for (value, words) in choices { option value=(value) { (words) } }
            }
        })
    }

    pub fn switch(self) -> Markup {
        html! { label.switch { input type="checkbox" name=(self.name) value="true"; (self.label) } }
    }

    fn around(&self, control: Markup) -> Markup {
        html! {
            label.field {
                span.label { (self.label) }
                (control)
                @if let Some(help) = self.help { small { (help) } }
            }
        }
    }
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// What is typed into it is kept as a draft until it has been sent.
pub fn form(action: &Address, fields: &Markup, buttons: &Markup) -> Markup {
    html! {
        form.stack method="post" action=(action) data-draft {
            (fields)
            div data-problem role="alert" {}
            div.buttons { (buttons) }
        }
    }
}

pub fn submit(words: &str) -> Markup {
    html! { button.primary { (words) } }
}

pub fn dialog(lang: Language, id: &str, title: &str, body: &Markup) -> Markup {
    html! {
        dialog id=(id) aria-label=(title) {
            header {
                h2 { (title) }
                button.quiet type="button" data-closes aria-label=(lang.pick("Close", "关闭")) {
                    "✕"
                }
            }
            (body)
        }
    }
}

/// Something that can be done to a task or a plan, and its button.
pub struct Action<'a> {
    /// Unique in its page.
    pub id: &'a str,
    pub words: &'a str,
    pub address: Address,
    pub is_primary: bool,
}

impl Action<'_> {
    /// It happens at once. `fields` are hidden.
    pub fn at_once(&self, fields: &Markup) -> Markup {
        html! {
            form id=(self.id) method="post" action=(self.address) {
                (fields)
                button.primary[self.is_primary] { (self.words) }
            }
        }
    }

    /// It first shows these fields, or this warning, in a dialog.
    pub fn after_asking(&self, lang: Language, fields: &Markup) -> Markup {
        let form = form(&self.address, fields, &submit(self.words));
        html! {
            button.primary[self.is_primary] id={ "open-" (self.id) } type="button"
                data-opens=(self.id) aria-haspopup="dialog" { (self.words) "…" }
            (dialog(lang, self.id, self.words, &form))
        }
    }
}

/// A link among others, of which one is the page that is shown.
pub fn choice_link(address: &Address, is_current: bool, words: &str) -> Markup {
    html! { a href=(address) aria-current=[is_current.then_some("page")] { (words) } }
}
