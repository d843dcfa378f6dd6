//! A scratch copy is not the checkout. It must not reach it, and what it lacks proves nothing.

use super::*;

fn forgiving() -> Value {
    tested(json!({"allowOldFailures": true}))
}

#[test]
fn a_link_into_the_checkout_leads_into_the_copy() {
    let world = shop(&[FIX]);
    world.write(".git/info/exclude", "self\n");
    world.sh("ln -s \"$PWD\" self");
    world.write("tests/price.sh", "echo run >> self/visits; grep -qx 11 self/price\n");
    let task = world.serve().run(tested(json!({})));
    assert_has(&task, json!({"proof": "passed", "tests": {"fixed": ["price"]}}));
    assert_eq!(world.read("visits"), "run\n");
}

#[test]
fn in_place_the_variable_for_the_checkout_names_the_copy() {
    let world = shop(&[FIX]);
    world.write("tests/name.sh", "echo run >> \"$WB_SOURCE_DIR/visits\"\n");
    let task = world.serve().run(tested(json!({})));
    assert_has(&task, json!({"proof": "passed", "tests": {"fixed": ["price"]}}));
    assert_eq!(world.read("visits"), "run\n");
}

#[test]
fn a_copy_has_no_remote_to_push_to() {
    let world = shop(&[FIX]);
    world.write("tests/name.sh", "git push -q origin HEAD:refs/heads/pushed; true\n");
    assert_eq!(world.serve().run(tested(json!({})))["tests"]["fixed"], json!(["price"]));
    assert_eq!(world.sh("git branch --list pushed"), "");
}

#[test]
fn a_check_that_would_leave_old_code_elsewhere_runs_only_once() {
    for (before, note) in [
        ("cd ~/link", "reaches the checkout by ~/link"),
        ("export CARGO_TARGET_DIR=~/shared", "would build the old code in ~/shared"),
        ("true || make install", "`make install` would leave the old code installed"),
        ("true || ~/venv/bin/pip install .", "would install the old code in"),
    ] {
        let world = shop(&[FIX]);
        world.sh("ln -s \"$PWD\" ~/link; mkdir -p ~/venv/bin; cd ~/venv
                  touch pyvenv.cfg bin/python3; chmod +x bin/python3");
        let task = world.serve().run(tested(json!({"checks": [format!("{before}; {CHECK}")]})));
        assert_says(&task["tests"]["notes"], &[note]);
        assert_eq!(places(&world).len(), 1, "{before}");
    }
}

#[test]
fn a_base_that_lacks_a_build_excuses_no_failure() {
    for (ignored, work) in [("built\n", "true"), ("", "true"), ("built\n", "cp name built")] {
        let world = shop(&[&format!("{FIX}; echo other > name; {work}")]);
        world.write(".git/info/exclude", ignored);
        world.write("tests/name.sh", "grep -qx shop built\n");
        let checks = json!({"checks": ["test -e built || cp name built", CHECK]});
        let task = world.serve().run(merged(forgiving(), checks));
        assert_has(&task, json!({"proof": "failed", "tests": {"failing": ["name"]}}));
        assert_says(&task["tests"]["notes"], &["built", "put both in one check"]);
    }
}

#[test]
fn an_ignored_fixture_is_copied_until_the_worker_rewrites_it() {
    for (work, proof, raised) in [
        (FIX, "passed", json!(null)),
        ("echo 10 > data/wanted", "doubtful", json!([{"kind": "ignored_files"}])),
        ("rm data/wanted; echo 12 > data/wanted", "failed", json!(null)),
    ] {
        let world = shop(&[work]);
        world.write(".git/info/exclude", "data/\n");
        world.write("data/wanted", "11\n");
        world.write("tests/price.sh", "cmp price data/wanted\n");
        let task = world.serve().run(forgiving());
        assert_has(&task, json!({"proof": proof, "doubts": raised}));
    }
}

#[test]
fn a_pass_on_what_setup_built_from_the_old_code_is_doubted() {
    let world = shop(&["echo other > name"]);
    world
        .sh("echo built > .gitignore; echo 11 > price; echo 'grep -qx shop built' > tests/name.sh");
    let task = world.serve().run(tested(isolated(json!({"setup": "cp name built"}))));
    assert_has(&task, json!({"checksPassed": true, "proof": "doubtful"}));
    assert_says(&task["doubts"], &["`setup`"]);
}

#[test]
fn in_place_an_edit_to_the_tests_above_the_directory_is_doubted() {
    let files = [("run-tests.sh", RUNNER), ("tests/price.sh", "grep -qx 11 app/price\n")];
    let world = World::new().repository(&files).editing(&["echo true > ../tests/price.sh"]);
    let cwd = world.write("app/price", "10\n").with_file_name("");
    let checks = [format!("cd .. && {CHECK}")];
    let task = world.serve().run(tested(json!({"cwd": cwd, "checks": checks})));
    assert_eq!(doubts(&task), json!(["outside_code"]));
    assert_says(&task["doubts"], &["tests/price.sh"]);
}
