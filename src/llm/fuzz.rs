//! The fuzzer's target for the replies of the model APIs.

use std::{
    io::{BufRead, BufReader},
    sync::mpsc,
};

use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use super::{
    Ending, anthropic, chat, gemini,
    reply::{Reader, Reply},
    responses,
    wire::Events,
};
use crate::{domain::plan::Call, text::redact::Secrets};

const KEY: &str = "sk-dummy/0123456789";
const PROMPT_TOKENS: usize = 50_000;

/// The input is a line such as `chat` or `gemini 429 retry-after=3`, and then the reply's body.
/// Returns the model's words. If the line names no protocol, they are the whole input.
pub fn answer(input: &[u8]) -> String {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let head = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let body = parts.next().unwrap_or_default();
    let (protocol, refusal) = head.split_once(' ').unwrap_or((&head, ""));
    match protocol {
        "anthropic" => check(anthropic::read, refusal, body),
        "chat" => check(chat::read, refusal, body),
        "gemini" => check(gemini::read, refusal, body),
        "responses" => check(responses::read, refusal, body),
        _ => String::from_utf8_lossy(input).into(),
    }
}

#[derive(Debug)]
struct Outcome {
    text: String,
    is_complete: bool,
    /// Why it failed, as the user is told.
    trouble: Option<String>,
    call: Call,
}

fn check<S: Default>(read: Reader<S>, refusal: &str, body: &[u8]) -> String {
    let whole = receive(read, refusal, body, body.len());
    let in_pieces = receive(read, refusal, BufReader::with_capacity(3, body), body.len());
    assert_eq!(format!("{in_pieces:?}"), format!("{whole:?}"));

    let Outcome { text, is_complete, trouble, call } = whole;
    assert!(call.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0), "{call:?}");
    assert!(trouble.as_ref().is_none_or(|message| !message.contains(KEY)), "{trouble:?}");
    let is_refused = status_and_headers(refusal).is_some();
    assert!(!(is_refused && is_complete), "a refusal passed for an answer");
    text
}

fn receive<S: Default>(
    read: Reader<S>,
    refusal: &str,
    mut body: impl BufRead,
    size: usize,
) -> Outcome {
    // No event is shorter than two bytes, so nothing waits for the receiver.
    let (sender, messages) = mpsc::sync_channel(size / 2 + 2);
    let secrets = Secrets::among([("API_KEY".into(), KEY.into())]);
    let events = Events { secrets: &secrets, sender: &sender };
    match status_and_headers(refusal) {
        Some((status, headers)) => events.forward_refusal(status, headers, body),
        None => events.forward(&mut body).unwrap(),
    }
    let mut reply = Reply::default();
    let result = loop {
        if let Some(result) = reply.take_in(messages.try_recv().ok(), read, PROMPT_TOKENS) {
            break result;
        }
    };
    Outcome {
        is_complete: result.is_ok() && matches!(reply.answer.ending, Ending::Complete),
        trouble: result.err().map(|trouble| trouble.message),
        call: reply.estimated_call(PROMPT_TOKENS),
        text: reply.answer.text,
    }
}

fn status_and_headers(refusal: &str) -> Option<(u16, HeaderMap)> {
    let status = refusal.get(..3)?.parse().ok()?;
    let header = |pair: &str| {
        let (name, value) = pair.trim().split_once('=')?;
        Some((name.parse::<HeaderName>().ok()?, value.parse::<HeaderValue>().ok()?))
    };
    Some((status, refusal[3..].split(';').filter_map(header).collect()))
}
