//! Agents from `config.toml`, and the variables that workers get.

use nix::sys::signal::Signal::SIGKILL;

use super::*;

/// It cannot load a session, and says `$SAY` in two pieces.
const AGENT: &str = r#"#!/bin/sh
chunk() {
    printf '{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}}}\n' "$1"
}
read -r _ && echo '{"id":1,"result":{"protocolVersion":1}}'
read -r _ && echo '{"id":2,"result":{"sessionId":"s"}}'
read -r prompt && printf '%s\n' "$prompt" >>"$HOME/prompts"
echo $$ >>touched
chunk "${SAY%%-*}"; chunk "-${SAY#*-}"
echo "{\"id\":3,\"result\":{\"stopReason\":\"${STOP:-end_turn}\"}}"
"#;

fn with_agent() -> World {
    let world = World::new().with("SAY", "all-done");
    let agent = world.executable("home/我的 agent", AGENT);
    let table = format!("[workers.Mine]\ncommand = ['{}']\nenv = ['MINE_KEY']\n", agent.display());
    configure(&world, "config.toml", format!("worker = 'mine'\n{table}"));
    world
}

#[test]
fn an_agent_that_cannot_resume_is_told_everything_each_time() {
    let world = with_agent();
    let mut server = world.serve();
    assert_says(&server.request("tools/list", json!({})), &[r#""kimi","mine"]"#]);
    let task = server.run(json!({"checks": "echo marker-failure; false", "maxFixAttempts": 1}));
    assert_has(
        &task,
        json!({"worker": "mine", "result": "all-done", "fixAttempts": 1, "sessionId": null}),
    );
    assert_says(warning(&task, "worker_limits"), &["tokens", "cannot resume"]);
    server.request_changes(&task, "marker-feedback");
    server.resume(&task, json!({}));
    let prompts = world.read(world.root.join("home/prompts"));
    let prompts: Vec<String> = prompts.lines().map(String::from).collect();
    assert_says(&prompts[1], &["the plan", "marker-failure"]);
    assert_says(&prompts[2], &["the plan", "marker-feedback"]);
    assert_eq!(server.run(json!({"model": "other"}))["failure"]["kind"], "model");
}

#[test]
fn the_settings_that_we_write_for_an_agent_do_not_outlive_a_kill() {
    let mut world = World::new();
    let script = "#!/bin/sh\nln -s \"$QWEN_CODE_SYSTEM_SETTINGS_PATH\" \"$HOME/given\"\nexec cat";
    let qwen = world.executable("home/qwen", &format!("{script} >/dev/null"));
    world.set("WB_QWEN_CLI", qwen);
    let mut server = world.serve();
    let task = server.begin(json!({"worker": "qwen"}));
    let settings = world.root.join("home/given");
    until("the agent to start", || settings.exists().then_some(()));
    kill(world.supervisor("task"), SIGKILL);
    assert_eq!(server.wait(&task)["status"], "interrupted");
    until("its settings to be removed", || (!settings.exists()).then_some(()));
}

#[test]
fn a_turn_that_was_cut_short_is_no_success() {
    for (reason, kind) in
        [("max_tokens", "model"), ("cancelled", "worker_error"), ("new", "worker_error")]
    {
        let task = with_agent().with("STOP", reason).serve().run(json!({}));
        assert_has(&task, json!({"status": "failed", "failure": {"kind": kind}}));
    }
}

#[test]
fn a_key_that_comes_in_pieces_or_has_two_lines_is_kept_nowhere() {
    let world =
        with_agent().with("SAY", "firsthalf-secondhalf").with("MINE_KEY", "firsthalf-secondhalf");
    assert_eq!(world.serve().run(json!({}))["result"], "[redacted]");
    assert!(!world.state_holds("firsthalf") && !world.state_holds("secondhalf"));

    let key = "-----BEGIN KEY-----\nfirst-line-of-it\nsecond-line-of-it";
    let world = World::new().worker(json!([[{"bash": "echo \"$A_KEY\" | sort -r"}, {"say": key}]]));
    let world = world.with("A_KEY", key);
    assert_eq!(world.serve().run(json!({}))["result"], "[redacted]");
    assert!(!world.state_holds("line-of-it"));
}

#[test]
fn no_other_worker_gets_an_agents_variables() {
    let world = with_agent().with("MINE_KEY", "k");
    world.serve().run(json!({"worker": "WorkBuddy"}));
    assert_has(
        &world.call(0)["env"],
        json!({"MINE_KEY": null, "WB_WORKERS": null, "SAY": "all-done"}),
    );
}

#[test]
fn a_wrong_table_is_named_and_no_value_of_it_is_repeated() {
    let world = World::new();
    for (table, words) in [
        ("[workers.a]\ncommand = 'agent --key sk-secret'", "list of strings as `command`"),
        ("[workers.a]\ncommand = []", "no `command`"),
        ("[workers.a]\ncmd = ['a']", "unknown field `cmd`"),
        ("[workers.a]\ncommand = ['a']\nenv = ['KEY=sk-secret']", "only the names"),
        ("[workers.a]\ncommand = ['a']\nenv = { KEY = 'sk-secret' }", "list of strings as `env`"),
        ("[workers.a]\ncommand = ['a']\nenv = ['PATH']", "gets PATH anyway"),
        ("[workers.a]\ncommand = ['bin/a']", "relative path"),
        ("[workers.codex]\ncommand = ['a']", "a worker already"),
        ("[workers]\ncommand = ['a']", "is not a table"),
    ] {
        configure(&world, "config.toml", table);
        let said = stderr(&world.run(&["list"]));
        assert_says(
            &said.split_whitespace().collect::<Vec<_>>().join(" "),
            &["config.toml line 1", words],
        );
        assert!(!said.contains("sk-secret"));
    }
}

#[test]
fn doctor_greets_an_agent_and_names_a_command_that_is_none() {
    let world = with_agent();
    assert_has(&world.json(&["doctor"])["checks"][0], json!({"name": "worker", "health": "ok"}));
    configure(&world, "config.toml", "[workers.mine]\ncommand = ['true']\n");
    assert_says(
        &stdout(&world.run(&["doctor", "--worker", "mine", "--json"])),
        &["does not speak ACP"],
    );
    assert_says(
        &stderr(&world.run(&["doctor", "--worker", "nobody"])),
        &["no worker `nobody`", "`mine`"],
    );
}

#[test]
fn codex_is_told_to_pass_on_what_each_worker_needs() {
    let world =
        with_agent().with("AWS_SESSION_TOKEN", "t").with("WB_NOTIFY", "curl marker-webhook");
    world.write(
        world.root.join("home/.codex/config.toml"),
        "[model_providers.mine]\nenv_key = 'GATEWAY_KEY'\n",
    );
    let entry = world.says(&["install", "codex", "--print"]);
    let needed = [
        "CODEBUDDY_INTERNET_ENVIRONMENT",
        "CODEBUDDY_BASE_URL",
        "CODEX_HOME",
        "CLAUDE_CODE_USE_BEDROCK",
        "AWS_SESSION_TOKEN",
        "GATEWAY_KEY",
        "MINE_KEY",
        "WB_NOTIFY",
    ];
    for name in needed {
        assert_says(&entry, &[&format!("\"{name}\"")]);
    }
    assert!(!entry.contains("marker-webhook"));
}

#[test]
fn the_sandbox_lets_codebuddy_save_its_login() {
    let login = "$HOME/.local/share/CodeBuddyExtension/Data/Public/auth";
    let world = World::new().editing(&[&format!("touch {login}/a")]);
    world.sh(&format!("mkdir -p {login}"));
    let sessions = world.root.join("home/.codebuddy");
    let world = world.with("FAKE_CLI_HOME", sessions);
    assert_has(&world.serve().run(json!({"sandbox": true})), json!({"toolTrace": [{"ok": true}]}));
}
