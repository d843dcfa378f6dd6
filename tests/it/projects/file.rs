//! `.workbuddy.toml`.

use super::*;
use crate::{
    planning::with_answers,
    runs::{plan_of, run, script_steps, step, task_of},
};

const FILE: &str = r#"# 项目的默认值
checks = ["cat ready secret"]
setup = "echo set up > ready"
protected_paths = ["tests/golden/"]
copy = ["secret"]
isolation = "worktree"
max_fix_attempts = 0
max_turns = 7
"#;

fn project() -> World {
    let files = [(".workbuddy.toml", FILE), (".gitignore", "secret\n"), ("tests/golden/a", "1\n")];
    let world = World::new().repository(&files);
    world.write("secret", "copied\n");
    world
}

#[test]
fn it_gives_defaults_however_it_was_saved_and_a_call_replaces_them() {
    let world = project().editing(&["echo 2 > tests/golden/a"]);
    let mut server = world.serve();
    for content in as_saved(FILE) {
        world.write(".workbuddy.toml", content);
        let task = server.run(json!({}));
        assert_eq!(output_of(&task), "set up\ncopied");
        assert_has(&task, json!({"protectedChanges": ["tests/golden/a"], "fixAttempts": 0}));
    }
    assert_says(&world.call(0), &["\"7\"", "tests/golden/", "/.workbuddy.toml"]);

    let own = json!({"checks": "true", "isolation": "none", "protectedPaths": "other"});
    assert_has(
        &server.run(own),
        json!({"worktree": null, "checks": [{"command": "true"}], "protectedChanges": []}),
    );
    let in_worktree = |flags: &[&str]| {
        let output = world.run(&[&["run", "x", "--json", "--criteria=y"], flags].concat());
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["worktree"].is_string()
    };
    assert_eq!([in_worktree(&[]), in_worktree(&["--in-place"])], [true, false]);
}

#[test]
fn from_a_subfolder_its_commands_and_patterns_still_start_at_the_top() {
    let world = project().editing(&["echo 2 > golden/a"]);
    let task = world.serve().run(json!({"cwd": world.project.join("tests")}));
    assert_eq!(output_of(&task), "set up\ncopied");
    assert_eq!(task["protectedChanges"], json!(["golden/a"]));
}

#[test]
fn it_is_read_once_and_no_worker_may_change_or_make_it() {
    let weaken =
        "echo 'checks = [\"true\"]' > \"$(git rev-parse --show-toplevel)/.workbuddy.toml\"";
    for (cwd, named) in [("", ".workbuddy.toml"), ("tests", "../.workbuddy.toml")] {
        let world = project().editing(&[weaken]);
        let mut server = world.serve();
        let arguments =
            json!({"cwd": world.project.join(cwd), "isolation": "none", "protectedPaths": "x"});
        let first = server.run(arguments);
        server.request_changes(&first, "put it back");
        assert_has(
            &server.resume(&first, json!({})),
            json!({"protectedChanges": [named], "checksPassed": false}),
        );
    }
    let world = World::new().repository(&[]).editing(&[weaken]);
    assert_eq!(world.serve().run(json!({}))["protectedChanges"], json!([".workbuddy.toml"]));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let world = World::new().with("OPENAI_API_KEY", "a-key-that-is-long");
    let mut server = world.serve();
    for (line, says) in [
        ("cheks = \"x\"", "Did you mean `checks`"),
        ("checks = [“x”]", "straight quotes"),
        ("max_turns = 0", "from 1 to 1000"),
        ("isolation = \"yes\"", "`worktree`"),
        ("copy = [\"a{\"]", ".gitignore"),
        ("[checks]", "up to 50 strings"),
        ("sandbox = false", "cannot set `sandbox`"),
        ("allowed_roots = [\"/\"]", "cannot set"),
        ("openai_api_key = \"a-key-that-is-long\"", "cannot set"),
        ("checks = \"curl -H a-key-that-is-long\"", "holds a key"),
    ] {
        world.write(".workbuddy.toml", format!("setup = \"true\"\n\n{line}\n"));
        let error = server.try_start(json!({})).unwrap_err();
        assert_says(&error, &["invalid_argument", ".workbuddy.toml line 3", says]);
        assert!(!error.to_string().contains("a-key"));
    }
    assert_says(&stdout(&world.run(&["doctor", "--json"])), &[".workbuddy.toml line 3"]);
}

#[test]
fn a_runs_steps_and_last_checks_follow_it() {
    let steps = vec![step("a", "cat ready secret", &[]), step("b", "true", &[])];
    let (world, _planner) = with_answers(project(), &[plan_of(steps)]);
    script_steps(
        &world,
        &[("a", &["touch a"]), ("b", &["echo 2 > tests/golden/a", "git checkout tests"])],
    );
    let mut server = world.serve();
    server.planned(json!({}));
    let failed = run(&mut server, json!({}));
    assert_eq!(column(&failed["steps"], "status"), json!(["succeeded", "failed"]));
    server.request_changes(&task_of(&failed, 1), "put it back");
    server.resume(&task_of(&failed, 1), json!({}));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}
