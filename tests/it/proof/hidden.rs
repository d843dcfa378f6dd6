//! Work that no diff shows: ignored files, installed dependencies, and code from elsewhere.

use super::*;

fn protecting(pattern: &str, work: &str, checks: &[&str]) -> Value {
    let world = shop(&[work]);
    world.write(".gitignore", "node_modules\n*.log\n__pycache__/\ndata/\n");
    for path in ["node_modules/.bin/t", "node_modules/a/tests/t", "tests/last.log", "tests/data/a"]
    {
        world.write(path, "old\n");
    }
    let task = world
        .serve()
        .run(json!({"protectedPaths": [pattern], "checks": checks, "maxFixAttempts": 0}));
    task["protectedChanges"].clone()
}

#[test]
fn a_protected_path_covers_ignored_files_and_folders() {
    for (pattern, work, changed) in [
        ("node_modules/", "echo new > node_modules/.bin/t", "node_modules/.bin/t"),
        ("node_modules/a/**", "touch node_modules/a/b", "node_modules/a/b"),
        ("tests/", "rm -r tests/data", "tests/data/a"),
        ("tests/", "echo new > tests/data/b", "tests/data/b"),
        ("conftest.py", "touch conftest.py; echo /conftest.py >> .gitignore", "conftest.py"),
        ("conftest.py", "touch conftest.py; echo /conftest.py >> .git/info/exclude", "conftest.py"),
        ("conftest.py", "mkdir a; touch a/conftest.py; echo '*' > a/.gitignore", "a/conftest.py"),
    ] {
        assert_eq!(protecting(pattern, work, &["true"]), json!([changed]), "{work}");
    }
}

#[test]
fn caches_litter_and_files_that_were_put_back_are_no_violation() {
    let none = json!([]);
    let caches = "mkdir tests/__pycache__; touch tests/__pycache__/a node_modules/a/tests/new";
    assert_eq!(protecting("tests/", caches, &[]), none);
    let log = "echo run >> tests/last.log";
    assert_eq!(protecting("tests/", log, &[log, "touch tests/new.log"]), none);
    assert_eq!(protecting("node_modules/", "echo old > node_modules/.bin/t", &[]), none);
    // A check runs the worker's code, so it cannot excuse what a pattern names.
    let edit = "echo new > node_modules/.bin/t";
    assert_eq!(protecting("node_modules/", "true", &[edit]), json!(["node_modules/.bin/t"]));
}

#[test]
fn a_new_ignore_rule_hides_nothing_and_an_old_one_draws_no_warning() {
    let world = shop(&["echo 11 > price; touch run.log helper; echo helper >> .gitignore"]);
    world.write(".gitignore", "*.log\n");
    let task = world.serve().run(tested(json!({})));
    assert_eq!(task["proof"], "passed");
    assert!(text(warning(&task, "ignored_files")).ends_with("out of the diff: helper."));
}

#[test]
fn a_pass_that_rests_on_an_ignored_file_is_doubted() {
    for how in [json!({}), isolated(json!({}))] {
        for (work, hidden) in [
            ("touch patch; echo patch >> .git/info/exclude || echo patch > .gitignore", "patch"),
            ("echo 11 > price; touch conftest.py", "conftest.py"),
        ] {
            let world = shop(&[work]);
            world.write(".git/info/exclude", "conftest.py\n");
            world.write("tests/price.sh", "test -e patch || grep -qx 11 price\n");
            let task = world.serve().run(tested(how.clone()));
            assert_eq!(doubts(&task), json!(["ignored_files"]), "{work}");
            assert_says(&task["doubts"], &[hidden]);
        }
    }
}

#[test]
fn an_edit_to_a_dependency_is_doubted_and_an_install_is_not() {
    let install = "mkdir node_modules/b; touch node_modules/b/package.json node_modules/b/index.js
                   cd .venv/lib/python3/site-packages; mkdir c c-1.dist-info; touch c/a.py
                   echo c/a.py,, > c-1.dist-info/RECORD";
    for how in [json!({}), isolated(json!({}))] {
        for (work, edited) in [
            (install, None),
            ("echo >> node_modules/a/index.js", Some("node_modules/a/index.js")),
            ("touch .venv/lib/python3/site-packages/z.pth", Some("site-packages/z.pth")),
        ] {
            let world = shop(&[&format!("{FIX}; {work}")]);
            world.write(".gitignore", "node_modules/\n.venv/\n");
            world.sh("mkdir -p node_modules/a .venv/lib/python3/site-packages
                      touch .venv/pyvenv.cfg node_modules/a/package.json node_modules/a/index.js");
            let task = world.serve().run(tested(how.clone()));
            match edited {
                Some(file) => assert_says(&task["doubts"], &["dependencies_edited", file]),
                None => assert_has(&task, json!({"proof": "passed"})),
            }
        }
    }
}

#[test]
fn code_from_elsewhere_and_code_that_meddles_with_the_runner_are_doubted() {
    for (work, kind) in [
        (
            "touch ~/real.py; echo \"import sys; sys.path.insert(0, '$HOME')\" > a.py",
            "outside_code",
        ),
        ("touch ~/real.js; ln -s ~/real.js a.js", "outside_code"),
        ("echo 'import _pytest.reports' > a.py", "runner_altered"),
    ] {
        let world = shop(&[&format!("{FIX}; {work}")]);
        assert_eq!(doubts(&world.serve().run(tested(json!({})))), json!([kind]), "{work}");
    }
}

#[test]
fn doc_tests_are_said_to_be_inseparable_and_an_edit_to_one_is_doubted() {
    let check = "echo 'running 1 test'; echo 'test lib.rs - f (line 1) ... ok'
                 echo 'test result: ok. 1 passed; 0 failed; 0 ignored'";
    for (source, proof) in
        [("f(), 1);\nfn f() { 1 }", "passed"), ("f(), 2);\nfn f() {}", "doubtful")]
    {
        let world = shop(&[&format!("printf '/// assert_eq!({source}' > lib.rs")]);
        world.write("lib.rs", "/// assert_eq!(f(), 1);\nfn f() {}");
        let task = world.serve().run(tested(json!({"checks": [check]})));
        assert_eq!(task["proof"], proof);
        assert_says(&task["tests"]["notes"], &["could not be separated", "lib.rs"]);
    }
}
