//! One turn of an ACP agent: open or load the session, choose its settings, and prompt it.

use std::mem;

use serde_json::{Value, json};

use super::{
    Dialect, Steering, initialize_params,
    options::{Change, Setting},
    tools::Tools,
};
use crate::{
    domain::{job::FailureKind, steering::MessageId, task::Effort},
    json::string,
    worker::{
        Event, Invocation, Session,
        failure::classify_reply,
        rpc::{self, Incoming, Requests, RpcError},
    },
};

const AUTHENTICATION_REQUIRED: i64 = -32000;
/// As much as one line of any worker's may hold.
const LONGEST_ANSWER: usize = 32 << 20;

/// In the order in which they are sent.
enum Request {
    Initialize,
    New,
    Load,
    Change,
    /// The first, or a further one that steers.
    Prompt(Option<MessageId>),
}

pub struct Acp {
    dialect: Box<dyn Dialect>,
    requests: Requests<Request>,
    tools: Tools,
    /// Until it is sent.
    prompt: Option<String>,
    dir: String,
    model: Option<String>,
    effort: Option<Effort>,
    /// Empty until it is known.
    id: String,
    is_to_be_announced: bool,
    changes: Vec<Change>,
    /// Before it, updates are those of earlier turns, which loading a session replays.
    is_in_turn: bool,
    has_history: bool,
    is_stopping: bool,
    /// The agent reports the cost of the whole session.
    earlier_cost: f64,
    /// Its words since its last tool call.
    said: String,
    /// The message that the last of them belong to, if the agent says.
    message_id: Value,
    /// Messages that it has yet to take up.
    waiting: Vec<(MessageId, String)>,
    /// Those that its next call of the model will have.
    joining: Vec<MessageId>,
}

impl Acp {
    pub(super) fn open(
        invocation: &Invocation,
        dialect: impl Dialect + 'static,
    ) -> Box<dyn Session> {
        let resumed = invocation.session_to_resume();
        Box::new(Self {
            model: if dialect.takes_model_flag() { None } else { invocation.model.map(Into::into) },
            dialect: Box::new(dialect),
            requests: Requests::new(),
            tools: Tools::new(invocation),
            prompt: Some(invocation.prompt.into()),
            dir: invocation.project.dir().to_string_lossy().into(),
            effort: invocation.effort,
            id: resumed.unwrap_or_default().into(),
            is_to_be_announced: false,
            changes: Vec::new(),
            is_in_turn: false,
            has_history: false,
            is_stopping: false,
            earlier_cost: resumed.and(invocation.session.usage.cost_usd).unwrap_or(0.0),
            said: String::new(),
            message_id: Value::Null,
            waiting: Vec::new(),
            joining: Vec::new(),
        })
    }

    fn initialized(&mut self, agent: &Value) -> Vec<Event> {
        let can_load = agent["agentCapabilities"]["loadSession"] == true;
        self.is_to_be_announced = can_load;
        let mut params = json!({"cwd": self.dir, "mcpServers": []});
        if !self.id.is_empty() {
            params["sessionId"] = self.id.as_str().into();
            return vec![self.requests.send(Request::Load, "session/load", params)];
        }
        let request = self.requests.send(Request::New, "session/new", params);
        if can_load {
            return vec![request];
        }
        let caveat =
            "The agent cannot resume a session, so each run starts anew with the whole brief.";
        vec![Event::Caveat(caveat.into()), request]
    }

    fn opened(&mut self, session: &Value) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(effort) = self.effort.map(|effort| effort.to_string()) {
            match Setting::effort(session).filter(|setting| setting.offers(&effort)) {
                Some(setting) => self.changes.extend(setting.change_to(&effort, &self.id)),
                None => events.push(Event::Caveat(format!(
                    "The agent does not offer the effort `{effort}`, so it uses its own."
                ))),
            }
        }
        match (Setting::model(session), &self.model) {
            (Some(setting), Some(model)) => {
                self.changes.extend(setting.change_to(model, &self.id));
                events.push(Event::Model(model.clone()));
            }
            (Some(setting), None) => events.push(Event::Model(setting.current_name().into())),
            (None, Some(model)) => {
                let message =
                    format!("the agent offers no choice of model, so it cannot use {model}");
                return vec![Event::Failed(FailureKind::Model, message)];
            }
            (None, None) => {}
        }
        events.extend(self.change_or_prompt());
        events
    }

    fn change_or_prompt(&mut self) -> Vec<Event> {
        if let Some(Change { method, params }) = self.changes.pop() {
            return vec![self.requests.send(Request::Change, method, params)];
        }
        self.is_in_turn = true;
        self.dialect.begin_turn(&self.id);
        let text = self.prompt.take().unwrap_or_default();
        vec![self.send_prompt(None, &text)]
    }

    /// Not before the model has answered: Gemini CLI cannot load a session until then.
    fn announcement(&mut self) -> Option<Event> {
        mem::take(&mut self.is_to_be_announced).then(|| Event::Session(self.id.clone()))
    }

    fn send_prompt(&mut self, message: Option<MessageId>, text: &str) -> Event {
        let params = json!({"sessionId": self.id, "prompt": [{"type": "text", "text": text}]});
        self.requests.send(Request::Prompt(message), "session/prompt", params)
    }

    fn updated(&mut self, update: &Value) -> Vec<Event> {
        let (kind, mut events) = (string(&update["sessionUpdate"]), Vec::new());
        if matches!(kind, "agent_message_chunk" | "tool_call") {
            events.extend(self.announcement());
            events.extend(self.joining.drain(..).map(Event::Arrived));
        }
        match kind {
            "agent_message_chunk" if self.said.len() < LONGEST_ANSWER => {
                let last = mem::replace(&mut self.message_id, update["messageId"].clone());
                if last != self.message_id && !self.said.is_empty() {
                    self.said += "\n\n";
                }
                self.said += string(&update["content"]["text"]);
            }
            "tool_call" => {
                if !self.said.is_empty() {
                    events.push(Event::Said(mem::take(&mut self.said)));
                }
                events.extend(self.tools.update(update));
            }
            "tool_call_update" => {
                events.extend(self.tools.update(update));
                let has_ended = events.iter().any(|it| matches!(it, Event::ToolEnded { .. }));
                if has_ended && self.dialect.steering() == Steering::SecondPrompt {
                    self.joining.extend(self.waiting.drain(..).map(|(id, _)| id));
                }
            }
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let total = update["cost"]["amount"].as_f64().filter(|&total| total > 0.0);
                events.extend(total.map(|total| Event::Cost((total - self.earlier_cost).max(0.0))));
            }
            _ => {}
        }
        events.extend(self.dialect.read_update(update));
        events
    }

    fn asked(&mut self, id: &Value, method: &str, params: &Value) -> Vec<Event> {
        match method {
            "session/request_permission" => {
                let (answer, mut events) = self.tools.decide(params, self.is_stopping);
                events.push(rpc::reply(id, answer));
                events
            }
            "craft/drainMidTurnQueue" => {
                let (ids, texts): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
                self.joining.extend(ids);
                vec![rpc::reply(id, json!({"messages": texts}))]
            }
            _ => vec![rpc::refuse(id)],
        }
    }

    fn prompt_ended(&mut self, message: Option<MessageId>, reply: &Value) -> Vec<Event> {
        let mut events = self.dialect.read_reply(reply);
        let reason = string(&reply["stopReason"]);
        if reason == "end_turn" && !self.is_stopping {
            events.extend(message.map(Event::Arrived));
            if self.requests.any_open(|request| matches!(request, Request::Prompt(_))) {
                return events;
            }
        }
        let said = mem::take(&mut self.said);
        let is_suspect = self.dialect.hides_failures() || self.tools.limit.is_unused();
        // CodeBuddy reports any error as a refusal.
        let cause = reply["_meta"]["codebuddy.ai/errorMessage"].as_str().unwrap_or_default();
        let failed = |kind| {
            let message = format!("the agent's turn ended with `{reason}`. {cause}");
            Event::Failed(classify_reply(cause, None).unwrap_or(kind), message.trim_end().into())
        };
        if !said.is_empty() {
            events.push(Event::Said(said.clone()));
        }
        events.push(match reason {
            "end_turn" if said.trim().is_empty() && is_suspect => {
                Event::Failed(FailureKind::NoResult, "the agent's turn ended with no answer".into())
            }
            "end_turn" => Event::Answered(said),
            "max_turn_requests" => failed(FailureKind::MaxTurns),
            "max_tokens" | "refusal" => failed(FailureKind::Model),
            _ => failed(FailureKind::WorkerError),
        });
        events
    }
}

fn refused(request: &Request, error: RpcError) -> Event {
    let status = u64::try_from(error.code).ok().filter(|&code| code > 0);
    let is_login = error.code == AUTHENTICATION_REQUIRED;
    let known = classify_reply(&error.message, status).or(is_login.then_some(FailureKind::Auth));
    let kind = known.unwrap_or(match request {
        Request::Initialize => FailureKind::Spawn,
        Request::Load => FailureKind::SessionLost,
        Request::Change => FailureKind::Model,
        Request::New | Request::Prompt(_) => FailureKind::WorkerError,
    });
    Event::Failed(kind, error.message)
}

impl Session for Acp {
    fn begin(&mut self) -> Vec<Event> {
        vec![self.requests.send(Request::Initialize, "initialize", initialize_params())]
    }

    fn read(&mut self, line: &Value) -> Vec<Event> {
        match self.requests.receive(line) {
            Some(Incoming::Reply { to, result: Err(error) }) => vec![refused(&to, error)],
            Some(Incoming::Reply { to, result: Ok(result) }) => match to {
                Request::Initialize => self.initialized(result),
                Request::New => {
                    self.id = string(&result["sessionId"]).into();
                    self.opened(result)
                }
                // CodeBuddy loads any id, as a session with nothing in it.
                Request::Load if !self.has_history => {
                    let message = "the agent loaded the session, and it was empty";
                    vec![Event::Failed(FailureKind::SessionLost, message.into())]
                }
                Request::Load => self.opened(result),
                Request::Change => self.change_or_prompt(),
                Request::Prompt(message) => self.prompt_ended(message, result),
            },
            Some(Incoming::Request { id, method, params }) => self.asked(id, method, params),
            Some(Incoming::Notification { method: "session/update", params })
                if self.is_in_turn && params["sessionId"] == self.id =>
            {
                self.updated(&params["update"])
            }
            Some(Incoming::Notification { params, .. }) => {
                let kind = string(&params["update"]["sessionUpdate"]);
                self.has_history |= kind.ends_with("_chunk") || kind == "tool_call";
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn read_stderr(&mut self, text: &str) -> Vec<Event> {
        self.dialect.read_stderr(text)
    }

    fn poll(&mut self) -> Vec<Event> {
        self.dialect.poll()
    }

    fn unsent_prompt(&mut self) -> Option<&mut String> {
        self.prompt.as_mut()
    }

    fn steer(&mut self, id: MessageId, text: &str) -> Option<Vec<Event>> {
        let steering = self.dialect.steering();
        if !self.is_in_turn || steering == Steering::None {
            return None;
        }
        self.waiting.push((id, text.into()));
        Some(vec![match steering {
            Steering::SecondPrompt => self.send_prompt(Some(id), text),
            _ => Event::Queued,
        }])
    }

    fn interrupt(&mut self) -> Vec<Event> {
        self.is_stopping = true;
        let cancel = rpc::notify("session/cancel", json!({"sessionId": self.id}));
        Vec::from_iter(self.is_in_turn.then_some(cancel))
    }

    /// A key could be split between two of these. Whole messages are logged instead.
    fn unlogged(&self) -> &'static [&'static str] {
        &[r#""agent_message_chunk""#, r#""agent_thought_chunk""#, r#""user_message_chunk""#]
    }
}
