//! `codex app-server`: JSON-RPC, through which a turn can be steered and followed.

use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::exec::{tool_ended, tool_started};
use crate::{
    domain::{
        budget::Tokens,
        job::FailureKind,
        limit::{Limit, LimitKind},
        steering::MessageId,
    },
    json::{count, items, names, string},
    worker::{
        Event, Invocation, Session,
        failure::classify_reply,
        rpc::{self, Incoming, Requests, RpcError},
        session::CallLimit,
        variable,
    },
};

/// Each item also comes whole, and a key could be split between two of these.
const PIECES: &[&str] = &[
    "item/agentMessage/delta",
    "item/plan/delta",
    "item/reasoning/textDelta",
    "item/reasoning/summaryTextDelta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "turn/diff/updated",
];

pub fn open(command: &mut Command, invocation: &Invocation) -> AppServer {
    command.arg("app-server");
    super::add_overrides(command, invocation);
    // Only `exec` reads this variable. The server has to be signed in with it, for this run alone.
    let api_key = variable("CODEX_API_KEY");
    if api_key.is_some() {
        command.args(["-c", "cli_auth_credentials_store=\"ephemeral\""]);
    }
    // With no `cwd`: it uses its own, and given one it marks the project as trusted.
    let mut thread = json!({"approvalPolicy": "never", "sandbox": super::access(invocation)});
    if let Some(model) = invocation.model {
        thread["model"] = model.into();
    }
    if let Some(id) = invocation.session_to_resume() {
        thread["threadId"] = id.into();
        thread["excludeTurns"] = true.into();
    }
    AppServer {
        requests: Requests::new(),
        prompt: Some(invocation.prompt.into()),
        dir: invocation.project.dir().to_string_lossy().into(),
        api_key,
        thread_options: thread,
        thread: Value::Null,
        turn: Value::Null,
        limit: CallLimit::new(invocation),
        earlier_input: invocation.session.usage.input_tokens,
        used_before: None,
        resets_at: None,
        answer: String::new(),
    }
}

/// In the order in which they are sent.
#[derive(PartialEq)]
enum Request {
    Initialize,
    Config,
    Hooks,
    Login,
    Thread,
    Turn,
    Steer,
    Interrupt,
}

pub struct AppServer {
    requests: Requests<Request>,
    /// Until it is sent.
    prompt: Option<String>,
    dir: String,
    api_key: Option<String>,
    thread_options: Value,
    /// The ids, which are null until they are known.
    thread: Value,
    turn: Value,
    limit: CallLimit,
    /// What the thread had used before this turn: by our record, and by its own count.
    earlier_input: u64,
    used_before: Option<Tokens>,
    /// When the last of its spent quotas is renewed.
    resets_at: Option<Timestamp>,
    answer: String,
}

impl AppServer {
    fn replied(&mut self, to: Request, result: &Value) -> Vec<Event> {
        match to {
            Request::Initialize => vec![
                rpc::notify("initialized", json!({})),
                // It always fails, and the error shows whether this version has the method.
                self.requests.send(Request::Steer, "turn/steer", json!({})),
                self.requests.send(Request::Config, "config/read", json!({"cwd": self.dir})),
            ],
            Request::Config => {
                // It starts the user's servers, ours included, and a trusted project's.
                for name in names(&result["config"]["mcp_servers"]) {
                    self.thread_options["config"]["mcp_servers"][name]["enabled"] = false.into();
                }
                vec![self.requests.send(Request::Hooks, "hooks/list", json!({"cwds": [self.dir]}))]
            }
            Request::Hooks => {
                for hook in
                    items(&result["data"][0]["hooks"]).filter(|it| it["source"] == "project")
                {
                    let states = &mut self.thread_options["config"]["hooks"]["state"];
                    states[string(&hook["key"])]["enabled"] = false.into();
                }
                let Some(key) = self.api_key.take() else { return vec![self.open_thread()] };
                let login = json!({"type": "apiKey", "apiKey": key});
                vec![self.requests.send(Request::Login, "account/login/start", login)]
            }
            Request::Login => vec![self.open_thread()],
            Request::Thread => {
                self.thread = result["thread"]["id"].clone();
                let prompt = self.prompt.take().unwrap_or_default();
                let turn = json!({"threadId": self.thread, "input": input(&prompt)});
                let start = self.requests.send(Request::Turn, "turn/start", turn);
                let model = result["model"].as_str().map(|model| Event::Model(model.into()));
                model.into_iter().chain([start]).collect()
            }
            // Before its first turn, a thread cannot be resumed.
            Request::Turn => {
                self.turn = result["turn"]["id"].clone();
                vec![Event::Session(string(&self.thread).into())]
            }
            Request::Steer | Request::Interrupt => Vec::new(),
        }
    }

    fn open_thread(&mut self) -> Event {
        let is_new = self.thread_options["threadId"].is_null();
        let method = if is_new { "thread/start" } else { "thread/resume" };
        self.requests.send(Request::Thread, method, self.thread_options.take())
    }

    fn notified(&mut self, method: &str, params: &Value) -> Vec<Event> {
        if params.get("threadId").is_some_and(|thread| *thread != self.thread) {
            return Vec::new();
        }
        let item = &params["item"];
        match (method, string(&item["type"])) {
            ("turn/started", _) => self.turn = params["turn"]["id"].clone(),
            ("item/started", "commandExecution" | "fileChange") => {
                return [tool_started(item)].into_iter().chain(self.limit.count()).collect();
            }
            ("item/completed", "commandExecution" | "fileChange") => return vec![tool_ended(item)],
            ("item/completed", "userMessage") => {
                return Vec::from_iter(string(&item["clientId"]).parse().map(Event::Arrived));
            }
            ("item/completed", "agentMessage") => self.answer = string(&item["text"]).into(),
            ("thread/tokenUsage/updated", _) => return self.count(params),
            ("account/rateLimits/updated", _) => self.resets_at = reset_of(&params["rateLimits"]),
            // Any other error may pass too: after a 403 on its WebSocket, it falls back to HTTP.
            ("error", _)
                if params["willRetry"] == true && status_of(&params["error"]) == Some(429) =>
            {
                return vec![Event::Limited(Limit { kind: LimitKind::RateLimit, until: None })];
            }
            ("turn/completed", _) => return self.ending(&params["turn"]),
            _ => {}
        }
        Vec::new()
    }

    fn count(&mut self, update: &Value) -> Vec<Event> {
        let tokens = |name: &str| {
            let usage = &update["tokenUsage"][name];
            Tokens {
                input: count(&usage["inputTokens"]),
                cached: count(&usage["cachedInputTokens"]),
                output: count(&usage["outputTokens"]),
            }
        };
        // A resumed thread begins by repeating its last count.
        let is_old = self.used_before.is_none() && tokens("total").input <= self.earlier_input;
        if is_old || self.turn.is_null() || update["turnId"] != self.turn {
            self.used_before = Some(tokens("total"));
            return Vec::new();
        }
        let before = *self.used_before.get_or_insert(tokens("total") - tokens("last"));
        vec![Event::Tokens(tokens("total") - before)]
    }

    fn ending(&mut self, turn: &Value) -> Vec<Event> {
        self.turn = Value::Null;
        if turn["status"] == "completed" {
            return vec![Event::Answered(std::mem::take(&mut self.answer))];
        }
        let error = &turn["error"];
        let message = error["message"].as_str().unwrap_or("the turn was interrupted");
        if error["codexErrorInfo"] == "usageLimitExceeded" {
            return vec![
                Event::Limited(Limit { kind: LimitKind::Quota, until: self.resets_at }),
                Event::Failed(FailureKind::Quota, message.into()),
            ];
        }
        let kind = classify_reply(message, status_of(error)).unwrap_or(FailureKind::Model);
        vec![Event::Failed(kind, message.into())]
    }
}

fn is_too_old(error: &RpcError) -> bool {
    error.code == rpc::NO_SUCH_METHOD || error.message.contains("unknown variant")
}

fn refused(request: Request, error: RpcError) -> Option<Event> {
    let kind = match request {
        Request::Steer if is_too_old(&error) => return Some(Event::Unsteerable),
        // The turn has just ended, so the message goes with the next.
        Request::Steer | Request::Interrupt => return None,
        _ if is_too_old(&error) => FailureKind::Spawn,
        Request::Login => FailureKind::Auth,
        _ => classify_reply(&error.message, None).unwrap_or(FailureKind::WorkerError),
    };
    Some(Event::Failed(kind, error.message))
}

fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

fn status_of(error: &Value) -> Option<u64> {
    error["codexErrorInfo"].as_object()?.values().next()?["httpStatusCode"].as_u64()
}

fn reset_of(limits: &Value) -> Option<Timestamp> {
    let windows = [&limits["primary"], &limits["secondary"]];
    let spent = windows.into_iter().filter(|it| it["usedPercent"].as_f64() >= Some(100.0));
    Timestamp::from_second(spent.filter_map(|window| window["resetsAt"].as_i64()).max()?).ok()
}

impl Session for AppServer {
    fn begin(&mut self) -> Vec<Event> {
        let client = json!({"name": "workbuddy_mcp", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"clientInfo": client, "capabilities": {"optOutNotificationMethods": PIECES}});
        vec![self.requests.send(Request::Initialize, "initialize", params)]
    }

    fn read(&mut self, line: &Value) -> Vec<Event> {
        match self.requests.receive(line) {
            Some(Incoming::Reply { to, result: Ok(result) }) => self.replied(to, result),
            // A version that cannot list hooks goes on without.
            Some(Incoming::Reply { to: Request::Hooks, result: Err(error) })
                if is_too_old(&error) =>
            {
                self.replied(Request::Hooks, &Value::Null)
            }
            Some(Incoming::Reply { to, result: Err(error) }) => Vec::from_iter(refused(to, error)),
            Some(Incoming::Notification { method, params }) => self.notified(method, params),
            Some(Incoming::Request { id, .. }) => vec![rpc::refuse(id)],
            None => Vec::new(),
        }
    }

    fn unsent_prompt(&mut self) -> Option<&mut String> {
        self.prompt.as_mut()
    }

    fn steer(&mut self, id: MessageId, text: &str) -> Option<Vec<Event>> {
        if self.turn.is_null() {
            return None;
        }
        let params = json!({
            "threadId": self.thread,
            "expectedTurnId": self.turn,
            "input": input(text),
            "clientUserMessageId": id.to_string(),
        });
        Some(vec![self.requests.send(Request::Steer, "turn/steer", params)])
    }

    fn interrupt(&mut self) -> Vec<Event> {
        if self.turn.is_null() {
            return Vec::new();
        }
        let params = json!({"threadId": self.thread, "turnId": self.turn});
        vec![self.requests.send(Request::Interrupt, "turn/interrupt", params)]
    }

    /// The user's configuration and hooks, with any keys in them, and the error that we provoke.
    fn unlogged(&self) -> &'static [&'static str] {
        &[r#""result":{"config":"#, r#""result":{"data":"#, "missing field `threadId`"]
    }
}
