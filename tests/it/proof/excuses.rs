//! A failure is excused only if it is known to be the one that was allowed.

use super::*;
use crate::{
    converge::{overriding, supplied},
    runs::{run, step, task_of},
};

#[test]
fn an_override_of_a_named_test_does_not_cover_a_suite_that_no_longer_starts() {
    let suite = "test ! -e unbuildable || exit 1
                 echo TAP version 13; echo 'ok 1 - y'
                 if [ -e x ]; then echo 'not ok 2 - x'; exit 1; fi; echo 'ok 2 - x'";
    for (later_work, status) in [("touch other", "succeeded"), ("touch unbuildable", "failed")] {
        let world = World::new().repository(&[("suite.sh", suite)]);
        let steps = vec![step("a", "sh suite.sh", &[]), step("b", "true", &["a"])];
        let mut server = supplied(&world, steps, &[("a", &["touch x"]), ("b", &[later_work])]);
        let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
        server.on("review", &task_of(&stuck, 0), overriding("x is outdated")).unwrap();
        assert_has(&run(&mut server, json!({})), json!({"status": status, "proof": "failed"}));
    }
}

/// Its test `name` needs the folder `built`.
fn shop_that_needs_setup(work: &str) -> World {
    let world = shop(&[work]);
    world.write("tests/name.sh", "grep -qx shop built/name && grep -qx shop name\n");
    world
}

#[test]
fn a_base_whose_setup_fails_excuses_no_failure() {
    let world = shop_that_needs_setup("echo other > name");
    world.write(".gitignore", "built/\n");
    let works_once = "mkdir \"$HOME/used\" && mkdir built && cp name built";
    let options = json!({"setup": works_once, "allowOldFailures": true});
    let mut server = world.serve();
    let task = server.run(tested(isolated(options.clone())));
    assert_has(&task, json!({"proof": "failed", "tests": {"failing": ["name", "price"]}}));
    assert_says(&task["tests"]["notes"], &["`setup` fails"]);

    // Nor is that run of the base remembered for the next task.
    world.sh("rmdir \"$HOME/used\"");
    assert_eq!(server.run(tested(isolated(options)))["proof"], "failed");
}

#[test]
fn a_setup_that_trips_over_its_own_recorded_files_still_leaves_a_base() {
    let world = shop_that_needs_setup("touch other");
    let options = json!({"setup": "mkdir built && cp name built", "allowOldFailures": true});
    let task = world.serve().run(tested(isolated(options)));
    assert_has(&task, json!({"proof": "no_worse", "tests": {"stillFailing": ["price"]}}));
}

#[test]
fn tests_that_pass_after_a_change_that_no_snapshot_shows_are_doubted() {
    let world = shop(&["rm tests/price.sh"]);
    let git = world.executable("bin/git", "#!/bin/sh\nexit 1\n");
    let path = format!("{}:{}", git.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let world = world.with("PATH", path);
    let task = world.serve().run(tested(json!({})));
    assert_has(&task, json!({"checksPassed": true, "proof": "doubtful", "changes": null}));
    assert_eq!(doubts(&task), json!(["not_compared"]));
}

#[test]
fn a_pass_from_before_a_broken_repair_is_shown_as_out_of_date() {
    let first = json!([{"bash": "echo 11 > price; touch guarded"}, {"say": "done"}]);
    let repair = json!([{"bash": "rm guarded; echo 0 > price"}, {"fail": ["boom", 500]}]);
    let world = World::new().repository(&SHOP).worker(json!([first, repair]));
    let task = world.serve().run(json!({"checks": CHECK, "protectedPaths": "guarded"}));
    assert_has(&task, json!({"status": "failed", "checksPassed": null}));
    assert_says(&stdout(&world.run(&["show", text(&task["taskId"])])), &["passed", "out of date"]);
}
