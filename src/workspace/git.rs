//! Runs the `git` command.

use std::{
    env,
    ffi::{OsStr, OsString},
    io, mem,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    error::{Code, Error, Result},
    os::{
        self,
        capture::{Captured, Leash, capture},
        child::Exit,
    },
    text,
};

const TIMEOUT: Duration = Duration::from_secs(300);
/// A checkout may download its files, and on a leash it can be cancelled.
const TIMEOUT_ON_LEASH: Duration = Duration::from_secs(3600);

const NO_HOOKS: &str = "core.hooksPath=/dev/null";

/// A hook that starts us sets these, and they would point git at the wrong repository.
const REDIRECTIONS: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    config: Vec<String>,
    isolated: bool,
    leash: Option<Leash>,
}

impl Git {
    /// The user's repository with the user's configuration, except for hooks, daemons and
    /// submodules.
    pub fn user(dir: &Path) -> Self {
        let (variables, config) = (Vec::new(), Vec::new());
        Self { dir: dir.into(), variables, config, isolated: false, leash: None }
            .config("core.fsmonitor=false")
            .config(NO_HOOKS)
            .config("submodule.recurse=false")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C")
    }

    /// Our own repository, which no configuration of the user's can affect.
    pub fn private(git_dir: &Path) -> Self {
        Self { isolated: true, ..Self::user(git_dir) }
            // Git would pass over a name that some other kind of disk takes for `.git`.
            .config("core.protectNTFS=false")
            .config("core.protectHFS=false")
            .env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    pub fn work_tree(self, dir: &Path, index: &Path) -> Self {
        Self { dir: dir.into(), ..self }.env("GIT_WORK_TREE", dir).env("GIT_INDEX_FILE", index)
    }

    pub fn with_hooks(mut self) -> Self {
        self.config.retain(|setting| setting != NO_HOOKS);
        self
    }

    /// The paths in its arguments are no patterns, whatever the user's variables say.
    pub fn with_literal_paths(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
            .env("GIT_GLOB_PATHSPECS", "0")
            .env("GIT_ICASE_PATHSPECS", "0")
    }

    /// For commands that may run the user's filters.
    pub fn on_leash(self, leash: &Leash) -> Self {
        Self { leash: Some(leash.clone()), ..self }
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    pub fn config(mut self, setting: &str) -> Self {
        self.config.push(setting.into());
        self
    }

    /// For commands whose exit code is an answer.
    pub fn attempt<S: AsRef<OsStr>>(&self, args: &[S], input: &[u8]) -> Result<Captured> {
        let mut command = Command::new("git");
        for (name, _) in env::vars_os() {
            let unwanted = if self.isolated {
                name.as_encoded_bytes().starts_with(b"GIT_")
            } else {
                REDIRECTIONS.iter().any(|redirection| name == *redirection)
            };
            if unwanted {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.dir)
            .envs(self.variables.iter().cloned())
            .args(self.config.iter().flat_map(|setting| ["-c", setting]))
            .args(args);
        let timeout = if self.leash.is_some() { TIMEOUT_ON_LEASH } else { TIMEOUT };
        capture(command, input, timeout, self.leash.as_ref()).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.dir.is_dir() => Code::Unavailable
                .error("git was not found", "Install git, or add its folder to PATH."),
            _ => self.failure(args, &error.to_string()),
        })
    }

    pub fn feed<S: AsRef<OsStr>>(&self, args: &[S], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.attempt(args, input)?;
        match output.exit {
            Exit::Code(0) => Ok(output.stdout),
            _ => Err(self.failure(args, &output.stderr)),
        }
    }

    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    pub fn line<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<String> {
        self.run(args).map(|output| line(&output))
    }

    /// For a command that fails if it finds nothing.
    pub fn answer<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Option<String>> {
        let output = self.attempt(args, &[])?;
        if output.exit != Exit::Code(0) {
            return Ok(None);
        }
        Ok(Some(line(&output.stdout)))
    }

    pub fn succeeds<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<bool> {
        Ok(self.attempt(args, &[])?.exit == Exit::Code(0))
    }

    /// The paths that a command prints under `-z`.
    pub fn paths<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<PathBuf>> {
        Ok(records(&self.run(args)?).map(os::path_from_bytes).collect())
    }

    /// Runs a command that reads paths under `-z --stdin`, unless there are none.
    pub fn with_paths<P: AsRef<Path>>(&self, args: &[&str], paths: &[P]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.feed(&[args, &["-z", "--stdin"]].concat(), &nul_list(paths)).map(drop)
    }

    /// The files that are neither in the index nor ignored.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.paths(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    /// Adds these files to the index, even if a rule ignores them.
    pub fn add_by_force<P: AsRef<Path>>(&self, paths: &[P]) -> Result<()> {
        let git = self.clone().config("core.safecrlf=false");
        git.with_paths(&["update-index", "--add", "--replace"], paths)
    }

    /// The path that `rev-parse` prints for this option, such as `--git-dir`.
    pub fn folder(&self, option: &str) -> Result<PathBuf> {
        let output = self.run(&["rev-parse", option])?;
        Ok(self.dir.join(os::path_from_bytes(output.strip_suffix(b"\n").unwrap_or(&output))))
    }

    fn failure<S: AsRef<OsStr>>(&self, args: &[S], cause: &str) -> Error {
        let name = args.first().map(|name| name.as_ref().to_string_lossy()).unwrap_or_default();
        Code::Unavailable.error(
            format!("git {name} failed in {}: {}", self.dir.display(), text::tail(cause, 1000)),
            "Fix what git reports, then try again.",
        )
    }
}

pub fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(0, output).chain([output.len()]);
    ends.map(move |end| &output[mem::replace(&mut start, end + 1)..end]).filter(|it| !it.is_empty())
}

/// A record of `ls-tree` or `ls-files --stage`: the fields before its tab, and the path after it.
pub fn entry(record: &[u8]) -> Option<(Vec<&str>, PathBuf)> {
    let tab = memchr::memchr(b'\t', record)?;
    let fields = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
    Some((fields, os::path_from_bytes(&record[tab + 1..])))
}

/// Paths as git reads them under `-z`.
pub fn nul_list<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend_from_slice(path.as_ref().as_os_str().as_encoded_bytes());
        list.push(0);
    }
    list
}

/// An empty `.git` does not count: Codex's sandbox leaves such placeholders behind.
pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

/// The top of the repository that `dir` belongs to. A folder that it ignores does not belong.
pub fn repository_root(dir: &Path) -> Option<&Path> {
    let root = dir.ancestors().find(|folder| is_repository(folder))?;
    if root == dir {
        return Some(root);
    }
    let ignored = Git::user(dir).succeeds(&["check-ignore", "-q", "."]).unwrap_or(true);
    if ignored { None } else { Some(root) }
}
