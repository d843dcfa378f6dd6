//! What CodeBuddy and Claude Code have in common: the command line, the `stream-json` lines in both
//! directions, and the project's permission rules. Exit codes say nothing here: only the events do.

mod events;

use std::{path::Path, process::Command};

pub use events::{Output, TokenSource};
use serde_json::{Value, json};

use super::{Event, HelpSign, Invocation, ProjectFolders, project};
use crate::{domain::task::Effort, json::items};

/// With `-p`, so that a wrapper shows whether it would read the prompt itself.
pub const TWO_WAY_SIGN: HelpSign =
    HelpSign { arguments: &["--help", "-p"], mentions: "--replay-user-messages" };

/// `sources` are the settings that it loads. The project's would run their hooks unasked.
pub fn configure(
    command: &mut Command,
    invocation: &Invocation,
    sources: &str,
    lowest_effort: Effort,
) {
    let tools: &[&str] = if invocation.read_only {
        &["Read", "Glob", "Grep"]
    } else {
        &["Read", "Write", "Edit", "Glob", "Grep", "Bash"]
    };
    command
        .args(["-p", "--output-format", "stream-json", "--permission-mode", "dontAsk"])
        .args(["--tools", &tools.join(",")])
        // One argument each: with commas CodeBuddy denies every tool, yet reports success.
        .arg("--allowedTools")
        .args(tools)
        .args(["--strict-mcp-config", "--mcp-config", r#"{"mcpServers":{}}"#])
        .args(["--setting-sources", sources])
        .args(["--max-turns", &invocation.max_turns.to_string()])
        .env("DISABLE_AUTOUPDATER", "1")
        // Left by a host, it makes the CLI refuse to run nested.
        .env_remove("CLAUDECODE");
    if invocation.two_way {
        command.args(["--input-format", "stream-json", "--replay-user-messages"]);
    }
    // Repeated on resume, or the CLI may fall back to its default.
    if let Some(model) = invocation.model {
        command.args(["--model", model]);
    }
    if let Some(id) = &invocation.session.id {
        let option = if invocation.session.started { "--resume" } else { "--session-id" };
        command.args([option, id]);
    }
    if let Some(effort) = invocation.effort {
        command.args(["--effort", &effort.max(lowest_effort).to_string()]);
    }
}

/// What the project's settings `files` forbid, as settings that can be passed without their hooks.
/// Nobody can be asked, so a rule that asks denies too.
pub fn project_rules(invocation: &Invocation, files: &[&str]) -> Option<Value> {
    let (project, mut denied) = (invocation.project, Vec::new());
    // A planner works in a copy without the project's secrets, which the checkout has.
    if invocation.read_only {
        let elsewhere = project.checkout.iter().filter(|folder| !project.dir().starts_with(folder));
        denied.extend(elsewhere.filter_map(|folder| anchored("Read(/**)", folder)));
    }
    for (own, checkout) in project.own.iter().zip(&project.checkout) {
        let folders = [own.as_path(), checkout];
        for path in folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file))) {
            let permissions = &project::json_or_null(&path)["permissions"];
            let rules = items(&permissions["deny"]).chain(items(&permissions["ask"]));
            for rule in rules.filter_map(Value::as_str) {
                denied.push(rule.to_owned());
                denied.extend(folders.iter().filter_map(|folder| anchored(rule, folder)));
            }
        }
    }
    denied.sort();
    denied.dedup();
    (!denied.is_empty()).then(|| json!({"permissions": {"deny": denied}}))
}

/// A rule on paths, spelled from the root of the disk. As it stands, it starts at the `folder` of
/// its file, which a worker that is handed the rule alone does not know.
fn anchored(rule: &str, folder: &Path) -> Option<String> {
    let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
    let takes_paths = ["Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep"];
    if !takes_paths.contains(&tool) || pattern.starts_with("//") || pattern.starts_with('~') {
        return None;
    }
    let inside = match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
        Some(inside) => inside.into(),
        None if pattern.trim_end_matches('/').contains('/') => pattern.into(),
        None => format!("**/{pattern}"),
    };
    let folder = folder.to_str()?.replace(['[', ']', '*', '(', ')', '{', '}', '\\'], "?");
    Some(format!("{tool}(/{folder}/{inside})"))
}

pub fn unreadable_rules(project: &ProjectFolders, files: &[&str]) -> Vec<String> {
    let errors =
        project.all_files(files).into_iter().filter_map(|it| project::read_json(&it).err());
    errors.map(|error| format!("{}, so its deny rules do not apply.", error.message)).collect()
}

/// The id of our first request. Its answer is kept out of the log.
pub const PROBE: &str = "probe";
pub const PROBE_MARK: &str = r#""request_id":"probe""#;

/// In a two-way session the prompt waits for the worker's first line. A wrapper may hold that back,
/// and the worker, which is then run again in the old way, must not have set to work.
pub struct Prompt {
    pub unsent: Option<String>,
    two_way: bool,
}

impl Prompt {
    pub fn new(invocation: &Invocation) -> Self {
        Self { unsent: Some(invocation.prompt.into()), two_way: invocation.two_way }
    }

    pub fn begin(&mut self, probe: Event) -> Vec<Event> {
        if self.two_way {
            return vec![probe];
        }
        vec![Event::Send(self.unsent.take().unwrap_or_default()), Event::EndInput]
    }

    pub fn on_line(&mut self) -> Option<Event> {
        Some(user_line(&uuid::Uuid::new_v4().to_string(), &self.unsent.take()?))
    }
}

pub fn user_line(uuid: &str, text: &str) -> Event {
    let message = json!({"role": "user", "content": text_blocks(text)});
    Event::line(&json!({"type": "user", "uuid": uuid, "message": message}))
}

pub fn text_blocks(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

pub fn control(id: &str, request: Value) -> Event {
    Event::line(&json!({"type": "control_request", "request_id": id, "request": request}))
}

pub fn interrupt() -> Event {
    control("interrupt", json!({"subtype": "interrupt"}))
}
