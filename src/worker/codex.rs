//! OpenAI's Codex, through `codex exec`.

use std::{fs, process::Command};

use serde_json::Value;

use super::{Event, Invocation, Profile, Reader, Worker, classify, classify_http};
use crate::{
    domain::{history::Usage, job::FailureKind},
    json::{items, string},
};

pub struct Cli;

impl Worker for Cli {
    fn profile(&self) -> Profile {
        Profile {
            title: "Codex",
            command: "codex",
            setting: "WB_CODEX_CLI",
            bundled: &["Codex.app/Contents/Resources/codex"],
            keys: &["OPENAI_API_KEY", "CODEX_API_KEY"],
            state: &[".codex"],
            state_variable: "CODEX_HOME",
            temp_variables: &[],
            takes_session_id: false,
            how_to_install: "Run `npm install -g @openai/codex`.",
            how_to_sign_in: "Run `codex login`, or pass a valid CODEX_API_KEY to this server.",
        }
    }

    fn configure(&self, command: &mut Command, invocation: &Invocation) {
        let access = if invocation.confined {
            // Its own sandbox cannot start inside ours.
            "danger-full-access"
        } else if invocation.read_only {
            "read-only"
        } else {
            "workspace-write"
        };
        // All of this goes before `resume`, or a resumed session is read-only.
        command.args(["exec", "--json", "--skip-git-repo-check", "-s", access]);
        command.args(["-c", "approval_policy=\"never\""]);
        command.args(["-c", "features.multi_agent=false"]);
        if invocation.first_on_path.is_some() {
            // In its sandbox, a top-level bash takes its input for a socket, and reads `.bashrc`.
            command.args(["-c", "allow_login_shell=false"]).env("SHLVL", "1");
        }
        if let Some(effort) = invocation.effort {
            command.args(["-c", &format!("model_reasoning_effort=\"{effort}\"")]);
        }
        // Codex starts all of the user's servers, ours included, unless each is turned off by name.
        for name in mcp_servers().unwrap_or_default() {
            command.args(["-c", &format!("mcp_servers.{name}.enabled=false")]);
        }
        if let Some(model) = invocation.model {
            command.args(["--model", model]);
        }
        if invocation.session.started
            && let Some(id) = &invocation.session.id
        {
            command.args(["resume", id]);
        }
        command.arg("-");
    }

    fn reader(&self, invocation: &Invocation) -> Box<dyn Reader> {
        Box::new(Events {
            earlier: invocation.session.usage,
            max_turns: invocation.max_turns,
            calls: 0,
            answer: String::new(),
        })
    }
}

/// The servers in the user's configuration whose names `-c` can spell.
fn mcp_servers() -> Option<Vec<String>> {
    let path = (&Cli as &dyn Worker).state_paths().first()?.join("config.toml");
    let config: toml::Table = fs::read_to_string(path).ok()?.parse().ok()?;
    let servers = config.get("mcp_servers")?.as_table()?;
    Some(servers.keys().filter(|name| !name.contains(['.', '='])).cloned().collect())
}

struct Events {
    /// Codex reports the whole session's usage.
    earlier: Usage,
    /// It has no turn limit and does not mark its turns, so we count tool calls.
    max_turns: u32,
    calls: u32,
    answer: String,
}

impl Events {
    fn tool_started(&mut self, item: &Value) -> Vec<Event> {
        let id = string(&item["id"]).into();
        let writes: Vec<String> =
            items(&item["changes"]).map(|change| string(&change["path"]).into()).collect();
        let (tool, summary) = if item["type"] == "file_change" {
            ("Edit", writes.join(", "))
        } else {
            ("Bash", string(&item["command"]).into())
        };
        let mut events = vec![Event::ToolStarted { id, tool: tool.into(), summary, writes }];
        self.calls += 1;
        if self.calls > self.max_turns {
            let message = format!("Max turns ({}) exceeded", self.max_turns);
            events.push(Event::Fatal(FailureKind::MaxTurns, message));
        }
        events
    }

    fn turn_completed(&mut self, usage: &Value) -> Vec<Event> {
        let total = |key: &str| usage[key].as_u64().unwrap_or(0);
        let used = Usage {
            input_tokens: total("input_tokens").saturating_sub(self.earlier.input_tokens),
            output_tokens: total("output_tokens").saturating_sub(self.earlier.output_tokens),
            cost_usd: None,
        };
        vec![Event::Usage(used), Event::Answered(std::mem::take(&mut self.answer))]
    }
}

impl Reader for Events {
    fn read(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Vec::new() };
        let item = &event["item"];
        match (string(&event["type"]), string(&item["type"])) {
            ("thread.started", _) => vec![Event::Session(string(&event["thread_id"]).into())],
            ("item.started", "command_execution" | "file_change") => self.tool_started(item),
            ("item.completed", "command_execution" | "file_change") => {
                vec![Event::ToolEnded {
                    id: string(&item["id"]).into(),
                    ok: item["status"] == "completed",
                    denied: item["status"] == "declined",
                }]
            }
            ("item.completed", "agent_message") => {
                self.answer = string(&item["text"]).into();
                Vec::new()
            }
            ("turn.completed", _) => self.turn_completed(&event["usage"]),
            ("turn.failed", _) => {
                let message = string(&event["error"]["message"]);
                vec![Event::Failed(failure_kind(message), message.into())]
            }
            // These announce retries, and no retry fixes a bad key.
            ("error", _) if failure_kind(string(&event["message"])) == FailureKind::Auth => {
                vec![Event::Fatal(FailureKind::Auth, string(&event["message"]).into())]
            }
            _ => Vec::new(),
        }
    }
}

fn failure_kind(message: &str) -> FailureKind {
    classify(message).or_else(|| classify_http(http_status(message)?)).unwrap_or(FailureKind::Model)
}

/// The code in a message such as "unexpected status 401".
fn http_status(message: &str) -> Option<u64> {
    let (_, rest) = message.split_once("status")?;
    rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok()
}
