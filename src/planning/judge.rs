//! Judges a diff against a plan, in parts if it cannot be read at once.

use super::{conversation::Conversation, diff, prompts, render};
use crate::{
    context::{secrets, tokens},
    domain::{job::FailureKind, plan::JudgedChange, workplan::Judgement},
    llm::AskError,
    text::markdown::{Markdown, fenced},
};

/// Each part is a paid call, so a diff of generated files should fail rather than run up a bill.
const MOST_PARTS: usize = 40;

impl Conversation<'_> {
    /// `opening` heads the page; `plan` is the text that the `diff` is held to.
    pub fn judge(
        &mut self,
        opening: &str,
        plan: &str,
        subject: &JudgedChange,
        diff: &str,
    ) -> Result<(), AskError> {
        let request = |title: &str, body: &str| {
            Markdown::new("# The change to judge")
                .section("The workplan", &fenced(plan))
                .section("Check results", &subject.checks)
                .section(title, body)
                .finish()
        };
        let answer = self.shrinking(|this| {
            let room = this.room;
            let fixed = tokens::estimate(prompts::JUDGE) + tokens::estimate(&request("", "")) + 300;
            // A quarter of what is left is kept for the codebase.
            let parts =
                diff::split(diff, room.checked_sub(fixed).ok_or(AskError::TooLong)? * 3 / 4);
            if parts.len() > MOST_PARTS {
                return Err(AskError::Failed(FailureKind::Model.failure(
                    format!(
                        "the diff would take {} calls to read, and the limit is {MOST_PARTS}",
                        parts.len()
                    ),
                    "Judge a narrower range, or use a model with a larger window.",
                )));
            }
            let mut findings = Vec::new();
            for (index, part) in parts.iter().enumerate() {
                let title = format!("The diff from {} to {}", subject.base, subject.head);
                let request = match parts.len() {
                    1 => request(&title, &fenced(part)),
                    all => request(
                        &format!("{title}, part {} of {all}", index + 1),
                        &format!("{}\n\n{}", prompts::ONE_PART, fenced(part)),
                    ),
                };
                this.room = room;
                let user =
                    this.with_codebase(prompts::JUDGE, &request, plan, &diff::changed_files(part))?;
                if parts.len() == 1 {
                    return this.ask_for(prompts::JUDGE, &user, Ok::<Judgement, _>);
                }
                findings.push(fenced(&this.ask(prompts::JUDGE, &user, false)?));
            }
            let merge =
                request("Findings", &format!("{}\n\n{}", prompts::MERGE, findings.join("\n\n")));
            this.ask_for(prompts::JUDGE, &secrets::mask(merge), Ok)
        })?;
        let references = render::references(&[plan], &self.citations);
        self.draft.markdown = render::judgement(
            opening,
            answer.as_ref(),
            &references,
            render::Language::for_request(plan),
        );
        self.draft.judgement = answer.ok();
        Ok(())
    }
}
