//! The events in which each protocol streams a reply. The makers' SDKs vouch for them.

use super::*;

fn halves(text: &Value) -> [&str; 2] {
    let text = crate::support::text(text);
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn each(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

pub fn as_text(events: &[Value]) -> String {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n"));
    events
        .iter()
        .map(|event| format!("{}data: {event}\n\n", name(event).unwrap_or_default()))
        .collect()
}

pub fn responses(reply: &Value) -> Vec<Value> {
    let opening =
        merged(reply.clone(), json!({"status": "in_progress", "output": [], "usage": null}));
    let mut events = vec![json!({"type": "response.created", "response": opening})];
    for (index, item) in each(&reply["output"]) {
        let about_item = |kind: &str| json!({"type": kind, "output_index": index, "item": item});
        events.push(about_item("response.output_item.added"));
        for (_, part) in each(&item["content"]).filter(|(_, part)| part["text"].is_string()) {
            events.extend(halves(&part["text"]).map(|half| {
                json!({
                    "type": "response.output_text.delta", "delta": half, "item_id": "m",
                    "output_index": index, "content_index": 0, "logprobs": [],
                })
            }));
        }
        events.push(about_item("response.output_item.done"));
    }
    events.push(json!({"type": format!("response.{}", text(&reply["status"])), "response": reply}));
    let numbered = events.into_iter().enumerate();
    numbered.map(|(number, event)| merged(event, json!({"sequence_number": number}))).collect()
}

pub fn gemini(reply: &Value) -> Vec<Value> {
    let chunk =
        |part: &Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let parts = each(&reply["candidates"][0]["content"]["parts"]);
    let mut events: Vec<Value> = parts.map(|(_, part)| chunk(part)).collect();
    let mut last = reply.clone();
    if let Some(parts) = last.pointer_mut("/candidates/0/content/parts") {
        *parts = json!([{"text": ""}]);
    }
    events.push(last);
    events
}

pub fn anthropic(reply: &Value) -> Vec<Value> {
    let mut opening = merged(reply.clone(), json!({"content": [], "stop_reason": null}));
    opening["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": opening})];
    for (index, block) in each(&reply["content"]) {
        let (empty, deltas): (Value, Vec<Value>) = match text(&block["type"]) {
            "text" => {
                let texts =
                    halves(&block["text"]).map(|half| json!({"type": "text_delta", "text": half}));
                let sources = each(&block["citations"])
                    .map(|(_, source)| json!({"type": "citations_delta", "citation": source}));
                (json!({"type": "text", "text": ""}), sources.chain(texts).collect())
            }
            "thinking" => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": block["thinking"]}),
                    json!({"type": "signature_delta", "signature": block["signature"]}),
                ],
            ),
            _ => {
                let input = Value::from(block["input"].to_string());
                let deltas = halves(&input)
                    .map(|half| json!({"type": "input_json_delta", "partial_json": half}));
                (merged(block.clone(), json!({"input": {}})), deltas.into())
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(delta));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": reply["usage"]["output_tokens"], "input_tokens": null});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

pub fn chat(reply: &Value) -> Vec<Value> {
    let chunk = |choices: Value| json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices});
    let choice = &reply["choices"][0];
    let [start, rest] = halves(&choice["message"]["content"]);
    // OpenRouter streams these, though OpenAI's types have them only on a whole message.
    let annotations = &choice["message"]["annotations"];
    vec![
        chunk(json!([{"index": 0, "delta": {"role": "assistant", "content": start}}])),
        chunk(json!([{"index": 0, "delta": {"content": rest, "annotations": annotations}}])),
        chunk(json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])),
        merged(chunk(json!([])), json!({"usage": reply["usage"]})),
    ]
}
