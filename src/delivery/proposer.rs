//! Makes the commits that hold a chain's work, and nothing of the user's.

use std::{collections::HashSet, fs, path::PathBuf};

use crate::{
    branches::{Checkout, Landing},
    domain::{
        evidence::{Candidate, Snapshot, some_of},
        proposal::{Home, Proposal, Whole},
        review::Review,
        task::Task,
    },
    error::{Code, Error, IoContext, Result},
    evidence::candidate,
    id::CommitId,
    store::ProposalOwner,
    text,
    workspace::{Replayed, Repository, Snapshots},
};

pub(super) struct Proposer<'a> {
    pub task: &'a Task,
    pub checkout: Checkout<'a>,
    pub repository: Repository<'a>,
    /// The branch that the chain began on, as it now is.
    pub home: Home,
    /// Its commit back then.
    began_at: Option<CommitId>,
    chain: Vec<Task>,
    snapshots: Snapshots,
}

/// A proposal of the chain's that still stands.
pub(super) struct Earlier {
    pub proposal: Proposal,
    /// Of its branch, to which the user may have added.
    pub tip: CommitId,
    /// Where that branch is. `None` if it has to be made again.
    pub found_at: Option<CommitId>,
    whole: Whole,
}

impl<'a> Proposer<'a> {
    pub fn new(checkout: Checkout<'a>, task: &'a Task) -> Result<Self> {
        let store = &checkout.supervisor.store;
        let repository = Repository::around(&task.cwd, "Run `git init` there.")?;
        let chain = store.read(|db| db.chain(task.chain))?;
        let began = chain.iter().find_map(|round| round.report.evidence.home.clone());
        let home = match &began {
            Some(began) => repository.as_it_now_is(began)?,
            None => Home { head: repository.head_or_empty()?, branch: repository.own_branch()? },
        };
        let snapshots = Snapshots::open(store.dir.root())?;
        let began_at = began.map(|began| began.head);
        Ok(Self { task, checkout, repository, home, began_at, chain, snapshots })
    }

    /// The latest. If that has lost its branch or its base, the one that its pull request has.
    pub fn earlier(&self) -> Result<Option<Earlier>> {
        let (repository, owner) = (&self.repository, ProposalOwner::Chain(self.task.chain));
        let all = self.checkout.supervisor.store.read(|db| db.proposals(owner))?;
        let Some(latest) = all.last() else { return Ok(None) };
        let pushed = all.iter().rfind(|it| it.is_pushed() && it.pushed == latest.pushed);
        if !self.is_outdated(latest, pushed)?
            && let Some(tip) = repository.branch_tip(&latest.branch)?
            && !self.is_emptied(latest, &tip)?
        {
            return self.standing(latest.clone(), Some(tip));
        }
        let Some(pushed) = pushed else { return Ok(None) };
        let branch = repository.unused_branch(&branch_name(self.task))?;
        self.standing(Proposal { branch, ..pushed.clone() }, None)
    }

    /// `None` if git has pruned its commits.
    fn standing(&self, proposal: Proposal, found_at: Option<CommitId>) -> Result<Option<Earlier>> {
        let Some(whole) = proposal.whole.clone() else { return Ok(None) };
        let tip = found_at.clone().unwrap_or(proposal.commit.clone());
        let is_there = self.repository.has(&tip)? && self.repository.has(&whole.commit)?;
        Ok(is_there.then_some(Earlier { proposal, tip, found_at, whole }))
    }

    /// Whether it lies on a commit that the user has amended or dropped, which must not be pushed
    /// with it, or adds to a pull request that has been merged.
    fn is_outdated(&self, latest: &Proposal, pushed: Option<&Proposal>) -> Result<bool> {
        let repository = &self.repository;
        if latest.is_pushed() || repository.home()?.is_none() {
            return Ok(false);
        }
        match pushed {
            Some(pushed) if self.is_merged(pushed)? => Ok(true),
            Some(pushed) if pushed.base == latest.base => Ok(false),
            _ => Ok(!repository.is_in_history_of(&latest.base, &self.home.head)?),
        }
    }

    /// Whether the user has reset or reverted it. Any lesser change of theirs stands.
    fn is_emptied(&self, proposal: &Proposal, tip: &CommitId) -> Result<bool> {
        let fork = self.repository.fork_point(&self.home.head, tip)?;
        Ok(self.repository.have_same_files(tip, &fork)? && !self.is_merged(proposal)?)
    }

    /// Whether the user's branch has its work, by a merge or a squash.
    fn is_merged(&self, proposal: &Proposal) -> Result<bool> {
        let (repository, head) = (&self.repository, &self.home.head);
        match &proposal.whole {
            _ if *head == proposal.base => Ok(false),
            _ if repository.is_in_history_of(&proposal.commit, head)? => Ok(true),
            Some(Whole { base, commit }) if repository.has(commit)? => {
                self.checkout.has_change(base, commit, head)
            }
            _ => Ok(false),
        }
    }

    /// All of the work, on a new branch. If it clashes with the user's newer commits, that is for
    /// their merge to settle, and it lies on the commit that it began on.
    pub fn begin(&self) -> Result<Proposal> {
        self.require_no_commit_of_a_round()?;
        let head = &self.home.head;
        let whole = match (self.whole_on(head), &self.began_at) {
            (Err(error), Some(began))
                if error.code == Code::Conflict
                    && began != head
                    && self.repository.is_in_history_of(began, head)? =>
            {
                self.whole_on(began).map_err(|_| error)?
            }
            (whole, _) => whole?,
        };
        self.on_new_branch(whole.base.clone(), whole.commit.clone(), whole)
    }

    fn on_new_branch(&self, base: CommitId, commit: CommitId, whole: Whole) -> Result<Proposal> {
        let (task, repository, home) = (self.task, &self.repository, &self.home);
        if repository.have_same_files(&commit, &base)? {
            let message = format!(
                "task {} has nothing to commit: the approved files are as {} has them",
                task.job.id,
                home.name()
            );
            let hint = "If the work is on that branch, push it yourself. If the work was stashed \
                        or undone, bring it back and approve the task again.";
            return Err(Code::InvalidState.error(message, hint));
        }
        Ok(Proposal {
            branch: repository.unused_branch(&branch_name(task))?,
            commit,
            whole: Some(whole),
            base,
            base_branch: home.branch.clone(),
            source: task.source_of_proposal().unwrap_or_default(),
            ..Proposal::default()
        })
    }

    /// What has changed since the `earlier` proposal: on its branch, or if that is merged, anew.
    pub fn follow(&self, earlier: &Earlier) -> Result<Proposal> {
        let Earlier { proposal, tip, whole: before, .. } = earlier;
        let (task, repository, head) = (self.task, &self.repository, &self.home.head);
        let is_merged = self.is_merged(proposal)?;
        let (onto, name) = if is_merged {
            self.require_no_commit_of_a_round()?;
            (head, self.home.name())
        } else {
            (tip, proposal.branch.as_str())
        };
        let (mut whole, mut commit) = (self.whole_on(&before.base)?, onto.clone());
        if !repository.have_same_files(&whole.commit, &before.commit)? {
            let (from, to) = (&before.commit, &whole.commit);
            commit = match self.checkout.replay_as_one(from, to, onto, &message(task))? {
                Replayed::As(commit) => commit,
                Replayed::Conflicted(files) => return Err(self.clash(name, files)?),
            };
        }
        // Git prunes a commit that no branch has.
        if repository.have_same_files(&whole.commit, &commit)? {
            whole.commit = commit.clone();
        }
        if is_merged {
            return self.on_new_branch(head.clone(), commit, whole);
        }
        let source = task.source_of_proposal().unwrap_or_default();
        Ok(Proposal { commit, whole: Some(whole), source, verification: None, ..proposal.clone() })
    }

    fn clash(&self, branch: &str, files: Vec<PathBuf>) -> Result<Error> {
        let files = some_of(&self.checkout.area()?.names(files));
        Ok(Code::Conflict.error(
            format!("this round conflicts with commits on {branch} in {files}"),
            "Nothing was changed. Revert those commits there, then try again.",
        ))
    }

    /// `earlier` with the user's newer commits merged in. `None` if there are none, or they clash.
    pub fn caught_up(&self, earlier: &Earlier) -> Result<Option<Earlier>> {
        let head = &self.home.head;
        if *head == earlier.proposal.base {
            return Ok(None);
        }
        self.require_no_commit_of_a_round()?;
        let (Some(tip), Some(commit)) = (
            self.checkout.merge(&earlier.tip, &self.home)?,
            self.checkout.merge(&earlier.whole.commit, &self.home)?,
        ) else {
            return Ok(None);
        };
        let proposal = Proposal { base: head.clone(), ..earlier.proposal.clone() };
        let (found_at, whole) = (earlier.found_at.clone(), Whole { base: head.clone(), commit });
        Ok(Some(Earlier { proposal, tip, found_at, whole }))
    }

    /// A worker that commits in place sweeps up whatever the user had not committed.
    fn require_no_commit_of_a_round(&self) -> Result<()> {
        for round in &self.chain {
            let evidence = &round.report.evidence;
            let (Some(before), Some(after)) = (&evidence.home, &evidence.head_moved_to) else {
                continue;
            };
            if self.repository.unpushed(&self.home.head)?.iter().any(|it| it.id == *after)
                && !self.repository.is_in_history_of(after, &before.head)?
            {
                return Err(Code::Conflict.error(
                    format!(
                        "commit {after:.12} was made on {} while task {} ran, and may hold edits \
                         that you had not committed",
                        self.home.name(),
                        round.job.id
                    ),
                    format!(
                        "Nothing was changed. There, `git reset {:.12}` takes back that commit and \
                         any later ones, and keeps the files. If they may be public, push that \
                         branch. Then try again.",
                        before.head
                    ),
                ));
            }
        }
        Ok(())
    }

    fn whole_on(&self, base: &CommitId) -> Result<Whole> {
        let (task, snapshots) = (self.task, &self.snapshots);
        let work = candidate::for_commit(snapshots, task, &self.chain)?;
        let mut landing = self.checkout.commit(task, &work, base, &message(task))?;
        if let Landing::Conflicted(files) = &landing {
            let needless = self.needless(files, base)?;
            let without = |part| candidate::without_files(snapshots, task, part, &needless);
            let work: Vec<Candidate> = work.into_iter().map(without).collect::<Result<_>>()?;
            landing = self.checkout.commit(task, &work, base, &message(task))?;
        }
        match landing {
            Landing::Committed(commit) => Ok(Whole { base: base.clone(), commit }),
            Landing::Conflicted(files) => Err(Code::Conflict.error(
                format!(
                    "the work cannot stand without your uncommitted edits, or {} has since \
                     changed the same lines, in {}",
                    self.home.name(),
                    some_of(&files)
                ),
                "Nothing was changed. Commit your edits to those files there, then try again.",
            )),
            Landing::InSubmodule(files) => Err(Code::Conflict.error(
                format!("no commit of ours can hold changes to a submodule: {}", some_of(&files)),
                "Nothing was changed. Commit this work yourself.",
            )),
        }
    }

    /// Those of the `conflicts` that `base` has as they were approved, or that only a check edited.
    fn needless(&self, conflicts: &[String], base: &CommitId) -> Result<HashSet<String>> {
        let (area, evidence) = (self.task.area(), &self.task.report.evidence);
        let trees = evidence.trees.clone().unwrap_or_default();
        let by_worker = self.snapshots.changes(&trees.base, &trees.total)?;
        let by_worker = area.names(by_worker.iter().flat_map(|change| change.paths()));
        let differing = area.names(self.differences(base)?);
        let is_needless = |file: &&String| {
            !differing.contains(file)
                || (evidence.written_by_checks.contains(file) && !by_worker.contains(file))
        };
        Ok(conflicts.iter().filter(is_needless).cloned().collect())
    }

    /// The files of the task's area in which the commit differs from those that were approved.
    pub fn differences(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let (task, snapshots) = (self.task, &self.snapshots);
        let dir = self.checkout.check_out(commit, snapshots)?.dir_for(&task.destination());
        fs::create_dir_all(&dir).cannot("create", &dir)?;
        let base = snapshots.take(&dir, None)?.snapshot;
        let work: Snapshot = task.review.as_ref().and_then(Review::seen).unwrap_or_default();
        let mut paths = snapshots.paths_of(&Candidate { base, work })?;
        // A fresh checkout leaves submodules empty.
        let of_submodules = Repository::around(&dir, "Try again.")?.in_submodules(paths.clone())?;
        paths.retain(|path| of_submodules.binary_search(path).is_err());
        Ok(paths)
    }
}

fn message(task: &Task) -> String {
    let round = if task.proposal.is_some() && task.round > 1 {
        format!(", round {}", task.round)
    } else {
        String::new()
    };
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
