//! Plans and judgements. Their field names are Yellhorn's, where it has the same field.

use serde::Serialize;

use super::{FailureReply, UnreadableReply, Wording, path_text, proof::ProofReply, split};
use crate::{
    domain::{
        job::Status,
        plan::{self, Call, ContextSummary, Goal, Plan, Readiness, Revision},
        review::Verdict,
        task::Warning,
        workplan::{CriterionResult, JudgeVerdict, Step},
    },
    error::Hint,
    id::{JobId, PlanId, StepId},
    service::{
        Listed,
        view::{CurationView, JudgeView, NextAction, PlanSummary, PlanView, RunStatus},
    },
    text,
};

/// The shown revision's text. If that is not a finished one, the first line says so.
pub fn markdown(view: &PlanView, words: &dyn Wording) -> String {
    let revision = view.revision();
    let mut text = match revision.failure() {
        Some(failure) => format!(
            "FAILED: {}. {}",
            text::one_line(&failure.message, 2000),
            words.hint(&failure.hint)
        ),
        None if revision.readiness() == Readiness::Pending => {
            let hint = words.hint(&Hint::WaitForPlan(view.plan.id));
            let progress = revision.progress().map(|news| format!(" ({news})")).unwrap_or_default();
            format!("PENDING: the model is still working{progress}. {hint}")
        }
        None => return revision.draft.markdown.clone(),
    };
    if let Some(Revision { number, draft, .. }) = plan::current(&view.revisions[..view.shown]) {
        text += &format!("\n\nRevision {number} still stands:\n\n{}", draft.markdown);
    }
    if !revision.draft.markdown.is_empty() {
        text += &format!("\n\nThe unfinished answer:\n\n{}", revision.draft.markdown);
    }
    text
}

/// The issue's number if the plan is on GitHub, else its id.
fn issue_number(plan: &Plan) -> String {
    plan.label().trim_start_matches('#').into()
}

/// What a call that starts a planning job answers at once.
#[derive(Serialize)]
pub struct StartedReply {
    #[serde(flatten)]
    address: Address,
    plan_id: String,
    status: Readiness,
    revision: u32,
    warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Address {
    Plan { issue_url: String, issue_number: String },
    Judgement { message: String, subissue_url: String, subissue_number: String },
}

impl StartedReply {
    pub fn new(view: &PlanView, words: &dyn Wording) -> Self {
        let (plan, revision) = (&view.plan, view.revision());
        let number = issue_number(plan);
        let address = match plan.parent {
            None => Address::Plan { issue_url: plan.url(), issue_number: number },
            Some(_) => Address::Judgement {
                message: format!(
                    "{} {}",
                    plan.description,
                    words.next(&NextAction::ReadJudgement(number.clone()))
                ),
                subissue_url: plan.url(),
                subissue_number: number,
            },
        };
        Self {
            address,
            plan_id: plan.id.to_string(),
            status: revision.readiness(),
            revision: revision.number,
            warnings: view.warnings(),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum JudgeReply<'a> {
    Started(StartedReply),
    NothingChanged { error: &'a str, base_commit: &'a str, head_commit: &'a str },
}

impl<'a> JudgeReply<'a> {
    pub fn new(view: &'a JudgeView, words: &dyn Wording) -> Self {
        match view {
            JudgeView::Started(view) => Self::Started(StartedReply::new(view, words)),
            JudgeView::NothingChanged { message, base_commit, head_commit } => {
                Self::NothingChanged { error: message, base_commit, head_commit }
            }
        }
    }
}

#[derive(Serialize)]
pub struct PlanReply<'a> {
    plan_id: String,
    issue_number: String,
    issue_url: String,
    parent: Option<String>,
    title: &'a str,
    description: &'a str,
    cwd: String,
    revision: u32,
    status: Readiness,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<&'a str>,
    failure: Option<FailureReply>,
    structured: bool,
    summary: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    details: &'a str,
    acceptance_criteria: &'a [String],
    steps: &'a [Step],
    verdict: Option<JudgeVerdict>,
    criteria: Option<&'a [CriterionResult]>,
    recommendations: Option<&'a [String]>,
    /// What our own checks showed of the change that was judged.
    #[serde(flatten)]
    pub proof: Option<ProofReply>,
    model: Option<&'a str>,
    usage: UsageReply<'a>,
    context: Option<&'a ContextSummary>,
    prompt_path: Option<String>,
    warnings: Vec<Warning>,
    tasks: Vec<TaskRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<UnreadableReply>,
    revisions: Vec<RevisionRow<'a>>,
}

#[derive(Serialize)]
struct UsageReply<'a> {
    #[serde(flatten)]
    total: Call,
    calls: &'a [Call],
}

#[derive(Serialize)]
struct TaskRow {
    task_id: JobId,
    step: Option<StepId>,
    status: Status,
    verdict: Option<Verdict>,
}

#[derive(Serialize)]
struct RevisionRow<'a> {
    revision: u32,
    status: Readiness,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
}

impl<'a> PlanReply<'a> {
    pub fn new(view: &'a PlanView, words: &dyn Wording) -> Self {
        let (plan, revision) = (&view.plan, view.revision());
        let draft = &revision.draft;
        let (workplan, judgement) = (draft.workplan.as_ref(), draft.judgement.as_ref());
        let summary = workplan
            .map(|workplan| &workplan.summary)
            .or(judgement.map(|judgement| &judgement.summary));
        let (tasks, unreadable) = split(&view.tasks, |task| TaskRow {
            task_id: task.job.id,
            step: task.spec.origin.as_ref().and_then(|origin| origin.step.clone()),
            status: task.job.status(),
            verdict: task.verdict(),
        });
        Self {
            plan_id: plan.id.to_string(),
            issue_number: issue_number(plan),
            issue_url: plan.url(),
            parent: plan.parent.map(|id| id.to_string()),
            title: &plan.title,
            description: &plan.description,
            cwd: path_text(&plan.cwd),
            revision: revision.number,
            status: revision.readiness(),
            progress: revision.progress(),
            failure: revision.failure().map(|failure| FailureReply::new(&failure, words)),
            structured: summary.is_some(),
            summary: summary.map(String::as_str),
            details: workplan.map_or("", |workplan| &workplan.details),
            acceptance_criteria: workplan.map_or(&[], |workplan| &workplan.acceptance_criteria),
            steps: workplan.map_or(&[], |workplan| &workplan.steps),
            verdict: judgement.map(|judgement| judgement.verdict),
            criteria: judgement.map(|judgement| judgement.criteria.as_slice()),
            recommendations: judgement.map(|judgement| judgement.recommendations.as_slice()),
            proof: match revision.spec.as_ref().map(|spec| &spec.goal) {
                Some(Goal::Judge(change)) => change.assessment.clone().map(Into::into),
                _ => None,
            },
            model: revision.spec.as_ref().map(|spec| spec.model.as_str()),
            usage: UsageReply { total: Call::total(&draft.calls), calls: &draft.calls },
            context: draft.context.as_ref(),
            prompt_path: view.prompt_path.as_deref().map(path_text),
            warnings: view.warnings(),
            tasks,
            unreadable,
            revisions: view.revisions.iter().map(RevisionRow::new).collect(),
        }
    }
}

impl<'a> RevisionRow<'a> {
    fn new(revision: &'a Revision) -> Self {
        let instructions = match revision.spec.as_ref().map(|spec| &spec.goal) {
            Some(Goal::Revise { instructions }) => Some(instructions.as_str()),
            _ => None,
        };
        Self { revision: revision.number, status: revision.readiness(), instructions }
    }
}

#[derive(Serialize)]
pub struct PlanListReply {
    plans: Vec<PlanRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<UnreadableReply>,
}

#[derive(Serialize)]
struct PlanRow {
    plan_id: String,
    status: Readiness,
    verdict: Option<JudgeVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_status: Option<RunStatus>,
    issue_url: String,
    cwd: String,
    title: String,
}

impl PlanListReply {
    pub fn new(plans: &[Listed<PlanSummary, PlanId>]) -> Self {
        let (plans, unreadable) =
            split(plans, |summary @ PlanSummary { plan, readiness, verdict, .. }| PlanRow {
                plan_id: plan.id.to_string(),
                status: *readiness,
                verdict: *verdict,
                run_status: summary.run_status(),
                issue_url: plan.url(),
                cwd: path_text(&plan.cwd),
                title: plan.title.clone(),
            });
        Self { plans, unreadable }
    }
}

#[derive(Serialize)]
pub struct CurationReply<'a> {
    status: Readiness,
    pub message: String,
    context_file_path: String,
    #[serde(flatten)]
    result: Option<CurationResult<'a>>,
}

#[derive(Serialize)]
struct CurationResult<'a> {
    directories_included: usize,
    files_analyzed: usize,
    warnings: &'a [Warning],
}

impl<'a> CurationReply<'a> {
    pub fn new(view: &'a CurationView) -> Self {
        match view {
            CurationView::Pending { path } => Self {
                status: Readiness::Pending,
                message: "The model is still working. Repeat this call to get the result.".into(),
                context_file_path: path_text(path),
                result: None,
            },
            CurationView::Ready { path, directories, files_analyzed, warnings } => Self {
                status: Readiness::Ready,
                message: format!("Planning now sees only: {}", directories.join(", ")),
                context_file_path: path_text(path),
                result: Some(CurationResult {
                    directories_included: directories.len(),
                    files_analyzed: *files_analyzed,
                    warnings,
                }),
            },
        }
    }
}
