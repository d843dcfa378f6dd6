//! Settings, resolved once at start-up into values that the rest of the program trusts.

mod agents;
mod runners;
mod tables;
mod values;

use std::{
    collections::BTreeMap,
    env,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

pub use agents::Agent;
use directories::BaseDirs;
pub use runners::{Cluster, Container, Runner, RunnerKind};
use values::Values;
pub use values::is_setting_key;

use crate::{
    domain::{named_enum, placement::LOCAL, plan::MOST_CONTEXT_TOKENS, task::Effort},
    error::{Code, Error, Result},
    text::{self, redact::Secrets},
};

const FOLDER: &str = "workbuddy-mcp";
pub const KEYS: &[&str] = &[
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "XAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "WB_CHAT_API_KEY",
    "CODEBUDDY_API_KEY",
];
pub const GITHUB_TOKENS: &[&str] =
    &["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

named_enum! {
    pub enum ToolSet { All, Tasks, Plans }
}

#[derive(Clone)]
pub struct Settings {
    pub worker: String,
    /// For that worker only.
    pub model: Option<String>,
    /// The workers that the user has added.
    pub agents: BTreeMap<String, Agent>,
    pub runners: BTreeMap<String, Runner>,
    /// The one for a task that names none.
    pub runner: Option<String>,
    /// A shell command.
    pub notify: Option<String>,
    pub sandbox: bool,
    pub sandbox_writable: Vec<PathBuf>,
    pub allowed_roots: Vec<PathBuf>,
    /// The PATH of the user's shell, as `install` found it.
    pub shell_path: Vec<PathBuf>,
    pub state_dir: PathBuf,
    /// Set if worktrees are not to go under the state directory.
    pub worktrees_dir: Option<PathBuf>,
    pub max_concurrent: usize,
    pub detach: bool,
    pub tools: ToolSet,
    pub plan_model: Option<String>,
    pub plan_effort: Option<Effort>,
    /// The most tokens of a prompt that the codebase may take.
    pub plan_budget: Option<usize>,
    /// How long a model API may send nothing, if the user has said.
    pub plan_idle: Option<Duration>,
    pub search: bool,
    pub publish: bool,
    pub config_dir: PathBuf,
    pub secrets: Secrets,
    values: Values,
}

impl Settings {
    /// `flags` are variables given on the command line. `workers` are those that are built in.
    pub fn load(flags: Vec<(&str, String)>, workers: &[&str]) -> Result<Self> {
        let file = config_dir()?.join("config.toml");
        Self::from_values(Values::gather(Some(&file), flags)?, workers)
    }

    /// For a supervisor, which is handed its caller's settings as variables.
    pub fn inherited(workers: &[&str]) -> Result<Self> {
        Self::from_values(Values::gather(None, Vec::new())?, workers)
    }

    fn from_values(values: Values, workers: &[&str]) -> Result<Self> {
        let here = env::current_dir().ok().filter(|dir| dir.parent().is_some());
        let agents = values.agents(workers)?;
        let workers: Vec<&str> =
            workers.iter().copied().chain(agents.keys().map(String::as_str)).collect();
        let runners = values.runners()?;
        let places: Vec<&str> = runners.keys().map(String::as_str).chain([LOCAL]).collect();
        let runner = values.one_of("WB_RUNNER", &places)?.filter(|name| name != LOCAL);
        let search = values.switch("WB_PLAN_SEARCH")?.or(values.switch("YELLHORN_MCP_SEARCH")?);
        let effort = values.choice("WB_PLAN_EFFORT")?;
        let idle_seconds = number(&values, "WB_PLAN_IDLE_SECONDS", 1..=86_400)?;
        Ok(Self {
            model: values.model("WB_MODEL")?,
            worker: values.one_of("WB_WORKER", &workers)?.unwrap_or(workers[0].into()),
            agents,
            runners,
            runner,
            notify: values.get("WB_NOTIFY").map(String::from),
            sandbox: values.switch("WB_SANDBOX")?.unwrap_or(false),
            sandbox_writable: values.paths("WB_SANDBOX_WRITABLE")?.unwrap_or_default(),
            allowed_roots: values
                .paths("WB_ALLOWED_ROOTS")?
                .unwrap_or_else(|| Vec::from_iter(here)),
            state_dir: values.path("WB_STATE_DIR").unwrap_or(base_dirs()?.data_dir().join(FOLDER)),
            shell_path: values.spelled_paths("WB_PATH")?.unwrap_or_default(),
            worktrees_dir: worktrees_dir(&values)?,
            max_concurrent: number(&values, "WB_MAX_CONCURRENT", 1..=256)?.unwrap_or(8),
            detach: values.switch("WB_DETACH")?.unwrap_or(false),
            tools: values.choice("WB_TOOLS")?.unwrap_or(ToolSet::All),
            plan_model: values.model("WB_PLAN_MODEL")?.or(values.model("YELLHORN_MCP_MODEL")?),
            plan_effort: effort.or(values.choice("YELLHORN_MCP_REASONING_EFFORT")?),
            plan_budget: number(&values, "WB_PLAN_BUDGET", 1..=MOST_CONTEXT_TOKENS as usize)?,
            plan_idle: idle_seconds.map(|seconds| Duration::from_secs(seconds as u64)),
            search: search.unwrap_or(true),
            publish: publishes(&values)?,
            config_dir: config_dir()?,
            secrets: secrets(&values),
            values,
        })
    }

    /// `publish` is set only because Yellhorn's settings are in use.
    pub fn implies_publishing(&self) -> bool {
        self.publish && self.get("WB_PUBLISH").is_none()
    }

    /// Allows any directory, unless roots have been set.
    pub fn unfenced(mut self) -> Self {
        if self.get("WB_ALLOWED_ROOTS").is_none() {
            self.allowed_roots = vec!["/".into()];
        }
        self
    }

    /// For a task of our own, which is no news to the user.
    pub fn stop_notifying(&mut self) {
        self.notify = None;
        self.values.blank("WB_NOTIFY");
    }

    /// Makes this the default worker. The model that was set is for the other.
    pub fn choose_worker(&mut self, name: &str) {
        if name != self.worker {
            self.worker = name.into();
            self.model = None;
        }
    }

    /// The runner for a caller who has asked for this one, or for none in particular.
    pub fn choose_runner(&self, given: Option<&str>) -> Result<Option<String>> {
        match given.map(str::to_lowercase) {
            None => Ok(self.runner.clone()),
            Some(name) if name == LOCAL => Ok(None),
            Some(name) => {
                self.runner_named(&name)?;
                Ok(Some(name))
            }
        }
    }

    pub fn runner_named(&self, name: &str) -> Result<&Runner> {
        self.runners.get(name).ok_or_else(|| {
            let names: Vec<&str> = self.runners.keys().map(String::as_str).chain([LOCAL]).collect();
            Error::invalid(
                format!("there is no runner `{}`", text::head(name, 100)),
                format!(
                    "Add it to [runners] in {}, and restart the server. There are `{}`.",
                    self.config_dir.join("config.toml").display(),
                    names.join("`, `")
                ),
            )
        })
    }

    /// A setting as it was given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name)
    }

    /// The variables that give a supervisor these same settings.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter()
    }

    /// The variables that workers and checks do not get, apart from the workers' own keys.
    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        let ours = self.values.iter().map(|(name, _)| name).filter(|name| name.starts_with("WB_"));
        ours.chain(KEYS.iter().chain(GITHUB_TOKENS).copied())
    }

    /// Whether the user lets this variable through to workers and checks all the same.
    pub fn passes(&self, name: &str) -> bool {
        let listed = self.get("WB_PASS_ENV").unwrap_or_default();
        listed.split(|c: char| !c.is_alphanumeric() && c != '_').any(|passed| passed == name)
    }

    /// The keys and addresses of model APIs that come from our own file alone.
    pub fn for_planning(&self) -> impl Iterator<Item = &str> {
        self.values.for_planning().filter(|name| !self.passes(name))
    }

    /// Resolves `dir` to an existing directory under an allowed root.
    pub fn allowed_dir(&self, dir: &Path) -> Result<PathBuf> {
        self.resolve_dir(dir, None)
    }

    /// The same for planning, which has `REPO_PATH` as its default and as a further root.
    pub fn planning_dir(&self, dir: Option<&Path>) -> Result<PathBuf> {
        let project = self.values.path("REPO_PATH");
        let default = project.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
        self.resolve_dir(dir.unwrap_or(&default), project.and_then(|path| path.canonicalize().ok()))
    }

    fn resolve_dir(&self, dir: &Path, further_root: Option<PathBuf>) -> Result<PathBuf> {
        let shown = dir.display();
        let wrong = |problem: &str| {
            let hint = "Give the absolute path of an existing directory.";
            Error::invalid(format!("`cwd` {shown} {problem}"), hint)
        };
        if !dir.is_absolute() {
            return Err(wrong("is not an absolute path"));
        }
        let real =
            dir.canonicalize().map_err(|error| wrong(&format!("cannot be used: {error}")))?;
        if !real.is_dir() {
            return Err(wrong("is not a directory"));
        }
        if real.to_str().is_none() {
            return Err(wrong("leads to a path that is not valid UTF-8"));
        }
        if self.allowed_roots.iter().chain(&further_root).any(|root| real.starts_with(root)) {
            return Ok(real);
        }
        Err(Code::OutsideAllowedRoots.error(
            format!("{} is outside the allowed roots {:?}", real.display(), self.allowed_roots),
            "Use a directory under one of them, \
             or add it to WB_ALLOWED_ROOTS and restart the server.",
        ))
    }
}

/// On macOS the default state directory is in `Application Support`, and many builds fail in a path
/// with a space.
fn worktrees_dir(values: &Values) -> Result<Option<PathBuf>> {
    let dirs = base_dirs()?;
    let has_space = |path: &Path| path.to_string_lossy().contains(' ');
    // `install` spells the default out, as a host may start us with another environment.
    let default = dirs.data_dir().join(FOLDER);
    let is_chosen = values.path("WB_STATE_DIR").is_some_and(|path| path != default);
    if is_chosen || !has_space(dirs.data_dir()) || has_space(dirs.home_dir()) {
        return Ok(None);
    }
    Ok(Some(dirs.home_dir().join(format!(".{FOLDER}-worktrees"))))
}

fn number(values: &Values, name: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    values.parse(name, &expected, |text| text.parse().ok().filter(|count| range.contains(count)))
}

/// Whoever uses Yellhorn's settings expects its issues too.
fn publishes(values: &Values) -> Result<bool> {
    let given = values.parse("WB_PUBLISH", "`github` or `none`", parse_destination)?;
    let uses_yellhorn_settings =
        values.iter().any(|(name, _)| name == "REPO_PATH" || name.starts_with("YELLHORN_"));
    Ok(given.unwrap_or(uses_yellhorn_settings))
}

fn secrets(values: &Values) -> Secrets {
    let environment = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let settings = values.iter().map(|(name, value)| (name.into(), value.into()));
    Secrets::among(environment.chain(settings))
}

fn base_dirs() -> Result<BaseDirs> {
    BaseDirs::new().ok_or_else(|| Error::invalid("there is no home directory", "Set HOME."))
}

pub fn config_dir() -> Result<PathBuf> {
    Ok(base_dirs()?.config_dir().join(FOLDER))
}

pub fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Whether to publish: `github`, `none` or a switch.
pub fn parse_destination(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "github" => Some(true),
        "none" => Some(false),
        _ => parse_switch(text),
    }
}

/// Whether `text` is safe as the value of another program's option.
pub fn is_word(text: &str) -> bool {
    text.len() <= 200 && !text.starts_with('-') && !text.contains(char::is_control)
}

/// Makes a path absolute. Hosts pass settings without a shell, so `~` is ours to expand.
pub fn expand(path: &str) -> PathBuf {
    let path = match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    };
    std::path::absolute(&path).unwrap_or(path)
}
