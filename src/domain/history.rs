//! What has happened within a task. It is only ever added to.

use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{evidence::CheckResult, proof::Comparison};
use crate::id::TreeId;

/// The attempts in order: the worker's first run, then one for each repair.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
}

/// One run of the worker, and the checks after it. Times are unknown for a task of 0.1.0.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// Whatever the worker wrote is dated later.
    pub started_at: Option<Timestamp>,
    /// Where in the task's trace this attempt begins.
    pub tool_calls_before: u64,
    pub end: Option<AttemptEnd>,
    pub checks: Vec<CheckResult>,
    /// So many of them no longer count, because the checks were then run again.
    pub superseded_checks: usize,
    /// Absent until the checks that count have all run, and have been compared with the base.
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Debug, Default)]
pub struct AttemptEnd {
    pub at: Option<Timestamp>,
    /// The start of the worker's answer. Absent if it failed or was stopped.
    pub answer: Option<String>,
    /// The files as the worker left them, which is what the checks saw.
    pub tree: Option<TreeId>,
}

impl Attempt {
    pub fn current_checks(&self) -> &[CheckResult] {
        self.checks.get(self.superseded_checks..).unwrap_or_default()
    }

    pub fn answer(&self) -> Option<&str> {
        self.end.as_ref()?.answer.as_deref()
    }
}

impl History {
    pub fn repairs(&self) -> usize {
        self.attempts.len().saturating_sub(1)
    }

    /// The checks after the worker's latest answer, as far as they have got.
    pub fn checks(&self) -> &[CheckResult] {
        let answered = self.attempts.iter().rfind(|attempt| attempt.answer().is_some());
        answered.map_or(&[], Attempt::current_checks)
    }

    /// False while a repair runs, and after one that was cut short: the files may have changed
    /// since [`Self::checks`].
    pub fn is_answered(&self) -> bool {
        self.attempts.last().is_some_and(|attempt| attempt.answer().is_some())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Carries each rounding error along, so that thousands of small costs do not drift.
    pub fn total(parts: &[Self]) -> Self {
        let (mut total, mut error) = (Self::default(), 0.0);
        for &part in parts {
            let (a, b) = (total.cost_usd.unwrap_or(0.0), part.cost_usd.unwrap_or(0.0));
            error += (a.max(b) - (a + b)) + a.min(b);
            total += part;
        }
        Self { cost_usd: total.cost_usd.map(|cost| cost + error), ..total }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}
