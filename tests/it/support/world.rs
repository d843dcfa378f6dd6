use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use tempfile::TempDir;

use super::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_workbuddy-mcp");

pub fn fake_cli() -> PathBuf {
    let path = Path::new(BINARY).with_file_name("examples/fake-cli");
    assert!(path.exists(), "build it first: cargo build --example fake-cli");
    path
}

/// A home, a state directory and a project, with an environment that knows nothing else.
pub struct World {
    _temp: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
    env: BTreeMap<String, OsString>,
    drops_privileges: bool,
}

impl World {
    pub fn new() -> Self {
        let temp = TempDir::new().unwrap();
        let root = temp.path().canonicalize().unwrap();
        let project = root.join("work/项目 one");
        fs::create_dir_all(&project).unwrap();
        fs::create_dir(root.join("home")).unwrap();
        Self {
            _temp: temp,
            root: root.clone(),
            project,
            env: BTreeMap::new(),
            drops_privileges: false,
        }
        .with("PATH", env::var_os("PATH").unwrap())
        .with("HOME", root.join("home"))
        .with("WB_STATE_DIR", root.join("state"))
        .with("WB_ALLOWED_ROOTS", root.join("work"))
        .with("WB_CLI", fake_cli())
        .with("FAKE_CLI_SCRIPT", root.join("script.json"))
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set(name, value);
        self
    }

    /// Its programs obey file permissions, even if the tests are run by root.
    pub fn unprivileged(mut self) -> Self {
        self.drops_privileges = self.root.metadata().unwrap().uid() == 0;
        self
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.into(), value.as_ref().into());
    }

    /// A worker that runs one shell script for each of its runs.
    pub fn editing(self, scripts: &[&str]) -> Self {
        self.worker(
            scripts
                .iter()
                .map(|script| json!([{"bash": script}, {"say": "All tests pass."}]))
                .collect(),
        )
    }

    /// Scripts the runs of every session.
    pub fn worker(self, runs: Value) -> Self {
        self.script(json!({"": runs}));
        self
    }

    pub fn script(&self, scripts: Value) {
        fs::write(self.root.join("script.json"), scripts.to_string()).unwrap();
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(&program);
        if self.drops_privileges {
            command = Command::new("setpriv");
            command.args(["--bounding-set=-all", "--inh-caps=-all"]).arg(program);
        }
        command.env_clear().envs(&self.env).stdin(Stdio::null());
        command.current_dir(if self.project.is_dir() { &self.project } else { &self.root });
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.program(BINARY).args(args).output().unwrap()
    }

    /// What a command prints, which has to succeed.
    #[track_caller]
    pub fn says(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {}{}", stdout(&output), stderr(&output));
        assert!(
            !output.stdout.contains(&0x1b) && !output.stderr.contains(&0x1b),
            "{args:?} printed an escape"
        );
        stdout(&output)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.says(&[args, &["--json"]].concat())).unwrap()
    }

    /// Runs a shell script in the project, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.program("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", stderr(&output));
        stdout(&output)
    }

    /// Makes the project a repository with these files committed on `main`.
    pub fn repository(self, files: &[(&str, &str)]) -> Self {
        self.write(
            self.root.join("home/.gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n",
        );
        for (path, content) in files {
            self.write(path, content);
        }
        self.sh("git init -qb main; git add -A; git commit -qm start --allow-empty");
        self
    }

    pub fn serve(&self) -> Server {
        Server::start(self.program(BINARY), &self.project)
    }

    /// `path` is relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Written by a child: a file that this process has had open can still be busy in another
    /// test's fork, and would then refuse to run.
    pub fn executable(&self, path: &str, content: &str) -> PathBuf {
        let (draft, path) = (self.write(self.root.join("draft"), content), self.root.join(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn config_dir(&self) -> PathBuf {
        self.root.join("home").join(if cfg!(target_os = "macos") {
            "Library/Application Support"
        } else {
            ".config"
        })
    }

    pub fn dir(&self, name: &str) -> PathBuf {
        let path = self.root.join("work").join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Waits for a process to write its id to a file in the project.
    pub fn pid_in(&self, name: &str) -> i32 {
        until(name, || {
            fs::read_to_string(self.project.join(name)).ok()?.strip_suffix('\n')?.parse().ok()
        })
    }

    /// Every call of the fake worker so far.
    pub fn calls(&self) -> Vec<Value> {
        let log =
            fs::read_to_string(self.root.join("home/.fake-cli/calls.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Waits for the worker's call number `index`.
    pub fn call(&self, index: usize) -> Value {
        until("the worker to be called", || self.calls().into_iter().nth(index))
    }

    pub fn database(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.root.join("state/state.db")).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection
    }

    /// Waits for the latest job of this kind to start, and returns its supervisor.
    pub fn supervisor(&self, kind: &str) -> i32 {
        let sql = "SELECT supervisor ->> 'pid' FROM jobs WHERE kind = ? AND started_at NOT NULL ORDER BY seq DESC";
        until("a supervisor", || self.database().query_row(sql, [kind], |row| row.get(0)).ok())
    }

    /// Waits for a task's supervisor to take its place in the queue, and returns it.
    pub fn queued_supervisor(&self, task: &Value) -> i32 {
        let sql = "SELECT supervisor ->> 'pid' FROM jobs WHERE id = ? AND status = 'queued'";
        let id = text(&task["taskId"]);
        until("a queued supervisor", || self.database().query_row(sql, [id], |row| row.get(0)).ok())
    }

    pub fn count(&self, sql: &str) -> u32 {
        self.database().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    /// Whether `needle` is anywhere in the state directory.
    pub fn state_holds(&self, needle: &str) -> bool {
        fn search(path: &Path, needle: &[u8]) -> bool {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().any(|entry| search(&entry.path(), needle)),
                Err(_) => {
                    memchr::memmem::find(&fs::read(path).unwrap_or_default(), needle).is_some()
                }
            }
        }
        search(&self.root.join("state"), needle.as_bytes())
    }
}

impl Drop for World {
    /// A read-only folder would keep the temporary one from being removed.
    fn drop(&mut self) {
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(&self.root).output();
    }
}
