//! Puts a chain's approved work on a branch, once the checks are known to pass there.

use super::proposer::{Earlier, Proposer};
use crate::{
    branches::{Checkout, description::Description, is_for_want_of_edits, pull_request::Offer},
    domain::{
        delivery::{Delivery, Receipt},
        evidence::{LISTED, some_of},
        overrides::Override,
        proposal::{Proposal, Verification},
        task::{Spec, Task},
    },
    error::{Code, Hint, Result},
    id::CommitId,
    jobs::Supervisor,
    store::ProposalOwner,
};

pub(super) struct Committer<'a> {
    task: &'a Task,
    proposer: Proposer<'a>,
    offer: Offer<'a>,
}

/// A proposal that is fit to be put on its branch.
struct Sound {
    proposal: Proposal,
    /// What its new commit lies on.
    parent: CommitId,
    left_out: Vec<String>,
}

impl<'a> Committer<'a> {
    pub fn new(supervisor: &'a Supervisor, task: &'a Task) -> Result<Self> {
        let (cwd, root) = (&task.cwd, supervisor.store.dir.worktree(supervisor.id));
        Ok(Self {
            task,
            proposer: Proposer::new(Checkout { supervisor, cwd, root }, task)?,
            offer: Offer { supervisor, cwd, owner: ProposalOwner::Chain(task.chain) },
        })
    }

    pub fn commit(&self) -> Result<Receipt> {
        self.propose().map(|(_, receipt)| receipt)
    }

    pub fn open_pull_request(&self) -> Result<Receipt> {
        let (mut proposal, receipt) = self.propose()?;
        let task = &self.with_every_override()?;
        // The user may have added to the branch, and the body has to be true of what is pushed.
        if let Some(tip) = self.proposer.repository.branch_tip(&proposal.branch)?
            && tip != proposal.commit
        {
            proposal.verification =
                Some(self.verify(&tip, &proposal.base, "the branch as it now is")?);
            proposal.commit = tip;
        }
        let (checks, assessment) = match &proposal.verification {
            Some(verification) => (&verification.results[..], verification.assessment()),
            None => (task.checks(), task.assessment()),
        };
        let description = Description {
            summary: "",
            criteria: &task.spec.criteria,
            checks,
            assessment,
            tasks: vec![task],
            judgement: None,
            plan_url: None,
        };
        let description = description.text();
        self.offer.open(proposal, &task.title, description)?;
        Ok(receipt)
    }

    /// A refused commit may have led to a second override, which does not unsay the first.
    fn with_every_override(&self) -> Result<Task> {
        let mut task = self.task.clone();
        let mut reasons = Vec::new();
        for review in self.offer.supervisor.store.read(|db| db.reviews(task.job.id))? {
            reasons.extend(review.override_reason.filter(|reason| !reasons.contains(reason)));
        }
        if let Some(reason) = task.review.as_mut().and_then(|it| it.override_reason.as_mut()) {
            *reason = reasons.join("; ");
        }
        Ok(task)
    }

    fn propose(&self) -> Result<(Proposal, Receipt)> {
        let Proposer { repository, checkout, .. } = &self.proposer;
        let earlier = self.proposer.earlier()?;
        let source = self.task.source_of_proposal();
        let Sound { proposal, parent, left_out } = match &earlier {
            Some(Earlier { proposal, found_at, .. })
                if Some(&proposal.source) == source.as_ref() =>
            {
                if found_at.is_none() {
                    repository.set_branch(&proposal.branch, &proposal.commit)?;
                    self.offer.record(proposal)?;
                }
                return Ok((proposal.clone(), Receipt::default()));
            }
            Some(earlier) => self.follow(earlier)?,
            None => self.sound(self.proposer.begin()?, None)?,
        };

        let same_branch = earlier.filter(|it| it.proposal.branch == proposal.branch);
        if repository.branch_tip(&proposal.branch)? != same_branch.and_then(|it| it.found_at) {
            let message = format!("{} has moved meanwhile", proposal.branch);
            return Err(Code::Conflict.error(message, "Nothing was changed. Try again."));
        }
        repository.set_branch(&proposal.branch, &proposal.commit)?;
        self.offer.record(&proposal)?;
        let area = checkout.area()?;
        let (written, removed) = repository.written_and_removed(&parent, &proposal.commit)?;
        let (written, removed) = (area.names(written), area.names(removed));
        Ok((proposal, Receipt { written, removed, left_out, ..Receipt::default() }))
    }

    /// The user's newer commits are merged in only if the round cannot do without them.
    fn follow(&self, earlier: &Earlier) -> Result<Sound> {
        let attempt =
            |earlier: &Earlier| self.sound(self.proposer.follow(earlier)?, Some(&earlier.tip));
        match attempt(earlier) {
            Err(error) if is_for_want_of_edits(&error) => {
                attempt(&self.proposer.caught_up(earlier)?.ok_or(error)?)
            }
            outcome => outcome,
        }
    }

    /// Runs the checks on its commit, unless they have seen those very files.
    fn sound(&self, mut proposal: Proposal, tip: Option<&CommitId>) -> Result<Sound> {
        let (task, Proposer { repository, checkout, home, .. }) = (self.task, &self.proposer);
        let differences = self.proposer.differences(&proposal.commit)?;
        let mut left_out = task.area().names(differences.iter().take(LISTED));
        // No snapshot shows these, so some may be the worker's.
        if task.destination() != repository.root() {
            let outside = repository.uncommitted_outside()?;
            left_out.extend(checkout.area()?.names(outside.iter().take(LISTED)));
        }
        if !task.spec.checks.is_empty() && (!left_out.is_empty() || !self.has_seen_a_checkout()) {
            let mut what = format!(
                "a clean checkout of the work on {}, with no ignored files and empty submodules",
                home.name()
            );
            if !left_out.is_empty() {
                what += &format!(", which also lacks your changes to {}", some_of(&left_out));
            }
            proposal.verification = Some(self.verify(&proposal.commit, &proposal.base, &what)?);
        }
        let parent = match tip {
            Some(tip) if repository.is_in_history_of(tip, &proposal.commit)? => tip.clone(),
            _ => proposal.base.clone(),
        };
        Ok(Sound { proposal, parent, left_out })
    }

    /// Whether the task's checks saw just what a checkout of the approved files has.
    fn has_seen_a_checkout(&self) -> bool {
        !self.task.report.has_unrecorded_work()
            && !self.task.needs_recheck()
            && self.task.destination() == self.proposer.repository.root()
    }

    /// Fails unless the checks pass on the commit. `what` names that in the error.
    fn verify(&self, commit: &CommitId, base: &CommitId, what: &str) -> Result<Verification> {
        let task = self.task;
        let spec = Spec { overrides: self.overrides()?, ..task.spec.clone() };
        let setup = match &spec.worktree {
            Some(worktree) => worktree.setup.as_deref(),
            None => spec.project.as_ref().and_then(|project| project.setup.as_deref()),
        };
        let verification = self.proposer.checkout.verify(commit, base, &spec, setup)?;
        let Some(failed) = verification.complaint() else { return Ok(verification) };
        let Supervisor { id, store, .. } = self.offer.supervisor;
        let receipt = Receipt { refused: Some(verification.into()), ..Receipt::default() };
        store.write(|db| db.append_receipt(*id, &receipt))?;
        let message = format!("these checks fail on {what}: {failed}");
        Err(Code::ChecksFailed.error(message, Hint::CommitOrOverride))
    }

    /// The task's own. That of its approval also covers what earlier commits were refused for.
    fn overrides(&self) -> Result<Vec<Override>> {
        let (task, mut overrides) = (self.task, self.task.overrides());
        let reviewed_at = task.review.as_ref().map(|review| review.reviewed_at);
        for Delivery { job, .. } in &task.deliveries {
            let receipt = self.offer.supervisor.store.read(|db| db.receipt(job.id))?;
            if let Some(refused) = receipt.and_then(|receipt| receipt.refused)
                && job.ended_at() <= reviewed_at
            {
                overrides.extend(task.override_of(&refused.results, refused.comparison));
            }
        }
        Ok(overrides)
    }
}
