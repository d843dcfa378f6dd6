//! Finds a worker, and the Node that it may need, even from a desktop app's bare PATH.

use std::{
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use super::Profile;
use crate::{
    config,
    error::{Code, Result},
    os::search::{
        VERSIONED, application_dirs, in_usual_places, is_executable, path_dirs, versioned_dirs,
    },
};

pub struct Program {
    pub path: PathBuf,
    /// Set if `path` is a JavaScript launcher.
    pub node: Option<PathBuf>,
    /// Those that the user's configuration gives it.
    pub arguments: Vec<String>,
}

impl Program {
    pub fn command(&self) -> Command {
        self.complete(Command::new(self.node.as_ref().unwrap_or(&self.path)))
    }

    /// How long it may be silent at its start before we take it for a wrapper that is in the way.
    /// The real programs can take many seconds on a busy machine, and few wrappers are not scripts.
    pub fn time_to_answer(&self) -> Duration {
        let is_script = self.node.is_none() && start_of(&self.path).starts_with("#!");
        Duration::from_secs(if is_script { 15 } else { 90 })
    }

    /// A shell that runs `script`, in which `"$@"` is the program with its arguments.
    pub fn in_shell(&self, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "sh"]).arg(self.node.as_ref().unwrap_or(&self.path));
        self.complete(shell)
    }

    fn complete(&self, mut command: Command) -> Command {
        command.args(self.node.as_ref().map(|_| &self.path)).args(&self.arguments);
        let Some(node) = &self.node else { return command };
        // The launcher's own children look for Node on PATH.
        let dirs = path_dirs().chain(node.parent().map(Path::to_owned));
        if let Ok(path) = env::join_paths(dirs) {
            command.env("PATH", path);
        }
        command
    }
}

pub fn find(profile: &Profile, configured: Option<&str>) -> Result<Program> {
    let Profile { title, command, how_to_install, .. } = profile;
    let setting = profile.place_of_path();
    let candidates = candidates(profile, configured);
    let Some(path) = candidates.iter().find(|path| path.is_file()).cloned() else {
        let message = if configured.is_some() {
            format!("{title} was not found at {}", list(&candidates))
        } else {
            format!("{title} (`{command}`) was not found on PATH or in the usual install folders")
        };
        let hint = format!("{how_to_install} Or set {setting} to its full path.");
        return Err(Code::WorkerNotFound.error(message, hint));
    };
    if is_launcher(&path) {
        return Ok(Program { node: Some(find_node(&path)?), path, arguments: Vec::new() });
    }
    if !is_executable(&path) {
        return Err(Code::WorkerNotFound.error(
            format!("{} is not executable", path.display()),
            format!("Allow it to run with `chmod +x`, or set {setting} to another copy."),
        ));
    }
    Ok(Program { path, node: None, arguments: Vec::new() })
}

fn candidates(profile: &Profile, configured: Option<&str>) -> Vec<PathBuf> {
    match configured {
        Some(path) if path.contains('/') => vec![config::expand(path)],
        Some(name) => in_usual_places(name).collect(),
        None => {
            let mut paths = Vec::new();
            for dir in application_dirs() {
                paths.extend(profile.bundled.iter().map(|path| dir.join(path)));
            }
            paths.extend(in_usual_places(profile.command));
            paths
        }
    }
}

fn find_node(launcher: &Path) -> Result<PathBuf> {
    // The Node that came with the launcher is the one known to be new enough for it.
    let in_app = launcher.ancestors().any(|dir| dir.extension().is_some_and(|end| end == "app"));
    let mut candidates = Vec::new();
    if in_app {
        let installed_by_app = &VERSIONED[..2];
        candidates.extend(versioned_dirs(installed_by_app).map(|dir| dir.join("node")));
    }
    candidates.push(launcher.with_file_name("node"));
    candidates.extend(in_usual_places("node"));
    if let Some(node) = candidates.iter().find(|path| is_executable(path)) {
        return Ok(node.clone());
    }
    let managers: Vec<String> = VERSIONED.iter().map(|(dir, _)| format!("~/{dir}")).collect();
    let message = format!(
        "{} needs Node, which was not found. Looked for: {}, and under {}",
        launcher.display(),
        list(&candidates),
        managers.join(", ")
    );
    let hint =
        "Install Node 22 or later, or add its folder to the PATH that the host gives this server.";
    Err(Code::WorkerNotFound.error(message, hint))
}

fn start_of(path: &Path) -> String {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into()
}

fn is_launcher(path: &Path) -> bool {
    match start_of(path).strip_prefix("#!").and_then(|script| script.lines().next()) {
        Some(interpreter) => {
            interpreter.split_whitespace().any(|word| Path::new(word).ends_with("node"))
        }
        None => path.extension().is_some_and(|end| end == "js" || end == "mjs" || end == "cjs"),
    }
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}
