//! What a delivery reports, and taking it back.

use super::*;

#[test]
fn an_apply_says_what_it_did_and_its_undo_keeps_later_edits() {
    let edits = "sed s/1/one/ a > b; mv b a; rm gone; mv key moved; chmod u+x run; touch new";
    let files = [("a", LINES), ("gone", "g\n"), ("key", "k\n"), ("run", "r\n")];
    let world = World::new().repository(&files).editing(&[edits]);
    world.sh("chmod 600 key gone; chmod 640 run");
    let modes =
        || world.sh("ls -l | sed 1d | awk '{print substr($1, 1, 10), $NF}' | grep -v 'r--r--'");
    let before = modes();
    let mut server = world.serve();
    let task = server.approved(json!({}));
    let applied = server.deliver(&task, "apply").unwrap();
    assert_eq!(
        applied["delivered"],
        json!({
            "written": ["a", "moved", "new", "run"], "writtenCount": 4,
            "removed": ["gone", "key"], "removedCount": 2,
        })
    );
    assert_says(&modes(), &["-rw------- moved", "-rwxr----- run"]);

    world.sh("echo 8 >> a");
    let undone = server.deliver(&task, "undo").unwrap();
    assert_has(&undone, json!({"deliveries": [], "delivered": {"removed": ["moved", "new"]}}));
    assert_eq!((modes(), world.read("a")), (before, format!("{LINES}8\n")));
    assert_says(&server.deliver(&task, "undo").unwrap_err(), &["no delivery to undo"]);
    server.deliver(&task, "apply").unwrap();
}

#[test]
fn an_undo_that_meets_a_later_edit_changes_nothing() {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo new > a; touch b"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "apply").unwrap();
    world.write("a", "mine\n");
    assert_eq!(server.deliver(&task, "undo").unwrap_err()["code"], "conflict");
    assert_eq!(world.sh("cat a; ls"), "mine\na\nb\n");
    assert_eq!(server.status(&task)["deliveries"], json!(["apply"]));
}

#[test]
fn what_the_user_saved_during_a_reverted_task_comes_back_with_its_permissions() {
    let world =
        World::new().repository(&[("run", "")]).worker(json!([[{"await": "go"}, {"say": "done"}]]));
    let mut server = world.serve();
    let task = server.begin(json!({}));
    world.call(0);
    world.sh("echo mine > notes; chmod 744 run; touch go");
    let task = server.wait(&task);
    assert_has(
        &server.deliver(&task, "revert").unwrap(),
        json!({"delivered": {"removed": ["go", "notes"]}}),
    );
    server.deliver(&task, "undo").unwrap();
    assert_eq!(world.sh("cat notes; ls -l run | cut -c-10"), "mine\n-rwxr--r--\n");
}

#[test]
fn a_discard_closes_the_chain_until_its_undo_brings_back_the_whole_worktree() {
    let edits = "touch a; git add a; git commit -qm mine; echo key > .env; mkdir -p cache/x; chmod -R a-w cache";
    let world =
        World::new().unprivileged().repository(&[(".gitignore", ".env\n")]).editing(&[edits]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "discard").unwrap();
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main\n");
    assert_says(&server.deliver(&task, "apply").unwrap_err(), &["was discarded"]);

    server.deliver(&task, "undo").unwrap();
    let inside = format!("cd '{}'; cat .env; git log -1 --format=%s", worktree(&task).display());
    assert_eq!(world.sh(&inside), "key\nmine\n");
    server.deliver(&task, "discard").unwrap();
    gc(&world, &["--older-than", "0"]);
    assert_eq!(world.sh("ls \"$WB_STATE_DIR/worktrees\""), "lock\n");
    assert_says(&server.deliver(&task, "undo").unwrap_err(), &["no longer be undone"]);
}

#[test]
fn work_can_be_applied_again_after_its_worktree_has_gone() {
    let world = World::new().repository(&[]).editing(&[&format!("echo x > big; {}", grow("big"))]);
    let mut server = world.serve();
    let task = server.approved(json!({"checks": "true"}));
    server.deliver(&task, "apply").unwrap();
    gc(&world, &[]);
    assert!(!worktree(&task).exists());
    server.deliver(&task, "undo").unwrap();
    assert_eq!(world.sh("ls"), "");
    assert_has(&gc(&world, &["--older-than", "0"]), json!({"abandoned": [{}]}));
    server.approve(&task).unwrap();
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.sh("head -n1 big; wc -c < big | tr -d ' '"), format!("x\n{}\n", 17 << 20));
}

#[test]
fn an_apply_that_empties_the_tasks_directory_can_be_undone() {
    let world = World::new().repository(&[("app/a", "a\n")]).editing(&["mv a .."]);
    let mut server = world.serve();
    let task = server.approved(json!({"cwd": world.project.join("app")}));
    server.deliver(&task, "apply").unwrap();
    server.deliver(&task, "undo").unwrap();
    assert_eq!(world.sh("git status --porcelain"), "");
}
