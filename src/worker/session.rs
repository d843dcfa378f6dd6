//! Our side of one run of a worker: its lines come in, and events and replies go out.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ProjectFolders;
use crate::{
    domain::{
        budget::Tokens,
        job::FailureKind,
        limit::{Limit, LimitKind},
        steering::MessageId,
        task::{self, Effort},
    },
    json,
    text::redact::Secrets,
};

/// Between the parts of one prompt.
pub const DIVIDER: &str = "\n---\n\n";

/// What one run of a worker is asked for.
pub struct Invocation<'a> {
    pub prompt: &'a str,
    pub session: &'a task::Session,
    pub project: &'a ProjectFolders,
    /// The job's temporary folder, which is removed even after a kill.
    pub temp: &'a Path,
    pub model: Option<&'a str>,
    pub effort: Option<Effort>,
    pub max_turns: u32,
    /// Its tokens have to be known as it goes.
    pub is_capped: bool,
    /// What is left under a cap on cost.
    pub max_cost_usd: Option<f64>,
    pub read_only: bool,
    /// It runs inside our sandbox.
    pub confined: bool,
    /// It has to stay first on PATH, which a login shell would set anew.
    pub first_on_path: Option<PathBuf>,
    /// False for a program that takes one prompt, and reads it to the end of its input.
    pub two_way: bool,
}

impl Invocation<'_> {
    pub fn session_to_resume(&self) -> Option<&str> {
        if self.session.started { self.session.id.as_deref() } else { None }
    }
}

pub trait Session {
    /// Called once, before any line is read.
    fn begin(&mut self) -> Vec<Event>;

    /// Reads one line of its output. Whatever it does not understand yields no event.
    fn read(&mut self, line: &Value) -> Vec<Event>;

    fn read_stderr(&mut self, _text: &str) -> Vec<Event> {
        Vec::new()
    }

    /// Called often, for what the worker tells only its own files.
    fn poll(&mut self) -> Vec<Event> {
        Vec::new()
    }

    /// The prompt, as long as more can be added to it.
    fn unsent_prompt(&mut self) -> Option<&mut String> {
        None
    }

    /// Passes a message on, or returns `None` if the worker cannot take one just now.
    fn steer(&mut self, _id: MessageId, _text: &str) -> Option<Vec<Event>> {
        None
    }

    /// Asks the worker to end its turn. No events mean that it cannot be asked.
    fn interrupt(&mut self) -> Vec<Event> {
        Vec::new()
    }

    /// A line that has one of these near its start is kept out of the log.
    fn unlogged(&self) -> &'static [&'static str] {
        &[]
    }
}

/// Those that `runner` does not deal with itself also cross a runner's link. Both its sides are of
/// one version and none is stored, so their form may change.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Text for the worker's input.
    Send(String),
    EndInput,

    /// A session that can be resumed by this id.
    Session(String),
    Model(String),
    /// `writes` are the files that the call names as its targets.
    ToolStarted {
        id: String,
        tool: String,
        summary: String,
        writes: Vec<String>,
    },
    ToolEnded {
        id: String,
        ok: bool,
        denied: bool,
    },
    /// A tool that the worker was not allowed to use.
    Denied(String),
    /// Words of the model's that came in pieces, for the log.
    Said(String),
    /// All that this run has used so far.
    Tokens(Tokens),
    /// What the worker says that this run has cost so far.
    Cost(f64),

    /// The session holds a message until the worker is ready for it.
    Queued,
    /// The message is now part of the model's conversation.
    Arrived(MessageId),
    /// This version takes no message during its turn.
    Unsteerable,
    /// The model's provider has refused a request. The worker may try again by itself.
    Limited(Limit),
    /// Something that was asked for cannot be done, in a sentence.
    Caveat(String),

    Answered(String),
    Failed(FailureKind, String),
    /// A failure that the worker would go on past, so we stop it.
    Fatal(FailureKind, String),
}

impl Event {
    pub fn line(message: &Value) -> Self {
        Self::Send(json::line(message))
    }

    /// Text that came in pieces, or with escapes, may hold a key that the stream did not show.
    pub fn redacted(mut self, secrets: &Secrets) -> Self {
        if let Self::ToolStarted { summary: text, .. }
        | Self::Said(text)
        | Self::Answered(text)
        | Self::Failed(_, text)
        | Self::Fatal(_, text) = &mut self
        {
            *text = secrets.redact(std::mem::take(text));
        }
        self
    }

    /// The worker has met a rate limit, and waits this long by itself.
    pub fn retrying_in(delay: Duration) -> Self {
        let until = Timestamp::now().checked_add(delay).ok();
        Self::Limited(Limit { kind: LimitKind::RateLimit, until })
    }
}

/// The turn limit for a worker that has none and does not mark its turns: we count tool calls.
pub struct CallLimit {
    most: u32,
    calls: u32,
}

impl CallLimit {
    pub fn new(invocation: &Invocation) -> Self {
        Self { most: invocation.max_turns, calls: 0 }
    }

    pub fn count(&mut self) -> Option<Event> {
        self.calls += 1;
        let message = format!("Max turns ({}) exceeded", self.most);
        (self.calls > self.most).then_some(Event::Fatal(FailureKind::MaxTurns, message))
    }

    pub fn is_unused(&self) -> bool {
        self.calls == 0
    }
}
