//! The review loop.

use std::fs;

use crate::support::*;

#[test]
fn a_task_is_reviewed_reworked_in_its_session_and_approved() {
    let world = World::new().worker(json!([
        [{"write": ["a.txt", "helo"]}, {"bash": "exit 3"}, {"say": "完成"}],
        [{"edit": ["a.txt", "helo", "hello"]}, {"say": "fixed"}],
    ]));
    let mut server = world.serve();
    let first = server.run(json!({}));
    assert_has(
        &first,
        json!({
            "status": "succeeded", "result": "完成", "round": 1, "toolCalls": 2,
            "toolTrace": [{"tool": "Write", "ok": true}, {"tool": "Bash", "summary": "exit 3", "ok": false}],
        }),
    );
    assert_eq!(first["usage"], json!({"inputTokens": 300, "outputTokens": 30}));
    assert_eq!(server.on("continue", &first, json!({})).unwrap_err()["code"], "invalid_state");

    server.request_changes(&first, "spell it right");
    let second = server.resume(&first, json!({"prompt": "and be brief"}));
    assert_has(
        &second,
        json!({
            "round": 2, "sessionId": first["sessionId"], "parentTaskId": first["taskId"],
            "usage": {"inputTokens": 200},
        }),
    );
    assert_eq!(world.read("a.txt"), "hello");
    assert_says(&world.call(1)["args"], &["--resume", text(&first["sessionId"])]);
    assert_says(&world.call(1)["prompt"], &["spell it right", "and be brief", "测试 pass"]);
    assert_eq!(server.inspect(&second, json!({"view": "prompt"})), world.call(1)["prompt"]);
    assert_says(
        &server.inspect(&first, json!({"view": "trace"})),
        &["1. ok Write", "2. failed Bash: exit 3"],
    );

    assert_eq!(server.status(&first)["nextTaskId"], second["taskId"]);
    assert_says(&server.approve(&first).unwrap_err()["message"], &[text(&second["taskId"])]);
    assert_eq!(server.on("continue", &first, json!({})).unwrap_err()["code"], "invalid_state");
    assert_eq!(server.approve(&second).unwrap()["review"]["verdict"], "approve");
}

#[test]
fn reviews_are_appended_and_the_latest_counts() {
    let world = World::new();
    let mut server = world.serve();
    let task = server.run(json!({}));
    let silent = json!({"verdict": "request_changes", "evidence": "looked"});
    assert_says(&server.on("review", &task, silent).unwrap_err()["message"], &["feedback"]);
    server.request_changes(&task, "no");
    server.approve(&task).unwrap();
    assert_eq!(server.on("continue", &task, json!({})).unwrap_err()["code"], "invalid_state");
    let record: Value =
        serde_json::from_str(&server.inspect(&task, json!({"view": "task"}))).unwrap();
    assert_eq!(column(&record["reviews"], "verdict"), json!(["request_changes", "approve"]));
}

#[test]
fn no_round_is_allowed_past_the_review_limit() {
    let world = World::new();
    let mut server = world.serve();
    let first = server.run(json!({"maxReviewRounds": 2}));
    server.request_changes(&first, "again");
    let second = server.resume(&first, json!({}));
    assert_says(&server.request_changes(&second, "again")["next"], &["No review rounds"]);
    assert_eq!(server.on("continue", &second, json!({})).unwrap_err()["code"], "review_limit");
}

#[test]
fn a_failed_round_costs_nothing_and_gets_its_feedback_again() {
    let world = World::new().worker(json!([[{"say": "one"}], ["signed_out"], [{"say": "two"}]]));
    let mut server = world.serve();
    let first = server.run(json!({"maxReviewRounds": 2}));
    server.request_changes(&first, "mind the edge");
    let failed = server.resume(&first, json!({"prompt": "use a table"}));
    assert_has(&failed, json!({"status": "failed", "round": 2, "failure": {"kind": "auth"}}));
    assert_says(&failed["failure"]["hint"], &["/login"]);
    assert_eq!(server.approve(&failed).unwrap_err()["code"], "invalid_state");
    assert_has(&server.resume(&failed, json!({})), json!({"status": "succeeded", "round": 2}));
    assert_says(&world.call(2)["prompt"], &["mind the edge", "use a table"]);
}

#[test]
fn a_new_session_gets_the_whole_brief() {
    let world = World::new().worker(json!([[{"exit": 1}]]));
    let mut server = world.serve();
    let never_started = server.run(json!({}));
    world.script(json!({}));
    let second = server.resume(&never_started, json!({}));
    server.request_changes(&second, "once more");
    let third = server.resume(&second, json!({"freshSession": true}));
    assert_ne!(third["sessionId"], second["sessionId"]);
    for call in [1, 2] {
        assert_says(&world.call(call)["args"], &["--session-id"]);
        assert_says(&world.call(call)["prompt"], &["the plan", "测试 pass"]);
    }
    assert_says(&world.call(2)["prompt"], &["once more"]);
}

#[test]
fn the_model_is_chosen_at_start_and_then_inherited() {
    let mut world = World::new();
    let unset = world.serve().run(json!({}));
    assert_has(
        &unset,
        json!({"model": null, "modelSource": "workbuddy_default", "reportedModel": "default-model"}),
    );

    world.set("WB_MODEL", "house");
    let by_default = world.serve().run(json!({}));
    assert_has(&by_default, json!({"model": "house", "modelSource": "server_default"}));

    world.set("WB_MODEL", "later");
    let mut server = world.serve();
    assert_has(
        &server.run(json!({"model": "mine"})),
        json!({"modelSource": "request", "reportedModel": "mine"}),
    );
    let mut rework = |task: &Value, extra: Value| {
        server.request_changes(task, "again");
        server.resume(task, extra)
    };
    assert_has(
        &rework(&unset, json!({})),
        json!({"model": null, "modelSource": "workbuddy_default"}),
    );
    let inherited = rework(&by_default, json!({}));
    assert_has(&inherited, json!({"modelSource": "inherited", "reportedModel": "house"}));
    assert_has(
        &rework(&inherited, json!({"model": "other"})),
        json!({"model": "other", "modelSource": "request"}),
    );
}

#[test]
fn a_repeated_request_returns_the_same_task() {
    let world = World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]));
    let (mut one, mut two) = (world.serve(), world.serve());
    let task = one.begin(json!({"requestId": "r1"}));
    assert_eq!(two.begin(json!({"request_id": "r1"}))["taskId"], task["taskId"]);
    assert_eq!(
        two.try_start(json!({"requestId": "r1", "prompt": "other"})).unwrap_err()["code"],
        "conflict"
    );
    // The second host only asked again; the task is not its to take down.
    drop(two);
    world.write("go", "");
    assert_eq!(one.wait(&task)["status"], "succeeded");
    one.request_changes(&task, "again");
    let next = one.resume(&task, json!({"requestId": "r2"}));
    assert_eq!(one.resume(&task, json!({"requestId": "r2"}))["taskId"], next["taskId"]);
    assert_eq!(world.calls().len(), 2);
}

#[test]
fn continuing_a_moved_project_names_the_missing_path() {
    let world = World::new();
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.request_changes(&task, "again");
    fs::rename(&world.project, world.root.join("work/moved")).unwrap();
    assert_says(
        &server.on("continue", &task, json!({})).unwrap_err()["message"],
        &["项目 one", "no longer"],
    );
}

#[test]
fn another_worker_gets_a_new_session_its_own_key_and_not_the_default_model() {
    let mut world = World::new()
        .with("WB_MODEL", "house")
        .with("CODEBUDDY_API_KEY", "a")
        .with("ANTHROPIC_API_KEY", "b");
    let stray = "#!/bin/sh\nenv > \"$HOME/env\"; cat > \"$HOME/prompt\"\necho '{\"type\":\"thread.started\",\"thread_id\":\"'$$'\"}'\necho '{\"type\":\"turn.completed\"}'\n";
    world.set("WB_CODEX_CLI", world.executable("codex", stray));
    let world = world.with("OPENAI_API_KEY", "c");
    let mut server = world.serve();
    let first = server.run(json!({}));
    assert_has(
        &world.call(0)["env"],
        json!({"CODEBUDDY_API_KEY": "a", "ANTHROPIC_API_KEY": null, "OPENAI_API_KEY": null}),
    );
    server.request_changes(&first, "try harder");
    let second = server.resume(&first, json!({"worker": "codex"}));
    assert_has(&second, json!({"status": "succeeded", "worker": "codex", "model": null}));
    assert_says(&world.read("../../home/prompt"), &["the plan", "try harder"]);
    assert_eq!(world.sh("grep API_KEY $HOME/env"), "OPENAI_API_KEY=c\n");

    // This stand-in answers every resume with a new session.
    server.request_changes(&second, "again");
    assert_eq!(server.resume(&second, json!({}))["failure"]["kind"], "session_lost");
}

#[test]
fn the_worker_gets_six_tools_and_none_of_the_hosts_leftovers() {
    let world = World::new().with("CLAUDECODE", "1").with("ACC_PRODUCT_CONFIG_V3", "x");
    let task = world
        .serve()
        .run(json!({"prompt": "--help; $(touch pwned)", "effort": "high", "maxTurns": 7}));
    let call = world.call(0);
    let args: Vec<&str> = call["args"].as_array().unwrap().iter().map(text).collect();
    assert_eq!(
        args.join(" ").replace(text(&task["sessionId"]), "ID"),
        "-p --output-format stream-json --permission-mode dontAsk --tools Read,Write,Edit,Glob,Grep,Bash \
         --allowedTools Read Write Edit Glob Grep Bash --strict-mcp-config --mcp-config {\"mcpServers\":{}} \
         --setting-sources user --max-turns 7 --input-format stream-json --replay-user-messages \
         --session-id ID --effort high"
    );
    assert_has(
        &call["env"],
        json!({"CLAUDECODE": null, "ACC_PRODUCT_CONFIG_V3": null, "CODEBUDDY_DISABLE_AUTO_MEMORY": "1"}),
    );
    assert_says(&call["prompt"], &["--help; $(touch pwned)"]);
}
