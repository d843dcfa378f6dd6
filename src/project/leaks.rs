//! The ways in which a worktree's checks could still reach the checkout's code.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Site, python, scripts::with_scripts, site};
use crate::{
    config,
    domain::delivery::Worktree,
    os::{capture::Leash, search},
    text::shell,
};

/// A Python that the checks may start, and that has the checkout's code installed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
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
) -> BTreeSet<Importer> {
    let in_site = |program: &Path| {
        let mut command = Command::new(program);
        site.set_variables(command.current_dir(&site.dir));
        command
    };
    let path = site::variable(&in_site("python".as_ref()), "PATH").unwrap_or_default();
    let mut on_path: Vec<PathBuf> =
        ["python", "python3"].iter().filter_map(|name| search::find_in(&path, name)).collect();
    on_path.dedup_by(|a, b| a.parent() == b.parent());

    let named = checks
        .iter()
        .flat_map(|check| interpreters_named_by(&with_scripts(check, &site.dir), &site.dir));
    let all =
        on_path.into_iter().map(|found| (found, true)).chain(named.map(|named| (named, false)));
    let mut importers = BTreeSet::new();
    for (interpreter, is_on_path) in all {
        if ours.iter().any(|folder| interpreter.starts_with(folder)) {
            continue;
        }
        if let Some(prefix) = python::prefix_if_importing(in_site(&interpreter), checkout, leash) {
            importers.insert(Importer { prefix, is_on_path });
        }
    }
    importers
}

/// As in `~/venvs/a/bin/pytest`, or `source /opt/a/bin/activate`.
pub(super) fn interpreters_named_by(script: &str, dir: &Path) -> BTreeSet<PathBuf> {
    let calls = shell::calls(script).into_iter();
    let quoted = calls.flat_map(|call| call.arguments.into_iter().chain([call.program]));
    // A Makefile is no shell script, so its words are taken as they come.
    let plain = script.split([' ', '\t', '\n', '=', '@']).map(String::from);
    let mut interpreters = BTreeSet::new();
    for word in quoted.chain(plain).filter(|word| word.contains("bin/") && !word.starts_with("#!"))
    {
        let word = with_tilde(&word);
        let path = if word.starts_with('~') { config::expand(&word) } else { dir.join(word) };
        interpreters.extend(
            Some(path.with_file_name("python3")).filter(|path| search::is_executable(path)),
        );
    }
    interpreters
}

/// Spells the home folder in one way, however a shell or a Makefile did.
pub(super) fn with_tilde(text: &str) -> String {
    text.replace("$HOME", "~").replace("${HOME}", "~").replace("$(HOME)", "~")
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

/// A clause for each of the `checks` that, with its scripts, names the checkout of this `site`.
pub fn checks_naming_checkout(site: &Site, checks: &[String]) -> Vec<String> {
    checks.iter().filter_map(|check| check_naming_checkout(site, check)).collect()
}

pub(super) fn check_naming_checkout(site: &Site, check: &str) -> Option<String> {
    let home = std::env::home_dir().unwrap_or_default();
    names_checkout(&with_scripts(check, &site.dir), site.checkout(), &home)
        .then(|| format!("`{check}` names the checkout"))
}

/// Whether a script names the checkout, or something in it, by its whole path or from `home`.
fn names_checkout(script: &str, checkout: &Path, home: &Path) -> bool {
    let plain = with_tilde(script).replace(['"', '\'', '\\'], "");
    if plain.replace('{', "").contains("cd $WB_SOURCE_DIR") {
        return true;
    }
    let mut spellings = vec![checkout.to_owned()];
    if let Ok(from_home) = checkout.strip_prefix(home)
        && checkout != home
    {
        spellings.push(Path::new("~").join(from_home));
    }
    spellings.iter().any(|spelling| {
        let spelling = spelling.to_string_lossy();
        let mut rests = plain.split(&*spelling).skip(1);
        rests.any(|rest| {
            !rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next))
        })
    })
}

/// Whether a folder in the worktree is a link into the checkout, or was filled with such links.
pub fn is_linked(folder: &Path, worktree: &Worktree) -> bool {
    let Worktree { repository, root, .. } = worktree;
    let users = repository.join(folder).canonicalize().unwrap_or(repository.clone());
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path()).chain([root.join(folder)]);
    let mut ends =
        paths.filter(|path| path.is_symlink()).filter_map(|link| link.canonicalize().ok());
    ends.any(|end| {
        !end.starts_with(root) && (end.starts_with(repository) || end.starts_with(&users))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checkout_is_known_however_the_home_folder_is_spelled() {
        let names = |script: &str| names_checkout(script, "/h/shop".as_ref(), "/h".as_ref());
        for folder in ["/h/shop", "~/shop", "$HOME/shop/a", "\"${HOME}\"/shop", "$(HOME)/shop"] {
            assert!(names(&format!("cd {folder} && pytest")), "{folder}");
        }
        assert!(!names("cd ~/shop-data") && !names("cd ${HOME}/other"));
    }
}
