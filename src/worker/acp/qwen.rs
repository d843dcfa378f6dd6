//! Alibaba's Qwen Code.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    Dialect, NO_MCP_SERVER, Steering, session::Acp, temporary_file, tokens_of,
    trust::is_checkout_trusted,
};
use crate::{
    config::Settings,
    domain::{
        budget::Tokens,
        limit::{Limit, LimitKind},
    },
    error::Result,
    json::string,
    worker::{
        Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker, folder,
        limit_by_wording,
        own_log::{OwnLog, entries},
        project::json_or_null,
        variable,
    },
};

const SYSTEM_SETTINGS: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";
const PROJECT_SETTINGS: &[&str] = &[".qwen/settings.json"];

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("QWEN_HOME", ".qwen")
}

fn runtime_dir() -> PathBuf {
    variable("QWEN_RUNTIME_DIR").map_or_else(state_dir, PathBuf::from)
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "Qwen Code",
            command: "qwen",
            setting: Some("WB_QWEN_CLI"),
            shared_keys: &["OPENAI_API_KEY"],
            variables: &["OPENAI_MODEL", "DASHSCOPE_API_KEY", "QWEN_*"],
            rule_files: PROJECT_SETTINGS,
            abilities: Abilities {
                steering: true,
                live_tokens: true,
                own_cost_cap: false,
                read_only: true,
            },
            how_to_install: "Run `npm install -g @qwen-code/qwen-code`.",
            how_to_sign_in: "Run `qwen` and enter /auth, or pass a valid OPENAI_API_KEY, with \
                OPENAI_BASE_URL and OPENAI_MODEL, to this server. Those in our config.toml \
                are for planning, unless `pass_env` names them.",
            ..Profile::default()
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        // Its usual mode has a model judge each command, at the user's cost.
        command.args(["--acp", "--approval-mode", "default"]);
        command.args(["--allowed-mcp-server-names", NO_MCP_SERVER]);
        command.args(["--exclude-tools", "agent", "ask_user_question"]);
        if invocation.read_only {
            command.args(["write_file", "edit", "notebook_edit", "run_shell_command"]);
        }
        if let Some(model) = invocation.model {
            command.args(["--model", model]);
        }
        let overrides = write_overrides(invocation.project, invocation.temp)?;
        command.env(SYSTEM_SETTINGS, overrides.path());
        Ok(Acp::open(
            invocation,
            Qwen { _overrides: overrides, used: Tokens::default(), log: None },
        ))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir(), runtime_dir()]
    }

    fn named_keys(&self) -> Vec<String> {
        let settings = json_or_null(&state_dir().join("settings.json"));
        let mut keys = Vec::new();
        add_key_names(&settings["modelProviders"], &mut keys);
        match string(&settings["security"]["auth"]["selectedType"]) {
            "anthropic" => keys.push("ANTHROPIC_API_KEY".into()),
            "gemini" => keys.push("GEMINI_API_KEY".into()),
            _ => {}
        }
        keys
    }

    fn caveats(&self, project: &ProjectFolders, _: &Settings) -> Vec<String> {
        let has_own = json_or_null(&state_dir().join("settings.json"))["hooks"].is_object();
        let caveat = "Qwen Code cannot turn off the project's hooks alone, so yours are off too.";
        Vec::from_iter(
            (has_own && project.may_set(PROJECT_SETTINGS, "/hooks")).then(|| caveat.into()),
        )
    }
}

fn add_key_names(providers: &Value, keys: &mut Vec<String>) {
    keys.extend(providers["envKey"].as_str().map(String::from));
    match providers {
        Value::Array(items) => items.iter().for_each(|item| add_key_names(item, keys)),
        Value::Object(members) => members.values().for_each(|member| add_key_names(member, keys)),
        _ => {}
    }
}

/// Only the system's settings overrule the project's, so ours go in a copy of those.
fn write_overrides(project: &ProjectFolders, temp: &Path) -> Result<NamedTempFile> {
    let usual = ["/etc/qwen-code", "/Library/Application Support/QwenCode"];
    let usual = usual.map(|dir| PathBuf::from(dir).join("settings.json"));
    let system = variable(SYSTEM_SETTINGS).map(PathBuf::from).into_iter().chain(usual);
    let mut settings =
        system.map(|path| json_or_null(&path)).find(Value::is_object).unwrap_or_default();
    // Each of these calls the model on the side, and no count of tokens shows it.
    set(&mut settings, "ui", "enableFollowupSuggestions", false.into());
    for name in ["enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"] {
        set(&mut settings, "memory", name, false.into());
    }
    // These start a server or a command whatever the flag for MCP servers says.
    set(&mut settings, "mcp", "serverCommand", "".into());
    set(&mut settings, "tools", "discoveryCommand", "".into());
    let moved = variable("QWEN_CODE_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    if is_checkout_trusted(project, &moved.unwrap_or(state_dir().join("trustedFolders.json"))) {
        set(&mut settings, "security", "folderTrust", json!({"enabled": false}));
    }
    if project.may_set(PROJECT_SETTINGS, "/hooks") {
        settings["disableAllHooks"] = true.into();
    }
    temporary_file(temp, ".json", &settings.to_string())
}

fn set(settings: &mut Value, section: &str, name: &str, value: Value) {
    if !settings[section].is_object() {
        settings[section] = json!({});
    }
    settings[section][name] = value;
}

struct Qwen {
    /// Removed when the session is dropped.
    _overrides: NamedTempFile,
    used: Tokens,
    /// Its record of the session, which alone shows the requests that it retries.
    log: Option<OwnLog>,
}

impl Dialect for Qwen {
    fn steering(&self) -> Steering {
        Steering::Asks
    }

    fn takes_model_flag(&self) -> bool {
        true
    }

    fn begin_turn(&mut self, session: &str) {
        let name = format!("chats/{session}.jsonl");
        let projects = runtime_dir().join("projects");
        self.log =
            Some(OwnLog::follow(move || entries(&projects).map(|it| it.join(&name)).collect()));
    }

    fn read_update(&mut self, update: &Value) -> Vec<Event> {
        let Some(call) = tokens_of(&update["_meta"]["usage"]) else { return Vec::new() };
        self.used = self.used + call;
        vec![Event::Tokens(self.used)]
    }

    fn poll(&mut self) -> Vec<Event> {
        let Some(log) = &mut self.log else { return Vec::new() };
        let mut limit = None;
        log.read(|line| read_record(line, &mut limit));
        Vec::from_iter(limit.map(Event::Limited))
    }
}

/// Reads a line of its record. Only the latest request says whether there is a `limit`.
pub fn read_record(line: &str, limit: &mut Option<Limit>) {
    let record: Value = serde_json::from_str(line).unwrap_or_default();
    let request = &record["systemPayload"]["uiEvent"];
    if let Some(status) = request["status_code"].as_u64() {
        let kind = limit_by_wording(string(&request["error_message"]));
        let kind = kind.unwrap_or(LimitKind::RateLimit);
        *limit = (status == 429).then_some(Limit { kind, until: None });
    }
}
