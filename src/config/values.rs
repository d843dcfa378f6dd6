//! Settings as they were given: by a flag, else the environment, else `config.toml`.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    str::FromStr,
};

use strum::VariantNames;
use toml::{Spanned, Value};

use super::{Agent, KEYS, Runner, agents, expand, is_word, parse_switch, runners};
use crate::{
    error::{Error, Result},
    text,
};

/// Every variable that we read, apart from [`KEYS`] and each worker's `WB_*_CLI`.
const NAMES: &[&str] = &[
    "WB_CLI",
    "WB_MODEL",
    "WB_WORKER",
    "WB_WORKERS",
    "WB_RUNNER",
    "WB_RUNNERS",
    "WB_NOTIFY",
    "WB_ALLOWED_ROOTS",
    "WB_STATE_DIR",
    "WB_MAX_CONCURRENT",
    "WB_DETACH",
    "WB_SANDBOX",
    "WB_SANDBOX_WRITABLE",
    "WB_TOOLS",
    "WB_PLAN_MODEL",
    "WB_PLAN_EFFORT",
    "WB_PLAN_SEARCH",
    "WB_PLAN_BUDGET",
    "WB_PLAN_IDLE_SECONDS",
    "WB_PASS_ENV",
    "WB_PATH",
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

/// Tells a supervisor which of its variables are only for planning. It is no setting.
const FOR_PLANNING: &str = "WB_FOR_PLANNING";

fn is_setting(name: &str) -> bool {
    NAMES.contains(&name)
        || KEYS.contains(&name)
        || (name.starts_with("WB_") && name.ends_with("_CLI"))
}

/// A setting's name in `config.toml`.
fn key_of(name: &str) -> String {
    name.trim_start_matches("WB_").to_lowercase()
}

/// The setting that a key in `config.toml` stands for.
fn name_of(key: &str) -> Option<String> {
    let spelled = key.to_uppercase().replace('-', "_");
    let candidates = [format!("WB_{spelled}"), spelled];
    candidates.into_iter().find(|name| is_setting(name) && !name.starts_with("WB_WB_"))
}

pub fn is_setting_key(key: &str) -> bool {
    name_of(key).is_some()
}

fn unknown_key(key: &str, origin: &str) -> Error {
    let known = NAMES.iter().chain(KEYS).map(|name| key_of(name));
    let nearest = text::nearest(key, known).unwrap_or_default();
    Error::invalid(format!("{origin} is no setting"), format!("Did you mean `{nearest}`?"))
}

#[derive(Clone)]
struct Given {
    value: String,
    /// What to call it in an error.
    origin: String,
}

#[derive(Clone, Default)]
pub struct Values(BTreeMap<String, Given>);

impl Values {
    pub fn gather(file: Option<&Path>, flags: Vec<(&str, String)>) -> Result<Self> {
        let mut values = Self::default();
        if let Some(path) = file.filter(|path| path.exists()) {
            values.read_file(path)?;
        }
        let for_planning = match file {
            Some(_) => values.planning_accounts_not_in_environment(),
            None => env::var(FOR_PLANNING).unwrap_or_default(),
        };
        values.blank(FOR_PLANNING);
        values.set(FOR_PLANNING, &for_planning, String::new());
        for (name, value) in env::vars_os() {
            let Some(name) = name.to_str().filter(|name| is_setting(name)) else { continue };
            let Some(value) = value.to_str() else {
                let message = format!("{name} is not valid UTF-8");
                return Err(Error::invalid(message, "Set it to UTF-8 text."));
            };
            values.set(name, value, name.into());
        }
        for (name, value) in flags {
            values.set(name, &value, format!("the flag for {name}"));
        }
        Ok(values)
    }

    /// The keys and addresses that only our own file has, which a terminal would not give a worker.
    fn planning_accounts_not_in_environment(&self) -> String {
        let is_account = |name: &&str| name.ends_with("_API_KEY") || name.ends_with("_BASE_URL");
        let is_unset = |name: &&str| env::var_os(name).is_none_or(|value| value.is_empty());
        let names = self.0.keys().map(String::as_str).filter(is_account).filter(is_unset);
        names.filter(|&name| name != "CODEBUDDY_API_KEY").collect::<Vec<_>>().join(",")
    }

    pub fn for_planning(&self) -> impl Iterator<Item = &str> {
        self.get(FOR_PLANNING).unwrap_or_default().split_terminator(',')
    }

    pub fn agents(&self, built_in: &[&str]) -> Result<BTreeMap<String, Agent>> {
        let Some(Given { value, origin }) = self.0.get("WB_WORKERS") else {
            return Ok(BTreeMap::new());
        };
        agents::parse(value, origin, built_in)
    }

    pub fn runners(&self) -> Result<BTreeMap<String, Runner>> {
        let Some(Given { value, origin }) = self.0.get("WB_RUNNERS") else {
            return Ok(BTreeMap::new());
        };
        runners::parse(value, origin)
    }

    /// A supervisor is then given an empty variable, in place of any that it would inherit.
    pub fn blank(&mut self, name: &str) {
        self.0.insert(name.into(), Given { value: String::new(), origin: String::new() });
    }

    fn set(&mut self, name: &str, value: &str, origin: String) {
        if !value.trim().is_empty() {
            self.0.insert(name.into(), Given { value: value.trim().into(), origin });
        }
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let content = text::file::read(path, 1 << 20)?;
        let place =
            |offset: usize| format!("{} line {}", path.display(), text::line_at(&content, offset));
        // The parser's own message quotes the line, which may hold a key.
        let table: BTreeMap<Spanned<String>, Value> =
            toml::from_str(&content).map_err(|error| {
                let offset = error.span().map_or(0, |span| span.start);
                Error::invalid(
                    format!("{}: {}", place(offset), error.message()),
                    "Write each setting as name = \"value\", with straight quotes.",
                )
            })?;
        for (key, value) in table {
            let origin = format!("`{}` at {}", key.get_ref(), place(key.span().start));
            let Some(name) = name_of(key.get_ref()) else {
                return Err(unknown_key(key.get_ref(), &origin));
            };
            match value {
                Value::String(text) => self.set(&name, &text, origin),
                Value::Table(_) if name != "WB_WORKERS" && name != "WB_RUNNERS" => {
                    let message = format!("{origin} is a table");
                    return Err(Error::invalid(message, "Give it a plain value."));
                }
                other => self.set(&name, &serde_json::to_string(&other)?, origin),
            }
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, given)| (name.as_str(), given.value.as_str()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|given| given.value.as_str())
    }

    pub fn parse<T>(
        &self,
        name: &str,
        form: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(Given { value, origin }) = self.0.get(name) else { return Ok(None) };
        let Some(parsed) = parse(value) else {
            let message = format!("{origin} has the bad value {:?}", text::head(value, 200));
            return Err(Error::invalid(message, format!("It must be {form}.")));
        };
        Ok(Some(parsed))
    }

    pub fn switch(&self, name: &str) -> Result<Option<bool>> {
        self.parse(name, "`true` or `false`", parse_switch)
    }

    pub fn model(&self, name: &str) -> Result<Option<String>> {
        self.parse(name, "a model id", |id| if is_word(id) { Some(id.into()) } else { None })
    }

    pub fn one_of(&self, name: &str, choices: &[&str]) -> Result<Option<String>> {
        let form = format!("one of `{}`", choices.join("`, `"));
        self.parse(name, &form, |text| {
            let choice = text.to_lowercase();
            if choices.contains(&choice.as_str()) { Some(choice) } else { None }
        })
    }

    pub fn choice<T: FromStr + VariantNames>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.one_of(name, T::VARIANTS)?.and_then(|text| text.parse().ok()))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(expand)
    }

    /// With links resolved, as far as the paths exist.
    pub fn paths(&self, name: &str) -> Result<Option<Vec<PathBuf>>> {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        Ok(self.spelled_paths(name)?.map(|paths| paths.into_iter().map(real).collect()))
    }

    pub fn spelled_paths(&self, name: &str) -> Result<Option<Vec<PathBuf>>> {
        let form =
            r#"a JSON array of directories such as ["/work/a", "/work/b"], or /work/a:/work/b"#;
        self.parse(name, form, |list| {
            let items: Vec<String> = if list.starts_with(['[', '{', '"']) {
                serde_json::from_str(list).ok()?
            } else {
                list.split(':').map(String::from).collect()
            };
            Some(items.iter().filter(|item| !item.is_empty()).map(|item| expand(item)).collect())
        })
    }
}
