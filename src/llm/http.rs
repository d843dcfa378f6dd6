//! Requests with retries, and what each kind of refusal means.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::Value;
use ureq::{
    Agent,
    http::{HeaderMap, Request, Uri},
    tls::{RootCerts, TlsConfig},
};

use super::{AskError, Model, Provider};
use crate::{
    domain::{job::FailureKind, plan::Call},
    json::{items, string},
    os::stop::Stop,
    text,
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
const SPENT: &[&str] =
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
    Passing { kind: FailureKind, message: String, delay: Option<Duration> },
    Final(FailureKind, String),
    TooLong(String),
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
            let error =
                match self.stop.race(self.request(path, body, TIMEOUT)).ok_or(AskError::Stopped)? {
                    Ok(reply) => return Ok(reply),
                    Err(error) => error,
                };
            let (RequestError::Passing { message, .. }
            | RequestError::Final(_, message)
            | RequestError::TooLong(message)) = &error;
            self.calls.push(Call { error: Some(text::head(message, 300)), ..Call::default() });
            match error {
                RequestError::TooLong(_) => return Err(AskError::TooLong),
                RequestError::Final(kind, message) => return Err(self.failure(kind, &message)),
                RequestError::Passing { kind, message, delay } => {
                    let pause = backoff
                        .next()
                        .map(|pause| delay.unwrap_or(pause))
                        .filter(|&pause| pause <= LONGEST_DELAY);
                    if !self.stop.sleep(pause.ok_or_else(|| self.failure(kind, &message))?) {
                        return Err(AskError::Stopped);
                    }
                }
            }
        }
    }

    /// One quick try, for tidying up on the way out.
    pub fn notify(&self, path: &str) {
        let _ =
            self.request(path, Some(&Value::Object(Default::default())), Duration::from_secs(1))();
    }

    pub fn failure(&self, kind: FailureKind, message: &str) -> AskError {
        let account = self.model.provider.account();
        let hint = match kind {
            FailureKind::Auth => format!("Check {}.", account.key),
            FailureKind::Quota => "Wait, add credit to the account, or use another `model`.".into(),
            _ => format!(
                "Ask again. If it lasts, check the model's id, the network and {}.",
                account.base_setting
            ),
        };
        AskError::Failed(
            kind.failure(format!("{}: {}", self.model.id, text::head(message, 1500)), hint),
        )
    }

    fn request(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> impl FnOnce() -> Result<Value, RequestError> + use<> {
        let Model { provider, base_url, key, .. } = self.model;
        let request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{base_url}{path}"))
            .header("content-type", "application/json");
        let request = match provider {
            Provider::Gemini => request.header("x-goog-api-key", key),
            Provider::Anthropic => {
                request.header("x-api-key", key).header("anthropic-version", "2026-10-21")
            }
            _ if key.is_empty() => request,
            _ => request.header("authorization", format!("Bearer {key}")),
        };
        let (request, agent) =
            (request.body(body.map(Value::to_string).unwrap_or_default()), self.agent.clone());
        let secrets = text::redact::Secrets::among([("API_KEY".into(), key.clone())]);
        move || {
            let request = request.map_err(|error| {
                RequestError::Final(
                    FailureKind::Model,
                    format!("the base URL or the key is malformed: {error}"),
                )
            })?;
            let passing =
                |message| RequestError::Passing { kind: FailureKind::Model, message, delay: None };
            let lost = |error: ureq::Error| match error {
                ureq::Error::Timeout(ureq::Timeout::Global) => {
                    RequestError::Final(FailureKind::Model, "no answer in 30 minutes".into())
                }
                error => passing(format!("the connection failed: {error}")),
            };
            let request = agent.configure_request(request).timeout_global(Some(timeout)).build();
            let mut response = agent.run(request).map_err(lost)?;
            let bytes =
                response.body_mut().with_config().limit(64 << 20).read_to_vec().map_err(lost)?;
            let body = secrets.redact(String::from_utf8_lossy(&bytes).into_owned());
            match response.status().as_u16() {
                200..300 => serde_json::from_str(&body).map_err(|_| {
                    passing(format!("the reply is not JSON: {}", text::head(&body, 200)))
                }),
                status => Err(classify(status, response.headers(), &body)),
            }
        }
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
        400..500 if status == 402 || says(SPENT) => {
            RequestError::Final(FailureKind::Quota, message)
        }
        400..500 if status == 413 || means_too_long(body) => RequestError::TooLong(message),
        400..500 if matches!(status, 401 | 403) || says(BAD_KEY) => {
            RequestError::Final(FailureKind::Auth, message)
        }
        408 | 409 | 429 | 500.. => {
            let kind = if status == 429 { FailureKind::Quota } else { FailureKind::Model };
            RequestError::Passing { kind, message, delay: requested_delay(headers, &reply) }
        }
        _ => RequestError::Final(FailureKind::Model, message),
    }
}

fn requested_delay(headers: &HeaderMap, reply: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let until = |date: &str| {
        let date = jiff::fmt::rfc2822::parse(date).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    let in_body = || {
        items(&reply["error"]["details"])
            .find_map(|detail| number(string(&detail["retryDelay"]).strip_suffix('s')?))
    };
    let seconds = header("retry-after-ms").and_then(number).map(|millis| millis / 1000.0);
    let seconds = seconds
        .or_else(|| header("retry-after").and_then(|value| number(value).or_else(|| until(value))));
    Duration::try_from_secs_f64(seconds.or_else(in_body)?).ok()
}
