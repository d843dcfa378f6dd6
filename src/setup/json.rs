//! The entry in a host's JSON configuration, which may have comments.

use jsonc_parser::{
    ParseOptions,
    cst::{CstObject, CstRootNode},
    parse_to_ast,
};
use serde_json::Value;

use super::{Entry, NAME};

#[derive(PartialEq)]
pub enum Dialect {
    Plain,
    /// And with trailing commas.
    WithComments,
}

/// As strict as the host, where an edit passes over such faults as a missing comma.
pub fn check(content: &str, section: &str, dialect: Dialect) -> Result<(), String> {
    let options = ParseOptions {
        allow_comments: dialect == Dialect::WithComments,
        allow_trailing_commas: dialect == Dialect::WithComments,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    // The parser that edits would take comments whatever the options say.
    let parsed =
        parse_to_ast(content, &Default::default(), &options).map_err(|error| error.to_string())?;
    let mut value = &parsed.value.map_or(Value::Null, Value::from);
    if !value.is_object() && !value.is_null() {
        return Err("it is not a JSON object".into());
    }
    for key in [section, NAME, "env"] {
        value = &value[key];
        if !value.is_object() && !value.is_null() {
            return Err(format!("`{key}` is not an object"));
        }
    }
    Ok(())
}

pub fn variable(content: &str, section: &str, name: &str) -> Option<String> {
    text_at(content, &[section, NAME, "env"], name)
}

pub fn command(content: &str, section: &str) -> Option<String> {
    text_at(content, &[section, NAME], "command")
}

fn text_at(content: &str, parents: &[&str], key: &str) -> Option<String> {
    let root = CstRootNode::parse(content, &Default::default()).ok()?;
    let mut object = root.object_value()?;
    for parent in parents {
        object = object.object_value(parent)?;
    }
    object.get(key)?.value()?.as_string_lit()?.decoded_value().ok()
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    parent.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
}

fn set(object: &CstObject, key: &str, value: &str) {
    match object.get(key) {
        Some(member) => member.set_value(value.into()),
        None => {
            object.append(key, value.into());
        }
    }
}

pub fn edit(content: &str, section: &str, entry: Option<&Entry>) -> Result<String, String> {
    let root =
        CstRootNode::parse(content, &Default::default()).map_err(|error| error.to_string())?;
    let Some(entry) = entry else {
        if let Some(top) = root.object_value()
            && let Some(servers) = top.object_value(section)
            && let Some(ours) = servers.get(NAME)
        {
            ours.remove();
        }
        return Ok(root.to_string());
    };
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let servers = object(&top, section)?;
    let ours = object(&servers, NAME)?;
    set(&ours, "type", "stdio");
    set(&ours, "command", &entry.command);
    let env = object(&ours, "env")?;
    for (name, value) in &entry.env {
        set(&env, name, value);
    }
    Ok(root.to_string())
}
