//! Reads the `stream-json` output of CodeBuddy and Claude Code.

use serde_json::{Value, json};

use crate::{
    domain::{budget::Tokens, job::FailureKind},
    json::{count, items, string},
    worker::{Event, Invocation, failure::classify_reply},
};

/// The member of a result that counts its own tokens. The other counts the whole session's.
#[derive(Clone, Copy, PartialEq)]
pub enum TokenSource {
    /// Claude Code, whose `input_tokens` leave out those from the cache.
    Usage,
    ModelUsage,
}

pub struct Output {
    token_source: TokenSource,
    /// What the session had cost before this run.
    earlier_cost: f64,
    cost: f64,
    /// Of the model calls before the present one.
    used: Tokens,
    /// A call may come as several lines that each repeat or raise its usage.
    call: Tokens,
    call_id: Value,
    used_before_turn: Tokens,
}

impl Output {
    pub fn new(invocation: &Invocation, token_source: TokenSource) -> Self {
        Self {
            token_source,
            earlier_cost: invocation.session.usage.cost_usd.unwrap_or(0.0),
            cost: 0.0,
            used: Tokens::default(),
            call: Tokens::default(),
            call_id: Value::Null,
            used_before_turn: Tokens::default(),
        }
    }

    /// A result's last event is `Answered` or `Failed`.
    pub fn read(&mut self, line: &Value) -> Vec<Event> {
        let streamed = &line["event"];
        match string(&line["type"]) {
            "system" if line["subtype"] == "init" => session_started(line),
            "assistant" => {
                let message = &line["message"];
                let calls = items(&message["content"]).filter(|block| block["type"] == "tool_use");
                calls.map(tool_started).chain([self.count_message(message)]).collect()
            }
            "stream_event" if streamed["type"] == "message_start" => {
                vec![self.count_message(&streamed["message"])]
            }
            // Only this has the true count of Claude Code's output.
            "stream_event" if streamed["type"] == "message_delta" => {
                vec![self.count(&streamed["usage"])]
            }
            "user" => items(&line["message"]["content"])
                .filter(|block| block["type"] == "tool_result")
                .map(tool_ended)
                .collect(),
            "result" => self.result(line),
            // Nobody is there to answer, and the worker would wait.
            "control_request" => {
                let (id, error) = (&line["request_id"], "Nobody can answer this.");
                let response = json!({"subtype": "error", "request_id": id, "error": error});
                vec![Event::line(&json!({"type": "control_response", "response": response}))]
            }
            "error" => {
                let message = match &line["error"] {
                    Value::String(message) => message.clone(),
                    other => other.to_string(),
                };
                vec![Event::Failed(failure_kind(line, &message), message)]
            }
            _ => Vec::new(),
        }
    }

    fn count_message(&mut self, message: &Value) -> Event {
        if message["id"].is_null() || message["id"] != self.call_id {
            self.end_call();
            self.call_id = message["id"].clone();
        }
        self.count(&message["usage"])
    }

    fn count(&mut self, usage: &Value) -> Event {
        self.call = self.call.at_least(self.tokens_of(usage));
        Event::Tokens(self.used + self.call)
    }

    fn end_call(&mut self) {
        self.used = self.used + std::mem::take(&mut self.call);
    }

    fn tokens_of(&self, usage: &Value) -> Tokens {
        let cached = count(&usage["cache_read_input_tokens"]);
        let mut input = count(&usage["input_tokens"]);
        if self.token_source == TokenSource::Usage {
            let written = count(&usage["cache_creation_input_tokens"]);
            input = input.saturating_add(cached).saturating_add(written);
        }
        Tokens { input, cached, output: count(&usage["output_tokens"]) }
    }

    fn result(&mut self, result: &Value) -> Vec<Event> {
        // Its figures also have the calls that made no message, but after a steer they lack others.
        self.end_call();
        self.used = self.used.at_least(self.used_before_turn + self.tokens_of_turn(result));
        self.used_before_turn = self.used;

        let mut events: Vec<Event> = items(&result["permission_denials"])
            .map(|denial| Event::Denied(string(&denial["tool_name"]).into()))
            .collect();
        events.push(Event::Tokens(self.used));
        events.extend(self.cost_of_run(result).map(Event::Cost));
        events.push(self.ending(result));
        events
    }

    /// `None` if the CLI does not know the price, or if its total lacks a run that was killed.
    fn cost_of_run(&mut self, result: &Value) -> Option<f64> {
        match result["model_usage_since_last_result"].as_object() {
            Some(models) => {
                self.cost += models.values().filter_map(|it| it["costUSD"].as_f64()).sum::<f64>()
            }
            None => self.cost = result["total_cost_usd"].as_f64()? - self.earlier_cost,
        }
        // JSON has no infinity, so such a sum could not even cross a runner's link.
        (self.cost > 0.0 && self.cost.is_finite()).then_some(self.cost)
    }

    fn tokens_of_turn(&self, result: &Value) -> Tokens {
        if self.token_source == TokenSource::Usage {
            return self.tokens_of(&result["usage"]);
        }
        let models = result["modelUsage"].as_object().into_iter().flat_map(|all| all.values());
        models.fold(Tokens::default(), |sum, model| {
            let cached = count(&model["cacheReadInputTokens"]);
            let input = count(&model["inputTokens"]).saturating_add(cached);
            sum + Tokens { input, cached, output: count(&model["outputTokens"]) }
        })
    }

    fn ending(&self, result: &Value) -> Event {
        let answer = string(&result["result"]);
        let failed = result["is_error"] == true || string(&result["subtype"]).starts_with("error");
        if failed {
            let errors: Vec<&str> = items(&result["errors"]).filter_map(Value::as_str).collect();
            let message = if errors.is_empty() { answer.to_owned() } else { errors.join("; ") };
            Event::Failed(failure_kind(result, &message), message)
        } else if answer.starts_with("Authentication required") && self.used.output == 0 {
            Event::Failed(FailureKind::Auth, answer.to_owned())
        } else if string(&result["terminal_reason"]).starts_with("aborted") {
            // CodeBuddy calls an interrupted turn a success.
            Event::Failed(FailureKind::WorkerError, "the worker's turn was interrupted".into())
        } else {
            Event::Answered(answer.to_owned())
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
        _ if event["subtype"] == "error_max_budget_usd" => Some(FailureKind::Budget),
        _ => None,
    };
    let status = info["status"].as_u64().or(event["api_error_status"].as_u64());
    by_category.or_else(|| classify_reply(message, status)).unwrap_or(FailureKind::WorkerError)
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
