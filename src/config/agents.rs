//! The `[workers.NAME]` tables of `config.toml`: agents that speak the Agent Client Protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tables::{Fields, Tables, is_anchored, is_name};
use crate::{error::Result, text};

const FIELDS: [&str; 3] = ["command", "env", "state"];
const EXAMPLE: &str = concat!(
    r#"Write [workers.NAME], with command = ["my-agent", "--acp"], "#,
    r#"and if it needs them env = ["MY_AGENT_KEY"] and state = ["~/.my-agent"]."#,
);
/// No other worker or check could run without these.
const SHARED: &[&str] = &["PATH", "HOME", "USER", "SHELL", "LANG", "TMPDIR"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Agent {
    pub command: Vec<String>,
    /// The variables that it alone gets.
    #[serde(default)]
    pub env: Vec<String>,
    /// The folders that it has to write to in the sandbox.
    #[serde(default)]
    pub state: Vec<String>,
}

/// `json` is the table, and `origin` says where it was given.
pub fn parse(json: &str, origin: &str, built_in: &[&str]) -> Result<BTreeMap<String, Agent>> {
    let if_taken = "is a worker already";
    let tables = Tables { what: "workers", example: EXAMPLE, reserved: built_in, if_taken };
    tables.parse(json, origin, agent)
}

fn agent(fields: &Fields) -> Result<Agent, String> {
    for (field, value) in fields {
        if !FIELDS.contains(&field.as_str()) {
            return Err(format!("has the unknown field `{}`", text::head(field, 100)));
        }
        if !value.as_array().is_some_and(|items| items.iter().all(Value::is_string)) {
            return Err(format!("needs a list of strings as `{field}`"));
        }
    }
    let agent = Agent::deserialize(fields).map_err(|_| "has no `command`")?;
    let program = agent.command.first().filter(|it| !it.is_empty()).ok_or("has no `command`")?;
    let is_relative = program.contains('/') && !is_anchored(program);
    if is_relative || !agent.state.iter().all(|folder| is_anchored(folder)) {
        return Err("has a relative path: begin it with / or ~/".into());
    }
    if !agent.env.iter().all(|variable| is_name(variable, &['_'])) {
        return Err("needs only the names of variables in `env`, not their values".into());
    }
    if let Some(variable) = agent.env.iter().find(|it| SHARED.contains(&it.as_str())) {
        return Err(format!("gets {variable} anyway, and `env` would keep it from all others"));
    }
    Ok(agent)
}
