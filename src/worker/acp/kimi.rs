//! Moonshot's Kimi Code. Its tokens, its retries and why a turn failed are only in its own record.

use std::{path::PathBuf, process::Command, time::Duration};

use serde_json::Value;

use super::{Dialect, session::Acp};
use crate::{
    config::Settings,
    domain::{budget::Tokens, job::FailureKind},
    error::Result,
    json::{count, string},
    worker::{
        Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker,
        failure::classify_reply,
        folder,
        own_log::{OwnLog, entries},
        project::json_or_null,
    },
};

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("KIMI_CODE_HOME", ".kimi-code")
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "Kimi Code",
            command: "kimi",
            setting: Some("WB_KIMI_CLI"),
            keys: vec!["KIMI_MODEL_API_KEY"],
            variables: &["KIMI_*"],
            abilities: Abilities { live_tokens: true, ..Abilities::default() },
            how_to_install: "Run `npm install -g @moonshot-ai/kimi-code`.",
            how_to_sign_in: "Run `kimi login`.",
            ..Profile::default()
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        command.arg("acp").env("KIMI_CODE_NO_AUTO_UPDATE", "1");
        if invocation.first_on_path.is_some() {
            // A top-level bash whose input is a socket reads `.bashrc`.
            command.env("SHLVL", "1");
        }
        Ok(Acp::open(invocation, Kimi::default()))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir()]
    }

    fn caveats(&self, project: &ProjectFolders, _: &Settings) -> Vec<String> {
        let mut files = project.own_files(&[".mcp.json", ".kimi-code/mcp.json"]);
        files.push(state_dir().join("mcp.json"));
        let has_servers = files.iter().any(|path| json_or_null(path)["mcpServers"].is_object());
        let caveat = "Kimi Code has no switch for MCP servers. It starts yours, and the project's \
                      if you have trusted its folder.";
        Vec::from_iter(has_servers.then(|| caveat.into()))
    }
}

#[derive(Default)]
struct Kimi {
    used: Tokens,
    log: Option<OwnLog>,
}

impl Dialect for Kimi {
    fn hides_failures(&self) -> bool {
        true
    }

    /// Each of its sub-agents has a record too.
    fn begin_turn(&mut self, session: &str) {
        let agents = PathBuf::from(session).join("agents");
        self.log = Some(OwnLog::follow(move || {
            let projects = entries(&state_dir().join("sessions"));
            let agents = projects.flat_map(|project| entries(&project.join(&agents)));
            agents.map(|agent| agent.join("wire.jsonl")).collect()
        }));
    }

    fn poll(&mut self) -> Vec<Event> {
        let Some(log) = &mut self.log else { return Vec::new() };
        let mut events = Vec::new();
        log.read(|line| events.extend(read_record(line, &mut self.used)));
        events
    }
}

/// Reads a line of its record, and adds the line's tokens to those `used`.
pub fn read_record(line: &str, used: &mut Tokens) -> Option<Event> {
    let record: Value = serde_json::from_str(line).ok()?;
    match string(&record["type"]) {
        "usage.record" => {
            let of = |name: &str| count(&record["usage"][name]);
            let cached = of("inputCacheRead");
            let input =
                of("inputOther").saturating_add(of("inputCacheCreation")).saturating_add(cached);
            *used = *used + Tokens { input, cached, output: of("output") };
            Some(Event::Tokens(*used))
        }
        "turn.step.retrying" if record["statusCode"] == 429 => {
            Some(Event::retrying_in(Duration::from_millis(record["delayMs"].as_f64()? as u64)))
        }
        "turn.ended" if record["reason"] == "failed" && record["agentId"] == "main" => {
            let (error, message) = (&record["error"], string(&record["error"]["message"]));
            let kind = classify_reply(message, error["details"]["statusCode"].as_u64());
            Some(Event::Fatal(kind.unwrap_or(FailureKind::Model), message.into()))
        }
        _ => None,
    }
}
