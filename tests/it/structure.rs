//! The rules in `docs/architecture.md`, held against the source.

use std::{fs, path::Path};

use regex::Regex;

struct SourceFile {
    /// Relative to `src`.
    path: String,
    /// Without comments and unit tests.
    code: String,
}

impl SourceFile {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }
}

fn sources() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for entry in ignore::Walk::new(&root).map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let is_product = !["lib.rs", "main.rs", "fuzz.rs"].contains(&path.as_str());
        if path.ends_with(".rs") && !path.ends_with("/tests.rs") && is_product {
            let text = fs::read_to_string(entry.path()).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<&str> = lines.filter(|line| !line.trim().starts_with("//")).collect();
            files.push(SourceFile { path, code: code.join("\n") });
        }
    }
    assert!(files.len() > 100);
    files
}

/// The modules in each row of the page's table, from the top.
fn layers() -> Vec<Vec<String>> {
    let page = include_str!("../../docs/architecture.md");
    let section = page.split("## Modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split("` |").next());
    rows.map(|row| row.split("`, `").map(String::from).collect()).collect()
}

/// The top-level modules that some code names, in `crate::a` or in `crate::{a, b::{..}}`.
fn modules_used(code: &str) -> Vec<String> {
    let mut used = Vec::new();
    let name = |path: &str| path.trim().chars().take_while(char::is_ascii_lowercase).collect();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            used.push(name(path));
            continue;
        };
        used.push(name(group));
        let mut depth = 0;
        for (at, character) in group.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => used.push(name(&group[at + 1..])),
                _ => {}
            }
        }
    }
    used.retain(|module: &String| !module.is_empty());
    used
}

#[test]
fn each_module_uses_only_those_below_it() {
    let layers = layers();
    let layer = |module: &str| {
        let found = layers.iter().position(|row| row.iter().any(|name| name == module));
        found.unwrap_or_else(|| panic!("`{module}` is not in docs/architecture.md"))
    };
    let sources = sources();
    for file in &sources {
        for used in modules_used(&file.code) {
            let is_allowed = used == file.module() || layer(&used) > layer(file.module());
            assert!(is_allowed, "{} uses `{used}`", file.path);
        }
    }
    for module in layers.iter().flatten() {
        assert!(sources.iter().any(|file| file.module() == module), "there is no `{module}`");
    }
}

/// Fails if `pattern` occurs in a file for which `is_forbidden_in` holds.
#[track_caller]
fn forbid(pattern: &str, is_forbidden_in: impl Fn(&SourceFile) -> bool) {
    let pattern = Regex::new(pattern).unwrap();
    for file in sources().into_iter().filter(is_forbidden_in) {
        if let Some(found) = pattern.find(&file.code) {
            panic!("{} has {:?}", file.path, found.as_str());
        }
    }
}

#[test]
fn platform_calls_are_only_in_os() {
    forbid(r"\b(unix|nix|libc|signal_hook)::|target_os|unsafe \{", |file| file.module() != "os");
}

#[test]
fn sql_is_only_in_the_store_and_never_reaches_into_json() {
    forbid(r"rusqlite|SELECT ", |file| file.module() != "store");
    forbid(r"->>|json_(extract|each|tree|set|remove)\(", |file| file.module() == "store");
}

#[test]
fn only_the_faces_know_their_callers() {
    let tools = r"workbuddy_(start|status|review|continue|steer|check|cancel|inspect|deliver)|\b(create|get|revise|judge|run)_workplan";
    // 0.1.0 stores a hint as a sentence that names a tool, and reading has to recognise it.
    forbid(tools, |file| file.module() != "mcp" && file.path != "store/compat/names.rs");
    forbid(r"\bstore::", |file| ["board", "cli", "mcp", "reply"].contains(&file.module()));
}

#[test]
fn jobs_know_no_kind_of_job_and_rules_do_no_io() {
    forbid(r"\bKind::", |file| file.module() == "jobs");
    let is_pure = |file: &SourceFile| {
        file.module() == "domain"
            || ["runs/decide.rs", "runs/state.rs"].contains(&file.path.as_str())
    };
    forbid(r"\b(fs|io|env|process|os|store|workspace)::|::now\(", is_pure);
}

/// A file that joins these lists has to show that it touches only what we made.
#[test]
fn only_the_journal_and_the_shelf_replace_other_peoples_files() {
    let guarded = ["workspace/journal/", "workspace/worktree/", "service/garbage/collect.rs"];
    let of_our_own = [
        "os/",
        "jobs/",
        "store/",
        "context/cache.rs",
        "evidence/reports/mod.rs",
        "project/copy.rs",
        "project/supplies/mod.rs",
        "project/relocation.rs",
        "runner/far/home.rs",
        "workspace/prune.rs",
        "workspace/snapshot.rs",
    ];
    forbid(r"remove_(file|dir|dir_all|tree)\(|fs::rename\(", |file| {
        !guarded.iter().chain(&of_our_own).any(|allowed| file.path.starts_with(allowed))
    });
}
