//! Making worktrees, and applying and discarding them.

use super::*;

#[test]
fn a_worktree_starts_from_the_checkout_as_it_is_and_keeps_its_path() {
    let world = World::new()
        .repository(&[("app/a", "old\n"), ("app/gone", "")])
        .editing(&["cat a new ready > out; ls >> out", "echo again >> out"]);
    world.sh("echo dirty > app/a; echo untracked > app/new; rm app/gone");
    let mut server = world.serve();
    let first = server
        .run(isolated(json!({"cwd": world.project.join("app"), "setup": "echo set up >> ready"})));
    assert_eq!(changed(&first), json!(["out"]));
    server.request_changes(&first, "more");
    let second = server.resume(&first, json!({}));
    assert_has(
        &second,
        json!({"status": "succeeded", "worktree": first["worktree"], "branch": first["branch"]}),
    );
    assert_eq!(
        world.read(worktree(&second).join("app/out")),
        "dirty\nuntracked\nset up\na\nnew\nout\nready\nagain\n"
    );
    assert_eq!(world.sh("git status --porcelain"), " M app/a\n D app/gone\n?? app/new\n");

    let failed = server.run(isolated(json!({"setup": "echo no network; false"})));
    assert_says(&failed["failure"], &["setup", "no network"]);
}

#[test]
fn apply_merges_exactly_the_approved_snapshot_beside_the_users_edits() {
    let edits = "sed s/1/one/ a > b; mv b a; mv moved renamed; rm dir/x; rmdir dir; echo file > dir; chmod +x a; ln -s a link";
    let world = World::new()
        .repository(&[("a", LINES), ("moved", "p\nq\nr\n"), ("dir/x", "x")])
        .editing(&[edits]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "invalid_state");
    server.approve(&task).unwrap();
    world.write(worktree(&task).join("after-approval"), "");
    world.sh("echo 8 >> a; echo s >> moved");
    assert_eq!(server.deliver(&task, "apply").unwrap()["deliveries"], json!(["apply"]));
    assert_eq!(
        world.sh("test -x a; cat link renamed dir; ls; git diff --cached --name-only"),
        "one\n2\n3\n4\n5\n6\n7\n8\np\nq\nr\ns\nfile\na\ndir\nlink\nrenamed\n"
    );
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "invalid_state");
}

#[test]
fn a_conflict_names_its_files_and_applies_nothing() {
    let edits =
        "echo theirs > a; echo theirs > clean; mkdir out; echo x > out/x; echo theirs > ignored";
    let world = World::new().repository(&[("a", LINES), ("clean", "0\n")]).editing(&[edits]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));
    server.approve(&task).unwrap();
    world.sh("echo ours > a; ln -s ../../home out; echo mine > ignored; echo ignored > .gitignore");
    let error = server.deliver(&task, "apply").unwrap_err();
    assert_eq!(error["code"], "conflict");
    assert_says(&error["message"], &["a, ignored, out/x"]);
    assert_eq!(world.sh("cat a clean ignored; test ! -e out/x"), "ours\n0\nmine\n");
}

#[test]
fn worktrees_run_side_by_side_and_discard_removes_only_its_own() {
    let world = World::new().repository(&[("a", "a")]);
    let script = format!(
        "ln -s '{0}' checkout; touch '{0}/../'$$.here; until [ $(ls '{0}/..' | grep -c here) = 2 ]; do sleep 0.05; done",
        world.project.display()
    );
    let world = world.editing(&[&script]);
    let mut server = world.serve();
    let [one, two] =
        [(); 2].map(|()| server.begin(isolated(json!({})))).map(|task| server.wait(&task));
    world.sh("git worktree add -q --detach ../users-own; mv ../users-own ../unplugged");
    server.deliver(&one, "discard").unwrap();
    assert!(
        !worktree(&one).exists() && worktree(&two).join("a").exists() && world.read("a") == "a"
    );
    assert_eq!(
        world
            .sh("git worktree list | wc -l; git branch | wc -l")
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["3", "2"]
    );
    server.request_changes(&one, "more");
    assert_eq!(server.on("continue", &one, json!({})).unwrap_err()["code"], "invalid_state");
}

#[test]
fn a_rename_conflicts_with_a_deletion() {
    let world = World::new().repository(&[("a", LINES)]).editing(&["mv a b"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.sh("rm a");
    assert_eq!(server.deliver(&task, "apply").unwrap_err()["code"], "conflict");
}
