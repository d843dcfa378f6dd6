//! One request's reply, as its events come in.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    Answer, Ending,
    trouble::{Cause, Trouble},
    wire::Message,
};
use crate::{domain::plan::Call, text::tokens};

/// What has come of one request so far. `S` is what its protocol needs besides.
#[derive(Default)]
pub struct Reply<S> {
    pub answer: Answer,
    /// The protocol has said how it ended.
    pub has_ended: bool,
    /// The protocol has said that the server gave up, and why.
    pub abandoned: Option<String>,
    pub call: Call,
    /// An estimate of the reasoning that has been streamed.
    pub thought_tokens: usize,
    pub state: S,
}

impl<S> Reply<S> {
    pub fn end(&mut self, ending: Ending) {
        self.has_ended = true;
        // A refusal is followed by an ordinary end.
        if !matches!(self.answer.ending, Ending::Refused(_)) {
            self.answer.ending = ending;
        }
    }

    /// `None` while more is to come. No `message` means that the connection has closed.
    pub fn take_in(
        &mut self,
        message: Option<Message>,
        read: Reader<S>,
        prompt_tokens: usize,
    ) -> Option<Result<(), Trouble>> {
        let had_ended = self.has_ended;
        let trouble = match message {
            Some(Message::Whole) => return Some(Ok(())),
            Some(Message::Event(event)) => {
                read(self, &event);
                let abandoned = self.abandoned.take().map(|why| Trouble::new(Cause::Lost, why));
                Trouble::in_event(&event, prompt_tokens).or(abandoned)?
            }
            Some(Message::Refused { status, headers, body }) => {
                Trouble::of_refusal(status, &headers, &body, prompt_tokens)
            }
            Some(Message::Garbled(text)) => {
                Trouble::new(Cause::Lost, format!("the reply is not JSON: {text}"))
            }
            Some(Message::Broken { error, was_sent }) => Trouble::of_connection(&error, was_sent),
            // Some servers give no reason for ending. Gateways end a broken stream in the same way.
            None if is_whole_object(&self.answer.text) => return Some(Ok(())),
            None => Trouble::new(Cause::Lost, "the reply ended before the answer did"),
        };
        if had_ended {
            // Only the count of tokens can still have been on its way.
            return Some(Ok(()));
        }
        if trouble.cause == Cause::Rejected && self.has_begun() {
            return Some(Err(Trouble { cause: Cause::Lost, ..trouble }));
        }
        Some(Err(trouble))
    }

    pub fn has_begun(&self) -> bool {
        self.call.input_tokens > 0 || self.thought_tokens > 0 || !self.answer.text.is_empty()
    }

    /// With our own counts where the provider has given none.
    pub fn estimated_call(&self, prompt_tokens: usize) -> Call {
        let written = tokens::estimate(&self.answer.text) + self.thought_tokens;
        let Call { input_tokens, output_tokens, .. } = self.call;
        Call {
            input_tokens: if input_tokens == 0 { prompt_tokens as u64 } else { input_tokens },
            output_tokens: output_tokens.max(written as u64),
            estimated: true,
            ..self.call.clone()
        }
    }

    pub fn add_thought(&mut self, text: &Value) {
        self.thought_tokens += text.as_str().map_or(0, tokens::estimate);
    }

    pub fn progress(&self) -> Option<String> {
        match (self.answer.text.chars().count(), self.thought_tokens) {
            (0, 0) => None,
            (0, thought) => Some(format!("the model is thinking: about {thought} tokens so far")),
            (written, _) => Some(format!("the model has written {written} characters")),
        }
    }
}

/// Takes in an event of a stream, or a reply that came whole.
pub type Reader<S> = fn(&mut Reply<S>, &Value);

/// A cost that the provider reports. A negative one would be taken off what the others have cost.
pub fn cost(value: &Value) -> Option<f64> {
    value.as_f64().filter(|&cost| cost >= 0.0)
}

/// Every prompt asks for one JSON object.
fn is_whole_object(text: &str) -> bool {
    let answer = text.rsplit("</think>").next().unwrap_or(text);
    let object =
        answer.find('{').map(|start| answer[start..].trim_end_matches(['`', '\n', '\r', ' ']));
    object.is_some_and(|object| serde_json::from_str::<IgnoredAny>(object).is_ok())
}
