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
        let access = match (invocation.confined, invocation.read_only) {
            // Its own sandbox cannot start inside ours.
            (true, _) => "danger-full-access",
            (false, true) => "read-only",
            (false, false) => "workspace-write",
        };
        // All of this goes before `resume`, or a resumed session is read-only.
        command.args(["exec", "--json", "--skip-git-repo-check", "-s", access]);
        let fixed = ["approval_policy=\"never\"", "features.multi_agent=false"].map(String::from);
        let effort = invocation.effort.map(|effort| format!("model_reasoning_effort=\"{effort}\""));
        let servers =
            mcp_servers().into_iter().map(|name| format!("mcp_servers.{name}.enabled=false"));
        for setting in fixed.into_iter().chain(effort).chain(servers) {
            command.args(["-c", &setting]);
        }
        command.args(invocation.model.iter().flat_map(|model| ["--model", model]));
        command
            .args(
                invocation
                    .session
                    .id
                    .iter()
                    .filter(|_| invocation.session.started)
                    .flat_map(|id| ["resume", id]),
            )
            .arg("-");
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

/// Codex starts all of the user's servers, this one included, unless each is turned off by name.
fn mcp_servers() -> Vec<String> {
    let read = || {
        let path = (&Cli as &dyn Worker).state_paths().first()?.join("config.toml");
        let config: toml::Table = fs::read_to_string(path).ok()?.parse().ok()?;
        Some(
            config
                .get("mcp_servers")?
                .as_table()?
                .keys()
                .filter(|name| !name.contains(['.', '=']))
                .cloned()
                .collect(),
        )
    };
    read().unwrap_or_default()
}

struct Events {
    /// Codex reports the whole session's usage.
    earlier: Usage,
    /// It has no turn limit and does not mark its turns, so we count tool calls.
    max_turns: u32,
    calls: u32,
    answer: String,
}

impl Reader for Events {
    fn read(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Vec::new() };
        let (item, id) = (&event["item"], string(&event["item"]["id"]).to_owned());
        match (string(&event["type"]), string(&item["type"])) {
            ("thread.started", _) => vec![Event::Session(string(&event["thread_id"]).into())],
            ("item.started", kind @ ("command_execution" | "file_change")) => {
                self.calls += 1;
                let writes: Vec<String> =
                    items(&item["changes"]).map(|change| string(&change["path"]).into()).collect();
                let (tool, summary) = if kind == "file_change" {
                    ("Edit", writes.join(", "))
                } else {
                    ("Bash", string(&item["command"]).into())
                };
                let over = (self.calls > self.max_turns).then(|| {
                    Event::Fatal(
                        FailureKind::MaxTurns,
                        format!("Max turns ({}) exceeded", self.max_turns),
                    )
                });
                [Event::ToolStarted { id, tool: tool.into(), summary, writes }]
                    .into_iter()
                    .chain(over)
                    .collect()
            }
            ("item.completed", "command_execution" | "file_change") => {
                vec![Event::ToolEnded {
                    id,
                    ok: item["status"] == "completed",
                    denied: item["status"] == "declined",
                }]
            }
            ("item.completed", "agent_message") => {
                self.answer = string(&item["text"]).into();
                Vec::new()
            }
            ("turn.completed", _) => {
                let since = |key: &str, earlier: u64| {
                    event["usage"][key].as_u64().unwrap_or(0).saturating_sub(earlier)
                };
                let used = Usage {
                    input_tokens: since("input_tokens", self.earlier.input_tokens),
                    output_tokens: since("output_tokens", self.earlier.output_tokens),
                    cost_usd: None,
                };
                vec![Event::Usage(used), Event::Answered(std::mem::take(&mut self.answer))]
            }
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
    let status =
        || message.split_once("status")?.1.trim_start_matches([':', ' ']).get(..3)?.parse().ok();
    classify(message).or_else(|| classify_http(status()?)).unwrap_or(FailureKind::Model)
}
