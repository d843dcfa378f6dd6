//! The view of all work at a glance.

use std::path::PathBuf;

use super::{Inbox, RunView, TaskList};
use crate::{
    domain::{plan::Plan, task::Task},
    id::JobId,
    store::Listed,
};

/// Each chain is in one part, as its newest task.
#[derive(Default)]
pub struct Overview {
    pub waiting: Inbox,
    pub under_way: UnderWay,
    pub history: TaskList,
    /// The most lately used first, whatever the filter.
    pub projects: Vec<Project>,
}

/// It comes on the first page only.
#[derive(Default)]
pub struct UnderWay {
    /// With those that are being checked again, or delivered.
    pub tasks: Vec<Listed<Task, JobId>>,
    pub runs: Vec<RunView>,
    /// A model is writing these.
    pub plans: Vec<Plan>,
}

impl UnderWay {
    pub fn count(&self) -> usize {
        self.tasks.len() + self.runs.len() + self.plans.len()
    }
}

pub struct Project {
    pub dir: PathBuf,
    pub chains: usize,
}
