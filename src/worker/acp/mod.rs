//! Agents that speak the Agent Client Protocol. One [`session`] serves them all, and each agent's
//! file has its command line and the [`Dialect`] in which it differs.

pub mod custom;
pub mod gemini;
pub mod kimi;
pub mod opencode;
pub mod qwen;

mod options;
mod session;
mod tools;
mod trust;

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Event, rpc::Requests};
use crate::{
    domain::budget::Tokens,
    error::{IoContext, Result},
    json::count,
};

/// A name that no server has, for a flag that lists those to start.
const NO_MCP_SERVER: &str = "none-for-workbuddy-mcp";

/// What an agent does beyond the protocol, which has no way to steer or to follow its tokens.
trait Dialect {
    fn steering(&self) -> Steering {
        Steering::None
    }

    /// The model is chosen on its command line.
    fn takes_model_flag(&self) -> bool {
        false
    }

    /// It ends a failed turn like any other, so one with no last words has failed.
    fn hides_failures(&self) -> bool {
        false
    }

    /// The prompt is about to be sent.
    fn begin_turn(&mut self, _session: &str) {}

    fn read_update(&mut self, _update: &Value) -> Vec<Event> {
        Vec::new()
    }

    /// Reads the reply that ends a turn.
    fn read_reply(&mut self, _reply: &Value) -> Vec<Event> {
        Vec::new()
    }

    fn read_stderr(&mut self, _text: &str) -> Vec<Event> {
        Vec::new()
    }

    fn poll(&mut self) -> Vec<Event> {
        Vec::new()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Steering {
    None,
    /// It asks for our messages after each tool call.
    Asks,
    /// A second prompt joins the turn that is under way.
    SecondPrompt,
}

fn initialize_params() -> Value {
    let client = json!({"name": "workbuddy-mcp", "version": env!("CARGO_PKG_VERSION")});
    json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client})
}

/// A line that any agent answers, with its `protocolVersion`.
pub fn greeting() -> String {
    Requests::new().line((), "initialize", initialize_params())
}

/// For settings that an agent takes only from a file.
fn temporary_file(folder: &Path, ending: &str, content: &str) -> Result<NamedTempFile> {
    let file = NamedTempFile::with_suffix_in(ending, folder).cannot("write to", folder)?;
    fs::write(&file, content).cannot("write", file.path())?;
    Ok(file)
}

/// `None` unless `usage` is an object of the protocol's.
fn tokens_of(usage: &Value) -> Option<Tokens> {
    let input = usage["inputTokens"].as_u64()?;
    // Agents differ in whether thoughts are part of the output, and agree on the total.
    let beyond_input = count(&usage["totalTokens"]).saturating_sub(input);
    let output = count(&usage["outputTokens"]);
    let thoughts = count(&usage["thoughtTokens"]).min(beyond_input.saturating_sub(output));
    Some(Tokens {
        input,
        cached: count(&usage["cachedReadTokens"]),
        output: output.saturating_add(thoughts),
    })
}
