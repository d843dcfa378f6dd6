//! The job that opens a finished run's pull request.

use super::{RunState, read_state};
use crate::{
    branches::{
        Checkout, description::Description, is_for_want_of_edits, pull_request::Offer,
        remove_checkout,
    },
    domain::{
        evidence::some_of,
        job::{Job, Outcome},
        proposal::{Home, Proposal, Verification},
    },
    error::{Code, Error, Result},
    id::CommitId,
    jobs::{JobHandler, Supervisor},
    store::{ProposalOwner, Store},
    workspace::{Commit, Replayed, Repository},
};

pub struct PullRequestJob;

impl JobHandler for PullRequestJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, jobs, stop, .. } = supervisor;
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
            Err(error) => supervisor.failed_with(error),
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

/// The run's commits up to `source`, made again on a branch that ends at `onto`.
#[derive(Clone)]
struct CleanCopy {
    branch: String,
    source: CommitId,
    onto: CommitId,
}

const LEFT_OUT: &str = "the edits that the run began with, and that your branch does not have";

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

    /// The user's newer commits are merged into a pushed copy only if it cannot do without them.
    fn propose(&self) -> Result<Proposal> {
        let (RunState { run, proposal, .. }, repository) = (self.state, &self.repository);
        let tip = repository.branch_tip(&run.branch)?.ok_or_else(|| self.branch_is_gone())?;
        let home = self.home()?;
        // What has not been pushed is made anew, once the user has moved either branch.
        let is_standing = |it: &&Proposal| {
            it.pushed.is_some() || (it.base == home.head && it.source == tip.as_str())
        };
        let earlier = proposal.as_ref().filter(is_standing);
        let base = earlier.map_or(&home.head, |earlier| &earlier.base);
        let copy = match earlier.filter(|earlier| earlier.branch != run.branch) {
            Some(earlier) => self.copy_of(earlier)?,
            None => None,
        };
        let made = match (self.make(&tip, base, copy.clone(), earlier), copy) {
            (Err(error), Some(copy)) if is_for_want_of_edits(&error) && *base != home.head => {
                let onto = self.checkout.merge(&copy.onto, &home)?.ok_or(error)?;
                self.make(&tip, &home.head, Some(CleanCopy { onto, ..copy }), earlier)?
            }
            // A clash with the user's newer commits is for their merge to settle.
            (Err(error), None) if error.code == Code::Conflict && earlier.is_none() => {
                let Some(began) = self.older_home(&home)? else { return Err(error) };
                self.make(&tip, began, None, None).map_err(|_| error)?
            }
            (made, _) => made?,
        };
        if repository.branch_tip(&made.branch)?.as_ref() != Some(&made.commit) {
            repository.set_branch(&made.branch, &made.commit)?;
        }
        let proposal = Proposal { base_branch: home.branch, ..made };
        self.offer.record(&proposal)?;
        Ok(proposal)
    }

    /// The run's branch, or if that lies on something that `base` lacks, a copy without it.
    fn make(
        &self,
        tip: &CommitId,
        base: &CommitId,
        copy: Option<CleanCopy>,
        earlier: Option<&Proposal>,
    ) -> Result<Proposal> {
        let start = self.private_start(tip, base)?;
        let (branch, commit) = match &start {
            None => (self.state.run.branch.clone(), tip.clone()),
            Some(start) => self.copy_after(start, tip, base, copy)?,
        };
        let verification = match earlier.filter(|earlier| earlier.commit == commit) {
            Some(same) => same.verification.clone(),
            None => Some(self.verify(&commit, base, start.is_some())?),
        };
        let (base, source) = (base.clone(), tip.to_string());
        let earlier = earlier.cloned().unwrap_or_default();
        Ok(Proposal { branch, commit, base, source, verification, ..earlier })
    }

    /// The branch that the run began on, as it now is.
    fn home(&self) -> Result<Home> {
        let repository = &self.repository;
        match self.state.history.home() {
            Some(began) => repository.as_it_now_is(began),
            None => {
                Ok(Home { head: repository.commit(repository.default_branch()?)?, branch: None })
            }
        }
    }

    /// The user's commit that the run began on, if they have only added to it since.
    fn older_home(&self, now: &Home) -> Result<Option<&CommitId>> {
        let Some(Home { head, .. }) = self.state.history.home() else { return Ok(None) };
        let is_older = *head != now.head && self.repository.is_in_history_of(head, &now.head)?;
        Ok(is_older.then_some(head))
    }

    /// The commit that the steps lie on, if `base` lacks it: the user's uncommitted work, or a
    /// commit that they have since amended or dropped.
    fn private_start(&self, tip: &CommitId, base: &CommitId) -> Result<Option<CommitId>> {
        let RunState { run, history, .. } = self.state;
        let commits = self.repository.commits_between(base, tip)?;
        if commits.is_empty() {
            let message = format!("{} has been merged already", run.branch);
            return Err(Code::InvalidState.error(message, "Push the branch that has it yourself."));
        }
        // A rebase gives it another id.
        let is_start = |it: &Commit| Some(&it.id) == history.base() || it.holds_uncommitted_work();
        let start = commits.into_iter().find(is_start).map(|commit| commit.id);
        if start.is_none() {
            self.require_none_squashed_in(tip, base)?;
        }
        Ok(start)
    }

    /// Without a commit of their own, the user's edits can only be known by their files.
    fn require_none_squashed_in(&self, tip: &CommitId, base: &CommitId) -> Result<()> {
        let (RunState { run, history, .. }, repository) = (self.state, &self.repository);
        let (Some(began), Some(start)) = (history.home(), history.base()) else { return Ok(()) };
        if began.head == *start || !repository.has(start)? {
            return Ok(());
        }
        let fork = repository.fork_point(base, tip)?;
        let mut files = repository.differing(&began.head, start)?;
        for commit in [start, tip] {
            let differing = repository.differing(&fork, commit)?;
            files.retain(|file| differing.contains(file));
        }
        if files.is_empty() {
            return Ok(());
        }
        Err(Code::Conflict.error(
            format!(
                "{} has been rewritten, and may now hold edits that you had not committed, in {}",
                run.branch,
                some_of(&self.checkout.area()?.names(files))
            ),
            format!(
                "Nothing was pushed. Push it yourself, or put it back with `git branch -f {} \
                 {:.12}` and try again.",
                run.branch,
                self.state.tip.clone().unwrap_or_default()
            ),
        ))
    }

    /// Its branch may have been deleted, while its pull request lives on.
    fn copy_of(&self, earlier: &Proposal) -> Result<Option<CleanCopy>> {
        let repository = &self.repository;
        let tip = repository.branch_tip(&earlier.branch)?;
        let onto = tip.or(repository.find_commit(earlier.commit.as_str())?);
        let (branch, source) = (earlier.branch.clone(), CommitId::new(&earlier.source));
        Ok(onto.map(|onto| CleanCopy { branch, source, onto }))
    }

    /// A branch, and the commit that it is to have: the run's commits after `start`.
    fn copy_after(
        &self,
        start: &CommitId,
        tip: &CommitId,
        base: &CommitId,
        earlier: Option<CleanCopy>,
    ) -> Result<(String, CommitId)> {
        let (run, repository) = (&self.state.run, &self.repository);
        let name = run.branch.trim_start_matches(repository.branch_prefix()?);
        let CleanCopy { branch, source, onto } = match earlier {
            Some(earlier) => earlier,
            None => CleanCopy {
                branch: repository.unused_branch(&format!("{name}-pr"))?,
                source: start.clone(),
                onto: base.clone(),
            },
        };
        let replayed = if repository.is_in_history_of(&source, tip)? {
            self.checkout.replay(&[start, &source], tip, &onto)?
        } else {
            let message = format!("Follow the rewriting of {}\n", run.branch);
            self.checkout.replay_as_one(&source, tip, &onto, &message)?
        };
        match replayed {
            Replayed::As(commit) => Ok((branch, commit)),
            Replayed::Conflicted(files) => Err(Code::Conflict.error(
                format!(
                    "the steps cannot stand without {LEFT_OUT}, in {}",
                    some_of(&self.checkout.area()?.names(files))
                ),
                "Nothing was pushed. Commit those edits there, then try again.",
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
            (format!("without {LEFT_OUT}"), "Commit those edits there")
        } else {
            ("on the branch as it now is".into(), "Commit a fix to it")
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
