//! Pushes a branch of ours, and opens its one pull request. Every step can be repeated.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use crate::{
    domain::{
        proposal::{Proposal, PullRequest},
        publication::Repo,
    },
    error::{Code, Error, Result},
    github::{self, Gh, Issues, NewPullRequest},
    jobs::Supervisor,
    store::ProposalOwner,
    text,
    workspace::{Commit, Remote, Repository},
};

const PATIENCE: Duration = Duration::from_secs(600);

/// Where a project's pull requests go.
pub struct Destination {
    remote: Remote,
    /// Who owns the remote's repository.
    owner: String,
    /// That same repository, unless the user has chosen another in gh, as for a fork.
    pub github: Issues,
}

impl Destination {
    pub fn of(cwd: &Path, patience: Duration) -> Result<Self> {
        let repository = Repository::around(cwd, "Move the project back.")?;
        let remote = repository.push_remote()?;
        let gh = Gh::new(cwd, Instant::now() + patience);
        let of_gh = gh.repository()?;
        let pushed_to = remote.repository.clone().unwrap_or(of_gh.name.clone());
        // Left to itself, gh prefers a remote named `upstream`, which is someone else's.
        let is_chosen = github::is_chosen(&repository)?;
        let repo = if is_chosen { of_gh } else { Repo { name: pushed_to.clone(), ..of_gh } };
        let owner = pushed_to.split('/').next().unwrap_or_default().into();
        Ok(Self { remote, owner, github: Issues::new(gh, repo) })
    }

    /// How GitHub names a branch that was pushed there.
    fn head(&self, branch: &str) -> String {
        format!("{}:{branch}", self.owner)
    }
}

pub struct Offer<'a> {
    pub supervisor: &'a Supervisor,
    pub cwd: &'a Path,
    pub owner: ProposalOwner,
}

impl Offer<'_> {
    pub fn open(&self, mut proposal: Proposal, title: &str, description: String) -> Result<()> {
        let secrets = &self.supervisor.settings.secrets;
        let description = &secrets.redact(description);
        let is_pushed = proposal.url().is_some();
        if !is_pushed {
            require_nothing_private(self.cwd, &proposal)?;
        }
        let destination = Destination::of(self.cwd, PATIENCE)?;
        // Before the push, so that nothing leaves this machine unless gh can reach the repository.
        destination.github.default_branch()?;
        if !is_pushed && let ProposalOwner::Chain(_) = self.owner {
            require_unmerged(&destination, &proposal)?;
        }
        let branch = match proposal.pushed_as.clone() {
            Some(branch) if is_pushed => branch,
            _ => self.push(&mut proposal, &destination.remote)?,
        };
        let opened = destination.github.open_pull_request(&NewPullRequest {
            head: destination.head(&branch),
            commit: &proposal.commit,
            base: proposal.base_branch.as_deref(),
            title: &text::one_line(title, 250),
            description,
        });
        let url = opened.map_err(|mut error| {
            if !is_pushed {
                error.message = format!("{branch} has been pushed, but: {}", error.message);
            }
            error
        })?;
        let commit = proposal.commit.clone();
        proposal.pull_request = Some(PullRequest { url, commit });
        self.record(&proposal)
    }

    /// Returns the branch's name on the remote.
    fn push(&self, proposal: &mut Proposal, remote: &Remote) -> Result<String> {
        let repository = Repository::around(self.cwd, "Move the project back.")?;
        let leash = self.supervisor.leash();
        let mut branch = proposal.pushed_as.clone().unwrap_or(proposal.branch.clone());
        if let Some(theirs) = repository.tip_on(remote, &branch, &leash)? {
            let is_behind_ours = repository.is_in_history_of(&theirs, &proposal.commit)?;
            let is_ours =
                is_behind_ours && !repository.is_in_history_of(&theirs, &proposal.base)?;
            match &proposal.pushed_as {
                // Others number their plans from 1 too.
                None if !is_ours => branch = format!("{branch}-{:.8}", self.owner.to_string()),
                Some(_) if !is_behind_ours => return Err(diverged(proposal, remote, &branch)),
                _ => {}
            }
        }
        // First, so that a push whose answer is lost is repeated to the same branch.
        proposal.pushed_as = Some(branch.clone());
        let fork = repository.fork_point(&proposal.base, &proposal.commit)?;
        let own_commits = repository.unpushed(&fork)?.len();
        self.record(proposal)?;
        repository.push(remote, &proposal.commit, &branch, &leash)?;
        proposal.pushed = Some(proposal.commit.clone());
        proposal.own_commits += own_commits;
        self.record(proposal)?;
        Ok(branch)
    }

    pub fn record(&self, proposal: &Proposal) -> Result<()> {
        self.supervisor
            .store
            .write(|db| db.append_proposal(self.owner, self.supervisor.id, proposal))
    }
}

/// After a squash, a second pull request from the same branch would clash with the first.
fn require_unmerged(destination: &Destination, proposal: &Proposal) -> Result<()> {
    let (Some(branch), Some(PullRequest { url, .. })) =
        (&proposal.pushed_as, &proposal.pull_request)
    else {
        return Ok(());
    };
    if !destination.github.is_merged(&destination.head(branch), url)? {
        return Ok(());
    }
    let base = proposal.base_branch.as_deref().unwrap_or("HEAD");
    Err(Code::Conflict.error(
        format!("its pull request {url} has been merged, and {base} does not show that yet"),
        format!("Nothing was pushed. Pull {base}, then try again, for a new pull request."),
    ))
}

/// The user may have begun on the branch of a run, or merged one.
fn require_nothing_private(cwd: &Path, proposal: &Proposal) -> Result<()> {
    let unpushed = Repository::around(cwd, "Move the project back.")?.unpushed(&proposal.commit)?;
    let Some(Commit { id, .. }) = unpushed.iter().find(|it| it.holds_uncommitted_work()) else {
        return Ok(());
    };
    let under = proposal.base_branch.as_deref().unwrap_or("HEAD");
    Err(Code::Conflict.error(
        format!(
            "the work lies on {under}, whose commit {id:.12} holds edits that you had not \
             committed when a run began"
        ),
        format!(
            "Nothing was pushed. Take that commit out of {under} with `git rebase -i`, or push \
             {under} yourself if it may be public. Then try again."
        ),
    ))
}

fn diverged(proposal: &Proposal, remote: &Remote, branch: &str) -> Error {
    Code::Conflict.error(
        format!(
            "{branch} on {} has commits that ours lacks, and we never push by force",
            remote.name
        ),
        format!(
            "Nothing was pushed. Merge them with `git switch {} && git pull --no-rebase {} \
             {branch} && git switch -`, and try again.",
            proposal.branch, remote.name
        ),
    )
}
