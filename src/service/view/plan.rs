//! Views of plans, judgements and curations.

use std::path::PathBuf;

use serde::Serialize;

use super::{RunStatus, RunView};
use crate::{
    context::Pack,
    domain::{
        plan::{self, Goal, Plan, Readiness, Revision},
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

impl PlanRecord {
    pub fn latest_run(&self) -> Option<&RunView> {
        self.run.as_ref()?.as_ref().ok()
    }

    /// The same, if it has carried out the steps of the revision that is shown.
    pub fn run_of_revision(&self) -> Option<&RunView> {
        let shown = self.view.revision().number;
        let standing = plan::current(&self.view.revisions).map_or(0, |it| it.number);
        self.latest_run()
            .filter(|run| run.revision == shown || (!run.is_revised && shown >= standing))
    }

    /// Whether a judgement is known to be of other work than the branch that is shown.
    pub fn is_of_other_work(&self, judgement: &Revision) -> bool {
        let Some(Goal::Judge(change)) = judgement.spec.as_ref().map(|spec| &spec.goal) else {
            return true;
        };
        let head =
            self.run_of_revision().and_then(|run| run.moved_to.as_ref().or(run.tip.as_ref()));
        self.run.is_some() && (head.is_none() || head != change.commit.as_ref())
    }
}

/// A plan in a list, with its newest revision.
pub struct PlanSummary {
    pub plan: Plan,
    pub readiness: Readiness,
    pub verdict: Option<JudgeVerdict>,
    /// Absent unless its present steps have been run.
    pub run: Option<Result<RunView, Error>>,
}

impl PlanSummary {
    pub fn run_status(&self) -> Option<RunStatus> {
        Some(self.run.as_ref()?.as_ref().ok()?.status)
    }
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
