//! The shell, the PATH and the ports that checks get.

use super::*;

/// What a desktop app gives its servers.
const BARE_PATH: &str = "/usr/bin:/bin";

#[test]
fn checks_are_bash_and_a_pipe_into_a_viewer_hides_no_failure() {
    let world = World::new().editing(&["touch a"]);
    world.write("activate", "export READY=1\n");
    let checks = [
        "source ./activate && [[ $READY == 1 ]]",
        "yes | grep -q y",
        "(echo 1 failed; exit 3) 2>&1 | tail -5",
        "(exit 4) &> /dev/null",
    ];
    let task = world.serve().run(json!({"checks": checks, "maxFixAttempts": 0}));
    assert_eq!(column(&task["checks"], "exitCode"), json!([0, 0, 3, 4]));
    assert_eq!(task["checks"][2]["command"], checks[2]);
    assert_says(
        &task["checks"][2]["outputTail"],
        &["1 failed", "before the pipe exited with code 3"],
    );
}

#[test]
fn a_program_that_is_not_installed_spends_no_repair() {
    let world = World::new().editing(&["touch made-$$"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "no-such-runner --all | tail"}));
    assert_has(&task, json!({"checksPassed": false, "fixAttempts": 0}));
    assert_says(warning(&task, "check_not_runnable"), &["PATH: no-such-runner."]);
    assert_says(&task["next"], &["could not run"]);

    let mixed =
        server.run(json!({"checks": ["no-such-runner", "echo wrong; false"], "maxFixAttempts": 1}));
    assert_eq!(mixed["fixAttempts"], 1);
    let repair = world.call(2)["prompt"].clone();
    assert!(text(&repair).contains("wrong") && !text(&repair).contains("not found"));
}

#[test]
fn a_typo_in_the_workers_own_script_is_repaired() {
    let world = World::new().editing(&["echo ehco > test.sh", "echo true > test.sh"]);
    let task = world.serve().run(json!({"checks": "sh test.sh"}));
    assert_has(&task, json!({"checksPassed": true, "fixAttempts": 1, "warnings": []}));
}

#[test]
fn the_path_that_install_records_serves_checks_setup_and_filters() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    world.executable("tools/mine", "#!/bin/sh\ncat\n");
    world.executable("tools/ls", "#!/bin/sh\necho my own ls\n");
    world.write("../venv/pyvenv.cfg", "");
    let (tools, venv) = (world.root.join("tools"), world.dir("venv/bin"));
    let mut world =
        world.with("PATH", format!("{}:{}:{BARE_PATH}", venv.display(), tools.display()));
    world.sh(
        "git config filter.f.clean mine; git config filter.f.smudge mine
              git config filter.f.required true
              echo 'data filter=f' > .gitattributes; echo x > data; git add .; git commit -qm data",
    );
    assert!(world.run(&["install", "claude"]).status.success());
    let entry: Value = serde_json::from_str(&world.read("../../home/.claude.json")).unwrap();
    let recorded = text(&entry["mcpServers"]["workbuddy"]["env"]["WB_PATH"]);
    assert_eq!(recorded, format!("{}:{BARE_PATH}", tools.display()));

    world.set("PATH", format!("{}:{recorded}", world.dir("newer").display()));
    assert_says(&stdout(&world.run(&["doctor", "--json"])), &["claude lacks", "work/newer"]);

    let world = world.with("PATH", BARE_PATH).with("WB_PATH", recorded);
    let task =
        world.serve().run(isolated(json!({"setup": "mine", "checks": "ls; git diff --exit-code"})));
    assert_eq!((&task["checksPassed"], output_of(&task)), (&json!(true), "my own ls"));
}

#[test]
fn the_usual_folders_are_searched_last() {
    let world = World::new().editing(&["touch a"]).with("PATH", BARE_PATH);
    world.executable("home/.nvm/versions/node/v22.1.0/bin/from-nvm", "#!/bin/sh\necho found\n");
    world.executable("home/.local/bin/true", "#!/bin/sh\nexit 1\n");
    assert_eq!(output_of(&world.serve().run(json!({"checks": "env true && from-nvm"}))), "found");
}

#[test]
fn jobs_that_run_together_have_ports_of_their_own_and_know_the_checkout() {
    let note = "echo \"$WB_PORT $WB_SOURCE_DIR\" >> seen";
    let wait = "touch $HOME/$$.here; until [ $(ls $HOME | grep -c here) = 3 ]; do sleep 0.02; done";
    let world = World::new().repository(&[]).editing(&[&format!("{note}; {wait}")]);
    let mut server = world.serve();
    let arguments = isolated(json!({"setup": note, "checks": "uniq -c seen; echo $WB_PORT"}));
    let tasks = [(); 3].map(|()| server.begin(arguments.clone())).map(|task| server.wait(&task));
    let mut ports = tasks.map(|task| {
        let (seen, port) = output_of(&task).split_once('\n').unwrap();
        assert_eq!(seen.trim(), format!("2 {port} {}", world.project.display()));
        port.parse::<u16>().unwrap()
    });
    ports.sort();
    assert!(ports[0] + 10 <= ports[1] && ports[1] + 10 <= ports[2], "{ports:?}");
}

#[test]
fn a_port_that_something_else_serves_is_passed_over() {
    let world = World::new().editing(&["touch a"]);
    let mut server = world.serve();
    let mut port =
        || output_of(&server.run(json!({"checks": "echo $WB_PORT"}))).parse::<u16>().unwrap();
    // Another test's job may be trying the same port just then.
    let (first, _listener) = until("a port to serve", || {
        let first = port();
        Some((first, std::net::TcpListener::bind(("127.0.0.1", first + 9)).ok()?))
    });
    assert_ne!(port(), first);
}

#[test]
fn in_place_the_projects_virtual_environment_is_active() {
    let world =
        World::new().repository(&[(".gitignore", ".venv\n"), ("sub/a", "")]).editing(&["touch b"]);
    world.write(".venv/pyvenv.cfg", "");
    world.executable("work/项目 one/.venv/bin/runner", "#!/bin/sh\necho \"$VIRTUAL_ENV\"\n");
    let task = world.serve().run(json!({"cwd": world.project.join("sub"), "checks": "runner"}));
    assert_eq!(output_of(&task), world.project.join(".venv").to_str().unwrap());
}
