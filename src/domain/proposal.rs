//! Work that is on a branch of ours, and how far it has got towards a pull request.

use serde::{Deserialize, Serialize};

use super::{
    evidence::{CheckResult, some_of},
    proof::{Assessment, Comparison, Proof},
    recheck::failed_checks,
    task::Task,
};
use crate::{id::CommitId, text};

/// Where the user's checkout was when some work began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Home {
    pub head: CommitId,
    pub branch: Option<String>,
}

impl Home {
    pub fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or("HEAD")
    }
}

/// A chain or a run appends one at each step, and the latest counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proposal {
    pub branch: String,
    pub commit: CommitId,
    /// For a chain: what a later round is told apart from.
    pub whole: Option<Whole>,
    /// The user's commit that ours lie on, and the branch that they were on.
    pub base: CommitId,
    pub base_branch: Option<String>,
    /// Names what it was made from: a task's approved files, or the tip of a run's branch.
    pub source: String,
    /// Absent if the commit holds the very files that the task's checks saw.
    pub verification: Option<Verification>,
    /// Its name on the remote, once a push has been tried.
    pub pushed_as: Option<String>,
    /// What the last push that worked put there.
    pub pushed: Option<CommitId>,
    /// How many commits of `base` went with it, since no remote had them.
    #[serde(default)]
    pub own_commits: usize,
    pub pull_request: Option<PullRequest>,
}

/// Two commits that differ by all of a chain's work so far, and by nothing else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Whole {
    pub base: CommitId,
    pub commit: CommitId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    /// Its head, when we last wrote to it.
    pub commit: CommitId,
}

impl Proposal {
    pub fn is_pushed(&self) -> bool {
        self.pushed.as_ref() == Some(&self.commit)
    }

    /// The number of the user's own commits that were pushed with it, if any were.
    pub fn pushed_with(&self) -> Option<usize> {
        (self.own_commits > 0).then_some(self.own_commits)
    }

    /// That of a pull request which has this very commit.
    pub fn url(&self) -> Option<&str> {
        let opened = self.pull_request.as_ref()?;
        (opened.commit == self.commit).then_some(&opened.url)
    }
}

impl Task {
    /// Absent unless it is approved.
    pub fn source_of_proposal(&self) -> Option<String> {
        let review = self.approval()?;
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
