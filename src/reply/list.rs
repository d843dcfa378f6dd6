//! Lists of tasks.

use jiff::Timestamp;
use serde::Serialize;

use super::{UnreadableReply, path_text, split};
use crate::{
    domain::{
        job::{FailureKind, Status},
        limit::LimitKind,
        proof::{DoubtKind, Proof},
        review::Verdict,
        task::Task,
        test_results::Counts,
    },
    id::JobId,
    service::view::{ServerInfo, TaskList},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListReply {
    version: &'static str,
    default_worker: String,
    default_model: Option<String>,
    allowed_roots: Vec<String>,
    worker_path: Option<String>,
    pub tasks: Vec<ListRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<UnreadableReply>,
    next_cursor: Option<JobId>,
}

impl ListReply {
    pub fn new(list: &TaskList, server: &ServerInfo) -> Self {
        let (tasks, unreadable) = split(&list.tasks, |task| ListRow::from(task));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            default_worker: server.default_worker.clone(),
            default_model: server.default_model.clone(),
            allowed_roots: server.allowed_roots.iter().map(|root| path_text(root)).collect(),
            worker_path: server.worker_path.as_deref().map(path_text),
            tasks,
            unreadable,
            next_cursor: list.next_cursor(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListRow {
    #[serde(flatten)]
    summary: Summary,
    pub cwd: String,
    created_at: Timestamp,
}

impl From<&Task> for ListRow {
    fn from(task: &Task) -> Self {
        Self { summary: task.into(), cwd: path_text(&task.cwd), created_at: task.job.created_at }
    }
}

/// Tasks that the caller named, and so already knows.
#[derive(Serialize)]
pub struct SeveralReply {
    pub tasks: Vec<SeveralRow>,
}

impl SeveralReply {
    pub fn new(tasks: &[Task]) -> Self {
        let row =
            |task: &Task| SeveralRow { summary: task.into(), tool_calls: task.report.tool_calls };
        Self { tasks: tasks.iter().map(row).collect() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SeveralRow {
    #[serde(flatten)]
    pub summary: Summary,
    tool_calls: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    task_id: JobId,
    status: Status,
    pub title: String,
    round: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    checks_passed: Option<bool>,
    proof: Proof,
    /// Only their kinds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<DoubtRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_kind: Option<FailureKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<LimitKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_until: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct DoubtRow {
    kind: DoubtKind,
}

impl From<&Task> for Summary {
    fn from(task: &Task) -> Self {
        Self {
            task_id: task.job.id,
            status: task.job.status(),
            title: task.title.clone(),
            round: task.round,
            checks_passed: task.checks_passed(),
            proof: task.proof(),
            doubts: task.doubt_kinds().into_iter().map(|kind| DoubtRow { kind }).collect(),
            tests: task.comparison().and_then(|found| found.counts),
            verdict: task.verdict(),
            failure_kind: task.job.failure().map(|failure| failure.kind),
            limit: task.limit().map(|limit| limit.kind),
            waiting_until: task.waiting_until(),
        }
    }
}
