//! `codex exec`, which takes one prompt and reports its tokens only at the end.

use std::process::Command;

use serde_json::Value;

use crate::{
    domain::{budget::Tokens, history::Usage, job::FailureKind},
    json::{count, items, string},
    worker::{
        Event, Invocation, ProjectFolders, Session, failure::classify_reply, session::CallLimit,
    },
};

pub fn open(command: &mut Command, invocation: &Invocation) -> Exec {
    // All of this goes before `resume`, or a resumed session is read-only.
    command.args(["exec", "--json", "--skip-git-repo-check", "-s", super::access(invocation)]);
    super::add_overrides(command, invocation);
    turn_off_servers_and_hooks(command, invocation.project);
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

/// Codex starts the user's servers, ours included, and a trusted project's, unless each is named.
fn turn_off_servers_and_hooks(command: &mut Command, project: &ProjectFolders) {
    let files = project.own_files(&[".codex/config.toml"]);
    let of_project: Vec<toml::Table> = files.iter().map(|path| super::read_config(path)).collect();
    for (name, _) in servers(&super::config()) {
        command.args(["-c", &format!("mcp_servers.{name}.enabled=false")]);
    }
    for (name, server) in of_project.iter().flat_map(servers) {
        // If the project is not trusted, ours is the only entry, and has to be a whole one.
        let place = if server.get("url").is_some() {
            "url=\"http://off.invalid\""
        } else {
            "command=\"off\""
        };
        for setting in ["enabled=false", place] {
            command.args(["-c", &format!("mcp_servers.{name}.{setting}")]);
        }
    }
    let has_hooks = of_project.iter().any(|config| config.contains_key("hooks"));
    if has_hooks || !project.own_files(&[".codex/hooks.json"]).is_empty() {
        command.args(["-c", "features.hooks=false"]);
    }
}

/// Those whose names `-c` can spell.
fn servers(config: &toml::Table) -> impl Iterator<Item = (&String, &toml::Value)> {
    let all = config.get("mcp_servers").and_then(toml::Value::as_table).into_iter().flatten();
    all.filter(|(name, _)| !name.contains(['.', '=']))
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
