//! Settings, resolved once at start-up into values that the rest of the program trusts.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    str::FromStr,
};

use directories::BaseDirs;
use strum::VariantNames;

use crate::{
    domain::{named_enum, task::Effort},
    error::{Code, Error, Result},
    text::{self, redact::Secrets},
};

const FOLDER: &str = "workbuddy-mcp";

/// Every variable that we read, apart from [`KEYS`].
const NAMES: &[&str] = &[
    "WB_CLI",
    "WB_MODEL",
    "WB_ALLOWED_ROOTS",
    "WB_STATE_DIR",
    "WB_MAX_CONCURRENT",
    "WB_DETACH",
    "WB_TOOLS",
    "WB_PLAN_MODEL",
    "WB_PASS_ENV",
    "WB_PUBLISH",
    "WB_CHAT_BASE_URL",
    "OPENAI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "XAI_API_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "REPO_PATH",
    "YELLHORN_MCP_MODEL",
    "YELLHORN_MCP_SEARCH",
    "YELLHORN_MCP_REASONING",
    "YELLHORN_MCP_REASONING_EFFORT",
];
pub const KEYS: &[&str] =
    &["OPENAI_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY", "ANTHROPIC_API_KEY", "WB_CHAT_API_KEY"];
pub const GITHUB_TOKENS: &[&str] =
    &["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

named_enum! {
    pub enum ToolSet { All, Tasks, Plans }
}

#[derive(Clone)]
pub struct Settings {
    pub model: Option<String>,
    pub allowed_roots: Vec<PathBuf>,
    pub state_dir: PathBuf,
    pub max_concurrent: usize,
    pub detach: bool,
    pub tools: ToolSet,
    pub plan_model: Option<String>,
    pub plan_effort: Option<Effort>,
    pub search: bool,
    pub publish: bool,
    pub config_dir: PathBuf,
    pub secrets: Secrets,
    values: Values,
}

impl Settings {
    /// `flags` are variables given on the command line.
    pub fn load(flags: Vec<(&'static str, String)>) -> Result<Self> {
        let values =
            NAMES.iter().chain(KEYS).filter_map(|&name| Some((name, env::var(name).ok()?)));
        let values = values.chain(flags).map(|(name, value)| (name, value.trim().to_owned()));
        let values = Values(values.filter(|(_, value)| !value.is_empty()).collect());

        let home = BaseDirs::new()
            .ok_or_else(|| Error::invalid("there is no home directory", "Set HOME."))?;
        let here = env::current_dir().ok().filter(|dir| dir.parent().is_some());
        let roots = values.paths("WB_ALLOWED_ROOTS")?.unwrap_or_else(|| Vec::from_iter(here));
        let environment = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Ok(Self {
            model: values.word("WB_MODEL")?,
            allowed_roots: roots.into_iter().map(|dir| dir.canonicalize().unwrap_or(dir)).collect(),
            state_dir: values.path("WB_STATE_DIR").unwrap_or_else(|| home.data_dir().join(FOLDER)),
            max_concurrent: values
                .parse("WB_MAX_CONCURRENT", "a whole number from 1 to 256", |text| {
                    text.parse().ok().filter(|count| (1..=256).contains(count))
                })?
                .unwrap_or(8),
            detach: values.switch("WB_DETACH")?.unwrap_or(false),
            tools: values.choice("WB_TOOLS")?.unwrap_or(ToolSet::All),
            plan_model: values.word("WB_PLAN_MODEL")?.or(values.word("YELLHORN_MCP_MODEL")?),
            plan_effort: values.choice("YELLHORN_MCP_REASONING_EFFORT")?,
            search: values.switch("YELLHORN_MCP_SEARCH")?.unwrap_or(true),
            publish: values
                .parse("WB_PUBLISH", "`github` or `none`", parse_destination)?
                .unwrap_or_else(|| {
                    values
                        .0
                        .keys()
                        .any(|&name| name == "REPO_PATH" || name.starts_with("YELLHORN_"))
                }),
            config_dir: home.config_dir().join(FOLDER),
            secrets: Secrets::among(environment),
            values,
        })
    }

    /// A setting as it was given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name)
    }

    /// The variables that give a supervisor these same settings.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.values.0.iter().map(|(&name, value)| (name, value.as_str()))
    }

    /// The variables that workers and checks do not get.
    pub fn withheld(&self) -> impl Iterator<Item = &'static str> {
        let passed: Vec<&str> = self
            .get("WB_PASS_ENV")
            .unwrap_or_default()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        let ours = NAMES.iter().filter(|name| name.starts_with("WB_"));
        ours.chain(KEYS).chain(GITHUB_TOKENS).copied().filter(move |name| !passed.contains(name))
    }

    /// Resolves `dir` to an existing directory under an allowed root.
    pub fn allowed_dir(&self, dir: &Path) -> Result<PathBuf> {
        self.resolve(dir, None)
    }

    /// The same for planning, which has `REPO_PATH` as its default and as a further root.
    pub fn planning_dir(&self, dir: Option<&Path>) -> Result<PathBuf> {
        let project = self.values.path("REPO_PATH");
        let default = project.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
        self.resolve(dir.unwrap_or(&default), project.and_then(|path| path.canonicalize().ok()))
    }

    fn resolve(&self, dir: &Path, further_root: Option<PathBuf>) -> Result<PathBuf> {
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
            "Use a directory under one of them, or add it to WB_ALLOWED_ROOTS and restart the server.",
        ))
    }
}

#[derive(Clone)]
struct Values(BTreeMap<&'static str, String>);

impl Values {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn parse<T>(
        &self,
        name: &str,
        form: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        parse(value).map(Some).ok_or_else(|| {
            let message = format!("{name} has the bad value {:?}", text::head(value, 200));
            Error::invalid(message, format!("It must be {form}."))
        })
    }

    fn switch(&self, name: &str) -> Result<Option<bool>> {
        self.parse(name, "`true` or `false`", parse_switch)
    }

    fn word(&self, name: &str) -> Result<Option<String>> {
        self.parse(name, "a model id", |id| is_word(id).then(|| id.into()))
    }

    fn choice<T: FromStr + VariantNames>(&self, name: &str) -> Result<Option<T>> {
        self.parse(name, &format!("one of `{}`", T::VARIANTS.join("`, `")), |text| {
            text.to_lowercase().parse().ok()
        })
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(expand)
    }

    fn paths(&self, name: &str) -> Result<Option<Vec<PathBuf>>> {
        let form =
            r#"a JSON array of directories such as ["/work/a", "/work/b"], or /work/a:/work/b"#;
        self.parse(name, form, |list| {
            let items: Vec<String> = match list.starts_with(['[', '{', '"']) {
                true => serde_json::from_str(list).ok()?,
                false => list.split(':').map(String::from).collect(),
            };
            Some(items.iter().filter(|item| !item.is_empty()).map(|item| expand(item)).collect())
        })
    }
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
    ["none", "github"]
        .iter()
        .position(|name| text.eq_ignore_ascii_case(name))
        .map(|index| index == 1)
        .or_else(|| parse_switch(text))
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
