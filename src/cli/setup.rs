//! `install` and `doctor`.

use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::json;

use super::{
    App, render,
    term::{self, DIM, GOOD, NOTED, PLAIN, field},
    words::TerminalWords,
};
use crate::{
    config::Settings,
    error::Result,
    reply::Wording,
    service::{Diagnosis, Health},
    setup::{self, Entry, Host},
    worker,
};

#[derive(clap::Args)]
pub struct Install {
    host: Host,
    /// A directory that tasks may run under; may be repeated, and replaces the installed roots
    /// [default: those installed, else this directory]
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// Let Codex call the tools without asking each time
    #[arg(long)]
    approve: bool,
    /// Print the entry and change nothing
    #[arg(long)]
    print: bool,
    /// Take the entry out again
    #[arg(long, conflicts_with_all = ["roots", "approve", "print"])]
    remove: bool,
}

pub fn install(app: &App, args: Install) -> Result<bool> {
    let Install { host, roots, approve, print, remove } = args;
    if remove {
        let (path, removed) = host.update(None)?;
        let said = format!(
            "{} {}",
            if removed { "the entry is gone from" } else { "there was no entry in" },
            path.display()
        );
        app.output(&json!({"path": path.to_string_lossy(), "removed": removed}), || {
            field("remove", GOOD, &said)
        });
        return Ok(true);
    }
    let mut entry = Entry::new(&app.service.settings, &roots, host.current_roots())?;
    let question = "Let Codex call these tools without asking? `codex exec` needs this.";
    entry.approve = approve
        || host.is_approved()
        || (host == Host::Codex && !print && !app.json && term::confirm(question));
    if print {
        term::print_exactly(&host.edit("", Some(&entry)).unwrap_or_default());
        return Ok(true);
    }
    let path = host.update(Some(&entry))?.0.display().to_string();
    app.output(&json!({"path": path, "allowedRoots": entry.roots}), || {
        field("wrote", GOOD, &path);
        field("roots", PLAIN, &entry.roots.join("\n"));
        if host == Host::Codex && !entry.approve {
            field(
                "note",
                DIM,
                "`codex exec` can call the tools only after `install codex --approve`.",
            );
        }
        field("next", NOTED, "Run `workbuddy-mcp doctor`, then restart the host.");
    });
    Ok(true)
}

#[derive(clap::Args)]
pub struct Doctor {
    /// Also spend one tiny task, to prove that the worker is signed in
    #[arg(long)]
    live: bool,
    /// Check this worker instead of the default one
    #[arg(long)]
    worker: Option<String>,
}

impl Doctor {
    pub fn choose_worker(&self, mut settings: Settings) -> Result<Settings> {
        if let Some(name) = self.worker.as_deref().map(str::to_lowercase) {
            worker::named(&name, &settings)?;
            settings.choose_worker(&name);
        }
        Ok(settings)
    }
}

pub fn doctor(app: &App, args: Doctor) -> Result<bool> {
    let spinner = term::spinner().with_message("checking");
    let mut diagnoses = app.service.examine(args.live);
    for host in Host::value_variants() {
        let (Some(roots), Some(name)) = (host.current_roots(), host.to_possible_value()) else {
            continue;
        };
        let name = name.get_name();
        let missing = roots.iter().find(|root| !std::path::Path::new(root).is_dir());
        diagnoses.push(Diagnosis {
            name: "host",
            health: if missing.is_some() { Health::Problem } else { Health::Ok },
            detail: format!("{name} allows {}", roots.join(", ")),
            fix: missing.map(|root| {
                format!("{root} is not a directory. Run `install {name} --root DIR`.").into()
            }),
        });
        diagnoses.push(examine_path(*host, name, &app.service.settings));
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

/// A desktop host gives us a bare PATH, so checks find only what `install` has recorded.
fn examine_path(host: Host, name: &str, settings: &Settings) -> Diagnosis {
    let recorded = host.recorded_path().unwrap_or(settings.shell_path.clone());
    let mut shell = setup::shell_path();
    shell.retain(|dir| dir.is_dir());
    let missing = shell.iter().filter(|dir| !recorded.contains(dir));
    let missing: Vec<_> = missing.map(|dir| dir.to_string_lossy()).collect();
    if missing.is_empty() {
        let detail = format!("{name} has every folder of this shell's PATH");
        return Diagnosis { name: "path", health: Health::Ok, detail, fix: None };
    }
    Diagnosis {
        name: "path",
        health: Health::Note,
        detail: format!("{name} lacks these folders of this shell's PATH: {}", missing.join(", ")),
        fix: Some(format!("If checks need them, run `install {name}` and restart it.").into()),
    }
}
