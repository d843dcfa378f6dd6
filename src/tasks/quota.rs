//! Waiting on a provider's limit, for as long as the task may.

use std::time::Duration;

use jiff::Timestamp;

use super::recording::Recording;
use crate::{
    domain::{
        job::Outcome,
        limit::{Limit, LimitKind},
        steering::Steering,
    },
    worker,
};

/// A wait goes by the wall clock, which runs on while the machine sleeps.
const LOOK_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct QuotaWait {
    /// What is left of the time that the task may wait.
    pub allowance: Duration,
    /// The waits since the model last answered.
    pub failed_waits: u32,
}

impl Recording<'_> {
    /// Shows the limit, and while the task may wait on it, holds its worker's queued tasks.
    pub(super) fn set_limit(&mut self, limit: Option<Limit>) {
        if std::mem::replace(&mut self.report.limit, limit) == limit {
            return;
        }
        let waits = limit.is_some() && !self.quota.allowance.is_zero();
        if let Err(error) = self.supervisor.set_waits_for_quota(waits) {
            tracing::warn!(job = %self.supervisor.id, ?error, "cannot record the wait");
        }
        self.save();
    }

    /// Takes the worker's word for it, unless its log tells of a wait that is over by now.
    pub(super) fn note_limit(&mut self, limit: Limit) {
        let is_past = limit.until.is_some_and(|until| until < Timestamp::now());
        if limit.kind == LimitKind::Quota || !(is_past || self.trace.is_tool_running()) {
            self.set_limit(Some(limit));
        }
    }

    /// Works out which limit a failure's `message` is about, unless the worker has said so.
    pub(super) fn note_limit_in(&mut self, message: &str) {
        if self.report.limit.is_none_or(|limit| limit.kind != LimitKind::Quota) {
            let kind = worker::limit_by_wording(message).unwrap_or(LimitKind::RateLimit);
            self.set_limit(Some(Limit { kind, until: None }));
        }
    }

    /// False if the task may not wait as long as it would have to.
    pub(super) fn wait_on(&mut self, limit: Limit) -> Result<bool, Outcome> {
        let (now, QuotaWait { allowance, failed_waits }) = (Timestamp::now(), &self.quota);
        let Some(pause) = limit.pause(now, *failed_waits, *allowance) else { return Ok(false) };
        let until = now + pause;
        // A message now goes with the next prompt.
        self.mailbox.announce(Steering::Live);
        self.set_limit(Some(Limit { until: Some(until), ..limit }));
        while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
            if self.supervisor.stop.is_requested() {
                return Err(Outcome::Stopped);
            }
            self.supervisor.inbox.wait(&[], left.min(LOOK_EVERY));
        }
        // Others are held until the model has answered.
        self.set_limit(Some(Limit { until: None, ..limit }));
        self.quota.allowance = self.quota.allowance.saturating_sub(pause);
        self.quota.failed_waits += 1;
        Ok(true)
    }
}
