//! `install` and `doctor`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    App, render,
    term::{self, DIM, GOOD, NOTED, PLAIN, field},
};
use crate::{
    error::Result,
    service::Health,
    setup::{Entry, Host},
};

#[derive(clap::Args)]
pub struct Install {
    host: Host,
    /// A directory that tasks may run under; may be repeated [default: this one]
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
        let path = host.update(None)?.display().to_string();
        app.output(&json!({"path": path}), || {
            field("removed", GOOD, &format!("the entry, from {path}"))
        });
        return Ok(true);
    }
    let mut entry = Entry::new(&app.service.settings, &roots, host.current_roots())?;
    let question = "Let Codex call these tools without asking? `codex exec` needs this.";
    entry.approve =
        approve || (host == Host::Codex && !print && !app.json && term::confirm(question));
    if print {
        term::print_exactly(&host.edit("", Some(&entry)).unwrap_or_default());
        return Ok(true);
    }
    let path = host.update(Some(&entry))?.display().to_string();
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
}

pub fn doctor(app: &App, args: Doctor) -> Result<bool> {
    let spinner = term::spinner().with_message("checking");
    let findings = app.service.examine(args.live);
    drop(spinner);
    let healthy = findings.iter().all(|finding| finding.health != Health::Problem);
    app.output(&json!({"ok": healthy, "checks": findings}), || {
        for finding in &findings {
            let (style, health) = render::status(finding.health);
            field(finding.name, style, &format!("{health}: {}", finding.detail));
            if let Some(fix) = &finding.fix {
                field("", PLAIN, fix);
            }
        }
    });
    Ok(healthy)
}
