//! A project's own defaults, in `.workbuddy.toml`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};
use toml::Spanned;

use super::{
    Service,
    request::{Isolation, ProjectFile, Request},
    top_of,
};
use crate::{
    config,
    domain::{
        project::{PROJECT_FILE, ProjectRules},
        task::Spec,
    },
    error::{Code, Error, IoContext, Result},
    project::template::Template,
    text,
    workspace::Patterns,
};

/// What a new chain or run starts from, before its caller's arguments.
pub(super) struct Defaults {
    pub spec: Spec,
    pub setup: Option<String>,
    pub isolation: Option<Isolation>,
}

impl Service {
    pub(super) fn defaults_in(&self, cwd: &Path) -> Result<Defaults> {
        let top = top_of(cwd);
        let path = top.join(PROJECT_FILE);
        let has_file = path.symlink_metadata().is_ok();
        let file = if has_file { self.read_project_file(&path)? } else { ProjectFile::default() };
        let mut rules = ProjectRules {
            prefix: cwd.strip_prefix(top).unwrap_or(Path::new("")).into(),
            has_file,
            protected_paths: file.protected_paths.unwrap_or_default(),
            copy: file.copy.unwrap_or_default(),
            setup: None,
        };
        rules.setup = file.setup.map(|setup| rules.at_top(setup));
        let checks = file.checks.into_iter().flatten().map(|check| rules.at_top(check)).collect();
        let usual = Spec::default();
        Ok(Defaults {
            setup: rules.setup.clone(),
            isolation: file.isolation,
            spec: Spec {
                checks,
                timeout_seconds: file.timeout_seconds.unwrap_or(usual.timeout_seconds),
                check_timeout_seconds: file
                    .check_timeout_seconds
                    .unwrap_or(usual.check_timeout_seconds),
                max_turns: file.max_turns.unwrap_or(usual.max_turns),
                max_fix_attempts: file.max_fix_attempts.unwrap_or(usual.max_fix_attempts),
                allow_old_failures: file.allow_old_failures.unwrap_or(usual.allow_old_failures),
                project: Some(rules),
                ..usual
            },
        })
    }

    fn read_project_file(&self, path: &Path) -> Result<ProjectFile> {
        let content = text::file::read(path, 1 << 20)?;
        let at = |offset: usize, error: Error| {
            let line = text::line_at(&content, offset);
            let message = self.settings.secrets.redact(error.message);
            Error::invalid(format!("{} line {line}: {message}", path.display()), error.hint)
        };
        let table: BTreeMap<Spanned<String>, toml::Value> =
            toml::from_str(&content).map_err(|error| {
                let hint =
                    "Write each as name = \"text\" or name = [\"a\", \"b\"], with straight quotes.";
                at(error.span().map_or(0, |span| span.start), Error::invalid(error.message(), hint))
            })?;
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);

        // One key more each time, so that a mistake is that of the last.
        let (mut given, mut file) = (Map::new(), ProjectFile::default());
        for (key, value) in entries {
            given.insert(key.get_ref().clone(), serde_json::to_value(value)?);
            file = self
                .parse_project_file(key.get_ref(), &given)
                .map_err(|error| at(key.span().start, error))?;
        }
        Ok(file)
    }

    fn parse_project_file(
        &self,
        last_key: &str,
        given: &Map<String, Value>,
    ) -> Result<ProjectFile> {
        // Anyone who can commit to a project can write its file.
        if config::is_setting_key(last_key) {
            return Err(Error::invalid(
                format!("a project cannot set `{last_key}`"),
                "Move it to your own config.toml, or give it with the call.",
            ));
        }
        let file = ProjectFile::parse(given.clone().into())?;
        self.refuse_keys_in(file.checks.iter().flatten().chain(&file.setup))?;
        Patterns::new("`protected_paths`", file.protected_paths.iter().flatten())?;
        Patterns::new("`copy`", file.copy.iter().flatten())?;
        Ok(file)
    }

    /// Where the file of the project around `dir` goes, and what its manifests suggest for it.
    pub fn propose_project_file(&self, dir: &Path) -> (PathBuf, Template) {
        let top = top_of(dir);
        (top.join(PROJECT_FILE), Template::of(top))
    }

    pub fn write_project_file(&self, path: &Path, template: &Template) -> Result<()> {
        match File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Code::Conflict.error(
                format!("{} is already there, and was left as it is", path.display()),
                "Edit it, or see what --print would put in it.",
            )),
            file => file
                .and_then(|mut file| file.write_all(template.text().as_bytes()))
                .cannot("write", path),
        }
    }
}
