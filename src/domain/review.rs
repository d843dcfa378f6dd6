//! The rules of the review loop: who may be reviewed, and what continuing costs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    delivery::Delivery,
    evidence::{Candidate, Snapshot, some_of},
    finding::{self, Finding},
    job::Status,
    proof::Proof,
    stored_enum,
    task::Task,
};
use crate::{
    error::{Code, Error, Hint, Result},
    id::{ManifestId, TreeId},
};

stored_enum! {
    pub enum Verdict { Approve, RequestChanges }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub verdict: Verdict,
    pub evidence: Vec<String>,
    pub feedback: Option<String>,
    /// Why the work was approved in spite of the evidence.
    pub override_reason: Option<String>,
    /// The files as they were when judged.
    pub snapshot: Option<TreeId>,
    #[serde(default)]
    pub manifest: Option<ManifestId>,
    /// In a worktree: what a delivery of those files writes.
    #[serde(default)]
    pub candidate: Option<Candidate>,
    pub edited_since_run: Vec<String>,
    pub reviewed_at: Timestamp,
}

impl Review {
    pub fn seen(&self) -> Option<Snapshot> {
        Some(Snapshot {
            tree: self.snapshot.clone()?,
            unseen: None,
            manifest: self.manifest.clone(),
        })
    }

    /// An approval with no reason to override the evidence.
    pub fn is_plain_approval(&self) -> bool {
        self.verdict == Verdict::Approve && self.override_reason.is_none()
    }
}

/// The most that a chain can be allowed.
pub const MOST_ROUNDS: u32 = 10;

/// The round that follows a task, and the feedback that it has to act on.
pub struct NextRound {
    pub round: u32,
    pub feedback: Option<String>,
}

impl Task {
    pub fn verdict(&self) -> Option<Verdict> {
        self.review.as_ref().map(|review| review.verdict)
    }

    /// Its latest review, if that approves it.
    pub fn approval(&self) -> Option<&Review> {
        self.review.as_ref().filter(|review| review.verdict == Verdict::Approve)
    }

    pub fn has_rounds_left(&self) -> bool {
        self.round < self.spec.max_review_rounds
    }

    /// The limit on rounds that would allow one more, unless no chain may have that many.
    pub fn limit_for_another_round(&self) -> Option<u32> {
        (self.round < MOST_ROUNDS).then_some(self.round + 1)
    }

    /// Only the newest task of a chain, once it has ended, can be acted on.
    pub fn require_settled(&self) -> Result<()> {
        let (id, status) = (self.job.id, self.job.status());
        if let Some(next) = self.continued_as {
            return Err(Code::InvalidState.error(
                format!("task {id} was already continued as {next}"),
                format!("Use the newer task, {next}."),
            ));
        }
        if !status.has_ended() {
            return Err(Code::InvalidState
                .error(format!("task {id} is still {status}"), Hint::WaitForTask(id)));
        }
        if self.check_under_way().is_some() {
            let message = format!("the checks of task {id} are running again");
            return Err(Code::InvalidState.error(message, Hint::WaitForTask(id)));
        }
        Ok(())
    }

    pub fn require_open(&self) -> Result<()> {
        self.require_settled()?;
        self.require_no_delivery_under_way()?;
        let Some(Delivery { action, .. }) = self.delivered().next() else { return Ok(()) };
        let message = format!("task {} was closed by `{action}`", self.job.id);
        Err(Code::InvalidState.error(message, "Start a new task, or `undo` that."))
    }

    /// `findings` are the task's as the review would leave them.
    pub fn admit_review(&self, review: &Review, findings: &[Finding]) -> Result<()> {
        self.require_settled()?;
        self.require_no_delivery_under_way()?;
        let says_what_is_wrong = review.feedback.is_some() || findings.iter().any(Finding::is_open);
        if review.verdict == Verdict::RequestChanges && !says_what_is_wrong {
            return Err(Error::invalid(
                "feedback is required to request changes, unless a finding is open",
                Hint::GiveFeedback,
            ));
        }
        // Which results count depends on the files that the review saw.
        let mut reviewed =
            Self { review: Some(review.clone()), findings: findings.to_vec(), ..self.clone() };
        if findings.len() > self.findings.len() {
            reviewed.spec.add_checks(finding::checks_of(findings));
            reviewed.spec.require_few_checks()?;
        }
        if review.is_plain_approval()
            && let Some(objection) = reviewed.objection()
        {
            return Err(objection);
        }
        Ok(())
    }

    /// What speaks against approving the task, by our own evidence.
    pub fn objection(&self) -> Option<Error> {
        let (id, status, evidence) = (self.job.id, self.job.status(), &self.report.evidence);
        if self.has_only_checks_left() {
            let message = format!("task {id} cannot be approved: it was stopped in its checks");
            return Some(Code::InvalidState.error(message, Hint::CheckOrOverride(id)));
        }
        if !self.has_run_through() {
            return Some(Code::InvalidState.error(
                format!("task {id} cannot be approved: its status is {status}"),
                Hint::ContinueOrOverride(id),
            ));
        }
        let failed: Vec<&str> = self.failed_checks().iter().map(|check| &*check.command).collect();
        let (failing, unchecked) = (self.failing_findings(), self.unchecked_findings());
        let untested = self.untested_findings();
        let problem = if !failing.is_empty() {
            let findings = finding::names(&failing);
            format!("these checks failed, so {findings} still stands: {}", some_of(&failed))
        } else if !failed.is_empty() && self.proof() == Proof::NoWorse {
            format!("these checks failed, by tests that failed before too: {}", some_of(&failed))
        } else if !failed.is_empty() {
            format!("these checks failed: {}", some_of(&failed))
        } else if !untested.is_empty() {
            format!("the check of {} ran no test", finding::names(&untested))
        } else if !evidence.protected_changes.is_empty() {
            format!("these protected paths changed: {}", some_of(&evidence.protected_changes))
        } else if !evidence.is_complete() && self.spec.has_protected_paths() {
            "there is no snapshot to show that the protected paths are untouched".into()
        } else if !unchecked.is_empty() {
            let findings = finding::names(&unchecked);
            return Some(Code::ChecksFailed.error(
                format!("task {id} cannot be approved: the check of {findings} has not run"),
                Hint::CheckOrOverride(id),
            ));
        } else {
            return None;
        };
        Some(Code::ChecksFailed.error(
            format!("task {id} cannot be approved: {problem}"),
            Hint::RequestChangesOrOverride,
        ))
    }

    /// If the chain may have `max_rounds` in all.
    pub fn next_round(&self, max_rounds: u32) -> Result<NextRound> {
        self.require_open()?;
        let id = self.job.id;
        if max_rounds < self.round {
            let message = format!("task {id} is of round {}, which is past that limit", self.round);
            return Err(Error::invalid(
                message,
                "The limit counts all rounds, the first included.",
            ));
        }
        match &self.review {
            Some(Review { verdict: Verdict::RequestChanges, feedback, .. }) => {
                if self.round == max_rounds {
                    let hint = match self.limit_for_another_round() {
                        Some(rounds) => Hint::AllowRound { task: id, rounds },
                        None => "No chain has more. Start a new task with a better plan.".into(),
                    };
                    let message = format!("task {id} was the last of {max_rounds} review rounds");
                    return Err(Code::ReviewLimit.error(message, hint));
                }
                Ok(NextRound { round: self.round + 1, feedback: feedback.clone() })
            }
            _ if self.job.status() == Status::Succeeded => Err(Code::InvalidState.error(
                format!("task {id} succeeded and no changes were requested"),
                Hint::RequestChangesFirst(id),
            )),
            _ => Ok(NextRound { round: self.round, feedback: self.spec.feedback.clone() }),
        }
    }
}
