//! Whatever a released version accepted is still accepted: the tools and commands may only grow.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::*;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// What a call that was written against the `old` tools may find missing in the `new` ones.
fn breaks_in_tools(old: &Value, new: &Value) -> Vec<String> {
    let mut breaks = Vec::new();
    for tool in items(&old["tools"]) {
        let name = text(&tool["name"]);
        let Some(now) = items(&new["tools"]).iter().find(|now| now["name"] == name) else {
            breaks.push(format!("{name} is gone"));
            continue;
        };
        let (was, is) = (&tool["inputSchema"], &now["inputSchema"]);
        for argument in items(&is["required"]) {
            if !items(&was["required"]).contains(argument) {
                breaks.push(format!("{name} now requires {argument}"));
            }
        }
        for (argument, was) in was["properties"].as_object().unwrap() {
            let is = &is["properties"][argument];
            let is_narrower = is["enum"].is_array()
                && (was["enum"].is_null()
                    || items(&was["enum"]).iter().any(|it| !items(&is["enum"]).contains(it)));
            if is["type"] != was["type"] || is_narrower {
                breaks.push(format!("{name} takes less for {argument}"));
            }
        }
    }
    breaks
}

/// For each command, its flags and variables, as its help spells them.
fn flags(help: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let flag = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+(?: <)?)|\[env: (\w+)").unwrap();
    let mut commands = BTreeMap::new();
    for page in help.split("\n$ ") {
        let groups = flag.captures_iter(page).flat_map(|it| [it.get(1), it.get(2), it.get(3)]);
        let flags = groups.flatten().map(|group| group.as_str()).collect();
        commands.insert(page.lines().next().unwrap(), flags);
    }
    commands
}

fn breaks_in_commands(old: &str, new: &str) -> Vec<String> {
    let (mut breaks, new) = (Vec::new(), flags(new));
    for (command, old_flags) in flags(old) {
        let Some(new_flags) = new.get(command) else {
            breaks.push(format!("`{command}` is gone"));
            continue;
        };
        breaks.extend(old_flags.difference(new_flags).map(|it| format!("`{command}` lacks {it}")));
    }
    breaks
}

#[test]
fn every_released_tool_argument_command_and_flag_is_still_there() {
    let (tools, commands) = (tools(), commands());
    for release in releases() {
        let read = |name| fs::read_to_string(release.join(name)).unwrap();
        let mut breaks = breaks_in_tools(&read("tools.json").parse().unwrap(), &tools);
        breaks.extend(breaks_in_commands(&read("commands.txt"), &commands));
        assert!(breaks.is_empty(), "since {}: {breaks:#?}", release.display());
    }
}

/// The way back to 0.1.0 is full of breaks, so it shows that each kind is found.
#[test]
fn a_break_is_noticed() {
    let read = |name| fs::read_to_string(format!("{FIXTURES}/0.1.0/{name}")).unwrap();
    assert_says(
        &breaks_in_tools(&tools(), &read("tools.json").parse().unwrap()).join("\n"),
        &[
            "workbuddy_steer is gone",
            "workbuddy_start takes less for runner",
            "workbuddy_deliver takes less for action",
            "create_workplan now requires",
        ],
    );
    assert_says(
        &breaks_in_commands(&commands(), &read("commands.txt")).join("\n"),
        &["`ship --help` is gone", "`diff --help` lacks --since-review"],
    );
}
