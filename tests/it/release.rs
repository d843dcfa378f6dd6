//! What users depend on: the state that earlier versions wrote, the tools, and the commands.

use std::{env, fs, path::Path};

use crate::support::*;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Everything that can be read from a state directory, less the paths that lead into it.
pub fn read_everything(world: &World) -> Value {
    read_everything_with(world, BINARY)
}

pub fn read_everything_with(world: &World, binary: impl AsRef<Path>) -> Value {
    let program = || world.program(binary.as_ref());
    let mut server = Server::start(program(), &world.project);
    let mut all = Vec::new();
    for row in server.call("workbuddy_status", json!({}))["tasks"].as_array().unwrap().clone() {
        let mut task: Value =
            serde_json::from_str(&server.inspect(&row, json!({"view": "task"}))).unwrap();
        task.as_object_mut().unwrap().retain(|key, _| !["logPath", "next"].contains(&key.as_str()));
        for view in ["result", "trace", "prompt", "checks", "diff"]
            .into_iter()
            .filter(|&view| view != "diff" || !task["changes"].is_null())
            .collect::<Vec<_>>()
        {
            task["views"][view] = server.inspect(&row, json!({"view": view})).into();
        }
        all.push(task);
    }
    let count =
        world.database().query_row("SELECT count(*) FROM plans", [], |row| row.get(0)).unwrap();
    for id in (1..=count).map(|number: u32| format!("wp-{number}")) {
        let ask = |revision: usize| json!({"issue_number": id, "revision": revision});
        let mut json = |revision| {
            server.call("get_workplan", merged(ask(revision), json!({"format": "json"})))
        };
        let revisions: Vec<Value> =
            (1..=json(1)["revisions"].as_array().unwrap().len()).map(&mut json).collect();
        for (index, revision) in revisions.into_iter().enumerate() {
            all.push(merged(revision, json!({"markdown": server.markdown(ask(index + 1))})));
        }
    }
    let usage = program().args(["usage", "--json", "--days", "60000"]).output().unwrap();
    all.push(serde_json::from_slice(&usage.stdout).unwrap());
    all.into()
}

#[test]
fn every_released_state_directory_opens_whole() {
    let archives: Vec<_> =
        fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let world = World::new();
        assert!(
            world
                .program("tar")
                .arg("-xzf")
                .arg(archive)
                .arg("-C")
                .arg(&world.root)
                .status()
                .unwrap()
                .success()
        );
        let expected: Value = serde_json::from_str(&world.read("../../expected.json")).unwrap();
        assert_has(&read_everything(&world), expected);
        // The run's repository is long gone, so a new one stands in for it.
        let world = world.repository(&[]);
        let moved = "UPDATE runs SET run = json_set(run, '$.cwd', ?)";
        world.database().execute(moved, [world.project.to_str()]).unwrap();
        let watch = json!({"issue_number": "wp-1", "action": "status", "cwd": world.project});
        assert_has(
            &world.serve().call("run_workplan", watch),
            json!({"status": "succeeded", "branch": "workbuddy/wp-1", "steps": [{"id": "a", "status": "succeeded"}], "checks": [{"passed": true}]}),
        );
        assert_eq!(world.serve().run(json!({}))["status"], "succeeded");
        assert!(world.run(&["gc", "--older-than", "0"]).status.success());
    }
}

#[test]
fn the_tools_are_as_released() {
    insta::assert_snapshot!(format!("{:#}", World::new().serve().request("tools/list", json!({}))));
}

#[test]
fn the_commands_are_as_released() {
    fn help(world: &World, path: &[&str]) -> String {
        let page = stdout(&world.run(&[path, &["--help"]].concat()));
        let listing = page
            .split_once("Commands:\n")
            .map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
        let names = listing
            .lines()
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        names.fold(format!("$ {} --help\n{page}\n", path.join(" ")), |pages, name| {
            pages + &help(world, &[path, &[name]].concat())
        })
    }
    insta::assert_snapshot!(help(&World::new(), &[]));
}

/// `UPDATE_DOCS=1 cargo test --test it reference` rewrites the page.
#[test]
fn the_tool_reference_equals_the_schemas() {
    const MARK: &str = "<!-- The rest of this page is generated from the schemas. -->\n";
    let mut reference = String::new();
    for tool in World::new().serve().request("tools/list", json!({}))["tools"].as_array().unwrap() {
        reference += &format!(
            "\n### {}\n\n{}\n\n| Argument | Type | Notes |\n|---|---|---|\n",
            text(&tool["name"]),
            text(&tool["description"])
        );
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            let required = tool["inputSchema"]["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            let choices = schema["enum"].as_array().map(|choices| {
                choices
                    .iter()
                    .map(|choice| format!("`{}`", text(choice)))
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            let kind = choices.unwrap_or(text(&schema["type"]).replace("array", "strings"))
                + if required { ", required" } else { "" };
            reference += &format!(
                "| `{name}` | {kind} | {} |\n",
                schema["description"].as_str().unwrap_or_default()
            );
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/tools.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, documented) = page.split_once(MARK).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{prose}{MARK}{reference}")).unwrap();
    }
    assert!(documented == reference, "docs/tools.md is out of date; see this test's comment");
}
