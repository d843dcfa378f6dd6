//! Plans and judgements. Each is a document with revisions, and each revision is made by a job.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    history::Usage,
    job::{Failure, FailureKind, Job, Status},
    named_enum,
    proof::Assessment,
    publication::Publication,
    task::Warning,
    workplan::{Judgement, Workplan},
};
use crate::{
    error::{Code, Error, Hint, Result},
    id::{CommitId, PlanId},
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub id: PlanId,
    pub cwd: PathBuf,
    pub title: String,
    /// The request as it was given. No revision replaces it.
    pub description: String,
    /// If this is a judgement, the plan that it judges.
    pub parent: Option<PlanId>,
    pub publication: Publication,
}

impl Plan {
    /// How a person names it: `#12` if it is on GitHub, else `wp-3`.
    pub fn label(&self) -> String {
        self.publication
            .issue
            .as_ref()
            .map_or(self.id.to_string(), |issue| format!("#{}", issue.number))
    }

    pub fn url(&self) -> String {
        match &self.publication.issue {
            Some(issue) => issue.url.clone(),
            None => format!("workplan://{}", self.id),
        }
    }

    pub fn require_workplan(&self) -> Result<()> {
        let Some(parent) = self.parent else { return Ok(()) };
        Err(Error::invalid(
            format!("{} is a judgement, not a plan", self.id),
            format!("Its plan is {parent}."),
        ))
    }
}

named_enum! {
    /// How much of the codebase a model is shown.
    pub enum Mode { Full, Lsp, FileStructure, None }
}

pub const MOST_CONTEXT_TOKENS: u32 = 100_000_000;

/// What a planning job is asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanningSpec {
    pub cwd: PathBuf,
    pub mode: Mode,
    /// The most tokens of a prompt that the codebase may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<usize>,
    /// `provider/id` or `worker`.
    pub model: String,
    pub search: bool,
    pub debug: bool,
    pub goal: Goal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Create,
    Revise { instructions: String },
    Judge(Box<JudgedChange>),
    Curate(Curation),
}

/// The change under judgement. Its diff is a file of the job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JudgedChange {
    pub base: String,
    pub head: String,
    /// The commit to read the codebase from, instead of the files on disk.
    pub commit: Option<CommitId>,
    /// The way from where the diff's paths start down to the codebase.
    #[serde(default)]
    pub prefix: PathBuf,
    /// What our own checks showed, for a task or a run's branch.
    pub checks: String,
    /// The messages that its workers were steered with.
    #[serde(default)]
    pub told: Vec<String>,
    #[serde(default)]
    pub assessment: Option<Assessment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Curation {
    pub task: String,
    pub ignore_file: PathBuf,
    pub output: PathBuf,
    pub depth_limit: u32,
}

/// One attempt at a document.
#[derive(Clone, Debug)]
pub struct Revision {
    pub number: u32,
    /// Absent if the text came from a person.
    pub job: Option<Job>,
    /// Absent too if a later version asked for something that this one does not know.
    pub spec: Option<PlanningSpec>,
    pub draft: Draft,
}

named_enum! {
    pub enum Readiness { Pending, Ready, Failed }
}

impl Revision {
    pub fn readiness(&self) -> Readiness {
        match self.job.as_ref().map(|job| job.status()) {
            None | Some(Status::Succeeded) => Readiness::Ready,
            Some(Status::Queued | Status::Running) => Readiness::Pending,
            Some(_) => Readiness::Failed,
        }
    }

    pub fn progress(&self) -> Option<&str> {
        if self.readiness() != Readiness::Pending {
            return None;
        }
        self.draft.progress.as_deref()
    }

    pub fn failure(&self) -> Option<Failure> {
        if self.readiness() != Readiness::Failed {
            return None;
        }
        let job = self.job.as_ref()?;
        let stopped =
            || FailureKind::Crashed.failure("the job was stopped before it finished", "Ask again.");
        Some(job.failure().cloned().unwrap_or_else(stopped))
    }
}

pub fn is_pending(revisions: &[Revision]) -> bool {
    revisions.iter().any(|revision| revision.readiness() == Readiness::Pending)
}

/// Only one revision is written at a time.
pub fn require_none_pending(id: PlanId, revisions: &[Revision]) -> Result<()> {
    if !is_pending(revisions) {
        return Ok(());
    }
    Err(Code::Conflict.error(format!("{id} is still being written"), Hint::WaitForPlan(id)))
}

/// The revision that stands: the latest one that was finished.
pub fn current(revisions: &[Revision]) -> Option<&Revision> {
    revisions.iter().rfind(|revision| revision.readiness() == Readiness::Ready)
}

/// What a planning job has produced so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// After a failure, whatever part of the answer came.
    pub markdown: String,
    pub workplan: Option<Workplan>,
    pub judgement: Option<Judgement>,
    pub directories: Vec<String>,
    pub calls: Vec<Call>,
    pub context: Option<ContextSummary>,
    /// Of a model's first draft, even if empty. Revisions use the same, and so send the same code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leads: Option<Leads>,
    /// In words, while the job runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    pub warnings: Vec<Warning>,
}

/// What a model says to look for, in a codebase that it cannot be sent whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Leads {
    pub paths: Vec<String>,
    pub identifiers: Vec<String>,
    pub words: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ContextSummary {
    pub tokens: usize,
    pub full: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: usize,
    pub outline: usize,
    pub name: usize,
    /// A count of files for each reason.
    pub omitted: BTreeMap<String, usize>,
}

/// One request to a model, whether or not it worked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// Includes `cached_tokens` and `cache_write_tokens`.
    pub input_tokens: u64,
    /// Includes `reasoning_tokens`.
    pub output_tokens: u64,
    pub cached_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The provider gave no counts, or not all, so these are ours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: bool,
}

impl Call {
    pub fn usage(&self) -> Usage {
        let Self { input_tokens, output_tokens, cost_usd, .. } = *self;
        Usage { input_tokens, output_tokens, cost_usd }
    }

    pub fn total<'a>(calls: impl IntoIterator<Item = &'a Self>) -> Self {
        calls.into_iter().fold(Self::default(), |sum, call| Self {
            input_tokens: sum.input_tokens.saturating_add(call.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(call.output_tokens),
            cached_tokens: sum.cached_tokens.saturating_add(call.cached_tokens),
            cache_write_tokens: sum.cache_write_tokens.saturating_add(call.cache_write_tokens),
            reasoning_tokens: sum.reasoning_tokens.saturating_add(call.reasoning_tokens),
            cost_usd: sum.cost_usd.into_iter().chain(call.cost_usd).reduce(add_dollars),
            error: None,
            estimated: sum.estimated || call.estimated,
        })
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Without the float's error in its last digits.
fn add_dollars(a: f64, b: f64) -> f64 {
    ((a + b) * 1e10).round() / 1e10
}
