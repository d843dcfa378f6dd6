//! Requests with retries: what each one used, how far it has come, and when to give up.

use std::{
    sync::mpsc::RecvTimeoutError,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::{Value, json};
use ureq::{Agent, http::Uri};

use super::{
    AskError, Ending, Model, Overflow, Provider, Watcher, proxy,
    reply::{Reader, Reply},
    trouble::{Cause, Trouble},
    wire,
};
use crate::{
    domain::{job::FailureKind, plan::Call},
    text,
};

const RETRIES: usize = 4;
/// A server that asks for more than this has said no.
const LONGEST_DELAY: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_millis(100);
const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

/// What we ask for unprompted, and do without if the endpoint objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    StreamUsage,
    Stream,
    CacheMarkers,
    /// As opposed to the newer `max_completion_tokens`, which fewer servers know.
    MaxTokens,
    /// A local server may have a smaller window than the catalog's model of the same name.
    OutputLimit,
}

impl Extra {
    /// With the words by which a server objects to each.
    const ALL: [(Self, &[&str]); 5] = [
        (Self::StreamUsage, &["stream_options", "include_usage"]),
        (Self::Stream, &["stream"]),
        (Self::CacheMarkers, &["prompt_cache", "cache_control"]),
        (Self::MaxTokens, &["max_completion_tokens"]),
        (Self::OutputLimit, &["max_tokens", "max_completion_tokens"]),
    ];
}

#[derive(PartialEq)]
pub struct Request {
    pub path: String,
    /// A GET has none.
    pub body: Option<Value>,
}

pub struct Api<'a, 'b> {
    pub model: &'a Model,
    pub watcher: &'a mut Watcher<'b>,
    /// By our estimate.
    pub prompt_tokens: usize,
    /// The endpoint refused the last request for no reason that we know.
    pub rejection: Option<String>,
    agent: Agent,
    proxy: Option<&'static str>,
    refused: Vec<Extra>,
}

impl<'a, 'b> Api<'a, 'b> {
    pub fn new(model: &'a Model, watcher: &'a mut Watcher<'b>) -> Result<Self, AskError> {
        let url = model.endpoint.url("").parse::<Uri>().unwrap_or_default();
        let route = proxy::route(&url).map_err(|variable| {
            AskError::Failed(FailureKind::Model.failure(
                format!("{variable} is not a proxy's address"),
                "Give it as http://HOST:PORT or socks5h://HOST:PORT, or unset it.",
            ))
        })?;
        let proxy = route.as_ref().map(|route| route.source);
        let agent = wire::agent(route.map(|route| route.proxy), model.idle);
        Ok(Self {
            model,
            watcher,
            prompt_tokens: 0,
            rejection: None,
            agent,
            proxy,
            refused: Vec::new(),
        })
    }

    pub fn takes(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    /// `build` is called again if the endpoint turns out not to take an [`Extra`].
    pub fn send<S: Default>(
        &mut self,
        build: impl Fn(&Self) -> Request,
        read: Reader<S>,
    ) -> Result<Reply<S>, AskError> {
        let mut backoff = ExponentialBuilder::new().with_jitter().with_max_times(RETRIES).build();
        // The reply that was billed and broke off. The prompt is sent again only once.
        let mut broken: Option<Reply<S>> = None;
        loop {
            let request = build(self);
            let mut reply = Reply::default();
            let result = self.exchange(&request, &mut reply, read);
            reply.answer.text = self.model.endpoint.secrets().redact(reply.answer.text);
            self.record(&reply, &result);
            let Err(trouble) = result else { return Ok(reply) };
            if self.drop_extra(&trouble, &request) && build(self) != request {
                continue;
            }
            let delay = match trouble.cause {
                Cause::Passing { delay } | Cause::RateLimit { delay } => Some(delay),
                Cause::Lost => Some(None),
                Cause::Stopped => return Err(AskError::Stopped),
                _ => None,
            };
            let pause = delay.and_then(|delay| backoff.next().map(|usual| delay.unwrap_or(usual)));
            let is_billed = was_read(&reply, &trouble);
            let may_retry = !is_billed || broken.is_none();
            let Some(pause) = pause.filter(|&pause| may_retry && pause <= LONGEST_DELAY) else {
                let longer = broken.filter(|it| it.answer.text.len() > reply.answer.text.len());
                return self.give_up(longer.unwrap_or(reply), trouble);
            };
            if is_billed {
                broken = Some(reply);
            }
            let cause = text::head(&trouble.message, 200);
            self.watcher.report(format!("trying again in {} s, after {cause}", pause.as_secs()));
            if !self.watcher.stop.sleep(pause) {
                return Err(AskError::Stopped);
            }
        }
    }

    /// One quick try, for cleaning up on the way out.
    pub fn notify(&self, path: String) {
        let request = Request { path, body: Some(json!({})) };
        let _ = self.prepare(&request).start().recv_timeout(Duration::from_secs(1));
    }

    /// One try.
    fn exchange<S>(
        &mut self,
        request: &Request,
        reply: &mut Reply<S>,
        read: Reader<S>,
    ) -> Result<(), Trouble> {
        if request.body.is_some() {
            let tokens = self.prompt_tokens;
            self.watcher
                .report(format!("waiting for the model, which has about {tokens} tokens to read"));
        }
        let messages = self.prepare(request).start();
        let mut reported = Instant::now();
        while !self.watcher.stop.is_requested() {
            let received = messages.recv_timeout(TICK);
            if !matches!(received, Err(RecvTimeoutError::Timeout))
                && let Some(result) = reply.take_in(received.ok(), read, self.prompt_tokens)
            {
                return result;
            }
            if reported.elapsed() >= BETWEEN_REPORTS
                && let Some(progress) = reply.progress()
            {
                reported = Instant::now();
                self.watcher.report(progress);
            }
        }
        Err(Trouble::new(Cause::Stopped, "stopped"))
    }

    fn prepare(&self, request: &Request) -> wire::Request {
        let endpoint = &self.model.endpoint;
        let method = if request.body.is_some() { "POST" } else { "GET" };
        wire::Request {
            agent: self.agent.clone(),
            head: endpoint.head(&request.path).method(method),
            body: request.body.as_ref().map(Value::to_string),
            secrets: endpoint.secrets(),
        }
    }

    /// What may be billed is never recorded as free.
    fn record<S>(&mut self, reply: &Reply<S>, result: &Result<(), Trouble>) {
        let (is_uncounted, error) = match result {
            // Research that goes on in the background has used nothing yet.
            Ok(()) if !reply.has_ended && !reply.has_begun() => return,
            Ok(()) => (reply.call.input_tokens == 0, None),
            Err(trouble) => (was_read(reply, trouble), Some(text::head(&trouble.message, 300))),
        };
        let mut call = if is_uncounted {
            reply.estimated_call(self.prompt_tokens)
        } else {
            reply.call.clone()
        };
        if call.input_tokens > 0 {
            call.cost_usd = call.cost_usd.or_else(|| self.model.info.cost(&call));
        }
        self.watcher.calls.push(Call { error, ..call });
    }

    /// False if there is nothing left to do without.
    pub fn drop_extras(&mut self) -> bool {
        let had_any = self.takes(Extra::Stream);
        self.refused = vec![Extra::Stream, Extra::CacheMarkers, Extra::OutputLimit];
        had_any
    }

    /// True if the endpoint objects to something that the next request may do without.
    fn drop_extra(&mut self, trouble: &Trouble, request: &Request) -> bool {
        let message = trouble.message.to_lowercase().replace("upstream", "");
        let is_named = |(extra, words): &(Extra, &[&str])| {
            self.takes(*extra) && words.iter().any(|word| message.contains(word))
        };
        let extra = match trouble.cause {
            // The prompt would fit, but not beside the answer that we allow for.
            Cause::TooLong { limit: Some(limit) }
                if self.prompt_tokens < limit && self.takes(Extra::OutputLimit) =>
            {
                Some(Extra::OutputLimit)
            }
            Cause::Rejected | Cause::TooLong { .. } => {
                Extra::ALL.into_iter().find(is_named).map(|(extra, _)| extra)
            }
            // Gemini streams at a path of its own, which a gateway may lack.
            Cause::NotFound if request.path.contains(":stream") => Some(Extra::Stream),
            _ => None,
        };
        self.refused.extend(extra);
        extra.is_some()
    }

    fn give_up<S>(&mut self, mut reply: Reply<S>, trouble: Trouble) -> Result<Reply<S>, AskError> {
        let Trouble { cause, mut message } = trouble;
        if let Cause::TooLong { limit } = cause {
            return Err(AskError::TooLong(Overflow::new(&message, limit)));
        }
        if cause == Cause::Rejected && reply.answer.text.is_empty() {
            self.rejection = Some(message.clone());
        }
        if cause == Cause::Silence {
            message = format!("nothing came for {} s", self.model.idle.as_secs());
        }
        let kind = match cause {
            Cause::BadKey => FailureKind::Auth,
            Cause::NoCredit | Cause::RateLimit { .. } => FailureKind::Quota,
            Cause::Silence => FailureKind::Stalled,
            Cause::Filtered => FailureKind::Refused,
            _ => FailureKind::Model,
        };
        let message = format!("{}: {}", self.model.id, text::head(&message, 1500));
        let failure = kind.failure(message, self.hint(cause));
        if reply.answer.text.is_empty() {
            return Err(AskError::Failed(failure));
        }
        // What came is worth keeping.
        reply.answer.ending = Ending::Broken(failure);
        Ok(reply)
    }

    fn hint(&self, cause: Cause) -> String {
        let account = self.model.endpoint.provider.account();
        let (key, base) = (account.key_setting, account.base_setting);
        let proxy = match self.proxy {
            Some(source) => format!("the proxy from {source}"),
            None => "whether you need a proxy (https_proxy, or http_proxy for http)".into(),
        };
        match cause {
            Cause::BadKey => format!("Check {key}."),
            Cause::NoCredit | Cause::RateLimit { .. } => {
                "Wait, add credit to the account, or use another model.".into()
            }
            Cause::Silence => {
                "Ask again. If the model is just slow, raise WB_PLAN_IDLE_SECONDS.".into()
            }
            Cause::Filtered => {
                "The provider's filter objects to the request or to a file. Reword it, \
                list the file in .yellhornignore, or use another provider."
                    .into()
            }
            Cause::Blocked => format!(
                "Requests from this network or region are blocked, whatever the key. \
                 Check {proxy}, or use another provider."
            ),
            Cause::Certificate => {
                "The server's certificate is not trusted. If a proxy or a private \
                CA signed it, add that CA to the system's store, or on Linux set SSL_CERT_FILE."
                    .into()
            }
            Cause::NotFound if self.model.endpoint.provider == Provider::Openai => format!(
                "Check the model's id and {base}. If the server has only Chat Completions, set \
                 WB_CHAT_BASE_URL and WB_CHAT_API_KEY instead, and use the model chat/{}.",
                self.model.id
            ),
            Cause::NotFound | Cause::Rejected => {
                format!("Check the model's id, its entry in models.toml, and {base}.")
            }
            _ => format!("Ask again. If it lasts, check the model's id, {base} and {proxy}."),
        }
    }
}

/// Whether the model may have read the prompt.
fn was_read<S>(reply: &Reply<S>, trouble: &Trouble) -> bool {
    reply.has_begun() || matches!(trouble.cause, Cause::Lost | Cause::Silence | Cause::Stopped)
}
