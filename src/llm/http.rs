//! Requests with retries, and what each kind of refusal means.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::{Value, json};
use ureq::{
    Agent,
    http::{HeaderMap, Request, Uri, request},
    tls::{RootCerts, TlsConfig},
};

use super::{AskError, Model, Provider};
use crate::{
    domain::{job::FailureKind, plan::Call},
    json::{items, string},
    os::stop::Stop,
    text::{self, redact::Secrets},
};

const RETRIES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A server that asks for more than this has said no.
const LONGEST_DELAY: Duration = Duration::from_secs(300);

const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "request too large",
];
const OUT_OF_CREDIT: &[&str] =
    &["insufficient_quota", "perday", "enforced_spend_limit_reached", "credit", "spending limit"];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid", "incorrect api key"];

pub struct Api<'a> {
    pub model: &'a Model,
    pub stop: &'a Stop,
    calls: &'a mut Vec<Call>,
    agent: Agent,
}

/// Why one request failed, and whether another might not.
enum RequestError {
    Retryable { kind: FailureKind, message: String, delay: Option<Duration> },
    Final(FailureKind, String),
    TooLong(String),
}

impl RequestError {
    fn retryable(message: String) -> Self {
        Self::Retryable { kind: FailureKind::Model, message, delay: None }
    }

    fn message(&self) -> &str {
        match self {
            Self::Retryable { message, .. } | Self::Final(_, message) | Self::TooLong(message) => {
                message
            }
        }
    }
}

impl From<ureq::Error> for RequestError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                Self::Final(FailureKind::Model, "no answer in 30 minutes".into())
            }
            _ => Self::retryable(format!("the connection failed: {error}")),
        }
    }
}

impl<'a> Api<'a> {
    pub fn new(model: &'a Model, stop: &'a Stop, calls: &'a mut Vec<Call>) -> Self {
        #[expect(deprecated, reason = "the other provider takes minutes to build from source")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            // A redirect would carry the key to another host.
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("workbuddy-mcp/", env!("CARGO_PKG_VERSION")));
        let uri = model.base_url.parse::<Uri>().unwrap_or_default();
        if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            config = config.proxy(None);
        }
        Self { model, stop, calls, agent: config.build().into() }
    }

    pub fn record(&mut self, mut call: Call) {
        call.cost_usd = call.cost_usd.or_else(|| self.model.info.cost(&call));
        self.calls.push(call);
    }

    /// A POST of `body`, or a GET without one.
    pub fn send(&mut self, path: &str, body: Option<&Value>) -> Result<Value, AskError> {
        let mut backoff = ExponentialBuilder::new().with_jitter().with_max_times(RETRIES).build();
        loop {
            let request = self.prepare(path, body, TIMEOUT);
            let error = match self.stop.race(move || request.send()) {
                None => return Err(AskError::Stopped),
                Some(Ok(reply)) => return Ok(reply),
                Some(Err(error)) => error,
            };
            let summary = text::head(error.message(), 300);
            self.calls.push(Call { error: Some(summary), ..Call::default() });
            let pause = match error {
                RequestError::TooLong(_) => return Err(AskError::TooLong),
                RequestError::Final(kind, message) => return Err(self.ask_error(kind, &message)),
                RequestError::Retryable { kind, message, delay } => {
                    match backoff.next().map(|usual| delay.unwrap_or(usual)) {
                        Some(pause) if pause <= LONGEST_DELAY => pause,
                        _ => return Err(self.ask_error(kind, &message)),
                    }
                }
            };
            if !self.stop.sleep(pause) {
                return Err(AskError::Stopped);
            }
        }
    }

    /// One quick try, for cleaning up on the way out.
    pub fn notify(&self, path: &str) {
        let _ = self.prepare(path, Some(&json!({})), Duration::from_secs(1)).send();
    }

    /// Adds the model's id and a hint to a failure.
    pub fn ask_error(&self, kind: FailureKind, message: &str) -> AskError {
        let account = self.model.provider.account();
        let hint = match kind {
            FailureKind::Auth => format!("Check {}.", account.key_setting),
            FailureKind::Quota => "Wait, add credit to the account, or use another model.".into(),
            _ => format!(
                "Ask again. If it lasts, check the model's id, the network and {}.",
                account.base_setting
            ),
        };
        let message = format!("{}: {}", self.model.id, text::head(message, 1500));
        AskError::Failed(kind.failure(message, hint))
    }

    fn prepare(&self, path: &str, body: Option<&Value>, timeout: Duration) -> PreparedRequest {
        let Model { provider, base_url, key, .. } = self.model;
        let builder = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{base_url}{path}"))
            .header("content-type", "application/json");
        let builder = match provider {
            Provider::Gemini => builder.header("x-goog-api-key", key),
            Provider::Anthropic => {
                builder.header("x-api-key", key).header("anthropic-version", "2026-10-21")
            }
            _ if key.is_empty() => builder,
            _ => builder.header("authorization", format!("Bearer {key}")),
        };
        PreparedRequest {
            agent: self.agent.clone(),
            builder,
            body: body.map(Value::to_string).unwrap_or_default(),
            timeout,
            secrets: Secrets::among([("API_KEY".into(), key.clone())]),
        }
    }
}

/// Owns all that it needs, so that it can be sent from another thread.
struct PreparedRequest {
    agent: Agent,
    builder: request::Builder,
    body: String,
    timeout: Duration,
    secrets: Secrets,
}

impl PreparedRequest {
    fn send(self) -> Result<Value, RequestError> {
        let Self { agent, builder, body, timeout, secrets } = self;
        let request = builder.body(body).map_err(|error| {
            let message = format!("the base URL or the key is malformed: {error}");
            RequestError::Final(FailureKind::Model, message)
        })?;
        let request = agent.configure_request(request).timeout_global(Some(timeout)).build();
        let mut response = agent.run(request)?;
        let bytes = response.body_mut().with_config().limit(64 << 20).read_to_vec()?;
        let reply = secrets.redact(String::from_utf8_lossy(&bytes).into_owned());
        if !response.status().is_success() {
            return Err(classify(response.status().as_u16(), response.headers(), &reply));
        }
        serde_json::from_str(&reply).map_err(|_| {
            RequestError::retryable(format!("the reply is not JSON: {}", text::head(&reply, 200)))
        })
    }
}

pub fn means_too_long(message: &str) -> bool {
    let message = message.to_lowercase();
    TOO_LONG.iter().any(|sign| message.contains(sign))
}

fn classify(status: u16, headers: &HeaderMap, body: &str) -> RequestError {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    let said = reply["error"]["message"].as_str().or(reply["error"].as_str()).unwrap_or(body);
    let message = format!("HTTP {status}: {}", text::one_line(said, 1000));
    let lower = body.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    match status {
        400..500 if status == 402 || says(OUT_OF_CREDIT) => {
            RequestError::Final(FailureKind::Quota, message)
        }
        400..500 if status == 413 || means_too_long(body) => RequestError::TooLong(message),
        400..500 if matches!(status, 401 | 403) || says(BAD_KEY) => {
            RequestError::Final(FailureKind::Auth, message)
        }
        408 | 409 | 429 | 500.. => {
            let kind = if status == 429 { FailureKind::Quota } else { FailureKind::Model };
            RequestError::Retryable { kind, message, delay: requested_delay(headers, &reply) }
        }
        _ => RequestError::Final(FailureKind::Model, message),
    }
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
