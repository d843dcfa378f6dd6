//! Why a request failed, and so what to do next.

use std::{io, sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::Value;
use ureq::http::HeaderMap;

use crate::{
    json::{items, string},
    text,
};

/// Other wordings are found out by [asking again with a short prompt](super::Model::ask).
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "prompt length",
    "input length",
    "token limit",
    "exceeds the maximum number of tokens",
    "request too large",
];
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "perday",
    "enforced_spend_limit_reached",
    "credit",
    "spending limit",
    "insufficient balance",
    "arrearage",
    "insufficient_user_quota",
    "tpd rate limit",
    "余额不足",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "content_policy",
    "content exists risk",
    "data_inspection_failed",
    "high risk",
    "moderation",
    "敏感内容",
];
const OUTAGES: &[&str] = &["server_error", "api_error", "internal", "overloaded", "timeout"];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid", "incorrect api key"];
const WRONG_REGION: &[&str] = &[
    "unsupported_country",
    "location is not supported",
    "not available in your region",
    "unsupported countries",
    "firewall",
    // All that Anthropic says.
    "request not allowed",
];
const TOKENS_PER_MINUTE: &[&str] = &["tokens per min", "tpm", "inputtokens", "input_token_count"];

pub struct Trouble {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// An outage, or a connection that failed before the prompt was sent.
    Passing {
        delay: Option<Duration>,
    },
    RateLimit {
        delay: Option<Duration>,
    },
    /// The prompt was sent, and so may be billed, but the reply broke off.
    Lost,
    Silence,
    /// With the tokens that the endpoint takes, if it said.
    TooLong {
        limit: Option<usize>,
    },
    /// A 400 or a 422 that says nothing that we know.
    Rejected,
    NotFound,
    BadKey,
    NoCredit,
    Filtered,
    Blocked,
    Certificate,
    /// By us.
    Stopped,
    Other,
}

impl Trouble {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    pub fn of_connection(error: &ureq::Error, was_sent: bool) -> Self {
        let message = format!("the connection failed: {error}");
        let cause = match error {
            _ if is_about_certificate(error) => Cause::Certificate,
            ureq::Error::Http(_) | ureq::Error::BadUri(_) => {
                return Self::new(
                    Cause::Other,
                    format!("the base URL or the key is malformed: {error}"),
                );
            }
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                return Self::new(Cause::Other, "the answer had not ended after two hours");
            }
            ureq::Error::BodyExceedsLimit(_) => Cause::Other,
            // Repeating a wrong password can lock an account.
            ureq::Error::ConnectProxyFailed(why) if why.contains("403") || why.contains("407") => {
                Cause::Blocked
            }
            ureq::Error::Timeout(_) if was_sent => Cause::Silence,
            _ if was_sent => Cause::Lost,
            _ => Cause::Passing { delay: None },
        };
        Self { cause, message }
    }

    /// An error that came with the status 200, as the reply or within its stream.
    pub fn in_event(event: &Value, prompt_tokens: usize) -> Option<Self> {
        let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let is_error = |error: &&Value| {
            !string(error).is_empty()
                || !string(&error["message"]).is_empty()
                || error["code"].is_string()
        };
        let is_whole_error =
            event["type"] == "error" || event["object"] == "error" || event["success"] == false;
        let error = places.into_iter().find(is_error).or(is_whole_error.then_some(event))?;
        let name = format!("{} {}", error["type"], error["code"]);
        let status = match error["code"].as_u64().or(string(&error["code"]).parse().ok()) {
            Some(status @ 400..600) => status as u16,
            _ if name.contains("rate_limit") => 429,
            _ if OUTAGES.iter().any(|outage| name.contains(outage)) => 500,
            _ => 400,
        };
        let body = serde_json::json!({"error": error}).to_string();
        let cause = Self::of_refusal(status, &HeaderMap::new(), &body, prompt_tokens).cause;
        Some(Self::new(cause, format!("the reply is an error: {}", said(&body))))
    }

    pub fn of_refusal(status: u16, headers: &HeaderMap, body: &str, prompt_tokens: usize) -> Self {
        let reply: Value = serde_json::from_str(body).unwrap_or_default();
        let said = said(body);
        let lower = body.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let limit = named_limit(&said);
        let per_minute = quota_of_tokens(&reply)
            .or(if says(TOKENS_PER_MINUTE) { limit } else { None })
            .or_else(|| headers.get("x-ratelimit-limit-tokens")?.to_str().ok()?.parse().ok());
        // No wait helps a prompt that is larger than a minute's tokens. Ours are only estimated.
        let exceeds_rate =
            per_minute.is_some_and(|limit| limit >= 1000 && prompt_tokens > limit / 10 * 9);
        let delay = requested_delay(headers, &reply);
        let cause = match status {
            400..500 if says(WRONG_REGION) => Cause::Blocked,
            400..500 if says(FILTERED) => Cause::Filtered,
            // DashScope has OpenAI's code for no credit, but means its limit on a minute's tokens.
            429 if lower.contains("#token-limit") => Cause::RateLimit { delay },
            400..500 if status == 402 || says(OUT_OF_CREDIT) => Cause::NoCredit,
            429 if exceeds_rate || lower.contains("request too large") => {
                Cause::TooLong { limit: per_minute }
            }
            429 => Cause::RateLimit { delay },
            413 => Cause::TooLong { limit },
            400 | 422 | 500 if says(TOO_LONG) => Cause::TooLong { limit },
            // A page, not an API's answer: a firewall or a proxy is in the way.
            403 | 407 | 451 if !reply.is_object() => Cause::Blocked,
            400..500 if matches!(status, 401 | 403) || says(BAD_KEY) => Cause::BadKey,
            404 | 405 | 501 => Cause::NotFound,
            408 | 409 | 500.. => Cause::Passing { delay },
            400 | 422 => Cause::Rejected,
            _ => Cause::Other,
        };
        let should_retry = headers.get("x-should-retry").map(|value| value.as_bytes());
        let cause = match (cause, should_retry) {
            (Cause::RateLimit { .. }, Some(b"false")) => Cause::NoCredit,
            (Cause::Passing { .. }, Some(b"false")) => Cause::Other,
            (Cause::Rejected | Cause::Other, Some(b"true")) => Cause::Passing { delay },
            _ => cause,
        };
        let said =
            if (300..400).contains(&status) { "a redirect, which is not followed" } else { &said };
        Self::new(cause, format!("HTTP {status}: {said}"))
    }
}

fn is_about_certificate(error: &ureq::Error) -> bool {
    let of_tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => io::Error::get_ref(error).and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    // The second is what the verifier gives when it finds no roots at all.
    matches!(of_tls, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)))
}

fn said(body: &str) -> String {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    let error = reply.get("error").or(reply[0].get("error")).unwrap_or(&reply);
    let message =
        error["message"].as_str().or(error["msg"].as_str()).or(error.as_str()).unwrap_or(body);
    // OpenRouter's own message says only that the provider failed.
    text::one_line(&format!("{message} {}", string(&error["metadata"]["raw"])), 1000)
}

/// As in "maximum context length is 65536", "limit: 20,000", "[1, 20000]" or "9 > 8000 maximum".
pub fn named_limit(message: &str) -> Option<usize> {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)(?:maximum|limit|context|\[1,|>|上限|最大)[^0-9]{0,45}([0-9][0-9,]{3,})";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let numbers = LIMIT.captures_iter(message).map(|found| found[1].replace(',', ""));
    numbers.filter_map(|number| number.parse().ok()).find(|&limit| limit >= 1000)
}

/// Gemini's limit on a minute's input.
fn quota_of_tokens(reply: &Value) -> Option<usize> {
    let mut violations =
        items(&reply["error"]["details"]).flat_map(|detail| items(&detail["violations"]));
    let violation = violations.find(|it| string(&it["quotaId"]).contains("InputTokens"))?;
    string(&violation["quotaValue"]).parse().ok().filter(|&limit| limit > 0)
}

fn requested_delay(headers: &HeaderMap, reply: &Value) -> Option<Duration> {
    let seconds = seconds_in_headers(headers).or_else(|| seconds_in_body(reply))?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn seconds_in_headers(headers: &HeaderMap) -> Option<f64> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    if let Some(millis) = header("retry-after-ms").and_then(number) {
        return Some(millis / 1000.0);
    }
    let retry_after = header("retry-after")?;
    if let Some(seconds) = number(retry_after) {
        return Some(seconds);
    }
    let date = jiff::fmt::rfc2822::parse(retry_after).ok()?;
    Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
}

fn seconds_in_body(reply: &Value) -> Option<f64> {
    items(&reply["error"]["details"])
        .find_map(|detail| number(string(&detail["retryDelay"]).strip_suffix('s')?))
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::named_limit;

    #[test]
    fn the_limit_is_told_from_the_other_numbers_in_a_message() {
        for (message, limit) in [
            (
                "This model's maximum context length is 131072 tokens. You asked for 150000.",
                131_072,
            ),
            ("request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
            ("prompt is too long: 250000 tokens > 200000 maximum", 200_000),
            ("Range of input length should be [1, 30720]", 30_720),
            ("on tokens per min (TPM): Limit 30000, Requested 91000.", 30_000),
            ("would exceed the rate limit of 30,000 input tokens per minute", 30_000),
        ] {
            assert_eq!(named_limit(message), Some(limit), "{message}");
        }
        assert_eq!(named_limit("too long (request id 20261230123)"), None);
    }
}
