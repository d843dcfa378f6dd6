//! The Responses API, which OpenAI and xAI both speak.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Answer, AskError, Ending, Prompt, Provider, citation, count,
    http::{Api, means_too_long},
};
use crate::{
    domain::{job::FailureKind, plan::Call, task::Effort},
    json::{items, string},
};

const RESEARCH_LIMIT: Duration = Duration::from_secs(2 * 3600);

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let model = api.model;
    let background = model.info.research;
    let mut body = json!({
        "model": model.id,
        "input": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
        // The provider keeps the user's code only if we have to come back for the answer.
        "store": background,
    });
    let mut tools = Vec::from_iter(prompt.search.then(|| json!({"type": "web_search"})));
    if background {
        body["background"] = true.into();
        tools.push(json!({"type": "code_interpreter", "container": {"type": "auto"}}));
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if let Some(effort) = model
        .effort(Effort::Minimal, Effort::Max)
        .filter(|_| model.provider == Provider::Openai && !background)
    {
        body["reasoning"] = json!({"effort": effort});
    }
    let accepted = api.send("/responses", Some(&body))?;
    let reply = await_end(api, accepted)?;

    let usage = &reply["usage"];
    api.record(Call {
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        reasoning_tokens: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        cost_usd: usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / 1e10),
        error: None,
    });
    let mut answer = Answer::default();
    let messages = items(&reply["output"])
        .filter(|item| item["type"] == "message" && item["phase"] != "commentary");
    for part in messages.flat_map(|message| items(&message["content"])) {
        answer.text.push_str(string(&part["text"]));
        answer
            .citations
            .extend(items(&part["annotations"]).filter_map(|note| citation(note, "url")));
        if let Some(refusal) = part["refusal"].as_str() {
            answer.ending = Ending::Refused(refusal.into());
        }
    }
    match (string(&reply["status"]), string(&reply["incomplete_details"]["reason"])) {
        ("incomplete", reason @ "content_filter") => answer.ending = Ending::Refused(reason.into()),
        ("incomplete", reason) => answer.ending = Ending::CutOff(reason.into()),
        ("failed", _) if means_too_long(&reply["error"].to_string()) => {
            return Err(AskError::TooLong);
        }
        (status @ ("failed" | "cancelled"), _) => {
            return Err(api.failure(
                FailureKind::Model,
                &format!("{status}: {}", string(&reply["error"]["message"])),
            ));
        }
        _ => {}
    }
    Ok(answer)
}

fn await_end(api: &mut Api, mut reply: Value) -> Result<Value, AskError> {
    let (path, started) = (format!("/responses/{}", string(&reply["id"])), Instant::now());
    while matches!(string(&reply["status"]), "queued" | "in_progress") {
        let pause =
            (started.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(15));
        let polled = match api.stop.sleep(pause) {
            false => Err(AskError::Stopped),
            true if started.elapsed() > RESEARCH_LIMIT => {
                Err(api.failure(FailureKind::Model, "no answer in two hours"))
            }
            true => api.send(&path, None),
        };
        // Research that nobody will read would still be billed.
        reply = polled.inspect_err(|_| api.notify(&format!("{path}/cancel")))?;
    }
    Ok(reply)
}
