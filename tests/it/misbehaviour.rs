//! Workers that fail, flood, hang or leave things behind.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::*;

/// Leaves a process in another session that ignores SIGTERM, holds stdout and has no marker.
pub fn escapee() -> Value {
    json!({"raw": "trap '' TERM; env -i /bin/sleep 300 & echo $! > escapee.pid"})
}

fn run(steps: Value, extra: Value) -> Value {
    World::new().worker(json!([steps])).serve().run(extra)
}

#[test]
fn every_failure_gets_its_kind() {
    for (steps, kind, words) in [
        (json!([{"raw": "echo 磁盘 exploded >&2"}, {"exit": 2}]), "worker_error", "磁盘 exploded"),
        (json!(["init", {"exit": 0}]), "no_result", "without a result"),
        (json!([{"print": ["Authentication required\n", 1]}]), "auth", "Authentication"),
        (json!(["signed_out"]), "auth", "/login"),
        (json!([{"http": 401}]), "auth", "401"),
        (json!([{"http": 429}]), "quota", "429"),
        (json!([{"http": 500}]), "model", "500"),
        (json!([{"bash": "true"}, {"bash": "true"}, {"say": "late"}]), "max_turns", "Max turns"),
        (
            json!([{"raw": "echo \"error: unknown option '--x'\" >&2"}, {"exit": 1}]),
            "spawn",
            "2.163.0-fake",
        ),
    ] {
        let task = run(steps, json!({"maxTurns": 2}));
        assert_has(&task, json!({"status": "failed", "failure": {"kind": kind}}));
        assert_says(&task["failure"]["message"], &[words]);
    }
}

#[test]
fn a_denied_tool_is_a_warning_although_the_worker_reports_success() {
    let task = run(json!([{"deny": "Write"}, {"say": "done"}]), json!({}));
    assert_has(&task, json!({"status": "succeeded", "toolTrace": [{"ok": false}]}));
    assert_says(&task["warnings"], &["tool_denied"]);
}

#[test]
fn a_killed_worker_frees_its_directory_and_keeps_its_output() {
    let world = World::new().worker(
        json!([[{"print": ["last words\n", 1]}, {"raw": "echo $PPID > pid"}, {"await": "never"}]]),
    );
    let mut server = world.serve();
    let task = server.begin(json!({}));
    kill(world.pid_in("pid"), Signal::SIGKILL);
    assert_has(&server.wait(&task), json!({"status": "failed", "failure": {"kind": "crashed"}}));
    assert_says(&server.inspect(&task, json!({"view": "log"})), &["last words"]);
    world.script(json!({}));
    assert_eq!(server.run(json!({}))["status"], "succeeded");
}

#[test]
fn a_result_stands_although_the_worker_never_exits() {
    let task = run(json!([{"say": "done"}, {"await": "never"}]), json!({}));
    assert_has(&task, json!({"status": "succeeded", "result": "done"}));
}

#[test]
fn a_megabyte_prompt_deadlocks_neither_a_reader_nor_a_non_reader() {
    let prompt = "计".repeat((1 << 20) / 3);
    let runs = json!([[{"print": ["noise\n", 50_000]}, {"say": "done"}]]);
    let reader = World::new().worker(runs.clone());
    assert_eq!(reader.serve().run(json!({"prompt": prompt}))["status"], "succeeded");
    assert!(text(&reader.call(0)["prompt"]).contains(&prompt));
    let deaf = World::new().worker(runs).with("FAKE_CLI_IGNORE_STDIN", "1");
    assert_eq!(deaf.serve().run(json!({"prompt": prompt}))["status"], "succeeded");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "an orphan with no marker needs a subreaper")]
fn an_escapee_is_gone_when_the_task_ends_in_any_way() {
    for (last, timeout, status) in [
        (json!({"say": "done"}), 600, "succeeded"),
        (json!({"await": "never"}), 600, "cancelled"),
        (json!({"await": "never"}), 5, "timed_out"),
    ] {
        let world = World::new().worker(json!([[escapee(), last]]));
        let mut server = world.serve();
        let task = server.begin(json!({"timeoutSeconds": timeout}));
        let pid = world.pid_in("escapee.pid");
        let task = match status {
            "cancelled" => server.on("cancel", &task, json!({})).unwrap(),
            _ => server.wait(&task),
        };
        assert_eq!(task["status"], status);
        assert!(!is_alive(pid), "{status}");
        assert_eq!(
            task["warnings"].to_string().contains("leftover_processes"),
            status == "succeeded"
        );
        assert_eq!(server.on("cancel", &task, json!({})).unwrap()["status"], status);
    }
}

#[test]
fn a_worker_that_ignores_sigterm_is_killed() {
    let mut world = World::new();
    world.set(
        "WB_CLI",
        world.executable("stubborn", "#!/bin/sh\ntrap '' TERM\necho $$ > pid\nexec sleep 300\n"),
    );
    let mut server = world.serve();
    let task = server.begin(json!({}));
    let pid = world.pid_in("pid");
    assert_eq!(server.on("cancel", &task, json!({})).unwrap()["status"], "cancelled");
    assert!(!is_alive(pid));
}

#[test]
fn silence_is_a_stall_only_while_no_tool_runs() {
    let task = run(json!(["init", {"await": "never"}]), json!({"stallSeconds": 1}));
    assert_has(&task, json!({"status": "failed", "failure": {"kind": "stalled"}}));

    let world = World::new()
        .worker(json!([[{"bash": "until [ -e go ]; do sleep 0.1; done"}, {"say": "done"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({"stallSeconds": 4}));
    until("the limit to pass", || {
        server.status(&task)["idleSeconds"].as_u64().filter(|&idle| idle > 4)
    });
    world.write("go", "");
    assert_eq!(server.wait(&task)["status"], "succeeded");
}

#[test]
fn noise_is_passed_over_and_trickled_text_is_intact() {
    let noise = r#"printf 'Welcome!\r\n\r\n\377\376\n{"type":"novel"}\r\n{broken\n[1]\n{"type":"assistant","message":7}\n'"#;
    let task = run(json!([{"raw": noise}, "trickle", {"say": "中文😀"}]), json!({}));
    assert_has(&task, json!({"status": "succeeded", "result": "中文😀"}));
}

#[test]
fn a_flood_leaves_a_capped_log_and_the_result() {
    let block = "x".repeat(100_000);
    let one_line = json!([{"print": ["first\n{\"a\":\"", 1]}, {"print": [block, 1000]}, {"print": ["\"}\n", 1]}, {"say": "survived"}]);
    let gigabyte = json!([{"print": ["first\n", 1]}, {"print": [format!("{block}\n"), 10_000]}, {"say": "survived"}]);
    for steps in [one_line, gigabyte] {
        let world = World::new().worker(json!([steps]));
        let task = world.serve().run(json!({}));
        assert_has(&task, json!({"status": "succeeded", "result": "survived"}));
        assert_says(&task["warnings"], &["log_truncated"]);
        let log = fs::read_to_string(text(&task["logPath"])).unwrap();
        assert!(log.len() <= 32 << 20 && log.starts_with("first\n") && log.contains("survived"));
    }
}

#[test]
fn a_huge_answer_is_cut_in_the_reply_and_whole_in_pages() {
    let answer = "答案 \"😀\"\u{1}\n".repeat(5_000_000 / 15);
    let world = World::new().worker(json!([[{"say": answer}]]));
    let mut server = world.serve();
    let task = server.run(json!({"acceptanceCriteria": vec!["长".repeat(2000); 100]}));
    assert_eq!(task["truncated"]["fields"], json!(["acceptanceCriteria", "result"]));
    assert!(server.inspect(&task, json!({"view": "result"})) == answer);
}

#[test]
fn a_key_that_the_worker_prints_is_kept_nowhere() {
    let key = "ck-0123456789abcdefghij";
    let steps = json!([[{"bash": "env"}, {"raw": "env >&2"}, "trickle", {"say": format!("the key is {key}")}]]);
    let world = World::new().worker(steps).with("CODEBUDDY_API_KEY", key);
    assert_eq!(
        world.serve().run(json!({"prompt": key, "acceptanceCriteria": key}))["result"],
        "the key is [redacted]"
    );
    assert_says(
        &world.serve().try_start(json!({"checks": format!("curl -u {key}")})).unwrap_err(),
        &["holds a key"],
    );
    assert_eq!(world.call(0)["env"]["CODEBUDDY_API_KEY"], key);
    assert!(world.state_holds("CODEBUDDY_API_KEY=[redacted]") && !world.state_holds(key));
}

#[test]
fn a_launcher_gets_the_newest_node_from_the_usual_places() {
    let mut world = World::new();
    world.set("PATH", world.dir("empty"));
    world.set("WB_CLI", world.write(world.root.join("app/codebuddy"), "#!/usr/bin/env node\n"));
    if !["/usr/local/bin/node", "/opt/homebrew/bin/node"]
        .iter()
        .any(|path| fs::exists(path).unwrap())
    {
        let error = world.serve().try_start(json!({})).unwrap_err();
        assert_eq!(error["code"], "worker_not_found");
        assert_says(
            &error["message"],
            &["needs Node", "empty/node", ".nvm", "/opt/homebrew/bin/node"],
        );
    }
    world.executable("home/.nvm/versions/node/v9.0.0/bin/node", "#!/bin/sh\nexit 1\n");
    let node = format!("#!/bin/sh\nshift\nexec '{}' \"$@\"\n", fake_cli().display());
    world.executable("home/.nvm/versions/node/v22.1.0/bin/node", &node);
    assert_eq!(world.serve().run(json!({}))["status"], "succeeded");
}

#[test]
fn a_missing_worker_is_named_before_any_task_is_made() {
    let world = World::new().with("WB_CLI", "/nowhere/codebuddy");
    let mut server = world.serve();
    let error = server.try_start(json!({})).unwrap_err();
    assert_eq!(error["code"], "worker_not_found");
    assert_says(&error, &["/nowhere/codebuddy", "WB_CLI"]);
    assert_has(
        &server.call("workbuddy_status", json!({})),
        json!({"workerPath": null, "tasks": []}),
    );
}

#[test]
fn a_worker_cannot_start_a_task_even_with_the_marker_stripped() {
    let mut world = World::new();
    let inner = json!({"prompt": "p", "cwd": world.dir("other"), "acceptanceCriteria": "c"});
    world.write("inner.json", inner.to_string());
    let settings = format!("WB_STATE_DIR='{0}/state' WB_ALLOWED_ROOTS='{0}'", world.root.display());
    let call = format!("'{BINARY}' call workbuddy_start inner.json");
    let nested =
        format!("{settings} {call} > plain.json; env -i {settings} {call} > stripped.json");
    world = world.worker(json!([[{"bash": nested}, {"say": "done"}]]));
    world.serve().run(json!({}));
    for file in ["plain.json", "stripped.json"] {
        assert_says(&world.read(file), &["invalid_state", "may not delegate"]);
    }
}
