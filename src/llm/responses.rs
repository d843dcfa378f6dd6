//! The Responses API, which OpenAI and xAI both speak.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Answer, AskError, Ending, Model, Prompt, Provider, citation, count,
    http::{Api, means_too_long},
};
use crate::{
    domain::{job::FailureKind, plan::Call, task::Effort},
    json::{items, string},
};

const RESEARCH_LIMIT: Duration = Duration::from_secs(2 * 3600);

pub fn ask(api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
    let body = request_body(api.model, prompt);
    let accepted = api.send("/responses", Some(&body))?;
    let reply = await_end(api, accepted)?;
    api.record(call(&reply["usage"]));

    let mut answer = read_output(&reply["output"]);
    match (string(&reply["status"]), string(&reply["incomplete_details"]["reason"])) {
        ("incomplete", reason @ "content_filter") => answer.ending = Ending::Refused(reason.into()),
        ("incomplete", reason) => answer.ending = Ending::CutOff(reason.into()),
        ("failed", _) if means_too_long(&reply["error"].to_string()) => {
            return Err(AskError::TooLong);
        }
        (status @ ("failed" | "cancelled"), _) => {
            let message = format!("{status}: {}", string(&reply["error"]["message"]));
            return Err(api.ask_error(FailureKind::Model, &message));
        }
        _ => {}
    }
    Ok(answer)
}

fn request_body(model: &Model, prompt: &Prompt) -> Value {
    let background = model.info.research;
    let mut body = json!({
        "model": model.id,
        "input": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ],
        // The provider keeps the user's code only if we have to come back for the answer.
        "store": background,
    });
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
    if model.provider == Provider::Openai
        && !background
        && let Some(effort) = model.effort(Effort::Minimal, Effort::Max)
    {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

fn call(usage: &Value) -> Call {
    Call {
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        reasoning_tokens: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        cost_usd: usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / 1e10),
        error: None,
    }
}

fn read_output(output: &Value) -> Answer {
    let mut answer = Answer::default();
    let messages =
        items(output).filter(|item| item["type"] == "message" && item["phase"] != "commentary");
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

fn await_end(api: &mut Api, mut reply: Value) -> Result<Value, AskError> {
    let path = format!("/responses/{}", string(&reply["id"]));
    let started = Instant::now();
    while matches!(string(&reply["status"]), "queued" | "in_progress") {
        match poll(api, &path, started) {
            Ok(next) => reply = next,
            Err(error) => {
                // Research that nobody will read would still be billed.
                api.notify(&format!("{path}/cancel"));
                return Err(error);
            }
        }
    }
    Ok(reply)
}

/// Pauses, for longer as the research goes on, then reads the response again.
fn poll(api: &mut Api, path: &str, started: Instant) -> Result<Value, AskError> {
    let pause = (started.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(15));
    if !api.stop.sleep(pause) {
        return Err(AskError::Stopped);
    }
    if started.elapsed() > RESEARCH_LIMIT {
        return Err(api.ask_error(FailureKind::Model, "no answer in two hours"));
    }
    api.send(path, None)
}
