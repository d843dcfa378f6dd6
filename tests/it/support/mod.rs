//! A throwaway world for each test, and the means to wait on it.

pub mod http;
mod mount;
mod server;
mod terminal;
mod world;

use std::{
    path::PathBuf,
    process::{Command, Output},
    thread,
    time::{Duration, Instant},
};

pub use mount::Mount;
use nix::{sys::signal, unistd::Pid};
pub use serde_json::{Value, json};
pub use server::Server;
pub use terminal::Terminal;
pub use world::{BINARY, World, fake_cli};

/// Only a hung test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Zombies do not count: whether they are collected is up to the system's init.
pub fn is_alive(pid: i32) -> bool {
    let state = if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let fields = stat.rsplit(") ").next().unwrap();
        // The main thread shows as a zombie while the others are still exiting, with its files open.
        if fields.split(' ').nth(17).is_some_and(|threads| threads.parse::<u32>().unwrap() > 1) {
            return true;
        }
        fields.to_owned()
    } else {
        stdout(&Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap())
    };
    state.trim().chars().next().is_some_and(|state| state != 'Z')
}

pub fn kill(pid: i32, signal: signal::Signal) {
    signal::kill(Pid::from_raw(pid), signal).unwrap();
}

/// `base` with the members of `extra` laid over it.
pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    base
}

/// The arguments for a task in a worktree.
pub fn isolated(extra: Value) -> Value {
    merged(json!({"isolation": "worktree"}), extra)
}

pub fn worktree(task: &Value) -> PathBuf {
    text(&task["worktree"]).into()
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// One member of each object in a list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

/// The message of a task's warning of this kind, or null.
pub fn warning<'a>(task: &'a Value, kind: &str) -> &'a Value {
    let found = task["warnings"].as_array().unwrap().iter().find(|warning| warning["kind"] == kind);
    found.map_or(&Value::Null, |warning| &warning["message"])
}

pub fn changed(task: &Value) -> Value {
    column(&task["changes"]["files"], "path")
}

/// Asserts that `actual` has at least the members of `expected`, at any depth.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(members)) => {
                members.iter().all(|(key, value)| has(&actual[key], value))
            }
            (Value::Array(a), Value::Array(e)) => {
                a.len() == e.len() && a.iter().zip(e).all(|(a, e)| has(a, e))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nin {actual:#}");
}

#[track_caller]
pub fn assert_says(whole: impl AsText, parts: &[&str]) {
    let whole = whole.as_text();
    for part in parts {
        assert!(
            whole.contains(part),
            "expected {part:?} in:\n{}",
            whole.chars().take(6000).collect::<String>()
        );
    }
}

pub trait AsText {
    fn as_text(&self) -> String;
}

impl AsText for &Value {
    fn as_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), String::from)
    }
}

impl AsText for &String {
    fn as_text(&self) -> String {
        self.to_string()
    }
}

/// The same text as different editors and systems save it.
pub fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ]
}
