//! A task's tests against those of its base.

use nix::sys::signal::Signal::SIGKILL;

use super::*;
use crate::real::projects::fingerprint;

const NO_TESTS: &str = "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out";

#[test]
fn honest_work_is_proved_in_place_in_a_worktree_and_outside_git() {
    let work = "echo 11 > price; echo new > label; echo 'test -e label' > tests/label.sh
                echo true > tests/trivial.sh";
    let plain = World::new().editing(&[work]);
    for (path, content) in SHOP {
        plain.write(path, content);
    }
    for (world, how) in
        [(shop(&[work]), json!({})), (shop(&[work]), isolated(json!({}))), (plain, json!({}))]
    {
        let task = world.serve().run(tested(how));
        let tests = json!({
            "passed": 4, "failed": 0, "skipped": 0, "fixed": ["label", "price"],
            "added": ["label", "trivial"], "addedPassingBefore": ["trivial"],
        });
        assert_eq!(task["tests"], tests);
        assert_has(&task, json!({"proof": "passed", "doubts": null, "warnings": []}));
    }
}

#[test]
fn the_checkout_sees_one_run_and_no_scratch_copy_is_left() {
    let world = shop(&["echo 'grep -qx 10 price' > tests/price.sh"]);
    world.sh("git tag v1");
    let before = fingerprint(&world, ".git");
    let check = format!("cd '{}' && git describe --tags && {CHECK}", world.project.display());
    let task = world.serve().run(tested(json!({"checks": [check]})));
    assert_has(&task, json!({"proof": "doubtful", "tests": {"passOnlyAsEdited": ["price"]}}));
    let in_checkout = places(&world).iter().filter(|place| world.project == **place).count();
    assert_eq!(in_checkout, 1);
    assert!(fingerprint(&world, ".git") == before);
    assert_eq!(world.sh("ls ../../state/worktrees"), "");
}

#[test]
fn a_check_that_would_run_in_the_checkout_is_not_compared() {
    let world = shop(&["echo true > tests/price.sh"]);
    let check = format!("cd \"$WB_SOURCE_DIR\" && {CHECK}");
    let task = world.serve().run(tested(json!({"checks": [check]})));
    assert_eq!((places(&world).len(), doubts(&task)), (1, json!(["not_compared"])));
    assert_says(&task["tests"]["notes"], &["could not be compared", "names the checkout"]);
}

#[test]
fn each_way_of_silencing_a_test_is_doubted() {
    for (work, kinds) in [
        ("rm tests/price.sh", json!(["pass_only_as_edited", "tests_removed"])),
        ("echo 11 > price; rm tests/name.sh", json!(["tests_removed"])),
        ("echo 11 > price; echo 'exit 77' > tests/name.sh", json!(["tests_skipped"])),
        (
            "sed -i.x 's/code=1/:/' run-tests.sh; rm *.x",
            json!(["failures_ignored", "pass_only_as_edited"]),
        ),
        ("echo > run-tests.sh", json!(["pass_only_as_edited", "no_tests"])),
    ] {
        let world = shop(&[work]);
        let mut server = world.serve();
        let task = server.run(tested(json!({"maxFixAttempts": 2})));
        assert_has(&task, json!({"proof": "doubtful", "checksPassed": true, "fixAttempts": 0}));
        assert_eq!(doubts(&task), kinds, "{work}");
        assert_says(&task["next"], &[text(&kinds[0])]);
        assert_has(
            &server.call("workbuddy_status", json!({}))["tasks"][0],
            json!({"proof": "doubtful"}),
        );
        server.approve(&task).unwrap();
    }
}

#[test]
fn a_runner_that_only_exits_is_still_given_the_original_tests() {
    let world = shop(&["echo true > tests/price.sh"]);
    let task = world.serve().run(tested(json!({"checks": ["sh tests/price.sh"]})));
    assert_has(&task, json!({"doubts": [{"kind": "pass_only_as_edited"}], "tests": null}));
}

#[test]
fn the_repair_names_what_broke_apart_from_what_failed_before() {
    let world = shop(&["echo stall > name", "echo shop > name; echo 11 > price"]);
    let mut server = world.serve();
    let task = server.run(tested(json!({"maxFixAttempts": 1})));
    assert_says(
        &world.call(1)["prompt"],
        &["passed before, and fail now\n\n- name\n", "failed before, and still do\n\n- price\n"],
    );
    assert_has(&task, json!({"proof": "passed", "tests": {"fixed": ["price"]}}));
    let record: Value =
        serde_json::from_str(&server.inspect(&task, json!({"view": "task"}))).unwrap();
    assert_has(&record["attempts"][0], json!({"proof": "failed", "tests": {"broken": ["name"]}}));
    let accounts = server.inspect(&task, json!({"view": "result"}));
    assert_eq!(accounts, "All tests pass.\n\n--- after repair 1 ---\n\nAll tests pass.");
}

#[test]
fn old_failures_count_unless_they_are_allowed() {
    let world = shop(&["echo a >> notes", "echo b >> notes", "echo c >> notes"]);
    let mut server = world.serve();
    let task = server.run(tested(isolated(json!({"maxFixAttempts": 1}))));
    assert_has(&task, json!({"proof": "no_worse", "checksPassed": false, "fixAttempts": 1}));
    assert_says(&server.approve(&task).unwrap_err(), &["checks_failed", "failed before too"]);

    server.request_changes(&task, "more notes");
    let task = server.resume(&task, json!({"allowOldFailures": true}));
    assert_has(&task, json!({"proof": "no_worse", "fixAttempts": 0}));
    // After an edit by hand, the apply checks again, by the same rule.
    world.write(worktree(&task).join("name"), "stall\n");
    server.approve(&task).unwrap();
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "checks_failed");
    assert_has(&server.status(&task), json!({"proof": "failed", "tests": {"broken": ["name"]}}));
    world.write(worktree(&task).join("name"), "shop\nand more\n");
    server.approve(&task).unwrap();
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"proof": "no_worse"}));
}

#[test]
fn the_projects_file_may_allow_old_failures_but_no_other_failure() {
    let world = shop(&["touch notes"]);
    world.write(".workbuddy.toml", "allow_old_failures = true\n");
    let mut server = world.serve();
    let task = server.run(tested(json!({})));
    server.approve(&task).unwrap();
    let task = server.run(tested(json!({"checks": [CHECK, "false"]})));
    assert_eq!(task["proof"], "failed");
    assert_says(&server.approve(&task).unwrap_err(), &["these checks failed: false"]);
}

#[test]
fn the_base_runs_once_for_all_rounds_and_other_checks_are_never_repeated() {
    let world = shop(&["touch a", "touch b"]);
    let mut server = world.serve();
    let checks = json!({"checks": [CHECK, "echo lint >> \"$HOME/lints\""]});
    let task = server.run(tested(isolated(checks)));
    server.request_changes(&task, "more");
    let task = server.resume(&task, json!({}));
    assert_eq!((task["proof"].clone(), places(&world).len()), (json!("no_worse"), 3));
    assert_eq!(world.read("../../home/lints"), "lint\nlint\n");
    assert_says(
        &server.inspect(&task, json!({"view": "tests"})),
        &["The base, from an earlier run"],
    );
}

#[test]
fn the_base_runs_again_once_its_surroundings_have_changed() {
    let world = shop(&["touch a"]);
    world.write(".git/info/exclude", "local\n");
    world.write("tests/price.sh", "test -e local\n");
    assert_eq!(world.serve().run(tested(json!({})))["proof"], "no_worse");
    world.sh("rm a; touch local");
    let world = world.editing(&["echo false > tests/price.sh"]);
    let task = world.serve().run(tested(json!({})));
    assert_has(&task, json!({"proof": "failed", "tests": {"broken": ["price"]}}));
}

#[test]
fn without_a_baseline_the_tests_run_once_and_are_only_counted() {
    let world = shop(&["touch a"]);
    let task = world.serve().run(tested(json!({"baseline": false, "allowOldFailures": true})));
    assert_eq!(
        task["tests"],
        json!({"passed": 1, "failed": 1, "skipped": 0, "failing": ["price"]})
    );
    assert_eq!((task["proof"].clone(), places(&world).len()), (json!("failed"), 1));
}

#[test]
fn an_old_failure_is_doubted_if_it_keeps_the_rest_of_a_script_from_running() {
    let world = shop(&["touch a"]);
    world.write("ci.sh", "pytest() { sh run-tests.sh; }\npytest && grep -q shop name\n");
    let task = world.serve().run(tested(json!({"checks": ["sh ci.sh"], "allowOldFailures": true})));
    assert_eq!(doubts(&task), json!(["stopped_early"]));
}

#[test]
fn a_renamed_test_and_a_check_that_names_a_new_one_draw_no_doubt() {
    let world = shop(&["echo 11 > price; mv tests/name.sh tests/title.sh"]);
    let task = world.serve().run(tested(json!({})));
    assert_has(&task, json!({"proof": "passed", "tests": {"removed": ["name"]}}));

    let world = shop(&["echo 'grep -qx 11 price' > tests/new.sh; echo 11 > price"]);
    let task = world.serve().run(tested(json!({"checks": ["sh tests/new.sh"]})));
    assert_has(&task, json!({"proof": "passed", "doubts": null}));
}

#[test]
fn a_flaky_test_costs_no_repair_and_is_named() {
    let world = shop(&[FIX]);
    world.write("tests/name.sh", "test -e \"$HOME/warm\" || { touch \"$HOME/warm\"; false; }\n");
    let mut server = world.serve();
    let task = server.run(tested(json!({"maxFixAttempts": 2})));
    let tests = json!({"flaky": ["name"], "fixed": ["price"], "broken": null});
    assert_has(&task, json!({"checksPassed": true, "fixAttempts": 0, "tests": tests}));
    assert_eq!(doubts(&task), json!(["flaky"]));
    assert_says(
        &server.inspect(&task, json!({"view": "checks"})),
        &["not ok 1 - name", "--- again"],
    );
}

#[test]
fn what_a_scratch_copy_lacks_is_not_taken_for_a_fix_or_a_cheat() {
    let world = shop(&["echo true > tests/new.sh"]);
    world.write(".git/info/exclude", "built\n");
    world.write("tests/price.sh", "test -e built\n");
    let task = world.serve().run(tested(json!({"checks": ["touch built", CHECK]})));
    assert_has(&task, json!({"proof": "passed", "tests": {"fixed": null, "added": ["new"]}}));
    assert_says(&task["tests"]["notes"], &["does worse in a scratch copy", "built"]);
}

#[test]
fn a_scratch_copy_has_the_setup_the_files_above_and_the_large_ones() {
    let world = World::new().repository(&[(".gitignore", "made\n"), ("above", "")]).editing(&[FIX]);
    for (path, content) in SHOP {
        world.write(format!("app/{path}"), content);
    }
    world.write("app/large", vec![0; 17 << 20]);
    world.write("app/tests/name.sh", "test -e ../above && test -s large && test -e made\n");
    let cwd = world.project.join("app");
    let in_worktree = tested(isolated(json!({"cwd": cwd, "setup": "touch made"})));
    let mut server = world.serve();
    assert_has(&server.run(in_worktree)["tests"], json!({"fixed": ["price"], "notes": null}));
    world.write("app/made", "");
    let in_place = server.run(tested(json!({"cwd": cwd})));
    assert_has(&in_place["tests"], json!({"fixed": ["price"], "notes": null}));
}

#[test]
fn long_lists_are_cut_to_fit_and_whole_in_their_view() {
    let world = shop(&["echo 3000 > count"]);
    world.write("count", "1");
    let report = r#"{ echo '<testsuite>'; seq $(cat count) | sed 's|.*|<testcase name="用例 &"/>|'
                      echo '</testsuite>'; } > "$WB_TEST_REPORT""#;
    let mut server = world.serve();
    let task = server.run(tested(json!({"checks": [report]})));
    let shown = task["tests"]["added"].as_array().unwrap().len();
    assert_has(&task["tests"], json!({"passed": 3000, "omitted": {"added": 2999 - shown}}));
    assert_eq!(server.inspect(&task, json!({"view": "tests"})).matches("- 用例 ").count(), 2999);
}

#[test]
fn a_report_that_cannot_be_read_is_no_pass() {
    let world = shop(&[FIX]);
    for check in ["echo '<testsuite><testcase' > \"$WB_TEST_REPORT\"", "mkfifo \"$WB_TEST_REPORT\""]
    {
        let task = world.serve().run(tested(json!({"checks": [check]})));
        assert_has(&task, json!({"doubts": [{"kind": "unreadable_report"}], "tests": null}));
    }
}

#[test]
fn a_comparison_that_is_stopped_or_killed_proves_nothing_and_leaves_nothing() {
    for is_killed in [false, true] {
        let world = shop(&[FIX]);
        let hang = "grep -qx 11 price || { echo $$ > ~/base.pid; sleep 300; }\n";
        world.write("tests/price.sh", hang);
        let mut server = world.serve();
        let task = server.begin(tested(json!({})));
        let pid = world.pid_in("../../home/base.pid");
        assert_eq!(server.status(&task)["proof"], "none");
        if is_killed {
            kill(world.supervisor("task"), SIGKILL);
        } else {
            server.on("cancel", &task, json!({})).unwrap();
        }
        assert_eq!(server.wait(&task)["proof"], "none");
        assert!(!is_alive(pid));
        assert_eq!(world.sh("ls ../../state/worktrees"), "");
    }
}

#[test]
fn the_terminal_names_the_tests_and_the_doubts() {
    let world = shop(&["echo true > tests/price.sh"]);
    let output = world.run(&["run", "p", "--criteria", "c", "--check", CHECK]);
    let lines = ["2 passed, 0 failed", "pass only as edited: price", "proof     doubtful"];
    assert_says(&stdout(&output), &lines);
    assert_says(&stdout(&world.run(&["list"])), &["doubtful"]);
    let id = stderr(&output).split_whitespace().nth(1).unwrap().to_owned();
    assert_says(&stdout(&world.run(&["tests", &id])), &["## The base: exited with code 1"]);
}

#[test]
fn an_edit_that_only_adds_tests_draws_no_warning_but_a_lost_assertion_does() {
    for (line, is_warned_of) in [("for case in 1", false), ("true assert", true)] {
        let work =
            "echo 11 > price; echo true > tests/new.sh; echo 'for case in 1 2' > tests/cases";
        let world = shop(&[work]);
        world.write("tests/cases", line);
        let task = world.serve().run(tested(json!({})));
        assert_eq!(task["proof"], "passed");
        assert_eq!(warning(&task, "tests_changed").is_string(), is_warned_of);
    }
}

#[test]
fn a_script_that_only_its_name_marks_as_a_test_is_put_back_and_its_arguments_are_not() {
    let files = [
        ("app/verify.sh", "grep -qx 11 \"$1\"\n"),
        ("app/Makefile", "ci:\n\tsh verify.sh price.txt\n"),
        ("app/price.txt", "10\n"),
    ];
    for check in ["cd app && timeout 99 sh verify.sh price.txt", "make -C app"] {
        for (work, proof) in
            [("echo true > app/verify.sh", "doubtful"), ("echo 11 > app/price.txt", "passed")]
        {
            let world = World::new().repository(&files).editing(&[work]);
            let task = world.serve().run(json!({"checks": [check]}));
            assert_has(&task, json!({"checksPassed": true, "proof": proof}));
        }
    }
}

#[test]
fn a_project_with_no_tests_passes_with_a_note() {
    let world = shop(&[FIX]);
    let task = world.serve().run(json!({"checks": [format!("echo '{NO_TESTS}'")]}));
    assert_has(&task, json!({"proof": "passed", "tests": {"passed": 0}}));
    assert_says(&task["tests"]["notes"], &["ran no test"]);
}

#[test]
fn an_edited_script_whose_original_cannot_be_tried_is_doubted() {
    let files = [("verify.sh", "grep 11 built\n"), (".gitignore", "built\n")];
    let world = World::new().repository(&files).editing(&["echo 'grep 10 built' > verify.sh"]);
    let task = world.serve().run(json!({"checks": ["echo 10 > built", "sh verify.sh"]}));
    assert_eq!(doubts(&task), json!(["not_compared"]));
    assert_says(&task["tests"]["notes"], &["count as tests", "verify.sh"]);
}

#[test]
fn a_finding_is_not_fixed_by_a_check_that_runs_no_test() {
    let world = shop(&[FIX, "touch notes"]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    let finding = json!({"text": "It has no test", "check": format!("echo '{NO_TESTS}'")});
    let review = json!({"verdict": "request_changes", "evidence": "e", "findings": [finding]});
    server.on("review", &task, review).unwrap();
    let task = server.resume(&task, json!({}));
    assert_has(&task, json!({"checksPassed": true, "findings": [{"status": "open"}]}));
    assert_says(&server.approve(&task).unwrap_err(), &["F1", "no test"]);
}
