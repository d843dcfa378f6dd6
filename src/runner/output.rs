//! What a worker prints: masked, logged, and split into lines of JSON.

use serde_json::{Value, json};

use crate::{
    os::child::Stream,
    text::{
        self, Tail,
        redact::Secrets,
        stream::{Decoder, JsonLines, LineFilter},
    },
};

pub struct Output {
    decoders: [Decoder; 2],
    tails: [Tail; 2],
    filter: LineFilter,
    lines: JsonLines,
    /// Text that waits for the log.
    unwritten: String,
}

impl Output {
    pub fn new(secrets: &Secrets, unlogged: &'static [&'static str]) -> Self {
        Self {
            decoders: [(); 2].map(|()| Decoder::new(secrets.clone())),
            tails: Default::default(),
            filter: LineFilter::without(unlogged),
            lines: JsonLines::default(),
            unwritten: String::new(),
        }
    }

    /// Empty `bytes` end the stream.
    pub fn decode(&mut self, stream: Stream, bytes: &[u8]) -> String {
        let text = self.decoders[stream as usize].decode(bytes);
        self.tails[stream as usize].push(text.as_bytes());
        text
    }

    /// Takes a line of stdout, or a part of one, and returns the JSON that it completes. An empty
    /// `piece` ends the stream.
    pub fn push(&mut self, piece: &str) -> Option<Value> {
        self.filter.push(piece, &mut self.unwritten);
        let mut completed = None;
        let parse = |line: &str| completed = serde_json::from_str(line).ok();
        if piece.is_empty() {
            self.lines.end_line(parse);
        } else {
            self.lines.push(piece, parse);
        }
        completed
    }

    /// For words that came in lines which the log leaves out.
    pub fn add_message(&mut self, text: &str) {
        self.unwritten += &format!("{}\n", json!({"type": "message", "text": text}));
    }

    pub fn take_for_log(&mut self) -> String {
        std::mem::take(&mut self.unwritten)
    }

    /// The end of what it printed, without its events, which quote files and may say anything.
    pub fn last_words(&self) -> String {
        let [stdout, stderr] = self.tails.each_ref().map(|tail| tail.text(1500));
        let plain: Vec<&str> = stdout.lines().filter(|line| !line.contains("\":")).collect();
        format!("{}\n{stderr}", text::tail(&plain.join("\n"), 300)).trim().into()
    }
}
