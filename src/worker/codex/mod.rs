//! OpenAI's Codex, through its [`app_server`], or [`exec`] if it is too old for that.

mod app_server;
mod exec;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Abilities, HelpSign, Invocation, Profile, Session, Worker, folder, in_home, variable};
use crate::error::{Code, Result};

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("CODEX_HOME", ".codex")
}

fn config() -> toml::Table {
    read_config(&state_dir().join("config.toml"))
}

/// If it is broken, Codex says so itself.
fn read_config(path: &Path) -> toml::Table {
    let content = fs::read_to_string(path).unwrap_or_default();
    content.trim_start_matches('\u{feff}').parse().unwrap_or_default()
}

/// The variables that a provider in `config.toml` takes its key and its headers from.
fn variables_of(provider: &toml::Value) -> impl Iterator<Item = String> {
    let headers = provider.get("env_http_headers").and_then(toml::Value::as_table);
    let names =
        provider.get("env_key").into_iter().chain(headers.into_iter().flat_map(|it| it.values()));
    names.filter_map(toml::Value::as_str).map(String::from)
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "Codex",
            command: "codex",
            setting: Some("WB_CODEX_CLI"),
            bundled: &[
                "ChatGPT.app/Contents/Resources/codex",
                "ChatGPT.app/Contents/Resources/codex-cli/bin/codex",
                "Codex.app/Contents/Resources/codex",
            ],
            keys: vec!["OPENAI_API_KEY", "CODEX_API_KEY"],
            shared_keys: &[],
            variables: &["CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_*"],
            rule_files: &[".codex/rules", "AGENTS.override.md"],
            temp_variables: &[],
            takes_session_id: false,
            keeps_refused_prompt: true,
            two_way_sign: Some(HelpSign {
                arguments: &["app-server", "--help"],
                mentions: "generate-json-schema",
            }),
            abilities: Abilities {
                steering: true,
                live_tokens: true,
                own_cost_cap: false,
                read_only: true,
            },
            how_to_install: "Run `npm install -g @openai/codex`.",
            how_to_sign_in: "Run `codex login`, or pass a valid CODEX_API_KEY to this server.",
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        if invocation.two_way {
            Ok(Box::new(app_server::open(command, invocation)))
        } else if invocation.is_capped {
            let message =
                "this Codex reports its tokens only at the end, so it cannot keep to a cap";
            Err(Code::Unavailable.error(
                message,
                "Upgrade Codex, or start again without the cap. \
                If it is up to date, run `doctor` to have it tried anew.",
            ))
        } else {
            Ok(Box::new(exec::open(command, invocation)))
        }
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir()]
    }

    fn also_writes(&self) -> Vec<PathBuf> {
        vec![in_home(".codex")]
    }

    fn named_keys(&self) -> Vec<String> {
        let config = config();
        let providers = config.get("model_providers").and_then(toml::Value::as_table);
        providers.into_iter().flat_map(|all| all.values()).flat_map(variables_of).collect()
    }

    fn has_own_login(&self) -> bool {
        let has_provider =
            config().get("model_provider").is_some_and(|it| it.as_str() != Some("openai"));
        has_provider
            || state_dir().join("auth.json").exists()
            || variable("CODEX_API_KEY").is_some()
    }
}

/// The mode of Codex's own sandbox.
fn access(invocation: &Invocation) -> &'static str {
    if invocation.confined {
        // It cannot start inside ours.
        "danger-full-access"
    } else if invocation.read_only {
        "read-only"
    } else {
        "workspace-write"
    }
}

fn add_overrides(command: &mut Command, invocation: &Invocation) {
    command.args(["-c", "approval_policy=\"never\""]);
    command.args(["-c", "features.multi_agent=false"]);
    if invocation.first_on_path.is_some() {
        // In its sandbox, a top-level bash takes its input for a socket, and reads `.bashrc`.
        command.args(["-c", "allow_login_shell=false"]).env("SHLVL", "1");
    }
    if let Some(effort) = invocation.effort {
        command.args(["-c", &format!("model_reasoning_effort=\"{effort}\"")]);
    }
}
