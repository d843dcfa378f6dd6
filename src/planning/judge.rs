//! Judges a diff against a plan, in parts if it cannot be read at once.

use std::path::Path;

use super::{
    conversation::{Conversation, Reply},
    diff, prompts,
    question::{Depth, Question, Subject},
    render,
};
use crate::{
    domain::{job::FailureKind, plan::JudgedChange, proof::Proof, workplan::Judgement},
    llm::AskError,
    text::{
        language::Language,
        markdown::{Markdown, fenced},
    },
};

/// Each part is a paid call, so a diff of generated files should fail rather than run up a bill.
const MOST_PARTS: usize = 40;

impl Conversation<'_> {
    /// `opening` heads the page; `plan` is the text that the `diff` is held to.
    pub fn judge(
        &mut self,
        opening: &str,
        plan: &str,
        change: &JudgedChange,
        diff: &str,
    ) -> Result<(), AskError> {
        let reply = self.shrink_to_fit(|this| this.ask_for_judgement(plan, change, diff))?;
        let references = render::references(&[plan], &self.citations);
        let language = Language::for_request(plan);
        let opening = match &change.assessment {
            Some(assessment) if assessment.proof != Proof::None => {
                format!("{opening}\n\n{}", render::assessment(assessment))
            }
            _ => opening.into(),
        };
        self.draft.markdown = render::judgement(&opening, &reply, &references, language);
        self.draft.judgement = reply.structured();
        Ok(())
    }

    fn ask_for_judgement(
        &mut self,
        plan: &str,
        change: &JudgedChange,
        diff: &str,
    ) -> Result<Reply<Judgement>, AskError> {
        let request = |title: &str, body: &str| {
            Markdown::new("# The change to judge")
                .section("The workplan", &fenced(plan))
                .list("What the user said during the work, which overrules the plan", &change.told)
                .section("Check results", &change.checks)
                .section(title, body)
                .finish()
        };
        let room = self.room;
        let parts = split_to_fit(diff, &request("", ""), room)?;
        let title = format!("The diff from {} to {}", change.base, change.head);
        let about_part = |this: &mut Self, request: &str, part: &str| {
            let changed = changed_in_codebase(part, change);
            let subject = Subject { changed: Some(&changed), ..Subject::new(plan) };
            this.with_codebase(Question::new(prompts::JUDGE, request), &subject)
        };
        if let [whole] = parts.as_slice() {
            let question = about_part(self, &request(&title, &fenced(whole)), whole)?;
            return self.ask_for(&question, Judgement::validated);
        }

        let mut findings = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let title = format!("{title}, part {} of {}", index + 1, parts.len());
            let request = request(&title, &format!("{}\n\n{}", prompts::ONE_PART, fenced(part)));
            // Packing the part before this one may have lowered the room.
            self.room = room;
            let question = about_part(self, &request, part)?;
            findings.push(fenced(&self.ask(&question, Depth::Plain)?));
        }
        let findings = findings.join("\n\n");
        let merge = request("Findings", &format!("{}\n\n{findings}", prompts::MERGE));
        self.ask_for(&Question::new(prompts::JUDGE, &merge), Judgement::validated)
    }
}

fn changed_in_codebase(diff: &str, change: &JudgedChange) -> Vec<String> {
    let within = |path: String| {
        Some(Path::new(&path).strip_prefix(&change.prefix).ok()?.to_str()?.to_owned())
    };
    diff::changed_files(diff).into_iter().filter_map(within).collect()
}

/// Splits `diff` into parts that each fit in `room` beside the rest of the request.
fn split_to_fit(diff: &str, empty_request: &str, room: usize) -> Result<Vec<String>, AskError> {
    let fixed = Question::new(prompts::JUDGE, empty_request).tokens() + 200;
    let left = room.checked_sub(fixed).ok_or(AskError::TooLong(Default::default()))?;
    // A quarter of what is left is kept for the codebase.
    let parts = diff::split(diff, left * 3 / 4);
    let calls = parts.len();
    if calls > MOST_PARTS {
        return Err(AskError::Failed(FailureKind::Model.failure(
            format!("the diff would take {calls} calls to read, and the limit is {MOST_PARTS}"),
            "Judge a narrower range, or use a model with a larger window.",
        )));
    }
    Ok(parts)
}
