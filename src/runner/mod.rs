//! Where the worker, `setup` and the checks run.
//!
//! A job does all three through a [`Runner`]. [`Here`] runs them itself. [`remote`] passes each
//! call over a [`link`] to this same program on the [`far`] side, which has a `Here` of its own,
//! and keeps the worktree on this side in step with the one there. The record is always made of
//! that one.

mod checks;
mod conversation;
mod engines;
pub mod far;
mod here;
pub mod link;
mod loose;
mod output;
mod protocol;
pub mod remote;
mod two_way;

pub use checks::{Compared, again_if_flaky, check_all};
pub use conversation::{Listener, News, Order, Turn, TurnEnd};
pub use here::Here;

use std::path::PathBuf;

use crate::{
    domain::{
        evidence::CheckResult,
        job::{Failure, FailureKind},
        task::{Report, Spec},
        test_results::CheckRun,
    },
    error::{Code, Error, Result},
    evidence::{
        checks::Shell,
        proof::{Findings, Subject},
    },
    id::JobId,
    jobs::Supervisor,
    os::stop::Stop,
    project::Site,
    text,
};

pub trait Runner {
    /// Has `make` make the worktree, and readies it. Returns what came of `setup`, if there is one.
    fn furnish(
        &mut self,
        make: &dyn Fn() -> Result<()>,
        report: &mut Report,
    ) -> Result<Option<CheckResult>, Halt>;

    /// Passes on what has changed in the worktree on this side.
    fn send_files(&mut self, report: &mut Report) -> Result<(), Halt>;

    /// Brings what the worker or the checks have changed into the worktree on this side.
    fn collect_files(&mut self, report: &mut Report) -> Result<(), Halt>;

    /// Leaves both sides with the same files, whatever has changed on either.
    fn exchange_files(&mut self, report: &mut Report) -> Result<(), Halt> {
        self.send_files(report)?;
        self.collect_files(report)
    }

    /// Whether the worker's program can hold a two-way session. Fails if it is not installed.
    fn is_two_way(&mut self) -> Result<bool, Halt>;

    /// One run of the worker's process.
    fn work(&mut self, turn: Turn, listener: &mut dyn Listener) -> Result<TurnEnd, Halt>;

    fn check(&mut self, script: &str, log: PathBuf) -> Result<CheckRun, Halt>;

    /// `earlier` are the findings that made the checks run again.
    fn compare(
        &mut self,
        question: Question,
        runs: &[CheckRun],
        earlier: Option<Findings>,
    ) -> Result<Findings, Halt>;

    fn has_bash(&self) -> bool;
}

pub fn setup_failure(result: &CheckResult) -> Halt {
    let (ending, output) = (result.ending(), text::tail(&result.output_tail, 1500));
    let message = format!("`setup` {ending}: {output}");
    let hint = "Fix the cause, then continue, or start again with another setup command.";
    Halt::Failed(FailureKind::Spawn.failure(message.trim_end_matches(": "), hint))
}

/// What a comparison is to be about.
#[derive(Clone)]
pub struct Question {
    /// Absent if the snapshots do not show the whole change.
    pub subject: Option<Subject>,
    /// Whoever asks for the checks again may have changed what no cache knows of, such as a server.
    pub trusts_cache: bool,
}

/// Why a call has no result.
pub enum Halt {
    /// The job was stopped.
    Stopped,
    /// The link has gone, for this reason.
    Lost(String),
    /// On the far side, or on the way there.
    Failed(Failure),
    /// On this side.
    Error(Error),
}

impl Halt {
    /// A stop also makes git fail.
    pub fn after(error: Error, stop: &Stop) -> Self {
        if stop.is_requested() { Self::Stopped } else { error.into() }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// For a job that has no record of its own to keep the cause in. `None` after a stop.
pub fn unless_stopped<T>(result: Result<T, Halt>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Stopped) => Ok(None),
        Err(Halt::Lost(cause)) => Err(Code::Unavailable.error(cause, "Try again.")),
        Err(Halt::Failed(failure)) => Err(failure.to_error()),
        Err(Halt::Error(error)) => Err(error),
    }
}

/// What a job needs a runner for.
pub struct Need<'a> {
    pub supervisor: &'a Supervisor,
    pub site: Site,
    pub spec: &'a Spec,
    /// The chain, whose jobs share one placement. For checks of a commit, the job itself.
    pub owner: JobId,
    /// Only then does the worker's key go there.
    pub runs_worker: bool,
}

impl<'a> Need<'a> {
    /// `show` is called whenever the `report` has a new reason for the wait.
    pub fn open(
        self,
        report: &mut Report,
        show: &mut dyn FnMut(&Report),
    ) -> Result<Box<dyn Runner + 'a>, Halt> {
        if let Some(name) = &self.spec.runner {
            return Ok(Box::new(remote::Remote::open(name, self, report, show)?));
        }
        let Self { supervisor, site, spec, .. } = self;
        Ok(Box::new(Here::new(Shell { job: supervisor.context(), site, spec })))
    }
}
