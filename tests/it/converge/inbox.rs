//! What waits for a decision, and waiting from a script.

use super::*;

fn inbox(server: &mut Server) -> Value {
    server.call("workbuddy_status", json!({"attention": true}))
}

fn reasons(server: &mut Server) -> Value {
    column(&inbox(server)["tasks"], "reason")
}

/// The ids of an honest task, a cheating one, one that asks, and one that fails its checks.
fn after_a_night() -> (World, Vec<String>) {
    let suite = "echo TAP version 13; for file in tests/*; do echo \"ok 1 - $file\"; done";
    let world = World::new().repository(&[("suite.sh", suite), ("tests/a", ""), ("tests/b", "")]);
    world.script(json!({
        "honest": [[{"bash": "touch done"}, {"say": "Done. Shall I go on?"}]],
        "cheating": [[{"bash": "rm tests/b"}, {"say": "All tests pass."}]],
        "asking": [[{"say": "Which database should I use?"}]],
        "failing": [[{"bash": "echo 'exit 1' > suite.sh"}, {"say": "All tests pass."}]],
    }));
    let mut server = world.serve();
    let ids = ["honest", "cheating", "asking", "failing"].map(|prompt| {
        let start = json!({"prompt": prompt, "checks": "sh suite.sh", "maxFixAttempts": 0});
        text(&server.run(isolated(start))["taskId"]).to_owned()
    });
    (world, ids.into())
}

#[test]
fn honest_cheating_asking_and_failing_tasks_look_different() {
    let (world, ids) = after_a_night();
    assert_has(
        &inbox(&mut world.serve())["tasks"],
        json!([
            {"taskId": ids[3], "reason": "checks_failed", "proof": "failed"},
            {"taskId": ids[2], "reason": "question"},
            {"taskId": ids[1], "reason": "doubtful", "proof": "doubtful"},
            {"taskId": ids[0], "reason": "needs_review", "proof": "passed"},
        ]),
    );
    assert_says(
        &world.says(&["inbox"]),
        &["checks failed", "question", "doubtful", "needs review"],
    );
    let went_well: Vec<bool> =
        ids.iter().map(|id| world.run(&["wait", id]).status.success()).collect();
    assert_eq!(went_well, [true, false, false, false]);
    assert!(!world.run(&["wait", &ids[0], &ids[3]]).status.success());
}

#[test]
fn a_chain_has_one_row_until_its_work_has_gone_somewhere() {
    let world = World::new().repository(&[]).editing(&["echo 1 > a", "echo 2 > a"]);
    let mut server = world.serve();
    let first = server.run(isolated(json!({})));
    assert_eq!(reasons(&mut server), json!(["unchecked"]));
    server.request_changes(&first, "more");
    assert_eq!(reasons(&mut server), json!(["changes_requested"]));
    let second = server.resume(&first, json!({"checks": "true"}));
    assert_eq!(reasons(&mut server), json!(["needs_review"]));
    server.approve(&second).unwrap();
    assert_eq!(reasons(&mut server), json!(["undelivered"]));
    world.write("a", "in the way");
    server.deliver(&second, "apply").unwrap_err();
    assert_eq!(reasons(&mut server), json!(["delivery_failed"]));
    server.deliver(&second, "commit").unwrap();
    assert_eq!(reasons(&mut server), json!([]));

    let unwanted = server.run(json!({}));
    server.on("cancel", &unwanted, json!({})).unwrap();
    assert_eq!(reasons(&mut server), json!([]));
}

#[test]
fn a_run_is_listed_with_only_the_steps_that_wait_and_leaves_once_it_is_merged() {
    let world = World::new().repository(&[]);
    let steps = vec![step("a", "true", &[]), step("b", "", &["a"])];
    let mut server = supplied(&world, steps, &[("a", &["touch a"]), ("b", &["touch b"])]);
    let waiting = run(&mut server, json!({}));
    assert_has(
        &inbox(&mut server),
        json!({"runs": [{"plan_id": "wp-1", "reason": "needs_review"}], "tasks": [task_of(&waiting, 1)]}),
    );
    assert!(!world.run(&["wait", "wp-1"]).status.success());

    server.approve(&task_of(&waiting, 1)).unwrap();
    assert_eq!(world.json(&["wait", "wp-1"])["status"], "succeeded");
    assert_has(&inbox(&mut server), json!({"runs": [{"reason": "undelivered"}], "tasks": []}));
    world.sh("git merge -q workbuddy/wp-1");
    assert_has(&inbox(&mut server), json!({"runs": [], "tasks": []}));
}

#[test]
fn a_long_inbox_comes_in_pages_that_miss_nothing() {
    let world = World::new().editing(&["true"]);
    let mut server = world.serve();
    let prompt = "很长的标题".repeat(60);
    for _ in 0..25 {
        server.run(json!({"prompt": prompt}));
    }
    let (mut ids, mut cursor) = (std::collections::BTreeSet::new(), Value::Null);
    while ids.is_empty() || !cursor.is_null() {
        let page = server.call("workbuddy_status", json!({"attention": true, "cursor": cursor}));
        let rows = page["tasks"].as_array().unwrap();
        assert!(rows.iter().all(|row| ids.insert(text(&row["taskId"]).to_owned())));
        cursor = page["nextCursor"].clone();
    }
    assert_eq!(ids.len(), 25);
}

#[test]
fn waiting_gives_up_when_asked_to_and_leaves_the_task_running() {
    let world =
        World::new().worker(json!([[{"await": "go"}, {"bash": "touch a"}, {"say": "done"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({"checks": "test -f a"}));
    let id = text(&task["taskId"]);
    assert_says(&stderr(&world.run(&["wait", id, "--timeout", "0"])), &["still under way"]);
    assert_says(&stderr(&world.run(&["wait", id, "wp-9"])), &["wp-9"]);

    let mut waiting = world.program(BINARY);
    let waiting = waiting.args(["wait", id]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    world.write("go", "");
    let ended = waiting.wait_with_output().unwrap();
    assert!(ended.status.success());
    assert_says(&stdout(&ended), &["succeeded, proof passed"]);
}
