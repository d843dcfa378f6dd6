//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Answer, AskError, Ending, Prompt, citation, count, http::Api};
use crate::{
    domain::{plan::Call, task::Effort},
    json::{items, string},
};

const MOST_PAUSES: usize = 8;

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let model = api.model;
    let mut body =
        json!({"model": model.id, "max_tokens": model.info.max_output, "system": prompt.system});
    if prompt.search {
        body["tools"] =
            json!([{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}]);
    }
    if let Some(effort) = model.effort(Effort::Low, Effort::Max) {
        body["output_config"] = json!({"effort": effort});
    }
    let mut messages = vec![json!({"role": "user", "content": prompt.user})];
    let mut answer = Answer::default();
    loop {
        body["messages"] = messages.clone().into();
        let reply = api.send("/v1/messages", Some(&body))?;
        api.record(call(&reply["usage"]));
        for block in items(&reply["content"]).filter(|block| block["type"] == "text") {
            answer.text.push_str(string(&block["text"]));
            let citations = items(&block["citations"]).filter_map(|source| citation(source, "url"));
            answer.citations.extend(citations);
        }
        answer.ending = match string(&reply["stop_reason"]) {
            // A long search pauses the turn, which goes on when it is sent back.
            "pause_turn" if messages.len() <= MOST_PAUSES => {
                messages.push(json!({"role": "assistant", "content": reply["content"]}));
                continue;
            }
            reason @ ("max_tokens" | "model_context_window_exceeded" | "pause_turn") => {
                Ending::CutOff(reason.into())
            }
            reason @ "refusal" => Ending::Refused(reason.into()),
            _ => Ending::Complete,
        };
        return Ok(answer);
    }
}

fn call(usage: &Value) -> Call {
    let cached_tokens = count(&usage["cache_read_input_tokens"]);
    Call {
        input_tokens: count(&usage["input_tokens"])
            .saturating_add(cached_tokens)
            .saturating_add(count(&usage["cache_creation_input_tokens"])),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens,
        reasoning_tokens: count(&usage["output_tokens_details"]["thinking_tokens"]),
        ..Call::default()
    }
}
