//! What a worktree is given beyond the files that git lists.

use super::*;

/// A project with a workspace's `node_modules`, as a package manager would leave them.
fn with_modules(worker: &str) -> World {
    let files = [(".gitignore", "node_modules\n"), ("packages/lib/code", "old\n")];
    let world = World::new().repository(&files).editing(&[worker]);
    world.sh("mkdir -p node_modules/dep node_modules/.bin node_modules/.cache packages/lib/node_modules
         echo 1 > node_modules/dep/version; touch node_modules/.cache/stale
         ln -s ../packages/lib node_modules/relative; ln -s \"$PWD/packages/lib\" node_modules/absolute
         ln -s ../../../node_modules/dep packages/lib/node_modules/dep
         printf '#!/bin/sh\\ncat \"%s/packages/lib/code\"\\n' \"$PWD\" > node_modules/.bin/show
         chmod 555 node_modules/.bin/show");
    world
}

#[test]
fn dependencies_are_copied_and_lead_to_the_worktrees_own_code() {
    let world = with_modules("echo new > packages/lib/code; echo 2 > node_modules/dep/version");
    let check =
        "cd node_modules; .bin/show; cat */code ../packages/lib/node_modules/dep/version; ls -A";
    let mut server = world.serve();
    let task = server.approved(json!({"checks": check}));
    assert_eq!(output_of(&task), "new\nnew\nnew\n2\n.bin\nabsolute\ndep\nrelative");
    assert_eq!(column(&task["warnings"], "kind"), json!(["dependencies_changed"]));
    assert_eq!(world.sh("node_modules/.bin/show; cat node_modules/dep/version"), "old\n1\n");

    let applied = server.deliver(&task, "apply").unwrap();
    assert_has(&applied["delivered"], json!({"written": ["packages/lib/code"], "leftOut": null}));
}

#[test]
fn a_setup_that_makes_the_folder_itself_keeps_working() {
    for (setup, check, is_shared) in [
        ("ln -s \"$WB_SOURCE_DIR/node_modules\" node_modules", "test -L node_modules", true),
        ("mkdir node_modules", "test -z \"$(ls node_modules)\"", false),
        ("mkdir node_modules; ln -s \"$WB_SOURCE_DIR\"/node_modules/* node_modules/", "true", true),
        ("sh link-here", "test -L node_modules", true),
        ("sh link-as", "test -L node_modules", true),
        ("cat node_modules/dep/version", "test -d node_modules/dep", false),
    ] {
        let world = with_modules("touch a");
        world.write("link-here", "ln -s \"$WB_SOURCE_DIR/node_modules\" .");
        world.write("link-as", "ln -s \"$WB_SOURCE_DIR/node_modules\" node_modules");
        let task = world.serve().run(isolated(json!({"setup": setup, "checks": check})));
        assert_eq!(task["checksPassed"], true, "{setup}: {task:#}");
        assert_eq!(warning(&task, "uses_checkout").is_string(), is_shared, "{setup}");
        assert!(worktree(&task).join("packages/lib/node_modules").is_dir());
        assert_eq!(world.sh("ls node_modules"), "absolute\ndep\nrelative\n");
    }
}

#[test]
fn a_setup_that_fails_either_way_is_reported_as_it_failed_with_the_dependencies() {
    let world = with_modules("touch a");
    let task = world.serve().run(isolated(json!({"setup": "node_modules/.bin/show && exit 5"})));
    assert_says(&task["failure"]["message"], &["code 5", "old"]);
}

#[test]
fn past_the_limit_nothing_is_copied_and_the_users_own_stays_out_of_reach() {
    let world = World::new().repository(&[(".gitignore", ".venv\n")]).editing(&["touch a"]);
    world.sh(
        "mkdir .venv; touch .venv/pyvenv.cfg; dd if=/dev/null of=.venv/huge bs=1048576 seek=4097",
    );
    world.executable("work/项目 one/.venv/bin/installer", "#!/bin/sh\n");
    let path = format!("{}/.venv/bin:/usr/bin:/bin", world.project.display());
    let world = world.with("PATH", path);
    let task = world.serve().run(isolated(json!({"checks": "command -v installer"})));
    // On a disk that shares blocks there is no limit on bytes.
    match warning(&task, "not_copied") {
        Value::Null => assert!(output_of(&task).starts_with(text(&task["worktree"]))),
        message => {
            assert_says(message, &["`setup`", ".venv (over the limit", "4 GiB"]);
            assert_eq!(task["checksPassed"], false);
        }
    }
}

#[test]
fn worktreeinclude_names_ignored_files_however_it_was_saved() {
    let world = World::new().repository(&[(".gitignore", ".env*\ndata/\n")]).editing(&["touch a"]);
    world.sh("mkdir -p data/夹 sub; touch .env .env.prod sub/.env data/big data/夹/a.json data/夹/no.json");
    let mut server = world.serve();
    for content in as_saved(".env\n# comment\ndata/**/*.json\n!no.json\nmissing\n") {
        world.write(".worktreeinclude", content);
        let task = server.run(isolated(json!({"checks": "find .env* sub data -type f"})));
        assert_eq!(output_of(&task), ".env\nsub/.env\ndata/夹/a.json");
        assert_has(&task, json!({"warnings": [], "changes": {"fileCount": 1}}));
    }
}

#[test]
fn a_check_that_names_the_checkout_is_no_plain_pass() {
    let world = World::new().repository(&[("a", "good\n")]).editing(&["echo bad > a"]);
    let mut server = world.serve();
    let check = format!("cd '{}' && grep good a", world.project.display());
    let first = server.run(isolated(json!({"checks": check})));
    server.request_changes(&first, "again");
    for task in [&server.resume(&first, json!({})), &first] {
        assert_says(warning(task, "uses_checkout"), &["names the checkout"]);
    }
}

#[test]
fn no_link_lets_a_worktree_write_to_the_users_dependencies() {
    let world =
        World::new().repository(&[(".gitignore", ".venv/\nvenv/\n")]).editing(&["touch .venv/new"]);
    world.sh("mkdir -p ../kept venv/bin; touch ../kept/pyvenv.cfg venv/pyvenv.cfg
              ln -s \"$PWD/../kept\" .venv; echo \"$PWD\" > venv/bin/launcher");
    let setup = "mkdir venv; ln -s \"$WB_SOURCE_DIR\"/venv/* venv/";
    let task = world.serve().run(isolated(json!({"setup": setup})));
    assert!(worktree(&task).join(".venv/new").exists());
    assert_eq!(
        world.sh("ls .venv/; cat venv/bin/launcher"),
        format!("pyvenv.cfg\n{}\n", world.project.display())
    );
}

#[test]
fn a_setup_may_link_or_read_a_file_that_we_would_copy() {
    let files = [
        (".gitignore", ".env\n"),
        (".worktreeinclude", ".env\n"),
        ("link", "ln -s \"$WB_SOURCE_DIR/.env\" ."),
    ];
    let world = World::new().repository(&files).editing(&["touch a"]);
    world.write(".env", "key\n");
    let mut server = world.serve();
    for setup in ["ln -s \"$WB_SOURCE_DIR/.env\" .env", "sh link", "cp .env other"] {
        assert_eq!(
            output_of(&server.run(isolated(json!({"setup": setup, "checks": "cat .env"})))),
            "key"
        );
    }
}

#[test]
fn an_environment_that_git_does_not_ignore_is_copied_whole_and_never_delivered() {
    let world =
        World::new().repository(&[(".gitignore", "build/\n")]).editing(&["touch a .venv/new"]);
    world.sh("mkdir -p .venv/build; touch .venv/pyvenv.cfg .venv/build/part");
    let mut server = world.serve();
    let task = server.approved(json!({"checks": "test -e .venv/build/part"}));
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"delivered": {"written": ["a"]}}));
}

#[test]
fn the_environment_that_the_user_chose_comes_before_the_projects() {
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let world = World::new()
            .repository(&[(".gitignore", ".venv\n"), ("a.py", "")])
            .editing(&["touch a"]);
        world.sh("mkdir -p .venv ../chosen; touch .venv/pyvenv.cfg ../chosen/pyvenv.cfg");
        world.executable("work/项目 one/.venv/bin/which-one", "#!/bin/sh\necho leftover\n");
        world.executable("work/chosen/bin/which-one", "#!/bin/sh\necho chosen\n");
        let chosen = world.dir("chosen");
        let world = world
            .with("PATH", format!("{}/bin:/usr/bin:/bin", chosen.display()))
            .with(variable, chosen);
        for isolation in ["none", "worktree"] {
            let task = world.serve().run(json!({"isolation": isolation, "checks": "which-one"}));
            assert_eq!(output_of(&task), "chosen", "{variable}, {isolation}");
        }
    }
}

#[test]
fn an_edit_to_the_source_of_a_copied_extension_is_no_plain_pass() {
    let files = [(".gitignore", "*.so\n"), ("a.py", ""), ("fast.c", "")];
    let world = World::new().repository(&files).editing(&["echo broken > fast.c"]);
    world.write("fast.so", "");
    let task = world.serve().run(isolated(json!({"checks": "test -e fast.so"})));
    assert_eq!(task["checksPassed"], true);
    assert_says(warning(&task, "stale_build"), &["changed: fast.c."]);
}

#[test]
fn a_round_after_a_cancelled_copy_has_all_the_dependencies() {
    let world = with_modules("touch a");
    world.sh("cd node_modules/dep; seq 5000 | xargs touch");
    let mut server = world.serve();
    let task = server.begin(isolated(json!({"checks": "ls node_modules/dep | grep -c ."})));
    until("the copy", || worktree(&task).join("node_modules/dep").exists().then_some(()));
    // If the task was quicker than the cancel, this is an ordinary second round.
    server.on("cancel", &task, json!({})).unwrap();
    server.wait(&task);
    server.request_changes(&task, "go on");
    assert_eq!(output_of(&server.resume(&task, json!({}))), "5001");
}

#[test]
fn an_install_into_the_copy_of_an_outside_environment_is_named() {
    let world = World::new().repository(&[("a.py", "")]).editing(&["touch a \"$VIRTUAL_ENV/new\""]);
    world.sh("mkdir ../chosen; touch ../chosen/pyvenv.cfg");
    let chosen = world.dir("chosen");
    let world = world.with("VIRTUAL_ENV", &chosen);
    let task = world.serve().run(isolated(json!({})));
    assert_says(warning(&task, "dependencies_changed"), &[&format!(": {}.", chosen.display())]);
    assert!(!chosen.join("new").exists());
}

#[test]
fn a_file_that_only_setup_makes_is_named_unless_it_is_installed() {
    let world = World::new().repository(&[("a.py", "")]).editing(&["touch a"]);
    let setup = "mkdir node_modules; touch generated node_modules/dep";
    let task = world.serve().run(isolated(json!({"setup": setup})));
    assert_says(warning(&task, "setup_changed_files"), &[": generated."]);
}

#[test]
fn a_program_that_the_copy_lacks_has_to_be_installed_there() {
    let world = with_modules("touch a");
    let task = world.serve().run(isolated(json!({"checks": "node_modules/.bin/jest"})));
    assert_says(warning(&task, "check_not_runnable"), &["have the worker install", ": jest."]);
}
