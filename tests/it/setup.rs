//! `install`, `doctor` and `config.toml`.

use std::fs;

use crate::support::*;

fn install(world: &World, args: &[&str]) -> String {
    let output = world.run(&[&["install"], args].concat());
    assert!(output.status.success(), "{}", stderr(&output));
    stdout(&output)
}

#[test]
fn install_keeps_the_rest_of_the_file_repeats_and_undoes_itself() {
    let world = World::new().with("OPENAI_API_KEY", "never-written-down");
    let toml = "# mine\r\nmodel = \"x\" # why\r\n\r\n[mcp_servers.other]\r\ncommand = \"o\"\r\n";
    let json = |section: &str| {
        format!(
            "{{\n  // mine\n  \"{section}\": {{\n    \"other\": {{ \"command\": \"o\" }}\n  }}\n}}\n"
        )
    };
    for (host, path, original) in [
        ("codex", world.root.join("home/.codex/config.toml"), toml.to_owned()),
        ("claude", world.root.join("home/.claude.json"), json("mcpServers")),
        ("cursor", world.root.join("home/.cursor/mcp.json"), json("mcpServers")),
        ("vscode", world.config_dir().join("Code/User/mcp.json"), json("servers")),
    ] {
        world.write(&path, &original);
        assert_says(&install(&world, &[host, "--print"]), &[BINARY]);
        assert_eq!(world.read(&path), original);
        install(&world, &[host, "--root", "."]);
        let installed = world.read(&path);
        assert_says(
            &installed,
            &["mine", "other", BINARY, "项目 one", &format!("{}/state", world.root.display())],
        );
        assert!(!installed.contains("never-written-down") && !installed.contains("approval"));
        // From elsewhere and with no roots given, it keeps those that are installed.
        assert!(
            world
                .program(BINARY)
                .args(["install", host])
                .env_remove("WB_ALLOWED_ROOTS")
                .current_dir("/")
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(world.read(&path), installed);
        install(&world, &[host, "--remove"]);
        assert_eq!(world.read(&path), original);
    }
    assert_says(
        &install(&world, &["codex", "--approve", "--print"]),
        &["default_tools_approval_mode", "tool_timeout_sec", "\"CODEBUDDY_API_KEY\""],
    );
}

#[test]
fn a_broken_host_file_is_named_and_left_alone() {
    let world = World::new();
    for (host, path) in [("codex", "home/.codex/config.toml"), ("cursor", "home/.cursor/mcp.json")]
    {
        let path = world.write(world.root.join(path), "\n{ broken");
        assert_says(&stderr(&world.run(&["install", host])), &[path.to_str().unwrap(), "line 2"]);
        assert_eq!(world.read(path), "\n{ broken");
    }
}

/// What `doctor` says of the one check that fails.
pub fn diagnosis(mut doctor: std::process::Command) -> Value {
    let output = doctor.arg("--json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let problems: Vec<&Value> = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["health"] == "problem")
        .collect();
    assert!(
        output.status.code() == Some(1) && problems.len() == 1 && problems[0]["fix"].is_string(),
        "{report:#}"
    );
    problems[0].clone()
}

#[test]
fn doctor_names_each_cause() {
    let world = World::new();
    assert!(world.run(&["doctor", "--live"]).status.success());
    let with = |name: &str, value: &std::path::Path| {
        let mut doctor = world.program(BINARY);
        doctor.arg("doctor").env(name, value);
        doctor
    };
    let broken = world.executable("broken", "#!/bin/sh\necho wrong CPU >&2; exit 1\n");
    assert_says(&diagnosis(with("WB_CLI", "/nowhere".as_ref())), &["was not found", "npm install"]);
    assert_says(&diagnosis(with("WB_CLI", &broken)), &["was found, but it fails: wrong CPU"]);
    assert_says(
        &diagnosis(with("WB_ALLOWED_ROOTS", "/nowhere".as_ref())),
        &["/nowhere is not a directory"],
    );
    assert_says(&diagnosis(with("WB_STATE_DIR", &broken)), &["state directory"]);
    assert_says(&diagnosis(with("WB_PLAN_MODEL", "grok-4.6".as_ref())), &["XAI_API_KEY"]);

    world.script(json!({"": [["signed_out"]]}));
    let mut live = with("WB_DETACH", "true".as_ref());
    live.arg("--live");
    assert_says(&diagnosis(live), &["Authentication required", "/login"]);
}

#[test]
fn the_task_of_a_live_doctor_is_in_no_list() {
    let world = World::new();
    assert_says(&world.says(&["doctor", "--live"]), &["login", "answered"]);
    world.script(json!({"": [["signed_out"]]}));
    assert!(!world.run(&["doctor", "--live"]).status.success());
    assert_eq!(world.calls().len(), 2);

    assert_eq!(world.json(&["list"])["tasks"], json!([]));
    assert_eq!(world.json(&["inbox"])["tasks"], json!([]));
    assert_eq!(world.serve().call("workbuddy_status", json!({}))["tasks"], json!([]));
    // The board reads the same record.
    assert_eq!(world.count("SELECT count(*) FROM jobs"), 0);
    assert_eq!(world.sh("ls -A ../../state/worktrees"), "");
}

#[test]
fn doctor_names_a_program_of_a_hosts_entry_that_has_gone() {
    let world = World::new();
    for (host, file) in [("codex", ".codex/config.toml"), ("cursor", ".cursor/mcp.json")] {
        install(&world, &[host]);
        let path = world.root.join("home").join(file);
        let installed = world.read(&path);
        for (program, cause) in [(BINARY.into(), "starts /gone"), (fake_cli(), "WB_CLI to /gone")] {
            world.write(&path, installed.replace(program.to_str().unwrap(), "/gone"));
            let mut doctor = world.program(BINARY);
            doctor.arg("doctor");
            assert_says(&diagnosis(doctor), &[cause, &format!("install {host}")]);
        }
        world.write(&path, installed);
        assert!(world.run(&["doctor"]).status.success());
    }
}

#[test]
fn doctor_names_a_host_file_that_its_host_cannot_read() {
    let world = World::new();
    let home = world.root.join("home");
    let codex = home.join(".codex/config.toml");
    let claude = home.join(".claude.json");
    let cursor = home.join(".cursor/mcp.json");
    let vscode = world.config_dir().join("Code/User/mcp.json");
    let faults: [(_, &[u8], _); 9] = [
        (&codex, b"\nkey = secret", "line 2"),
        (&codex, b"mcp_servers = 1", "`mcp_servers` is not a table"),
        (&codex, b"model = '\xd6\xd0\xce\xc4'", "not UTF-8"),
        (&claude, b"\n{ \"secret\"", "line 2"),
        (&claude, b"{\n// secret\n}", "line 2"),
        (&cursor, b"\n{\"a\": \"secret\" \"mcpServers\": {}}", "line 2"),
        (&cursor, b"[]", "not a JSON object"),
        (&vscode, b"\n{\"servers\": {'secret': {}}}", "line 2"),
        (&vscode, b"{\"servers\": {\"workbuddy\": []}}", "`workbuddy` is not an object"),
    ];
    for (path, content, cause) in faults {
        world.write(path, content);
        let mut doctor = world.program(BINARY);
        doctor.arg("doctor");
        let found = diagnosis(doctor);
        assert_says(&found["detail"], &[path.to_str().unwrap(), cause]);
        assert!(!found.to_string().contains("secret"), "{found}");
        assert_eq!(fs::read(path).unwrap(), content);
        fs::remove_file(path).unwrap();
    }

    world.write(codex, "model = 'x'");
    world.write(claude, "");
    world.write(cursor, r#"{"mcpServers": {"workbuddy": {"env": {"WB_ALLOWED_ROOTS": "~"}}}}"#);
    world.write(vscode, "{\n// mine\n\"servers\": {},\n}");
    assert_says(&world.says(&["doctor"]), &["ok: cursor allows ~"]);
}

#[test]
fn config_toml_reads_the_same_however_it_was_saved_and_yields_to_the_environment() {
    let world = World::new().with("WB_ALLOWED_ROOTS", "");
    let path = world.config_dir().join("workbuddy-mcp/config.toml");
    let config = "# 设置\nmodel = '混元'\nallowed_roots = [\"~/../work\"]\nWB_DETACH = true\n\
        max-concurrent = 2\ncodebuddy_api_key = 'from-the-file-123'\n";
    for bytes in as_saved(config) {
        world.write(&path, bytes);
        let status = world.serve().call("workbuddy_status", json!({}));
        assert_has(
            &status,
            json!({"defaultModel": "混元", "allowedRoots": [world.root.join("work")]}),
        );
    }
    let world = world.with("WB_MODEL", "other");
    assert_eq!(world.serve().run(json!({}))["model"], "other");
    assert_eq!(world.call(0)["env"]["CODEBUDDY_API_KEY"], "from-the-file-123");
    assert!(!world.state_holds("from-the-file-123"));

    for (bad, words) in [
        ("\nmodle = 'x'", ["line 2", "`model`"]),
        ("\n\ndetach = 'perhaps'", ["line 3", "`true` or `false`"]),
        ("\nopenai_api_key = “secret”", ["line 2", "straight quotes"]),
    ] {
        fs::write(&path, bad).unwrap();
        let complaint = stderr(&world.run(&["list"]));
        assert_says(&complaint, &words);
        assert!(!complaint.contains("secret"));
    }
}

#[test]
fn install_keeps_the_state_directory_that_the_host_has() {
    let world = World::new();
    install(&world, &["claude"]);
    let state = world.root.join("state").display().to_string();
    assert_says(&install(&world.with("WB_STATE_DIR", ""), &["claude", "--print"]), &[&state]);
}
