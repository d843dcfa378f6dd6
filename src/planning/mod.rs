//! Has a model write plans, judge diffs and choose context. It neither stores nor supervises.

mod curate;
pub mod diff;
pub mod extract;
mod judge;
mod prompts;
pub mod render;

pub use curate::output_path;
use serde::de::DeserializeOwned;

use crate::{
    context::{Codebase, Wanted, secrets, tokens},
    domain::{
        brief::Message,
        job::FailureKind,
        plan::{Call, Draft, Order, Plan},
        task::{Warning, WarningKind},
        workplan::Workplan,
    },
    llm::{Answer, Ending, Fault, Prompt},
};

/// Whatever answers prompts: a model API, or the user's worker CLI.
pub trait Oracle {
    /// The tokens that a prompt may have.
    fn room(&self) -> usize;
    fn ask(&mut self, prompt: &Prompt, calls: &mut Vec<Call>) -> Result<Answer, Fault>;
}

/// One planning job's dealings with its model. What it learns collects in `draft`, even on failure.
pub struct Consultation<'a> {
    oracle: &'a mut dyn Oracle,
    order: &'a Order,
    codebase: &'a Codebase,
    draft: &'a mut Draft,
    room: usize,
    citations: Vec<(String, String)>,
}

impl<'a> Consultation<'a> {
    pub fn new(
        oracle: &'a mut dyn Oracle,
        order: &'a Order,
        codebase: &'a Codebase,
        draft: &'a mut Draft,
    ) -> Self {
        Self { room: oracle.room(), oracle, order, codebase, draft, citations: Vec::new() }
    }

    /// Writes a plan, or revises its `current` text.
    pub fn write(&mut self, plan: &Plan, current: &str, instructions: &str) -> Result<(), Fault> {
        let request = Message::new("# The request")
            .section("Title", &plan.title)
            .section("Description", &plan.description)
            .section("The current plan, which you are to revise", current)
            .section("How to revise it", instructions)
            .finish();
        let answer = self.shrinking(|this| {
            let user = this.with_codebase(prompts::PLAN, &request, &request, &[])?;
            this.ask_for(prompts::PLAN, &user, Workplan::validated)
        })?;
        let references =
            render::references(&[&plan.description, current, instructions], &self.citations);
        let words = render::Words::for_request(&format!("{}{}", plan.title, plan.description));
        self.draft.markdown = render::workplan(&plan.title, answer.as_ref(), &references, words);
        self.draft.workplan = answer.ok();
        Ok(())
    }

    /// Runs `attempt` with less and less room while the provider finds the prompt too long.
    fn shrinking<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        for _ in 0..6 {
            match attempt(self) {
                Err(Fault::TooLong) => self.room = self.room * 6 / 10,
                settled => return settled,
            }
        }
        Err(Fault::TooLong)
    }

    /// `request`, after as much of the codebase as fits beside it.
    fn with_codebase(
        &mut self,
        system: &str,
        request: &str,
        task: &str,
        pinned: &[String],
    ) -> Result<String, Fault> {
        let request = secrets::mask(request.into());
        let fixed = tokens::estimate(system) + tokens::estimate(&request) + 100;
        let budget = self.room.checked_sub(fixed).ok_or(Fault::TooLong)?;
        let pack = self.codebase.pack(&Wanted { task, mode: self.order.mode, budget, pinned });
        // If this proves too long, the next try must be smaller than it, not than the window.
        self.room = self.room.min((fixed + pack.tokens).max(fixed * 5 / 3));
        self.draft.context = Some(pack.summary());
        let unlisted = pack.omitted.iter().filter(|file| file.reason == "no room").count();
        Ok(match (pack.text(), unlisted) {
            (codebase, _) if codebase.is_empty() => request,
            (codebase, 0) => format!("# The codebase\n\n{codebase}\n{request}"),
            (codebase, _) => format!(
                "# The codebase\n\n{codebase}\n{unlisted} more files did not fit.\n\n{request}"
            ),
        })
    }

    fn ask(&mut self, system: &str, user: &str, search: bool) -> Result<String, Fault> {
        let answer = self.oracle.ask(&Prompt { system, user, search }, &mut self.draft.calls)?;
        self.citations.extend(answer.citations);
        let failure = match answer.ending {
            Ending::Complete if !answer.text.trim().is_empty() => return Ok(answer.text),
            Ending::Complete => {
                FailureKind::NoResult.failure("the model's answer is empty", "Ask again.")
            }
            Ending::CutOff(reason) => FailureKind::CutOff.failure(
                format!("the answer was cut off ({reason})"),
                "Ask for less at once, lower the reasoning effort, or use another `model`.",
            ),
            Ending::Refused(reason) => FailureKind::Refused.failure(
                format!("the model refused ({reason})"),
                "Reword the request, or use another `model`.",
            ),
        };
        self.draft.markdown = answer.text;
        Err(Fault::Failed(failure))
    }

    /// Asks for JSON, and once more if it is unsound. After that the text is all there is.
    fn ask_for<T: DeserializeOwned>(
        &mut self,
        system: &str,
        user: &str,
        validate: impl Fn(T) -> Result<T, String>,
    ) -> Result<Result<T, String>, Fault> {
        let first = self.ask(system, user, self.order.search)?;
        let problem = match extract::object(&first, &validate) {
            Ok(sound) => return Ok(Ok(sound)),
            Err(problem) => problem,
        };
        let second = match self.ask(system, &prompts::repair(&first, &problem), false) {
            Err(Fault::Stopped) => return Err(Fault::Stopped),
            second => second.ok().and_then(|text| extract::object(&text, &validate).ok()),
        };
        if second.is_none() {
            let message = format!("The answer is kept as plain text, because {problem}.");
            self.draft.warnings.push(Warning { kind: WarningKind::Unstructured, message });
        }
        Ok(second.ok_or(first))
    }
}
