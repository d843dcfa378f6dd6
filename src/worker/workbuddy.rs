//! Tencent's CodeBuddy CLI, alone or inside the WorkBuddy desktop app.

use std::{
    env,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use directories::BaseDirs;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{
    Abilities, Event, Invocation, Profile, ProjectFolders, Session, Worker, folder, in_home,
    limit_by_wording,
    own_log::{OwnLog, entries},
    stream_json::{self, Output, PROBE, PROBE_MARK, Prompt, TokenSource},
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
    json::{items, string},
    os::search,
};

const EXTRA_PATHS: &str = "WORKBUDDY_EXTRA_PATHS";
const PROJECT_SETTINGS: &[&str] = &[".codebuddy/settings.json", ".codebuddy/settings.local.json"];

pub struct Cli;

fn state_dir() -> PathBuf {
    folder("CODEBUDDY_CONFIG_DIR", ".codebuddy")
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: "the CodeBuddy CLI",
            command: "codebuddy",
            setting: Some("WB_CLI"),
            bundled: &[
                "WorkBuddy.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
                "WorkBuddy AI.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
            ],
            keys: vec!["CODEBUDDY_API_KEY", "CODEBUDDY_AUTH_TOKEN"],
            shared_keys: &[],
            variables: &[
                "CODEBUDDY_INTERNET_ENVIRONMENT",
                "CODEBUDDY_BASE_URL",
                "CODEBUDDY_CONFIG_DIR",
                "CODEBUDDY_*",
            ],
            rule_files: &["CODEBUDDY.local.md"],
            temp_variables: &[],
            takes_session_id: true,
            keeps_refused_prompt: true,
            two_way_sign: Some(stream_json::TWO_WAY_SIGN),
            abilities: Abilities {
                steering: true,
                live_tokens: true,
                own_cost_cap: false,
                read_only: true,
            },
            how_to_install: "Install WorkBuddy, \
                or run `npm install -g @tencent-ai/codebuddy-code`.",
            how_to_sign_in: "Run `codebuddy` and enter /login, or pass CODEBUDDY_API_KEY to this \
                server. The desktop app may not share its login: if so, set WB_CLI to the \
                standalone CLI.",
        }
    }

    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        if let Some(folder) = &invocation.first_on_path {
            // It puts these before the PATH of the user's shell, for each command.
            let others = env::var_os(EXTRA_PATHS).unwrap_or_default();
            command.env(
                EXTRA_PATHS,
                search::join([folder.clone()].into_iter().chain(env::split_paths(&others))),
            );
        }
        stream_json::configure(command, invocation, "user", Effort::Minimal);
        if let Some(rules) = stream_json::project_rules(invocation, PROJECT_SETTINGS) {
            command.args(["--settings", &rules.to_string()]);
        }
        command
            .env("CODEBUDDY_DISABLE_AUTO_MEMORY", "1")
            .env("CODEBUDDY_MEMORY_EXTRACTION_DISABLED", "1")
            .env("CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS", "1");
        // The desktop app leaves these behind, and they break a nested CLI.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ACC_PRODUCT_CONFIG") {
                command.env_remove(name);
            }
        }
        Ok(Box::new(CodeBuddy {
            prompt: Prompt::new(invocation),
            output: Output::new(invocation, TokenSource::ModelUsage),
            retries: Retries::new(invocation.session.id.clone().unwrap_or_default()),
            is_in_turn: false,
            sent: Vec::new(),
        }))
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        vec![state_dir()]
    }

    fn also_writes(&self) -> Vec<PathBuf> {
        // Where it saves a login that it has refreshed.
        let login = "CodeBuddyExtension/Data/Public/auth";
        let data = BaseDirs::new().map(|dirs| dirs.data_dir().join(login));
        let usual = [".codebuddy", ".workbuddy", ".workbuddy-ai"].map(in_home);
        usual.into_iter().chain([in_home(".local/share").join(login)]).chain(data).collect()
    }

    fn caveats(&self, project: &ProjectFolders, _: &Settings) -> Vec<String> {
        stream_json::unreadable_rules(project, PROJECT_SETTINGS)
    }
}

/// It is never sent a second `user` line, which would start a second agent in the same folder.
struct CodeBuddy {
    prompt: Prompt,
    output: Output,
    retries: Retries,
    /// It has replayed the prompt.
    is_in_turn: bool,
    /// The messages that it has yet to replay, each by its first line, since it tidies the text.
    sent: Vec<(MessageId, String)>,
}

fn steer_request(id: &str, text: &str) -> Event {
    let request = json!({"subtype": "steer", "content_blocks": stream_json::text_blocks(text)});
    stream_json::control(id, request)
}

impl CodeBuddy {
    fn replayed(&mut self, message: &Value) -> Vec<Event> {
        self.is_in_turn = true;
        let lines: Vec<&str> =
            items(&message["content"]).flat_map(|it| string(&it["text"]).lines()).collect();
        let arrived = self.sent.extract_if(.., |(_, first)| lines.contains(&first.as_str()));
        arrived.map(|(id, _)| Event::Arrived(id)).collect()
    }
}

impl Session for CodeBuddy {
    fn begin(&mut self) -> Vec<Event> {
        // Its help does not list `steer`, and with no turn to steer the request does nothing.
        self.prompt.begin(steer_request(PROBE, ""))
    }

    fn read(&mut self, line: &Value) -> Vec<Event> {
        let mut events = Vec::from_iter(self.prompt.on_line());
        if line["type"] == "control_response"
            && string(&line["response"]["error"]).contains("subtype")
        {
            events.push(Event::Unsteerable);
        }
        if line["type"] == "user" && line["isReplay"] == true {
            events.extend(self.replayed(&line["message"]));
        }
        events.extend(self.output.read(line));
        // It tries again after a rate limit, and gives up at once on a spent quota.
        if let Some(Event::Failed(FailureKind::Quota, message)) = events.last() {
            self.retries.read();
            let guess = if self.retries.has_any { LimitKind::RateLimit } else { LimitKind::Quota };
            let kind = limit_by_wording(message).unwrap_or(guess);
            events.insert(events.len() - 1, Event::Limited(Limit { kind, until: None }));
        }
        events
    }

    fn poll(&mut self) -> Vec<Event> {
        if self.retries.read_at.elapsed() < Duration::from_millis(500) {
            return Vec::new();
        }
        self.retries.read()
    }

    fn unsent_prompt(&mut self) -> Option<&mut String> {
        self.prompt.unsent.as_mut()
    }

    fn steer(&mut self, id: MessageId, text: &str) -> Option<Vec<Event>> {
        if !self.is_in_turn {
            return None;
        }
        self.sent.push((id, text.lines().next()?.into()));
        Some(vec![steer_request(&id.to_string(), text)])
    }

    fn interrupt(&mut self) -> Vec<Event> {
        Vec::from_iter(self.is_in_turn.then(stream_json::interrupt))
    }

    /// The probe's answer is always an error, which would mislead a reader.
    fn unlogged(&self) -> &'static [&'static str] {
        &[PROBE_MARK]
    }
}

/// Its waits after a 429, which only its log shows. All its processes share the day's folder.
struct Retries {
    log: OwnLog,
    read_at: Instant,
    lines: RetryLines,
    has_any: bool,
}

impl Retries {
    fn new(session: String) -> Self {
        let log = OwnLog::follow(|| {
            let is_day = |path: &PathBuf| {
                path.file_name().is_some_and(|name| name.to_string_lossy().parse::<Date>().is_ok())
            };
            let today = entries(&state_dir().join("logs")).filter(is_day).max();
            today.iter().flat_map(|folder| entries(folder)).collect()
        });
        Self { log, read_at: Instant::now(), lines: RetryLines::new(session), has_any: false }
    }

    fn read(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        self.log.read(|line| events.extend(self.lines.read(line)));
        self.has_any |= !events.is_empty();
        self.read_at = Instant::now();
        events
    }
}

/// Picks our session's waits out of the lines of its log.
pub struct RetryLines {
    session: String,
    /// As its lines give it, once one of them has named our session.
    process: Option<String>,
}

impl RetryLines {
    pub fn new(session: String) -> Self {
        Self { session, process: None }
    }

    pub fn read(&mut self, line: &str) -> Option<Event> {
        let process = number_after("[pid=", line)?;
        if line.contains(&self.session) {
            self.process.get_or_insert_with(|| process.into());
        }
        if self.process.as_deref() != Some(process) || !line.contains("status=429") {
            return None;
        }
        let delay = number_after("delayMs=", line)?.parse().ok()?;
        Some(Event::retrying_in(Duration::from_millis(delay)))
    }
}

fn number_after<'a>(label: &str, line: &'a str) -> Option<&'a str> {
    line.split_once(label)?.1.split(|character: char| !character.is_ascii_digit()).next()
}
