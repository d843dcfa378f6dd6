//! The entry in Codex's `config.toml`.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::{Entry, NAME};
use crate::text;

fn parse(content: &str) -> Result<DocumentMut, String> {
    // The parser's own message quotes the line, which may hold a key.
    content.parse().map_err(|error: toml_edit::TomlError| {
        let line = text::line_at(content, error.span().map_or(0, |span| span.start));
        format!("line {line}: {}", error.message())
    })
}

pub fn check(content: &str) -> Result<(), String> {
    let mut document = parse(content)?;
    let servers = table(document.as_table_mut(), "mcp_servers")?;
    table(table(servers, NAME)?, "env").map(drop)
}

pub fn variable(content: &str, name: &str) -> Option<String> {
    let document = parse(content).ok()?;
    Some(our_entry(&document)?.get("env")?.get(name)?.as_str()?.into())
}

pub fn command(content: &str) -> Option<String> {
    Some(our_entry(&parse(content).ok()?)?.get("command")?.as_str()?.into())
}

pub fn is_approved(content: &str) -> bool {
    let Ok(document) = parse(content) else { return false };
    let mode = our_entry(&document).and_then(|ours| ours.get("default_tools_approval_mode"));
    mode.and_then(Item::as_str) == Some("approve")
}

fn our_entry(document: &DocumentMut) -> Option<&Item> {
    document.get("mcp_servers")?.get(NAME)
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, String> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| format!("`{key}` is not a table"))
}

/// Keeps the comments around a value that is already there.
fn set(table: &mut dyn TableLike, key: &str, new: impl Into<toml_edit::Value>) {
    let mut new = new.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => {
            table.insert(key, value(new));
        }
    }
}

pub fn edit(content: &str, entry: Option<&Entry>) -> Result<String, String> {
    let mut document = parse(content)?;
    let servers = table(document.as_table_mut(), "mcp_servers")?;
    let Some(entry) = entry else {
        servers.remove(NAME);
        return Ok(document.to_string());
    };
    let ours = table(servers, NAME)?;
    set(ours, "command", &entry.command);
    for (key, seconds) in [("startup_timeout_sec", 20), ("tool_timeout_sec", 300)] {
        if !ours.contains_key(key) {
            set(ours, key, seconds);
        }
    }
    if entry.approve {
        set(ours, "default_tools_approval_mode", "approve");
    }
    add_forwarded_variables(ours, &entry.forwarded);
    let env = table(ours, "env")?;
    for (name, value) in &entry.env {
        set(env, name, value);
    }
    Ok(document.to_string())
}

/// Adds the missing names to `env_vars`, three to a line.
fn add_forwarded_variables(ours: &mut dyn TableLike, forwarded: &[String]) {
    let mut names: Array =
        ours.get("env_vars").and_then(Item::as_array).cloned().unwrap_or_default();
    for name in forwarded {
        if !names.iter().any(|known| known.as_str() == Some(name)) {
            let gap = if names.len().is_multiple_of(3) { "\n    " } else { " " };
            // Whatever ended the list would now come before a comma.
            if let Some(last) = names.iter_mut().last()
                && last.decor().suffix().and_then(|it| it.as_str()) == Some("\n")
            {
                last.decor_mut().set_suffix("");
            }
            names.push_formatted(toml_edit::Value::from(name).decorated(gap, ""));
            names.set_trailing("\n");
        }
    }
    set(ours, "env_vars", names);
}
