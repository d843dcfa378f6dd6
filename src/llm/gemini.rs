//! Gemini's `generateContent`.

use serde_json::json;

use super::{Answer, AskError, Ending, Prompt, citation, count, http::Api};
use crate::{
    domain::{plan::Call, task::Effort},
    json::{items, string},
};

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let mut body = json!({
        "systemInstruction": {"parts": [{"text": prompt.system}]},
        "contents": [{"role": "user", "parts": [{"text": prompt.user}]}],
    });
    if prompt.search {
        body["tools"] = json!([{"googleSearch": {}}, {"urlContext": {}}]);
    }
    if let Some(effort) = api.model.effort(Effort::Minimal, Effort::High) {
        let level = effort.to_string().to_uppercase();
        body["generationConfig"] = json!({"thinkingConfig": {"thinkingLevel": level}});
    }
    let path = format!("/v1beta/models/{}:generateContent", api.model.id);
    let reply = api.send(&path, Some(&body))?;

    let usage = |key: &str| count(&reply["usageMetadata"][key]);
    api.record(Call {
        input_tokens: usage("promptTokenCount").saturating_add(usage("toolUsePromptTokenCount")),
        // Thoughts are billed on top of the candidates.
        output_tokens: usage("candidatesTokenCount").saturating_add(usage("thoughtsTokenCount")),
        cached_tokens: usage("cachedContentTokenCount"),
        reasoning_tokens: usage("thoughtsTokenCount"),
        ..Call::default()
    });
    let candidate = &reply["candidates"][0];
    let parts = items(&candidate["content"]["parts"]).filter(|part| part["thought"] != true);
    let sources = items(&candidate["groundingMetadata"]["groundingChunks"]);
    let block_reason = reply["promptFeedback"]["blockReason"].as_str();
    let ending = match candidate["finishReason"].as_str().or(block_reason) {
        None | Some("STOP") => Ending::Complete,
        Some(reason @ ("MAX_TOKENS" | "CONTINUATION")) => Ending::CutOff(reason.into()),
        Some(reason) => Ending::Refused(reason.into()),
    };
    Ok(Answer {
        text: parts.map(|part| string(&part["text"])).collect(),
        citations: sources.filter_map(|source| citation(&source["web"], "uri")).collect(),
        ending,
    })
}
