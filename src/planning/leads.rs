//! Asks the model what to look for, when the codebase cannot be sent whole.
//!
//! This is also what carries a request in Chinese to code in English.

use super::{
    conversation::Conversation,
    extract, prompts,
    question::{Depth, Question},
};
use crate::{
    context::Wanted,
    domain::{
        plan::{Leads, Mode},
        task::{Warning, WarningKind},
    },
    llm::{Answer, AskError, Ending},
    text::{self, markdown::Markdown},
};

/// In tokens: the names of some 1,500 files.
const LARGEST_MAP: usize = 8000;
const SMALLEST_MAP: usize = 200;
/// In bytes.
const LONGEST_REQUEST: usize = 16_000;
const MOST_OF_EACH: usize = 40;

pub enum Asked {
    NotYet,
    InVain,
    Found(Leads),
}

impl Asked {
    pub fn found(&self) -> Option<&Leads> {
        if let Self::Found(leads) = self { Some(leads) } else { None }
    }
}

impl Conversation<'_> {
    /// At most once in a job. If it fails, the job goes on with a warning.
    pub(super) fn ask_for_leads(&mut self, wanted: &Wanted) -> Result<(), AskError> {
        let may_ask = matches!(self.leads, Asked::NotYet) && !self.responder.has_tools();
        if !may_ask || wanted.budget < SMALLEST_MAP || self.codebase.fits(wanted) {
            return Ok(());
        }
        let request = text::head(wanted.topic.text, LONGEST_REQUEST);
        let request = Markdown::new("# The request").section("Text", &request).finish();
        let map = Wanted::new(wanted.topic, Mode::FileStructure, wanted.budget.min(LARGEST_MAP));
        let question = Question::new(prompts::LEADS, &request).after(&self.codebase.pack(&map));
        let found = match self.put(&question, Depth::Quick) {
            Ok(Answer { ending: Ending::Broken(failure), .. }) => Err(failure.message),
            Ok(answer) => extract::object(&answer.text, validated),
            Err(AskError::Stopped) => return Err(AskError::Stopped),
            // The window is smaller than we thought, and the map will be too when we come again.
            Err(AskError::TooLong(overflow))
                if overflow.room.is_some_and(|room| room < self.room / 2) =>
            {
                return Err(AskError::TooLong(overflow));
            }
            Err(AskError::TooLong(overflow)) => Err(overflow.cause),
            Err(AskError::Failed(failure)) => Err(failure.message),
        };
        self.leads = match found {
            Ok(leads) => Asked::Found(leads),
            Err(problem) => {
                let message = format!(
                    "The codebase does not fit, and asking the model what to look for failed: {}. \
                     Files were chosen by the request's own words. If the right ones were missed, \
                     name them in the request.",
                    text::one_line(&problem, 300).trim_end_matches('.')
                );
                self.draft.warnings.push(Warning { kind: WarningKind::NoLeads, message });
                Asked::InVain
            }
        };
        Ok(())
    }
}

fn validated(mut leads: Leads) -> Result<Leads, String> {
    for list in [&mut leads.paths, &mut leads.identifiers, &mut leads.words] {
        list.retain(|lead| (1..=300).contains(&lead.trim().len()));
        list.truncate(MOST_OF_EACH);
    }
    if leads.paths.is_empty() && leads.identifiers.is_empty() && leads.words.is_empty() {
        return Err("its answer names no path, identifier or word".into());
    }
    Ok(leads)
}
