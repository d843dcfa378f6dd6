//! Anthropic's Claude Code.

use std::{path::PathBuf, process::Command, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker, folder, in_home,
    project::{json_or_null, read_json},
    stream_json::{self, Output, PROBE, PROBE_MARK, Prompt, TokenSource},
    variable,
};
use crate::{
    config::Settings,
    domain::{
        job::FailureKind,
        limit::{Limit, LimitKind},
        steering::MessageId,
        task::Effort,
    },
    error::Result,
    json::{count, items, names, string},
};

const API_KEY: &str = "ANTHROPIC_API_KEY";
const PROJECT_SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];
/// Settings that run no command and send no key elsewhere. Those for MCP are overruled by a flag.
const HARMLESS: &[&str] = &[
    "$schema",
    "permissions",
    "attribution",
    "includeCoAuthoredBy",
    "claudeMdExcludes",
    "enableAllProjectMcpServers",
    "enabledMcpjsonServers",
    "disabledMcpjsonServers",
];

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("CLAUDE_CONFIG_DIR", ".claude")
}

fn account() -> Value {
    json_or_null(&folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))
}

fn has_subscription() -> bool {
    variable("CLAUDE_CODE_OAUTH_TOKEN").is_some()
        || state_dir().join(".credentials.json").exists()
        || account()["oauthAccount"].is_object()
}

/// At the terminal it asks once whether to use a key, and notes the end of one that was declined.
fn is_key_declined() -> bool {
    let Some(key) = variable(API_KEY) else { return false };
    let account = account();
    let mut declined =
        items(&account["customApiKeyResponses"]["rejected"]).filter_map(Value::as_str);
    declined.any(|end| key.ends_with(end)) && has_subscription()
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "Claude Code",
            command: "claude",
            setting: Some("WB_CLAUDE_CLI"),
            bundled: &[],
            keys: vec![API_KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
            shared_keys: &[],
            variables: &[
                "CLAUDE_CONFIG_DIR",
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_VERTEX",
                "AWS_PROFILE",
                "AWS_REGION",
                "CLOUD_ML_REGION",
                "CLAUDE_CODE_USE_*",
                "CLAUDE_CODE_SKIP_*",
                "CLAUDE_CODE_MAX_*",
                "CLAUDE_CODE_CLIENT_*",
                "CLAUDE_CODE_DISABLE_*",
                "ANTHROPIC_*",
                "AWS_*",
            ],
            rule_files: &["CLAUDE.local.md"],
            temp_variables: &["CLAUDE_CODE_TMPDIR"],
            takes_session_id: true,
            keeps_refused_prompt: true,
            two_way_sign: Some(stream_json::TWO_WAY_SIGN),
            abilities: Abilities {
                steering: true,
                live_tokens: true,
                own_cost_cap: true,
                read_only: true,
            },
            how_to_install: "Run `npm install -g @anthropic-ai/claude-code`.",
            how_to_sign_in: "Run `claude` and enter /login, \
                or pass a valid ANTHROPIC_API_KEY to this server.",
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        let sources = add_project(command, invocation);
        stream_json::configure(command, invocation, sources, Effort::Low);
        command
            .arg("--verbose")
            .env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        if invocation.two_way {
            command.arg("--include-partial-messages");
        }
        if let Some(cost) = invocation.max_cost_usd {
            command.args(["--max-budget-usd", &cost.to_string()]);
        }
        if is_key_declined() {
            command.env_remove(API_KEY);
        }
        Ok(Box::new(Claude {
            prompt: Prompt::new(invocation),
            output: Output::new(invocation, TokenSource::Usage),
            two_way: invocation.two_way,
            is_in_turn: false,
            can_renew_key: false,
            sent: Vec::new(),
            answers: Vec::new(),
        }))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir()]
    }

    fn also_writes(&self) -> Vec<PathBuf> {
        [".claude", ".claude.json", "Library/Keychains"].map(in_home).into()
    }

    fn has_own_login(&self) -> bool {
        let others = ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"];
        let settings = json_or_null(&state_dir().join("settings.json"));
        has_subscription()
            || settings["apiKeyHelper"].is_string()
            || others
                .iter()
                .any(|name| variable(name).is_some() || settings["env"][name].is_string())
    }

    fn caveats(&self, project: &ProjectFolders, settings: &Settings) -> Vec<String> {
        let mut caveats = stream_json::unreadable_rules(project, PROJECT_SETTINGS);
        let has_key =
            settings.get(API_KEY).is_some() && settings.for_planning().all(|it| it != API_KEY);
        if has_key && has_subscription() && !is_key_declined() {
            caveats.push(format!(
                "{API_KEY} is set, so Claude Code bills that key and not its subscription. A key \
                 that is only for planning belongs in config.toml."
            ));
        }
        caveats
    }
}

/// Returns the settings to load. One switch brings both the project's `CLAUDE.md` files and its
/// settings. If those are not harmless, its folders are added instead, for their files alone.
fn add_project(command: &mut Command, invocation: &Invocation) -> &'static str {
    let project = invocation.project;
    let mut settings = stream_json::project_rules(invocation, PROJECT_SETTINGS).unwrap_or_default();
    let files = project.all_files(PROJECT_SETTINGS);
    let users = json_or_null(&state_dir().join("settings.json"));
    // Its one switch for hooks would also turn off the user's own.
    let may_disable_hooks =
        ["hooks", "enabledPlugins"].iter().all(|key| names(&users[key]).count() == 0);
    let is_safe = |name: &str| HARMLESS.contains(&name) || (name == "hooks" && may_disable_hooks);
    let is_harmless =
        files.iter().all(|path| read_json(path).is_ok_and(|it| names(&it).all(is_safe)));
    if may_disable_hooks {
        settings["disableAllHooks"] = true.into();
    }
    if !is_harmless {
        command.arg("--add-dir").args(project.own.iter().rev());
        command.env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
        // An added folder still brings its plugins, and they have hooks.
        for path in &files {
            for plugin in names(&json_or_null(path)["enabledPlugins"]) {
                settings["enabledPlugins"][plugin] = json!(users["enabledPlugins"][plugin] == true);
            }
        }
    }
    if !settings.is_null() {
        command.args(["--settings", &settings.to_string()]);
    }
    if is_harmless { "user,project,local" } else { "user" }
}

struct Claude {
    prompt: Prompt,
    output: Output,
    two_way: bool,
    is_in_turn: bool,
    can_renew_key: bool,
    /// The messages that it has yet to take up, each by the uuid of its line.
    sent: Vec<(String, MessageId)>,
    /// A message that comes during the last call of a turn gets a turn and an answer of its own.
    answers: Vec<String>,
}

impl Claude {
    fn retrying(&self, retry: &Value) -> Option<Event> {
        match count(&retry["error_status"]) {
            // It would go on retrying a bad key for minutes.
            401 if !self.can_renew_key => {
                Some(Event::Fatal(FailureKind::Auth, format!("401 {}", string(&retry["error"]))))
            }
            429 => Some(Event::retrying_in(Duration::from_millis(count(&retry["retry_delay_ms"])))),
            _ => None,
        }
    }

    fn arrival(&mut self, uuid: &Value) -> Option<Event> {
        let index = self.sent.iter().position(|(sent, _)| uuid == sent)?;
        Some(Event::Arrived(self.sent.remove(index).1))
    }
}

fn spent_quota(info: &Value) -> Option<Event> {
    let is_spent = info["status"] == "rejected" && info["isUsingOverage"] != true;
    let until = info["resetsAt"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
    is_spent.then_some(Event::Limited(Limit { kind: LimitKind::Quota, until }))
}

impl Session for Claude {
    fn begin(&mut self) -> Vec<Event> {
        self.prompt.begin(stream_json::control(PROBE, json!({"subtype": "initialize"})))
    }

    fn read(&mut self, line: &Value) -> Vec<Event> {
        let mut events = Vec::from_iter(self.prompt.on_line());
        events.extend(self.output.read(line));
        match (string(&line["type"]), string(&line["subtype"])) {
            ("system", "init") => {
                self.is_in_turn = self.two_way;
                self.can_renew_key = line["apiKeySource"] == "apiKeyHelper";
                // An older one does not say when it takes a message up, nor always answer it.
                if !items(&line["capabilities"]).any(|name| name == "msg_lifecycle_v1") {
                    events.push(Event::Unsteerable);
                }
            }
            ("system", "api_retry") => events.extend(self.retrying(line)),
            ("rate_limit_event", _) => events.extend(spent_quota(&line["rate_limit_info"])),
            ("command_lifecycle", _) if line["state"] == "started" => {
                events.extend(self.arrival(&line["command_uuid"]));
            }
            _ => {}
        }
        if let Some(Event::Answered(answer)) = events.pop_if(|it| matches!(it, Event::Answered(_)))
        {
            self.answers.push(answer);
            if self.sent.is_empty() {
                events.push(Event::Answered(self.answers.join("\n\n")));
            }
        }
        // It would start a turn for a message that is still queued.
        if !self.sent.is_empty()
            && let Some(Event::Failed(kind, message)) =
                events.pop_if(|it| matches!(it, Event::Failed(..)))
        {
            events.push(Event::Fatal(kind, message));
        }
        events
    }

    fn unsent_prompt(&mut self) -> Option<&mut String> {
        self.prompt.unsent.as_mut()
    }

    fn steer(&mut self, id: MessageId, text: &str) -> Option<Vec<Event>> {
        if !self.is_in_turn {
            return None;
        }
        let uuid = uuid::Uuid::new_v4().to_string();
        let line = stream_json::user_line(&uuid, text);
        self.sent.push((uuid, id));
        Some(vec![line])
    }

    fn interrupt(&mut self) -> Vec<Event> {
        Vec::from_iter((self.is_in_turn && self.sent.is_empty()).then(stream_json::interrupt))
    }

    fn unlogged(&self) -> &'static [&'static str] {
        &[r#"{"type":"stream_event""#, PROBE_MARK]
    }
}
