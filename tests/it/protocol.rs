//! What all tools share: the handshake, schemas, arguments, lists and progress.

use crate::{proof, support::*};

#[test]
fn a_client_may_open_with_discover_instead_of_initialize() {
    let world = World::new();
    let mut server = Server::spawn(world.program(BINARY), &world.project);
    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    }});
    let found = server.request("server/discover", meta.clone());
    assert_says(&found, &["2026-07-28", "workbuddy-mcp"]);
    let first_line = text(&found["instructions"]).lines().next().unwrap();
    assert!(first_line.len() <= 250 && first_line.contains("workbuddy_continue"));
    let listed = server.request("tools/call", merged(meta, json!({"name": "workbuddy_status"})));
    assert_has(
        &listed["structuredContent"],
        json!({"tasks": [], "allowedRoots": [world.root.join("work")]}),
    );
}

#[test]
fn schemas_are_flat_and_small_and_annotations_honest() {
    let list = World::new().serve().request("tools/list", json!({}));
    assert!(list.to_string().len() < 18_000);
    for tool in list["tools"].as_array().unwrap() {
        assert!(tool["inputSchema"].to_string().len() < 5000 && tool["outputSchema"].is_null());
        let properties = tool["inputSchema"]["properties"].as_object().unwrap();
        assert!(properties.values().all(|property| property["type"].is_string()));
        let reads = ["workbuddy_status", "workbuddy_inspect", "get_workplan"]
            .contains(&text(&tool["name"]));
        assert_eq!(tool["annotations"]["readOnlyHint"], reads);
    }
}

#[test]
fn arguments_are_taken_as_hosts_really_send_them() {
    let world = World::new();
    let mut server = world.serve();
    let task = server.call(
        "workbuddy_start",
        json!({
            "prompt": "p", "cwd": world.project, "acceptance_criteria": "just one",
            "max_review_rounds": "5", "maxTurns": 9.0, "detach": "false", "model": null,
        }),
    );
    assert_has(&task, json!({"acceptanceCriteria": ["just one"], "maxReviewRounds": 5}));
    let prefix = text(&task["taskId"])[..8].to_uppercase();
    assert_eq!(
        server.call("workbuddy_status", json!({"task_id": prefix}))["taskId"],
        task["taskId"]
    );
}

#[test]
fn a_bad_argument_is_named_with_its_remedy() {
    let world = World::new();
    let mut server = world.serve();
    for (extra, words) in [
        (json!({"timeout": 5}), ["`timeout`", "`timeoutSeconds`"]),
        (json!({"maxTurns": 0}), ["`maxTurns`", "1 to 1000"]),
        (json!({"maxTurns": 1.5}), ["`maxTurns`", "whole number"]),
        (json!({"maxTurns": 1, "max_turns": 2}), ["two spellings", "once"]),
        (json!({"prompt": " "}), ["`prompt`", "required"]),
        (json!({"prompt": "x".repeat((1 << 20) + 1)}), ["`prompt`", "1 MiB"]),
        (json!({"acceptanceCriteria": [""]}), ["`acceptanceCriteria`", "required"]),
        (json!({"acceptanceCriteria": vec!["c"; 101]}), ["`acceptanceCriteria`", "up to 100"]),
        (json!({"model": "--yolo"}), ["`model`", "start with `-`"]),
        (json!({"cwd": "\u{1}".repeat(4000)}), ["`cwd`", "absolute"]),
        (json!({"effort": "huge"}), ["`effort`", "`xhigh`"]),
    ] {
        let error = server.try_start(extra).unwrap_err();
        assert_eq!(error["code"], "invalid_argument");
        assert_says(&error, &words);
    }
    assert_eq!(
        server.try_call("workbuddy_status", json!({"taskId": "%"})).unwrap_err()["code"],
        "not_found"
    );
}

#[test]
fn an_unknown_tool_is_refused_in_a_result_as_released() {
    let world = World::new().with("WB_TOOLS", "tasks");
    let mut server = world.serve();
    let mistyped = server.try_call("workbuddy_stat", json!({})).unwrap_err();
    assert_has(&mistyped, json!({"code": "not_found", "hint": "Did you mean `workbuddy_status`?"}));
    assert_eq!(server.try_call("get_workplan", json!({})).unwrap_err()["code"], "not_found");
}

#[test]
fn a_wait_sends_progress_and_returns_when_the_task_ends() {
    let world =
        World::new().worker(json!([[{"bash": "echo 进度"}, {"await": "go"}, {"say": "done"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({}));
    let arguments = json!({"taskId": task["taskId"], "waitSeconds": 240});
    server.send(
        "tools/call",
        json!({"name": "workbuddy_status", "arguments": arguments, "_meta": {"progressToken": 7}}),
    );
    let news = until("news of the tool call", || {
        Some(server.next_message()).filter(|news| news.to_string().contains("进度"))
    });
    assert_has(&news, json!({"method": "notifications/progress", "params": {"progressToken": 7}}));
    world.write("go", "");
    assert_eq!(server.receive()["result"]["structuredContent"]["status"], "succeeded");
}

#[test]
fn ten_thousand_tasks_are_listed_in_short_pages() {
    let world = World::new();
    let mut server = world.serve();
    let real = server.run(json!({}));
    let copies = "
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO jobs (id, kind, status, created_at, ended_at)
            SELECT printf('00000000-0000-4000-8000-%012d', i), 'task', 'cancelled', i, i FROM n;
        INSERT INTO tasks (seq, cwd, chain, round, title, spec, report)
            SELECT jobs.seq, '/old', id, 1, title, spec, report FROM jobs, tasks
            WHERE tasks.seq = 1 AND jobs.seq > 1;";
    world.database().execute_batch(copies).unwrap();

    let mut list = |arguments: Value| server.call("workbuddy_status", arguments);
    let first = list(json!({}));
    assert_says(&first["tasks"][0]["taskId"], &["000000010000"]);
    assert_says(
        &list(json!({"cursor": first["nextCursor"]}))["tasks"][0]["taskId"],
        &["000000009980"],
    );
    for filter in [json!({"status": "succeeded"}), json!({"cwd": world.project})] {
        assert_has(
            &list(filter),
            json!({"tasks": [{"taskId": real["taskId"]}], "nextCursor": null}),
        );
    }
    assert_says(
        &server.try_call("workbuddy_status", json!({"taskId": "00000000"})).unwrap_err(),
        &["several"],
    );
}

#[test]
fn the_most_tasks_that_can_be_asked_for_fit_one_reply() {
    let world = World::new().repository(&proof::SHOP).editing(&["rm tests/price.sh"]);
    let mut server = world.serve();
    let task = server.run(proof::tested(json!({"prompt": "\"".repeat(100)})));
    // The call itself holds the reply to the limit.
    let reply = server.call("workbuddy_status", json!({"taskIds": vec![&task["taskId"]; 32]}));
    assert_eq!(column(&reply["tasks"], "proof"), json!(vec!["doubtful"; 32]));
}

#[test]
fn a_request_that_cannot_be_parsed_is_refused_and_not_left_unanswered() {
    let world = World::new();
    let mut server = world.serve();
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let prompts: [&[u8]; 4] = [deep.as_bytes(), br#""\ud83d""#, b"\"\xd6\xd0\"", b"1e999"];
    for (id, prompt) in (900..).zip(prompts) {
        let opening = concat!(
            r#"{"jsonrpc":"2.0","method":"tools/call","#,
            r#""params":{"name":"workbuddy_start","arguments":{"prompt":"#,
        );
        server.write_line(
            &[opening.as_bytes(), prompt, format!("}}}},\"id\":{id}}}").as_bytes()].concat(),
        );
        assert_has(&server.next_message(), json!({"id": id, "error": {"code": -32600}}));
    }
    server.write_line(b"not JSON, and with no id to answer to");
    assert_eq!(server.run(json!({}))["status"], "succeeded");
}
