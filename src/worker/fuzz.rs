//! The fuzzer's targets for what workers say.
//!
//! An input begins with a line such as `codex two-way resumed`, and the rest is that worker's
//! output. The lines `{"we":"steer"}` and `{"we":"interrupt"}` stand for our own moves.

use std::{env, io::Write, process::Command};

use serde_json::Value;

use super::{
    Event, Invocation, ProjectFolders, Session, Worker, acp, built_in, own_log::OwnLog,
    workbuddy::RetryLines,
};
use crate::{
    config::Agent,
    domain::{
        budget::Tokens,
        history::Usage,
        steering::MessageId,
        task::{self, Effort},
    },
    json::{items, string},
    text::{
        redact::Secrets,
        stream::{Decoder, JsonLines},
    },
};

const PROMPT: &str = "the prompt\nof two lines";
const SESSION: &str = "s1";

/// stream-json, both interfaces of Codex, and with `logs` as the first line the workers' own logs.
pub fn streams(input: &[u8]) {
    let (words, output) = first_line_and_rest(input);
    match words.split(' ').next() {
        Some("logs") => check_logs(output),
        Some(name @ ("workbuddy" | "claude" | "codex")) => {
            check_session(&*built_in(name).unwrap(), &words, output);
        }
        _ => {}
    }
}

pub fn acp(input: &[u8]) {
    let (words, output) = first_line_and_rest(input);
    let worker = match words.split(' ').next() {
        Some(name @ ("gemini" | "qwen" | "opencode" | "kimi")) => built_in(name).unwrap(),
        _ => {
            let agent = Agent { command: Vec::new(), env: Vec::new(), state: Vec::new() };
            Box::new(acp::custom::Cli::new("custom", &agent))
        }
    };
    check_session(&*worker, &format!("{words} two-way"), output);
}

fn first_line_and_rest(input: &[u8]) -> (String, &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let first = String::from_utf8_lossy(parts.next().unwrap_or_default());
    (first.into(), parts.next().unwrap_or_default())
}

fn check_session(worker: &dyn Worker, words: &str, output: &[u8]) {
    let lines = json_lines(output, output.len().max(1));
    assert_eq!(json_lines(output, 7), lines);

    let mut run = Run::open(worker, words);
    let opening = run.session.begin();
    run.check_events(opening);
    for line in lines.iter().filter_map(|line| serde_json::from_str(line).ok()) {
        run.take(line);
    }
    let events = run.session.read_stderr(&String::from_utf8_lossy(output));
    run.check_events(events);
    assert!(run.prompts_sent <= 1, "the work would be done twice");
}

fn json_lines(output: &[u8], chunk_size: usize) -> Vec<String> {
    let (mut decoder, mut splitter) = (Decoder::new(Secrets::default()), JsonLines::default());
    let mut lines = Vec::new();
    for chunk in output.chunks(chunk_size).chain([&[][..]]) {
        splitter.push(&decoder.decode(chunk), |line| lines.push(line.to_owned()));
    }
    splitter.end_line(|line| lines.push(line.to_owned()));
    lines
}

struct Run {
    session: Box<dyn Session>,
    is_two_way: bool,
    is_rpc: bool,
    is_read_only: bool,
    messages: MessageId,
    prompts_sent: usize,
    /// Of our last line that had one. The input cannot know it, and says `ours` in its place.
    uuid: Value,
}

impl Run {
    fn open(worker: &dyn Worker, words: &str) -> Self {
        let started = words.contains("resumed");
        let earlier = Usage { input_tokens: 100, output_tokens: 10, cost_usd: Some(0.25) };
        let usage = if started { earlier } else { Usage::default() };
        let invocation = Invocation {
            prompt: PROMPT,
            session: &task::Session { id: Some(SESSION.into()), started, usage, placement: None },
            project: &ProjectFolders::default(),
            temp: &env::temp_dir(),
            model: words.contains("model").then_some("m1"),
            effort: words.contains("effort").then_some(Effort::Low),
            max_turns: 3,
            is_capped: false,
            max_cost_usd: None,
            read_only: words.contains("read-only"),
            confined: false,
            first_on_path: None,
            two_way: words.contains("two-way"),
        };
        Self {
            session: worker.open(&mut Command::new("never-run"), &invocation).unwrap(),
            is_two_way: invocation.two_way,
            is_rpc: false,
            is_read_only: invocation.read_only,
            messages: 0,
            prompts_sent: 0,
            uuid: Value::Null,
        }
    }

    fn take(&mut self, mut line: Value) {
        if line["command_uuid"] == "ours" {
            line["command_uuid"] = self.uuid.clone();
        }
        let events = match string(&line["we"]) {
            "steer" => {
                self.messages += 1;
                self.session.steer(self.messages, "a message\u{2028}").unwrap_or_default()
            }
            "interrupt" => self.session.interrupt(),
            _ => return self.read(&line),
        };
        self.check_events(events);
    }

    fn read(&mut self, line: &Value) {
        let events = self.session.read(line);
        if events.iter().any(|event| matches!(event, Event::Answered(_))) {
            assert!(!is_failure(line), "a failure passed for an answer");
        }
        let sent = self.check_events(events);
        if self.is_rpc && line["method"].is_string() && !line["id"].is_null() {
            let [reply] = &sent[..] else { panic!("a request got {} replies", sent.len()) };
            assert!(reply["method"].is_null() && !reply["id"].is_null(), "{reply}");
            self.check_permission(&line["params"], &reply["result"]["outcome"]);
        }
    }

    /// Nothing is allowed for good, and a planner is allowed no tool that writes.
    fn check_permission(&self, request: &Value, outcome: &Value) {
        // Any other id may not come back in the same spelling.
        let Some(chosen) = outcome["optionId"].as_str() else { return };
        let is_writing = ["edit", "delete", "move", "execute"];
        let is_writing = is_writing.contains(&string(&request["toolCall"]["kind"]));
        let is_allowed = |option: &Value| match string(&option["kind"]) {
            "allow_once" => !(self.is_read_only && is_writing),
            kind => kind == "reject_once",
        };
        let mut options = items(&request["options"]);
        assert!(options.any(|option| option["optionId"] == chosen && is_allowed(option)));
    }

    /// Returns the lines of JSON that go to the worker.
    fn check_events(&mut self, events: Vec<Event>) -> Vec<Value> {
        let mut sent = Vec::new();
        for event in events {
            check_event(&event);
            let Event::Send(text) = event else { continue };
            if !self.is_two_way && text == PROMPT {
                self.prompts_sent += 1;
                continue;
            }
            let breaks = text.matches(['\n', '\r', '\u{2028}', '\u{2029}']).count();
            assert!(breaks == 1 && text.ends_with('\n'), "{text:?}");
            // It fails only if the line repeats a value that was nested as deeply as JSON may be.
            let line: Value = serde_json::from_str(&text).unwrap_or_default();
            let params = &line["params"];
            let blocks = [&line["message"]["content"], &params["input"], &params["prompt"]];
            self.prompts_sent += blocks.iter().filter(|it| it[0]["text"] == PROMPT).count();
            self.is_rpc |= line["method"] == "initialize";
            if line["uuid"].is_string() {
                self.uuid = line["uuid"].clone();
            }
            sent.push(line);
        }
        sent
    }
}

/// Whether the line ends a turn badly, in any of the protocols.
fn is_failure(line: &Value) -> bool {
    let is_other_than = |value: &Value, good: &str| value.as_str().is_some_and(|it| it != good);
    match (string(&line["type"]), string(&line["method"])) {
        ("result", _) => line["is_error"] == true,
        ("", "turn/completed") => is_other_than(&line["params"]["turn"]["status"], "completed"),
        ("", "") => {
            !line["error"].is_null() || is_other_than(&line["result"]["stopReason"], "end_turn")
        }
        _ => false,
    }
}

fn check_event(event: &Event) {
    if let Event::Cost(cost) = event {
        assert!(*cost >= 0.0, "{event:?}");
    }
    // On a runner it crosses the link, and one that is not understood there ends the task.
    let json = serde_json::to_string(event).unwrap();
    assert!(serde_json::from_str::<Event>(&json).is_ok(), "{event:?}");
}

/// The log grows in three pieces, and each whole line has to be read once.
fn check_logs(log: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_owned();
    let mut follower = OwnLog::follow(move || vec![path.clone()]);
    let mut lines = Vec::new();
    for piece in log.chunks(log.len() / 3 + 1) {
        file.write_all(piece).unwrap();
        follower.read(|line| lines.push(line.to_owned()));
    }
    let text = String::from_utf8_lossy(log);
    assert!(text.split_inclusive('\n').filter(|line| line.ends_with('\n')).eq(&lines));

    let mut retries = RetryLines::new(SESSION.into());
    let (mut used, mut limit) = (Tokens::default(), None);
    for line in &lines {
        let used_before = used;
        acp::qwen::read_record(line, &mut limit);
        let events = [
            retries.read(line),
            acp::kimi::read_record(line, &mut used),
            limit.map(Event::Limited),
        ];
        events.iter().flatten().for_each(check_event);
        assert_eq!(used.at_least(used_before), used);
    }
}
