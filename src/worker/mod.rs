//! The agent CLIs that do the work. Each maps arguments out and events in, and never spawns.

mod locate;
mod stream_json;

use std::{env, path::PathBuf, process::Command};

pub use locate::Program;

use crate::{
    config::Settings,
    domain::{
        history::Usage,
        job::{Failure, FailureKind},
        task::{Effort, Session},
    },
    error::{Error, Hint, Result},
    text,
};

macro_rules! workers {
    ($($name:ident),*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];
        pub const ALL: &[&dyn Worker] = &[$(&$name::Cli),*];
    };
}

// Every worker, the default first.
mod claude;
mod codex;
mod workbuddy;
workers!(workbuddy, claude, codex);

pub fn named(name: &str) -> Result<&'static dyn Worker> {
    let index = NAMES.iter().position(|known| *known == name);
    index.map(|index| ALL[index]).ok_or_else(|| {
        Error::invalid(format!("there is no worker `{name}`"), format!("Use one of {NAMES:?}."))
    })
}

pub trait Worker: Sync {
    fn profile(&self) -> Profile;
    fn configure(&self, command: &mut Command, invocation: &Invocation);
    fn reader(&self, invocation: &Invocation) -> Box<dyn Reader>;
}

/// How a worker is found and set up.
pub struct Profile {
    pub title: &'static str,
    pub command: &'static str,
    /// The setting that overrides the search.
    pub setting: &'static str,
    /// Copies inside desktop apps, relative to an `Applications` folder.
    pub bundled: &'static [&'static str],
    /// The variables that hold its provider's credentials, which no other child gets.
    pub keys: &'static [&'static str],
    /// What it has to write under HOME, its main folder first, and the variable that moves that.
    pub state: &'static [&'static str],
    pub state_variable: &'static str,
    /// Variables that it reads instead of TMPDIR.
    pub temp_variables: &'static [&'static str],
    /// We choose the id of a new session. Otherwise it tells us.
    pub takes_session_id: bool,
    pub how_to_install: &'static str,
    pub how_to_sign_in: &'static str,
}

/// What one run of a worker is asked for. The prompt goes on stdin.
pub struct Invocation<'a> {
    pub session: &'a Session,
    pub model: Option<&'a str>,
    pub effort: Option<Effort>,
    pub max_turns: u32,
    pub read_only: bool,
    /// It runs inside our sandbox.
    pub confined: bool,
    /// It has to stay first on PATH, which a login shell would set anew.
    pub first_on_path: Option<PathBuf>,
}

pub trait Reader {
    /// Reads one JSON line. Whatever it does not understand yields no event.
    fn read(&mut self, line: &str) -> Vec<Event>;
}

#[derive(Debug, PartialEq)]
pub enum Event {
    Session(String),
    Model(String),
    /// `writes` are the files that the call names as its targets.
    ToolStarted {
        id: String,
        tool: String,
        summary: String,
        writes: Vec<String>,
    },
    ToolEnded {
        id: String,
        ok: bool,
        denied: bool,
    },
    /// All that this run has used so far.
    Usage(Usage),
    Answered(String),
    Failed(FailureKind, String),
    /// A failure that the worker would go on past, so we stop it.
    Fatal(FailureKind, String),
    /// A tool that the worker was not allowed to use.
    Denied(String),
}

impl dyn Worker + '_ {
    pub fn locate(&self, settings: &Settings) -> Result<Program> {
        let profile = self.profile();
        locate::find(&profile, settings.get(profile.setting))
    }

    pub fn state_paths(&self) -> Vec<PathBuf> {
        let Profile { state, state_variable, .. } = self.profile();
        let moved = env::var_os(state_variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        moved
            .into_iter()
            .chain(state.iter().filter_map(|name| Some(env::home_dir()?.join(name))))
            .collect()
    }

    pub fn new_session(&self) -> Session {
        Session {
            id: self.profile().takes_session_id.then(|| uuid::Uuid::new_v4().to_string()),
            ..Session::default()
        }
    }

    /// Adds the remedy to a failure.
    pub fn explain(&self, kind: FailureKind, message: &str) -> Failure {
        let profile = self.profile();
        let hint = match kind {
            FailureKind::Auth => profile.how_to_sign_in.into(),
            FailureKind::Quota => "The account is rate-limited or out of credit. \
                Wait or top up, or continue with another model."
                .into(),
            FailureKind::Model => "The model failed or does not exist. \
                Continue to try again, or continue with another model."
                .into(),
            FailureKind::MaxTurns => Hint::RaiseMaxTurns,
            FailureKind::Stalled => Hint::RaiseStallLimit,
            FailureKind::SessionLost => Hint::UseFreshSession,
            FailureKind::Spawn => format!(
                "Upgrade {}, or point {} at a working copy.",
                profile.title, profile.setting
            )
            .into(),
            _ => Hint::ReadWorkerOutput,
        };
        kind.failure(text::head(message, 2000), hint)
    }
}

/// Recognises a failure by its wording, for the many that come with no code.
pub fn classify(message: &str) -> Option<FailureKind> {
    use FailureKind::*;
    const SIGNS: &[(FailureKind, &[&str])] = &[
        (SessionLost, &["no conversation found", "no rollout found"]),
        (MaxTurns, &["max turns"]),
        (Spawn, &["unknown option", "unexpected argument"]),
        (Auth, &["authentication required", "unauthorized", "not logged in", "invalid api key"]),
        (
            Quota,
            &[
                "quota",
                "rate limit",
                "usage limit",
                "credit balance",
                "too many requests",
                "额度",
                "积分不足",
            ],
        ),
        (Model, &["model not found", "unknown model", "invalid model", "service info not found"]),
    ];
    let message = text::head(message, 8192).to_lowercase();
    let found = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    found.map(|&(kind, _)| kind)
}

fn classify_http(status: u64) -> Option<FailureKind> {
    match status {
        401 | 403 => Some(FailureKind::Auth),
        402 | 429 => Some(FailureKind::Quota),
        400..600 => Some(FailureKind::Model),
        _ => None,
    }
}
