//! What an apply writes is what was shown, reviewed and tested.

use super::*;

#[test]
fn a_worktree_is_recorded_whole_whatever_the_directory() {
    let world = World::new()
        .repository(&[("app/a", "1\n"), ("lock", "1\n")])
        .editing(&["echo 2 > a; echo 2 > ../lock"]);
    let mut server = world.serve();
    let task = server.approved(json!({"cwd": world.project.join("app")}));
    assert_eq!(changed(&task), json!(["a", "../lock"]));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.sh("cat app/a lock"), "2\n2\n");
}

#[test]
fn the_scope_delivery_is_exactly_what_an_apply_writes() {
    let world = World::new().repository(&[("a", "0\n"), ("lock", "0\n")]).editing(&["echo 1 > a"]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({"checks": "echo 1 > lock; echo x > report"})));
    assert_has(&task, json!({"changes": {"writtenByChecks": ["lock", "report"]}}));
    assert_says(&task["next"], &["delivery"]);
    world.write(worktree(&task).join("by-hand"), "x\n");
    let patch = server.inspect(&task, json!({"scope": "delivery"}));
    world.write("../patch", patch);
    server.approve(&task).unwrap();
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"delivered": {"writtenCount": 4}}));
    assert_eq!(world.sh("git apply -R ../patch; git status --porcelain"), "");
}

#[test]
fn edits_after_the_checks_are_checked_before_they_are_applied() {
    let world = World::new().repository(&[]).editing(&["echo true > a"]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({"checks": "sh a"})));
    world.write(worktree(&task).join("a"), "false\n");
    server.approve(&task).unwrap();
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "checks_failed");
    assert_eq!(server.status(&task)["checksPassed"], false);
    assert_eq!(world.sh("ls"), "");

    let approval = json!({"verdict": "approve", "evidence": "read", "override": "known"});
    server.on("review", &task, approval).unwrap();
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"checksPassed": false}));
    assert_eq!(world.read("a"), "false\n");
}

#[test]
fn checks_that_rewrite_the_work_run_again_on_what_they_left() {
    let world = World::new().repository(&[("a", "")]).editing(&["echo true > a"]);
    let mut server = world.serve();
    let mut run =
        |fixer: &str| server.run(isolated(json!({"checks": ["sh a", fixer], "maxFixAttempts": 0})));
    let broken = run("echo false > a");
    let formatted = run("echo ':' > a");
    let restless = run("echo ':' >> a");
    let wiped = run("git checkout a");
    let littered = run("echo x >> litter");

    assert_has(&broken, json!({"checksPassed": false, "checks": [{"passed": false}, {}]}));
    assert_has(&formatted, json!({"checksPassed": true, "warnings": []}));
    assert_says(warning(&restless, "checks_changed_files"), &["untested: a"]);
    assert_says(warning(&wiped, "no_changes"), &["checks undid"]);
    assert_eq!(world.read(worktree(&littered).join("litter")), "x\n");
    let output = server.inspect(&broken, json!({"view": "checks"}));
    assert_says(&output, &["[passed", "--- again", "[exited with code 1"]);
}

#[test]
fn what_an_apply_leaves_in_the_worktree_is_named_and_kept() {
    let edits = "mkdir lib node_modules; touch a lib/code node_modules/x
                 git init -q inner; touch inner/b";
    let ignored = "lib/\nnode_modules/\n*.log\n";
    let world = World::new().repository(&[(".gitignore", ignored)]).editing(&[edits]);
    let mut server = world.serve();
    let task = server.approved(json!({"checks": "touch test.log"}));
    assert_says(warning(&task, "ignored_files"), &["not delivered: lib."]);
    world.write(worktree(&task).join("late"), "");
    let applied = server.deliver(&task, "apply").unwrap();
    assert_has(
        &applied["delivered"],
        json!({"written": ["a", "inner/b"], "leftOut": ["late", "inner/.git", "lib"]}),
    );
    assert_says(&applied["next"], &["leftOut"]);
    for leftover in ["late", "lib"] {
        assert_eq!(gc(&world, &[])["items"], json!([]));
        world.sh(&format!("rm -r '{}/{leftover}'", worktree(&task).display()));
    }
    assert_eq!(gc(&world, &[])["items"], json!([]));
}

#[test]
fn a_change_by_setup_is_a_warning_for_the_whole_chain() {
    let world = World::new().repository(&[("lock", "1\n")]).editing(&["touch a", "touch b"]);
    let mut server = world.serve();
    let first = server.run(isolated(json!({"setup": "echo 2 > lock; touch ready"})));
    server.request_changes(&first, "more");
    for task in [&server.resume(&first, json!({})), &first] {
        assert_says(warning(task, "setup_changed_files"), &["not delivered: lock, ready."]);
    }
}

#[test]
fn a_large_file_is_protected_and_delivered_like_any_other() {
    let world = World::new().repository(&[]).editing(&["echo more >> tests/golden"]);
    world.sh(&format!("mkdir tests; {}", grow("tests/golden")));
    let mut server = world.serve();
    let guarded = server.run(isolated(json!({"protectedPaths": "tests/", "maxFixAttempts": 0})));
    assert_eq!(guarded["protectedChanges"], json!(["tests/golden"]));

    let [first, second] = [(); 2].map(|()| server.approved(json!({})));
    assert_eq!(first["changes"]["unrecorded"], json!(["tests/golden"]));
    server.deliver(&first, "apply").unwrap();
    assert_eq!(world.sh("tail -c 5 tests/golden"), "more\n");
    world.sh("echo mine >> tests/golden");
    assert_eq!(server.deliver(&second, "apply").unwrap_err()["code"], "conflict");
}

#[test]
fn a_new_file_among_ignored_ones_is_seen() {
    let world =
        World::new().repository(&[(".gitignore", ".DS_Store\n")]).editing(&["touch tests/hook"]);
    world.write("tests/.DS_Store", "x");
    let task = world.serve().run(json!({"protectedPaths": "tests/", "maxFixAttempts": 0}));
    assert_eq!([&changed(&task), &task["protectedChanges"]], [&json!(["tests/hook"]); 2]);
}

#[test]
fn a_failed_snapshot_is_unknown_until_a_later_one_covers_the_gap() {
    let flood = "echo pass > tests/t; mkdir out
                 for n in $(seq 130); do dd if=/dev/null of=out/$n bs=1048576 seek=16; done";
    let world = World::new().repository(&[("tests/t", "fail\n")]).editing(&[flood, "rm -r out"]);
    let mut server = world.serve();
    let first = server.run(json!({"protectedPaths": "tests/", "maxFixAttempts": 0}));
    assert_eq!(first["changes"], Value::Null);
    assert_says(&server.approve(&first).unwrap_err(), &["no snapshot"]);
    server.request_changes(&first, "tidy up");
    world.sh("rm out/*");
    assert_eq!(server.resume(&first, json!({}))["protectedChanges"], json!(["tests/t"]));
}

#[test]
fn a_snapshot_survives_a_file_that_keeps_changing() {
    let world = World::new().repository(&[]).editing(&["touch made-$$"]);
    let mut server = world.serve();
    let tasks: Vec<Value> = std::thread::scope(|scope| {
        let runs = scope.spawn(|| (0..10).map(|_| server.run(json!({}))).collect());
        while !runs.is_finished() {
            world.write("status", "x".repeat(300_000));
        }
        runs.join().unwrap()
    });
    for task in tasks {
        assert_says(&changed(&task), &["made-"]);
    }
}

#[test]
fn a_worktree_does_not_copy_the_half_done_work_of_another_task() {
    let world = World::new().repository(&[("a", "old\n")]);
    world.script(json!({
        "in place": [[{"bash": "echo half > a; touch b"}, {"await": "never"}]],
        "": [[{"say": "done"}]],
    }));
    let mut server = world.serve();
    server.begin(json!({"prompt": "in place"}));
    until("its edits", || world.project.join("b").exists().then_some(()));
    let copy = worktree(&server.run(isolated(json!({}))));
    assert_eq!((world.read(copy.join("a")), copy.join("b").exists()), ("old\n".into(), false));
}

#[test]
fn files_that_a_recheck_rewrote_are_checked_in_their_turn() {
    for (rewrite, expected) in [("echo false > a", Err("checks_failed")), ("echo : >> a", Ok(()))] {
        let world = World::new().repository(&[]).editing(&["echo true > a"]);
        let mut server = world.serve();
        let task = server
            .run(isolated(json!({"checks": format!("sh a && if [ -e b ]; then {rewrite}; fi")})));
        world.write(worktree(&task).join("b"), "");
        server.approve(&task).unwrap();
        assert_says(&server.deliver(&task, "apply").unwrap_err(), &["running them changed a"]);
        server.approve(&task).unwrap();
        let second = server.deliver(&task, "apply");
        assert_eq!(second.as_ref().map(drop).map_err(|error| text(&error["code"])), expected);
    }
}

#[test]
fn the_workers_edits_to_what_setup_or_a_check_left_ignored_are_named() {
    let world = World::new()
        .repository(&[(".gitignore", "build/\n.env\nuntouched\n")])
        .editing(&["touch a", "touch b build/rules; echo mine >> .env"]);
    let check = "mkdir -p build; test -e build/rules";
    let task =
        world.serve().run(isolated(json!({"setup": "touch .env untouched", "checks": check})));
    assert_says(warning(&task, "ignored_files"), &["not delivered: .env, build."]);
}

#[test]
fn an_ignored_file_that_was_added_by_force_is_part_of_the_project() {
    let world =
        World::new().repository(&[(".gitignore", "*.cfg\n")]).editing(&["echo new > a.cfg"]);
    world.sh("echo old > a.cfg; git add -f a.cfg");
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("a.cfg"), "new\n");
}
