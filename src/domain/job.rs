//! A job is anything that a supervisor carries out. All kinds share one state machine.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::named_enum;
use crate::error::Error;

pub type JobId = uuid::Uuid;

named_enum! {
    pub enum Kind { Task, Planning, Delivery, Run }
}

named_enum! {
    pub enum Status { Queued, Running, Succeeded, Failed, TimedOut, Cancelled, Interrupted }
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn may_become(self, next: Self) -> bool {
        use Status::*;
        match self {
            Queued => matches!(next, Running | Cancelled | Interrupted | Failed),
            Running => next.has_ended(),
            Succeeded | Failed | TimedOut | Cancelled | Interrupted => false,
        }
    }
}

named_enum! {
    pub enum FailureKind {
        Auth, Quota, Model, MaxTurns, Stalled, SessionLost, Spawn, Crashed, NoResult, WorkerError,
        CutOff, Refused, Conflict,
    }
}

impl FailureKind {
    pub fn failure(self, message: impl Into<String>, hint: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into(), hint: hint.into() }
    }

    pub fn caused_by(self, error: Error) -> Failure {
        self.failure(error.message, error.hint)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub hint: String,
}

/// How a job ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed(Failure),
    TimedOut,
    /// Stopped from outside: cancelled if someone asked for that, otherwise interrupted.
    Stopped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    pub kind: Kind,
    pub status: Status,
    /// The directory that the job has to itself while it runs.
    pub dir: Option<PathBuf>,
    pub cancel_requested: bool,
    pub failure: Option<Failure>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl Job {
    pub fn queued(id: JobId, kind: Kind, dir: Option<PathBuf>, now: Timestamp) -> Self {
        Self {
            id,
            kind,
            status: Status::Queued,
            dir,
            cancel_requested: false,
            failure: None,
            created_at: now,
            started_at: None,
            ended_at: None,
        }
    }

    /// The job as running, or `None` if it is too late for that.
    pub fn start(&self, now: Timestamp) -> Option<Self> {
        let allowed = self.status.may_become(Status::Running) && !self.cancel_requested;
        allowed.then(|| Self { status: Status::Running, started_at: Some(now), ..self.clone() })
    }

    /// The job as ended, or `None` if it cannot end that way from where it is.
    pub fn end(&self, outcome: Outcome, now: Timestamp) -> Option<Self> {
        let (status, failure) = match outcome {
            Outcome::Succeeded => (Status::Succeeded, None),
            Outcome::Failed(failure) => (Status::Failed, Some(failure)),
            Outcome::TimedOut => (Status::TimedOut, None),
            Outcome::Stopped if self.cancel_requested => (Status::Cancelled, None),
            Outcome::Stopped => (Status::Interrupted, None),
        };
        let allowed = self.status.may_become(status);
        allowed.then(|| Self { status, failure, ended_at: Some(now), ..self.clone() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The diagram in `docs/tools.md`, written out apart from the code under test.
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
            let mut job = Job::queued(JobId::nil(), Kind::Task, None, now);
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
                    prop_assert!(step != 4 || job.status.has_ended(), "a live job can always stop");
                    continue;
                };
                let edge = format!("{}>{}", job.status, next.status);
                prop_assert!(EDGES.contains(&edge.as_str()), "{}", edge);
                prop_assert_eq!(next.failure.is_some(), next.status == Status::Failed);
                prop_assert_eq!(next.ended_at.is_some(), next.status.has_ended());
                prop_assert!(next.status != Status::Cancelled || next.cancel_requested);
                prop_assert!(next.status != Status::Running || !next.cancel_requested);
                prop_assert!(next.status != Status::Succeeded || next.started_at.is_some());
                job = next;
            }
        }
    }
}
