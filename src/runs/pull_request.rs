//! The job that opens a finished run's pull request.

use super::{RunState, read_state};
use crate::{
    branches::{Checkout, description::Description, pull_request::Offer, remove_checkout},
    domain::{
        evidence::some_of,
        job::{FailureKind, Job, Outcome},
        proposal::{Proposal, Verification},
    },
    error::{Code, Error, Result},
    id::CommitId,
    jobs::{JobHandler, Supervisor},
    store::{ProposalOwner, Store},
    workspace::{Replayed, Repository},
};

pub struct PullRequestJob;

impl JobHandler for PullRequestJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, jobs, settings, stop, .. } = supervisor;
        let state = &read_state(jobs, store.read(|db| db.run_job_for_pull_request(*id))?)?;
        let (cwd, root) = (&state.run.cwd, store.dir.worktree(*id));
        let checkout = Checkout { supervisor, cwd, root };
        let offer = Offer { supervisor, cwd, owner: ProposalOwner::Run(state.run.id) };
        let opened = checkout.repository().and_then(|repository| {
            Proposer { state, checkout: &checkout, offer, repository }.open()
        });
        remove_checkout(&checkout.root, cwd)?;
        Ok(match opened {
            Ok(()) => Outcome::Succeeded,
            Err(_) if stop.is_requested() => Outcome::Stopped,
            Err(mut error) => {
                error.message = settings.secrets.redact(error.message);
                Outcome::Failed(FailureKind::of_error(error))
            }
        })
    }

    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let run = store.read(|db| db.run(db.run_job_for_pull_request(job.id)?))?;
        if let Err(error) = remove_checkout(&store.dir.worktree(job.id), &run.cwd) {
            tracing::warn!(job = %job.id, ?error, "cannot remove the job's worktree");
        }
        Ok(())
    }
}

struct Proposer<'a> {
    state: &'a RunState,
    checkout: &'a Checkout<'a>,
    offer: Offer<'a>,
    repository: Repository<'a>,
}

impl Proposer<'_> {
    fn open(&self) -> Result<()> {
        let (run, store) = (&self.state.run, &self.checkout.supervisor.store);
        let proposal = self.propose()?;
        let tip = CommitId::new(&proposal.source);
        let (plan, judgement) =
            store.read(|db| Ok((db.plan(run.plan)?, db.judgement_of_commit(run.plan, &tip)?)))?;
        let verification = proposal.verification.clone().unwrap_or_default();
        let description = Description {
            summary: &run.workplan.summary,
            criteria: &run.workplan.acceptance_criteria,
            checks: &verification.results,
            assessment: verification.assessment(),
            tasks: self.state.committed_tasks().collect(),
            judgement,
            plan_url: plan.publication.issue.map(|issue| issue.url),
        };
        self.offer.open(proposal, &run.title, description.text())
    }

    /// The run's branch as it now is. If that holds the user's uncommitted work, a copy without it.
    fn propose(&self) -> Result<Proposal> {
        let (RunState { run, history, .. }, repository) = (self.state, &self.repository);
        let tip = repository.branch_tip(&run.branch)?.ok_or_else(|| self.branch_is_gone())?;
        let earlier = self.state.proposal.as_ref();
        let (base, base_branch) = match earlier {
            Some(earlier) => (earlier.base.clone(), earlier.base_branch.clone()),
            None => self.home()?,
        };
        let commits = repository.commits_between(&base, &tip)?;
        if commits.is_empty() {
            let message = format!("{} has been merged already", run.branch);
            return Err(Code::InvalidState.error(message, "Push the branch that has it yourself."));
        }
        // The user may have reworded it, or given it another id by a rebase.
        let first = history.base().filter(|_| self.state.began_with_uncommitted_work());
        let uncommitted =
            commits.iter().find(|it| Some(&it.id) == first || it.holds_uncommitted_work());
        let (branch, commit) = match uncommitted {
            None => (run.branch.clone(), tip.clone()),
            Some(uncommitted) => self.copy_without(&uncommitted.id, &tip, &base)?,
        };

        let verification = match earlier.filter(|earlier| earlier.commit == commit) {
            Some(same) => same.verification.clone(),
            None => Some(self.verify(&commit, &base, uncommitted.is_some())?),
        };
        if repository.branch_tip(&branch)?.as_ref() != Some(&commit) {
            repository.set_branch(&branch, &commit)?;
        }
        let proposal = Proposal {
            branch,
            commit,
            whole: None,
            base,
            base_branch,
            source: tip.to_string(),
            verification,
            pushed_as: earlier.and_then(|earlier| earlier.pushed_as.clone()),
            pull_request: earlier.and_then(|earlier| earlier.pull_request.clone()),
        };
        self.offer.record(&proposal)?;
        Ok(proposal)
    }

    /// The branch that the run began on, as it now is: the user may since have committed to it.
    fn home(&self) -> Result<(CommitId, Option<String>)> {
        let repository = &self.repository;
        let Some(home) = self.state.history.home() else {
            return Ok((repository.commit(repository.default_branch()?)?, None));
        };
        let tip = match &home.branch {
            Some(branch) => repository.branch_tip(branch)?,
            None => None,
        };
        Ok((tip.unwrap_or(home.head.clone()), home.branch.clone()))
    }

    /// A branch, and the commit that it is to have: the run's commits after the `uncommitted` one.
    fn copy_without(
        &self,
        uncommitted: &CommitId,
        tip: &CommitId,
        base: &CommitId,
    ) -> Result<(String, CommitId)> {
        let (run, repository) = (&self.state.run, &self.repository);
        let mut copy = None;
        if let Some(earlier) = self.state.proposal.as_ref().filter(|it| it.branch != run.branch) {
            copy = repository.branch_tip(&earlier.branch)?.map(|tip| (earlier, tip));
        }
        let (branch, from, onto) = match copy {
            Some((earlier, onto)) => (earlier.branch.clone(), CommitId::new(&earlier.source), onto),
            None => {
                let name = run.branch.trim_start_matches(repository.branch_prefix()?);
                (
                    repository.unused_branch(&format!("{name}-pr"))?,
                    uncommitted.clone(),
                    base.clone(),
                )
            }
        };
        match self.checkout.replay(&[uncommitted, &from], tip, &onto)? {
            Replayed::As(commit) => Ok((branch, commit)),
            Replayed::Conflicted(files) => Err(Code::Conflict.error(
                format!(
                    "the steps cannot stand without the edits that you had not committed when the \
                     run began, in {}",
                    some_of(&self.checkout.area()?.names(files))
                ),
                "Nothing was pushed. Commit those edits, then try again.",
            )),
        }
    }

    fn verify(&self, commit: &CommitId, base: &CommitId, is_copy: bool) -> Result<Verification> {
        let state = self.state;
        if let Some(checks) = state.final_checks()
            && self.repository.have_same_files(commit, &checks.commit)?
        {
            let comparison = checks.comparison.clone().unwrap_or_default();
            return Ok(Verification { results: checks.results.clone(), comparison });
        }
        let fork = self.repository.fork_point(base, commit)?;
        let verification =
            self.checkout.verify(commit, &fork, &state.final_spec(), state.run.setup.as_deref())?;
        let Some(failed) = verification.complaint() else { return Ok(verification) };
        let (what, hint) = if is_copy {
            (
                "without the edits that you had not committed when the run began",
                "Commit those edits",
            )
        } else {
            ("on the branch as it now is", "Commit a fix to it")
        };
        Err(Code::ChecksFailed.error(
            format!("these checks fail {what}: {failed}"),
            format!("Nothing was pushed. {hint}, then try again."),
        ))
    }

    fn branch_is_gone(&self) -> Error {
        let RunState { run, tip, .. } = self.state;
        let commit = tip.clone().unwrap_or_default();
        Code::NotFound.error(
            format!("the branch {} is gone", run.branch),
            format!("`git branch {} {commit}` brings it back.", run.branch),
        )
    }
}
