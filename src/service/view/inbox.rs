//! The view of what waits for a decision.

use super::{RunView, TaskView};
use crate::{
    domain::attention::Reason,
    id::{JobId, PlanId},
    store::Listed,
};

/// One page, newest first.
#[derive(Default)]
pub struct Inbox {
    /// The newest task of each chain.
    pub tasks: Vec<Listed<WaitingTask, JobId>>,
    pub runs: Vec<Listed<WaitingRun, PlanId>>,
    pub has_more: bool,
}

pub struct WaitingTask {
    pub view: TaskView,
    pub reason: Reason,
}

pub struct WaitingRun {
    pub view: RunView,
    pub reason: Reason,
}

impl Inbox {
    /// What the next page is older than.
    pub fn next_cursor(&self) -> Option<JobId> {
        if !self.has_more {
            return None;
        }
        match self.tasks.last()? {
            Listed::Readable(last) => Some(last.view.task.job.id),
            Listed::Unreadable { id, .. } => Some(*id),
        }
    }
}
