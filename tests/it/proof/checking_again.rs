//! The checks, run again on request.

use nix::sys::signal::Signal::SIGKILL;

use super::*;

fn check(server: &mut Server, task: &Value, extra: Value) -> Result<Value, Value> {
    server.on("check", task, merged(json!({"waitSeconds": 110}), extra))
}

#[test]
fn it_sees_edits_by_hand_and_spends_neither_a_worker_nor_a_round() {
    let world = shop(&["touch notes"]);
    let mut server = world.serve();
    let task = server.run(tested(isolated(json!({}))));
    server.approve(&task).unwrap_err();
    world.write(worktree(&task).join("price"), "11\n");

    let again = check(&mut server, &task, json!({})).unwrap();
    let same = json!({"taskId": task["taskId"], "round": 1, "status": "succeeded"});
    assert_has(&again, merged(same, json!({"proof": "passed", "tests": {"fixed": ["price"]}})));
    assert_says(&again["next"], &["scope `delivery`"]);
    assert_says(
        &server.inspect(&task, json!({"view": "checks"})),
        &["not ok", "again, on request"],
    );
    server.approve(&task).unwrap();
    let runs = places(&world).len();
    server.deliver(&task, "apply").unwrap();
    assert_eq!(
        (world.read("price"), places(&world).len(), world.calls().len()),
        ("11\n".into(), runs, 1)
    );
    assert_eq!(check(&mut server, &task, json!({})).unwrap_err()["code"], "invalid_state");
}

#[test]
fn given_checks_join_the_chain_and_a_failure_stops_an_earlier_approval() {
    let world = shop(&[FIX, "touch label"]);
    let mut server = world.serve();
    let task = server.approved(tested(json!({})));
    let again = check(&mut server, &task, json!({"checks": ["test -e label", CHECK]})).unwrap();
    assert_has(&again, json!({"proof": "failed", "checks": [{"passed": true}, {"passed": false}]}));
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "checks_failed");

    server.request_changes(&task, "add the label");
    let next = server.resume(&task, json!({}));
    assert_has(&next, json!({"proof": "passed", "checks": [{}, {"command": "test -e label"}]}));
}

#[test]
fn an_approval_of_other_files_is_not_applied_on_the_strength_of_a_check() {
    let world = shop(&[FIX]);
    let mut server = world.serve();
    let task = server.approved(tested(json!({})));
    world.write(worktree(&task).join("label"), "");
    check(&mut server, &task, json!({"checks": ["test -e label"]})).unwrap();
    assert_says(&server.deliver(&task, "apply").unwrap_err(), &["no longer as approved"]);
}

#[test]
fn nor_does_an_override_let_old_files_be_delivered_under_the_proof_of_new_ones() {
    for (place, action) in [(isolated(json!({})), "apply"), (json!({}), "commit")] {
        let world = shop(&["echo 12 >price"]);
        let mut server = world.serve();
        let task = server.run(tested(place));
        let anyway = json!({"verdict": "approve", "evidence": "e", "override": "later"});
        server.on("review", &task, anyway).unwrap();
        let dir = task["worktree"].as_str().map_or(world.project.clone(), Into::into);
        world.write(dir.join("price"), "11\n");
        assert_says(&check(&mut server, &task, json!({})).unwrap()["next"], &["since_review"]);

        // A later check that comes to nothing makes no difference.
        check(&mut server, &task, json!({"checks": "sleep 300", "waitSeconds": 0})).unwrap();
        server.on("cancel", &task, json!({})).unwrap();
        assert_says(&server.deliver(&task, action).unwrap_err(), &["no longer as approved"]);
        assert_eq!(world.json(&["inbox"])["tasks"][0]["reason"], "needs_review");
        server.approve(&task).unwrap();
        assert_eq!(server.deliver(&task, action).unwrap()["proof"], "passed");
    }
}

#[test]
fn an_approval_outlasts_checks_that_only_leave_other_litter() {
    let world = shop(&[FIX]);
    let mut server = world.serve();
    let task = server.approved(json!({"checks": [CHECK, "echo run >>log"]}));
    for _ in 0..2 {
        assert_says(&check(&mut server, &task, json!({})).unwrap()["next"], &["apply"]);
    }
    server.deliver(&task, "commit").unwrap();
    server.deliver(&task, "apply").unwrap();
}

#[test]
fn in_place_a_check_does_not_vouch_for_files_that_were_put_back_after_it() {
    let world = shop(&["touch notes"]);
    let mut server = world.serve();
    let task = server.run(tested(json!({})));
    world.write("price", "11\n");
    check(&mut server, &task, json!({})).unwrap();
    world.write("price", "10\n");
    assert_has(&server.approve(&task).unwrap(), json!({"proof": "none", "checksPassed": null}));
}

#[test]
fn in_place_a_check_of_stashed_work_says_which_changes_it_did_not_see() {
    let world = shop(&["echo stall > name; touch notes"]);
    world.sh("echo 11 > price; git commit -qam price; echo mine >> name");
    let mut server = world.serve();
    let task = server.run(tested(json!({})));
    world.sh("git stash -q");
    let without = check(&mut server, &task, json!({})).unwrap();
    assert!(text(warning(&without, "checked_other_files")).ends_with("shows them: name."));

    world.sh("git stash pop -q");
    let with = check(&mut server, &task, json!({})).unwrap();
    assert_has(&with, json!({"proof": "failed", "warnings": []}));
}

#[test]
fn an_edit_by_hand_has_no_proof_until_it_is_checked_and_its_doubts_stop_the_first_apply() {
    let world = shop(&[FIX]);
    let mut server = world.serve();
    let task = server.run(tested(isolated(json!({}))));
    world.write(worktree(&task).join("tests/name.sh"), "exit 77\n");
    server.approve(&task).unwrap();
    assert_has(&server.status(&task), json!({"proof": "none", "tests": null}));

    assert_says(&server.deliver(&task, "apply").unwrap_err(), &["now raise doubts", "name"]);
    assert_eq!(world.read("price"), "10\n");
    assert_eq!(doubts(&server.status(&task)), json!(["tests_skipped"]));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("price"), "11\n");
}

#[test]
fn it_is_the_way_on_once_a_missing_program_is_installed() {
    let world = shop(&[FIX]);
    let path = format!("{}:{}", world.dir("bin").display(), std::env::var("PATH").unwrap());
    let world = world.with("PATH", path);
    let mut server = world.serve();
    let task = server.run(json!({"checks": ["shop-lint"]}));
    assert_says(&task["next"], &["workbuddy_check"]);
    world.executable("work/bin/shop-lint", "#!/bin/sh\n");
    assert_has(
        &check(&mut server, &task, json!({})).unwrap(),
        json!({"proof": "passed", "warnings": []}),
    );
}

#[test]
fn in_place_a_revert_still_spares_what_the_user_edited_before_the_check() {
    let world = shop(&["touch notes"]);
    let mut server = world.serve();
    let task = server.run(tested(json!({})));
    world.sh("echo 11 > price; echo mine > mine");
    assert_eq!(check(&mut server, &task, json!({})).unwrap()["proof"], "passed");
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.sh("git status --short"), " M price\n?? mine\n");
}

#[test]
fn while_it_runs_the_task_waits_and_a_stop_leaves_the_earlier_results_marked() {
    for is_killed in [false, true] {
        let world = shop(&[FIX]);
        let mut server = world.serve();
        let task = server.run(tested(json!({})));
        let slow = json!({"checks": ["echo $$ > ../check.pid; sleep 300"], "waitSeconds": 0});
        let running = check(&mut server, &task, slow.clone()).unwrap();
        assert_has(&running, json!({"checking": true, "proof": "none", "checksPassed": null}));
        let pid = world.pid_in("../check.pid");
        assert_eq!(check(&mut server, &task, slow).unwrap()["checking"], true);
        assert_says(&server.approve(&task).unwrap_err(), &["running again"]);
        assert_eq!(server.try_start(json!({})).unwrap_err()["code"], "directory_busy");
        if is_killed {
            kill(world.supervisor("delivery"), SIGKILL);
        } else {
            server.on("cancel", &task, json!({})).unwrap();
        }
        let task = server.wait(&task);
        assert_has(&task, json!({"checking": null, "proof": "passed", "checks": [{}]}));
        assert_says(&task["checkError"], &["were stopped"]);
        assert!(!is_alive(pid));
    }
}

#[test]
fn the_command_exits_by_the_result_and_needs_a_check() {
    let world = shop(&[FIX]);
    let task = world.serve().run(json!({}));
    let id = text(&task["taskId"]);
    assert_says(&stderr(&world.run(&["check", id])), &["has no checks", "--check"]);
    let output = world.run(&["check", id, "--check", CHECK]);
    assert!(output.status.success());
    assert_says(&stdout(&output), &["fixed: price"]);
    assert_eq!(world.run(&["check", id, "--check", "false"]).status.code(), Some(1));
}
