//! Has a model write plans, judge diffs and choose context. It neither stores nor supervises.

use serde::de::DeserializeOwned;

use super::{
    extract,
    leads::Asked,
    prompts,
    question::{Depth, Question, Subject},
    render,
};
use crate::{
    context::{Codebase, Topic, Wanted},
    domain::{
        job::FailureKind,
        plan::{Call, Draft, Leads, Plan, PlanningSpec},
        task::{Warning, WarningKind},
        workplan::Workplan,
    },
    llm::{Answer, AskError, Citation, Ending, Overflow, Prompt},
    text::{language::Language, markdown::Markdown},
};

const MOST_TRIES: usize = 6;

/// Whatever answers prompts: a model API, or the user's worker CLI.
pub trait Responder {
    /// The tokens that a prompt may have.
    fn room(&self) -> usize;
    /// It can search the codebase for itself.
    fn has_tools(&self) -> bool;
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
    pub(super) responder: &'a mut dyn Responder,
    pub(super) spec: &'a PlanningSpec,
    pub(super) codebase: &'a Codebase,
    pub(super) draft: &'a mut Draft,
    pub(super) room: usize,
    pub(super) citations: Vec<Citation>,
    /// What the model said to look for, once it has been asked.
    pub(super) leads: Asked,
}

impl<'a> Conversation<'a> {
    pub fn new(
        responder: &'a mut dyn Responder,
        spec: &'a PlanningSpec,
        codebase: &'a Codebase,
        draft: &'a mut Draft,
    ) -> Self {
        let (room, citations, leads) = (responder.room(), Vec::new(), Asked::NotYet);
        Self { responder, spec, codebase, draft, room, citations, leads }
    }

    /// Writes a plan, or revises its `current` text. If a model wrote the first, `leads` are those
    /// that it was made with.
    pub fn write(
        &mut self,
        plan: &Plan,
        current: &str,
        instructions: &str,
        leads: Option<Leads>,
    ) -> Result<(), AskError> {
        let request = Markdown::new("# The request")
            .section("Title", &plan.title)
            .section("Description", &plan.description)
            .section("The current plan, which you are to revise", current)
            .section("How to revise it", instructions)
            .finish();
        let original = format!("{}\n\n{}", plan.title, plan.description);
        let revision = format!("{instructions}\n\n{current}");
        let both = format!("{original}\n\n{revision}");
        let subject = match &leads {
            // The same topic gives the same codebase, which the provider may still have cached.
            Some(leads) => Subject {
                settled: Some(Topic { text: &original, leads: Some(leads) }),
                ..Subject::new(&revision)
            },
            None => Subject::new(&both),
        };
        let reply = self.shrink_to_fit(|this| {
            let question = this.with_codebase(Question::new(prompts::PLAN, &request), &subject)?;
            this.ask_for(&question, Workplan::validated)
        })?;
        if current.is_empty() {
            self.draft.leads = Some(self.leads.found().cloned().unwrap_or_default());
        }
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
        let mut cause = String::new();
        for _ in 0..MOST_TRIES {
            let overflow = match attempt(self) {
                Err(AskError::TooLong(overflow)) => overflow,
                Ok(value) if !cause.is_empty() => {
                    self.warn_of_less_context(&cause);
                    return Ok(value);
                }
                result => return result,
            };
            // A figure that would change little has been tried, or is not about the prompt.
            let named = overflow.room.filter(|&named| named < self.room * 9 / 10);
            self.room = named.unwrap_or(self.room * 6 / 10);
            if !overflow.cause.is_empty() {
                cause = overflow.cause;
            }
        }
        Err(AskError::TooLong(Overflow { cause, room: None }))
    }

    fn warn_of_less_context(&mut self, cause: &str) {
        let sent = self.draft.context.as_ref().map_or(0, |context| context.tokens);
        let message = format!(
            "The first prompt was too long for the endpoint ({cause}), so the model saw only about \
             {sent} tokens of the codebase. Raise the endpoint's limit, or give it as `window` in \
             models.toml to spare the failed request."
        );
        self.draft.warnings.push(Warning { kind: WarningKind::ContextReduced, message });
    }

    /// Puts as much of the codebase before `question` as fits beside it.
    pub(super) fn with_codebase(
        &mut self,
        question: Question,
        subject: &Subject,
    ) -> Result<Question, AskError> {
        let fixed = question.tokens();
        let cap = self.spec.budget.unwrap_or(usize::MAX);
        let left = self.room.checked_sub(fixed).ok_or(AskError::TooLong(Overflow::default()))?;
        let mut wanted = Wanted {
            pinned: subject.changed.unwrap_or_default(),
            ceiling: self.room.min(cap),
            ..Wanted::new(subject.text.into(), self.spec.mode, left.min(cap))
        };
        // A diff shows where to look.
        if subject.changed.is_none() {
            self.ask_for_leads(&wanted)?;
        }
        let topic = Topic { text: subject.text, leads: self.leads.found() };
        wanted.topic = subject.settled.unwrap_or(topic);
        wanted.focus = subject.settled.and(Some(topic));
        let pack = self.codebase.pack(&wanted);
        // If this proves too long, the next try must be smaller than it, not than the window.
        self.room = self.room.min((fixed + pack.tokens).max(fixed * 5 / 3));
        self.draft.context = Some(pack.summary());
        Ok(question.about(&pack))
    }

    pub(super) fn put(&mut self, question: &Question, depth: Depth) -> Result<Answer, AskError> {
        let prompt = Prompt {
            system: prompts::SYSTEM,
            shared: &question.shared,
            user: &question.rest,
            search: depth == Depth::Thorough && self.spec.search,
            is_quick: depth == Depth::Quick,
        };
        self.responder.ask(&prompt, &mut self.draft.calls)
    }

    /// The text of a complete answer.
    pub(super) fn ask(&mut self, question: &Question, depth: Depth) -> Result<String, AskError> {
        let answer = self.put(question, depth)?;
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
            Ending::Broken(failure) => failure,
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
        question: &Question,
        validate: impl Fn(T) -> Result<T, String>,
    ) -> Result<Reply<T>, AskError> {
        let first = self.ask(question, Depth::Thorough)?;
        let problem = match extract::object(&first, &validate) {
            Ok(value) => return Ok(Reply::Structured(value)),
            Err(problem) => problem,
        };
        let repair = Question::new(question.instructions, &prompts::repair(&first, &problem));
        match self.ask(&repair, Depth::Plain) {
            Ok(second) => {
                if let Ok(value) = extract::object(&second, &validate) {
                    return Ok(Reply::Structured(value));
                }
            }
            Err(AskError::Stopped) => return Err(AskError::Stopped),
            // The first answer is still worth keeping.
            Err(AskError::TooLong(_) | AskError::Failed(_)) => {}
        }
        let message = format!("The answer is kept as plain text, because {problem}.");
        self.draft.warnings.push(Warning { kind: WarningKind::Unstructured, message });
        Ok(Reply::Unstructured(first))
    }
}
