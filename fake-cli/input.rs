//! The prompt, and with `--input-format stream-json` the requests that come around it.

use std::{
    env,
    io::{self, Read},
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::{Value, json};

pub struct Input {
    pub prompt: String,
    /// The texts of the `steer` requests.
    pub steering: Receiver<String>,
}

pub fn read(two_way: bool) -> io::Result<Input> {
    let (sender, steering) = mpsc::channel();
    let mut prompt = String::new();
    if !two_way {
        if env::var_os("FAKE_CLI_IGNORE_STDIN").is_none() {
            io::stdin().read_to_string(&mut prompt)?;
        }
        return Ok(Input { prompt, steering });
    }
    let can_steer = env::var_os("FAKE_CLI_NO_STEER").is_none();
    while let Some(line) = next_line() {
        if line["type"] == "user" {
            prompt = line["message"]["content"][0]["text"].as_str().unwrap_or_default().into();
            break;
        }
        if let Some(path) = env::var_os("FAKE_CLI_STARTS_AFTER") {
            crate::wait_for(path.as_ref());
        }
        let error = if can_steer {
            "Session not found: current"
        } else {
            "Unknown control request subtype: steer"
        };
        let response =
            json!({"subtype": "error", "request_id": line["request_id"], "error": error});
        println!("{}", json!({"type": "control_response", "response": response}));
    }
    thread::spawn(move || {
        while let Some(line) = next_line() {
            assert!(line["type"] != "user", "the real one would start a second agent");
            if let Some(text) = line["request"]["content_blocks"][0]["text"].as_str() {
                let _ = sender.send(text.to_owned());
            }
        }
    });
    Ok(Input { prompt, steering })
}

fn next_line() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}
