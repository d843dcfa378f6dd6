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
        "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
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
    let (choice, message) = (&reply["choices"][0], &reply["choices"][0]["message"]);
    let content = string(&message["content"]);
    // Local reasoning models put their thoughts first.
    let thoughts_end =
        content.split_once("</think>").filter(|_| content.trim_start().starts_with("<think>"));
    Ok(Answer {
        text: thoughts_end.map_or(content, |(_, answer)| answer).into(),
        citations: items(&message["annotations"])
            .filter_map(|note| citation(&note["url_citation"], "url"))
            .collect(),
        ending: match (string(&message["refusal"]), string(&choice["finish_reason"])) {
            ("", reason @ "length") => Ending::CutOff(reason.into()),
            ("", reason @ "content_filter") => Ending::Refused(reason.into()),
            ("", _) => Ending::Complete,
            (refusal, _) => Ending::Refused(refusal.into()),
        },
    })
}
