//! opencode. It reports the tokens of a turn's last call only, so we take just its cost.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{Dialect, Steering, session::Acp};
use crate::{
    config::Settings,
    domain::limit::Limit,
    error::{Error, Result},
    json::{items, names},
    worker::{
        Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker, folder, in_home,
        limit_by_wording, project::json_or_null, variable,
    },
};

const OVERRIDES: &str = "OPENCODE_CONFIG_CONTENT";
const PROJECT_SETTINGS: &[&str] =
    &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
const PLUGIN_FOLDERS: &[&str] = &[".opencode/plugin", ".opencode/plugins"];

pub struct Cli;

fn config_dir() -> PathBuf {
    folder("XDG_CONFIG_HOME", ".config").join("opencode")
}

fn data_dir() -> PathBuf {
    folder("XDG_DATA_HOME", ".local/share").join("opencode")
}

fn user_settings() -> Vec<Value> {
    let moved = variable("OPENCODE_CONFIG_DIR").map(PathBuf::from);
    let folders = [config_dir(), in_home(".opencode")].into_iter().chain(moved);
    let usual = folders
        .flat_map(|dir| ["config.json", "opencode.json", "opencode.jsonc"].map(|it| dir.join(it)));
    let files = usual.chain(variable("OPENCODE_CONFIG").map(PathBuf::from));
    files.map(|path| json_or_null(&path)).collect()
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "opencode",
            command: "opencode",
            setting: Some("WB_OPENCODE_CLI"),
            keys: vec!["OPENCODE_API_KEY"],
            shared_keys: &["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY"],
            variables: &["XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "OPENCODE_*"],
            rule_files: PROJECT_SETTINGS,
            abilities: Abilities { steering: true, read_only: true, ..Abilities::default() },
            how_to_install: "Run `npm install -g opencode-ai`.",
            how_to_sign_in: "Run `opencode auth login`.",
            ..Profile::default()
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        // Only its log shows a request that it retries.
        command.args(["acp", "--print-logs", "--log-level", "ERROR"]);
        command.env("OPENCODE_DISABLE_AUTOUPDATE", "1");
        command.env(OVERRIDES, overrides(invocation)?.to_string());
        if has_plugins(invocation.project) {
            command.env("OPENCODE_PURE", "1");
        }
        Ok(Acp::open(invocation, Opencode))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        let others = [folder("XDG_STATE_HOME", ".local/state"), folder("XDG_CACHE_HOME", ".cache")];
        others
            .map(|dir| dir.join("opencode"))
            .into_iter()
            .chain([data_dir(), config_dir()])
            .collect()
    }

    /// Its settings name them as `{env:NAME}`.
    fn named_keys(&self) -> Vec<String> {
        let providers: String =
            user_settings().iter().map(|it| it["provider"].to_string()).collect();
        let named = providers.split("{env:").skip(1).filter_map(|rest| rest.split('}').next());
        named.map(String::from).collect()
    }

    fn caveats(&self, project: &ProjectFolders, _: &Settings) -> Vec<String> {
        let caveat = "The project has plugins, so the hooks of all opencode plugins are off. It \
                      still loads the project's plugin files, which runs their top-level code.";
        Vec::from_iter(has_plugins(project).then(|| caveat.into()))
    }
}

fn has_plugins(project: &ProjectFolders) -> bool {
    let lists_some = |path: &PathBuf| items(&json_or_null(path)["plugin"]).next().is_some();
    !project.own_files(PLUGIN_FOLDERS).is_empty()
        || project.own_files(PROJECT_SETTINGS).iter().any(lists_some)
}

/// The user's own overrides, with every MCP server turned off, and with ours for planning.
fn overrides(invocation: &Invocation) -> Result<Value> {
    let given = variable(OVERRIDES).map_or(Ok(json!({})), |text| serde_json::from_str(&text));
    let Some(mut overrides) = given.ok().filter(Value::is_object) else {
        return Err(Error::invalid(format!("{OVERRIDES} is no JSON object"), "Mend or unset it."));
    };
    let projects = invocation.project.own_files(PROJECT_SETTINGS);
    let mut all = [user_settings(), vec![overrides.clone()]].concat();
    all.extend(projects.iter().map(|path| json_or_null(path)));
    let servers = all.iter().flat_map(|settings| names(&settings["mcp"]));
    overrides["mcp"] =
        Value::Object(servers.map(|it| (it.into(), json!({"enabled": false}))).collect());
    if invocation.read_only {
        // An agent's own rules beat all others. A question that we refused would end the turn.
        let rules =
            json!({"edit": "deny", "bash": "deny", "task": "deny", "external_directory": "deny"});
        overrides["agent"] = json!({"build": {"permission": rules}});
        overrides["default_agent"] = "build".into();
    }
    Ok(overrides)
}

struct Opencode;

impl Dialect for Opencode {
    fn steering(&self) -> Steering {
        Steering::SecondPrompt
    }

    /// The line has the provider's words, and no status.
    fn read_stderr(&mut self, text: &str) -> Vec<Event> {
        let is_failed_request = |line: &&str| {
            line.contains(r#"message="stream error""#) && line.contains("small=false")
        };
        let kinds = text.lines().filter(is_failed_request).filter_map(limit_by_wording);
        kinds.map(|kind| Event::Limited(Limit { kind, until: None })).collect()
    }
}
