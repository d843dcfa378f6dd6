//! A provider's limits on an account, and how long to wait for one.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored_enum;

/// The provider's clock is not ours.
const MARGIN: Duration = Duration::from_secs(1);

stored_enum! {
    pub enum LimitKind {
        /// The plan's allowance or the credit is spent.
        Quota,
        /// Too many requests just now.
        RateLimit,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub kind: LimitKind,
    /// When it ends, if the worker knows.
    pub until: Option<Timestamp>,
}

impl Limit {
    /// How long to wait after so many `failed_waits` in a row. `None` if `allowance` will not do.
    pub fn pause(
        &self,
        now: Timestamp,
        failed_waits: u32,
        allowance: Duration,
    ) -> Option<Duration> {
        if let Some(until) = self.until.filter(|&until| until > now) {
            let pause = until.duration_since(now).unsigned_abs();
            return (pause <= allowance).then_some(pause + MARGIN);
        }
        let longest = if self.kind == LimitKind::RateLimit { 60 } else { 900 };
        let seconds = 3u64.saturating_pow(failed_waits).saturating_mul(2).min(longest);
        if allowance.is_zero() { None } else { Some(Duration::from_secs(seconds).min(allowance)) }
    }

    pub fn describe(&self) -> &'static str {
        match self.kind {
            LimitKind::Quota => "a spent quota",
            LimitKind::RateLimit | LimitKind::Unknown => "a rate limit",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LimitKind::*, *};

    #[test]
    fn a_wait_lasts_until_the_reset_or_grows_and_never_passes_the_allowance() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (kind, until, failed_waits, allowance, pause) in [
            (Quota, Some(at(160)), 0, 60, Some(61)),
            (Quota, Some(at(161)), 0, 60, None),
            (Quota, Some(at(99)), 1, 60, Some(6)),
            (Quota, None, 0, 9000, Some(2)),
            (Quota, None, 99, 9000, Some(900)),
            (RateLimit, None, 99, 9000, Some(60)),
            (RateLimit, None, 99, 5, Some(5)),
            (RateLimit, None, 0, 0, None),
        ] {
            let found =
                Limit { kind, until }.pause(at(100), failed_waits, Duration::from_secs(allowance));
            assert_eq!(found, pause.map(Duration::from_secs), "{kind} {until:?} {failed_waits}");
        }
    }
}
