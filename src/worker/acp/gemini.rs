//! Google's Gemini CLI.

use std::{path::PathBuf, process::Command, time::Duration};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{
    Dialect, NO_MCP_SERVER, session::Acp, temporary_file, tokens_of, trust::is_checkout_trusted,
};
use crate::{
    config::Settings,
    domain::budget::Tokens,
    error::Result,
    json::{count, string},
    worker::{
        Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker, folder,
        limit_by_wording, project::json_or_null, variable,
    },
};

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const PROJECT_SETTINGS: &[&str] = &[".gemini/settings.json"];
/// Refusing permission is not enough: the user's own rules may allow a tool without asking.
const READ_ONLY_POLICY: &str = r#"[[rule]]
toolName = ["write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
"#;

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("GEMINI_CLI_HOME", "").join(".gemini")
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "Gemini CLI",
            command: "gemini",
            setting: Some("WB_GEMINI_CLI"),
            keys: vec!["GEMINI_API_KEY"],
            variables: &["GOOGLE_CLOUD_PROJECT", "GOOGLE_*", "GEMINI_*"],
            rule_files: &[".gemini/settings.json", ".gemini/policies"],
            abilities: Abilities { live_tokens: true, read_only: true, ..Abilities::default() },
            how_to_install: "Run `npm install -g @google/gemini-cli`.",
            how_to_sign_in: "Run `gemini` and sign in, or pass a valid GEMINI_API_KEY to this \
                server. One in our config.toml is for planning, unless `pass_env` names it. It \
                reads no `.env` file in a folder that it does not trust, or whose hooks we keep \
                off.",
            ..Profile::default()
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        command.args(["--acp", "--approval-mode", "default"]);
        command.args(["--allowed-mcp-server-names", NO_MCP_SERVER]);
        if let Some(model) = invocation.model {
            command.args(["--model", model]);
        }
        // A worktree is trusted as its checkout is.
        command.env(TRUST, distrust(invocation.project).is_none().to_string());
        let mut gemini = Gemini::default();
        if invocation.read_only {
            let file = temporary_file(invocation.temp, ".toml", READ_ONLY_POLICY)?;
            command.arg("--admin-policy").arg(file.path());
            gemini._policy = Some(file);
        }
        Ok(Acp::open(invocation, gemini))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir()]
    }

    fn caveats(&self, project: &ProjectFolders, _: &Settings) -> Vec<String> {
        if project.own_files(&["GEMINI.md", ".gemini"]).is_empty() {
            return Vec::new();
        }
        let caveat = |reason| format!("Gemini CLI ignores GEMINI.md and .gemini here, {reason}.");
        Vec::from_iter(distrust(project).map(caveat))
    }
}

/// Why it must not read the project's settings, if there is a reason.
fn distrust(project: &ProjectFolders) -> Option<&'static str> {
    let commands = ["/hooks", "/mcp/serverCommand", "/tools/discoveryCommand"];
    if commands.iter().any(|pointer| project.may_set(PROJECT_SETTINGS, pointer)) {
        Some("since nothing else keeps the project's hooks and commands from running")
    } else if is_trusted(project) {
        None
    } else {
        Some("until you run `gemini` in the project and trust it")
    }
}

fn is_trusted(project: &ProjectFolders) -> bool {
    if let Some(given) = variable(TRUST) {
        return given == "true";
    }
    let settings = json_or_null(&state_dir().join("settings.json"));
    if settings["security"]["folderTrust"]["enabled"] == false {
        return true;
    }
    let moved = variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    is_checkout_trusted(project, &moved.unwrap_or(state_dir().join("trustedFolders.json")))
}

#[derive(Default)]
struct Gemini {
    /// Removed when the session is dropped.
    _policy: Option<NamedTempFile>,
    used: Tokens,
}

impl Dialect for Gemini {
    fn takes_model_flag(&self) -> bool {
        true
    }

    fn read_update(&mut self, update: &Value) -> Vec<Event> {
        match string(&update["sessionUpdate"]) {
            // One call's input and output together. Only the turn's reply tells them apart.
            "usage_update" => {
                self.used =
                    self.used + Tokens { input: count(&update["used"]), ..Tokens::default() };
                vec![Event::Tokens(self.used)]
            }
            "agent_thought_chunk" => Vec::from_iter(retry(string(&update["content"]["text"]))),
            _ => Vec::new(),
        }
    }

    fn read_reply(&mut self, reply: &Value) -> Vec<Event> {
        Vec::from_iter(tokens_of(&reply["usage"]).map(Event::Tokens))
    }
}

/// Reads "[Retry 1/10] CAUSE. Retrying in 4s...".
fn retry(thought: &str) -> Option<Event> {
    let (cause, delay) = thought.strip_prefix("[Retry ")?.rsplit_once("Retrying in ")?;
    let delay = Duration::from_secs(delay.strip_suffix("s...")?.parse().ok()?);
    let is_limit = cause.contains("429") || limit_by_wording(cause).is_some();
    is_limit.then(|| Event::retrying_in(delay))
}
