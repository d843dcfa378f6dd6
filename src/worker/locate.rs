//! Finds a worker, and the Node that it may need, even from a desktop app's bare PATH.

use std::{
    env,
    fs::{self, File},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::Install;
use crate::{
    config,
    error::{Code, Result},
};

/// Folders with one Node per version: the folder under HOME, and the way on to `node`.
const VERSIONED: &[(&str, &str)] = &[
    (".workbuddy/binaries/node/versions", "bin"),
    (".workbuddy-ai/binaries/node/versions", "bin"),
    (".nvm/versions/node", "bin"),
    (".local/share/fnm/node-versions", "installation/bin"),
    ("Library/Application Support/fnm/node-versions", "installation/bin"),
    (".local/share/mise/installs/node", "bin"),
    (".asdf/installs/nodejs", "bin"),
];
const UNDER_HOME: &[&str] =
    &[".local/bin", ".codebuddy/bin", ".npm-global/bin", ".volta/bin", ".bun/bin"];
const SYSTEM: &[&str] = &["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin"];

pub struct Program {
    pub path: PathBuf,
    /// Set if `path` is a JavaScript launcher.
    pub node: Option<PathBuf>,
}

impl Program {
    pub fn command(&self) -> Command {
        let Some(node) = &self.node else { return Command::new(&self.path) };
        let mut command = Command::new(node);
        command.arg(&self.path);
        // The launcher's own children look for Node on PATH.
        let dirs = path_dirs().chain(node.parent().map(Path::to_owned));
        command.envs(env::join_paths(dirs).ok().map(|path| ("PATH", path)));
        command
    }
}

pub fn find(install: &Install, configured: Option<&str>) -> Result<Program> {
    let Install { title, setting, how_to_install, .. } = install;
    let candidates: Vec<PathBuf> = match configured {
        Some(path) if path.contains('/') => vec![config::expand(path)],
        Some(name) => in_usual_places(name).collect(),
        None => {
            let folders = [Some("/".into()), env::home_dir()].into_iter().flatten();
            let apps = folders.filter(|_| cfg!(target_os = "macos")).flat_map(|folder: PathBuf| {
                install.bundled.iter().map(move |path| folder.join("Applications").join(path))
            });
            apps.chain(in_usual_places(install.command)).collect()
        }
    };
    let Some(path) = candidates.iter().find(|path| path.is_file()).cloned() else {
        return Err(Code::WorkerNotFound.error(
            format!("{title} was not found. Looked for: {}", list(&candidates)),
            format!("{how_to_install} Or set {setting} to its full path."),
        ));
    };
    if is_launcher(&path) {
        return Ok(Program { node: Some(find_node(&path)?), path });
    }
    if !is_executable(&path) {
        return Err(Code::WorkerNotFound.error(
            format!("{} is not executable", path.display()),
            format!("Allow it to run with `chmod +x`, or set {setting} to another copy."),
        ));
    }
    Ok(Program { path, node: None })
}

fn find_node(launcher: &Path) -> Result<PathBuf> {
    // The Node that came with the launcher is the one known to be new enough for it.
    let in_app = launcher.ancestors().any(|dir| dir.extension().is_some_and(|end| end == "app"));
    let from_app = versioned_dirs(&VERSIONED[..2]).filter(|_| in_app).map(|dir| dir.join("node"));
    let candidates: Vec<PathBuf> =
        from_app.chain([launcher.with_file_name("node")]).chain(in_usual_places("node")).collect();
    candidates.iter().find(|path| is_executable(path)).cloned().ok_or_else(|| {
        let managers: Vec<String> = VERSIONED.iter().map(|(dir, _)| format!("~/{dir}")).collect();
        Code::WorkerNotFound.error(
            format!(
                "{} needs Node, which was not found. Looked for: {}, and under {}",
                launcher.display(),
                list(&candidates),
                managers.join(", ")
            ),
            "Install Node 22 or later, or add its folder to the PATH that the host gives this server.",
        )
    })
}

/// Relative entries are left out: they would resolve inside the task's directory.
fn path_dirs() -> impl Iterator<Item = PathBuf> {
    let dirs: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    dirs.into_iter().filter(|dir| dir.is_absolute())
}

fn in_usual_places(name: &str) -> impl Iterator<Item = PathBuf> {
    let under_home = UNDER_HOME.iter().filter_map(|dir| Some(env::home_dir()?.join(dir)));
    let dirs = path_dirs().chain(under_home).chain(versioned_dirs(VERSIONED));
    dirs.chain(SYSTEM.iter().map(PathBuf::from)).map(move |dir| dir.join(name))
}

/// Newest version first.
fn versioned_dirs(managers: &'static [(&str, &str)]) -> impl Iterator<Item = PathBuf> {
    managers.iter().flat_map(|(folder, bin)| {
        let listing = env::home_dir().and_then(|home| fs::read_dir(home.join(folder)).ok());
        let mut versions: Vec<_> = listing.into_iter().flatten().flatten().collect();
        versions.sort_by_cached_key(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let numbers = name.trim_start_matches('v').split('.').map(|part| part.parse().ok());
            std::cmp::Reverse(numbers.collect::<Vec<Option<u32>>>())
        });
        versions.into_iter().map(move |entry| entry.path().join(bin))
    })
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

fn is_launcher(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    match start.strip_prefix("#!").and_then(|script| script.lines().next()) {
        Some(interpreter) => {
            interpreter.split_whitespace().any(|word| Path::new(word).ends_with("node"))
        }
        None => path.extension().is_some_and(|end| end == "js" || end == "mjs" || end == "cjs"),
    }
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}
