//! `install`: puts this server in a host's configuration, or takes it out.

use std::path::PathBuf;

use serde_json::json;

use super::{
    App,
    term::{self, DIM, GOOD, NOTED, PLAIN, field},
};
use crate::{
    error::Result,
    setup::{Entry, Host},
};

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(app: &App, Args { host, roots, approve, print, remove }: Args) -> Result<bool> {
    if remove {
        return uninstall(app, host);
    }
    let mut entry = Entry::new(&app.service.settings, &roots, host)?;
    let question = "Let Codex call these tools without asking? `codex exec` needs this.";
    entry.approve = approve
        || host.is_approved()
        || (host == Host::Codex && !print && !app.json && term::confirm(question));
    if print {
        term::print_exactly(&host.edit("", Some(&entry)).unwrap_or_default());
        return Ok(true);
    }
    host.update(Some(&entry))?;
    let path = host.path()?.display().to_string();
    app.output(&json!({"path": path, "allowedRoots": entry.roots}), || {
        field("wrote", GOOD, &path);
        field("roots", PLAIN, &entry.roots.join("\n"));
        if host == Host::Codex && !entry.approve {
            let note = "`codex exec` can call the tools only after `install codex --approve`.";
            field("note", DIM, note);
        }
        field("next", NOTED, "Run `workbuddy-mcp doctor`, then restart the host.");
    });
    Ok(true)
}

fn uninstall(app: &App, host: Host) -> Result<bool> {
    let removed = host.update(None)?;
    let path = host.path()?.display().to_string();
    app.output(&json!({"path": path, "removed": removed}), || {
        let outcome = if removed { "the entry is gone from" } else { "there was no entry in" };
        field("remove", GOOD, &format!("{outcome} {path}"));
    });
    Ok(true)
}
