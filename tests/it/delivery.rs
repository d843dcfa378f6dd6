//! Worktrees, and applying, discarding and reverting.

use std::path::{Path, PathBuf};

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};

use crate::support::*;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n";

fn deliver(server: &mut Server, task: &Value, action: &str) -> Result<Value, Value> {
    server.on("deliver", task, json!({"action": action}))
}

fn isolated(extra: Value) -> Value {
    merged(json!({"isolation": "worktree"}), extra)
}

fn worktree(task: &Value) -> PathBuf {
    text(&task["worktree"]).into()
}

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
    assert_eq!(deliver(&mut server, &task, "apply").unwrap_err()["code"], "invalid_state");
    server.approve(&task).unwrap();
    world.write(worktree(&task).join("after-approval"), "");
    world.sh("echo 8 >> a; echo s >> moved");
    assert_eq!(deliver(&mut server, &task, "apply").unwrap()["deliveries"], json!(["apply"]));
    assert_eq!(
        world.sh("test -x a; cat link renamed dir; ls; git diff --cached --name-only"),
        "one\n2\n3\n4\n5\n6\n7\n8\np\nq\nr\ns\nfile\na\ndir\nlink\nrenamed\n"
    );
    assert_eq!(deliver(&mut server, &task, "apply").unwrap_err()["code"], "invalid_state");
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
    let error = deliver(&mut server, &task, "apply").unwrap_err();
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
    deliver(&mut server, &one, "discard").unwrap();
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
fn revert_undoes_every_round_and_keeps_the_users_edits() {
    let world = World::new().editing(&[
        "sed s/1/one/ a > b; mv b a; rm gone; mkdir new; touch new/x",
        "sed s/7/seven/ a > b; mv b a",
    ]);
    world.write("a", LINES);
    world.write("gone", "back");
    let mut server = world.serve();
    let first = server.run(json!({}));
    server.request_changes(&first, "more");
    world.write("a", world.read("a").replace('4', "between"));
    let second = server.resume(&first, json!({}));
    world.write("mine", "");
    world.script(json!({"": [[{"await": "never"}]]}));
    let other = server.begin(json!({}));
    assert_eq!(deliver(&mut server, &second, "revert").unwrap_err()["code"], "directory_busy");
    server.on("cancel", &other, json!({})).unwrap();
    deliver(&mut server, &second, "revert").unwrap();
    assert_eq!(
        world.sh("cat a gone; echo; ls"),
        "1\n2\n3\nbetween\n5\n6\n7\nback\na\ngone\nmine\n"
    );
}

#[test]
fn a_crash_in_the_middle_of_apply_or_revert_loses_nothing() {
    let names = || (1000..2500).map(|n| n.to_string());
    let count = |dir: &Path, content: &str| {
        names().filter(|name| std::fs::read_to_string(dir.join(name)).unwrap() == content).count()
    };
    for (action, isolation, before, after) in
        [("apply", "worktree", "old\n", "new\n"), ("revert", "none", "new\n", "old\n")]
    {
        // The delivery may win the race against the signal; then the crash is tried again.
        until("a crash in the middle", || {
            let world = World::new().editing(&["for f in *; do echo new > $f; done"]);
            names().for_each(|name| drop(world.write(name, "old\n")));
            let world = world.repository(&[]);
            let mut server = world.serve();
            let task = server.run(json!({"isolation": isolation}));
            server.approve(&task).unwrap();
            server.send("tools/call", json!({"name": "workbuddy_deliver", "arguments": {"taskId": task["taskId"], "action": action}}));
            let supervisor = world.supervisor("delivery");
            until("the first file to be written", || (world.read("1000") == after).then_some(()));
            nix::sys::signal::kill(nix::unistd::Pid::from_raw(supervisor), SIGSTOP).ok()?;
            let halfway = world.read("2499") == before;
            world.write("1000", "typed meanwhile\n");
            kill(supervisor, SIGKILL);
            server.receive();
            halfway.then(|| {
                until("the rollback", || {
                    (server.status(&task)["deliveries"] == json!([])).then_some(())
                });
                assert_eq!(
                    (world.read("1000").as_str(), count(&world.project, before)),
                    ("typed meanwhile\n", 1499)
                );
                assert_eq!(world.sh("ls -A | grep -v '^[12]'"), ".git\n");
            })
        });
    }
}

#[test]
fn revert_undoes_what_a_formatting_check_did_too() {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo 'new  ' > a"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "echo new > a; touch cache"}));
    assert_eq!(task["changes"]["writtenByChecks"], json!(["a", "cache"]));
    deliver(&mut server, &task, "revert").unwrap();
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn revert_is_refused_where_it_could_delete_the_users_own_files() {
    let world =
        World::new().repository(&[(".gitignore", "local.db\n")]).editing(&["mv local.db app.db"]);
    world.write("local.db", "the only copy");
    let mut server = world.serve();
    let renamed = server.run(json!({}));
    assert_says(&deliver(&mut server, &renamed, "revert").unwrap_err(), &["local.db"]);

    world.script(json!({"": [[{"await": "never"}]]}));
    let orphaned = server.begin(json!({"detach": true}));
    let supervisor = world.call(1)["parent"].as_i64().unwrap() as i32;
    drop(server);
    kill(supervisor, SIGKILL);
    world.write("mine", "typed before anyone noticed the crash");
    let mut server = world.serve();
    assert_says(warning(&server.wait(&orphaned), "snapshot_incomplete"), &["supervisor died"]);
    deliver(&mut server, &orphaned, "revert").unwrap_err();
    assert_eq!(world.sh("ls"), "app.db\nmine\n");
}
