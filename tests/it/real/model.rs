//! A scripted model that speaks the wire protocol of each agent CLI.

use crate::support::{
    http::{Mock, Reply},
    *,
};

#[derive(Clone)]
pub enum Step {
    Say(String),
    /// A tool, as `name` or `namespace/name`, and its input.
    Tool(String, Value),
    Fail(u16),
    Reply(Reply),
    Silence,
}

pub fn say(text: &str) -> Step {
    Step::Say(text.into())
}

pub fn bash(command: &str) -> Step {
    Step::Tool("Bash".into(), json!({"command": command, "description": "run"}))
}

pub fn write(path: &str, content: &str) -> Step {
    Step::Tool("Write".into(), json!({"file_path": path, "content": content}))
}

pub trait Script: Send + 'static {
    fn next(&mut self, request: &Value) -> Step;
}

/// One step for each request; the last repeats.
impl Script for Vec<Step> {
    fn next(&mut self, _: &Value) -> Step {
        if self.len() > 1 { self.remove(0) } else { self[0].clone() }
    }
}

impl<F: FnMut(&Value) -> Step + Send + 'static> Script for F {
    fn next(&mut self, request: &Value) -> Step {
        self(request)
    }
}

/// Every answer uses 100 tokens in and 10 out.
pub fn start(mut script: impl Script) -> Mock {
    let mut count = 0;
    Mock::start(move |request| {
        let wire = match request.path.split('?').next().unwrap() {
            "/v1/chat/completions" if request.method == "POST" => chat,
            "/v1/responses" if request.method == "POST" => responses,
            "/v1/messages" if request.method == "POST" => messages,
            path if path.ends_with(":streamGenerateContent") => gemini,
            _ if request.headers.contains_key("upgrade") => return Reply::json(403, json!({})),
            _ => return Reply::json(404, json!({})),
        };
        count += 1;
        // opencode asks for a title on the side.
        let is_for_title = request.body["tools"].is_null()
            && request.body["messages"][0].to_string().contains("title generator");
        match if is_for_title { say("A title") } else { script.next(&request.body) } {
            Step::Reply(reply) => reply,
            Step::Fail(status) => {
                Reply::json(status, json!({"error": {"message": "scripted failure"}}))
            }
            Step::Silence => Reply::Silence,
            step => Reply::events(wire(&step, &format!("n{count}"))),
        }
    })
}

fn chat(step: &Step, id: &str) -> String {
    let (delta, finish) = match step {
        Step::Tool(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            (
                json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
        Step::Say(text) => (json!({"content": text}), "stop"),
        _ => unreachable!(),
    };
    let chunk = |choice: Value| json!({"id": id, "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]});
    let opening = chunk(json!({"index": 0, "delta": merged(json!({"role": "assistant"}), delta)}));
    let mut closing = chunk(json!({"index": 0, "delta": {}, "finish_reason": finish}));
    closing["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    format!("data: {opening}\n\ndata: {closing}\n\ndata: [DONE]\n\n")
}

fn gemini(step: &Step, _: &str) -> String {
    let part = match step {
        Step::Tool(name, input) => json!({"functionCall": {"name": name, "args": input}}),
        Step::Say(text) => json!({"text": text}),
        _ => unreachable!(),
    };
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110});
    format!("data: {}\n\n", json!({"candidates": [candidate], "usageMetadata": usage}))
}

fn named_events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"])))
        .collect()
}

fn responses(step: &Step, id: &str) -> String {
    let item = match step {
        Step::Tool(name, input) => {
            let (namespace, name) = name
                .split_once('/')
                .map_or((None, name.as_str()), |(space, name)| (Some(space), name));
            json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string()})
        }
        Step::Say(text) => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        _ => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    named_events(&[
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ])
}

fn messages(step: &Step, id: &str) -> String {
    let (block, delta, stop) = match step {
        Step::Tool(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Step::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        _ => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let opening = json!({"input_tokens": 100, "output_tokens": 1});
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": [], "usage": opening});
    named_events(&[
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
}
