//! A prompt in the making: the codebase, then the instructions, then the request.

use super::prompts;
use crate::{
    context::{Pack, Topic, secrets},
    text::tokens,
};

pub struct Question {
    /// One of the [`prompts`].
    pub instructions: &'static str,
    /// The part of the codebase that other calls send too.
    pub shared: Vec<String>,
    pub rest: String,
}

impl Question {
    pub fn new(instructions: &'static str, request: &str) -> Self {
        let rest = prompts::task(instructions, &secrets::mask(request.into()));
        Self { instructions, shared: Vec::new(), rest }
    }

    /// Puts the codebase first.
    pub fn about(mut self, pack: &Pack) -> Self {
        let mut own = pack.own_text();
        self.shared = pack.shared_parts();
        if pack.files.is_empty() {
            return self;
        }
        self.shared.first_mut().unwrap_or(&mut own).insert_str(0, "# The codebase\n\n");
        if pack.unlisted() > 0 {
            own += &format!("\n{} more files did not fit.\n", pack.unlisted());
        }
        self.rest = format!("{own}\n{}", self.rest);
        self
    }

    /// The same for a pack that no other call will send, and that is not worth caching.
    pub fn after(self, pack: &Pack) -> Self {
        let Self { instructions, shared, rest } = self.about(pack);
        Self { instructions, shared: Vec::new(), rest: shared.concat() + &rest }
    }

    /// Without the codebase.
    pub fn tokens(&self) -> usize {
        tokens::estimate(prompts::SYSTEM) + tokens::estimate(&self.rest) + 100
    }
}

/// How much the model is to make of a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Quick,
    Plain,
    /// It may search the web, if the user allows that.
    Thorough,
}

/// What the codebase is to be packed for.
pub struct Subject<'a> {
    pub text: &'a str,
    /// What the plan's earlier calls were packed for, if this one is to send the same.
    pub settled: Option<Topic<'a>>,
    /// The files of the diff, for a judgement.
    pub changed: Option<&'a [String]>,
}

impl<'a> Subject<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, settled: None, changed: None }
    }
}
