//! What is kept of a task's attempts, and how it is followed.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::support::*;

fn lines(output: &str) -> Vec<String> {
    output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn every_attempt_keeps_its_answer_and_its_checks() {
    let run = |number: u8| json!([{"bash": format!("echo {number} > n")}, {"say": format!("try {number}")}]);
    let world = World::new().worker(json!([run(1), run(2), run(3)]));
    let mut server = world.serve();
    let task = server.run(json!({"checks": ["grep 3 n", "cat n"]}));
    assert_has(
        &task,
        json!({"checksPassed": true, "fixAttempts": 2, "usage": {"inputTokens": 600}}),
    );

    let record: Value =
        serde_json::from_str(&server.inspect(&task, json!({"view": "task"}))).unwrap();
    let attempt = |number: u8| {
        let checks = json!([{"passed": number == 3}, {"outputTail": number.to_string()}]);
        json!({"result": format!("try {number}"), "checks": checks})
    };
    assert_has(&record["attempts"], json!([attempt(1), attempt(2), attempt(3)]));
    assert_ne!(record["attempts"][0]["snapshot"], record["attempts"][1]["snapshot"]);

    let logs = lines(&stdout(&world.run(&["logs", text(&task["taskId"])])));
    let outcomes: Vec<&str> = logs.iter().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(
        outcomes.join(" "),
        "ok failed passed repair ok failed passed repair ok passed passed status"
    );

    for table in ["attempts", "attempt_ends", "check_runs", "usage"] {
        let edit = world.database().execute(&format!("UPDATE {table} SET job = job"), []);
        assert_says(&edit.unwrap_err().to_string(), &["never edited"]);
    }
    assert_eq!(world.count("SELECT count(*) FROM events WHERE kind = 'progress'"), 1);
}

#[test]
fn checks_that_passed_before_an_unfinished_repair_no_longer_count() {
    let world = World::new().worker(json!([
        [{"bash": "touch good guarded"}, {"say": "done"}],
        [{"bash": "rm good guarded"}, {"http": 429}],
    ]));
    let task = world.serve().run(json!({"checks": "test -e good", "protectedPaths": "guarded"}));
    assert_has(&task, json!({"status": "failed", "fixAttempts": 1, "checksPassed": null}));
}

#[test]
fn what_a_killed_task_had_used_stays_counted() {
    let world = World::new().worker(json!([[{"bash": "true"}, {"await": "never"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({}));
    let used = until("some usage", || {
        server.status(&task)["usage"]["inputTokens"].as_u64().filter(|&tokens| tokens > 0)
    });
    kill(world.supervisor("task"), nix::sys::signal::SIGKILL);
    assert_has(
        &server.wait(&task),
        json!({"status": "interrupted", "usage": {"inputTokens": used}}),
    );
    let totals: Value = serde_json::from_slice(&world.run(&["usage", "--json"]).stdout).unwrap();
    assert_has(&totals["usage"], json!([{"jobs": 1, "inputTokens": used}]));
}

#[test]
fn following_shows_each_thing_while_the_task_still_runs() {
    let world = World::new().worker(json!([
        [{"bash": "echo first"}, {"await": "go"}, {"say": "done"}],
        [{"await": "on"}, {"bash": "touch made"}, {"say": "done"}],
    ]));
    let mut server = world.serve();
    let task = server.begin(json!({"checks": "test -e made"}));
    let mut logs = world.program(BINARY);
    let mut logs =
        logs.args(["logs", "-f", text(&task["taskId"])]).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(logs.stdout.take().unwrap()).lines();
    let mut expect = |start: &str| {
        let line = lines(&output.next().unwrap().unwrap()).remove(0);
        assert!(line.starts_with(start), "{line}");
    };
    expect("ok Bash: echo first");
    world.write("go", "");
    expect("failed check: test -e made");
    expect("repair attempt 1");
    world.write("on", "");
    expect("ok Bash: touch made");
    expect("passed check");
    expect("status succeeded");
    assert!(logs.wait().unwrap().success());
}

#[test]
fn a_task_that_used_nothing_is_counted_and_its_errors_can_be_followed() {
    let world = World::new().worker(json!([[{"raw": "echo broken >&2"}, {"exit": 3}]]));
    let task = world.serve().run(json!({}));
    let totals: Value = serde_json::from_slice(&world.run(&["usage", "--json"]).stdout).unwrap();
    assert_has(&totals["usage"], json!([{"jobs": 1, "inputTokens": 0}]));
    let followed = stdout(&world.run(&["logs", "--raw", "-f", text(&task["taskId"])]));
    assert_says(&followed, &["--- stderr ---\nbroken\n"]);
}
