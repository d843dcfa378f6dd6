//! What goes to a runner, and what comes back.

use super::*;

#[test]
fn both_ways_keep_the_exact_bytes_links_permissions_and_large_files() {
    let script = "set -e; cksum big crlf > sums; ls -l key | cut -c1-10 >> sums; readlink link >> sums
        git status --porcelain >> sums; git mv crlf moved; rm gone; ln -s moved new-link
        echo more >> big; cp big big2; echo x > tool; chmod 700 tool; rm -r folder; echo y > folder";
    let files = [(".gitattributes", "* text=auto\n"), ("gone", ""), ("folder/a", "")];
    let world = far_world(&files, &[script]);
    world.write("big", vec![7; 17 << 20]);
    world.write("crlf", "\u{feff}a\r\nb\r\n");
    world.sh("echo k > key; chmod 600 key; ln -s crlf link");
    let sums = world.sh("cksum big crlf");
    let mut server = world.serve();
    let task = server.approved(far(json!({})));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.read("sums"), format!("{sums}-rw-------\ncrlf\n?? big\n?? sums\n"));
    assert_eq!(world.read("moved"), "\u{feff}a\r\nb\r\n");
    assert_eq!(
        world.sh(
            "cmp big big2; tail -c5 big; ls -l tool | cut -c1-10; readlink new-link; cat folder"
        ),
        "more\n-rwx------\nmoved\ny\n"
    );
    assert!(!world.project.join("gone").exists());
}

#[test]
fn only_the_named_ignored_files_go_there_and_they_never_become_work() {
    let files = [(".gitignore", ".env*\n"), (".workbuddy.toml", "copy = ['.env.test']\n")];
    let world =
        far_world(&files, &["ls -A > seen; cat .env.test >> seen; : > .gitignore; touch x.log"]);
    world.write(".env.test", "FOR=tests\n");
    world.write(".env", "PRIVATE=1\n");
    world.write(".git/info/exclude", "*.log\n");
    let mut server = world.serve();
    let task = server.run(far(json!({})));
    assert_eq!(changed(&task), json!([".gitignore", "seen"]));
    let seen = world.read(worktree(&task).join("seen"));
    assert!(seen.contains("FOR=tests") && !seen.contains(".env\n"), "{seen}");
    assert!(!worktree(&task).join("x.log").exists());
    server.deliver(&task, "discard").unwrap();
    until_empty(&world, "one");
    let left = format!("grep -rl FOR=tests '{}' || true", projects_on(&world, "one")[0].display());
    until("the given file to go", || world.sh(&left).is_empty().then_some(()));
}

#[test]
fn a_second_task_sends_only_the_objects_that_the_host_lacks() {
    let world = far_world(&[], &["true"]);
    for number in 0..150 {
        world.write(format!("files/{number}"), number.to_string());
    }
    let mut server = world.serve();
    server.run(far(json!({})));
    let objects = projects_on(&world, "one")[0].join("snapshots/objects");
    let count = |kind: &str| world.sh(&format!("find '{}' {kind} | wc -l", objects.display()));
    let packs = count("-name '*.pack'");
    world.write("new", "1");
    let second = server.run(far(json!({"checks": "test -e new -a -e files/149"})));
    assert_eq!(second["proof"], "passed");
    assert!(packs.trim() == "1" && count("-name '*.pack'") == packs);
}

#[test]
fn what_setup_writes_is_no_work_even_when_it_runs_again_in_a_new_place() {
    let world = far_world(&[("a", "")], &["echo 1 >> a"]);
    let mut server = world.serve();
    let first =
        server.run(far(json!({"setup": "echo $$ > generated", "checks": "test -s generated"})));
    assert_says(warning(&first, "setup_changed_files"), &["generated"]);
    fs::remove_dir_all(projects_on(&world, "one").remove(0)).unwrap();
    server.request_changes(&first, "again");
    let second = server.resume(&first, json!({}));
    assert_eq!((changed(&second), text(&second["proof"])), (json!(["a"]), "passed"));
    server.approve(&second).unwrap();
    assert_eq!(server.deliver(&second, "apply").unwrap()["delivered"]["written"], json!(["a"]));
}

#[test]
fn a_setup_that_fails_there_fails_the_task_with_its_output() {
    let task = far_world(&[], &[]).serve().run(far(json!({"setup": "echo 缺少; exit 3"})));
    assert_says(&task["failure"], &["`setup` exited with code 3: 缺少"]);
}

#[test]
fn edits_on_both_sides_are_merged_and_neither_is_lost_where_they_clash() {
    let script = "echo $$ > $HOME/pid; until [ -e $HOME/go ]; do sleep 0.02; done
        echo far > clash; echo far > theirs";
    let world = far_world(&[("clash", "old\n")], &[script]);
    let mut server = world.serve();
    let task = server.begin(far(json!({"checks": "cat ours theirs clash"})));
    far_pid(&world, "pid");
    world.write(worktree(&task).join("clash"), "near\n");
    world.write(worktree(&task).join("ours"), "near\n");
    world.write(host(&world, "one").join("go"), "");
    let task = server.wait(&task);
    assert_says(warning(&task, "runner_conflict"), &["both here and on the runner", "clash"]);
    let here = world.sh(&format!("cd '{}'; cat ours theirs clash", worktree(&task).display()));
    assert_says(&here, &["near\nfar\n<<<<<<<", "near\n=======\nfar\n"]);
    assert_eq!(task["checks"][0]["outputTail"], here.trim());
}

#[test]
fn an_edit_made_here_during_the_checks_is_checked_too() {
    let world = far_world(&[], &["echo good > a"]);
    let mut server = world.serve();
    let check = "echo $$ > $HOME/pid; until [ -e $HOME/go ]; do sleep 0.02; done; grep good a";
    let task = server.begin(far(json!({"checks": check, "maxFixAttempts": 0})));
    far_pid(&world, "pid");
    world.write(worktree(&task).join("a"), "bad\n");
    world.write(host(&world, "one").join("go"), "");
    assert_eq!(server.wait(&task)["proof"], "failed");
}

#[test]
fn what_is_ignored_is_for_this_side_to_say_and_either_side_can_add_a_file_by_force() {
    let script = "touch theirs.gen of-host; git add -f theirs.gen";
    let world = far_world(&[(".gitignore", "*.gen\nbuild/\n")], &[script]);
    world.write(host(&world, "one").join(".config/git/ignore"), "of-host\n");
    let mut server = world.serve();
    let task = server.run(far(json!({"setup": "mkdir build; touch build/made", "checks": "true"})));
    assert_eq!(changed(&task), json!(["of-host", "theirs.gen"]));

    let add = "mkdir build; touch ours.gen build/ours; git add -f ours.gen build/ours";
    world.sh(&format!("cd '{}'; {add}", worktree(&task).display()));
    let check = json!({"checks": "test -e ours.gen -a -e build/ours", "waitSeconds": 110});
    assert_eq!(server.on("check", &task, check).unwrap()["proof"], "passed");
    server.approve(&task).unwrap();
    let written = json!(["build/ours", "of-host", "ours.gen", "theirs.gen"]);
    assert_eq!(server.deliver(&task, "apply").unwrap()["delivered"]["written"], written);
}

#[test]
fn the_workers_ignored_files_come_back_before_their_place_goes_or_else_it_stays() {
    let world = far_world(
        &[(".gitignore", "local/\n")],
        &["mkdir local; echo kept > local/a; ln -s a local/link; touch b"],
    );
    let mut server = world.serve();
    let task = server.approved(far(json!({})));
    assert_eq!(server.deliver(&task, "apply").unwrap()["delivered"]["leftOut"], json!(["local"]));
    until_empty(&world, "one");
    world.says(&["gc", "--yes"]);
    assert_eq!(world.read(worktree(&task).join("local/link")), "kept\n");

    let task = server.run(far(json!({})));
    fs::rename(host(&world, "one"), host(&world, "away")).unwrap();
    let said = world.says(&["deliver", text(&task["taskId"]), "discard"]);
    assert!(said.contains("from the host one"), "{said}");
    let discarded = server.status(&task);
    assert_says(warning(&discarded, "left_on_runner"), &["cannot reach", "from the host one"]);
    fs::rename(host(&world, "away"), host(&world, "one")).unwrap();
    world.says(&["gc", "--yes"]);
    assert_eq!(worktrees_on(&world, "one").len(), 1);
}

#[test]
fn a_given_file_that_is_edited_or_removed_here_is_so_for_the_next_check() {
    let world = far_world(
        &[(".gitignore", ".env\n"), (".workbuddy.toml", "copy = ['.env']\n")],
        &["touch a; echo worker >> .env"],
    );
    world.write(".env", "wrong\n");
    let mut server = world.serve();
    let task = server.run(far(json!({"checks": "grep right .env", "maxFixAttempts": 0})));
    assert_eq!(task["proof"], "failed");
    world.write(worktree(&task).join(".env"), "right\n");
    let checked = server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_eq!(checked["proof"], "passed");
    let aside = worktree(&task).with_extension("annex").join("from-runner");
    assert_says(warning(&checked, "runner_conflict"), &[aside.to_str().unwrap(), ": .env."]);
    assert_eq!(world.read(folders_in(aside)[0].join(".env")), "wrong\nworker\n");

    fs::remove_file(worktree(&task).join(".env")).unwrap();
    assert_eq!(server.on("check", &task, json!({"waitSeconds": 110})).unwrap()["proof"], "failed");
}

#[test]
fn the_workers_version_of_an_ignored_file_that_is_here_too_is_kept_beside_the_worktree() {
    let world = far_world(&[(".gitignore", "*.log\n")], &["echo far > both.log; touch a"]);
    let mut server = world.serve();
    let task = server.approved(far(json!({})));
    let ours = world.write(worktree(&task).join("both.log"), "near\n");
    let left_out = server.deliver(&task, "apply").unwrap()["delivered"]["leftOut"].clone();
    until_empty(&world, "one");
    world.says(&["gc", "--yes"]);
    let aside = folders_in(text(&left_out[1]).into()).remove(0);
    assert_eq!([world.read(ours), world.read(aside.join("both.log"))], ["near\n", "far\n"]);
}

#[test]
fn setup_in_a_new_place_is_tried_again_and_falls_back_on_the_base_if_the_work_broke_it() {
    let world = far_world(&[(".gitignore", "made\n")], &["touch broken"]);
    let mut server = world.serve();
    let setup = "test ! -e $HOME/offline -a ! -e broken && touch made";
    let first = server.run(far(json!({"setup": setup, "checks": "test -e made -a -e broken"})));
    server.request_changes(&first, "more");
    fs::remove_dir_all(projects_on(&world, "one").remove(0)).unwrap();
    let offline = world.write(host(&world, "one").join("offline"), "");
    let second = server.resume(&first, json!({}));
    assert_has(
        &second,
        json!({"failure": {"message": "`setup` exited with code 1"}, "toolCalls": 0}),
    );
    fs::remove_file(offline).unwrap();
    assert_has(&server.resume(&second, json!({})), json!({"proof": "passed", "round": 2}));
    assert_eq!(worktrees_on(&world, "one").len(), 1);
}

#[test]
fn checking_a_submodule_out_is_no_work_but_moving_it_to_another_commit_stops_an_apply() {
    let update = "git -c protocol.file.allow=always submodule update -q --init";
    let world =
        far_world(&[], &[&format!("{update}; touch a"), "git -C lib checkout -q v2; git add lib"]);
    world.sh(
        "git init -q ../lib; cd ../lib; echo 1 > code; git add code; git commit -qm 1; git tag v1
        git commit -qm 2 --allow-empty; git tag v2; cd - >/dev/null
        git -c protocol.file.allow=always submodule add -q \"$PWD/../lib\" lib
        git -C lib checkout -q v1; git add lib; git commit -qm lib",
    );
    let mut server = world.serve();
    let first = server.run(far(json!({"checks": "test -e lib/code"})));
    assert_eq!((changed(&first), text(&first["proof"])), (json!(["a"]), "passed"));
    server.request_changes(&first, "update it");
    let second = server.resume(&first, json!({}));
    server.approve(&second).unwrap();
    assert_says(&server.deliver(&second, "apply").unwrap_err(), &["these submodules", "lib"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_file_comes_back_even_if_its_name_is_not_utf_8() {
    let script = r"mkdir local; echo kept > local/$(printf '\326\320'); touch b";
    let world = far_world(&[(".gitignore", "local/\n")], &[script]);
    let mut server = world.serve();
    let task = server.approved(far(json!({})));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.sh(&format!("cat '{}'/local/*", worktree(&task).display())), "kept\n");
}
