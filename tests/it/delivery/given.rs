//! Deliveries from a worktree that was given the user's ignored files and dependencies.

use std::time::SystemTime;

use super::*;

const SECRET: &str = "PASSWORD=mine\n";

fn with_env() -> World {
    let files = [
        (".gitignore", "/server/.env\n/server/local/\n"),
        (".worktreeinclude", ".env\nlocal/\n"),
        ("server/app", ""),
    ];
    let world = World::new().repository(&files);
    world.write("server/.env", SECRET);
    world.write("server/local/settings", SECRET);
    world
}

fn with_modules() -> World {
    let manifest = r#"{"dependencies": {"dep": "1"}}"#;
    let world =
        World::new().repository(&[(".gitignore", "node_modules\n"), ("package.json", manifest)]);
    world.write("node_modules/dep/index.js", "");
    world
}

#[test]
fn a_step_that_moves_or_copies_an_ignored_file_waits_for_review() {
    for (work, named) in [
        ("git mv server api", ": api/.env, api/local/settings."),
        ("cp server/.env server/.env.bak", ": server/.env.bak."),
    ] {
        let (world, mut server) =
            with_plan(with_env(), vec![step("a", "true", &[])], &[("a", &[work])]);
        let waiting = run(&mut server, json!({}));
        assert_eq!(waiting["status"], "needs_review", "{work}");
        assert_says(warning(&server.status(&task_of(&waiting, 0)), "private_files"), &[named]);
        assert_eq!(world.sh("git log --oneline -S PASSWORD workbuddy/wp-1"), "");
    }
}

#[test]
fn an_ignored_file_that_comes_into_sight_is_not_committed() {
    let work = "echo dist > .gitignore; touch server/.env.example";
    let (world, mut server) =
        with_plan(with_env(), vec![step("a", "true", &[])], &[("a", &[work])]);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(
        world.sh("git ls-tree -r --name-only workbuddy/wp-1 server"),
        "server/.env.example\nserver/app\n"
    );
}

#[test]
fn nor_is_it_applied_and_an_edit_to_it_stays_in_the_worktree() {
    let work =
        "echo dist > .gitignore; echo edited > server/local/settings; touch server/local/new";
    let world = with_env().editing(&[work]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    assert_says(warning(&task, "ignored_files"), &[": server/local/settings."]);
    world.write("server/.env", "rotated\n");
    assert_has(
        &server.deliver(&task, "apply").unwrap()["delivered"],
        json!({
            "written": [".gitignore", "server/local/new"],
            "leftOut": ["server/local/settings"],
        }),
    );
    gc(&world, &[]);
    assert_eq!(world.sh("cat server/.env server/local/settings"), format!("rotated\n{SECRET}"));
    assert!(worktree(&task).join("server/local/settings").exists());
}

#[test]
fn an_environment_that_the_worker_makes_anew_is_not_applied() {
    let make = "mkdir -p .venv/bin; touch .venv/pyvenv.cfg";
    let work = format!("rm -r .venv; {make} .venv/.lock a; echo new > .venv/bin/python");
    let world = World::new().repository(&[("a.py", "")]).editing(&[&work]);
    world.sh(&format!("{make} .venv/bin/python; echo '*' > .venv/.gitignore"));
    let mut server = world.serve();
    let task = server.approved(json!({}));
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"delivered": {"written": ["a"]}}));
}

#[test]
fn a_persons_edit_to_a_copied_file_keeps_the_worktree() {
    for has_second_round in [false, true] {
        let world = with_env().editing(&["touch a", "touch b"]);
        let mut server = world.serve();
        let mut task = server.run(isolated(json!({})));
        // The clock of file times is coarser than that of the task's end.
        let ended = SystemTime::now();
        let notes = worktree(&task).join("server/local/notes");
        until("a later file time", || {
            world.write(&notes, "mine");
            (notes.metadata().unwrap().modified().unwrap() > ended).then_some(())
        });
        world.write(worktree(&task).join("server/.env"), "KEY=new\n");
        if has_second_round {
            server.request_changes(&task, "more");
            task = server.resume(&task, json!({}));
        }
        server.approve(&task).unwrap();
        let applied = server.deliver(&task, "apply").unwrap();
        assert_eq!(applied["delivered"]["leftOut"], json!(["server/.env", "server/local"]));
        gc(&world, &[]);
        assert!(notes.exists());
    }
}

#[test]
fn a_step_that_changes_dependencies_waits_until_something_installs_them() {
    let steps = vec![step("a", "true", &[]), step("b", "test -e node_modules/dep", &["a"])];
    let remove = "echo {} > package.json; rm -r node_modules/dep";
    let (world, mut server) =
        with_plan(with_modules(), steps, &[("a", &[remove]), ("b", &["touch b"])]);
    let waiting = run(&mut server, json!({}));
    assert_eq!(waiting["status"], "needs_review");
    let task = server.status(&task_of(&waiting, 0));
    assert_says(warning(&task, "stale_dependencies"), &["`setup`", ": package.json."]);

    let install = "grep -q '\"dep\"' package.json || rm -r node_modules/dep # install";
    run(&mut server, json!({"setup": install}));
    server.approve(&task).unwrap();
    let ended = run(&mut server, json!({}));
    assert_eq!(column(&ended["steps"], "status"), json!(["succeeded", "failed"]));
    assert_eq!(world.sh("ls node_modules"), "dep\n");
}

#[test]
fn a_dependency_that_nothing_installed_is_no_plain_pass() {
    let add = r#"echo '{"dependencies": {"dep": "2"}}' > package.json"#;
    let script = r#"echo '{"dependencies": {"dep": "1"}, "scripts": {}}' > package.json"#;
    for (work, check, kinds) in [
        (add, "true", json!(["stale_dependencies"])),
        (add, "true || npm ci", json!([])),
        (&format!("{add}; touch node_modules/dep/new"), "true", json!(["dependencies_changed"])),
        (script, "true", json!([])),
    ] {
        let world = with_modules().editing(&[work]);
        let task = world.serve().run(isolated(json!({"checks": check})));
        assert_eq!(column(&task["warnings"], "kind"), kinds, "{work}");
    }
}

#[test]
fn a_run_commits_no_environment_and_says_which_named_file_its_steps_lack() {
    let world = World::new().repository(&[(".worktreeinclude", ".env\n")]);
    world.sh("mkdir .venv; touch .venv/pyvenv.cfg .env");
    let (world, mut server) =
        with_plan(world, vec![step("a", "test -e .venv/pyvenv.cfg", &[])], &[("a", &["touch a"])]);
    let ended = run(&mut server, json!({}));
    assert_eq!(ended["status"], "succeeded");
    assert_eq!(world.sh("git ls-tree -r --name-only workbuddy/wp-1"), ".worktreeinclude\na\n");
    let task = server.status(&task_of(&ended, 0));
    assert_says(warning(&task, "not_copied"), &[".env (git does not ignore it)"]);
}
