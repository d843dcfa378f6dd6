//! A job is anything that a supervisor carries out. All kinds share one state machine.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{named_enum, stored_enum};
use crate::{
    error::{Code, Error, Hint},
    id::JobId,
};

stored_enum! {
    pub enum Kind { Task, Planning, Delivery, Run, Check, PullRequest }
}

stored_enum! {
    /// What a supervisor can be told.
    pub enum JobCommand {
        /// End the job as cancelled.
        Stop,
        /// Look again: what it waits for may have happened.
        Wake,
    }
}

stored_enum! {
    pub enum EventKind { Status, Progress, Review }
}

/// An entry in the feed. It says what to read again, not what the record now holds.
pub struct FeedEvent {
    pub seq: i64,
    pub job: JobId,
    pub kind: EventKind,
}

named_enum! {
    /// The name of a [`State`], for lists and filters.
    pub enum Status { Queued, Running, Succeeded, Failed, TimedOut, Cancelled, Interrupted }
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

stored_enum! {
    pub enum FailureKind {
        Auth, Quota, Model, MaxTurns, Stalled, SessionLost, Spawn, Crashed, NoResult, WorkerError,
        CutOff, Refused, Conflict, ChecksFailed, Budget, Runner,
    }
}

impl FailureKind {
    pub fn failure(self, message: impl Into<String>, hint: impl Into<Hint>) -> Failure {
        Failure { kind: self, message: message.into(), hint: hint.into() }
    }

    pub fn caused_by(self, error: Error) -> Failure {
        self.failure(error.message, error.hint)
    }

    /// For a job whose caller waits, and gets the failure back by [`Failure::to_error`].
    pub fn of_error(error: Error) -> Failure {
        let kind = match error.code {
            Code::Conflict => Self::Conflict,
            Code::ChecksFailed => Self::ChecksFailed,
            _ => Self::NoResult,
        };
        kind.caused_by(error)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub hint: Hint,
}

impl Failure {
    pub fn to_error(&self) -> Error {
        let code = match self.kind {
            FailureKind::Conflict => Code::Conflict,
            FailureKind::ChecksFailed => Code::ChecksFailed,
            _ => Code::Unavailable,
        };
        code.error(&self.message, self.hint.clone())
    }
}

/// How a job ends, as its supervisor sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed(Failure),
    TimedOut,
    /// Stopped from outside: cancelled if someone asked for that, otherwise interrupted.
    Stopped,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Queued,
    Running {
        since: Timestamp,
    },
    Ended {
        /// Absent if it never left the queue.
        started_at: Option<Timestamp>,
        at: Timestamp,
        end: End,
    },
}

/// How a job ended, as the record has it.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Succeeded,
    Failed(Failure),
    TimedOut,
    Cancelled,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    pub kind: Kind,
    pub state: State,
    /// The directory that the job has to itself while it runs.
    pub dir: Option<PathBuf>,
    pub cancel_requested: bool,
    pub created_at: Timestamp,
}

impl Job {
    pub fn queued(id: JobId, kind: Kind, dir: Option<PathBuf>, now: Timestamp) -> Self {
        Self { id, kind, state: State::Queued, dir, cancel_requested: false, created_at: now }
    }

    pub fn status(&self) -> Status {
        match &self.state {
            State::Queued => Status::Queued,
            State::Running { .. } => Status::Running,
            State::Ended { end, .. } => match end {
                End::Succeeded => Status::Succeeded,
                End::Failed(_) => Status::Failed,
                End::TimedOut => Status::TimedOut,
                End::Cancelled => Status::Cancelled,
                End::Interrupted => Status::Interrupted,
            },
        }
    }

    pub fn has_ended(&self) -> bool {
        self.status().has_ended()
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            State::Ended { end: End::Failed(failure), .. } => Some(failure),
            _ => None,
        }
    }

    pub fn started_at(&self) -> Option<Timestamp> {
        match self.state {
            State::Queued => None,
            State::Running { since } => Some(since),
            State::Ended { started_at, .. } => started_at,
        }
    }

    pub fn ended_at(&self) -> Option<Timestamp> {
        match self.state {
            State::Ended { at, .. } => Some(at),
            _ => None,
        }
    }

    /// The job as running, or `None` if it is too late for that.
    pub fn start(&self, now: Timestamp) -> Option<Self> {
        if self.state != State::Queued || self.cancel_requested {
            return None;
        }
        Some(Self { state: State::Running { since: now }, ..self.clone() })
    }

    /// The job as ended, or `None` if it cannot end that way from where it is.
    pub fn end(&self, outcome: Outcome, now: Timestamp) -> Option<Self> {
        let end = match (&self.state, outcome) {
            (State::Ended { .. }, _) => return None,
            (State::Queued, Outcome::Succeeded | Outcome::TimedOut) => return None,
            (_, Outcome::Succeeded) => End::Succeeded,
            (_, Outcome::Failed(failure)) => End::Failed(failure),
            (_, Outcome::TimedOut) => End::TimedOut,
            (_, Outcome::Stopped) if self.cancel_requested => End::Cancelled,
            (_, Outcome::Stopped) => End::Interrupted,
        };
        let state = State::Ended { started_at: self.started_at(), at: now, end };
        Some(Self { state, ..self.clone() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The diagram in `docs/tasks.md`, written out apart from the code under test.
    const EDGES: [&str; 9] = [
        "queued>running",
        "queued>cancelled",
        "queued>interrupted",
        "queued>failed",
        "running>succeeded",
        "running>failed",
        "running>timed_out",
        "running>cancelled",
        "running>interrupted",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn any_history_follows_the_diagram(moves in prop::collection::vec(0..6u8, 0..12)) {
            let now = Timestamp::UNIX_EPOCH;
            let mut job = Job::queued(JobId::random(), Kind::Task, None, now);
            for step in moves {
                let next = match step {
                    0 => job.start(now),
                    1 => job.end(Outcome::Succeeded, now),
                    2 => job.end(Outcome::Failed(FailureKind::Crashed.failure("", "")), now),
                    3 => job.end(Outcome::TimedOut, now),
                    4 => job.end(Outcome::Stopped, now),
                    _ => {
                        job.cancel_requested = true;
                        continue;
                    }
                };
                let Some(next) = next else {
                    prop_assert!(step != 4 || job.has_ended(), "a live job can always stop");
                    continue;
                };
                let edge = format!("{}>{}", job.status(), next.status());
                prop_assert!(EDGES.contains(&edge.as_str()), "{}", edge);
                prop_assert_eq!(next.failure().is_some(), next.status() == Status::Failed);
                prop_assert_eq!(next.ended_at().is_some(), next.status().has_ended());
                prop_assert!(next.status() != Status::Cancelled || next.cancel_requested);
                prop_assert!(next.status() != Status::Running || !next.cancel_requested);
                prop_assert!(next.status() != Status::Succeeded || next.started_at().is_some());
                job = next;
            }
        }
    }
}
