//! The agent CLIs that do the work. Each makes a command line and a [`Session`], and never spawns.

mod acp;
mod claude;
mod codex;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod locate;
mod own_log;
mod project;
mod rpc;
mod session;
mod stream_json;
mod workbuddy;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

pub use acp::greeting;
pub use failure::{classify, limit_by_wording};
pub use locate::Program;
pub use project::ProjectFolders;
pub use session::{DIVIDER, Event, Invocation, Session};

use crate::{
    config::Settings,
    domain::task,
    error::{Error, Result},
    text,
};

/// The workers that need no configuration, the default first.
pub const NAMES: &[&str] = &["workbuddy", "claude", "codex", "gemini", "qwen", "opencode", "kimi"];

pub fn built_in(name: &str) -> Option<Box<dyn Worker>> {
    Some(match name {
        "workbuddy" => Box::new(workbuddy::Cli),
        "claude" => Box::new(claude::Cli),
        "codex" => Box::new(codex::Cli),
        "gemini" => Box::new(acp::gemini::Cli),
        "qwen" => Box::new(acp::qwen::Cli),
        "opencode" => Box::new(acp::opencode::Cli),
        "kimi" => Box::new(acp::kimi::Cli),
        _ => return None,
    })
}

pub fn named(name: &str, settings: &Settings) -> Result<Box<dyn Worker>> {
    if let Some(agent) = settings.agents.get(name) {
        return Ok(Box::new(acp::custom::Cli::new(name, agent)));
    }
    built_in(name).ok_or_else(|| {
        let choices = names(settings).join("`, `");
        Error::invalid(
            format!("there is no worker `{}`", text::head(name, 100)),
            format!("Use one of `{choices}`, or add it to [workers] in config.toml."),
        )
    })
}

pub fn names(settings: &Settings) -> Vec<&str> {
    NAMES.iter().copied().chain(settings.agents.keys().map(String::as_str)).collect()
}

pub fn all(settings: &Settings) -> impl Iterator<Item = Box<dyn Worker>> {
    names(settings).into_iter().filter_map(|name| named(name, settings).ok())
}

pub trait Worker {
    fn profile(&self) -> Profile<'_>;

    /// Adds the arguments for one run to `command`, and returns our side of that run.
    fn open(&self, command: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>>;

    fn locate(&self, settings: &Settings) -> Result<Program> {
        let profile = self.profile();
        locate::find(&profile, profile.setting.and_then(|name| settings.get(name)))
    }

    /// The folders that it has to write to, which are made if they are missing.
    fn state_dirs(&self) -> Vec<PathBuf>;

    /// What else it writes to, if that exists.
    fn also_writes(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The keys that its user's settings name, which it gets even if they are ours for planning.
    fn named_keys(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it works without the keys that our own settings file has for planning.
    fn has_own_login(&self) -> bool {
        true
    }

    /// How it will differ from what its user would expect in this project, in sentences.
    fn caveats(&self, _project: &ProjectFolders, _settings: &Settings) -> Vec<String> {
        Vec::new()
    }
}

/// How a worker is found and set up, and what it can do.
#[derive(Default)]
pub struct Profile<'a> {
    pub title: &'a str,
    pub command: &'a str,
    /// The setting that overrides the search.
    pub setting: Option<&'a str>,
    /// Copies inside desktop apps, relative to an `Applications` folder.
    pub bundled: &'a [&'a str],
    /// The variables that hold its credentials, which no other child gets.
    pub keys: Vec<&'a str>,
    /// Those of other providers that it can use too.
    pub shared_keys: &'a [&'a str],
    /// Its other variables, which a host has to pass on. `PREFIX_*` stands for those that are set.
    pub variables: &'a [&'a str],
    /// A project's files with rules for it, which it finds only in its own folders.
    pub rule_files: &'a [&'a str],
    /// Variables that it reads instead of TMPDIR.
    pub temp_variables: &'a [&'a str],
    /// We choose the id of a new session. Otherwise it tells us.
    pub takes_session_id: bool,
    /// A prompt that the model never answered is still in the session when that is resumed.
    pub keeps_refused_prompt: bool,
    /// Set if some versions can only be given one prompt for each run.
    pub two_way_sign: Option<HelpSign>,
    pub abilities: Abilities,
    pub how_to_install: &'a str,
    pub how_to_sign_in: &'a str,
}

impl Profile<'_> {
    /// Where the user can say which program to run.
    pub fn place_of_path(&self) -> &str {
        self.setting.unwrap_or("its `command` in config.toml")
    }
}

/// How a program's help shows that it can hold a two-way session.
#[derive(Clone, Copy)]
pub struct HelpSign {
    pub arguments: &'static [&'static str],
    pub mentions: &'static str,
}

#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// It takes a message during its turn.
    pub steering: bool,
    /// It reports tokens after each call of the model.
    pub live_tokens: bool,
    /// It knows the price of its models, and stops at a cost that it is given.
    pub own_cost_cap: bool,
    /// It can be kept from writing.
    pub read_only: bool,
}

impl dyn Worker {
    pub fn new_session(&self) -> task::Session {
        task::Session {
            id: self.profile().takes_session_id.then(|| uuid::Uuid::new_v4().to_string()),
            ..task::Session::default()
        }
    }

    /// Every credential that it may be given.
    pub fn keys(&self) -> Vec<String> {
        let Profile { keys, shared_keys, .. } = self.profile();
        keys.iter().chain(shared_keys).map(|&name| name.into()).chain(self.named_keys()).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_home(path: impl AsRef<Path>) -> PathBuf {
    env::home_dir().unwrap_or_default().join(path)
}

/// The folder that the variable `moved_by` names, or else `usual` under HOME.
fn folder(moved_by: &str, usual: &str) -> PathBuf {
    variable(moved_by).map_or_else(|| in_home(usual), PathBuf::from)
}
