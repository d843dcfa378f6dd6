//! Where a chain's work goes in the end.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    evidence::{Candidate, Snapshot},
    job::{Job, Status},
    proposal::Verification,
    review::Review,
    stored_enum,
    task::Task,
};
use crate::{
    error::{Code, Error, Hint, Result},
    id::{CommitId, JobId, ManifestId, TreeId},
};

/// A git worktree of ours. Its path never changes, because workers find sessions by directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// The top of the user's checkout.
    pub repository: PathBuf,
    pub root: PathBuf,
    pub branch: Option<String>,
    /// Where it starts. Without one it is a copy of the checkout, uncommitted work included.
    pub commit: Option<CommitId>,
    /// Earlier work to lay over it with conflicts marked.
    #[serde(flatten)]
    pub carry: Carry,
    /// A shell command that prepares it.
    pub setup: Option<String>,
}

/// A [`Candidate`], stored so that 0.1.0 can read its trees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carry {
    #[serde(rename = "carry")]
    trees: Option<(TreeId, TreeId)>,
    #[serde(rename = "carry_manifests")]
    manifests: (Option<ManifestId>, Option<ManifestId>),
}

impl Carry {
    pub fn of(Candidate { base, work }: Candidate) -> Self {
        Self { trees: Some((base.tree, work.tree)), manifests: (base.manifest, work.manifest) }
    }

    pub fn candidate(&self) -> Option<Candidate> {
        let ((base, work), manifests) = (self.trees.clone()?, self.manifests.clone());
        let snapshot = |tree, manifest| Snapshot { tree, manifest, unseen: None };
        Some(Candidate { base: snapshot(base, manifests.0), work: snapshot(work, manifests.1) })
    }
}

impl Worktree {
    /// A folder of ours beside it, for what its programs need but its own tools should not see.
    pub fn annex(&self) -> PathBuf {
        self.root.with_extension("annex")
    }

    /// A runner's versions of ignored files, where the worktree has another in their place.
    pub fn files_from_runner(&self) -> PathBuf {
        self.annex().join("from-runner")
    }

    /// The counterpart of a directory of the checkout.
    pub fn dir_for(&self, cwd: &Path) -> PathBuf {
        self.root.iter().chain(cwd.strip_prefix(&self.repository).into_iter().flatten()).collect()
    }
}

stored_enum! {
    pub enum DeliveryAction { Apply, Discard, Revert, Undo, Commit, PullRequest }
}

impl DeliveryAction {
    /// It touches neither the checkout nor the worktree, and leaves the chain open.
    pub fn is_to_branch(self) -> bool {
        matches!(self, Self::Commit | Self::PullRequest)
    }
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub job: Job,
    pub action: DeliveryAction,
}

/// What a delivery did. Paths are relative to the task's directory, except that of a worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// For an apply: the worktree as it was approved.
    pub snapshot: Option<Snapshot>,
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// For an apply: what the worktree held beyond that. For a commit: where it differs from the
    /// approved files, as by the user's uncommitted edits.
    pub left_out: Vec<String>,
    /// For a commit that was not made: the checks that failed on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Box<Verification>>,
}

impl Task {
    /// The deliveries that have succeeded and have not been undone, oldest first.
    pub fn successful_deliveries(&self) -> impl DoubleEndedIterator<Item = &Delivery> {
        self.deliveries.iter().filter(|delivery| {
            delivery.action != DeliveryAction::Undo && delivery.job.status() == Status::Succeeded
        })
    }

    /// Those of them that close the chain.
    pub fn delivered(&self) -> impl DoubleEndedIterator<Item = &Delivery> {
        self.successful_deliveries().filter(|delivery| !delivery.action.is_to_branch())
    }

    pub fn has_had(&self, action: DeliveryAction) -> bool {
        self.delivered().any(|delivery| delivery.action == action)
    }

    pub fn is_discarded(&self) -> bool {
        self.has_had(DeliveryAction::Discard)
    }

    pub fn delivery_under_way(&self) -> Option<&Delivery> {
        self.deliveries.iter().find(|delivery| !delivery.job.has_ended())
    }

    /// The job to wait for or to cancel: the task's own, or one that delivers or checks it.
    pub fn active_job(&self) -> JobId {
        let delivery = self.delivery_under_way().map(|delivery| &delivery.job);
        delivery.or(self.check_under_way()).unwrap_or(&self.job).id
    }

    pub fn is_closed(&self) -> bool {
        self.delivered().next().is_some() || self.delivery_under_way().is_some()
    }

    pub fn require_no_delivery_under_way(&self) -> Result<()> {
        let Some(Delivery { action, .. }) = self.delivery_under_way() else { return Ok(()) };
        let id = self.job.id;
        let message = format!("the `{action}` of task {id} is under way");
        Err(Code::InvalidState.error(message, Hint::WaitForTask(id)))
    }

    /// The counterpart of the work area in the user's checkout.
    pub fn destination(&self) -> PathBuf {
        match (&self.spec.worktree, &self.wide_area) {
            (Some(worktree), Some(_)) => worktree.repository.clone(),
            _ => self.cwd.clone(),
        }
    }

    /// What the host's approval covers: all rounds of the chain, as the review saw them.
    pub fn approved_work(&self) -> Option<Candidate> {
        let review = self.approval()?;
        let evidence = &self.report.evidence;
        let trees = evidence.trees.as_ref().filter(|trees| !trees.starts_late)?;
        if review.candidate.is_some() {
            return review.candidate.clone();
        }
        // A review by 0.1.0 names a tree and no more, so it cannot vouch for unrecorded files.
        if !evidence.unrecorded.is_empty() {
            return None;
        }
        Some(Candidate { base: Snapshot::of_tree(trees.base.clone()), work: review.seen()? })
    }

    /// The same for a step that passes by its checks alone.
    pub fn checked_work(&self) -> Option<Candidate> {
        let trees = self.report.evidence.complete_trees()?;
        let [base, work] = [&trees.base, &trees.total].map(|tree| Snapshot::of_tree(tree.clone()));
        Some(trees.candidate.clone().unwrap_or(Candidate { base, work }))
    }

    /// Whether an apply has to run the checks, because they have not run on what was approved.
    pub fn needs_recheck(&self) -> bool {
        let Some(approved) = self.review.as_ref().and_then(Review::seen) else { return false };
        if let Some(recheck) = self.recheck() {
            return !self.with_any_litter(&approved).iter().any(|files| recheck.is_about(files))
                || recheck.altered
                || !recheck.failed_checks().is_empty();
        }
        let checked = self.report.evidence.current_trees().map(|trees| &trees.latest);
        let is_unchanged = checked.is_some_and(|checked| checked.has_same_files(&approved));
        !self.spec.checks.is_empty() && (!is_unchanged || self.checks_passed().is_none())
    }

    pub fn admit_delivery(&self, action: DeliveryAction) -> Result<()> {
        use DeliveryAction::*;

        self.require_settled()?;
        self.require_no_delivery_under_way()?;
        let (id, is_in_place) = (self.job.id, self.spec.worktree.is_none());
        match action {
            Unknown => Err(Error::internal("an unknown delivery was asked for")),
            Apply | Discard if is_in_place => self.refuse(
                "worked in place, not in a worktree",
                "Its edits are already there; `revert` undoes them.",
            ),
            Revert if !is_in_place => {
                self.refuse("worked in a worktree", "Use `discard` to remove that.")
            }
            Discard => Ok(()),
            _ if self.has_had(Unknown) => {
                self.refuse("was delivered by a later version", "Upgrade, and restart this server.")
            }
            Apply | Commit | PullRequest if self.is_approval_outdated() => {
                let message = format!("task {id} was checked again, and is no longer as approved");
                Err(Code::ChecksFailed.error(message, Hint::ApproveFirst(id)))
            }
            // 0.1.0 approves without knowing of findings.
            Apply | Commit | PullRequest
                if self.review.as_ref().is_some_and(Review::is_plain_approval)
                    && !self.unchecked_findings().is_empty() =>
            {
                let message = format!("task {id} has a finding whose check has not run");
                Err(Code::ChecksFailed.error(message, "Run its checks again first."))
            }
            Apply | Revert if self.has_had(action) => {
                let hint = "There is nothing more to do. To do it anew, `undo` it first.";
                self.refuse(&format!("has had its `{action}`"), hint)
            }
            Apply => self.admit_apply(),
            Commit | PullRequest => self.admit_commit(),
            Undo if !self.is_closed() => self.refuse(
                "has no delivery to undo",
                "`undo` takes back an `apply`, a `revert` or a `discard`.",
            ),
            Undo | Revert => Ok(()),
        }
    }

    fn admit_apply(&self) -> Result<()> {
        let approve_first = Hint::ApproveFirst(self.job.id);
        if self.is_discarded() {
            return self.refuse("was discarded", "`undo` brings its worktree back.");
        }
        if self.approval().is_none() {
            return self.refuse("is not approved", approve_first);
        }
        if !self.can_be_approved_whole() {
            let remedy = "Copy its files from the worktree yourself.";
            return self.refuse("has no snapshot of its start", remedy);
        }
        if self.approved_work().is_none() {
            return self.refuse("has an approval that does not cover all its files", approve_first);
        }
        Ok(())
    }

    fn admit_commit(&self) -> Result<()> {
        let id = self.job.id;
        if let Some(origin) = &self.spec.origin
            && self.is_step_of_run()
        {
            let remedy = Hint::FinishRun(origin.plan);
            return self.refuse("is a step of a run, which commits it", remedy);
        }
        if self.approval().is_none() {
            return self.refuse("is not approved", Hint::ApproveFirst(id));
        }
        if self.has_failed_since_approval() {
            let message = format!("the checks of task {id} have failed since it was approved");
            return Err(Code::ChecksFailed.error(message, Hint::RequestChangesOrOverride));
        }
        if self.current_proposal().is_some() {
            return Ok(());
        }
        if self.is_discarded() || self.has_had(DeliveryAction::Revert) {
            return self.refuse("was discarded or reverted", "`undo` that first.");
        }
        if !self.can_be_approved_whole() {
            return self.refuse("has no snapshot of its start", "Commit its files yourself.");
        }
        if self.source_of_proposal().is_none() {
            let problem = "has an approval that does not cover its files";
            return self.refuse(problem, Hint::ApproveFirst(id));
        }
        Ok(())
    }

    fn refuse(&self, problem: &str, hint: impl Into<Hint>) -> Result<()> {
        Err(Code::InvalidState.error(format!("task {} {problem}", self.job.id), hint))
    }

    /// Whether a review, given a snapshot of its own, can tell all that the chain has done.
    pub fn can_be_approved_whole(&self) -> bool {
        self.report.evidence.trees.as_ref().is_some_and(|trees| !trees.starts_late)
    }
}
