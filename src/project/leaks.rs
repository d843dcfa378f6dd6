//! The ways in which a worktree's checks could still reach the checkout's code.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{Site, python, site};
use crate::{
    config,
    os::{capture::Leash, search},
    text::shell,
};

/// A Python that the checks may start, and that has the checkout's code installed.
pub struct Importer {
    pub prefix: PathBuf,
    /// A plain `python` finds it.
    pub is_on_path: bool,
}

/// `ours` are the folders whose interpreters we have already pointed at the worktree.
pub fn importers(
    site: &Site,
    checks: &[String],
    checkout: &Path,
    ours: &[&Path],
    leash: &Leash,
) -> Vec<Importer> {
    let in_site = |program: &Path| {
        let mut command = Command::new(program);
        site.set_variables(command.current_dir(&site.dir));
        command
    };
    let path = site::variable(&in_site("python".as_ref()), "PATH").unwrap_or_default();
    let mut on_path: Vec<PathBuf> =
        ["python", "python3"].iter().filter_map(|name| search::find_in(&path, name)).collect();
    on_path.dedup_by(|a, b| a.parent() == b.parent());

    let mut importers = Vec::new();
    for interpreter in on_path.iter().cloned().chain(interpreters_named_by(checks, &site.dir)) {
        if ours.iter().any(|folder| interpreter.starts_with(folder)) {
            continue;
        }
        if let Some(prefix) = python::prefix_if_importing(in_site(&interpreter), checkout, leash)
            && !importers.iter().any(|known: &Importer| known.prefix == prefix)
        {
            importers.push(Importer { prefix, is_on_path: on_path.contains(&interpreter) });
        }
    }
    importers
}

/// As in `~/venvs/a/bin/pytest`, or `source /opt/a/bin/activate`.
fn interpreters_named_by(checks: &[String], dir: &Path) -> Vec<PathBuf> {
    let mut interpreters = Vec::new();
    for call in checks.iter().flat_map(|check| shell::calls(check)) {
        for word in
            call.arguments.iter().chain([&call.program]).filter(|word| word.contains("bin/"))
        {
            let word = word.replace("$HOME", "~").replace("${HOME}", "~");
            let path = if word.starts_with('~') { config::expand(&word) } else { dir.join(word) };
            interpreters.extend(
                Some(path.with_file_name("python3")).filter(|path| search::is_executable(path)),
            );
        }
    }
    interpreters
}

/// Whether a check starts Python in a way that keeps our hook out.
pub fn evades_hook(check: &str) -> bool {
    let replaces_path = check.contains("PYTHONPATH=")
        && !check.contains("$PYTHONPATH")
        && !check.contains("${PYTHONPATH");
    let is_isolated = |call: &shell::Call| {
        let flags: &[&str] = match call.name() {
            "env" => &["-i", "-"],
            name if name.starts_with("python") => &["-I", "-E"],
            _ => &[],
        };
        call.arguments.iter().any(|argument| flags.contains(&argument.as_str()))
    };
    replaces_path || shell::calls(check).iter().any(is_isolated)
}

/// Whether a check names the checkout, or something in it, by its absolute path.
pub fn names_checkout(check: &str, checkout: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    let from_home = checkout.strip_prefix(home).ok().filter(|rest| rest.parent().is_some());
    let short = from_home
        .into_iter()
        .flat_map(|rest| ["~", "$HOME"].map(|home| Path::new(home).join(rest)));
    let plain = check.replace(['"', '\'', '\\'], "");
    short.chain([checkout.into()]).any(|spelling| {
        let spelling = spelling.to_string_lossy();
        let mut rests = plain.split(&*spelling).skip(1);
        rests.any(|rest| {
            !rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next))
        })
    })
}
