//! The ways in which people set git up. `real::repositories` has those that need other programs.

use super::*;

#[test]
fn a_repository_from_a_mac_still_shows_a_rename_by_case() {
    let world = World::new().repository(&[("Button", "one\n")]).editing(&["mv Button button"]);
    world.sh("git config core.ignorecase true");
    let task = world.serve().run(isolated(json!({})));
    assert_has(&task["changes"], json!({"files": [{"path": "button", "oldPath": "Button"}]}));
}

#[test]
fn line_endings_that_were_converted_meanwhile_do_not_conflict() {
    let world = World::new().repository(&[("a", LINES)]).editing(&["sed s/1/one/ a > b; mv b a"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.write("a", LINES.replace('7', "seven").replace('\n', "\r\n"));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("a"), "one\r\n2\r\n3\r\n4\r\n5\r\n6\r\nseven\r\n");
}

#[test]
fn steps_build_on_each_other_under_line_ending_conversion_and_a_sparse_checkout() {
    let files = [(".gitattributes", "*.txt text eol=crlf\n"), ("near/a", ""), ("far/away", "x")];
    let world = World::new().repository(&files);
    world.sh("git sparse-checkout set near");
    let (world, mut server) = with_plan(
        world,
        vec![step("a", "true", &[]), step("b", "grep three new/n.txt", &["a"])],
        &[
            ("a", &[r"mkdir new; printf 'one\ntwo\n' > new/n.txt"]),
            ("b", &["sed s/two/three/ new/n.txt > b; mv b new/n.txt"]),
        ],
    );
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(
        world.sh("git show workbuddy/wp-1:new/n.txt workbuddy/wp-1:far/away"),
        "one\nthree\nx"
    );
}

#[test]
fn a_branch_named_workbuddy_and_a_merge_in_progress_do_not_stop_a_worktree() {
    let world = World::new().repository(&[]).editing(&["touch made"]);
    world.sh("ln -s a link; git add .; git commit -qm link
              git checkout -qb workbuddy; ln -sfn b link; git commit -qam b
              git checkout -q main; ln -sfn c link; git commit -qam c; ! git merge workbuddy");
    let task = world.serve().run(isolated(json!({})));
    assert_eq!(changed(&task), json!(["made"]));
    assert!(text(&task["branch"]).starts_with("workbuddy-"));
}

#[test]
fn an_apply_writes_a_submodules_files_but_leaves_its_commit_to_the_user() {
    let world = with_submodule(World::new().repository(&[]));
    let mut server = world.serve();
    let mut approved = |script: &str| {
        world.script(json!({"": [[{"bash": script}, {"say": "done"}]]}));
        server.approved(json!({}))
    };
    let added = approved("echo new > lib/shim");
    let updated = approved("git submodule update --init; git -C lib checkout -q v2; git add lib");

    assert_eq!(changed(&added), json!(["lib/shim"]));
    server.deliver(&added, "apply").unwrap();
    assert_eq!(world.read("lib/shim"), "new\n");

    assert_says(warning(&updated, "repository_changed"), &["files: lib."]);
    assert_says(&server.deliver(&updated, "apply").unwrap_err(), &["submodules", "git add"]);
    world.sh("git -C lib fetch -q --tags; git -C lib checkout -q v2; git add lib");
    server.deliver(&updated, "apply").unwrap();
    assert_eq!(world.read("lib/code"), "newer\n");
}

#[test]
fn a_slow_filter_is_stopped_by_a_cancel_and_swept_after_a_kill() {
    for is_killed in [false, true] {
        let world =
            World::new().repository(&[(".gitattributes", "model filter=slow\n"), ("model", "x")]);
        world.sh("git config filter.slow.smudge 'echo $$ > \"$HOME/filter\"; exec sleep 600'");
        let (world, mut server) =
            with_plan(world, vec![step("a", "true", &[])], &[("a", &["touch a"])]);
        run(&mut server, json!({"wait_seconds": 0}));
        let filter = world.pid_in("../../home/filter");
        if is_killed {
            kill(world.supervisor("task"), SIGKILL);
        } else {
            run(&mut server, json!({"action": "cancel"}));
        }
        let ended = run(&mut server, json!({"action": "status"}));
        let task = server.wait(&task_of(&ended, 0));
        assert_eq!(task["status"], if is_killed { "interrupted" } else { "cancelled" });
        until("the filter to end", || (!is_alive(filter)).then_some(()));
    }
}

#[test]
fn worktrees_avoid_a_default_state_directory_with_a_space() {
    let mut world = World::new().repository(&[]).editing(&["touch a"]);
    let data = world.root.join("home/Library/Application Support");
    world.set("XDG_DATA_HOME", &data);
    for setting in ["".into(), data.join("workbuddy-mcp")] {
        world.set("WB_STATE_DIR", setting);
        let task = world.serve().run(isolated(json!({})));
        assert_says(&task["logPath"], &["Application Support"]);
        assert!(worktree(&task).starts_with(world.root.join("home/.workbuddy-mcp-worktrees")));
    }
}

#[test]
fn checking_a_submodule_out_to_try_the_work_is_no_part_of_it() {
    let world = with_submodule(World::new().repository(&[])).editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));
    world.sh(&format!(
        "echo mine > lib/code; cd '{}'; git submodule -q update --init",
        worktree(&task).display()
    ));
    assert_eq!(server.approve(&task).unwrap()["review"]["editedSinceRun"], json!([]));
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"delivered": {"written": ["a"]}}));
}
