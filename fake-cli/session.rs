//! What is kept between runs, under `FAKE_CLI_HOME` or else `~/.fake-cli`.

use std::{
    collections::BTreeMap,
    env,
    fs::{
        File, {self},
    },
    io::{
        Write, {self},
    },
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub cwd: PathBuf,
    pub first_prompt: String,
    pub runs: usize,
    pub turns: u64,
}

fn home() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".fake-cli");
    env::var_os("FAKE_CLI_HOME").map_or_else(default, PathBuf::from)
}

impl Session {
    pub fn new(id: &str, prompt: &str) -> Self {
        let cwd = env::current_dir().unwrap_or_default();
        Self { id: id.into(), cwd, first_prompt: prompt.into(), runs: 0, turns: 0 }
    }

    /// A session is only found from the directory where it began.
    pub fn find(id: &str) -> Option<Self> {
        let session: Self = serde_json::from_slice(&fs::read(home().join(id)).ok()?).ok()?;
        (session.cwd == env::current_dir().ok()?).then_some(session)
    }

    /// Atomic, since the tests kill this program at any moment.
    pub fn save(&self) -> io::Result<()> {
        let draft = home().join(format!("{}.draft", self.id));
        fs::write(&draft, serde_json::to_vec(self)?)?;
        fs::rename(draft, home().join(&self.id))
    }
}

/// Lets a test see how the worker was called.
pub fn record_call(arguments: &[String], prompt: &str) -> io::Result<()> {
    fs::create_dir_all(home())?;
    let call = json!({
        "args": arguments,
        "prompt": prompt,
        "env": env::vars().collect::<BTreeMap<_, _>>(),
        "pid": std::process::id(),
        "parent": std::os::unix::process::parent_id(),
    });
    let mut log = File::options().create(true).append(true).open(home().join("calls.jsonl"))?;
    log.write_all(format!("{call}\n").as_bytes())
}
