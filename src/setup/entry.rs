//! What a host needs to start us as this shell would: the command, the roots and the variables.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::{Host, PATH, ROOTS, STATE_DIR};
use crate::{
    config::{GITHUB_TOKENS, KEYS, Settings},
    error::{Error, Result},
    os::search,
    project::is_dependency_folder,
    worker::{self, Worker},
};

/// It may hold the secret address of a webhook, so it is forwarded and never written down.
const NOTIFY: &str = "WB_NOTIFY";

/// What Codex would otherwise strip from our environment, apart from keys.
const OTHER_VARIABLES: &[&str] = &[
    "OPENAI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "XAI_API_BASE_URL",
    "ANTHROPIC_BASE_URL",
    "GH_HOST",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "XDG_CONFIG_HOME",
    NOTIFY,
    // A desktop notification needs these.
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    // The programs that lead to a runner need these.
    "SSH_AUTH_SOCK",
    "KUBECONFIG",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINER_HOST",
    "CONTAINER_CONNECTION",
];

pub struct Entry {
    pub(super) command: String,
    pub roots: Vec<String>,
    pub(super) env: Vec<(String, String)>,
    /// The names of the variables that Codex has to pass on.
    pub(super) forwarded: Vec<String>,
    pub approve: bool,
}

impl Entry {
    /// The roots are those given, else those set, else those installed, else this directory.
    pub fn new(settings: &Settings, given: &[PathBuf], host: Host) -> Result<Self> {
        let roots = if !given.is_empty() {
            given.iter().map(|root| real_root(root)).collect::<Result<_>>()?
        } else if settings.get(ROOTS).is_none()
            && let Some(installed) = host.current_roots()
        {
            installed
        } else {
            settings.allowed_roots.iter().map(|root| root.display().to_string()).collect()
        };
        if roots.is_empty() {
            return Err(Error::invalid(
                "there is no directory for tasks to run under",
                "Give one with --root.",
            ));
        }
        // With another, the host would no longer see its tasks.
        let state_dir = match host.variable(STATE_DIR) {
            Some(installed) if settings.get(STATE_DIR).is_none() => installed,
            _ => settings.state_dir.display().to_string(),
        };
        let mut env =
            vec![(ROOTS.into(), serde_json::to_string(&roots)?), (STATE_DIR.into(), state_dir)];
        // The host will not have this shell's variables, nor its PATH.
        if settings.get(PATH).is_none() {
            env.push((PATH.into(), search::join(shell_path()).to_string_lossy().into_owned()));
        }
        env.extend(worker::all(settings).filter_map(|worker| path_to_pin(&*worker, settings)));
        for (name, value) in settings.variables() {
            let may_be_secret = KEYS.contains(&name) || name.ends_with("_URL") || name == NOTIFY;
            let is_plain = name.starts_with("WB_") && !may_be_secret;
            let is_from_shell = env::var(name).is_ok_and(|set| !set.is_empty());
            let is_listed = env.iter().any(|(known, _)| known == name);
            if is_plain && is_from_shell && !is_listed {
                env.push((name.into(), value.into()));
            }
        }
        let command = env::current_exe().map_err(Error::internal)?.display().to_string();
        Ok(Self { command, roots, env, forwarded: forwarded_variables(settings), approve: false })
    }
}

/// This shell's PATH, without the folders that belong to one project or to one terminal.
pub fn shell_path() -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for mut dir in search::path_dirs() {
        // fnm makes a link for each shell, and removes it later.
        if dir.iter().any(|part| part == "fnm_multishells") {
            dir = dir.canonicalize().unwrap_or(dir);
        }
        if !dir.ancestors().take(2).any(is_dependency_folder) && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}

fn real_root(root: &Path) -> Result<String> {
    match root.canonicalize() {
        Ok(real) if real.is_dir() => Ok(real.display().to_string()),
        _ => Err(Error::invalid(
            format!("--root {} is not a directory", root.display()),
            "Give one that exists.",
        )),
    }
}

/// The worker's setting and path, if a server that the host starts would not find it.
fn path_to_pin(worker: &dyn Worker, settings: &Settings) -> Option<(String, String)> {
    let setting = worker.profile().setting?;
    let path = worker.locate(settings).ok()?.path;
    let is_from_shell = env::var_os(setting).is_some();
    let is_hard_to_find = settings.get(setting).is_none() && !search::is_in_a_usual_place(&path);
    (is_from_shell || is_hard_to_find).then(|| (setting.into(), path.display().to_string()))
}

/// The usual ones, and those of the workers' families that this shell has set.
fn forwarded_variables(settings: &Settings) -> Vec<String> {
    let mut set: Vec<String> = env::vars_os().flat_map(|(name, _)| name.into_string()).collect();
    set.sort();
    let mut names: Vec<String> =
        KEYS.iter().chain(GITHUB_TOKENS).chain(OTHER_VARIABLES).map(|&name| name.into()).collect();
    for worker in worker::all(settings) {
        names.extend(worker.keys());
        for &name in worker.profile().variables {
            match name.strip_suffix('*') {
                Some(start) => names.extend(set.iter().filter(|it| it.starts_with(start)).cloned()),
                None => names.push(name.into()),
            }
        }
    }
    names
}
