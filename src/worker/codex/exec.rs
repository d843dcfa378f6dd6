//! `codex exec`, which takes one prompt and reports its tokens only at the end.

use std::process::Command;

use serde_json::Value;

use crate::{
    domain::{budget::Tokens, history::Usage, job::FailureKind},
    json::{count, items, string},
    worker::{Event, Invocation, Session, failure::classify_reply, session::CallLimit},
};

pub fn open(command: &mut Command, invocation: &Invocation) -> Exec {
    // All of this goes before `resume`, or a resumed session is read-only.
    command.args(["exec", "--json", "--skip-git-repo-check", "-s", super::access(invocation)]);
    super::add_overrides(command, invocation);
    // Codex starts all of the user's servers, ours included, unless each is turned off by name.
    for name in mcp_servers().unwrap_or_default() {
        command.args(["-c", &format!("mcp_servers.{name}.enabled=false")]);
    }
    if let Some(model) = invocation.model {
        command.args(["--model", model]);
    }
    if let Some(id) = invocation.session_to_resume() {
        command.args(["resume", id]);
    }
    command.arg("-");
    Exec {
        prompt: invocation.prompt.into(),
        earlier: invocation.session.usage,
        limit: CallLimit::new(invocation),
        answer: String::new(),
    }
}

/// The servers in the user's configuration whose names `-c` can spell.
fn mcp_servers() -> Option<Vec<String>> {
    let config = super::config();
    let servers = config.get("mcp_servers")?.as_table()?;
    Some(servers.keys().filter(|name| !name.contains(['.', '='])).cloned().collect())
}

pub struct Exec {
    prompt: String,
    /// Codex reports the whole session's usage.
    earlier: Usage,
    limit: CallLimit,
    answer: String,
}

/// For an item of either interface that runs a command or changes files.
pub fn tool_started(item: &Value) -> Event {
    let writes: Vec<String> =
        items(&item["changes"]).map(|change| string(&change["path"]).into()).collect();
    let (tool, summary) = match item["command"].as_str() {
        Some(command) => ("Bash", command.into()),
        None => ("Edit", writes.join(", ")),
    };
    Event::ToolStarted { id: string(&item["id"]).into(), tool: tool.into(), summary, writes }
}

pub fn tool_ended(item: &Value) -> Event {
    Event::ToolEnded {
        id: string(&item["id"]).into(),
        ok: item["status"] == "completed",
        denied: item["status"] == "declined",
    }
}

impl Exec {
    fn turn_completed(&mut self, usage: &Value) -> Vec<Event> {
        let total = count(&usage["input_tokens"]);
        let input = total.saturating_sub(self.earlier.input_tokens);
        // Only the session's share of cached tokens is known.
        let cached_share = count(&usage["cached_input_tokens"]) as f64 / total.max(1) as f64;
        let used = Tokens {
            input,
            cached: (input as f64 * cached_share) as u64,
            output: count(&usage["output_tokens"]).saturating_sub(self.earlier.output_tokens),
        };
        vec![Event::Tokens(used), Event::Answered(std::mem::take(&mut self.answer))]
    }
}

impl Session for Exec {
    fn begin(&mut self) -> Vec<Event> {
        vec![Event::Send(std::mem::take(&mut self.prompt)), Event::EndInput]
    }

    fn read(&mut self, line: &Value) -> Vec<Event> {
        let item = &line["item"];
        match (string(&line["type"]), string(&item["type"])) {
            ("thread.started", _) => vec![Event::Session(string(&line["thread_id"]).into())],
            ("item.started", "command_execution" | "file_change") => {
                [tool_started(item)].into_iter().chain(self.limit.count()).collect()
            }
            ("item.completed", "command_execution" | "file_change") => vec![tool_ended(item)],
            ("item.completed", "agent_message") => {
                self.answer = string(&item["text"]).into();
                Vec::new()
            }
            ("turn.completed", _) => self.turn_completed(&line["usage"]),
            ("turn.failed", _) => {
                let message = string(&line["error"]["message"]);
                let kind = classify_reply(message, None).unwrap_or(FailureKind::Model);
                vec![Event::Failed(kind, message.into())]
            }
            _ => Vec::new(),
        }
    }
}
