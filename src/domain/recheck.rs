//! Which run of a task's checks counts, and what it proves.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    evidence::{CheckResult, Snapshot},
    job::{Job, Status},
    proof::{Assessment, Comparison, Doubt, DoubtKind, Proof},
    review::Review,
    task::Task,
};
use crate::id::JobId;

/// The checks, run again after the task has ended.
#[derive(Clone, Debug)]
pub struct Recheck {
    pub job: JobId,
    /// When that job was made.
    pub asked_at: Timestamp,
    /// Otherwise an apply ran them, because the worktree was edited after them.
    pub was_asked_for: bool,
    /// The files before them and after.
    pub seen: Snapshot,
    pub left: Snapshot,
    /// Whether they changed more than litter.
    pub altered: bool,
    pub results: Vec<CheckResult>,
    pub comparison: Option<Comparison>,
}

impl Recheck {
    /// Litter makes no difference, but files that they altered have not been checked.
    pub fn is_about(&self, snapshot: &Snapshot) -> bool {
        self.seen.has_same_files(snapshot) || (!self.altered && self.left.has_same_files(snapshot))
    }

    pub fn failed_checks(&self) -> Vec<&CheckResult> {
        failed_checks(&self.results, self.comparison.as_ref())
    }
}

/// Those that count against the work.
pub fn failed_checks<'a>(
    results: &'a [CheckResult],
    comparison: Option<&Comparison>,
) -> Vec<&'a CheckResult> {
    let is_excused = |check: &CheckResult| comparison.is_some_and(|found| found.excuses(check));
    results.iter().filter(|check| !check.passed() && !is_excused(check)).collect()
}

impl Task {
    /// The latest that was asked for, or that an apply made of the files that were reviewed.
    pub fn recheck(&self) -> Option<&Recheck> {
        let reviewed = self.review.as_ref().and_then(Review::seen);
        self.rechecks.iter().rfind(|recheck| {
            recheck.was_asked_for || reviewed.as_ref().is_some_and(|files| recheck.is_about(files))
        })
    }

    pub fn check_under_way(&self) -> Option<&Job> {
        self.last_check_job.as_ref().filter(|job| !job.has_ended())
    }

    /// Its worker has answered, and its checks have run to their end, if need be on request.
    pub fn has_run_through(&self) -> bool {
        self.job.status() == Status::Succeeded
            || (self.was_stopped_in_checks() && self.recheck().is_some())
    }

    pub fn has_only_checks_left(&self) -> bool {
        self.was_stopped_in_checks() && self.recheck().is_none()
    }

    /// Not for a step, which its run resumes by continuing it.
    fn was_stopped_in_checks(&self) -> bool {
        matches!(self.job.status(), Status::Cancelled | Status::Interrupted)
            && self.history.is_answered()
            && !self.spec.checks.is_empty()
            && !self.is_step_of_run()
    }

    /// The results that count.
    pub fn checks(&self) -> &[CheckResult] {
        self.recheck().map_or(self.history.checks(), |recheck| &recheck.results)
    }

    /// The one that goes with [`Self::checks`], unless the files may have changed since.
    pub fn comparison(&self) -> Option<&Comparison> {
        match self.recheck() {
            _ if !self.are_checks_current() => None,
            Some(recheck) => recheck.comparison.as_ref(),
            None => self.history.attempts.last()?.comparison.as_ref(),
        }
    }

    pub fn failed_checks(&self) -> Vec<&CheckResult> {
        failed_checks(self.checks(), self.comparison())
    }

    pub fn has_failed_since_approval(&self) -> bool {
        self.review.as_ref().is_some_and(Review::is_plain_approval)
            && self.recheck().is_some_and(|recheck| !recheck.failed_checks().is_empty())
    }

    pub fn are_checks_current(&self) -> bool {
        (self.history.is_answered() || self.recheck().is_some()) && self.check_under_way().is_none()
    }

    /// Unknown if there are no checks, or if they have not all run on the worker's latest edits.
    pub fn checks_passed(&self) -> Option<bool> {
        let results = self.checks();
        if !results.iter().all(CheckResult::passed) {
            return Some(false);
        }
        let all_ran = !results.is_empty() && results.len() == self.spec.checks.len();
        (all_ran && self.are_checks_current() && !self.was_edited_since_checks()).then_some(true)
    }

    pub fn proof(&self) -> Proof {
        if !self.report.evidence.protected_changes.is_empty() {
            return Proof::Failed;
        }
        // Until the comparison is there, a failure may yet turn out to be an old one.
        if !self.are_checks_current() || (!self.job.has_ended() && self.comparison().is_none()) {
            return Proof::None;
        }
        match Proof::of(self.checks(), self.comparison()) {
            Proof::Failed => Proof::Failed,
            _ if self.was_edited_since_checks() => Proof::None,
            proof => proof,
        }
    }

    /// As far as the review has seen.
    pub fn was_edited_since_checks(&self) -> bool {
        let Some(review) = &self.review else { return false };
        match (self.recheck(), review.seen()) {
            _ if self.recheck_since_review().is_some() => false,
            (Some(recheck), Some(files)) => {
                !recheck.seen.has_same_files(&files) && !recheck.left.has_same_files(&files)
            }
            _ => !review.edited_since_run.is_empty(),
        }
    }

    fn recheck_since_review(&self) -> Option<&Recheck> {
        let reviewed_at = self.review.as_ref()?.reviewed_at.as_millisecond();
        self.recheck().filter(|it| it.was_asked_for && it.asked_at.as_millisecond() >= reviewed_at)
    }

    /// The checks have since been run on other files, so that the proof is no longer of the work
    /// that a delivery would write.
    pub fn is_approval_outdated(&self) -> bool {
        let (Some(approved), Some(latest)) =
            (self.approval().and_then(Review::seen), self.recheck_since_review())
        else {
            return false;
        };
        !self.with_any_litter(&approved).iter().any(|files| latest.is_about(files))
    }

    /// These files, and what each further run of the checks made of them by its litter alone.
    pub fn with_any_litter<'a>(&'a self, files: &'a Snapshot) -> Vec<&'a Snapshot> {
        let mut same_work = vec![files];
        for recheck in self.rechecks.iter().filter(|recheck| !recheck.altered) {
            if same_work.iter().any(|files| recheck.is_about(files)) {
                same_work.push(&recheck.left);
            }
        }
        same_work
    }

    pub fn doubts(&self) -> &[Doubt] {
        self.comparison().map_or(&[], |found| &found.doubts)
    }

    /// Each once.
    pub fn doubt_kinds(&self) -> Vec<DoubtKind> {
        let kinds: BTreeSet<DoubtKind> = self.doubts().iter().map(|doubt| doubt.kind).collect();
        kinds.into_iter().collect()
    }

    pub fn assessment(&self) -> Assessment {
        let proof = self.proof();
        let comparison = if proof == Proof::None { None } else { self.comparison() };
        Assessment { proof, comparison: comparison.cloned().unwrap_or_default() }
    }
}
