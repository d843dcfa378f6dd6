//! The command line and the `stream-json` output that CodeBuddy and Claude Code have in common.
//! Exit codes say nothing here: only the events do.

use std::process::Command;

use serde_json::Value;

use super::{Event, Invocation, Reader, classify, classify_http};
use crate::{
    domain::{history::Usage, job::FailureKind, task::Effort},
    json::{items, string},
};

pub fn configure(command: &mut Command, invocation: &Invocation, lowest_effort: Effort) {
    let tools: &[&str] = if invocation.read_only {
        &["Read", "Glob", "Grep"]
    } else {
        &["Read", "Write", "Edit", "Glob", "Grep", "Bash"]
    };
    command
        .args(["-p", "--output-format", "stream-json", "--permission-mode", "dontAsk"])
        .args(["--tools", &tools.join(",")])
        // One argument each: with commas CodeBuddy denies every tool, yet reports success.
        .arg("--allowedTools")
        .args(tools)
        .args(["--strict-mcp-config", "--mcp-config", r#"{"mcpServers":{}}"#])
        // Otherwise hooks in the project's own settings run unasked.
        .args(["--setting-sources", "user"])
        .args(["--max-turns", &invocation.max_turns.to_string()])
        .env("DISABLE_AUTOUPDATER", "1")
        // Left by a host, it makes the CLI refuse to run nested.
        .env_remove("CLAUDECODE");
    // Repeated on resume, or the CLI may fall back to its default.
    if let Some(model) = invocation.model {
        command.args(["--model", model]);
    }
    if let Some(id) = &invocation.session.id {
        let option = if invocation.session.started { "--resume" } else { "--session-id" };
        command.args([option, id]);
    }
    if let Some(effort) = invocation.effort {
        command.args(["--effort", &effort.max(lowest_effort).to_string()]);
    }
}

/// The member of a result that counts this invocation's tokens. The other counts the session's.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenSource {
    Usage,
    ModelUsage,
}

pub struct StreamJson {
    token_source: TokenSource,
    /// What the session had used before this invocation.
    earlier: Usage,
    used: Usage,
    /// A message may come as several lines that each repeat its usage.
    last_message: Value,
}

impl StreamJson {
    pub fn new(invocation: &Invocation, token_source: TokenSource) -> Self {
        Self {
            token_source,
            earlier: invocation.session.usage,
            used: Usage::default(),
            last_message: Value::Null,
        }
    }

    fn assistant(&mut self, message: &Value) -> Vec<Event> {
        let calls = items(&message["content"]).filter(|block| block["type"] == "tool_use");
        let mut events: Vec<Event> = calls.map(tool_started).collect();
        if message["id"].is_null() || message["id"] != self.last_message {
            self.last_message = message["id"].clone();
            self.used += tokens(&message["usage"], "input_tokens", "output_tokens");
            events.push(Event::Usage(self.used));
        }
        events
    }

    fn result(&mut self, result: &Value) -> Vec<Event> {
        self.take_final_usage(result);
        let mut events: Vec<Event> = items(&result["permission_denials"])
            .map(|denial| Event::Denied(string(&denial["tool_name"]).into()))
            .collect();
        events.push(Event::Usage(self.used));
        events.push(self.ending(result));
        events
    }

    /// The result's figures replace those that were summed from the messages.
    fn take_final_usage(&mut self, result: &Value) {
        if self.token_source == TokenSource::Usage {
            let usage = &result["usage"];
            self.used = tokens(usage, "input_tokens", "output_tokens");
            self.used += tokens(usage, "cache_read_input_tokens", "");
            self.used += tokens(usage, "cache_creation_input_tokens", "");
        } else if let Some(models) = result["modelUsage"].as_object()
            && !models.is_empty()
        {
            self.used = Usage::default();
            for model in models.values() {
                self.used += tokens(model, "inputTokens", "outputTokens");
            }
        }
        // A total of zero means that the CLI does not know the price.
        let total = result["total_cost_usd"].as_f64().filter(|&total| total > 0.0);
        let earlier = self.earlier.cost_usd.unwrap_or(0.0);
        self.used.cost_usd = total.map(|total| (total - earlier).max(0.0));
    }

    fn ending(&self, result: &Value) -> Event {
        let answer = string(&result["result"]);
        let failed = result["is_error"] == true || string(&result["subtype"]).starts_with("error");
        if failed {
            let errors: Vec<&str> = items(&result["errors"]).filter_map(Value::as_str).collect();
            let message = if errors.is_empty() { answer.to_owned() } else { errors.join("; ") };
            Event::Failed(failure_kind(result, &message), message)
        } else if answer.starts_with("Authentication required") && self.used.output_tokens == 0 {
            Event::Failed(FailureKind::Auth, answer.to_owned())
        } else {
            Event::Answered(answer.to_owned())
        }
    }
}

impl Reader for StreamJson {
    fn read(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Vec::new() };
        match string(&event["type"]) {
            "system" if event["subtype"] == "init" => session_started(&event),
            // Claude Code would go on retrying a bad key for minutes.
            "system" if event["subtype"] == "api_retry" && event["error_status"] == 401 => {
                vec![Event::Fatal(FailureKind::Auth, format!("401 {}", string(&event["error"])))]
            }
            "assistant" => self.assistant(&event["message"]),
            "user" => items(&event["message"]["content"])
                .filter(|block| block["type"] == "tool_result")
                .map(tool_ended)
                .collect(),
            "result" => self.result(&event),
            "error" => {
                let message = match &event["error"] {
                    Value::String(message) => message.clone(),
                    other => other.to_string(),
                };
                vec![Event::Failed(failure_kind(&event, &message), message)]
            }
            _ => Vec::new(),
        }
    }
}

fn session_started(init: &Value) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(id) = init["session_id"].as_str() {
        events.push(Event::Session(id.into()));
    }
    if let Some(model) = init["model"].as_str() {
        events.push(Event::Model(model.into()));
    }
    events
}

fn failure_kind(event: &Value, message: &str) -> FailureKind {
    let info = &event["errors_info"][0];
    let by_category = match string(&info["category"]) {
        category if category.contains("auth") => Some(FailureKind::Auth),
        "quota" => Some(FailureKind::Quota),
        "model_service" => Some(FailureKind::Model),
        _ if event["subtype"] == "error_max_turns" => Some(FailureKind::MaxTurns),
        _ => None,
    };
    let status = info["status"].as_u64().or(event["api_error_status"].as_u64());
    by_category
        .or_else(|| classify(message))
        .or_else(|| classify_http(status?))
        .unwrap_or(FailureKind::WorkerError)
}

fn tool_started(block: &Value) -> Event {
    let input = &block["input"];
    let summary =
        ["command", "file_path", "pattern", "path"].iter().find_map(|key| input[key].as_str());
    let writes = match input["file_path"].as_str() {
        Some(path) if block["name"] != "Read" => vec![path.into()],
        _ => Vec::new(),
    };
    Event::ToolStarted {
        id: string(&block["id"]).into(),
        tool: string(&block["name"]).into(),
        summary: summary.unwrap_or_default().into(),
        writes,
    }
}

fn tool_ended(block: &Value) -> Event {
    let is_error = block["is_error"] == true;
    let text = block["content"].as_str().unwrap_or_else(|| string(&block["content"][0]["text"]));
    // A command that fails is not marked as an error.
    let exit_code = block["_meta"]["rawResponse"]["exitCode"].as_i64().unwrap_or(0);
    Event::ToolEnded {
        id: string(&block["tool_use_id"]).into(),
        ok: !is_error && exit_code == 0,
        denied: is_error && text.contains("Permission to use") && text.contains("has been denied"),
    }
}

fn tokens(usage: &Value, input: &str, output: &str) -> Usage {
    let count = |key: &str| usage[key].as_u64().unwrap_or(0);
    Usage { input_tokens: count(input), output_tokens: count(output), cost_usd: None }
}
