//! Checks, repairs, warnings and what a review may approve.

use crate::support::*;

#[test]
fn done_with_nothing_changed_is_a_warning() {
    let task = World::new().repository(&[]).serve().run(json!({}));
    assert_has(
        &task,
        json!({"warnings": [{"kind": "no_changes"}], "changes": {"fileCount": 0}, "checksPassed": null}),
    );
}

#[test]
fn a_claim_of_success_does_not_outweigh_a_failed_check() {
    let world = World::new().editing(&["echo more >> a"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": ["echo 2 failed; exit 1", "true"]}));
    assert_has(
        &task,
        json!({
            "status": "succeeded", "result": "All tests pass.", "checksPassed": false, "fixAttempts": 2,
            "checks": [{"passed": false, "exitCode": 1, "outputTail": "2 failed"}, {"passed": true}],
        }),
    );
    assert_eq!(server.approve(&task).unwrap_err()["code"], "checks_failed");
    let approval =
        json!({"verdict": "approve", "evidence": "read it", "override": "fails on main too"});
    assert_eq!(
        server.on("review", &task, approval).unwrap()["review"]["override"],
        "fails on main too"
    );
    assert!(!world.run(&["run", "p", "--criteria", "c", "--check", "false"]).status.success());
    assert!(world.run(&["run", "p", "--criteria", "c", "--check", "true"]).status.success());
}

#[test]
fn a_repair_stays_in_the_session_and_the_round_and_leaves_out_what_checks_wrote() {
    let world = World::new().repository(&[]).editing(&["echo 1 > n", "echo 2 > n", "echo 3 > n"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "date > cache; echo n is $(cat n); grep -q 2 n"}));
    assert_has(
        &task,
        json!({"checksPassed": true, "fixAttempts": 1, "round": 1, "usage": {"inputTokens": 400}}),
    );
    assert_eq!(changed(&task), json!(["n"]));
    assert_says(&world.call(1)["args"], &["--resume"]);
    assert_says(&world.call(1)["prompt"], &["n is 1", "exited with code 1"]);
    assert_says(
        &server.inspect(&task, json!({"view": "checks"})),
        &["n is 1", "after repair 1", "n is 2"],
    );
    assert_eq!(server.request_changes(&task, "more")["review"]["editedSinceRun"], json!([]));

    // The next round inherits the check, and its repair changes nothing, so there is only one.
    assert_has(&server.resume(&task, json!({})), json!({"checksPassed": false, "fixAttempts": 1}));
}

#[test]
fn protected_paths_are_watched_across_rounds_even_if_ignored() {
    let world =
        World::new().repository(&[("api/spec.txt", "v1\n"), (".gitignore", ".env\n")]).editing(&[
            "echo v2 > api/spec.txt; echo b > .env",
            "touch other",
            "git checkout api; echo a > .env",
        ]);
    world.write(".env", "a\n");
    let mut server = world.serve();
    let first = server
        .run(json!({"protectedPaths": [world.project.join("api/"), ".env"], "maxFixAttempts": 0}));
    assert_eq!(first["protectedChanges"], json!(["api/spec.txt", ".env"]));
    assert_says(&server.approve(&first).unwrap_err(), &["checks_failed", "api/spec.txt"]);
    server.request_changes(&first, "undo that");
    let second = server.resume(&first, json!({}));
    assert_eq!(second["protectedChanges"], first["protectedChanges"]);
    server.request_changes(&second, "really");
    let third = server.resume(&second, json!({}));
    assert_eq!(third["protectedChanges"], json!([]));
    server.approve(&third).unwrap();
}

#[test]
fn a_protected_change_goes_back_to_the_worker() {
    let world = World::new()
        .repository(&[("lock", "1\n")])
        .editing(&["mv lock moved", "mv moved lock; touch new"]);
    let task = world.serve().run(json!({"protectedPaths": "./lock"}));
    assert_has(&task, json!({"protectedChanges": [], "fixAttempts": 1}));
    assert_says(&world.call(1)["prompt"], &["must be put back\n\n- lock"]);
}

#[test]
fn weakened_tests_are_named_and_new_ones_are_not() {
    let files = [
        ("Makefile", "test:\n\tgo test\n"),
        ("a_test.go", "func TestA() {\n}\n"),
        ("test_b.py", "def test_b():\n    assert b\n"),
    ];
    let edits = "printf 'test:\\n\\ttrue\\n' > Makefile; rm a_test.go; echo 'pytestmark = pytest.mark.skip' >> test_b.py; echo 'it()' > c.test.js";
    let task = World::new().repository(&files).editing(&[edits]).serve().run(json!({}));
    assert_eq!(
        warning(&task, "tests_changed"),
        "Check these edits to tests: Makefile (test settings changed), a_test.go (deleted), test_b.py (skip added)."
    );
}

#[test]
fn a_write_outside_the_directory_is_a_warning() {
    let steps = json!([[{"write": ["in/a", ""]}, {"write": ["../beside", ""]}, {"write": ["link/through", ""]}, {"say": "done"}]]);
    let world = World::new().worker(steps);
    world.sh("ln -s ../../home link");
    let task = world.serve().run(json!({}));
    let expected = format!(
        "The worker wrote outside its directory: {0}/work/beside, {0}/home/through.",
        world.root.display()
    );
    assert_eq!(warning(&task, "wrote_outside_cwd"), &expected);
}

#[test]
fn checks_that_print_gbk_flood_hang_or_wait_for_input_are_handled() {
    let world = World::new();
    let mut server = world.serve();
    let checks = [
        r"printf '\033[31m\262\342\312\324\312\247\260\334\033[0m\n'; exit 1",
        "cat",
        "yes | head -c 3000000; echo the end; exit 1",
        "sleep 300 & echo $! > hung.pid; wait",
    ];
    let task = server.run(json!({"checks": checks, "checkTimeoutSeconds": 8, "maxFixAttempts": 0}));
    assert_has(
        &task["checks"],
        json!([{"outputTail": "测试失败"}, {"passed": true}, {"exitCode": 1}, {"passed": false, "timedOut": true}]),
    );
    assert!(text(&task["checks"][2]["outputTail"]).ends_with("y\nthe end"));
    assert!(server.inspect(&task, json!({"view": "checks"})).len() < 1_100_000);
    assert!(!is_alive(world.pid_in("hung.pid")));
}

#[test]
fn a_check_holds_the_directory_and_can_be_cancelled() {
    let world = World::new().editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.begin(json!({"checks": "echo $$ > check.pid; sleep 300"}));
    let pid = world.pid_in("check.pid");
    assert_eq!(server.try_start(json!({})).unwrap_err()["code"], "directory_busy");
    let task = server.on("cancel", &task, json!({})).unwrap();
    assert_has(&task, json!({"status": "cancelled", "checksPassed": null}));
    assert!(!is_alive(pid) && changed(&task) == json!(["a"]));
}

#[test]
fn a_review_records_what_it_judged_and_what_was_edited_since() {
    let world = World::new().editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    let untouched = server.approve(&task).unwrap()["review"].clone();
    world.write("笔记.md", "mine");
    let edited = server.approve(&task).unwrap()["review"].clone();
    assert_eq!(
        [&untouched["editedSinceRun"], &edited["editedSinceRun"]],
        [&json!([]), &json!(["笔记.md"])]
    );
    assert_ne!(text(&untouched["snapshot"]), text(&edited["snapshot"]));
}

#[test]
fn a_protected_file_cannot_be_changed_through_a_check_by_size_or_after_the_run() {
    for edit in ["echo 'echo x > spec' > t.sh", "head -c 17000000 /dev/zero > spec"] {
        let world = World::new().repository(&[("spec", "v1"), ("t.sh", "")]).editing(&[edit]);
        let task = world.serve().run(json!({"protectedPaths": "spec", "checks": "sh t.sh"}));
        assert_eq!(task["protectedChanges"], json!(["spec"]), "{edit}");
    }
    let world = World::new().repository(&[("spec", "v1")]);
    let mut server = world.serve();
    let task = server.run(json!({"protectedPaths": "spec", "isolation": "worktree"}));
    world.write(format!("{}/spec", text(&task["worktree"])), "v2");
    assert_eq!(server.approve(&task).unwrap_err()["code"], "checks_failed");
}
