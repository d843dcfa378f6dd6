//! Examines the set-up. Finding a program is not enough: it has to run.

use std::{path::Path, process::Command, time::Duration};

use serde_json::Value;

use super::Service;
use crate::{
    domain::{named_enum, project::PROJECT_FILE, task::Spec},
    error::{Code, Error, Hint, Result},
    jobs::environment,
    json::string,
    llm::Planner,
    os::{
        capture::{capture_until, first_line},
        sandbox, search,
    },
    runner::remote::{Remover, try_runner},
    tasks::abilities,
    text, worker,
};

named_enum! {
    /// A note is about something that is missing but not in use.
    pub enum Health { Ok, Note, Problem }
}

pub struct Diagnosis {
    pub name: &'static str,
    pub health: Health,
    pub detail: String,
    pub fix: Option<Hint>,
}

impl Diagnosis {
    /// An error is a problem.
    pub fn needed(name: &'static str, result: Result<String>) -> Self {
        Self::new(name, true, result)
    }

    /// An error is only a note.
    pub fn optional(name: &'static str, result: Result<String>) -> Self {
        Self::new(name, false, result)
    }

    fn new(name: &'static str, is_needed: bool, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self { name, health: Health::Ok, detail, fix: None },
            Err(error) => Self {
                name,
                health: if is_needed { Health::Problem } else { Health::Note },
                detail: error.message,
                fix: Some(error.hint),
            },
        }
    }
}

impl Service {
    pub fn examine(&self, live: bool) -> Vec<Diagnosis> {
        let settings = &self.settings;
        // Whoever runs this may just have mended a worker.
        if let Ok(store) = self.store() {
            store.dir.forget_workers();
        }
        let is_used_here = settings.runner.is_none();
        let mut diagnoses = vec![Diagnosis::new("worker", is_used_here, self.examine_worker())];
        let program =
            worker::named(&settings.worker, settings).and_then(|worker| worker.locate(settings));
        if let Some(node) = program.ok().and_then(|program| program.node) {
            diagnoses.push(Diagnosis::new("node", is_used_here, examine_node(&node)));
        }
        if live && diagnoses.iter().all(|diagnosis| diagnosis.health == Health::Ok) {
            diagnoses.push(Diagnosis::needed("login", self.examine_login()));
        }
        diagnoses.extend(self.examine_abilities());
        diagnoses.extend([
            Diagnosis::optional("others", Ok(self.other_workers())),
            Diagnosis::needed("git", examine_git()),
            Diagnosis::optional("bash", examine_bash()),
            Diagnosis::new("gh", settings.publish, examine_gh(settings.publish)),
            Diagnosis::needed("roots", self.examine_roots()),
            Diagnosis::needed("state", self.examine_state()),
            self.examine_planner(),
            Diagnosis::new("sandbox", settings.sandbox && is_used_here, examine_sandbox()),
        ]);
        diagnoses.extend(self.examine_runners());
        diagnoses.extend(self.examine_project().map(|found| Diagnosis::needed("project", found)));
        for diagnosis in &mut diagnoses {
            diagnosis.detail = settings.secrets.redact(std::mem::take(&mut diagnosis.detail));
        }
        diagnoses
    }

    fn examine_worker(&self) -> Result<String> {
        let worker = worker::named(&self.settings.worker, &self.settings)?;
        let (program, profile) = (worker.locate(&self.settings)?, worker.profile());
        let (path, place) = (program.path.display(), profile.place_of_path());
        let subject = format!("{path} was found, but it");
        let fix = format!("{} Or set {place} to a working copy.", profile.how_to_install);
        let version = if self.settings.agents.contains_key(&self.settings.worker) {
            let mut command = program.command();
            environment::withhold_keys(&mut command, &self.settings, Some(&*worker));
            greet(command).map_err(|problem| {
                let fix =
                    "Check its `command` in config.toml: it has to start the agent's ACP mode.";
                Code::Unavailable.error(format!("{subject} {problem}"), fix)
            })?
        } else {
            output(program.command(), &["--version"], &subject, &fix)?
        };
        Ok(format!("{version} at {path}"))
    }

    /// What the worker cannot do, in the project that we are run in.
    fn examine_abilities(&self) -> Option<Diagnosis> {
        let here = std::env::current_dir().ok()?;
        let defaults = self.defaults_in(&here).map(|defaults| defaults.spec).unwrap_or_default();
        let spec = Spec { worker: self.settings.worker.clone(), ..defaults };
        let detail = abilities::caveats(&spec, &here, &self.settings).ok()?.join(" ");
        if detail.is_empty() {
            return None;
        }
        Some(Diagnosis { name: "limits", health: Health::Note, detail, fix: None })
    }

    /// A line for each host, engine or cluster.
    fn examine_runners(&self) -> Vec<Diagnosis> {
        let (Ok(store), settings) = (self.store(), &self.settings) else { return Vec::new() };
        let mut diagnoses = Vec::new();
        for (name, runner) in &settings.runners {
            for result in try_runner(name, runner, Remover { store: &store, settings }) {
                let mut found = Diagnosis::needed("runner", result);
                found.detail = format!("{name}: {}", found.detail);
                diagnoses.push(found);
            }
        }
        diagnoses
    }

    fn other_workers(&self) -> String {
        let settings = &self.settings;
        let is_found =
            |name| worker::named(name, settings).is_ok_and(|it| it.locate(settings).is_ok());
        let mut names = worker::names(settings);
        names.retain(|&name| name != settings.worker && is_found(name));
        if names.is_empty() { "no other worker was found".into() } else { names.join(", ") }
    }

    fn examine_roots(&self) -> Result<String> {
        let roots = &self.settings.allowed_roots;
        let fix = "Set WB_ALLOWED_ROOTS to directories that exist.";
        match roots.iter().find(|root| !root.is_dir()) {
            Some(root) => {
                Err(Error::invalid(format!("{} is not a directory", root.display()), fix))
            }
            None if roots.is_empty() => {
                Err(Error::invalid("there are none, so no task can start", fix))
            }
            None => {
                Ok(roots.iter().map(|root| root.to_string_lossy()).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The file of the project that we are run in, if it has one.
    fn examine_project(&self) -> Option<Result<String>> {
        let spec = match self.defaults_in(&std::env::current_dir().ok()?) {
            Ok(defaults) => defaults.spec,
            Err(error) => return Some(Err(error)),
        };
        let checks = if spec.checks.is_empty() { "none".into() } else { spec.checks.join("; ") };
        if !spec.project?.has_file {
            return None;
        }
        Some(Ok(format!("{PROJECT_FILE} is read; its checks: {checks}")))
    }

    fn examine_state(&self) -> Result<String> {
        self.store()?.probe()?;
        Ok(self.settings.state_dir.display().to_string())
    }

    fn examine_planner(&self) -> Diagnosis {
        match Planner::choose(None, &self.settings) {
            Ok(planner) if let Some(warning) = planner.retirement_warning() => Diagnosis::optional(
                "planner",
                Err(Error::invalid(warning, "Change WB_PLAN_MODEL.")),
            ),
            Ok(Planner::Worker(_)) => Diagnosis::needed("planner", Ok("the worker above".into())),
            chosen => Diagnosis::needed("planner", chosen.map(|planner| planner.name())),
        }
    }
}

/// The first line that a program prints, if it runs and succeeds.
fn output(command: Command, args: &[&str], subject: &str, fix: &str) -> Result<String> {
    first_line(command, args)
        .map_err(|problem| Code::Unavailable.error(format!("{subject} {problem}"), fix))
}

/// The name and version that an ACP agent gives. It need not have `--version`, nor exit by itself.
fn greet(command: Command) -> Result<String, String> {
    let has_replied = |stdout: &[u8]| reply_to_greeting(stdout).is_some();
    let greeting = worker::greeting();
    let ran = capture_until(command, greeting.as_bytes(), Duration::from_secs(60), has_replied)
        .map_err(|error| format!("gives no answer: {error}"))?;
    let silent = || format!("does not speak ACP. {}", text::tail(&ran.stderr, 400));
    let agent = &reply_to_greeting(&ran.stdout).ok_or_else(silent)?["result"]["agentInfo"];
    let name = agent["name"].as_str().unwrap_or("an ACP agent");
    Ok(text::one_line(format!("{name} {}", string(&agent["version"])).trim(), 100))
}

fn reply_to_greeting(stdout: &[u8]) -> Option<Value> {
    let mut lines = stdout.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>);
    lines.find(|line| !line["result"]["protocolVersion"].is_null())
}

fn examine_git() -> Result<String> {
    output(Command::new("git"), &["--version"], "git", "Install git.")
}

fn examine_bash() -> Result<String> {
    let missing =
        || Code::Unavailable.error("not found, so checks run in /bin/sh", "Install bash.");
    Ok(search::executable("bash").ok_or_else(missing)?.display().to_string())
}

fn examine_sandbox() -> Result<String> {
    match sandbox::probe() {
        Ok(()) => Ok("can be enforced".into()),
        Err(error) => Err(Code::Unavailable.error(
            format!("cannot be enforced: {error}"),
            "Leave the sandbox off on this system.",
        )),
    }
}

fn examine_node(node: &Path) -> Result<String> {
    let (path, fix) = (node.display(), "Install Node 22 or later, first on PATH.");
    let version =
        output(Command::new(node), &["--version"], &format!("{path} was found, but it"), fix)?;
    Ok(format!("{version} at {path}"))
}

fn examine_gh(publishing: bool) -> Result<String> {
    let gh = search::executable("gh").ok_or_else(|| {
        Code::Unavailable.error("not found", "Only publishing plans needs the GitHub CLI.")
    })?;
    if !publishing {
        return Ok(format!("found at {}; publishing is off", gh.display()));
    }
    output(Command::new(&gh), &["auth", "status"], "gh's login", "Run `gh auth login`.")
        .map(|_| format!("signed in, at {}", gh.display()))
}
