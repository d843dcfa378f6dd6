//! The real CodeBuddy as the worker.

use std::fs;

use super::{model::*, *};

#[test]
#[ignore = "needs the real programs"]
fn failures_get_their_kind() {
    for (step, extra, kind) in [
        (say("unused"), json!({"model": "default-model"}), "auth"),
        (Step::Fail(401), json!({}), "auth"),
        (Step::Fail(429), json!({}), "quota"),
        (Step::Fail(500), json!({}), "model"),
        (bash("true"), json!({"maxTurns": 2}), "max_turns"),
    ] {
        let (world, _) = with_codebuddy(vec![step]);
        assert_has(
            &world.serve().run(extra),
            json!({"status": "failed", "failure": {"kind": kind}}),
        );
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_second_round_counts_only_its_own_usage_and_a_lost_session_is_named() {
    let (world, model) = with_codebuddy(vec![bash("exit 3"), say("one"), say("two")]);
    let settings = world.write(world.root.join("home/.codebuddy/settings.json"), "{}");
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    world.write(".codebuddy/settings.json", hook.to_string());
    let mut server = world.serve();
    let first = server.run(json!({}));
    assert_has(
        &first,
        json!({"result": "one", "toolTrace": [{"ok": false}], "usage": {"inputTokens": 200}}),
    );
    server.request_changes(&first, "again");
    let second = server.resume(&first, json!({}));
    assert_eq!(second["usage"], json!({"inputTokens": 100, "outputTokens": 10}));

    let offered = column(&column(&model.requests()[0].body["tools"], "function"), "name");
    assert_eq!(offered, json!(["Read", "Write", "Edit", "Bash", "Glob", "Grep"]));
    assert!(world.read(settings) == "{}" && !world.project.join("hooked").exists());

    fs::remove_dir_all(world.root.join("home/.codebuddy/projects")).unwrap();
    server.request_changes(&second, "once more");
    let lost = server.resume(&second, json!({}));
    assert_has(&lost, json!({"status": "failed", "failure": {"kind": "session_lost"}}));
    assert_has(
        &server.resume(&lost, json!({"freshSession": true})),
        json!({"status": "succeeded", "round": 3}),
    );
}

#[test]
#[ignore = "needs the real programs"]
fn a_silent_model_times_out() {
    let (world, _) = with_codebuddy(vec![Step::Silence]);
    assert_has(
        &world.serve().run(json!({"timeoutSeconds": 8})),
        json!({"status": "timed_out", "failure": null}),
    );
}

/// Whether `real` has every member of `fake`, with the same type and the same telling values.
fn has_shape(real: &Value, fake: &Value) -> bool {
    let telling =
        ["type", "subtype", "is_error", "exitCode", "category", "input_tokens", "inputTokens"];
    match (real, fake) {
        (Value::Object(real), Value::Object(fake)) => {
            fake.iter().all(|(key, fake)| match key.as_str() {
                "session_id" => true,
                "scripted" => has_shape(&real["custom-local:scripted"], fake),
                key if telling.contains(&key) => real.get(key) == Some(fake),
                key => real.get(key).is_some_and(|real| has_shape(real, fake)),
            })
        }
        (Value::Array(real), Value::Array(fake)) => {
            real.len() == fake.len() && real.iter().zip(fake).all(|(r, f)| has_shape(r, f))
        }
        _ => std::mem::discriminant(real) == std::mem::discriminant(fake),
    }
}

#[test]
#[ignore = "needs the real programs"]
fn the_fake_prints_what_the_real_one_prints() {
    let events = |world: World| -> Vec<Value> {
        let mut server = world.serve();
        let first = server.run(json!({"model": "scripted"}));
        server.request_changes(&first, "again");
        let logs = [server.resume(&first, json!({})), first]
            .map(|task| world.read(text(&task["logPath"])));
        logs.iter()
            .flat_map(|log| log.lines())
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    let real = events(
        with_codebuddy(vec![write("a.txt", "a"), bash("exit 3"), say("done"), Step::Fail(429)]).0,
    );
    let fake = events(World::new().worker(
        json!([[{"write": ["a.txt", "a"]}, {"bash": "exit 3"}, {"say": "done"}], [{"http": 429}]]),
    ));
    assert!(fake.len() > 10);
    for event in fake {
        assert!(
            real.iter().any(|real| has_shape(real, &event)),
            "the real CLI printed nothing like {event}"
        );
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_failed_check_reaches_the_model_and_is_repaired() {
    let (world, model) = with_codebuddy(vec![
        write("double.py", "def double(n):\n    return n + 2\n"),
        say("All tests pass."),
        bash("sed -i 's/n + 2/2 * (n)/' double.py"),
        say("Fixed."),
    ]);
    let test = "import unittest, double\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(double.double(5), 10)\n";
    let world = world.repository(&[("test_double.py", test)]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": ["python3 -m unittest"]}));
    assert_has(
        &task,
        json!({"checksPassed": true, "fixAttempts": 1, "round": 1, "usage": {"inputTokens": 400}}),
    );
    assert_says(
        &model.requests()[2].body["messages"],
        &["All tests pass.", "AssertionError: 7 != 10"],
    );
    // The first check left a `__pycache__` behind, which is not the worker's.
    assert!(world.project.join("__pycache__").exists());
    assert_eq!(changed(&task), json!(["double.py"]));
    assert!(
        server
            .inspect(&task, json!({"view": "diff"}))
            .ends_with("@@ -0,0 +1,2 @@\n+def double(n):\n+    return 2 * (n)\n")
    );
}

#[test]
#[ignore = "needs the real programs"]
fn with_no_key_it_writes_a_plan_and_changes_nothing() {
    let read = Step::Tool("Read".into(), json!({"file_path": "parse.rs"}));
    let (world, model) = with_codebuddy(vec![read, say(&crate::planning::plan().to_string())]);
    let world = world.repository(&[("parse.rs", "fn existing() {}")]);
    let plan = world.serve().planned(json!({"codebase_reasoning": "file_structure"}));
    assert_has(
        &plan,
        json!({"status": "ready", "steps": [{"id": "parse"}], "usage": {"input_tokens": 200}}),
    );
    let last = model.requests().pop().unwrap().body;
    assert_eq!(
        column(&column(&last["tools"], "function"), "name"),
        json!(["Read", "Glob", "Grep"])
    );
    assert_says(&last["messages"], &["fn existing()"]);
    assert_eq!(world.sh("git status --porcelain --ignored"), "");
}
