//! The view of a task for its reviewer: among the other rounds, and with its files as they now are.

use super::{NextAction, TaskRecord};
use crate::{
    domain::{
        delivery::DeliveryAction,
        evidence::Snapshot,
        history::Usage,
        proof::Proof,
        review::{MOST_ROUNDS, Review},
        task::Task,
    },
    error::Error,
    evidence::candidate::PresentFiles,
};

pub struct ChainView {
    pub record: TaskRecord,
    /// Oldest first, this task included.
    pub rounds: Vec<Round>,
    /// Absent once nothing more can be decided, and while the task is under way.
    pub(in crate::service) present: Option<PresentFiles>,
    /// Why the files could not be looked at.
    pub unseen: Option<Error>,
    /// The files that have been edited since the checks last ran.
    pub unchecked: Vec<String>,
    pub(in crate::service) can_undo: bool,
}

pub struct Round {
    pub task: Task,
    /// The caller's own words.
    pub request: Option<String>,
}

/// What a reviewer has had before them.
pub struct Shown {
    pub files: Option<Snapshot>,
    /// How many reviews the task had had, and further runs of its checks.
    pub entries: usize,
}

impl Shown {
    pub fn entries_of(task: &Task, reviews: &[Review]) -> usize {
        reviews.len() + task.rechecks.len()
    }
}

impl ChainView {
    pub fn task(&self) -> &Task {
        &self.record.view.task
    }

    pub fn next(&self) -> &NextAction {
        &self.record.view.next
    }

    /// What a review of this view is about.
    pub fn files(&self) -> Option<&Snapshot> {
        self.present.as_ref().map(|present| &present.snapshot)
    }

    pub fn entries(&self) -> usize {
        Shown::entries_of(self.task(), &self.record.reviews)
    }

    /// Of the files as they now are.
    pub fn proof(&self) -> Proof {
        match self.task().proof() {
            Proof::Failed => Proof::Failed,
            _ if !self.unchecked.is_empty() || self.unseen.is_some() => Proof::None,
            proof => proof,
        }
    }

    pub fn usage(&self) -> Usage {
        Usage::total(&Vec::from_iter(self.rounds.iter().map(|round| round.task.history.usage)))
    }

    /// Whether a review, a check or another round could still change what becomes of the work.
    pub fn is_open(&self) -> bool {
        use NextAction::{DiscardOldStep, StartAnew, StepCommitted};
        let is_past = matches!(self.next(), StepCommitted(_) | DiscardOldStep(_) | StartAnew);
        self.task().require_open().is_ok() && !is_past
    }

    pub fn can_check(&self) -> bool {
        self.is_open() && !self.task().history.attempts.is_empty()
    }

    pub fn can_continue(&self) -> bool {
        self.is_open() && self.task().next_round(MOST_ROUNDS).is_ok()
    }

    /// The limit on rounds that a request for changes needs, if the chain's is too low for that.
    pub fn rounds_to_allow(&self) -> Option<u32> {
        let task = self.task();
        if task.has_rounds_left() { None } else { task.limit_for_another_round() }
    }

    /// Those that would be taken on now, and have something to do.
    pub fn deliveries(&self) -> Vec<DeliveryAction> {
        use DeliveryAction::*;
        let task = self.task();
        let proposal = task.current_proposal();
        let is_of_use = |action: DeliveryAction| match action {
            Apply => !task.is_step_of_run(),
            Commit => proposal.is_none(),
            PullRequest => proposal.is_none_or(|proposal| proposal.url().is_none()),
            Discard => !task.is_discarded() && !matches!(self.next(), NextAction::StepCommitted(_)),
            Undo => self.can_undo,
            _ => true,
        };
        let mut actions = vec![Apply, Commit, PullRequest, Undo, Revert, Discard];
        actions.retain(|&action| task.admit_delivery(action).is_ok() && is_of_use(action));
        actions
    }

    /// Work in place that is approved has become the user's own, to edit as they like.
    pub(in crate::service) fn is_users_own(task: &Task) -> bool {
        task.spec.worktree.is_none() && task.approval().is_some()
    }
}
