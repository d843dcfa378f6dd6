//! The everyday loop, and the features that have to work there as they do here.

use super::*;
use crate::proof::{CHECK, FIX, SHOP, doubts, tested};

#[test]
fn a_task_is_reworked_in_its_session_and_applied_and_nothing_of_it_runs_here() {
    let world = far_world(&[("a", "1\n")], &["echo 3 >> a; echo 好 > '新 文件'", "echo 4 >> a"]);
    world.write("a", "1\n2\n");
    let mut server = world.serve();
    let on_host = format!("test \"$HOME\" = '{}'", host(&world, "one").display());
    let first = server.run(far(json!({"setup": on_host, "checks": [on_host, "cat a"]})));
    assert_has(
        &first,
        json!({
            "status": "succeeded", "runner": {"name": "far", "place": "one"}, "proof": "passed",
            "checks": [{}, {"outputTail": "1\n2\n3"}], "toolTrace": [{"ok": true}], "warnings": [],
        }),
    );
    assert_eq!(changed(&first), json!(["a", "新 文件"]));
    assert_says(&server.inspect(&first, json!({"view": "checks"})), &["$ cat a\n1\n2\n3"]);
    assert_says(&server.inspect(&first, json!({"view": "log"})), &["All tests pass."]);
    assert_says(&world.says(&["show", text(&first["taskId"])]), &["far, on one"]);

    server.request_changes(&first, "add 4");
    let second = server.resume(&first, json!({}));
    assert_has(&second, json!({"sessionId": first["sessionId"], "warnings": []}));
    assert_says(&calls_on(&world, "one")[1]["args"], &["--resume"]);
    assert!(world.read("a") == "1\n2\n" && world.calls().is_empty());
    server.approve(&second).unwrap();
    server.deliver(&second, "apply").unwrap();
    assert_eq!(world.sh("cat a '新 文件'"), "1\n2\n3\n4\n好\n");
    until_empty(&world, "one");
}

#[test]
fn a_repair_and_the_comparison_with_the_base_run_there() {
    let world = far_world(&SHOP, &["echo 12 > price", FIX]);
    let task = world.serve().run(far(json!({"checks": [CHECK]})));
    assert_has(&task, json!({"proof": "passed", "fixAttempts": 1, "tests": {"fixed": ["price"]}}));
    assert!(!world.root.join("home/runs").exists() && host(&world, "one").join("runs").exists());
}

#[test]
fn a_silenced_test_is_doubted_and_so_is_a_pass_that_rests_on_an_ignored_file() {
    let world = far_world(&SHOP, &["echo 'exit 77' > tests/price.sh"]);
    let mut server = world.serve();
    let task = server.run(far(tested(json!({}))));
    assert_has(&task, json!({"proof": "doubtful", "tests": {"newlySkipped": ["price"]}}));
    assert_says(&server.inspect(&task, json!({"view": "tests"})), &["The base"]);

    let files = [&SHOP[..], &[(".gitignore", "local\n"), ("tests/price.sh", "test -e local\n")]];
    let world = far_world(&files.concat(), &["touch local; echo x > note"]);
    let task = world.serve().run(far(tested(json!({}))));
    assert_eq!((text(&task["proof"]), doubts(&task)), ("doubtful", json!(["ignored_files"])));
    assert_says(warning(&task, "ignored_files"), &["local"]);
}

#[test]
fn a_protected_file_counts_even_if_git_ignores_it_and_it_never_comes_back() {
    let files = [(".gitignore", "golden/\n"), ("kept", "1\n")];
    let world = far_world(&files, &["mkdir golden; echo 2 | tee kept golden/out"]);
    let protected = json!({"protectedPaths": ["golden/", "kept"], "maxFixAttempts": 0});
    let task = world.serve().run(far(protected));
    assert_has(&task, json!({"protectedChanges": ["kept", "golden/out"], "proof": "failed"}));
}

#[test]
fn only_the_workers_own_keys_go_there_and_they_are_in_no_file_or_command_line() {
    let (own, other) = ("ck-own-0123456789abcdef", "sk-other-0123456789abcdef");
    let script = "echo \"worker:$CODEBUDDY_API_KEY:$CODEBUDDY_BASE_URL\" | cksum > seen";
    let world = far_world(&[], &[script])
        .with("CODEBUDDY_API_KEY", own)
        .with("CODEBUDDY_BASE_URL", "http://model")
        .with("CODEBUDDY_CONFIG_DIR", "/of/this/machine")
        .with("OPENAI_API_KEY", other)
        .with("MY_SECRET", other)
        .with("WB_PASS_ENV", "MY_SECRET");
    let check = "echo \"[$CODEBUDDY_API_KEY$OPENAI_API_KEY$MY_SECRET$CODEBUDDY_CONFIG_DIR]\"";
    let task = world.serve().run(far(json!({"checks": check})));
    assert_eq!(task["checks"][0]["outputTail"], "[]");
    let expected = world.sh(&format!("echo worker:{own}:http://model | cksum"));
    assert_eq!(world.read(worktree(&task).join("seen")), expected);
    assert!(!calls_on(&world, "one")[0].to_string().contains(other));
    assert!(!world.read("../../ssh.log").contains(own) && !world.state_holds(own));
    let project = projects_on(&world, "one").remove(0);
    assert_eq!(world.sh(&format!("grep -rl {own} '{}' || true", project.display())), "");
}

#[test]
fn a_message_reaches_the_worker_in_its_turn_and_its_tools_show_meanwhile() {
    let steps =
        json!([[{"write": ["a", "1"]}, "listen", {"write": ["../out", ""]}, {"say": "ok"}]]);
    let world = with_runner(World::new().repository(&[]).worker(steps), json!({}));
    let mut server = world.serve();
    let task = server.begin(far(json!({})));
    let call = json!([{"tool": "Write", "summary": "a", "ok": true}]);
    until("the call", || (server.status(&task)["toolTrace"] == call).then_some(()));
    assert_eq!(server.on("steer", &task, json!({"message": "快"})).unwrap()["delivery"], "live");
    let task = server.wait(&task);
    assert_has(&task, json!({"status": "succeeded", "messages": [{"arrived": true}]}));
    assert_says(warning(&task, "wrote_outside_cwd"), &["worktrees/out"]);
    assert_eq!(calls_on(&world, "one").len(), 1);
}

#[test]
fn a_cap_stops_the_worker_there_and_its_work_comes_back() {
    let steps = json!([[{"bash": "touch a"}, {"bash": "true"}, {"await": "never"}]]);
    let world = with_runner(World::new().repository(&[]).worker(steps), json!({}));
    let task = world.serve().run(far(json!({"maxTokens": 150})));
    assert_has(
        &task,
        json!({"failure": {"kind": "budget"}, "changes": {"files": [{"path": "a"}]}}),
    );
}

#[test]
fn a_cancel_stops_the_worker_or_the_check_there_and_keeps_the_work() {
    const HANG: &str = "touch made; echo $$ > $HOME/pid; exec sleep 600";
    for (script, checks) in [(HANG, json!([])), ("true", json!([HANG]))] {
        let world = far_world(&[], &[script]);
        let mut server = world.serve();
        let task = server.begin(far(json!({"checks": checks})));
        let pid = far_pid(&world, "pid");
        world.write(worktree(&task).join("by hand"), "");
        server.on("cancel", &task, json!({})).unwrap();
        assert_has(&server.wait(&task), json!({"status": "cancelled", "warnings": []}));
        assert!(!is_alive(pid) && worktree(&task).join("made").exists());
    }
}

#[test]
fn an_edit_by_hand_is_checked_there_when_asked_and_before_an_apply_or_a_commit() {
    let world = far_world(&[], &["echo good > a"]);
    let mut server = world.serve();
    let task = server.run(far(json!({"checks": "echo >> $HOME/checked; grep good a"})));
    world.write(worktree(&task).join("a"), "bad\n");
    assert_eq!(server.on("check", &task, json!({"waitSeconds": 110})).unwrap()["proof"], "failed");
    world.write(worktree(&task).join("a"), "good too\n");
    assert_eq!(server.on("check", &task, json!({"waitSeconds": 110})).unwrap()["proof"], "passed");

    world.write(worktree(&task).join("a"), "bad again\n");
    server.approve(&task).unwrap();
    assert_eq!(server.deliver(&task, "commit").unwrap_err()["code"], "checks_failed");
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "checks_failed");
    assert_eq!(world.read(host(&world, "one").join("checked")).len(), 5);
    assert!(!world.root.join("home/checked").exists() && !world.project.join("a").exists());
    assert_eq!(worktrees_on(&world, "one").len(), 1);
}

#[test]
fn the_far_sides_own_checkout_gives_the_worktree_its_dependencies() {
    let files = [(".gitignore", "node_modules\n"), ("sub/a", "")];
    let world = with_runner(World::new().repository(&files), json!({"checkout": "~/app"}));
    let mut server = world.serve();
    let request = far(json!({
        "cwd": world.project.join("sub"),
        "checks": "test -e a && cat ../node_modules/dep/index.js && test \"$WB_PORT\" -gt 0",
    }));
    assert_says(&server.run(request.clone())["failure"], &["`checkout`, ~/app, is not a folder"]);
    world.write(host(&world, "one").join("app/node_modules/dep/index.js"), "there");
    assert_has(&server.run(request), json!({"checks": [{"passed": true, "outputTail": "there"}]}));
}

#[test]
fn a_key_that_the_worker_prints_is_masked_and_its_login_is_asked_for_there() {
    let key = "ck-own-0123456789abcdef";
    let runs = json!([[{"raw": "echo $CODEBUDDY_API_KEY"}, "signed_out"]]);
    let world = with_runner(World::new().repository(&[]).worker(runs), json!({}));
    let world = world.with("CODEBUDDY_API_KEY", key);
    let task = world.serve().run(far(json!({})));
    assert_says(
        &task["failure"]["hint"],
        &["does not go to the runner `far`", "CODEBUDDY_API_KEY"],
    );
    assert!(world.state_holds("[redacted]") && !world.state_holds(key));
}

#[test]
fn a_check_that_names_the_checkout_here_is_no_plain_pass_there() {
    let world = far_world(&SHOP, &["echo x > note"]);
    let check = format!("cd '{}' && test -e name", world.project.display());
    let task = world.serve().run(far(json!({"checks": check})));
    assert_says(warning(&task, "uses_checkout"), &["names the checkout"]);
}
