//! Views of plans, judgements and curations.

use std::path::PathBuf;

use serde::Serialize;

use super::{RunStatus, RunView};
use crate::{
    context::Pack,
    domain::{
        plan::{Plan, Readiness, Revision},
        task::{Task, Warning, WarningKind},
        workplan::JudgeVerdict,
    },
    error::Error,
    id::JobId,
    llm::PromptPrice,
    store::Listed,
};

/// One revision of a plan or a judgement, among all the others.
pub struct PlanView {
    pub plan: Plan,
    pub revisions: Vec<Revision>,
    /// An index into `revisions`.
    pub shown: usize,
    /// The tasks that were taken from it, oldest first.
    pub tasks: Vec<Listed<Task, JobId>>,
    /// The shown revision's prompts, if they were kept.
    pub prompt_path: Option<PathBuf>,
    /// Why the issue could not be checked for edits.
    pub stale: Option<Error>,
}

impl PlanView {
    pub fn revision(&self) -> &Revision {
        &self.revisions[self.shown]
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.revision().draft.warnings.clone();
        let message = match (&self.plan.publication.problem, &self.stale) {
            (Some(problem), _) => format!(
                "It is kept here, but GitHub is not up to date: {problem} \
                 Then run `workbuddy-mcp plan publish {}`.",
                self.plan.id
            ),
            (None, Some(error)) => {
                format!("This is our copy; edits on GitHub could not be read: {error}.")
            }
            (None, None) => return warnings,
        };
        warnings.push(Warning { kind: WarningKind::GithubUnavailable, message });
        warnings
    }
}

/// A plan, with all that has come of it.
pub struct PlanRecord {
    pub view: PlanView,
    /// Its latest, which may not be readable any more, as when the project has gone.
    pub run: Option<Result<RunView, Error>>,
    /// Each with its newest revision, newest first.
    pub judgements: Vec<(Plan, Revision)>,
}

/// A plan in a list, with its newest revision.
pub struct PlanSummary {
    pub plan: Plan,
    pub readiness: Readiness,
    pub verdict: Option<JudgeVerdict>,
    pub run: Option<RunStatus>,
}

pub enum JudgeView {
    Started(Box<PlanView>),
    NothingChanged { message: String, base_commit: String, head_commit: String },
}

pub enum CurationView {
    /// The same request picks it up again.
    Pending {
        path: PathBuf,
    },
    Ready {
        path: PathBuf,
        directories: Vec<String>,
        files_analyzed: usize,
        warnings: Vec<Warning>,
    },
}

/// What a plan would send of the codebase.
#[derive(Serialize)]
pub struct ContextView {
    #[serde(flatten)]
    pub pack: Pack,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(flatten)]
    pub price: Option<PromptPrice>,
}
