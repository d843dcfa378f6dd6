//! One suite for all the workers.

use super::*;

fn writes_runs_and_resumes(worker: &str) {
    let script = vec![
        create(worker, "$DIR/a.txt"),
        command(worker, "cp a.txt b.txt; exit 3"),
        say("first answer"),
        command(worker, "touch c.txt"),
        say("second"),
    ];
    let (world, model) = playing(worker, script);
    let mut server = world.serve();
    let first = server.run(json!({"checks": "grep 你好 b.txt", "effort": "low"}));
    // Gemini CLI does not say how a command ended, and opencode counts only a turn's last call.
    let trace = json!([{"ok": true}, {"tool": "Bash", "ok": worker == "gemini"}]);
    let calls = |count: u32| if worker == "opencode" { 0 } else { count };
    let usage =
        |count| json!({"inputTokens": 100 * calls(count), "outputTokens": 10 * calls(count)});
    assert_has(
        &first,
        json!({"result": "first answer", "checksPassed": true, "toolTrace": trace, "usage": usage(3)}),
    );
    assert_says(&first["toolTrace"][1]["summary"], &["cp a.txt b.txt"]);
    assert_eq!(changed(&first), json!(["a.txt", "b.txt"]));
    assert!(warning(&first, "leftover_processes").is_null(), "{first:#}");
    server.request_changes(&first, "one more file");
    let second = server.resume(&first, json!({}));
    assert_has(
        &second,
        json!({"result": "second", "sessionId": first["sessionId"], "toolCalls": 1, "usage": usage(2)}),
    );
    assert_eq!(changed(&second), json!(["c.txt"]));
    let cost = |task: &Value| task["usage"]["costUsd"].as_f64();
    assert_eq!(cost(&first).is_some(), ["claude", "gemini", "opencode"].contains(&worker));
    let by_call = |task, calls: f64| cost(task).map(|cost| (cost / calls * 1e6).round());
    assert_eq!(by_call(&first, 3.0), by_call(&second, 2.0));
    assert_says(
        conversations(&model).last().unwrap(),
        &["the plan", "first answer", "one more file"],
    );

    world.sh("cd; rm -rf .codebuddy/projects .claude/projects .codex/sessions .codex/*.sqlite* \
         .gemini/tmp .qwen/projects .local/share/opencode .kimi-code/session*");
    server.request_changes(&second, "again");
    assert_eq!(server.resume(&second, json!({}))["failure"]["kind"], "session_lost");
}

fn a_message_reaches_the_model_before_the_checks_run(worker: &str) {
    let is_live = !["gemini", "kimi"].contains(&worker);
    let waiting = command(worker, "touch busy; until test -e go; do sleep 0.1; done");
    let mut script = vec![waiting, command(worker, "touch steered"), say("steered answer")];
    if !is_live {
        script.insert(1, say("first answer"));
    }
    let (world, model) = playing(worker, script);
    let mut server = world.serve();
    let task = server.begin(json!({"checks": "test -e steered", "maxFixAttempts": 0}));
    until("the command", || world.project.join("busy").exists().then_some(()));
    let sent = world.json(&["steer", text(&task["taskId"]), "/clear 改用\u{2028}marker-tabs "]);
    assert_eq!(sent["delivery"], if is_live { "live" } else { "after_turn" });
    crate::steer::until_passed_on(&world, &task, is_live);
    world.write("go", "");
    let ended = server.wait(&task);
    let result = if is_live { "steered answer" } else { "first answer\n\nsteered answer" };
    assert_has(
        &ended,
        json!({"result": result, "checksPassed": true, "fixAttempts": 0, "messages": [{"arrived": true}]}),
    );
    let counts: Vec<_> =
        conversations(&model).iter().map(|it| it.matches("marker-tabs").count()).collect();
    assert_eq!(counts, if is_live { &[0, 1, 1][..] } else { &[0, 0, 1, 1] });
    if worker != "opencode" {
        assert_eq!(ended["usage"]["inputTokens"], 100 * counts.len());
    }
}

fn a_message_during_the_last_call_is_still_answered(worker: &str) {
    let (release, released) = std::sync::mpsc::channel();
    let (world, model) = with_worker(worker, move |request: &Value| {
        if request.to_string().contains("marker-late") {
            return say("late answer");
        }
        let _ = released.recv_timeout(PATIENCE);
        say("early answer")
    });
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until("the call", || conversations(&model).pop());
    let sent = server.on("steer", &task, json!({"message": "marker-late"})).unwrap();
    crate::steer::until_passed_on(&world, &task, sent["delivery"] == "live");
    release.send(()).unwrap();
    let ended = server.wait(&task);
    assert_has(&ended, json!({"status": "succeeded", "messages": [{"arrived": true}]}));
    assert!(text(&ended["result"]).ends_with("late answer"), "{ended:#}");
    assert_eq!(conversations(&model).last().unwrap().matches("marker-late").count(), 1);
}

fn a_cap_stops_it_and_a_higher_one_lets_it_go_on(worker: &str) {
    let mut count = 0;
    let name = worker.to_owned();
    let (world, model) = with_worker(worker, move |request: &Value| {
        count += 1;
        if request.to_string().contains("marker-finish") {
            return say("finished");
        }
        // The third call passes the cap. Codex says so only once that call's command has ended.
        let rest =
            if count < 3 + usize::from(name == "codex") { "" } else { "; tail -f /dev/null" };
        command(&name, &format!("touch made-{count}{rest}"))
    });
    let mut server = world.serve();
    if worker == "opencode" {
        let refused = server.try_start(json!({"maxTokens": 250})).unwrap_err();
        return assert_says(&refused, &["invalid_argument", "cannot keep to a cap"]);
    }
    let stopped = server.run(json!({"maxTokens": 250}));
    assert_has(&stopped, json!({"status": "failed", "failure": {"kind": "budget"}}));
    // Claude Code gives a call's input as the call begins.
    let used = if worker == "claude" { "321 tokens" } else { "330 tokens" };
    assert_says(&stopped["failure"]["message"], &[used, "250"]);
    assert!(conversations(&model).len() <= 4);
    assert_says(&changed(&stopped), &["made-1", "made-2"]);
    let finished = server.resume(&stopped, json!({"maxTokens": 1000, "prompt": "marker-finish"}));
    assert_has(
        &finished,
        json!({"result": "finished", "sessionId": stopped["sessionId"], "usage": {"inputTokens": 100}}),
    );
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

fn a_bad_key_fails_as_auth(worker: &str) {
    let refused = refusal(401, "invalid_api_key", "Incorrect API key provided");
    let (world, model) = with_worker(worker, vec![Step::Reply(refused)]);
    assert_has(
        &world.serve().run(json!({})),
        json!({"status": "failed", "failure": {"kind": "auth"}}),
    );
    // Codex is left to its five retries, since one of them may use another transport.
    assert!(conversations(&model).len() <= if worker == "codex" { 6 } else { 4 });
}

fn a_failing_model_is_no_success(worker: &str) {
    let refused = Step::Reply(refusal(400, "invalid_request_error", "This request is malformed"));
    let (world, _) = with_worker(worker, vec![command(worker, "true"), refused]);
    let task = world.serve().run(json!({}));
    assert_has(&task, json!({"status": "failed", "result": null}));
    assert_says(&task["failure"]["message"], &["malformed"]);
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
        create(worker, "$DIR/a.txt"),
        command(worker, "touch ../sibling/x"),
        say("one"),
        command(worker, "touch b.txt"),
        say("two"),
    ];
    let (world, _) = playing(worker, script);
    let (sibling, mut server) = (world.dir("sibling"), world.serve());
    let first = server.run(json!({"sandbox": true}));
    assert_has(
        &first,
        json!({"result": "one", "toolTrace": [{"ok": true}, {"ok": worker == "gemini"}]}),
    );
    server.request_changes(&first, "more");
    assert_has(
        &server.resume(&first, json!({})),
        json!({"result": "two", "sandbox": true, "changes": {"fileCount": 1}}),
    );
    assert_eq!(sibling.read_dir().unwrap().count(), 0);
}

fn it_can_plan_and_cannot_write_meanwhile(worker: &str) {
    let plan = say(&crate::planning::plan().to_string());
    let (world, _) =
        playing(worker, vec![plan.clone(), command(worker, "touch '$DIR/stray'"), plan]);
    // Rules of the user's that would let a command run unasked.
    let allowing = "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'allow'\npriority = 900\n";
    in_home(&world, ".gemini/policies/mine.toml", allowing);
    in_home(
        &world,
        ".opencode/opencode.json",
        json!({"agent": {"build": {"permission": {"bash": "allow"}}}}),
    );
    let mut server = world.serve();
    let first = server.planned(json!({"model": "worker"}));
    assert_has(&first, json!({"status": "ready", "structured": true}));
    assert_eq!(
        first["warnings"].to_string().contains("cannot be kept from writing"),
        worker == "kimi"
    );
    // CodeBuddy ends the run when its model calls a tool that it was not offered.
    assert_eq!(
        server.planned(json!({"model": "worker"}))["status"],
        if worker == "workbuddy" { "failed" } else { "ready" }
    );
    assert_eq!(world.sh("ls -A"), "");
}

for_each_worker!(
    writes_runs_and_resumes,
    a_message_reaches_the_model_before_the_checks_run,
    a_cap_stops_it_and_a_higher_one_lets_it_go_on,
    its_commands_use_the_worktrees_environment,
    a_bad_key_fails_as_auth,
    a_failing_model_is_no_success,
    the_turn_limit_holds,
    cancel_leaves_no_process_and_the_session_resumes,
    the_sandbox_allows_the_work_and_nothing_else,
    it_can_plan_and_cannot_write_meanwhile,
);
for_each_worker!(a_message_during_the_last_call_is_still_answered: workbuddy, claude, codex, qwen, opencode);
