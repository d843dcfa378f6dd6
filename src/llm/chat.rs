//! Chat Completions, as DeepSeek, Qwen, Kimi, GLM, Azure, OpenRouter, Ollama and others serve it.

use serde_json::{Value, json};

use super::{
    Answer, AskError, Ending, Prompt, anthropic,
    api::{Api, Extra, Request},
    citation,
    reply::{Reply, cost},
    responses,
};
use crate::{
    domain::{plan::Call, task::Effort},
    json::{count, items, string},
};

/// The standard reasons, with those of DeepSeek, GLM, OpenRouter and vLLM.
const CUT_OFF: &[&str] = &["length", "model_context_window_exceeded"];
const ABANDONED: &[&str] = &["insufficient_system_resource", "network_error", "error", "abort"];
const REFUSED: &[&str] = &["content_filter", "sensitive"];

/// The model's refusal, so far.
#[derive(Default)]
pub struct Refusal(String);

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut answer = api.send(|api| request(api, prompt), read)?.answer;
    answer.text = without_thoughts(&answer.text).into();
    Ok(answer)
}

fn request(api: &Api, prompt: &Prompt) -> Request {
    let model = api.model;
    // The other makers cache any repeated start by themselves.
    let marker = if !api.takes(Extra::CacheMarkers) {
        None
    } else if model.id.contains("claude") {
        Some(anthropic::cache_marker())
    } else {
        model.info.breakpoints.then(responses::cache_marker)
    };
    let mut body = json!({
        "model": model.id,
        "messages": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.content("text", marker)},
        ],
        "stream": api.takes(Extra::Stream),
    });
    if api.takes(Extra::Stream) && api.takes(Extra::StreamUsage) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(most) = model.info.max_output
        && api.takes(Extra::OutputLimit)
    {
        let name = if api.takes(Extra::MaxTokens) { "max_tokens" } else { "max_completion_tokens" };
        body[name] = most.into();
    }
    if let Some(effort) = model.effort(prompt, Effort::High) {
        body["reasoning_effort"] = json!(effort);
    }
    Request { path: "/chat/completions".into(), body: Some(body) }
}

pub fn read(reply: &mut Reply<Refusal>, event: &Value) {
    let choice = &event["choices"][0];
    // Kimi puts it in the choice.
    if let Some(usage) = [&event["usage"], &choice["usage"]].into_iter().find(|it| it.is_object()) {
        reply.call = call(usage);
    }
    let message = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
    reply.answer.text.push_str(string(&message["content"]));
    reply.answer.text.extend(items(&message["content"]).map(|part| string(&part["text"])));
    reply.add_thought(message.get("reasoning_content").unwrap_or(&message["reasoning"]));
    let notes = items(&message["annotations"]);
    reply.answer.citations.extend(notes.filter_map(|note| citation(&note["url_citation"], "url")));
    reply.state.0.push_str(string(&message["refusal"]));
    if !reply.state.0.is_empty() {
        reply.answer.ending = Ending::Refused(reply.state.0.clone());
    }
    match string(&choice["finish_reason"]) {
        "" | "null" => {}
        reason if ABANDONED.contains(&reason) => {
            reply.abandoned = Some(format!("the server gave up ({reason})"));
        }
        reason if CUT_OFF.contains(&reason) => reply.end(Ending::CutOff(reason.into())),
        reason if REFUSED.contains(&reason) => reply.end(Ending::Refused(reason.into())),
        _ => reply.end(Ending::Complete),
    }
}

fn call(usage: &Value) -> Call {
    let details = &usage["prompt_tokens_details"];
    // The standard name, DeepSeek's and Kimi's.
    let cached =
        [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    let cached_tokens = cached.into_iter().map(count).max().unwrap_or(0);
    let cache_write_tokens = count(&details["cache_write_tokens"]);
    let (prompt, in_cache) =
        (count(&usage["prompt_tokens"]), cached_tokens.saturating_add(cache_write_tokens));
    Call {
        // Some gateways to Claude leave the cache out of the count, as Anthropic does.
        input_tokens: if prompt < in_cache { prompt.saturating_add(in_cache) } else { prompt },
        output_tokens: count(&usage["completion_tokens"]),
        cached_tokens,
        cache_write_tokens,
        reasoning_tokens: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
        // Only OpenRouter's, which has details, is known to be in dollars.
        cost_usd: if usage["cost_details"].is_object() { cost(&usage["cost"]) } else { None },
        ..Call::default()
    }
}

/// Local reasoning models put their thoughts first. The opening tag may be in the template.
fn without_thoughts(content: &str) -> &str {
    let starts_as_answer = content.trim_start().starts_with(['{', '`']);
    match content.split_once("</think>") {
        Some((_, answer)) if !starts_as_answer => answer,
        _ => content,
    }
}
