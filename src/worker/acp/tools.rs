//! An agent's tool calls, which it describes bit by bit, and the permissions that it asks for.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    json::{items, string},
    worker::{Event, Invocation, session::CallLimit},
};

/// An agent that never ends its calls must not make us grow.
const MOST_OPEN: usize = 256;

pub struct Tools {
    open: HashMap<String, Call>,
    pub limit: CallLimit,
    read_only: bool,
}

#[derive(Default)]
struct Call {
    kind: String,
    title: String,
    /// Its command or its file.
    subject: Option<String>,
    paths: Vec<String>,
    is_announced: bool,
    is_denied: bool,
}

impl Call {
    fn learn(&mut self, update: &Value) {
        for (known, name) in [(&mut self.kind, "kind"), (&mut self.title, "title")] {
            if let Some(text) = update[name].as_str() {
                *known = text.into();
            }
        }
        let names = ["command", "file_path", "filePath", "pattern", "path"];
        if let Some(subject) = names.iter().find_map(|name| update["rawInput"][name].as_str()) {
            self.subject = Some(subject.into());
        }
        if items(&update["locations"]).next().is_some() {
            self.paths = items(&update["locations"]).map(|it| string(&it["path"]).into()).collect();
        }
    }

    /// With the names that the other workers use.
    fn announcement(&self, id: &str) -> Event {
        let (tool, is_writing) = match self.kind.as_str() {
            "execute" => ("Bash", false),
            "edit" => ("Edit", true),
            "delete" => ("Delete", true),
            "move" => ("Move", true),
            "read" => ("Read", false),
            "search" => ("Search", false),
            "fetch" => ("Fetch", false),
            _ => ("Tool", false),
        };
        let writes = if is_writing { self.paths.clone() } else { Vec::new() };
        let summary = self.subject.as_ref().or(writes.first()).unwrap_or(&self.title).clone();
        Event::ToolStarted { id: id.into(), tool: tool.into(), summary, writes }
    }
}

impl Tools {
    pub fn new(invocation: &Invocation) -> Self {
        Self {
            open: HashMap::new(),
            limit: CallLimit::new(invocation),
            read_only: invocation.read_only,
        }
    }

    pub fn update(&mut self, update: &Value) -> Vec<Event> {
        let (id, status) = (string(&update["toolCallId"]), string(&update["status"]));
        // It may go on updating a call that has ended.
        if update["sessionUpdate"] == "tool_call_update" && !self.open.contains_key(id) {
            return Vec::new();
        }
        let has_ended = matches!(status, "completed" | "failed");
        let mut events = self.learn(update, has_ended || status == "in_progress");
        if has_ended && let Some(call) = self.open.remove(id) {
            // Some call a command that failed completed.
            let exit_code = update["rawOutput"]["metadata"]["exit"].as_i64().unwrap_or(0);
            let ok = status == "completed" && exit_code == 0 && !call.is_denied;
            events.push(Event::ToolEnded { id: id.into(), ok, denied: call.is_denied });
        }
        events
    }

    /// A call is announced once it runs, or once we know what it is about.
    fn learn(&mut self, update: &Value, is_due: bool) -> Vec<Event> {
        if self.open.len() > MOST_OPEN {
            self.open.clear();
        }
        let id = string(&update["toolCallId"]);
        let call = self.open.entry(id.into()).or_default();
        call.learn(update);
        if call.is_announced || !(is_due || call.subject.is_some()) {
            return Vec::new();
        }
        call.is_announced = true;
        [call.announcement(id)].into_iter().chain(self.limit.count()).collect()
    }

    /// Returns the answer to a request for permission, and what the request has shown.
    pub fn decide(&mut self, request: &Value, is_stopping: bool) -> (Value, Vec<Event>) {
        let asked = &request["toolCall"];
        let events = self.learn(asked, asked["kind"].is_string());
        let cancelled = json!({"outcome": {"outcome": "cancelled"}});
        if is_stopping || events.iter().any(|event| matches!(event, Event::Fatal(..))) {
            return (cancelled, events);
        }
        let call = self.open.entry(string(&asked["toolCallId"]).into()).or_default();
        let only_reads = matches!(call.kind.as_str(), "read" | "search" | "think");
        // Never "always", which the agent would save in the user's settings.
        let wanted = if self.read_only && !only_reads { "reject_once" } else { "allow_once" };
        let option = items(&request["options"]).find(|option| option["kind"] == wanted);
        call.is_denied = wanted != "allow_once" || option.is_none();
        let selected =
            |it: &Value| json!({"outcome": {"outcome": "selected", "optionId": it["optionId"]}});
        (option.map_or(cancelled, selected), events)
    }
}
