//! What to do, read from the file named by `FAKE_CLI_SCRIPT`.

use std::{env, fs, io, path::PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Write(String, String),
    Copy(String, String),
    Edit(String, String, String),
    Bash(String),
    Deny(String),
    Say(String),
    Recite(String),
    Http(u16),
    SignedOut,
    Fail(String, u16),
    Init,
    Listen,
    Trickle,
    Print(String, u64),
    Raw(String),
    Await(String),
    Exit(i32),
}

impl Step {
    pub fn tool(&self) -> Option<&'static str> {
        match self {
            Self::Write(..) | Self::Copy(..) => Some("Write"),
            Self::Edit(..) => Some("Edit"),
            Self::Bash(_) => Some("Bash"),
            _ => None,
        }
    }
}

fn path() -> PathBuf {
    env::var_os("FAKE_CLI_SCRIPT").unwrap_or_default().into()
}

pub fn beside(name: &str) -> PathBuf {
    path().with_file_name(name)
}

/// The steps for run number `run` of the session that began with `first_prompt`.
pub fn steps(first_prompt: &str, run: usize) -> io::Result<Vec<Step>> {
    let scripts: Map<String, Value> = match fs::read(path()) {
        Ok(bytes) => serde_json::from_slice(&bytes)?,
        Err(_) => Map::new(),
    };
    let runs = scripts
        .iter()
        .find(|(key, _)| first_prompt.contains(*key))
        .and_then(|(_, runs)| runs.as_array());
    match runs.and_then(|runs| runs.get(run).or(runs.last())) {
        Some(steps) => Ok(Vec::deserialize(steps)?),
        None => Ok(vec![Step::Say("done".into())]),
    }
}
