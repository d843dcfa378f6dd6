//! Whether a chain waits for a decision, and why.

use super::{
    delivery::DeliveryAction, job::Status, named_enum, proof::Proof, review::Verdict, task::Task,
};

named_enum! {
    pub enum Reason {
        /// The worker changed nothing, and asked something.
        Question,
        NoChanges,
        /// Our own evidence speaks against the work.
        ChecksFailed,
        /// Only tests fail that failed before.
        OldFailures,
        Doubtful,
        /// No check vouches for the work.
        Unchecked,
        /// Nothing speaks against it.
        NeedsReview,
        Failed,
        TimedOut,
        /// Cancelled by its server's exit, or interrupted.
        Stopped,
        /// The reviewer's findings have not gone to the worker.
        ChangesRequested,
        OutOfRounds,
        /// It is approved, or its run has succeeded, and has gone nowhere yet.
        Undelivered,
        DeliveryFailed,
        /// For a run: its plan has changed since.
        Revised,
        /// For a run: a model has judged its branch, and not approved it.
        JudgedAgainst,
    }
}

impl Task {
    /// Nobody could answer, so it ended there. A question after some work is only an offer of more.
    pub fn has_asked_question(&self) -> bool {
        let asks = |answer: &str| {
            let mut last_lines =
                answer.lines().rev().filter(|line| !line.trim().is_empty()).take(8);
            last_lines.any(|line| {
                line.contains('？')
                    || line.contains("? ")
                    || line.trim_end_matches(['*', '`', ')']).ends_with('?')
            })
        };
        self.has_changed_nothing()
            && self.history.attempts.iter().filter_map(|it| it.answer()).any(asks)
    }

    fn has_changed_nothing(&self) -> bool {
        let evidence = &self.report.evidence;
        evidence.unrecorded.is_empty()
            && evidence.changes.as_ref().is_some_and(|changes| changes.file_count == 0)
    }

    /// For a task by itself. Whether a step still matters is for its run to say.
    pub fn reason_for_attention(&self) -> Option<Reason> {
        if self.require_settled().is_err() || self.is_closed() {
            return None;
        }
        match self.verdict() {
            Some(Verdict::Approve) => self.reason_after_approval(),
            Some(Verdict::RequestChanges) if self.has_rounds_left() => {
                Some(Reason::ChangesRequested)
            }
            Some(Verdict::RequestChanges) => Some(Reason::OutOfRounds),
            Some(Verdict::Unknown) => None,
            None => Some(match self.job.status() {
                _ if self.has_run_through() => self.reason_after_success(),
                Status::Failed => Reason::Failed,
                Status::TimedOut => Reason::TimedOut,
                _ => Reason::Stopped,
            }),
        }
    }

    fn reason_after_approval(&self) -> Option<Reason> {
        if self.has_failed_since_approval() {
            return Some(Reason::ChecksFailed);
        }
        if self.is_approval_outdated() {
            return Some(self.reason_after_success());
        }
        let reviewed_at = self.review.as_ref().map(|review| review.reviewed_at);
        let last = self.deliveries.last().filter(|last| last.job.ended_at() >= reviewed_at);
        if last.is_some_and(|it| {
            it.job.status() != Status::Succeeded && it.action != DeliveryAction::Undo
        }) {
            return Some(Reason::DeliveryFailed);
        }
        let is_undelivered = self.spec.worktree.is_some() && self.current_proposal().is_none();
        is_undelivered.then_some(Reason::Undelivered)
    }

    fn reason_after_success(&self) -> Reason {
        match self.proof() {
            _ if self.has_asked_question() => Reason::Question,
            Proof::NoWorse if self.objection().is_some() => Reason::OldFailures,
            Proof::Failed if self.objection().is_some() => Reason::ChecksFailed,
            _ if !self.doubts().is_empty() => Reason::Doubtful,
            _ if self.has_changed_nothing() => Reason::NoChanges,
            Proof::None => Reason::Unchecked,
            _ => Reason::NeedsReview,
        }
    }
}
