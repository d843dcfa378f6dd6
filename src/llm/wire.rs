//! One HTTP request, and its reply as a series of JSON events, whether or not it is streamed.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

use serde_json::Value;
use ureq::{
    Agent, Proxy, SendBody,
    http::{HeaderMap, request},
    tls::{RootCerts, TlsConfig},
};

use crate::text::{self, redact::Secrets};

/// For a reply that never falls silent.
pub const LONGEST_REPLY: Duration = Duration::from_secs(2 * 3600);
const LARGEST_REPLY: u64 = 256 << 20;

pub enum Message {
    Event(Value),
    /// The reply was not streamed, so nothing of it is missing.
    Whole,
    Refused {
        status: u16,
        headers: HeaderMap,
        body: String,
    },
    /// A 200 whose body, or one of whose events, is no JSON.
    Garbled(String),
    Broken {
        error: ureq::Error,
        was_sent: bool,
    },
}

pub fn agent(proxy: Option<Proxy>, idle: Duration) -> Agent {
    #[expect(deprecated, reason = "the other provider takes minutes to build from source")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .http_status_as_error(false)
        // A redirect would carry the key to another host.
        .max_redirects(0)
        // A connection that the server has closed meanwhile would look like a lost reply.
        .max_idle_connections(0)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_per_read(Some(idle))
        .timeout_per_write(Some(idle))
        .timeout_global(Some(LONGEST_REPLY))
        .user_agent(concat!("workbuddy-mcp/", env!("CARGO_PKG_VERSION")));
    config.build().into()
}

/// Owns all that it needs, so that it can be sent from another thread.
pub struct Request {
    pub agent: Agent,
    pub head: request::Builder,
    pub body: Option<String>,
    pub secrets: Secrets,
}

impl Request {
    /// The channel closes when the reply ends. Dropping it abandons the request.
    pub fn start(self) -> Receiver<Message> {
        let (sender, receiver) = mpsc::sync_channel(256);
        thread::spawn(move || self.run(&sender));
        receiver
    }

    fn run(self, sender: &SyncSender<Message>) {
        let Self { agent, head, body, secrets } = self;
        let has_body = body.is_some();
        let mut body = Cursor::new(body.unwrap_or_default());
        let response = if has_body {
            let head = head.header("content-length", body.get_ref().len());
            head.body(SendBody::from_reader(&mut body)).map(|request| agent.run(request))
        } else {
            head.body(()).map(|request| agent.run(request))
        };
        let was_sent = has_body && body.position() == body.get_ref().len() as u64;
        let result = response.map_err(ureq::Error::from).flatten().and_then(|response| {
            let (head, body) = response.into_parts();
            let mut body = BufReader::new(body.into_with_config().limit(LARGEST_REPLY).reader());
            let events = Events { secrets: &secrets, sender };
            if head.status.is_success() {
                return Ok(events.forward(&mut body)?);
            }
            events.forward_refusal(head.status.as_u16(), head.headers, body);
            Ok(())
        });
        if let Err(error) = result {
            let _ = sender.send(Message::Broken { error, was_sent });
        }
    }
}

/// Reads a reply's body, and sends on what it holds.
pub struct Events<'a> {
    pub secrets: &'a Secrets,
    pub sender: &'a SyncSender<Message>,
}

impl Events<'_> {
    /// False if nobody listens any more.
    fn send(&self, message: Message) -> bool {
        self.sender.send(message).is_ok()
    }

    fn text(&self, bytes: &[u8]) -> String {
        self.secrets.redact(String::from_utf8_lossy(bytes).into_owned())
    }

    /// A key that is spelled with escapes, such as `\/`, shows only when the JSON is written anew.
    fn parse(&self, text: &str) -> Option<Value> {
        let value: Value = serde_json::from_str(text).ok()?;
        serde_json::from_str(&self.secrets.redact(value.to_string())).ok()
    }

    fn rest(&self, body: &mut impl Read, mut start: Vec<u8>) -> io::Result<String> {
        body.read_to_end(&mut start)?;
        Ok(self.text(&start))
    }

    pub fn forward_refusal(&self, status: u16, headers: HeaderMap, body: impl Read) {
        // The status says enough, even if the rest is lost.
        let body = self.rest(&mut body.take(1 << 20), Vec::new()).unwrap_or_default();
        let body = self.parse(&body).map_or(body, |json| json.to_string());
        self.send(Message::Refused { status, headers, body });
    }

    /// Goes by the first line, since gateways give any content type.
    pub fn forward(&self, body: &mut impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() && body.read_until(b'\n', &mut line)? > 0 {}
        let line =
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii_start().to_vec();
        let fields = ["data:", "event:", "id:", "retry:", "error:", ":"];
        if fields.iter().any(|field| line.starts_with(field.as_bytes())) {
            return self.forward_stream(line.chain(body));
        }
        let whole = self.rest(body, line)?;
        let events = match self.parse(&whole) {
            // Gemini's stream, from a gateway that dropped `alt=sse`.
            Some(Value::Array(events)) => events,
            Some(event) => vec![event],
            None => {
                self.report_garbled(&whole);
                return Ok(());
            }
        };
        for message in events.into_iter().map(Message::Event).chain([Message::Whole]) {
            self.send(message);
        }
        Ok(())
    }

    /// Server-sent events. Every protocol repeats an event's name in its data.
    fn forward_stream(&self, body: impl BufRead) -> io::Result<()> {
        let mut data = String::new();
        for line in body.split(b'\n') {
            let line = self.text(&line?);
            let line = line.trim();
            match line.split_once(':').map(|(field, value)| (field, value.trim_start())) {
                Some(("data", "[DONE]")) => break,
                Some(("" | "event" | "id" | "retry", _)) => continue,
                // Such as `ping`.
                Some(("data", word)) if data.is_empty() && !word.starts_with('{') => continue,
                Some(("data", more)) => data.push_str(more),
                Some(("error", error)) => data = format!(r#"{{"error": {error}}}"#),
                None if line.is_empty() && !data.is_empty() => break,
                // Gemini ends a stream with an error in bare JSON.
                _ => data.push_str(line),
            }
            // Not waiting for the empty line, which some servers leave out.
            if data.ends_with('}')
                && let Some(event) = self.parse(&data)
            {
                data.clear();
                if !self.send(Message::Event(event)) {
                    break;
                }
            }
        }
        if !data.is_empty() {
            self.report_garbled(&data);
        }
        Ok(())
    }

    /// Joining a stream's lines may have made a key whole.
    fn report_garbled(&self, text: &str) {
        self.send(Message::Garbled(text::one_line(&self.secrets.redact(text.into()), 200)));
    }
}
