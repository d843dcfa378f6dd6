//! Settings, resolved once at start-up into values that the rest of the program trusts.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use crate::{
    error::{Code, Error, Result},
    text::{self, redact::Secrets},
};

/// Every variable that we read.
const NAMES: &[&str] =
    &["WB_CLI", "WB_MODEL", "WB_ALLOWED_ROOTS", "WB_STATE_DIR", "WB_MAX_CONCURRENT", "WB_DETACH"];

#[derive(Clone)]
pub struct Settings {
    pub model: Option<String>,
    pub allowed_roots: Vec<PathBuf>,
    pub state_dir: PathBuf,
    pub max_concurrent: usize,
    pub detach: bool,
    pub secrets: Secrets,
    values: Values,
}

impl Settings {
    pub fn load() -> Result<Self> {
        let values = NAMES.iter().filter_map(|&name| Some((name, env::var(name).ok()?)));
        let values = values.map(|(name, value)| (name, value.trim().to_owned()));
        let values = Values(values.filter(|(_, value)| !value.is_empty()).collect());

        let here = env::current_dir().ok().filter(|dir| dir.parent().is_some());
        let roots = values.paths("WB_ALLOWED_ROOTS")?.unwrap_or_else(|| Vec::from_iter(here));
        let environment = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Ok(Self {
            model: values.parse("WB_MODEL", "a model id", |id| is_word(id).then(|| id.into()))?,
            allowed_roots: roots.into_iter().map(|dir| dir.canonicalize().unwrap_or(dir)).collect(),
            state_dir: values.path("WB_STATE_DIR").map_or_else(default_state_dir, Ok)?,
            max_concurrent: values
                .parse("WB_MAX_CONCURRENT", "a whole number from 1 to 256", |text| {
                    text.parse().ok().filter(|count| (1..=256).contains(count))
                })?
                .unwrap_or(8),
            detach: values.switch("WB_DETACH")?.unwrap_or(false),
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

    /// Resolves `dir` to an existing directory under an allowed root.
    pub fn allowed_dir(&self, dir: &Path) -> Result<PathBuf> {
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
        if self.allowed_roots.iter().any(|root| real.starts_with(root)) {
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

fn default_state_dir() -> Result<PathBuf> {
    let dirs = directories::BaseDirs::new()
        .ok_or_else(|| Error::invalid("there is no home directory", "Set HOME or WB_STATE_DIR."))?;
    Ok(dirs.data_dir().join("workbuddy-mcp"))
}
