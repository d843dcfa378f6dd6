//! Chat Completions, as Ollama, llama.cpp, DeepSeek and others serve it.

use serde_json::json;

use super::{Answer, AskError, Ending, Prompt, citation, count, http::Api};
use crate::{
    domain::{plan::Call, task::Effort},
    json::{items, string},
};

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut body = json!({
        "model": api.model.id,
        "messages": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ],
    });
    if let Some(effort) = api.model.effort(Effort::Low, Effort::High) {
        body["reasoning_effort"] = json!(effort);
    }
    let reply = api.send("/chat/completions", Some(&body))?;

    let usage = &reply["usage"];
    api.record(Call {
        input_tokens: count(&usage["prompt_tokens"]),
        output_tokens: count(&usage["completion_tokens"]),
        cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
        reasoning_tokens: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
        ..Call::default()
    });
    let choice = &reply["choices"][0];
    let message = &choice["message"];
    let ending = match (string(&message["refusal"]), string(&choice["finish_reason"])) {
        ("", reason @ "length") => Ending::CutOff(reason.into()),
        ("", reason @ "content_filter") => Ending::Refused(reason.into()),
        ("", _) => Ending::Complete,
        (refusal, _) => Ending::Refused(refusal.into()),
    };
    let notes = items(&message["annotations"]);
    Ok(Answer {
        text: without_thoughts(string(&message["content"])).into(),
        citations: notes.filter_map(|note| citation(&note["url_citation"], "url")).collect(),
        ending,
    })
}

/// Local reasoning models put their thoughts first.
fn without_thoughts(content: &str) -> &str {
    match content.split_once("</think>") {
        Some((_, answer)) if content.trim_start().starts_with("<think>") => answer,
        _ => content,
    }
}
