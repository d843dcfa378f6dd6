//! Plans that a person or a host writes.

use super::*;

const PLAN: &str = "# 重试上传

## 概要

Back off.

## Steps

### 1. Do a (`a`)

make a

Checks:
```
test -f a
```

### 2. Do b (`b`)

make b

After: `a`

Checks:
```
test -f typo
```

## Acceptance criteria

- all is made
";

fn imported() -> World {
    let world = World::new().repository(&[]);
    world.write("../plan.md", PLAN);
    world.says(&["plan", "import", "../plan.md"]);
    world
}

/// An editor that changes the file with this script of sed's.
fn editor(world: &World, script: &str) -> String {
    let edit = format!("#!/bin/sh\nsed '{script}' \"$1\" > \"$1~\" && mv \"$1~\" \"$1\"\n");
    format!("'{}'", world.executable("my editor", &edit).display())
}

fn edit(world: &World, script: &str) -> std::process::Output {
    let mut command = world.program(BINARY);
    command.env("EDITOR", editor(world, script)).args(["plan", "edit", "wp-1"]).output().unwrap()
}

fn shown(world: &World) -> Value {
    world.json(&["plan", "show", "wp-1"])
}

#[test]
fn a_host_runs_a_plan_of_its_own_with_no_model() {
    let world = World::new().repository(&[]);
    let mut server = supplied(&world, vec![step("a", "test -f a", &[])], &[("a", &["touch a"])]);
    assert_has(
        &run(&mut server, json!({})),
        json!({"status": "succeeded", "steps": [{"id": "a", "proof": "passed"}]}),
    );
    assert_eq!(world.calls().len(), 1, "the worker was not asked to plan");
}

#[test]
fn a_supplied_plan_that_is_wrong_is_refused_with_the_cause() {
    let world = World::new().repository(&[]);
    let mut server = world.serve();
    let misspelt = merged(step("a", "", &[]), json!({"chekcs": ["true"]}));
    for (steps, cause) in [
        (vec![], "step"),
        (vec![step("a", "", &["z"])], "which is no step"),
        (vec![step("a", "", &["b"]), step("b", "", &["a"])], "cycle"),
        (vec![step("a", "", &[]), step("a", "", &[])], "unique"),
        (vec![misspelt], "chekcs"),
    ] {
        let refused =
            server.try_call("create_workplan", json!({"title": "t", "plan": plan_of(steps)}));
        assert_says(&refused.unwrap_err(), &["invalid_argument", cause]);
    }
    assert_eq!(world.json(&["plan", "list"])["plans"], json!([]));
}

#[test]
fn a_plan_is_imported_however_it_was_saved_and_from_what_we_print() {
    let world = imported();
    let first = shown(&world);
    assert_has(
        &first,
        json!({"title": "重试上传", "steps": [{"checks": ["test -f a"]}, {"depends_on": ["a"]}]}),
    );
    let printed = [world.says(&["plan", "show", "wp-1"]), format!("{first:#}")];
    for saved in [PLAN, &printed[0], &printed[1]].into_iter().flat_map(as_saved) {
        world.write("../我的 plan", saved);
        let id = world.json(&["plan", "import", "../我的 plan"])["plan_id"].clone();
        let copy = world.json(&["plan", "show", text(&id)]);
        assert_eq!((&copy["title"], &copy["steps"]), (&first["title"], &first["steps"]));
    }
}

#[test]
fn an_edit_makes_a_revision_and_no_edit_makes_none() {
    let world = imported();
    for nothing in ["", "d"] {
        assert!(edit(&world, nothing).status.success());
        assert_eq!(shown(&world)["revision"], 1);
    }
    assert_says(&stdout(&edit(&world, "s/typo/b/")), &["AFTER", "test -f b"]);
    assert_has(&shown(&world), json!({"revision": 2, "steps": [{}, {"checks": ["test -f b"]}]}));
}

#[test]
fn a_wrong_edit_is_kept_for_the_next_try() {
    let world = imported();
    let refused = edit(&world, "s/`a`$/`z`/; s/make b/make b, with care/");
    assert!(!refused.status.success());
    assert_says(&stderr(&refused), &["which is no step", "Your text is kept in"]);
    assert_eq!(shown(&world)["revision"], 1);

    let mut given_up = world.program(BINARY);
    let given_up = given_up.env("VISUAL", "false").args(["plan", "edit", "wp-1"]).output().unwrap();
    assert_says(&stderr(&given_up), &["the editor ended with an error"]);

    assert!(edit(&world, "s/`z`/`a`/").status.success());
    assert_eq!(shown(&world)["steps"][1]["instructions"], "make b, with care");
}

#[test]
fn an_edit_does_not_overwrite_a_revision_that_came_meanwhile() {
    let world = imported();
    world.write("../other.md", PLAN.replace("make a", "make a first"));
    let script = format!(
        "#!/bin/sh\n'{BINARY}' plan import ../other.md --into wp-1\necho '- and mine' >> \"$1\"\n"
    );
    let mut command = world.program(BINARY);
    command.env("EDITOR", world.executable("editor", &script));
    let refused = command.args(["plan", "edit", "wp-1"]).output().unwrap();
    assert_says(&stderr(&refused), &["revision 2 meanwhile", "Your text is kept in"]);
    assert!(world.state_holds("- and mine"));
    assert_has(&shown(&world), json!({"revision": 2, "acceptance_criteria": ["all is made"]}));
}

#[test]
fn the_list_of_plans_says_how_their_runs_went_and_a_run_takes_limits() {
    let world = imported();
    script_steps(&world, &[("a", &["touch a kept.lock"])]);
    let limits = ["--protect", "*.lock", "--max-turns", "7", "--timeout", "99"];
    assert!(!world.run(&[&["plan", "run", "wp-1"], &limits[..]].concat()).status.success());
    assert_says(&world.call(0), &["*.lock", "\"--max-turns\",\"7\""]);
    let listed = world.says(&["plan", "list"]);
    assert!(listed.contains("failed") && !listed.contains("ready"), "{listed}");

    let calls = world.calls().len();
    assert_says(&world.says(&["plan", "status", "wp-1"]), &["failed", "blocked", "plan edit wp-1"]);
    assert_eq!(world.calls().len(), calls);
}

#[test]
fn a_plan_on_standard_input_has_the_limit_of_a_file() {
    let world = World::new().repository(&[]);
    let import = |padding: usize| {
        let file = world.write("../plan.md", PLAN.to_owned() + &" ".repeat(padding));
        let mut import = world.program(BINARY);
        import.args(["plan", "import", "-"]).stdin(std::fs::File::open(file).unwrap());
        import.output().unwrap()
    };
    assert!(import(2 << 20).status.success());
    assert_says(&stderr(&import(8 << 20)), &["standard input", "8192 KiB"]);
}
