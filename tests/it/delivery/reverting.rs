//! Taking back a chain that worked in place.

use super::*;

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
    assert_eq!(server.deliver(&second, "revert").unwrap_err()["code"], "directory_busy");
    server.on("cancel", &other, json!({})).unwrap();
    server.deliver(&second, "revert").unwrap();
    assert_eq!(
        world.sh("cat a gone; echo; ls"),
        "1\n2\n3\nbetween\n5\n6\n7\nback\na\ngone\nmine\n"
    );
}

#[test]
fn revert_undoes_what_a_formatting_check_did_too() {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo 'new  ' > a"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "echo new > a; touch cache"}));
    assert_eq!(task["changes"]["writtenByChecks"], json!(["a", "cache"]));
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn revert_is_refused_where_it_could_delete_the_users_own_files() {
    let world =
        World::new().repository(&[(".gitignore", "local.db\n")]).editing(&["mv local.db app.db"]);
    world.write("local.db", "the only copy");
    let mut server = world.serve();
    let renamed = server.run(json!({}));
    assert_says(&server.deliver(&renamed, "revert").unwrap_err(), &["local.db"]);

    world.script(json!({"": [[{"await": "never"}]]}));
    let orphaned = server.begin(json!({"detach": true}));
    let supervisor = world.call(1)["parent"].as_i64().unwrap() as i32;
    drop(server);
    kill(supervisor, SIGKILL);
    world.write("mine", "typed before anyone noticed the crash");
    let mut server = world.serve();
    assert_says(warning(&server.wait(&orphaned), "snapshot_incomplete"), &["supervisor died"]);
    server.deliver(&orphaned, "revert").unwrap_err();
    assert_eq!(world.sh("ls"), "app.db\nmine\n");
}

#[test]
fn revert_waits_until_a_moved_folder_or_a_copied_secret_is_safe() {
    for (edit, at_risk, rescue) in [
        ("mv data datasets", "datasets/results", "mv datasets data"),
        ("cp .env .env.bak; echo X=1 > .env", ".env.bak", "mv .env.bak .env"),
    ] {
        let world = World::new().repository(&[(".gitignore", "/data/\n/.env\n")]).editing(&[edit]);
        world.sh("mkdir data; echo weeks of work > data/results; echo KEY=mine > .env");
        let mut server = world.serve();
        let task = server.run(json!({}));
        assert_says(&server.deliver(&task, "revert").unwrap_err()["message"], &[at_risk]);
        world.sh(rescue);
        server.deliver(&task, "revert").unwrap();
        assert_eq!(world.sh("cat data/results .env"), "weeks of work\nKEY=mine\n");
    }
}

#[test]
fn revert_reaches_into_nested_repositories_but_moves_none() {
    let world = World::new().repository(&[]).editing(&["echo new > one/code; mv two renamed"]);
    world.sh("rm -rf .git; for name in one two; do
                git init -q $name; (cd $name; echo $name > code; git add .; git commit -qm start)
              done");
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_eq!(changed(&task), json!(["one/code", "renamed/code"]));
    assert_says(warning(&task, "repository_changed"), &["renamed, two"]);
    assert_says(
        &server.deliver(&task, "revert").unwrap_err(),
        &["two seems to have become renamed"],
    );
    world.sh("mv renamed two");
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.sh("cat one/code two/code; git -C two log --format=%s"), "one\ntwo\nstart\n");
}

#[test]
fn revert_restores_a_file_that_grew_too_large_but_cannot_one_that_always_was() {
    let world = World::new().repository(&[("log", "a\n")]).editing(&[&grow("log")]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.read("log"), "a\n");

    server.deliver(&task, "undo").unwrap();
    world.script(json!({"": [[{"bash": "echo more >> log; touch other"}, {"say": "done"}]]}));
    let task = server.run(json!({}));
    assert_says(&server.deliver(&task, "revert").unwrap_err(), &["no snapshot holds log"]);
    assert_eq!(world.sh("tail -c 5 log; ls"), "more\nlog\nother\n");
}

#[test]
fn revert_spares_the_users_empty_folders() {
    let edits = "touch empty/a; mkdir new; touch new/b";
    let world = World::new().repository(&[("kept", "")]).editing(&[edits]);
    world.sh("mkdir empty");
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.sh("find . -name .git -prune -o -print | sort"), ".\n./empty\n./kept\n");
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_name_that_is_not_utf8_does_not_stand_in_the_way() {
    let world = World::new().repository(&[(".gitignore", "*.log\n")]).editing(&["touch a"]);
    world.sh("touch \"$(printf 'caf\\351.log')\"");
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_has(&server.deliver(&task, "revert").unwrap(), json!({"delivered": {"removed": ["a"]}}));
}
