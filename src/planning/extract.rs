//! Finds the JSON object in a model's answer, among fences and prose.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Bounds the work that an answer full of braces can cause.
const MOST_STARTS: usize = 100;

/// The last object that is valid, or what is wrong with the largest.
pub fn object<T: DeserializeOwned>(
    answer: &str,
    validate: impl Fn(T) -> Result<T, String>,
) -> Result<T, String> {
    let mut last_valid = None;
    let mut problem = "it holds no JSON object".to_owned();
    let mut problem_length = 0;
    let mut rest = answer;
    for _ in 0..MOST_STARTS {
        let Some(start) = object_start(rest) else { break };
        let (json, length) = balanced(&rest[start..]);
        let parsed = serde_json::from_str::<Value>(&json);
        // Prose may open a brace that it never closes, so a broken object is not skipped whole.
        let skipped = if parsed.is_ok() { length } else { 1 };
        rest = &rest[start + skipped..];
        let typed = parsed.and_then(|value| T::deserialize(tidy(value)));
        match typed.map_err(|error| format!("its JSON is wrong: {error}")).and_then(&validate) {
            Ok(value) => last_valid = Some(value),
            Err(reason) if length > problem_length => {
                problem = reason;
                problem_length = length;
            }
            Err(_) => {}
        }
    }
    last_valid.ok_or(problem)
}

/// The first brace that a key follows.
fn object_start(text: &str) -> Option<usize> {
    let mut braces = text.match_indices('{').map(|(at, _)| at);
    braces.find(|at| text[at + 1..].trim_start().starts_with('"'))
}

/// The text up to the brace that closes its first, and its length. Fixes the two slips that
/// models often make: raw line breaks in strings, and a comma before a closing bracket.
fn balanced(text: &str) -> (String, usize) {
    let mut json = String::new();
    let mut depth = 0;
    let mut in_string = false;
    let mut escaped = false;
    for (at, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            '\0'..' ' if in_string => {
                json.push_str(&format!("\\u{:04x}", u32::from(character)));
                continue;
            }
            '{' | '[' if !in_string => depth += 1,
            '}' | ']' if !in_string => {
                depth -= 1;
                json.truncate(json.trim_end().trim_end_matches(',').len());
            }
            _ => {}
        }
        json.push(character);
        if depth == 0 {
            return (json, at + character.len_utf8());
        }
    }
    (json, text.len())
}

/// Takes `null` for "not given" and a number for the string of it, such as a step id.
fn tidy(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, tidy(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(tidy).collect(),
        Value::Number(number) => number.to_string().into(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::object;
    use crate::domain::workplan::Workplan;

    #[test]
    fn a_plan_is_found_among_prose_and_small_slips() {
        let answer = "Use {\"x\": 1} or {\"open, as in:\n```json\n\
            {\"summary\": \"a } \\\" b\nc\", \"details\": null, \
            \"acceptance_criteria\": [\"ok\",], \
            \"steps\": [{\"id\": 2, \"instructions\": \"i\", \"depends_on\": [1]}, \
            {\"id\": 1, \"instructions\": \"i\"}]}\n```\nDone {}.";
        let plan = object(answer, Workplan::validated).unwrap();
        assert_eq!((plan.summary.as_str(), plan.steps[0].id.as_str()), ("a } \" b\nc", "1"));
    }

    #[test]
    fn the_problem_is_that_of_the_largest_object() {
        let problem = object(
            "{\"a\": 1} {\"summary\": \"s\", \"acceptance_criteria\": [\"c\"]}",
            Workplan::validated,
        );
        assert!(problem.unwrap_err().contains("`steps`"));
    }
}
