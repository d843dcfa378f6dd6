//! Reading JSON from other programs, whose fields may be missing or of another type.

use serde_json::Value;

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Zero if it is not a whole number.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The names of an object's members.
pub fn names(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flat_map(|members| members.keys().map(String::as_str))
}

/// One line, even to a reader that also breaks lines at Unicode's separators, as CodeBuddy does.
pub fn line(value: &Value) -> String {
    format!("{value}\n").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// At any depth. Names stay as they are.
pub fn change_strings(value: &mut Value, change: &impl Fn(String) -> String) {
    match value {
        Value::String(text) => *text = change(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(members) => members.values_mut().for_each(|it| change_strings(it, change)),
        _ => {}
    }
}
