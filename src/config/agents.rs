//! The `[workers.NAME]` tables of `config.toml`: agents that speak the Agent Client Protocol.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_name;
use crate::{
    error::{Error, Result},
    text,
};

const MOST: usize = 100;
const FIELDS: [&str; 3] = ["command", "env", "state"];
const EXAMPLE: &str = r#"Write [workers.NAME], with command = ["my-agent", "--acp"], and if it needs them env = ["MY_AGENT_KEY"] and state = ["~/.my-agent"]."#;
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

/// `json` is the table, and `origin` says where it was given. No error quotes a value, which may
/// be a key.
pub fn parse(json: &str, origin: &str, built_in: &[&str]) -> Result<BTreeMap<String, Agent>> {
    let wrong = |problem: &str| Error::invalid(format!("{origin}: {problem}"), EXAMPLE);
    let tables: BTreeMap<String, Value> =
        serde_json::from_str(json).map_err(|_| wrong("it is not a table of workers"))?;
    if tables.len() > MOST {
        return Err(wrong(&format!("it has more workers than the limit of {MOST}")));
    }
    let mut agents = BTreeMap::new();
    for (name, table) in tables {
        let (shown, name) = (text::head(&name, 100), name.to_lowercase());
        let agent = if built_in.contains(&name.as_str()) || agents.contains_key(&name) {
            Err("is a worker already, so choose another name".into())
        } else {
            agent(&name, &table)
        };
        agents.insert(name, agent.map_err(|problem| wrong(&format!("`{shown}` {problem}")))?);
    }
    Ok(agents)
}

fn agent(name: &str, table: &Value) -> Result<Agent, String> {
    if !is_name(name, &['_', '-', '.']) {
        return Err("is no name: use up to 64 letters, digits, `-`, `.` and `_`".into());
    }
    for (field, value) in table.as_object().ok_or("is not a table")? {
        if !FIELDS.contains(&field.as_str()) {
            return Err(format!("has the unknown field `{}`", text::head(field, 100)));
        }
        if !value.as_array().is_some_and(|items| items.iter().all(Value::is_string)) {
            return Err(format!("needs a list of strings as `{field}`"));
        }
    }
    let agent = Agent::deserialize(table).map_err(|_| "has no `command`")?;
    let program = agent.command.first().filter(|it| !it.is_empty()).ok_or("has no `command`")?;
    let is_anchored = |path: &String| Path::new(path).is_absolute() || path.starts_with("~/");
    if (program.contains('/') && !is_anchored(program)) || !agent.state.iter().all(is_anchored) {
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
