//! Real MCP clients as the host.

use std::path::Path;

use super::{model::*, *};

/// The result of the last tool that Codex called.
fn last_output(request: &Value) -> Value {
    let mut items = request["input"].as_array().unwrap().iter().rev();
    let Some(item) = items.find(|item| item["type"] == "function_call_output") else {
        return Value::Null;
    };
    let output = text(&item["output"]);
    serde_json::from_str(&output[output.find('{').expect(output)..]).expect(output)
}

/// A host that starts a task, asks for changes once and then approves.
pub fn reviewer(cwd: PathBuf) -> impl Script {
    move |request: &Value| {
        let task = last_output(request);
        let on = |extra: Value| merged(json!({"taskId": task["taskId"]}), extra);
        let (tool, input) = match (task["status"].as_str(), task["review"]["verdict"].as_str()) {
            _ if task.is_null() => (
                "start",
                json!({"prompt": "写 hello.txt", "cwd": cwd, "acceptanceCriteria": ["it greets 世界"]}),
            ),
            (Some("queued" | "running"), _) => ("status", on(json!({"waitSeconds": 25}))),
            (Some("succeeded"), None) if task["round"] == 1 => (
                "review",
                on(
                    json!({"verdict": "request_changes", "evidence": ["read it"], "feedback": "helo is misspelt"}),
                ),
            ),
            (Some("succeeded"), None) => {
                ("review", on(json!({"verdict": "approve", "evidence": ["read it again"]})))
            }
            (_, Some("request_changes")) => ("continue", on(json!({}))),
            _ => return say(&format!("finished: {task}")),
        };
        Step::Tool(format!("mcp__workbuddy/workbuddy_{tool}"), input)
    }
}

/// Points Codex at `model`, ahead of whatever its configuration already holds.
pub fn configure_codex(world: &World, model: &Mock, rest: &str) {
    let provider = format!(
        "model = 'scripted'\nmodel_provider = 'mock'\n[analytics]\nenabled = false\n[model_providers.mock]\n\
         name = 'mock'\nbase_url = '{}/v1'\nwire_api = 'responses'\nenv_key = 'MOCK_KEY'\n",
        model.url
    );
    world.write(world.root.join("home/.codex/config.toml"), provider + rest);
}

#[test]
#[ignore = "needs the real programs"]
fn codex_delegates_to_codebuddy_with_the_readmes_configuration() {
    let (world, worker) = with_codebuddy(vec![
        write("hello.txt", "helo 世界\n"),
        bash("cat hello.txt > seen.txt"),
        say("first answer"),
        Step::Tool("Read".into(), json!({"file_path": "hello.txt"})),
        write("hello.txt", "hello 世界\n"),
        say("second answer"),
    ]);
    let readme = include_str!("../../../README.md");
    let entry = readme.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let entry = entry
        .replace("/Users/you/.cargo/bin/workbuddy-mcp", BINARY)
        .replace("/Users/you/code", world.project.to_str().unwrap());
    let worker_settings = format!("WB_CLI = {:?}\nWB_MODEL = 'scripted'\n", tool("codebuddy"));
    configure_codex(&world, &start(reviewer(world.project.clone())), &(entry + &worker_settings));

    let mut codex = world.program(tool("codex"));
    let output = codex
        .args(["exec", "--skip-git-repo-check", "delegate"])
        .env("MOCK_KEY", "dummy")
        .output()
        .unwrap();
    assert!(stdout(&output).contains("finished"), "{}", stderr(&output));

    // Codex does not pass WB_STATE_DIR on, so the record is in the default place.
    let world = world.with("WB_STATE_DIR", "");
    let mut server = world.serve();
    let tasks = server.call("workbuddy_status", json!({}))["tasks"].clone();
    assert_has(
        &tasks,
        json!([{"round": 2, "verdict": "approve"}, {"round": 1, "verdict": "request_changes"}]),
    );
    assert_eq!(server.status(&tasks[0])["sessionId"], server.status(&tasks[1])["sessionId"]);
    assert_eq!([world.read("seen.txt"), world.read("hello.txt")], ["helo 世界\n", "hello 世界\n"]);
    let resumed = worker.requests()[3].body["messages"].clone();
    assert_says(&resumed, &["写 hello.txt", "first answer"]);
    assert_says(
        resumed.as_array().unwrap().last().unwrap(),
        &["helo is misspelt", "it greets 世界"],
    );
}

#[test]
#[ignore = "needs the real programs"]
fn the_typescript_sdk_accepts_results_and_errors() {
    let world = World::new();
    let script = tool("codex").parent().unwrap().with_file_name("sdk-client.mjs");
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/sdk-client.mjs"), &script)
        .unwrap();
    let output = world.program("node").arg(script).arg(BINARY).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", stderr(&output));
    assert_says(&stdout(&output), &["workbuddy_inspect", "succeeded", "invalid_argument"]);
}
