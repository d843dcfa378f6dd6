//! Gemini's `generateContent`. It caches any repeated start of a prompt by itself.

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

const MOST_CONTINUATIONS: usize = 8;

/// The token that a long answer goes on from.
#[derive(Default)]
pub struct Continuation(Option<String>);

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut answer = Answer::default();
    let mut token = None;
    for _ in 0..=MOST_CONTINUATIONS {
        let reply = api.send(|api| request(api, prompt, token.as_deref()), read)?;
        answer.extend(reply.answer);
        token = reply.state.0;
        let is_paused =
            matches!(&answer.ending, Ending::CutOff(reason) if reason == "CONTINUATION");
        if !is_paused || token.is_none() {
            break;
        }
    }
    Ok(answer)
}

fn request(api: &Api, prompt: &Prompt, token: Option<&str>) -> Request {
    let model = api.model;
    let mut body = json!({
        "systemInstruction": {"parts": [{"text": prompt.system}]},
        "contents": [{"role": "user", "parts": [{"text": prompt.message()}]}],
    });
    if prompt.search {
        body["tools"] = json!([{"googleSearch": {}}, {"urlContext": {}}]);
    }
    if let Some(effort) = model.effort(prompt, Effort::High) {
        let level = effort.to_string().to_uppercase();
        body["generationConfig"]["thinkingConfig"]["thinkingLevel"] = level.into();
    }
    if model.info.reasons && model.info.efforts.is_some() {
        // So that a model that thinks for minutes is not silent all the while.
        body["generationConfig"]["thinkingConfig"]["includeThoughts"] = true.into();
    }
    if let Some(most) = model.info.max_output {
        body["generationConfig"]["maxOutputTokens"] = most.into();
    }
    if let Some(token) = token {
        body["continuationToken"] = token.into();
    }
    let method =
        if api.takes(Extra::Stream) { "streamGenerateContent?alt=sse" } else { "generateContent" };
    Request { path: format!("/v1beta/models/{}:{method}", model.id), body: Some(body) }
}

pub fn read(reply: &mut Reply<Continuation>, event: &Value) {
    if event["usageMetadata"]["promptTokenCount"].is_number() {
        reply.call = call(&event["usageMetadata"]);
    }
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]) {
        if part["thought"] == true {
            reply.add_thought(&part["text"]);
        } else {
            reply.answer.text.push_str(string(&part["text"]));
        }
    }
    let sources = items(&candidate["groundingMetadata"]["groundingChunks"]);
    reply.answer.citations.extend(sources.filter_map(|source| citation(&source["web"], "uri")));
    if let Some(token) = candidate["continuationToken"].as_str() {
        reply.state.0 = Some(token.into());
    }
    match candidate["finishReason"].as_str().or(event["promptFeedback"]["blockReason"].as_str()) {
        None | Some("" | "FINISH_REASON_UNSPECIFIED") => {}
        Some("STOP") => reply.end(Ending::Complete),
        Some(reason @ ("MAX_TOKENS" | "CONTINUATION")) => reply.end(Ending::CutOff(reason.into())),
        Some(reason) => reply.end(Ending::Refused(reason.into())),
    }
}

fn call(usage: &Value) -> Call {
    let usage = |key: &str| count(&usage[key]);
    Call {
        input_tokens: usage("promptTokenCount").saturating_add(usage("toolUsePromptTokenCount")),
        // Thoughts are billed on top of the candidates.
        output_tokens: usage("candidatesTokenCount").saturating_add(usage("thoughtsTokenCount")),
        cached_tokens: usage("cachedContentTokenCount"),
        reasoning_tokens: usage("thoughtsTokenCount"),
        ..Call::default()
    }
}
