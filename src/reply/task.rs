//! One task.

use jiff::Timestamp;
use serde::Serialize;

use super::{ErrorBody, FailureReply, Wording, path_text, proof::ProofReply};
use crate::{
    domain::{
        delivery::{DeliveryAction, Receipt},
        evidence::{CheckResult, Evidence, FileChange},
        finding::{Finding, FindingId, FindingStatus, Remark},
        history::{Attempt, Usage},
        job::Status,
        limit::LimitKind,
        proof::{Assessment, Proof},
        proposal::Proposal,
        review::{Review, Verdict},
        steering::{Message, Steering},
        task::{ModelSource, Task, ToolCall, Warning},
    },
    id::{CommitId, JobId, StepId, TreeId},
    service::view::{DeliveryView, SteerView, TaskRecord, TaskView},
};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskReply {
    pub task_id: JobId,
    pub status: Status,
    pub next: String,
    pub cwd: String,
    pub worktree: Option<String>,
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// Spelled as in the reply about a run.
    #[serde(rename = "pr_url", skip_serializing_if = "Option::is_none")]
    pub pr_url: Option<String>,
    #[serde(rename = "pr_own_commits", skip_serializing_if = "Option::is_none")]
    pub pr_own_commits: Option<usize>,
    pub deliveries: Vec<DeliveryAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivering: Option<DeliveryAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered: Option<DeliveredReply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_error: Option<ErrorBody>,
    pub plan_id: Option<String>,
    pub step: Option<StepId>,
    pub session_id: Option<String>,
    pub round: u32,
    pub max_review_rounds: u32,
    pub parent_task_id: Option<JobId>,
    pub next_task_id: Option<JobId>,
    pub acceptance_criteria: Vec<String>,
    pub worker: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<RunnerReply>,
    pub sandbox: bool,
    pub model: Option<String>,
    pub model_source: ModelSource,
    pub reported_model: Option<String>,
    pub result: Option<String>,
    pub failure: Option<FailureReply>,
    pub changes: Option<ChangesReply>,
    pub checks: Vec<CheckReply>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_checks: Vec<String>,
    pub checks_passed: Option<bool>,
    #[serde(flatten)]
    pub proof: ProofReply,
    /// The checks are running again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub checking: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_error: Option<ErrorBody>,
    pub protected_changes: Vec<String>,
    pub fix_attempts: usize,
    pub tool_trace: Vec<ToolCall>,
    pub tool_calls: u64,
    pub idle_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<LimitKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<JobId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<MessageReply>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    pub review: Option<ReviewReply>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingReply>,
    pub warnings: Vec<Warning>,
    pub log_path: String,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl TaskReply {
    pub fn new(view: &TaskView, words: &dyn Wording) -> Self {
        let task = &view.task;
        let Task { job, spec, report, history, .. } = task;
        let (mut delivering, mut delivered, mut delivery_error) = (None, None, None);
        match &view.delivery {
            Some(DeliveryView::UnderWay(action)) => delivering = Some(*action),
            Some(DeliveryView::Done(receipt)) => delivered = receipt.as_ref().map(Into::into),
            Some(DeliveryView::Failed(error)) => {
                delivery_error = Some(ErrorBody::new(error, words));
            }
            None => {}
        }
        let proposal = task.current_proposal();
        let of_worktree = spec.worktree.as_ref().and_then(|worktree| worktree.branch.as_ref());
        Self {
            task_id: job.id,
            status: job.status(),
            next: words.next(&view.next),
            cwd: path_text(&task.cwd),
            worktree: spec.worktree.as_ref().map(|worktree| path_text(&worktree.root)),
            branch: proposal.map(|proposal| &proposal.branch).or(of_worktree).cloned(),
            commit: proposal.map(|proposal| proposal.commit.clone()),
            pr_url: proposal.and_then(Proposal::url).map(String::from),
            pr_own_commits: proposal.and_then(Proposal::pushed_with),
            deliveries: task.successful_deliveries().map(|delivery| delivery.action).collect(),
            delivering,
            delivered,
            delivery_error,
            plan_id: spec.origin.as_ref().map(|origin| origin.plan.to_string()),
            step: spec.origin.as_ref().and_then(|origin| origin.step.clone()),
            session_id: report.session.id.clone(),
            round: task.round,
            max_review_rounds: spec.max_review_rounds,
            parent_task_id: task.parent,
            next_task_id: task.continued_as,
            acceptance_criteria: spec.criteria.clone(),
            worker: spec.worker.clone(),
            runner: RunnerReply::of(task),
            sandbox: spec.sandbox,
            model: spec.model.clone(),
            model_source: spec.model_source,
            reported_model: report.reported_model.clone(),
            result: report.result.clone(),
            failure: job.failure().map(|failure| FailureReply::new(failure, words)),
            changes: ChangesReply::new(&report.evidence),
            checks: task.checks().iter().map(CheckReply::from).collect(),
            dropped_checks: spec.dropped_checks.clone(),
            checks_passed: task.checks_passed(),
            proof: task.assessment().into(),
            checking: task.check_under_way().is_some(),
            check_error: view.check_error().map(|error| ErrorBody::new(&error, words)),
            protected_changes: report.evidence.protected_changes.clone(),
            fix_attempts: history.repairs(),
            tool_trace: report.latest_calls.clone(),
            tool_calls: report.tool_calls,
            idle_seconds: view.idle_seconds,
            limit: task.limit().map(|limit| limit.kind),
            waiting_until: task.waiting_until(),
            resets_at: match task.limit() {
                Some(limit) if job.has_ended() => limit.until,
                _ => None,
            },
            held_by: view.held_by,
            messages: task.messages.iter().map(MessageReply::from).collect(),
            usage: history.usage,
            max_tokens: spec.budget.max_tokens,
            max_cost_usd: spec.budget.max_cost_usd,
            review: task.review.as_ref().map(ReviewReply::from),
            findings: task.findings.iter().map(FindingReply::from).collect(),
            warnings: task.warnings(),
            log_path: path_text(&view.log_path),
            created_at: job.created_at,
            started_at: job.started_at(),
            ended_at: job.ended_at(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct RunnerReply {
    name: String,
    place: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<String>,
}

impl RunnerReply {
    fn of(task: &Task) -> Option<Self> {
        Some(Self {
            name: task.spec.runner.clone()?,
            place: task.place().map(String::from),
            waiting: task.waits_for_runner().map(String::from),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SteerReply {
    task_id: JobId,
    status: Status,
    delivery: Steering,
    next: String,
}

impl SteerReply {
    pub fn new(SteerView { view, delivery }: &SteerView, words: &dyn Wording) -> Self {
        let job = &view.task.job;
        Self {
            task_id: job.id,
            status: job.status(),
            delivery: *delivery,
            next: words.next(&view.next),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageReply {
    pub text: String,
    pub sent_at: Timestamp,
    pub arrived: bool,
}

impl From<&Message> for MessageReply {
    fn from(message: &Message) -> Self {
        let arrived = message.arrived_at.is_some();
        Self { text: message.text.clone(), sent_at: message.sent_at, arrived }
    }
}

/// A task with its whole answer and all its history.
#[derive(Serialize)]
pub struct RecordReply {
    #[serde(flatten)]
    task: TaskReply,
    reviews: Vec<ReviewReply>,
    attempts: Vec<AttemptReply>,
}

impl RecordReply {
    pub fn new(record: &TaskRecord, words: &dyn Wording) -> Self {
        Self {
            task: TaskReply {
                result: record.answer.clone(),
                ..TaskReply::new(&record.view, words)
            },
            reviews: record.reviews.iter().map(ReviewReply::from).collect(),
            attempts: record.view.task.history.attempts.iter().map(AttemptReply::from).collect(),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveredReply {
    pub written: Vec<String>,
    pub removed: Vec<String>,
    pub written_count: usize,
    pub removed_count: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl From<&Receipt> for DeliveredReply {
    fn from(receipt: &Receipt) -> Self {
        let Receipt { written, removed, left_out, .. } = receipt.clone();
        let (written_count, removed_count) = (written.len(), removed.len());
        Self { written, removed, written_count, removed_count, left_out }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangesReply {
    pub files: Vec<FileChange>,
    pub file_count: usize,
    pub written_by_checks: Vec<String>,
    pub unrecorded: Vec<String>,
}

impl ChangesReply {
    fn new(evidence: &Evidence) -> Option<Self> {
        let changes = evidence.changes.as_ref()?;
        Some(Self {
            files: changes.files.clone(),
            file_count: changes.file_count,
            written_by_checks: evidence.written_by_checks.clone(),
            unrecorded: evidence.unrecorded.clone(),
        })
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReply {
    pub command: String,
    pub passed: bool,
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub seconds: f64,
    pub output_tail: String,
}

impl From<&CheckResult> for CheckReply {
    fn from(result: &CheckResult) -> Self {
        let CheckResult { command, exit_code, timed_out, seconds, output_tail } = result.clone();
        Self { command, passed: result.passed(), exit_code, timed_out, seconds, output_tail }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewReply {
    pub verdict: Verdict,
    pub evidence: Vec<String>,
    pub feedback: Option<String>,
    #[serde(rename = "override")]
    pub override_reason: Option<String>,
    pub snapshot: Option<TreeId>,
    pub edited_since_run: Vec<String>,
    pub reviewed_at: Timestamp,
}

impl From<&Review> for ReviewReply {
    fn from(review: &Review) -> Self {
        Self {
            verdict: review.verdict,
            evidence: review.evidence.clone(),
            feedback: review.feedback.clone(),
            override_reason: review.override_reason.clone(),
            snapshot: review.snapshot.clone(),
            edited_since_run: review.edited_since_run.clone(),
            reviewed_at: review.reviewed_at,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct FindingReply {
    pub id: FindingId,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    pub status: FindingStatus,
}

impl From<&Finding> for FindingReply {
    fn from(finding: &Finding) -> Self {
        let Remark { text, path, line, check, .. } = finding.remark.clone();
        Self { id: finding.id, text, path, line, check, status: finding.status }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AttemptReply {
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    result: Option<String>,
    snapshot: Option<TreeId>,
    checks: Vec<CheckReply>,
    #[serde(flatten)]
    proof: Option<ProofReply>,
}

impl From<&Attempt> for AttemptReply {
    fn from(attempt: &Attempt) -> Self {
        let end = attempt.end.clone().unwrap_or_default();
        Self {
            started_at: attempt.started_at,
            ended_at: end.at,
            result: end.answer,
            snapshot: end.tree,
            checks: attempt.checks.iter().map(CheckReply::from).collect(),
            proof: attempt.comparison.clone().map(|comparison| {
                let proof = Proof::of(attempt.current_checks(), Some(&comparison));
                Assessment { proof, comparison }.into()
            }),
        }
    }
}
