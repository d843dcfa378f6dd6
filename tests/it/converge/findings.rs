//! Findings through the rounds of a chain, and who may rule on them.

use super::*;

const NO_TYPO: &str = "! grep teh '说明 a.txt'";

fn notes(scripts: &[&str]) -> World {
    World::new().repository(&[("说明 a.txt", "first\n")]).editing(scripts)
}

#[track_caller]
fn reject(server: &mut Server, task: &Value, extra: Value) -> Result<Value, Value> {
    let usual = json!({"verdict": "request_changes", "evidence": "looked"});
    server.on("review", task, merged(usual, extra))
}

fn typo() -> Value {
    json!({"text": "a typo", "path": "说明 a.txt", "line": 2, "check": NO_TYPO})
}

#[test]
fn a_fault_that_comes_back_is_reopened_and_stands_in_the_way_of_approval() {
    let (bad, good) = ("echo 'teh end' >> '说明 a.txt'", "echo first > '说明 a.txt'");
    let world = notes(&[bad, good, bad]);
    let mut server = world.serve();
    let first = server.run(json!({"checks": "true", "maxFixAttempts": 0}));
    let reviewed = reject(&mut server, &first, json!({"findings": [typo(), "Be brief"]})).unwrap();
    assert_has(
        &reviewed["findings"],
        json!([
            {"id": "F1", "text": "a typo", "path": "说明 a.txt", "line": 2, "status": "open"},
            {"id": "F2", "text": "Be brief", "status": "open"},
        ]),
    );

    let second = server.resume(&first, json!({}));
    assert_says(
        &world.call(1)["prompt"],
        &["F1 (说明 a.txt:2): a typo", "teh end", "F2: Be brief"],
    );
    assert_eq!(statuses(&second["findings"]), json!(["fixed", "open"]));

    reject(&mut server, &second, json!({"findings": ["Add a title"], "resolve": ["F2"]})).unwrap();
    let third = server.resume(&second, json!({}));
    let brief = text(&world.call(2)["prompt"]).to_owned();
    let (open, fixed) = brief.split_once("have to stay fixed").unwrap();
    assert!(open.contains("F3: Add a title") && !open.contains("F1") && !open.contains("F2"));
    assert!(fixed.contains("a typo") && fixed.contains("Be brief"));
    assert_eq!(statuses(&third["findings"]), json!(["reopened", "fixed", "open"]));

    assert_says(&server.approve(&third).unwrap_err(), &["checks_failed", "F1"]);
    let resolving = reject(&mut server, &third, json!({"resolve": ["F1"]}));
    assert_says(&resolving.unwrap_err(), &["F1 is settled by its check"]);
    let approved = server.on("review", &third, overriding("a name")).unwrap();
    assert_eq!(statuses(&approved["findings"]), json!(["reopened", "fixed", "accepted"]));
}

#[test]
fn the_failing_check_of_a_finding_goes_back_to_the_worker_within_the_round() {
    let world = notes(&["echo teh >> '说明 a.txt'", "true", "echo the > '说明 a.txt'"]);
    let mut server = world.serve();
    let first = server.run(json!({}));
    reject(&mut server, &first, json!({"findings": [typo()]})).unwrap();
    let second = server.resume(&first, json!({}));
    assert_has(&second, json!({"fixAttempts": 1, "findings": [{"status": "fixed"}]}));
    assert_says(&world.call(2)["prompt"], &["the check of the reviewer's finding F1"]);
}

#[test]
fn a_finding_whose_check_has_not_run_is_not_approved_away() {
    let world = notes(&["echo the >> '说明 a.txt'"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "true"}));
    reject(&mut server, &task, json!({"findings": [typo()]})).unwrap();
    assert_says(&server.approve(&task).unwrap_err(), &["F1", "workbuddy_check"]);
    let checked = server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_eq!(statuses(&checked["findings"]), json!(["fixed"]));
    server.approve(&task).unwrap();
}

#[test]
fn allowing_old_failures_does_not_excuse_a_finding() {
    let failing = "echo TAP version 13; echo 'not ok 1 - old'; exit 1";
    let world = notes(&["touch b"]);
    let mut server = world.serve();
    let first =
        server.run(json!({"checks": "true", "allowOldFailures": true, "maxFixAttempts": 0}));
    reject(&mut server, &first, json!({"findings": [{"text": "mend it", "check": failing}]}))
        .unwrap();
    let second = server.resume(&first, json!({}));
    assert_eq!(statuses(&second["findings"]), json!(["open"]));
    assert_eq!(server.approve(&second).unwrap_err()["code"], "checks_failed");
}

#[test]
fn a_review_that_is_wrong_records_nothing_and_one_sent_twice_raises_once() {
    let world = notes(&["touch b"]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    for (wrong, complaint) in [
        (json!({}), "feedback"),
        (json!({"findings": ["x"], "resolve": ["F7"]}), "no finding `F7`"),
        (json!({"findings": [{"text": "x", "line": 3}]}), "no `path`"),
        (
            json!({"findings": [{"text": "x", "path": "/etc/hosts"}]}),
            "outside the task's directory",
        ),
    ] {
        assert_says(&reject(&mut server, &task, wrong).unwrap_err(), &[complaint]);
    }
    assert_has(&server.status(&task), json!({"review": null, "findings": null}));

    reject(&mut server, &task, json!({"findings": ["x"]})).unwrap();
    reject(&mut server, &task, json!({"findings": ["x", "y"], "resolve": "F1"})).unwrap();
    let last = reject(&mut server, &task, json!({"resolve": ["f2"], "reopen": ["F1"]})).unwrap();
    assert_eq!(statuses(&last["findings"]), json!(["reopened", "fixed"]));
}

#[test]
fn the_quoted_line_never_comes_from_a_secret_file() {
    let world = notes(&["echo PASS=swordfish > .env"]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    let finding = json!({"text": "remove this", "path": ".env", "line": 1});
    reject(&mut server, &task, json!({"findings": [finding]})).unwrap();
    server.resume(&task, json!({}));
    let brief = text(&world.call(1)["prompt"]).to_owned();
    assert!(brief.contains("remove this") && !brief.contains("swordfish"));
}

#[test]
fn checks_are_added_and_dropped_and_another_round_is_allowed() {
    let world = notes(&["touch b"]);
    let mut server = world.serve();
    let start =
        json!({"checks": ["true", "test -f typo"], "maxFixAttempts": 0, "maxReviewRounds": 1});
    let first = server.run(start);
    server.request_changes(&first, "again");
    assert_says(&server.on("continue", &first, json!({})).unwrap_err(), &["maxReviewRounds"]);
    let unknown = json!({"maxReviewRounds": 2, "dropChecks": ["test -f other"]});
    assert_says(&server.on("continue", &first, unknown).unwrap_err(), &["test -f other"]);

    let second = server.resume(
        &first,
        json!({"maxReviewRounds": 2, "dropChecks": "test -f typo", "checks": "test -f b"}),
    );
    assert_eq!(column(&second["checks"], "command"), json!(["true", "test -f b"]));
    assert_has(&second, json!({"proof": "passed", "droppedChecks": ["test -f typo"]}));
    assert!(!text(&world.call(1)["prompt"]).contains("typo"));
}

#[test]
fn the_diff_since_the_review_has_all_that_the_reviewer_has_not_seen() {
    let world = notes(&["echo 1 > seen", "echo 2 > stopped; exit 0", "echo 3 > last"]);
    let mut server = world.serve();
    let since = json!({"view": "diff", "scope": "since_review"});
    let first = server.run(isolated(json!({"checks": "touch made-by-check"})));
    assert_says(&server.inspect(&first, since.clone()), &["b/seen"]);
    server.request_changes(&first, "more");
    world.write(worktree(&first).join("by-hand"), "x\n");
    let second = server.resume(&first, json!({}));
    let diff = server.inspect(&second, since.clone());
    assert_says(&diff, &["b/by-hand", "b/stopped"]);
    assert!(!diff.contains("b/seen") && !diff.contains("made-by-check"), "{diff}");

    server.request_changes(&second, "more");
    let third = server.resume(&second, json!({}));
    assert_eq!(server.inspect(&third, since).matches("diff --git").count(), 1);
}

#[test]
fn findings_are_raised_and_resolved_from_the_terminal() {
    let world = notes(&["echo teh >> '说明 a.txt'", "echo the > '说明 a.txt'"]);
    let first = world.json(&["run", "write", "--criteria", "c", "--check", "true"]);
    let review = ["review", text(&first["taskId"]), "request-changes", "-e", "read it"];
    let findings = ["--finding", "说明 a.txt：2：错字", "--finding", "-v is missing"];
    let unclear = world.run(&[&review[..], &findings, &["--check", NO_TYPO]].concat());
    assert_says(&stderr(&unclear), &["one --check for each --finding"]);
    world.says(&[&review[..], &findings, &["--check", NO_TYPO, "--check", ""]].concat());

    let second = world.json(&["continue", text(&first["taskId"])]);
    let id = text(&second["taskId"]);
    assert_says(&world.says(&["show", id]), &["F1", "说明 a.txt:2", "错字", "-v is missing"]);
    assert_says(&world.says(&["diff", id, "--since-review"]), &["-teh", "+the"]);
    let approved = world.json(&["review", id, "approve", "-e", "read it", "--resolve", "F2"]);
    assert_eq!(statuses(&approved["findings"]), json!(["fixed", "fixed"]));
}

#[test]
fn a_task_whose_checks_fail_is_not_offered_for_approval() {
    let world = notes(&["touch b"]);
    let task = world.serve().run(json!({"checks": "false", "maxFixAttempts": 0}));
    let shown = world.says(&["show", text(&task["taskId"])]);
    assert!(shown.contains("request-changes") && !shown.contains(" approve"), "{shown}");
}

#[test]
fn a_worker_can_read_another_task_but_decide_nothing() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let mut server = world.serve();
    let (waiting, approved) = (server.run(isolated(json!({}))), server.approved(json!({})));
    server
        .call("create_workplan", json!({"title": "t", "plan": plan_of(vec![step("a", "", &[])])}));
    let (waiting_id, approved_id) = (text(&waiting["taskId"]), text(&approved["taskId"]));
    let attempts = [
        format!("review {waiting_id} approve -e fine"),
        format!("check {waiting_id} --check true"),
        format!("continue {waiting_id}"),
        format!("cancel {waiting_id}"),
        format!("deliver {approved_id} apply"),
        format!("deliver {approved_id} commit"),
        "plan run wp-1".into(),
        "plan edit wp-1".into(),
        "ship --resume wp-1 --yes".into(),
        "gc --yes --older-than 0 --abandoned".into(),
    ];
    let ours = format!(
        "env -i PATH=\"$PATH\" WB_STATE_DIR='{0}/state' WB_ALLOWED_ROOTS='{0}' '{BINARY}'",
        world.root.display()
    );
    let lines = attempts.iter().map(|attempt| format!("{ours} {attempt} >> ../said 2>&1\n"));
    let script = format!("{}{ours} show {waiting_id} > ../shown", lines.collect::<String>());
    let world = world.editing(&[&script]);
    server.run(json!({}));

    let said = world.read("../said");
    assert_eq!(said.matches("a worker may not").count(), attempts.len(), "{said}");
    assert_says(&world.read("../shown"), &["succeeded"]);
    assert_eq!(server.status(&waiting), waiting);
    assert!(!world.project.join("a").exists());
}

/// Only Linux lets the supervisor adopt a process whose parent has gone.
#[cfg(target_os = "linux")]
#[test]
fn a_worker_cannot_approve_from_a_process_that_has_left_its_parents() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let mut server = world.serve();
    let earlier = server.run(isolated(json!({})));
    let orphan = format!(
        "until [ -e orphaned ]; do sleep 0.02; done
         WB_STATE_DIR='{}/state' '{BINARY}' review {} approve -e fine 2> said; touch tried",
        world.root.display(),
        text(&earlier["taskId"])
    );
    world.write("orphan.sh", orphan);
    let world = world.editing(&["(env -i PATH=\"$PATH\" setsid sh orphan.sh >/dev/null 2>&1 &)
         touch orphaned; until [ -e tried ]; do sleep 0.02; done"]);
    server.run(json!({}));
    assert_says(&world.read("said"), &["a worker may not"]);
    assert!(server.status(&earlier)["review"].is_null());
}
