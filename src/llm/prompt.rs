//! What is put to a model, and what comes back.

use serde_json::{Value, json};

use super::catalog::room_in;
use crate::{
    domain::{job::Failure, plan::Call},
    os::stop::Stop,
    text::{self, tokens},
};

/// In bytes. No provider caches less than about a thousand tokens.
const SHORTEST_CACHED: usize = 4096;

pub struct Prompt<'a> {
    pub system: &'a str,
    /// How the user's message starts, in up to four parts. Later prompts may start with the same
    /// parts, so the provider should cache up to the end of each.
    pub shared: &'a [String],
    /// The rest of the user's message.
    pub user: &'a str,
    pub search: bool,
    /// A side question, which should get the least reasoning that the model allows.
    pub is_quick: bool,
}

impl Prompt<'_> {
    pub fn message(&self) -> String {
        self.shared.concat() + self.user
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.shared.iter().map(String::as_str).chain([self.system, self.user])
    }

    pub(super) fn tokens(&self) -> usize {
        self.texts().map(tokens::estimate).sum()
    }

    pub(super) fn is_worth_caching(&self) -> bool {
        self.shared.iter().map(String::len).sum::<usize>() >= SHORTEST_CACHED
    }

    /// The user's message: blocks of this `kind`, with the `marker` on each that is shared, or
    /// with nothing to mark a plain string, which every server takes.
    pub(super) fn content(&self, kind: &str, marker: Option<(&str, Value)>) -> Value {
        let Some((name, marker)) = marker else { return self.message().into() };
        if !self.is_worth_caching() {
            return self.message().into();
        }
        let shared =
            self.shared.iter().map(|text| json!({"type": kind, "text": text, name: marker}));
        shared.chain([json!({"type": kind, "text": self.user})]).collect()
    }
}

/// How a caller follows a question, and stops it.
pub struct Watcher<'a> {
    pub stop: &'a Stop,
    /// Every request is added, whatever came of it.
    pub calls: &'a mut Vec<Call>,
    /// Told in words how far it has come, and of the calls so far.
    pub on_progress: &'a mut dyn FnMut(String, &[Call]),
}

impl Watcher<'_> {
    pub(super) fn report(&mut self, progress: String) {
        (self.on_progress)(progress, self.calls);
    }
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub ending: Ending,
    pub citations: Vec<Citation>,
}

impl Answer {
    /// Adds what came of a further request.
    pub(super) fn extend(&mut self, more: Self) {
        self.text += &more.text;
        self.citations.extend(more.citations);
        self.ending = more.ending;
    }
}

pub struct Citation {
    pub title: String,
    pub url: String,
}

#[derive(Default)]
pub enum Ending {
    #[default]
    Complete,
    CutOff(String),
    Refused(String),
    /// The text is what came before this.
    Broken(Failure),
}

/// What is known of a prompt that was too long.
#[derive(Default)]
pub struct Overflow {
    /// The endpoint's own words, or what showed it. Empty if we saw it before asking.
    pub cause: String,
    /// The tokens that a prompt may have, by our estimate, if the endpoint let on.
    pub room: Option<usize>,
}

impl Overflow {
    /// `limit` is in the endpoint's tokens, and may have to hold the answer too.
    pub(super) fn new(cause: &str, limit: Option<usize>) -> Self {
        Self { cause: text::head(cause, 400), room: limit.map(room_in) }
    }
}

pub enum AskError {
    /// The prompt has to shrink.
    TooLong(Overflow),
    Failed(Failure),
    Stopped,
}

pub(super) fn citation(source: &Value, url_key: &str) -> Option<Citation> {
    let url = source[url_key].as_str()?;
    let title = source["title"].as_str().unwrap_or(url);
    Some(Citation { title: title.into(), url: url.into() })
}
