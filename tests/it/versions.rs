//! Sharing a state directory with a later version, and with rows that cannot be read.
//!
//! No later version exists, so these tests write what one would. `real::upgrade` runs the earlier one.

use std::fs;

use nix::sys::signal::Signal::SIGKILL;

use crate::{
    planning::with_answers,
    runs::{plan_of, run, step},
    support::*,
};

#[test]
fn names_that_a_later_version_added_read_as_unknown() {
    let world = World::new().worker(json!([[{"bash": "touch a"}, {"http": 429}]]));
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.request_changes(&task, "again");
    let later = r#"
        UPDATE jobs SET failure = json_set(failure, '$.later_kind', 'overheated');
        UPDATE tasks SET
            spec = json_set(spec, '$.model_source', 'project', '$.effort', 'extreme', '$.priority', 'high'),
            report = json_set(report,
                '$.warnings', json('[{"kind": "new_kind", "message": "one"}]'),
                '$.later_warnings', json('[{"kind": "newer_kind", "message": "two"}]'),
                '$.evidence.changes.files[0].status', 'copied');
        INSERT INTO reviews (task, review) SELECT task, json_set(review, '$.verdict', 'defer') FROM reviews;
        INSERT INTO migrations VALUES (99);"#;
    world.database().execute_batch(later).unwrap();

    let mut server = world.serve();
    assert_has(
        &server.status(&task),
        json!({
            "failure": {"kind": "unknown"},
            "modelSource": "unknown",
            "warnings": [{"kind": "unknown", "message": "one"}, {"kind": "unknown", "message": "two"}],
            "changes": {"files": [{"path": "a", "status": "unknown"}]},
            "review": {"verdict": "unknown"},
        }),
    );
    assert_says(&stdout(&world.run(&["list"])), &["failed", "unknown"]);
    server.resume(&task, json!({}));
    assert!(!world.call(1).to_string().contains("--effort"));
    assert_says(&server.try_start(json!({"effort": "unknown"})).unwrap_err(), &["`effort`"]);
}

#[test]
fn a_bad_row_is_named_and_spoils_nothing_else() {
    let (world, _) = with_answers(World::new().editing(&["touch a"]), &[crate::planning::plan()]);
    let mut server = world.serve();
    server.planned(json!({}));
    server.planned(json!({}));
    let [bad, good] = [(); 2].map(|()| server.run(json!({"planId": "wp-2"})));
    let spoil = "UPDATE tasks SET report = '[' WHERE seq = (SELECT min(seq) FROM tasks);
                 UPDATE drafts SET draft = '7' WHERE plan = 1";
    world.database().execute_batch(spoil).unwrap();

    let (rows, notes) = (json!([{"taskId": good["taskId"]}]), json!([{"id": bad["taskId"]}]));
    let list = server.call("workbuddy_status", json!({}));
    assert_has(&list, json!({"tasks": rows, "unreadable": notes}));
    let plan = server.settled(&json!({"plan_id": "wp-2"}));
    assert_has(&plan, json!({"tasks": [{"task_id": good["taskId"]}], "unreadable": notes}));
    assert_eq!(
        server.request("resources/list", json!({}))["resources"].as_array().unwrap().len(),
        4
    );
    assert_says(&stdout(&world.run(&["list"])), &["unreadable", "succeeded"]);
    assert_says(&stdout(&world.run(&["plan", "list"])), &["wp-2  ready", "wp-1  unreadable"]);
    assert!(world.run(&["usage"]).status.success());
    let refusal = server.on("status", &bad, json!({})).unwrap_err();
    assert_says(&refusal, &["a record cannot be read", "`report`"]);

    assert!(world.run(&["gc", "--older-than", "0", "--yes"]).status.success());
    let has_log = |task: &Value| fs::exists(text(&task["logPath"])).unwrap();
    assert!(has_log(&bad) && !has_log(&good));
}

#[test]
fn a_run_that_cannot_be_read_stays_in_the_inbox() {
    let plan = plan_of(vec![step("a", "test -f a", &[])]);
    let (world, _) = with_answers(World::new().repository(&[]).editing(&["touch a"]), &[plan]);
    let mut server = world.serve();
    server.planned(json!({}));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    world.database().execute("UPDATE runs SET run = '7'", []).unwrap();

    let inbox = server.call("workbuddy_status", json!({"attention": true}));
    assert_has(&inbox, json!({"runs": [], "unreadable": [{"id": "wp-1"}]}));
    assert_says(&stdout(&world.run(&["inbox"])), &["wp-1  unreadable"]);
}

#[test]
fn a_dead_task_whose_row_is_bad_still_frees_its_directory() {
    let world = World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]));
    let mut server = world.serve();
    server.begin(json!({}));
    let supervisor = world.call(0)["parent"].as_i64().unwrap() as i32;
    world.database().execute("UPDATE tasks SET spec = '7'", []).unwrap();
    kill(supervisor, SIGKILL);
    until("its end", || (!is_alive(supervisor)).then_some(()));
    world.write("go", "");
    assert_eq!(server.run(json!({"queue": true}))["status"], "succeeded");
}

#[test]
fn a_job_of_an_unknown_kind_keeps_its_directory_until_its_own_version_ends_it() {
    let world = World::new();
    let mut server = world.serve();
    server.call("workbuddy_status", json!({}));
    let insert = "INSERT INTO jobs (id, kind, status, dir, created_at, started_at)
                  VALUES ('00000000-0000-4000-8000-000000000000', 'rebase', 'running', ?, 1, 1)";
    world.database().execute(insert, [world.project.to_str()]).unwrap();
    assert_eq!(server.try_start(json!({})).unwrap_err()["code"], "directory_busy");

    let task = server.begin(json!({"queue": true}));
    world.queued_supervisor(&task);
    let end = "UPDATE jobs SET status = 'interrupted', ended_at = 2 WHERE kind = 'rebase' AND ended_at IS NULL";
    assert_eq!(world.database().execute(end, []).unwrap(), 1);
    assert_eq!(server.wait(&task)["status"], "succeeded");
}

#[test]
fn a_server_that_a_later_version_has_left_behind_says_to_restart_and_its_tasks_finish() {
    let world = World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]));
    let mut server = world.serve();
    server.begin(json!({}));
    server.begin(json!({"queue": true}));
    world.call(0);
    world.database().pragma_update(None, "user_version", 99).unwrap();
    let refusal = server.try_start(json!({"queue": true})).unwrap_err();
    assert_says(&refusal, &["format 99", "restart this server"]);

    world.write("go", "");
    let succeeded = "SELECT count(*) FROM jobs WHERE status = 'succeeded'";
    until("both tasks to finish", || (world.count(succeeded) == 2).then_some(()));
}
