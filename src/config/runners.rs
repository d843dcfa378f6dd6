//! The `[runners.NAME]` tables of `config.toml`: other places for the worker and the checks to run.

use std::{collections::BTreeMap, ops::RangeInclusive, path::PathBuf, time::Duration};

use super::{
    expand, is_word,
    tables::{Fields, Tables, is_anchored},
};
use crate::{domain::placement::LOCAL, error::Result, text};

const MOST_ITEMS: usize = 256;
const EXAMPLE: &str = concat!(
    r#"Write [runners.NAME] with kind = "ssh" and hosts = ["build-1"], "#,
    r#"or with kind = "container" or "kubernetes" and image = "my-image"."#,
);
const SHARED_FIELDS: &[&str] = &["kind", "slots", "checkout", "idle_seconds", "silence_seconds"];

#[derive(Clone)]
pub struct Runner {
    pub kind: RunnerKind,
    /// Over SSH, for each host.
    pub slots: usize,
    /// A checkout of the project there, from which worktrees get the installed dependencies.
    pub checkout: Option<String>,
    /// How long what we made there outlasts its last job.
    pub idle: Duration,
    /// How long the link may carry nothing before it counts as lost.
    pub silence: Duration,
}

#[derive(Clone)]
pub enum RunnerKind {
    Ssh { hosts: Vec<String> },
    Container(Container),
    Kubernetes(Cluster),
}

#[derive(Clone)]
pub struct Container {
    pub image: String,
    /// Absent for whichever is installed.
    pub engine: Option<String>,
    /// For the engine's `run`.
    pub options: Vec<String>,
}

#[derive(Clone)]
pub struct Cluster {
    pub image: String,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub pod_template: Option<PathBuf>,
}

impl Runner {
    pub fn total_slots(&self) -> usize {
        match &self.kind {
            RunnerKind::Ssh { hosts } => hosts.len() * self.slots,
            RunnerKind::Container(_) | RunnerKind::Kubernetes(_) => self.slots,
        }
    }
}

/// `json` is the table, and `origin` says where it was given.
pub fn parse(json: &str, origin: &str) -> Result<BTreeMap<String, Runner>> {
    let tables =
        Tables { what: "runners", example: EXAMPLE, reserved: &[LOCAL], if_taken: "is taken" };
    tables.parse(json, origin, |fields| Table(fields).runner())
}

/// Its errors say what is wrong with the runner, after its name.
struct Table<'a>(&'a Fields);

impl Table<'_> {
    fn runner(&self) -> Result<Runner, String> {
        let (kind, usual_slots) = match self.word("kind")?.map(|it| it.to_lowercase()).as_deref() {
            Some("ssh") => (self.ssh()?, 4),
            Some("container") => (self.container()?, 4),
            Some("kubernetes") => (self.cluster()?, 32),
            _ => return Err("needs `ssh`, `container` or `kubernetes` as its `kind`".into()),
        };
        let seconds = |field, range, usual| {
            self.number(field, range).map(|given| Duration::from_secs(given.unwrap_or(usual)))
        };
        Ok(Runner {
            kind,
            slots: self.number("slots", 1..=256)?.unwrap_or(usual_slots) as usize,
            checkout: self.path("checkout")?,
            idle: seconds("idle_seconds", 1..=90 * 86_400, 86_400)?,
            silence: seconds("silence_seconds", 5..=3600, 60)?,
        })
    }

    fn ssh(&self) -> Result<RunnerKind, String> {
        self.allow_only(&["hosts"])?;
        let hosts = self.list("hosts")?;
        let is_host = |host: &String| {
            is_word(host) && !host.is_empty() && !host.contains(char::is_whitespace)
        };
        if hosts.is_empty() || !hosts.iter().all(is_host) {
            return Err(
                "needs `hosts`: names as you would give them to `ssh`, with no option".into()
            );
        }
        if (1..hosts.len()).any(|index| hosts[..index].contains(&hosts[index])) {
            return Err("has a host twice: give it more `slots` instead".into());
        }
        Ok(RunnerKind::Ssh { hosts })
    }

    fn container(&self) -> Result<RunnerKind, String> {
        self.allow_only(&["image", "engine", "options"])?;
        let engine = self.word("engine")?;
        if engine.as_deref().is_some_and(|engine| !["podman", "docker"].contains(&engine)) {
            return Err("needs `podman` or `docker` as its `engine`".into());
        }
        let (image, options) = (self.image()?, self.list("options")?);
        Ok(RunnerKind::Container(Container { image, engine, options }))
    }

    fn cluster(&self) -> Result<RunnerKind, String> {
        self.allow_only(&["image", "context", "namespace", "pod_template"])?;
        Ok(RunnerKind::Kubernetes(Cluster {
            image: self.image()?,
            context: self.word("context")?,
            namespace: self.word("namespace")?,
            pod_template: self.path("pod_template")?.as_deref().map(expand),
        }))
    }

    fn allow_only(&self, own: &[&str]) -> Result<(), String> {
        let known = [own, SHARED_FIELDS].concat();
        let Some(unknown) = self.0.keys().find(|field| !known.contains(&field.as_str())) else {
            return Ok(());
        };
        let (unknown, known) = (text::head(unknown, 100), known.join("`, `"));
        Err(format!("has the unknown field `{unknown}`; one of its kind has `{known}`"))
    }

    fn image(&self) -> Result<String, String> {
        self.word("image")?.ok_or_else(|| "has no `image`".into())
    }

    fn text(&self, field: &str) -> Result<Option<&str>, String> {
        let Some(value) = self.0.get(field) else { return Ok(None) };
        let text = value.as_str().map(str::trim).filter(|text| !text.is_empty());
        text.map(Some).ok_or_else(|| format!("needs a string as `{field}`"))
    }

    /// It goes on a command line.
    fn word(&self, field: &str) -> Result<Option<String>, String> {
        match self.text(field)? {
            Some(text) if !is_word(text) => {
                Err(format!("needs a name of up to 200 bytes as `{field}`, and no option"))
            }
            text => Ok(text.map(String::from)),
        }
    }

    fn path(&self, field: &str) -> Result<Option<String>, String> {
        match self.text(field)? {
            Some(path) if !is_anchored(path) => {
                Err(format!("needs a path that begins with / or ~/ as `{field}`"))
            }
            path => Ok(path.map(String::from)),
        }
    }

    fn list(&self, field: &str) -> Result<Vec<String>, String> {
        let Some(value) = self.0.get(field) else { return Ok(Vec::new()) };
        let items = serde_json::from_value::<Vec<String>>(value.clone()).ok();
        items
            .filter(|items| items.len() <= MOST_ITEMS)
            .ok_or_else(|| format!("needs a list of up to {MOST_ITEMS} strings as `{field}`"))
    }

    fn number(&self, field: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, String> {
        let Some(value) = self.0.get(field) else { return Ok(None) };
        let (least, most) = (range.start(), range.end());
        let number = value.as_u64().or_else(|| value.as_str()?.trim().parse().ok());
        let number = number.filter(|number| range.contains(number));
        number
            .map(Some)
            .ok_or_else(|| format!("needs a number from {least} to {most} as `{field}`"))
    }
}
