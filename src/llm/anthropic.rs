//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    Answer, AskError, Ending, Prompt,
    api::{Api, Extra, Request},
    citation,
    reply::Reply,
};
use crate::{
    domain::{plan::Call, task::Effort},
    json::{count, items, string},
};

const MOST_PAUSES: usize = 8;
/// The API has no default.
const MAX_TOKENS: u32 = 32_000;

#[derive(Default)]
pub struct Message {
    /// Whole, since a paused turn has to be sent back as it came.
    blocks: Vec<Value>,
    /// The JSON of a tool's input, so far.
    input: String,
    usage: serde_json::Map<String, Value>,
    is_paused: bool,
}

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut turns = Vec::new();
    let mut answer = Answer::default();
    loop {
        let reply = api.send(|api| request(api, prompt, &turns), read)?;
        answer.extend(reply.answer);
        // A long search pauses the turn, which goes on when it is sent back.
        if !reply.state.is_paused || turns.len() == MOST_PAUSES {
            return Ok(answer);
        }
        turns.push(json!({"role": "assistant", "content": reply.state.blocks}));
    }
}

pub fn cache_marker() -> (&'static str, Value) {
    ("cache_control", json!({"type": "ephemeral"}))
}

fn request(api: &Api, prompt: &Prompt, turns: &[Value]) -> Request {
    let model = api.model;
    let content = prompt.content("text", api.takes(Extra::CacheMarkers).then(cache_marker));
    let mut messages = vec![json!({"role": "user", "content": content})];
    messages.extend_from_slice(turns);
    let mut body = json!({
        "model": model.id,
        "max_tokens": model.info.max_output.unwrap_or(MAX_TOKENS),
        "system": prompt.system,
        "messages": messages,
        "stream": api.takes(Extra::Stream),
    });
    if prompt.search {
        body["tools"] =
            json!([{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}]);
    }
    if let Some(effort) = model.effort(prompt, Effort::Max) {
        body["output_config"] = json!({"effort": effort});
    }
    Request { path: "/v1/messages".into(), body: Some(body) }
}

pub fn read(reply: &mut Reply<Message>, event: &Value) {
    match string(&event["type"]) {
        "message_start" => read(reply, &event["message"]),
        "content_block_start" => add_block(reply, &event["content_block"]),
        "content_block_delta" => extend_block(reply, &event["delta"]),
        "content_block_stop" => {
            let input = serde_json::from_str(&std::mem::take(&mut reply.state.input));
            if let (Ok(input), Some(block)) = (input, reply.state.blocks.last_mut()) {
                block["input"] = input;
            }
        }
        "message_delta" => read_end(reply, &event["delta"], &event["usage"]),
        _ => {
            items(&event["content"]).for_each(|block| add_block(reply, block));
            read_end(reply, event, &event["usage"]);
        }
    }
}

fn add_block(reply: &mut Reply<Message>, block: &Value) {
    if block["type"] == "text" {
        reply.answer.text.push_str(string(&block["text"]));
        let citations = items(&block["citations"]).filter_map(|source| citation(source, "url"));
        reply.answer.citations.extend(citations);
    }
    if block.is_object() {
        reply.state.blocks.push(block.clone());
    }
}

/// Blocks come one after another, so a delta is always the last one's.
fn extend_block(reply: &mut Reply<Message>, delta: &Value) {
    reply.answer.text.push_str(string(&delta["text"]));
    reply.answer.citations.extend(citation(&delta["citation"], "url"));
    reply.add_thought(&delta["thinking"]);
    reply.state.input.push_str(string(&delta["partial_json"]));
    let Some(block) = reply.state.blocks.last_mut() else { return };
    for field in ["text", "thinking", "signature"] {
        match (delta[field].as_str(), block.get_mut(field)) {
            (Some(more), Some(Value::String(text))) => text.push_str(more),
            (Some(more), _) => block[field] = more.into(),
            (None, _) => {}
        }
    }
    if let Some(source) = delta.get("citation") {
        block["citations"] = items(&block["citations"]).chain([source]).cloned().collect();
    }
}

/// Counts are totals, and a later event leaves out or zeroes those that have not changed.
fn read_end(reply: &mut Reply<Message>, message: &Value, usage: &Value) {
    let given = usage
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null() && **value != 0);
    reply.state.usage.extend(given.map(|(name, value)| (name.clone(), value.clone())));
    reply.call = call(&reply.state.usage.clone().into());
    let Some(reason) = message["stop_reason"].as_str() else { return };
    reply.state.is_paused = reason == "pause_turn";
    reply.end(match reason {
        "max_tokens" | "model_context_window_exceeded" | "pause_turn" => {
            Ending::CutOff(reason.into())
        }
        "refusal" => Ending::Refused(reason.into()),
        _ => Ending::Complete,
    });
}

fn call(usage: &Value) -> Call {
    let cached_tokens = count(&usage["cache_read_input_tokens"]);
    let cache_write_tokens = count(&usage["cache_creation_input_tokens"]);
    Call {
        input_tokens: count(&usage["input_tokens"])
            .saturating_add(cached_tokens)
            .saturating_add(cache_write_tokens),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens,
        cache_write_tokens,
        reasoning_tokens: count(&usage["output_tokens_details"]["thinking_tokens"]),
        ..Call::default()
    }
}
