//! `doctor`: the service's diagnoses, and those of the hosts' configuration files.

use std::path::Path;

use clap::ValueEnum;
use serde_json::json;

use super::{
    App, render,
    term::{self, PLAIN, field},
    words::TerminalWords,
};
use crate::{
    config::{self, Settings},
    error::{Error, Result},
    reply::Wording,
    service::{Diagnosis, Health},
    setup::{self, Host},
    worker,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also spend one tiny task, to prove that the worker is signed in
    #[arg(long)]
    live: bool,
    /// Check this worker instead of the default one
    #[arg(long)]
    worker: Option<String>,
}

impl Args {
    pub fn choose_worker(&self, mut settings: Settings) -> Result<Settings> {
        if let Some(name) = self.worker.as_deref().map(str::to_lowercase) {
            worker::named(&name, &settings)?;
            settings.choose_worker(&name);
        }
        Ok(settings)
    }
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    let spinner = term::spinner().with_message("checking");
    let mut diagnoses = app.service.examine(args.live);
    for &host in Host::value_variants() {
        diagnoses.extend(examine_host(host, &app.service.settings));
    }
    drop(spinner);
    let healthy = diagnoses.iter().all(|diagnosis| diagnosis.health != Health::Problem);
    let fix_for = |diagnosis: &Diagnosis| diagnosis.fix.as_ref().map(|fix| TerminalWords.hint(fix));
    let check = |diagnosis: &Diagnosis| {
        let Diagnosis { name, health, detail, .. } = diagnosis;
        json!({"name": name, "health": health, "detail": detail, "fix": fix_for(diagnosis)})
    };
    let checks: Vec<_> = diagnoses.iter().map(check).collect();
    app.output(&json!({"ok": healthy, "checks": checks}), || {
        for diagnosis in &diagnoses {
            let (style, health) = render::status(diagnosis.health);
            field(diagnosis.name, style, &format!("{health}: {}", diagnosis.detail));
            if let Some(fix) = &fix_for(diagnosis) {
                field("", PLAIN, fix);
            }
        }
    });
    Ok(healthy)
}

/// Nothing, for a host whose file is missing, or is sound and has no roots of ours.
fn examine_host(host: Host, settings: &Settings) -> Vec<Diagnosis> {
    if let Err(error) = host.require_readable() {
        return vec![Diagnosis::needed("host", Err(error))];
    }
    if let Err(error) = require_programs(host, settings) {
        return vec![Diagnosis::needed("host", Err(error))];
    }
    let Some(roots) = host.current_roots() else { return Vec::new() };
    vec![
        Diagnosis::needed("host", examine_roots(host, &roots)),
        Diagnosis::optional("path", examine_path(host, settings)),
    ]
}

/// The entry names ours and the worker's by their paths, which an upgrade may have moved.
fn require_programs(host: Host, settings: &Settings) -> Result<()> {
    let is_gone = |path: &String| Path::new(path).is_absolute() && !Path::new(path).exists();
    if let Some(command) = host.command().filter(is_gone) {
        let message = format!("{host} starts {command}, which is not there");
        return Err(Error::invalid(message, format!("Run `install {host}`.")));
    }
    if let Ok(worker) = worker::named(&settings.worker, settings)
        && let Some(setting) = worker.profile().setting
        && let Some(program) = host.variable(setting).filter(is_gone)
    {
        return Err(Error::invalid(
            format!("{host} sets {setting} to {program}, which is not there"),
            format!("Take that out of {}, and run `install {host}`.", host.path()?.display()),
        ));
    }
    Ok(())
}

fn examine_roots(host: Host, roots: &[String]) -> Result<String> {
    let detail = format!("{host} allows {}", roots.join(", "));
    match roots.iter().find(|root| !config::expand(root).is_dir()) {
        Some(root) => Err(Error::invalid(
            detail,
            format!("{root} is not a directory. Run `install {host} --root DIR`."),
        )),
        None => Ok(detail),
    }
}

/// A desktop host gives us a bare PATH, so checks find only what `install` has recorded.
fn examine_path(host: Host, settings: &Settings) -> Result<String> {
    let recorded = host.recorded_path().unwrap_or(settings.shell_path.clone());
    let mut missing = setup::shell_path();
    missing.retain(|dir| dir.is_dir() && !recorded.contains(dir));
    if missing.is_empty() {
        return Ok(format!("{host} has every folder of this shell's PATH"));
    }
    let missing: Vec<_> = missing.iter().map(|dir| dir.to_string_lossy()).collect();
    Err(Error::invalid(
        format!("{host} lacks these folders of this shell's PATH: {}", missing.join(", ")),
        format!("If checks need them, run `install {host}` and restart it."),
    ))
}
