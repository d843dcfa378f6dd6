//! How one run of a worker ends, when the worker and we may each have a reason.

use std::time::{Duration, Instant};

use crate::domain::job::{FailureKind, Outcome};

/// How long a worker may take to exit once it has given its result.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Ending {
    /// The answer, or how the job has to end instead.
    pub result: Option<Result<String, Outcome>>,
    pub is_interrupted: bool,
    stop_at: Option<Instant>,
}

impl Ending {
    pub fn is_settled(&self) -> bool {
        self.result.is_some()
    }

    /// The worker has ended its turn. If we had stopped it, our reason stands.
    pub fn by_worker(&mut self, result: Result<String, Outcome>) {
        self.result.get_or_insert(result);
        self.stop_within(LINGER);
    }

    pub fn by_us(&mut self, outcome: Outcome, patience: Duration) {
        (self.result, self.is_interrupted) = (Some(Err(outcome)), true);
        self.stop_within(patience);
    }

    /// For a failure that comes to light after the turn has seemed to end well, or for no reason.
    pub fn correct(&mut self, outcome: Outcome) {
        let is_explained = match &self.result {
            Some(Err(Outcome::Failed(failure))) => failure.kind != FailureKind::NoResult,
            Some(Err(_)) => true,
            Some(Ok(_)) | None => false,
        };
        if !is_explained {
            self.result = Some(Err(outcome));
        }
    }

    pub fn stop_within(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        self.stop_at = Some(self.stop_at.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    pub fn is_due(&self) -> bool {
        self.stop_at.is_some_and(|due| due <= Instant::now())
    }
}
