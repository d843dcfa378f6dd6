//! The Responses API, which OpenAI and xAI both speak.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Answer, AskError, Ending, Prompt, Provider,
    api::{Api, Extra, Request},
    citation,
    reply::{Reply, cost},
    wire::LONGEST_REPLY,
};
use crate::{
    domain::{job::FailureKind, plan::Call, task::Effort},
    json::{count, items, string},
    text,
};

#[derive(Default)]
pub struct Response {
    id: String,
    /// It goes on in the background.
    is_pending: bool,
    /// The message that is being streamed is not the answer.
    is_commentary: bool,
    /// The items that have been streamed to their end.
    output: Vec<Value>,
}

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut reply = api.send(|api| request(api, prompt), read)?;
    let path = format!("/responses/{}", reply.state.id);
    let started = Instant::now();
    while reply.state.is_pending {
        // Research that nobody will read would still be billed.
        reply = poll(api, &path, started).inspect_err(|_| api.notify(format!("{path}/cancel")))?;
    }
    Ok(reply.answer)
}

pub fn cache_marker() -> (&'static str, Value) {
    ("prompt_cache_breakpoint", json!({"mode": "explicit"}))
}

fn request(api: &Api, prompt: &Prompt) -> Request {
    let model = api.model;
    let background = model.info.research;
    let may_cache = api.takes(Extra::CacheMarkers) && prompt.is_worth_caching();
    let marker = (may_cache && model.info.breakpoints).then(cache_marker);
    let mut body = json!({
        "model": model.id,
        "input": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.content("input_text", marker.clone())},
        ],
        // The provider keeps the user's code only if we have to come back for the answer.
        "store": background,
        "stream": !background && api.takes(Extra::Stream),
    });
    if may_cache {
        // Prompts with the same key go to the same cache.
        body["prompt_cache_key"] = text::digest(text::head(&prompt.shared[0], 2000)).into();
    }
    if marker.is_some() {
        // Or the request would be written to the cache too, which costs more.
        body["prompt_cache_options"] = json!({"mode": "explicit"});
    }
    let mut tools = Vec::new();
    if prompt.search {
        tools.push(json!({"type": "web_search"}));
    }
    if background {
        body["background"] = true.into();
        tools.push(json!({"type": "code_interpreter", "container": {"type": "auto"}}));
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if let Some(most) = model.info.max_output {
        body["max_output_tokens"] = most.into();
    }
    if model.endpoint.provider == Provider::Openai
        && !background
        && let Some(effort) = model.effort(prompt, Effort::Max)
    {
        body["reasoning"] = json!({"effort": effort});
    }
    Request { path: "/responses".into(), body: Some(body) }
}

pub fn read(reply: &mut Reply<Response>, event: &Value) {
    match string(&event["type"]) {
        "response.output_item.added" => {
            reply.state.is_commentary = event["item"]["phase"] == "commentary";
        }
        "response.output_text.delta" if !reply.state.is_commentary => {
            reply.answer.text.push_str(string(&event["delta"]));
        }
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            reply.add_thought(&event["delta"]);
        }
        "response.output_item.done" => reply.state.output.push(event["item"].clone()),
        "response.completed" | "response.incomplete" | "response.failed" => {
            read_response(reply, &event["response"]);
        }
        "" => read_response(reply, event),
        _ => {}
    }
}

fn read_response(reply: &mut Reply<Response>, response: &Value) {
    let status = string(&response["status"]);
    reply.state.id = string(&response["id"]).into();
    reply.state.is_pending = matches!(status, "queued" | "in_progress");
    if reply.state.is_pending {
        return;
    }
    reply.call = call(&response["usage"]);
    // Some servers do not repeat at the end what they have streamed.
    let repeated = response["output"].as_array().filter(|output| !output.is_empty());
    let output = repeated.unwrap_or(&reply.state.output);
    if !output.is_empty() {
        reply.answer = read_output(output);
    }
    reply.end(match (status, string(&response["incomplete_details"]["reason"])) {
        ("incomplete", reason @ "content_filter") => Ending::Refused(reason.into()),
        ("incomplete", reason) => Ending::CutOff(reason.into()),
        ("failed" | "cancelled", _) => Ending::Broken(
            FailureKind::Model
                .failure(format!("the provider reports it as {status}"), "Ask again."),
        ),
        _ => Ending::Complete,
    });
}

fn call(usage: &Value) -> Call {
    Call {
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        reasoning_tokens: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        cost_usd: cost(&usage["cost_in_usd_ticks"]).map(|ticks| ticks / 1e10),
        ..Call::default()
    }
}

fn read_output(output: &[Value]) -> Answer {
    let mut answer = Answer::default();
    let messages =
        output.iter().filter(|item| item["type"] == "message" && item["phase"] != "commentary");
    for part in messages.flat_map(|message| items(&message["content"])) {
        answer.text.push_str(string(&part["text"]));
        let citations = items(&part["annotations"]).filter_map(|note| citation(note, "url"));
        answer.citations.extend(citations);
        if let Some(refusal) = part["refusal"].as_str() {
            answer.ending = Ending::Refused(refusal.into());
        }
    }
    answer
}

/// Pauses, for longer as the research goes on, then reads the response again.
fn poll(api: &mut Api, path: &str, started: Instant) -> Result<Reply<Response>, AskError> {
    api.watcher.report("the model is researching in the background".into());
    let pause = (started.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(15));
    if !api.watcher.stop.sleep(pause) {
        return Err(AskError::Stopped);
    }
    if started.elapsed() > LONGEST_REPLY {
        let message = format!("{}: no answer in two hours", api.model.id);
        return Err(AskError::Failed(FailureKind::Model.failure(message, "Ask again.")));
    }
    api.send(|_| Request { path: path.into(), body: None }, read)
}
