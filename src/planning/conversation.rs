//! Has a model write plans, judge diffs and choose context. It neither stores nor supervises.

use serde::de::DeserializeOwned;

use super::{extract, prompts, render};
use crate::{
    context::{Codebase, Wanted, secrets, tokens},
    domain::{
        job::FailureKind,
        plan::{Call, Draft, Plan, PlanningSpec},
        task::{Warning, WarningKind},
        workplan::Workplan,
    },
    llm::{Answer, AskError, Citation, Ending, Prompt},
    text::{language::Language, markdown::Markdown},
};

/// Whatever answers prompts: a model API, or the user's worker CLI.
pub trait Responder {
    /// The tokens that a prompt may have.
    fn room(&self) -> usize;
    fn ask(&mut self, prompt: &Prompt, calls: &mut Vec<Call>) -> Result<Answer, AskError>;
}

/// What came of asking for JSON.
pub enum Reply<T> {
    Structured(T),
    /// The model's text as it came, since it held no valid object.
    Unstructured(String),
}

impl<T> Reply<T> {
    pub fn structured(self) -> Option<T> {
        match self {
            Self::Structured(value) => Some(value),
            Self::Unstructured(_) => None,
        }
    }
}

/// One planning job's exchange with its model. What it learns collects in `draft`, even on failure.
pub struct Conversation<'a> {
    responder: &'a mut dyn Responder,
    spec: &'a PlanningSpec,
    pub(super) codebase: &'a Codebase,
    pub(super) draft: &'a mut Draft,
    pub(super) room: usize,
    pub(super) citations: Vec<Citation>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        responder: &'a mut dyn Responder,
        spec: &'a PlanningSpec,
        codebase: &'a Codebase,
        draft: &'a mut Draft,
    ) -> Self {
        Self { room: responder.room(), responder, spec, codebase, draft, citations: Vec::new() }
    }

    /// Writes a plan, or revises its `current` text.
    pub fn write(
        &mut self,
        plan: &Plan,
        current: &str,
        instructions: &str,
    ) -> Result<(), AskError> {
        let request = Markdown::new("# The request")
            .section("Title", &plan.title)
            .section("Description", &plan.description)
            .section("The current plan, which you are to revise", current)
            .section("How to revise it", instructions)
            .finish();
        let reply = self.shrink_to_fit(|this| {
            let user = this.with_codebase(prompts::PLAN, &request, &request, &[])?;
            this.ask_for(prompts::PLAN, &user, Workplan::validated)
        })?;
        let references =
            render::references(&[&plan.description, current, instructions], &self.citations);
        let language = Language::for_request(&format!("{}{}", plan.title, plan.description));
        self.draft.markdown = render::workplan(&plan.title, &reply, references, language);
        self.draft.workplan = reply.structured();
        Ok(())
    }

    /// Runs `attempt` with less and less room while the provider finds the prompt too long.
    pub(super) fn shrink_to_fit<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, AskError>,
    ) -> Result<T, AskError> {
        for _ in 0..6 {
            match attempt(self) {
                Err(AskError::TooLong) => self.room = self.room * 6 / 10,
                result => return result,
            }
        }
        Err(AskError::TooLong)
    }

    /// `request`, after as much of the codebase as fits beside it.
    pub(super) fn with_codebase(
        &mut self,
        system: &str,
        request: &str,
        task: &str,
        pinned: &[String],
    ) -> Result<String, AskError> {
        let request = secrets::mask(request.into());
        let fixed = tokens::estimate(system) + tokens::estimate(&request) + 100;
        let budget = self.room.checked_sub(fixed).ok_or(AskError::TooLong)?;
        let pack = self.codebase.pack(&Wanted { task, mode: self.spec.mode, budget, pinned });
        // If this proves too long, the next try must be smaller than it, not than the window.
        self.room = self.room.min((fixed + pack.tokens).max(fixed * 5 / 3));
        self.draft.context = Some(pack.summary());
        let unlisted = pack.omitted.iter().filter(|file| file.reason == "no room").count();
        let codebase = pack.text();
        if codebase.is_empty() {
            return Ok(request);
        }
        let mut prompt = format!("# The codebase\n\n{codebase}\n");
        if unlisted > 0 {
            prompt += &format!("{unlisted} more files did not fit.\n\n");
        }
        Ok(prompt + &request)
    }

    pub(super) fn ask(
        &mut self,
        system: &str,
        user: &str,
        search: bool,
    ) -> Result<String, AskError> {
        let answer = self.responder.ask(&Prompt { system, user, search }, &mut self.draft.calls)?;
        self.citations.extend(answer.citations);
        let failure = match answer.ending {
            Ending::Complete if !answer.text.trim().is_empty() => return Ok(answer.text),
            Ending::Complete => {
                FailureKind::NoResult.failure("the model's answer is empty", "Ask again.")
            }
            Ending::CutOff(reason) => FailureKind::CutOff.failure(
                format!("the answer was cut off ({reason})"),
                "Ask for less at once, lower the reasoning effort, or use another model.",
            ),
            Ending::Refused(reason) => FailureKind::Refused.failure(
                format!("the model refused ({reason})"),
                "Reword the request, or use another model.",
            ),
        };
        self.draft.markdown = answer.text;
        Err(AskError::Failed(failure))
    }

    /// Asks for JSON, and once more if it is not valid. After that the text is all there is.
    pub(super) fn ask_for<T: DeserializeOwned>(
        &mut self,
        system: &str,
        user: &str,
        validate: impl Fn(T) -> Result<T, String>,
    ) -> Result<Reply<T>, AskError> {
        let first = self.ask(system, user, self.spec.search)?;
        let problem = match extract::object(&first, &validate) {
            Ok(value) => return Ok(Reply::Structured(value)),
            Err(problem) => problem,
        };
        match self.ask(system, &prompts::repair(&first, &problem), false) {
            Ok(second) => {
                if let Ok(value) = extract::object(&second, &validate) {
                    return Ok(Reply::Structured(value));
                }
            }
            Err(AskError::Stopped) => return Err(AskError::Stopped),
            // The first answer is still worth keeping.
            Err(AskError::TooLong | AskError::Failed(_)) => {}
        }
        let message = format!("The answer is kept as plain text, because {problem}.");
        self.draft.warnings.push(Warning { kind: WarningKind::Unstructured, message });
        Ok(Reply::Unstructured(first))
    }
}
