//! What a host is told, in the server's instructions and the prompt `delegate`, names real things.

use crate::support::*;

/// Fields and values of a task's reply. Any other quoted name has to come from a tool's schema.
const REPLY_WORDS: &[&str] =
    &["next", "succeeded", "result", "proof", "doubtful", "doubts", "tests", "warnings"];

pub fn instructions(world: &World) -> String {
    let mut server = Server::spawn(world.program(BINARY), &world.project);
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    text(&server.request("initialize", hello)["instructions"]).into()
}

pub fn prompt(world: &World) -> String {
    let request = json!({"name": "delegate", "arguments": {"goal": "GOAL"}});
    text(&world.serve().request("prompts/get", request)["messages"][0]["content"]["text"]).into()
}

/// The names of a schema's arguments and of their choices, at any depth.
fn names_in(schema: &Value) -> Vec<&str> {
    let mut names: Vec<&str> = schema["enum"].as_array().into_iter().flatten().map(text).collect();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        names.push(name);
        names.extend(names_in(property));
    }
    if let Some(items) = schema.get("items") {
        names.extend(names_in(items));
    }
    names
}

/// Tools are named bare, and all else in backticks. An argument needs its tool on the same line.
fn unknown_names(world: &World, guidance: &str) -> Vec<String> {
    let list = world.serve().request("tools/list", json!({}));
    let tools = list["tools"].as_array().unwrap();
    let mut unknown = Vec::new();
    for line in guidance.lines() {
        let mut known = REPLY_WORDS.to_vec();
        let prose = line.split('`').step_by(2);
        let words = prose.flat_map(|part| part.split(|c: char| !c.is_alphabetic() && c != '_'));
        for name in words.filter(|word| word.contains('_')) {
            match tools.iter().find(|tool| tool["name"] == name) {
                Some(tool) => known.extend(names_in(&tool["inputSchema"])),
                None => unknown.push(name.into()),
            }
        }
        let quoted = line.split('`').skip(1).step_by(2);
        unknown.extend(quoted.filter(|name| !known.contains(name)).map(String::from));
    }
    unknown
}

#[test]
fn the_instructions_fit_what_codex_shows_and_name_only_what_is_offered() {
    for set in ["all", "tasks", "plans"] {
        let world = World::new().with("WB_TOOLS", set);
        let instructions = instructions(&world);
        assert!(instructions.len() <= 250 && instructions.lines().count() == 1, "{instructions}");
        assert_eq!(unknown_names(&world, &instructions), [""; 0], "with the tools {set}");
    }
}

#[test]
fn the_prompt_names_only_real_tools_and_their_own_arguments() {
    let world = World::new();
    assert_eq!(unknown_names(&world, &prompt(&world)), [""; 0]);
    let mistaken = "Call workbuddy_begin, then workbuddy_cancel with `taskId` and `findings`.";
    assert_eq!(unknown_names(&world, mistaken), ["workbuddy_begin", "findings"]);
}

#[test]
fn a_reply_has_the_words_that_a_host_is_told_to_read() {
    let world = World::new().editing(&["touch made"]);
    let ignores_a_failure = r"printf 'TAP version 13\n1..1\nnot ok 1 - works\n'";
    let task = world.serve().run(json!({"checks": [ignores_a_failure]}));
    for word in REPLY_WORDS {
        let mut fields = task.as_object().unwrap().iter();
        assert!(fields.any(|(name, value)| name == word || value == word), "{word} in {task:#}");
    }
}
