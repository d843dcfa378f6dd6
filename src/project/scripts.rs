//! What a check runs in turn: shell scripts, the targets of a Makefile and a package's scripts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::text::{
    self,
    shell::{self, Call},
};

/// In the order in which `make` looks for them.
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const MOST_BODIES: usize = 20;

/// The files that the check may run, which need not exist.
pub fn scripts_of(check: &str) -> Vec<String> {
    shell::calls(check).into_iter().flat_map(files_of).collect()
}

fn files_of(call: Call) -> Vec<String> {
    match call.name() {
        "make" => MAKEFILES.map(String::from).into(),
        "sh" | "bash" | "source" | "." => Vec::from_iter(script_among(call.arguments)),
        _ if call.program.contains('/') => vec![call.program],
        _ => Vec::new(),
    }
}

/// A shell's options come before its script, and the script's own arguments after it.
fn script_among(arguments: Vec<String>) -> Option<String> {
    let mut words = arguments.into_iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return Some(word);
        }
        // As in `-euo pipefail`.
        if word.ends_with('o') {
            words.next();
        }
    }
    None
}

/// The check, followed by the whole of each of those files that is in `dir`.
pub fn with_scripts(check: &str, dir: &Path) -> String {
    let mut whole = check.to_owned();
    for script in scripts_of(check).iter().filter_map(|script| read(dir, script)) {
        whole += &format!("\n{script}");
    }
    whole
}

fn read(dir: &Path, script: &str) -> Option<String> {
    let path = dir.join(script);
    let is_own = path.is_file() && path.starts_with(dir) && !path.ends_with("activate");
    if is_own { text::file::read(&path, 1 << 20).ok() } else { None }
}

/// The check, and each piece of shell that it leads to in `dir`, as far as we can tell.
pub fn bodies(check: &str, dir: &Path) -> Vec<String> {
    let mut bodies = vec![(check.to_owned(), dir.to_owned())];
    for next in 0..MOST_BODIES {
        let Some((script, mut dir)) = bodies.get(next).cloned() else { break };
        for mut call in shell::calls(&script) {
            if call.program == "cd" {
                dir = folder_at(&dir, call.arguments.first());
                continue;
            }
            let dir = take_folder_option(&mut call, &dir);
            for body in bodies_of(call, &dir) {
                let entry = (body, dir.clone());
                if !bodies.contains(&entry) {
                    bodies.push(entry);
                }
            }
        }
    }
    bodies.into_iter().map(|(body, _)| body).collect()
}

/// `dir` itself, if the word names no folder from there.
fn folder_at(dir: &Path, word: Option<&String>) -> PathBuf {
    word.map(|word| dir.join(word)).filter(|folder| folder.is_dir()).unwrap_or(dir.to_owned())
}

/// The folder that `make -C` or `npm --prefix` works in.
fn take_folder_option(call: &mut Call, dir: &Path) -> PathBuf {
    let is_tool = ["make", "npm", "pnpm"].contains(&call.name());
    match call.arguments.iter().position(|word| word == "-C" || word == "--prefix") {
        Some(at) if is_tool && at + 1 < call.arguments.len() => {
            folder_at(dir, Some(&call.arguments.remove(at + 1)))
        }
        _ => dir.to_owned(),
    }
}

fn bodies_of(call: Call, dir: &Path) -> Vec<String> {
    let words: Vec<&str> = call.arguments.iter().map(String::as_str).collect();
    match call.name() {
        "make" => {
            let makefile = MAKEFILES.iter().find_map(|name| read(dir, name)).unwrap_or_default();
            let mut targets: Vec<&str> = words.into_iter().filter(|it| !it.contains('=')).collect();
            targets.retain(|word| !word.starts_with('-'));
            if targets.is_empty() {
                targets.extend(makefile.lines().find_map(|line| Some(rule_in(line)?.0)));
            }
            targets.into_iter().filter_map(|target| recipe(&makefile, target)).collect()
        }
        "npm" | "pnpm" | "yarn" | "bun" => {
            let package = dir.ancestors().find_map(|folder| read(folder, "package.json"));
            let package: Value =
                serde_json::from_str(&package.unwrap_or_default()).unwrap_or_default();
            let script = words.into_iter().find_map(|word| package["scripts"][word].as_str());
            script.map(String::from).into_iter().collect()
        }
        // Launchers, such as Gradle's and those in `node_modules`, only start one program.
        "gradlew" | "mvnw" => Vec::new(),
        _ if call.program.contains("bin/") => Vec::new(),
        name => {
            let is_given_to_shell = !call.program.contains('/') || name.ends_with("sh");
            let is_shell = |script: &String| {
                is_given_to_shell || script.lines().next().is_some_and(|line| line.ends_with("sh"))
            };
            files_of(call).iter().filter_map(|file| read(dir, file)).filter(is_shell).collect()
        }
    }
}

/// A rule's first target, and what it needs.
fn rule_in(line: &str) -> Option<(&str, &str)> {
    let (targets, needs) = line.split_once(':')?;
    if line.starts_with(['\t', '.', '#']) || targets.contains('=') || needs.starts_with('=') {
        return None;
    }
    Some((targets.split_whitespace().next()?, needs.split('#').next()?))
}

/// What the target needs becomes calls of `make`.
fn recipe(makefile: &str, target: &str) -> Option<String> {
    let mut lines = makefile.lines();
    let (_, needs) = lines.find_map(|line| rule_in(line).filter(|(name, _)| *name == target))?;
    let mut steps: Vec<String> =
        needs.split_whitespace().map(|need| format!("make {need}")).collect();
    for line in lines.take_while(|line| line.starts_with('\t')) {
        steps.push(line.trim_start_matches(['\t', '@', '-']).replace("$(MAKE)", "make"));
    }
    Some(steps.join("\n"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_check_leads_through_make_and_npm_to_a_script() {
        let dir = tempfile::tempdir().unwrap();
        for (name, content) in [
            (
                "Makefile",
                "A := b\n.PHONY: ci\nci: lint\n\t@npm run unit\nlint:\n\truff\nother:\n\tno\n",
            ),
            ("package.json", r#"{"scripts": {"unit": "sh unit.sh", "other": "no"}}"#),
            ("unit.sh", "jest; make ci"),
        ] {
            fs::write(dir.path().join(name), content).unwrap();
        }
        let expected = ["make", "make lint\nnpm run unit", "ruff", "sh unit.sh", "jest; make ci"];
        assert_eq!(bodies("make", dir.path()), expected);
    }

    #[test]
    fn a_check_is_followed_into_other_folders() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("app/src")).unwrap();
        fs::write(top.path().join("app/Makefile"), "ci:\n\tjest\n").unwrap();
        fs::write(top.path().join("app/package.json"), r#"{"scripts": {"ci": "jest"}}"#).unwrap();
        for check in
            ["cd app && make", "make -C app", "npm --prefix app run ci", "cd app/src; npm run ci"]
        {
            assert_eq!(bodies(check, top.path()), [check, "jest"]);
        }
    }

    #[test]
    fn the_makefile_is_the_one_that_make_would_read() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["makefile", "GNUmakefile"] {
            fs::write(dir.path().join(name), format!("ci:\n\techo {name}\n")).unwrap();
            assert_eq!(bodies("make ci", dir.path())[1], format!("echo {name}"));
        }
    }
}
