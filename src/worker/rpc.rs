//! JSON-RPC, a message to a line, as Codex's app-server and ACP agents speak it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Event;
use crate::json::{self, string};

pub const NO_SUCH_METHOD: i64 = -32601;

/// Our requests that have had no reply, each with a note `T` of what it was for.
pub struct Requests<T> {
    open: HashMap<u64, T>,
    count: u64,
}

pub enum Incoming<'a, T> {
    Reply { to: T, result: Result<&'a Value, RpcError> },
    Request { id: &'a Value, method: &'a str, params: &'a Value },
    Notification { method: &'a str, params: &'a Value },
}

pub struct RpcError {
    pub code: i64,
    pub message: String,
}

impl<T> Requests<T> {
    pub fn new() -> Self {
        Self { open: HashMap::new(), count: 0 }
    }

    pub fn send(&mut self, note: T, method: &str, params: Value) -> Event {
        Event::Send(self.line(note, method, params))
    }

    pub fn line(&mut self, note: T, method: &str, params: Value) -> String {
        self.count += 1;
        self.open.insert(self.count, note);
        let request =
            json!({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params});
        json::line(&request)
    }

    pub fn any_open(&self, is_wanted: impl Fn(&T) -> bool) -> bool {
        self.open.values().any(is_wanted)
    }

    pub fn receive<'a>(&mut self, line: &'a Value) -> Option<Incoming<'a, T>> {
        let (id, params) = (&line["id"], &line["params"]);
        Some(match line["method"].as_str() {
            Some(method) if id.is_null() => Incoming::Notification { method, params },
            Some(method) => Incoming::Request { id, method, params },
            None => Incoming::Reply { to: self.open.remove(&id.as_u64()?)?, result: result(line) },
        })
    }
}

fn result(reply: &Value) -> Result<&Value, RpcError> {
    let error = &reply["error"];
    if error.is_null() {
        return Ok(&reply["result"]);
    }
    // With details, the message is only "Internal error".
    let details = error["data"]["details"].as_str().or(error["data"].as_str());
    Err(RpcError {
        code: error["code"].as_i64().unwrap_or(0),
        message: details.unwrap_or(string(&error["message"])).into(),
    })
}

pub fn notify(method: &str, params: Value) -> Event {
    Event::line(&json!({"jsonrpc": "2.0", "method": method, "params": params}))
}

pub fn reply(id: &Value, result: Value) -> Event {
    Event::line(&json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

pub fn refuse(id: &Value) -> Event {
    let error = json!({"code": NO_SUCH_METHOD, "message": "This client does not offer that."});
    Event::line(&json!({"jsonrpc": "2.0", "id": id, "error": error}))
}
