//! The entry in a host's JSON configuration, which may have comments.

use jsonc_parser::cst::{CstObject, CstRootNode};

use super::{Entry, NAME};

pub fn variable(content: &str, section: &str, name: &str) -> Option<String> {
    let root = CstRootNode::parse(content, &Default::default()).ok()?;
    let env =
        root.object_value()?.object_value(section)?.object_value(NAME)?.object_value("env")?;
    env.get(name)?.value()?.as_string_lit()?.decoded_value().ok()
}

fn set(object: &CstObject, key: &str, value: &str) {
    match object.get(key) {
        Some(member) => member.set_value(value.into()),
        None => drop(object.append(key, value.into())),
    }
}

pub fn edit(content: &str, section: &str, entry: Option<&Entry>) -> Result<String, String> {
    let root =
        CstRootNode::parse(content, &Default::default()).map_err(|error| error.to_string())?;
    let Some(entry) = entry else {
        if let Some(ours) = root.object_value().and_then(|top| top.object_value(section)?.get(NAME))
        {
            ours.remove();
        }
        return Ok(root.to_string());
    };
    let object = |parent: &CstObject, key: &str| {
        parent.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
    };
    let ours = object(
        &object(&root.object_value_or_create().ok_or("it is not a JSON object")?, section)?,
        NAME,
    )?;
    set(&ours, "type", "stdio");
    set(&ours, "command", &entry.command);
    let env = object(&ours, "env")?;
    entry.env.iter().for_each(|(name, value)| set(&env, name, value));
    Ok(root.to_string())
}
