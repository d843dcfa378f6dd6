//! What kind of failure a worker's words describe, and what to do about it.

use super::Worker;
use crate::{
    domain::{
        job::{Failure, FailureKind},
        limit::LimitKind,
    },
    error::Hint,
    text,
};

const SPENT_QUOTA: &[&str] = &[
    "quota",
    "usage limit",
    "credit balance",
    "insufficient balance",
    "额度",
    "积分不足",
    "余额不足",
];
const RATE_LIMIT: &[&str] = &[
    "rate limit",
    "too many requests",
    "per minute",
    "resource_exhausted",
    "请求过于频繁",
    "频率限制",
];
const BAD_LOGIN: &[&str] = &[
    "authentication required",
    "unauthorized",
    "not logged in",
    "invalid api key",
    "invalid x-api-key",
    "incorrect api key",
    "api key not valid",
    "api key is missing",
];

impl dyn Worker {
    /// Adds the remedy to a failure.
    pub fn explain(&self, kind: FailureKind, message: &str) -> Failure {
        let profile = self.profile();
        let hint = match kind {
            FailureKind::Auth => profile.how_to_sign_in.into(),
            FailureKind::Quota => Hint::WaitForQuota,
            FailureKind::Model => "The model failed or does not exist. \
                Continue to try again, or continue with another model."
                .into(),
            FailureKind::MaxTurns => Hint::RaiseMaxTurns,
            FailureKind::Budget => Hint::RaiseCap,
            FailureKind::Stalled => Hint::RaiseStallLimit,
            FailureKind::SessionLost => Hint::UseFreshSession,
            FailureKind::Spawn => {
                let setting = profile.place_of_path();
                format!("Upgrade {}, or point {setting} at a working copy.", profile.title).into()
            }
            _ => Hint::ReadWorkerOutput,
        };
        kind.failure(text::head(message, 2000), hint)
    }

    /// The same where some remedies lie on another machine.
    pub fn explain_on_runner(&self, runner: &str, kind: FailureKind, message: &str) -> Failure {
        let (failure, profile) = (self.explain(kind, message), self.profile());
        let hint = match kind {
            FailureKind::Auth => format!(
                "Your login does not go to the runner `{runner}`. Pass {} to this server, or sign \
                 the worker in on the runner itself.",
                profile.keys.first().unwrap_or(&"the worker's key")
            ),
            FailureKind::Spawn => format!("On the runner `{runner}`: {}", failure.hint),
            _ => return failure,
        };
        Failure { hint: hint.into(), ..failure }
    }
}

/// Recognises a failure by its wording, for the many that come with no code.
pub fn classify(message: &str) -> Option<FailureKind> {
    use FailureKind::*;
    let signs: [(FailureKind, &[&str]); 7] = [
        (SessionLost, &["no conversation found", "no rollout found"]),
        (MaxTurns, &["max turns"]),
        (Spawn, &["unknown option", "unknown argument", "unexpected argument"]),
        (Auth, BAD_LOGIN),
        (Quota, SPENT_QUOTA),
        (Quota, RATE_LIMIT),
        (Model, &["model not found", "unknown model", "invalid model", "service info not found"]),
    ];
    first_with_sign(message, &signs)
}

/// Providers also call a limit for each minute a quota, so that wording comes first.
pub fn limit_by_wording(message: &str) -> Option<LimitKind> {
    let signs: [(LimitKind, &[&str]); 3] = [
        (LimitKind::RateLimit, &["per minute", "perminute", "please retry in"]),
        (LimitKind::Quota, SPENT_QUOTA),
        (LimitKind::RateLimit, RATE_LIMIT),
    ];
    let by_status = (http_status(message) == Some(402)).then_some(LimitKind::Quota);
    by_status.or_else(|| first_with_sign(message, &signs))
}

fn first_with_sign<T: Copy>(message: &str, signs: &[(T, &[&str])]) -> Option<T> {
    let message = text::head(message, 8192).to_lowercase();
    let found = signs.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    found.map(|&(kind, _)| kind)
}

/// By the wording, and failing that by the HTTP status, which the message may have.
pub(super) fn classify_reply(message: &str, status: Option<u64>) -> Option<FailureKind> {
    classify(message).or_else(|| match status.or_else(|| http_status(message))? {
        401 | 403 => Some(FailureKind::Auth),
        402 | 429 => Some(FailureKind::Quota),
        400..600 => Some(FailureKind::Model),
        _ => None,
    })
}

/// The code in a message such as "unexpected status 401" or "401 invalid token".
fn http_status(message: &str) -> Option<u64> {
    let leading = |text: &str| {
        let digits = text.split(|character: char| !character.is_ascii_digit()).next()?;
        digits.parse().ok().filter(|status| (400..600).contains(status))
    };
    let after_word = || {
        let (_, rest) = message.split_once("status")?;
        leading(
            rest.trim_start_matches(" code")
                .trim_start_matches("Code")
                .trim_start_matches(['"', ':', ' ']),
        )
    };
    leading(message).or_else(after_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_read_from_the_start_of_a_message_or_after_its_name() {
        for (message, kind) in [
            ("401 invalid token (a1b2/c3)", Some(FailureKind::Auth)),
            ("Request failed with status code 401", Some(FailureKind::Auth)),
            ("unexpected status 503", Some(FailureKind::Model)),
            (r#"{"data":{"statusCode":401}}"#, Some(FailureKind::Auth)),
            ("4012 files were read", None),
        ] {
            assert_eq!(classify_reply(message, None), kind, "{message}");
        }
    }

    #[test]
    fn a_spent_quota_is_told_from_a_rate_limit() {
        for (message, kind) in [
            ("429 You exceeded your current quota", Some(LimitKind::Quota)),
            ("402 Payment Required", Some(LimitKind::Quota)),
            ("您的积分不足", Some(LimitKind::Quota)),
            ("You exceeded your current quota. Please retry in 21s.", Some(LimitKind::RateLimit)),
            ("last status: 429 Too Many Requests", Some(LimitKind::RateLimit)),
            ("429", None),
        ] {
            assert_eq!(limit_by_wording(message), kind, "{message}");
        }
    }
}
