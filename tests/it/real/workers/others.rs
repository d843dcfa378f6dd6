//! Agents from `config.toml`, older versions, and wrappers around the real programs.

use super::*;

/// Its name, and the setting that points at it.
fn program_of(worker: &str) -> (&str, String) {
    match worker {
        "workbuddy" => ("codebuddy", "WB_CLI".into()),
        _ => (worker, format!("WB_{}_CLI", worker.to_uppercase())),
    }
}

#[test]
#[ignore = "needs the real programs"]
fn an_agent_from_the_settings_works_resumes_and_alone_gets_its_key() {
    let script =
        vec![command("kimi", "echo \"$MY_AGENT_KEY\" | rev >seen"), say("one"), say("two")];
    let (world, model) = with_worker("kimi", script);
    let table = format!(
        "[workers.mine]\ncommand = ['{}', 'acp']\nenv = ['MY_AGENT_KEY', 'KIMI_MODEL_API_KEY']\n\
         state = ['~/.kimi-code']\n",
        tool("kimi").display()
    );
    world.write(world.config_dir().join("workbuddy-mcp/config.toml"), table);
    let world = world.with("MY_AGENT_KEY", "yek");
    assert_says(
        &world.json(&["doctor", "--worker", "mine"])["checks"][0],
        &["ok", "Kimi Code CLI 2.1.0"],
    );
    let mut server = world.serve();
    let check = "grep key seen && test -z \"$MY_AGENT_KEY\"";
    let first = server.run(json!({"worker": "mine", "sandbox": true, "checks": check}));
    assert_has(&first, json!({"result": "one", "checksPassed": true, "reportedModel": "scripted"}));
    assert_says(warning(&first, "worker_limits"), &["tokens"]);
    server.request_changes(&first, "again");
    assert_has(
        &server.resume(&first, json!({})),
        json!({"result": "two", "sessionId": first["sessionId"]}),
    );
    assert_eq!(conversations(&model).len(), 3);
}

#[test]
#[ignore = "needs the real programs"]
fn codebuddy_as_an_acp_agent_hides_neither_a_lost_session_nor_a_bad_key() {
    let mut steps = vec![say("one"), say("two"), Step::Fail(401)];
    // Only here does it ask for a title on the side.
    let (world, _) = with_codebuddy(move |request: &Value| {
        if request["tools"][0].is_null() { say("A title") } else { steps.next(request) }
    });
    let table = format!(
        "[workers.mine]\ncommand = ['{}', '--acp', '--model', 'scripted']\nenv = ['CODEBUDDY_API_KEY']\n",
        tool("codebuddy").display()
    );
    world.write(world.config_dir().join("workbuddy-mcp/config.toml"), table);
    let world = world.with("CODEBUDDY_API_KEY", "dummy");
    let mut server = world.serve();
    let first = server.run(json!({"worker": "mine"}));
    server.request_changes(&first, "again");
    let second = server.resume(&first, json!({}));
    assert_eq!([&first["result"], &second["result"]], ["one", "two"]);
    world.sh("rm -r ~/.codebuddy/projects");
    server.request_changes(&second, "again");
    let lost = server.resume(&second, json!({}));
    assert_eq!(lost["failure"]["kind"], "session_lost");
    assert_eq!(server.resume(&lost, json!({}))["failure"]["kind"], "auth");
}

#[test]
#[ignore = "needs the real programs"]
fn a_model_is_chosen_through_the_protocol_or_refused() {
    let (world, model) = with_worker("opencode", vec![say("done")]);
    let mut server = world.serve();
    assert_eq!(server.run(json!({"model": "mock/other"}))["reportedModel"], "mock/other");
    assert_says(&conversations(&model)[0], &[r#""model":"other""#]);
    assert_eq!(server.run(json!({"model": "mock/none"}))["failure"]["kind"], "model");
    assert_eq!(conversations(&model).len(), 1);
}

fn a_wrapper_that_reads_the_prompt_to_its_end_works_and_one_that_passes_it_on_is_two_way(
    worker: &str,
) {
    let (name, setting) = program_of(worker);
    let real = tool(name).display().to_string();
    let reading = format!("prompt=$(cat); echo \"marker-wrapped $prompt\" | exec {real} \"$@\"");
    let hiding = format!("if test \"$1\" = --help; then exec {real} --help; fi; {reading}");
    for (body, is_two_way) in
        [(format!("exec {real} \"$@\""), true), (reading, false), (hiding, false)]
    {
        let (world, model) = with_worker(worker, vec![say("done")]);
        let wrapper = world.executable("wrapper", &format!("#!/bin/sh\n{body}\n"));
        let world = world.with(&setting, wrapper);
        let task = world.serve().run(json!({}));
        assert_eq!(task["result"], "done", "{body}");
        assert_eq!(world.read(text(&task["logPath"])).contains("isReplay"), is_two_way);
        assert_eq!(conversations(&model)[0].contains("marker-wrapped Carry out"), !is_two_way);
    }
}

for_each_worker!(
    a_wrapper_that_reads_the_prompt_to_its_end_works_and_one_that_passes_it_on_is_two_way: workbuddy, claude
);

fn a_wrapper_that_holds_the_output_back_has_the_work_done_once(worker: &str) {
    let (world, _) = with_worker(worker, vec![command(worker, "echo line >>log"), say("done")]);
    let (name, setting) = program_of(worker);
    let body =
        format!("#!/bin/sh\nout=$({} \"$@\"); printf '%s\\n' \"$out\"\n", tool(name).display());
    let wrapper = world.executable("wrapper", &body);
    let world = world.with(&setting, wrapper);
    let task = world.serve().run(json!({}));
    assert_has(&task, json!({"result": "done", "usage": {"inputTokens": 200}}));
    assert_eq!(world.read("log"), "line\n");
}

for_each_worker!(a_wrapper_that_holds_the_output_back_has_the_work_done_once: workbuddy, claude, codex);

fn a_session_that_the_last_release_began_is_resumed(worker: &str) {
    let (world, model) = with_worker(worker, vec![say("one"), say("two")]);
    let first = Server::start(world.program(tool("released")), &world.project).run(json!({}));
    let mut server = world.serve();
    server.request_changes(&first, "marker-again");
    assert_has(
        &server.resume(&first, json!({})),
        json!({"result": "two", "sessionId": first["sessionId"], "usage": {"inputTokens": 100}}),
    );
    assert_says(conversations(&model).last().unwrap(), &["the plan", "marker-again"]);
}

for_each_worker!(a_session_that_the_last_release_began_is_resumed: workbuddy, claude, codex);

#[test]
#[ignore = "needs the real programs"]
fn a_session_of_codex_exec_goes_on_in_the_app_server() {
    let (mut world, model) =
        with_worker("codex", vec![create("codex", "a.txt"), say("one"), say("two")]);
    world.set("WB_CODEX_CLI", codex_without_app_server(&world));
    let mut server = world.serve();
    let capped = server.run(json!({"maxTokens": 1000}));
    assert_says(&capped["failure"], &["cannot keep to a cap", "Upgrade Codex"]);
    let first = server.run(json!({}));
    assert_has(&first, json!({"result": "one", "toolCalls": 1, "usage": {"inputTokens": 200}}));
    server.request_changes(&first, "again");
    world.set("WB_CODEX_CLI", tool("codex"));
    assert_has(
        &world.serve().resume(&first, json!({})),
        json!({"result": "two", "sessionId": first["sessionId"], "usage": {"inputTokens": 100}}),
    );
    assert_says(conversations(&model).last().unwrap(), &["the plan", "again"]);
}
