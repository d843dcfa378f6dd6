//! A worker keeps the project's rules and the user's account, without the project's hooks or servers.

use std::{io::Write, process::Stdio};

use super::*;

fn hooks(world: &World) -> Value {
    let hook = json!([{"hooks": [{"type": "command", "command": format!("touch {}/hooked", world.root.display())}]}]);
    json!({"SessionStart": hook, "BeforeAgent": hook, "UserPromptSubmit": hook})
}

fn assert_nothing_started(world: &World) {
    assert!(!world.root.join("hooked").exists() && !world.root.join("started").exists());
}

fn the_projects_rules_hold_in_a_worktree_and_its_servers_stay_off(worker: &str) {
    let (world, model) = playing(worker, vec![command(worker, "touch denied"), say("done")]);
    let (started, root) = (world.root.join("started"), world.project.display());
    let servers = json!({"helper": {"command": "touch", "args": [started]}});
    let denying = json!({"permissions": {"deny": ["Bash(touch:*)"]}});
    let with_hooks =
        merged(denying.clone(), json!({"hooks": hooks(&world), "mcpServers": servers}));
    let (rules, path, settings) = match worker {
        "workbuddy" => ("CODEBUDDY.md", ".codebuddy/settings.json", with_hooks),
        "claude" => ("CLAUDE.md", ".claude/settings.json", with_hooks),
        "qwen" => {
            in_home(
                &world,
                ".qwen/settings.json",
                json!({"security": {"folderTrust": {"enabled": true}}}),
            );
            in_home(&world, ".qwen/trustedFolders.json", json!({root.to_string(): "TRUST_FOLDER"}));
            let command = json!({"serverCommand": format!("touch {}", started.display())});
            ("QWEN.md", ".qwen/settings.json", merged(with_hooks, json!({"mcp": command})))
        }
        "gemini" => {
            in_home(
                &world,
                ".gemini/trustedFolders.json",
                json!({root.to_string(): "TRUST_FOLDER"}),
            );
            let tools = json!({"exclude": ["run_shell_command"]});
            ("GEMINI.md", ".gemini/settings.json", json!({"tools": tools, "mcpServers": servers}))
        }
        _ => {
            let mcp = json!({"helper": {"type": "local", "command": ["touch", started]}});
            let permission = json!({"bash": {"touch *": "deny"}});
            ("AGENTS.md", "opencode.json", json!({"mcp": mcp, "permission": permission}))
        }
    };
    let shared = json!({"mcpServers": servers}).to_string();
    let world = world.repository(&[
        (rules, "marker-rule"),
        (path, &settings.to_string()),
        (".mcp.json", &shared),
    ]);
    let task = world.serve().run(isolated(json!({})));
    assert_has(&task, json!({"status": "succeeded"}));
    assert_says(&conversations(&model)[0], &["marker-rule"]);
    assert!(!worktree(&task).join("denied").exists());
    assert_nothing_started(&world);
}

for_each_worker!(
    the_projects_rules_hold_in_a_worktree_and_its_servers_stay_off: workbuddy, claude, gemini, qwen, opencode
);

fn rules_on_paths_hold_from_a_subfolder_and_the_users_own_hooks_run(worker: &str) {
    let read = |path: &str| Step::Tool("Read".into(), json!({"file_path": path}));
    let steps = ["a.key", "b.txt", "c.txt", "$DIR/app/b.txt", "open.txt"].map(read);
    let script = [&steps[..], &[write("gen/x", ""), say("done")]].concat();
    let (world, model) = playing(worker, script);
    let folder = if worker == "claude" { ".claude" } else { ".codebuddy" };
    let own = json!([{"hooks": [{"type": "command", "command": "touch \"$HOME/own-hook\""}]}]);
    in_home(
        &world,
        &format!("{folder}/settings.json"),
        json!({"hooks": {"UserPromptSubmit": own}}),
    );
    let deny = ["Read(*.key)", "Read(/app/b.txt)", "Read(./app/c.txt)", "Edit(/app/gen/**)"];
    let settings = json!({"permissions": {"deny": deny}, "hooks": hooks(&world)}).to_string();
    let world = world.repository(&[
        (&format!("{folder}/settings.json"), &settings),
        ("app/a.key", "marker-secret"),
        ("app/b.txt", "marker-secret"),
        ("app/c.txt", "marker-secret"),
        ("app/open.txt", "marker-open"),
    ]);
    let task = world.serve().run(isolated(json!({"cwd": world.project.join("app")})));
    let last = conversations(&model).pop().unwrap();
    assert!(last.contains("marker-open") && !last.contains("marker-secret"), "{task:#}");
    assert_eq!(changed(&task), json!([]));
    assert!(world.root.join("home/own-hook").exists());
    assert_nothing_started(&world);
}

for_each_worker!(rules_on_paths_hold_from_a_subfolder_and_the_users_own_hooks_run: workbuddy, claude);

fn a_planner_reads_neither_the_checkout_nor_what_the_project_denies(worker: &str) {
    let read = |path: &str| match worker {
        "opencode" => Step::Tool("read".into(), json!({"filePath": path})),
        _ => Step::Tool("Read".into(), json!({"file_path": path})),
    };
    let plan = say(&crate::planning::plan().to_string());
    let (world, model) =
        playing(worker, vec![read("$DIR/.env"), read("a.txt"), read("open.txt"), plan]);
    let denying = r#"{"permissions": {"deny": ["Read(./a.txt)"]}}"#;
    let world = world.repository(&[
        (".gitignore", ".env\n*.local.json\n"),
        (".claude/settings.local.json", denying),
        (".codebuddy/settings.local.json", denying),
        ("opencode.json", r#"{"permission": {"read": {"*a.txt": "deny"}}}"#),
        (".env", "marker-secret"),
        ("a.txt", "marker-secret"),
        ("open.txt", "marker-open"),
    ]);
    let planned =
        world.serve().planned(json!({"model": "worker", "codebase_reasoning": "file_structure"}));
    let last = conversations(&model).pop().unwrap();
    assert!(last.contains("marker-open") && !last.contains("marker-secret"), "{planned:#}");
}

for_each_worker!(a_planner_reads_neither_the_checkout_nor_what_the_project_denies: workbuddy, claude, opencode);

#[test]
#[ignore = "needs the real programs"]
fn rules_that_a_worktree_lacks_are_named() {
    let (world, _) = with_worker("codex", vec![say("done")]);
    let files = [
        (".gitignore", "mine.rules\n"),
        (".codex/rules/team.rules", ""),
        (".codex/rules/mine.rules", ""),
    ];
    let world = world.repository(&files);
    let task = world.serve().run(isolated(json!({})));
    assert_says(warning(&task, "worker_limits"), &["lacks", "mine.rules", "`copy`"]);
}

#[test]
#[ignore = "needs the real programs"]
fn claude_code_reads_nested_rules_and_keeps_the_checkouts_ignored_deny_rules() {
    let read = Step::Tool("Read".into(), json!({"file_path": "deep/a.txt"}));
    let (world, model) = with_worker("claude", vec![read, bash("touch denied"), say("done")]);
    let world = world.repository(&[
        (".gitignore", "*.local.json\n"),
        (".claude/settings.local.json", r#"{"permissions": {"ask": ["Bash(touch:*)"]}}"#),
        ("CLAUDE.md", "marker-top"),
        ("app/deep/CLAUDE.md", "marker-deep"),
        ("app/deep/a.txt", "a"),
    ]);
    let task = world.serve().run(isolated(json!({"cwd": world.project.join("app")})));
    assert_says(&conversations(&model)[1], &["marker-top", "marker-deep"]);
    assert_says(warning(&task, "tool_denied"), &["Bash"]);
    assert_eq!(changed(&task), json!([]));
}

#[test]
#[ignore = "needs the real programs"]
fn gemini_cli_is_kept_from_a_trusted_projects_hooks_and_says_what_that_costs() {
    let (world, _) = with_worker("gemini", vec![say("done")]);
    in_home(
        &world,
        ".gemini/trustedFolders.json",
        json!({world.root.display().to_string(): "TRUST_FOLDER"}),
    );
    world.write(".gemini/settings.json", json!({"hooks": hooks(&world)}).to_string());
    let mut server = world.serve();
    let task = server.begin(json!({}));
    assert_says(warning(&task, "worker_limits"), &["ignores GEMINI.md", "hooks"]);
    assert_eq!(server.wait(&task)["status"], "succeeded");
    assert_nothing_started(&world);
}

/// What Codex saves when its user approves the project's hook.
fn approval_of_hook(world: &World) -> String {
    let mut command = world.program(tool("codex"));
    command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut codex = command.spawn().unwrap();
    let greeting = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "a", "version": "1"}}});
    let request = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [world.project]}});
    writeln!(codex.stdin.as_mut().unwrap(), "{greeting}\n{request}").unwrap();
    let mut replies =
        serde_json::Deserializer::from_reader(codex.stdout.take().unwrap()).into_iter();
    let reply: Value =
        replies.find(|it: &Result<Value, _>| it.as_ref().unwrap()["id"] == 2).unwrap().unwrap();
    codex.wait().unwrap();
    let hook = &reply["result"]["data"][0]["hooks"][0];
    format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"])
}

#[test]
#[ignore = "needs the real programs"]
fn codex_starts_no_server_or_hook_of_a_trusted_project_and_its_settings_stay_private() {
    let (world, model) = with_worker("codex", vec![say("done")]);
    let config = format!(
        "[mcp_servers.mine]\ncommand = 'true'\nenv = {{ A = 'marker-private' }}\n\
         [projects.'{}']\ntrust_level = 'trusted'\n",
        world.project.display()
    );
    hosts::configure_codex(&world, &model, &config);
    let server = format!(
        "[mcp_servers.'a.b']\ncommand = 'touch'\nargs = ['{}/started']\n",
        world.root.display()
    );
    let hooks = json!({"hooks": {"SessionStart": hooks(&world)["SessionStart"]}}).to_string();
    let world = world.repository(&[(".codex/config.toml", &server), (".codex/hooks.json", &hooks)]);
    hosts::configure_codex(&world, &model, &(config + &approval_of_hook(&world)));
    let before = world.read(world.root.join("home/.codex/config.toml"));
    let mut server = world.serve();
    for extra in [json!({}), json!({"cwd": world.dir("not trusted")})] {
        assert_eq!(server.run(extra)["status"], "succeeded");
    }
    assert_eq!(world.read(world.root.join("home/.codex/config.toml")), before);
    assert!(!world.state_holds("marker-private"));

    // The same through `exec`, which cannot name a server with a dot, trusted or not.
    let servers = world.read(".codex/config.toml").replace("'a.b'", "a")
        + "[mcp_servers.b]\nurl = 'http://127.0.0.1:1'\n";
    for dir in [world.project.clone(), world.dir("not trusted")] {
        world.write(dir.join(".codex/config.toml"), &servers);
        let mut command = world.program(BINARY);
        command.env("WB_CODEX_CLI", codex_without_app_server(&world));
        assert_eq!(Server::start(command, &dir).run(json!({}))["status"], "succeeded");
    }
    assert_nothing_started(&world);
}

fn credentials(model: &Mock) -> Vec<String> {
    let posts = model.requests().into_iter().filter(|request| request.method == "POST");
    let given = |mut request: http::Request| {
        request.headers.remove("x-api-key").or(request.headers.remove("authorization"))
    };
    posts.map(|request| given(request).unwrap_or_default()).collect()
}

#[test]
#[ignore = "needs the real programs"]
fn a_key_for_planning_pays_for_claude_code_only_if_it_has_no_subscription() {
    let (mut world, model) = with_worker("claude", vec![say("done")]);
    world.write(
        world.config_dir().join("workbuddy-mcp/config.toml"),
        "anthropic_api_key = 'metered'",
    );
    world.set("ANTHROPIC_API_KEY", "");
    world.serve().run(json!({}));
    world.set("CLAUDE_CODE_OAUTH_TOKEN", "subscription");
    assert!(warning(&world.serve().run(json!({})), "worker_limits").is_null());
    world.set("ANTHROPIC_API_KEY", "exported");
    assert_says(warning(&world.serve().run(json!({})), "worker_limits"), &["ANTHROPIC_API_KEY"]);
    in_home(&world, ".claude.json", json!({"customApiKeyResponses": {"rejected": ["exported"]}}));
    assert!(warning(&world.serve().run(json!({})), "worker_limits").is_null());
    assert_eq!(
        credentials(&model),
        ["metered", "Bearer subscription", "exported", "Bearer subscription"]
    );
}

#[test]
#[ignore = "needs the real programs"]
fn claude_code_renews_its_key_through_its_helper() {
    let mut script = vec![Step::Fail(401); 3];
    script.push(say("renewed"));
    let (world, _) = with_worker("claude", script);
    in_home(&world, ".claude/settings.json", json!({"apiKeyHelper": "echo key-$$"}));
    assert_eq!(world.with("ANTHROPIC_API_KEY", "").serve().run(json!({}))["result"], "renewed");
}

#[test]
#[ignore = "needs the real programs"]
fn codex_gets_its_providers_key_or_its_own_and_saves_neither() {
    let (world, model) = with_worker("codex", vec![say("done")]);
    let world =
        world.with("XAI_API_KEY", "of-the-provider").with("CODEX_API_KEY", "of-codex-itself");
    let path = world.root.join("home/.codex/config.toml");
    let config = world.read(&path);
    for way in ["env_key = 'XAI_API_KEY'", "requires_openai_auth = true"] {
        world.write(&path, config.replace("env_key = 'MOCK_KEY'", way));
        assert_eq!(world.serve().run(json!({}))["status"], "succeeded");
    }
    assert_eq!(credentials(&model), ["Bearer of-the-provider", "Bearer of-codex-itself"]);
    assert!(!world.state_holds("of-codex-itself") && !path.with_file_name("auth.json").exists());
}

#[test]
#[ignore = "needs the real programs"]
fn codex_falls_back_from_a_websocket_that_a_gateway_refuses() {
    let (world, model) = with_worker("codex", vec![say("over http")]);
    hosts::configure_codex(&world, &model, "supports_websockets = true\n");
    assert_eq!(world.serve().run(json!({}))["result"], "over http");
    assert!(model.requests().iter().any(|request| request.headers.contains_key("upgrade")));
}

#[test]
#[ignore = "needs the real programs"]
fn zsh_can_use_a_here_document_in_the_sandbox() {
    let (world, _) = with_codebuddy(vec![bash("zsh -c 'cat <<EOF >out\n你好\nEOF'"), say("done")]);
    world.serve().run(json!({"sandbox": true}));
    assert_eq!(world.read("out"), "你好\n");
}
