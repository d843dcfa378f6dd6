//! One suite for all three real workers.

use super::{model::*, *};

fn with_worker(name: &str, script: Vec<Step>) -> (World, Mock) {
    if name == "workbuddy" {
        return with_codebuddy(script);
    }
    let (world, model) = (World::new().with("WB_WORKER", name), start(script));
    hosts::configure_codex(
        &world,
        &model,
        "[sandbox_workspace_write]\nexclude_slash_tmp = true\n[mcp_servers.other]\ncommand = 'touch'\nargs = ['server-started']\n",
    );
    let world = world
        .with("WB_CODEX_CLI", tool("codex"))
        .with("MOCK_KEY", "dummy")
        .with("WB_CLAUDE_CLI", tool("claude"))
        .with("ANTHROPIC_BASE_URL", &model.url)
        .with("ANTHROPIC_API_KEY", "dummy")
        .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    (world, model)
}

fn command(worker: &str, line: &str) -> Step {
    if worker == "codex" {
        Step::Tool(
            "exec_command".into(),
            json!({"cmd": line, "login": false, "yield_time_ms": 30_000}),
        )
    } else {
        bash(line)
    }
}

fn create(worker: &str, path: &str) -> Step {
    match worker {
        "codex" => command(
            worker,
            &format!(
                "apply_patch <<EOF\n*** Begin Patch\n*** Add File: {path}\n+你好\n*** End Patch\nEOF"
            ),
        ),
        _ => write(path, "你好\n"),
    }
}

fn writes_runs_and_resumes(worker: &str) {
    let script = vec![
        create(worker, "a.txt"),
        command(worker, "cp a.txt b.txt; exit 3"),
        say("first answer"),
        command(worker, "touch c.txt"),
        say("second"),
    ];
    let (world, model) = with_worker(worker, script);
    let mut server = world.serve();
    let first = server.run(json!({"checks": "grep 你好 b.txt", "effort": "low"}));
    let expected = json!({"result": "first answer", "checksPassed": true, "toolTrace": [{"ok": true}, {"tool": "Bash", "ok": false}]});
    assert_has(
        &first,
        merged(expected, json!({"usage": {"inputTokens": 300, "outputTokens": 30}})),
    );
    assert_eq!(changed(&first), json!(["a.txt", "b.txt"]));
    server.request_changes(&first, "one more file");
    let second = server.resume(&first, json!({}));
    assert_has(
        &second,
        json!({"sessionId": first["sessionId"], "usage": {"inputTokens": 200, "outputTokens": 20}}),
    );
    assert_eq!(changed(&second), json!(["c.txt"]));
    let cost = |task: &Value| task["usage"]["costUsd"].as_f64();
    assert!(cost(&first).is_some() == (worker == "claude") && cost(&second) <= cost(&first));
    assert_says(
        &model.requests().pop().unwrap().body,
        &["the plan", "first answer", "one more file"],
    );

    world
        .sh("rm -rf ~/.codebuddy/projects ~/.claude/projects ~/.codex/sessions ~/.codex/*.sqlite*");
    server.request_changes(&second, "again");
    assert_eq!(server.resume(&second, json!({}))["failure"]["kind"], "session_lost");
}

fn its_commands_use_the_worktrees_environment(worker: &str) {
    let line = "which-venv > out; echo $WB_PORT >> out";
    // As a model calls it, which leaves Codex to choose the kind of shell.
    let step = match command(worker, line) {
        Step::Tool(name, mut input) => {
            input.as_object_mut().unwrap().remove("login");
            Step::Tool(name, input)
        }
        other => other,
    };
    let (world, _model) = with_worker(worker, vec![step, say("done")]);
    let world = world.with("SHELL", "/bin/bash").repository(&[(".gitignore", ".venv\n")]);
    world.write(".venv/pyvenv.cfg", "");
    world.executable("work/项目 one/.venv/bin/which-venv", "#!/bin/sh\necho \"$0\"\n");
    world.executable("home/rival/which-venv", "#!/bin/sh\necho rival\n");
    world.sh("echo 'export PATH=$HOME/rival:$PATH' | tee ~/.bashrc ~/.profile");
    let check = "test \"$(cat out)\" = \"$PWD/.venv/bin/which-venv\n$WB_PORT\" || ! cat out";
    let task = world.serve().run(isolated(json!({"checks": check, "maxFixAttempts": 0})));
    assert_eq!(task["checksPassed"], true, "{task:#}");
}

fn a_bad_key_fails_without_retries(worker: &str) {
    let (world, model) = with_worker(worker, vec![Step::Fail(401)]);
    assert_has(
        &world.serve().run(json!({})),
        json!({"status": "failed", "failure": {"kind": "auth"}}),
    );
    assert!(model.requests().iter().filter(|request| request.method == "POST").count() <= 4);
}

fn the_turn_limit_holds(worker: &str) {
    let (world, _) = with_worker(worker, vec![command(worker, "true")]);
    assert_has(
        &world.serve().run(json!({"maxTurns": 2})),
        json!({"status": "failed", "failure": {"kind": "max_turns"}}),
    );
}

/// Every process with this word on its command line. Codex hides its commands' real PIDs from them.
fn processes_named(word: &str) -> Vec<i32> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| {
        fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains(word))
    })
    .collect()
}

fn cancel_leaves_no_process_and_the_session_resumes(worker: &str) {
    let word = format!("stray-{worker}-{}", std::process::id());
    let line = format!(
        "setsid nohup sh -c 'touch away; sleep 300; : {word}' >/dev/null 2>&1 & sh -c 'touch here; sleep 300; : {word}'"
    );
    let (world, _) = with_worker(worker, vec![command(worker, &line), say("back")]);
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until("both commands", || {
        ["away", "here"].iter().all(|name| world.project.join(name).exists()).then_some(())
    });
    let pids = processes_named(&word);
    let cancelled = server.on("cancel", &task, json!({})).unwrap();
    assert!(
        cancelled["status"] == "cancelled" && pids.len() >= 2 && !pids.into_iter().any(is_alive)
    );
    assert_has(
        &server.resume(&task, json!({})),
        json!({"result": "back", "sessionId": cancelled["sessionId"]}),
    );
}

fn the_sandbox_allows_the_work_and_nothing_else(worker: &str) {
    let script = vec![
        create(worker, "a.txt"),
        command(worker, "touch ../sibling/x"),
        say("one"),
        command(worker, "touch b.txt"),
        say("two"),
    ];
    let (world, _) = with_worker(worker, script);
    let (sibling, mut server) = (world.dir("sibling"), world.serve());
    let first = server.run(json!({"sandbox": true}));
    assert_has(&first, json!({"result": "one", "toolTrace": [{"ok": true}, {"ok": false}]}));
    server.request_changes(&first, "more");
    assert_has(
        &server.resume(&first, json!({})),
        json!({"result": "two", "sandbox": true, "changes": {"fileCount": 1}}),
    );
    assert_eq!(sibling.read_dir().unwrap().count(), 0);
}

fn it_can_plan_and_cannot_write_meanwhile(worker: &str) {
    let plan = say(&crate::planning::plan().to_string());
    let (world, _) = with_worker(worker, vec![plan.clone(), create(worker, "stray"), plan]);
    let mut server = world.serve();
    assert_has(
        &server.planned(json!({"model": "worker"})),
        json!({"status": "ready", "structured": true}),
    );
    // CodeBuddy ends the run when its model calls a tool that it was not offered.
    assert_eq!(
        server.planned(json!({"model": "worker"}))["status"],
        if worker == "workbuddy" { "failed" } else { "ready" }
    );
    assert_eq!(world.sh("ls -A"), "");
}

macro_rules! for_each_worker {
    ($($test:ident),*) => {
        $(mod $test {
            for_each_worker!(@one $test: workbuddy, claude, codex);
        })*
    };
    (@one $test:ident: $($worker:ident),*) => {
        $(#[test]
        #[ignore = "needs the real programs"]
        fn $worker() {
            super::$test(stringify!($worker));
        })*
    };
}

for_each_worker!(
    writes_runs_and_resumes,
    its_commands_use_the_worktrees_environment,
    a_bad_key_fails_without_retries,
    the_turn_limit_holds,
    cancel_leaves_no_process_and_the_session_resumes,
    the_sandbox_allows_the_work_and_nothing_else,
    it_can_plan_and_cannot_write_meanwhile
);
