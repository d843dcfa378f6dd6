//! What waits for a decision.

use serde::Serialize;

use super::{UnreadableReply, Wording, list::ListRow, path_text, split};
use crate::{
    domain::{attention::Reason, proof::Proof},
    id::JobId,
    service::view::{Inbox, RunStatus, WaitingRun, WaitingTask},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InboxReply {
    pub tasks: Vec<TaskRow>,
    pub runs: Vec<RunRow>,
    /// How many more runs there are than fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_omitted: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<UnreadableReply>,
    next_cursor: Option<JobId>,
}

#[derive(Serialize)]
pub struct TaskRow {
    #[serde(flatten)]
    pub task: ListRow,
    reason: Reason,
    next: String,
}

/// Spelled as in the reply about a run.
#[derive(Serialize)]
pub struct RunRow {
    plan_id: String,
    pub title: String,
    pub cwd: String,
    status: RunStatus,
    branch: String,
    reason: Reason,
    proof: Proof,
    next: String,
}

impl InboxReply {
    pub fn new(inbox: &Inbox, words: &dyn Wording) -> Self {
        let (tasks, mut unreadable) = split(&inbox.tasks, |WaitingTask { view, reason }| TaskRow {
            task: ListRow::from(&view.task),
            reason: *reason,
            next: words.next(&view.next),
        });
        let run = |WaitingRun { view, reason }: &WaitingRun| RunRow {
            plan_id: view.plan.to_string(),
            title: view.title.clone(),
            cwd: path_text(&view.cwd),
            status: view.status,
            branch: view.branch.clone(),
            reason: *reason,
            proof: view.proof(),
            next: words.next(&view.next),
        };
        let (runs, unreadable_runs) = split(&inbox.runs, run);
        unreadable.extend(unreadable_runs);
        Self { tasks, runs, runs_omitted: None, unreadable, next_cursor: inbox.next_cursor() }
    }
}
