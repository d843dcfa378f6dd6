//! Puts a chain's approved work on a branch, on top of the user's HEAD and without their own edits.

use std::path::PathBuf;

use crate::{
    branches::{Checkout, Landing, description::Description, pull_request::Offer},
    domain::{
        delivery::Receipt,
        evidence::{Candidate, LISTED, Snapshot, some_of},
        job::FailureKind,
        proposal::{Proposal, Verification},
        review::Review,
        task::{Spec, Task},
    },
    error::{Code, Error, Hint, Result},
    evidence::candidate,
    id::CommitId,
    jobs::Supervisor,
    store::ProposalOwner,
    text,
    workspace::{Replayed, Repository, Snapshots},
};

pub(super) struct Committer<'a> {
    task: &'a Task,
    checkout: Checkout<'a>,
    offer: Offer<'a>,
    repository: Repository<'a>,
    snapshots: Snapshots,
}

impl<'a> Committer<'a> {
    pub fn new(supervisor: &'a Supervisor, task: &'a Task) -> Result<Self> {
        let (state_dir, cwd) = (&supervisor.store.dir, &task.cwd);
        Ok(Self {
            task,
            checkout: Checkout { supervisor, cwd, root: state_dir.worktree(supervisor.id) },
            offer: Offer { supervisor, cwd, owner: ProposalOwner::Chain(task.chain) },
            repository: Repository::around(cwd, "Run `git init` there.")?,
            snapshots: Snapshots::open(state_dir.root())?,
        })
    }

    pub fn commit(&self) -> Result<Receipt> {
        self.propose().map(|(_, receipt)| receipt)
    }

    pub fn open_pull_request(&self) -> Result<Receipt> {
        let (task, (mut proposal, receipt)) = (self.task, self.propose()?);
        // The user may have added to the branch, and the body has to be true of what is pushed.
        if let Some(tip) = self.repository.branch_tip(&proposal.branch)?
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

    /// A later round goes on top of the branch of an earlier one, so its pull request can follow.
    fn propose(&self) -> Result<(Proposal, Receipt)> {
        let (task, repository) = (self.task, &self.repository);
        let mut earlier = None;
        if let Some(proposal) = &task.proposal {
            earlier = repository.branch_tip(&proposal.branch)?.map(|tip| (proposal, tip));
        }
        if let (Some(current), Some(_)) = (task.current_proposal(), &earlier) {
            return Ok((current.clone(), Receipt::default()));
        }
        let (mut proposal, parent) = match &earlier {
            Some((proposal, tip)) => (self.follow(proposal, tip)?, tip.clone()),
            None => self.begin().map(|proposal| (proposal.clone(), proposal.base))?,
        };
        let differences = self.differences(&proposal.commit)?;
        if !task.spec.checks.is_empty() && !self.has_been_checked(&differences) {
            let what = match &differences[..] {
                [] => "a clean checkout of the commit".into(),
                paths => format!("the commit, which lacks your own changes to {}", some_of(paths)),
            };
            proposal.verification = Some(self.verify(&proposal.commit, &proposal.base, &what)?);
        }

        if repository.branch_tip(&proposal.branch)? != earlier.map(|(_, tip)| tip) {
            let message = format!("{} has moved meanwhile", proposal.branch);
            return Err(Code::Conflict.error(message, "Nothing was changed. Try again."));
        }
        repository.set_branch(&proposal.branch, &proposal.commit)?;
        self.offer.record(&proposal)?;
        let area = self.checkout.area()?;
        let (written, removed) = repository.written_and_removed(&parent, &proposal.commit)?;
        let (written, removed) = (area.names(written), area.names(removed));
        Ok((proposal, Receipt { written, removed, left_out: differences, ..Receipt::default() }))
    }

    fn begin(&self) -> Result<Proposal> {
        let (task, repository) = (self.task, &self.repository);
        let base = repository.head_or_empty()?;
        let commit = self.commit_onto(&base)?;
        if repository.have_same_files(&commit, &base)? {
            return Err(Code::InvalidState.error(
                format!("task {} has nothing to commit: HEAD has all of its work", task.job.id),
                "Push the branch that you are on yourself.",
            ));
        }
        Ok(Proposal {
            branch: repository.unused_branch(&branch_name(task))?,
            whole: Some(commit.clone()),
            commit,
            base,
            base_branch: repository.own_branch()?,
            source: task.source_of_proposal().unwrap_or_default(),
            verification: None,
            pushed_as: None,
            pull_request: None,
        })
    }

    /// Adds what has changed since the `earlier` proposal to its branch, which is now at `tip`.
    fn follow(&self, earlier: &Proposal, tip: &CommitId) -> Result<Proposal> {
        let (task, repository) = (self.task, &self.repository);
        let whole = self.commit_onto(&earlier.base)?;
        let before = earlier.whole.as_ref().unwrap_or(&earlier.commit);
        let mut commit = tip.clone();
        if !repository.have_same_files(&whole, before)? {
            let round = repository.commit_again(&whole, before, &message(task))?;
            commit = match self.checkout.replay(&[before], &round, tip)? {
                Replayed::As(commit) => commit,
                Replayed::Conflicted(files) => {
                    let files = some_of(&self.checkout.area()?.names(files));
                    return Err(Code::Conflict.error(
                        format!(
                            "this round conflicts with commits on {} in {files}",
                            earlier.branch
                        ),
                        "Nothing was changed. Delete that branch to have a new one made.",
                    ));
                }
            };
        }
        let source = task.source_of_proposal().unwrap_or_default();
        Ok(Proposal { commit, whole: Some(whole), source, verification: None, ..earlier.clone() })
    }

    /// One commit with all of the chain's work.
    fn commit_onto(&self, base: &CommitId) -> Result<CommitId> {
        let task = self.task;
        let chain = self.checkout.supervisor.store.read(|db| db.chain(task.chain))?;
        let work = candidate::for_commit(&self.snapshots, task, &chain)?;
        match self.checkout.commit(task, &work, base, &message(task))? {
            Landing::Committed(commit) => Ok(commit),
            Landing::Conflicted(files) => Err(Code::Conflict.error(
                format!(
                    "the work cannot stand without your uncommitted edits, or HEAD has since \
                     changed the same lines, in {}",
                    some_of(&files)
                ),
                "Nothing was changed. Commit your own edits to those files, then try again.",
            )),
            Landing::InSubmodule(files) => Err(Code::Conflict.error(
                format!("no commit of ours can hold changes to a submodule: {}", some_of(&files)),
                "Nothing was changed. Commit this work yourself.",
            )),
        }
    }

    /// The files in which the commit differs from those that were approved.
    fn differences(&self, commit: &CommitId) -> Result<Vec<String>> {
        let (task, snapshots) = (self.task, &self.snapshots);
        let dir = self.checkout.check_out(commit, snapshots)?.dir_for(&task.destination());
        let base = snapshots.take(&dir, None)?.snapshot;
        let work: Snapshot = task.review.as_ref().and_then(Review::seen).unwrap_or_default();
        let mut paths = snapshots.paths_of(&Candidate { base, work })?;
        // A fresh checkout leaves submodules empty.
        let of_submodules: Vec<PathBuf> =
            Repository::around(&dir, "Try again.")?.in_submodules(paths.clone())?;
        paths.retain(|path| of_submodules.binary_search(path).is_err());
        Ok(task.area().names(paths.iter().take(LISTED)))
    }

    /// Whether the task's checks saw just what a checkout of the commit has.
    fn has_been_checked(&self, differences: &[String]) -> bool {
        let evidence = &self.task.report.evidence;
        let has_ignored_work = evidence.trees.as_ref().is_none_or(|trees| {
            !trees.ignored_work.is_empty() || !trees.changed_dependencies.is_empty()
        });
        differences.is_empty()
            && !has_ignored_work
            && !self.task.needs_recheck()
            && self.task.destination() == self.repository.root()
    }

    /// Fails unless the checks pass on the commit. `what` names that in the error.
    fn verify(&self, commit: &CommitId, base: &CommitId, what: &str) -> Result<Verification> {
        let task = self.task;
        let spec = Spec { overrides: task.overrides(), ..task.spec.clone() };
        let setup = spec.worktree.as_ref().and_then(|worktree| worktree.setup.as_deref());
        let verification = self.checkout.verify(commit, base, &spec, setup)?;
        match verification.complaint() {
            Some(failed) if !is_refusal_overridden(task) => Err(refusal(what, &failed)),
            _ => Ok(verification),
        }
    }
}

fn refusal(what: &str, failed: &str) -> Error {
    let message = format!("these checks fail on {what}: {failed}");
    Code::ChecksFailed.error(message, Hint::CommitOrOverride)
}

/// An override that was given before these failures were known says nothing of them.
fn is_refusal_overridden(task: &Task) -> bool {
    let Some(review) = task.review.as_ref().filter(|review| review.override_reason.is_some())
    else {
        return false;
    };
    task.deliveries.iter().any(|delivery| {
        delivery.action.is_to_branch()
            && delivery.job.failure().is_some_and(|it| it.kind == FailureKind::ChecksFailed)
            && delivery.job.ended_at() <= Some(review.reviewed_at)
    })
}

fn message(task: &Task) -> String {
    let round =
        if task.proposal.is_some() { format!(", round {}", task.round) } else { String::new() };
    format!("{}\n\nMade by task {}{round}.\n", text::one_line(&task.title, 200), task.job.id)
}

/// The first words of its title, as far as they are safe in any branch name.
fn branch_name(task: &Task) -> String {
    let words = task.title.split(|character: char| !character.is_ascii_alphanumeric());
    let mut parts: Vec<String> =
        words.filter(|word| !word.is_empty()).take(5).map(str::to_lowercase).collect();
    parts.push(task.chain.prefix(8));
    parts.join("-")
}
