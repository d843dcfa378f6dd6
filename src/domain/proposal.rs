//! Work that is on a branch of ours, and how far it has got towards a pull request.

use serde::{Deserialize, Serialize};

use super::{
    evidence::{CheckResult, some_of},
    proof::{Assessment, Comparison, Proof},
    recheck::failed_checks,
    review::Verdict,
    task::Task,
};
use crate::{id::CommitId, text};

/// A chain or a run appends one at each step, and the latest counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub branch: String,
    pub commit: CommitId,
    /// For a chain: one commit with all its work and nothing else, which a later round starts from.
    pub whole: Option<CommitId>,
    /// The user's commit that ours lie on, and the branch that they were on.
    pub base: CommitId,
    pub base_branch: Option<String>,
    /// Names what it was made from: a task's approved files, or the tip of a run's branch.
    pub source: String,
    /// Absent if the commit holds the very files that the task's checks saw.
    pub verification: Option<Verification>,
    /// Its name on the remote, once it has been pushed.
    pub pushed_as: Option<String>,
    pub pull_request: Option<PullRequest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    /// What it had when we last wrote to it: its head, and a digest of our part of its body.
    pub commit: CommitId,
    pub description: String,
}

impl Proposal {
    /// That of a pull request which has this very commit.
    pub fn url(&self) -> Option<&str> {
        let opened = self.pull_request.as_ref()?;
        (opened.commit == self.commit).then_some(&opened.url)
    }
}

impl Task {
    /// Absent unless it is approved.
    pub fn source_of_proposal(&self) -> Option<String> {
        let review = self.review.as_ref().filter(|review| review.verdict == Verdict::Approve)?;
        let manifest = review.manifest.clone().unwrap_or_default();
        Some(format!("{} {} {manifest}", self.job.id, review.snapshot.as_ref()?))
    }

    /// The chain's, if it was made from the files that are now approved.
    pub fn current_proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref().filter(|it| Some(&it.source) == self.source_of_proposal().as_ref())
    }
}

/// `setup` and the checks, run on a clean checkout of a commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub results: Vec<CheckResult>,
    pub comparison: Comparison,
}

impl Verification {
    pub fn failed_checks(&self) -> Vec<&CheckResult> {
        failed_checks(&self.results, Some(&self.comparison))
    }

    /// The checks that failed, and how the first of them ended. `None` if none did.
    pub fn complaint(&self) -> Option<String> {
        let failed = self.failed_checks();
        let output = text::tail(&failed.first()?.output_tail, 1500);
        let commands: Vec<&str> = failed.iter().map(|check| &*check.command).collect();
        Some(format!("{}\n{output}", some_of(&commands)).trim_end().into())
    }

    pub fn assessment(&self) -> Assessment {
        let proof = Proof::of(&self.results, Some(&self.comparison));
        Assessment { proof, comparison: self.comparison.clone() }
    }
}
