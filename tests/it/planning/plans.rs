//! The life of a plan.

use nix::sys::signal::Signal::SIGKILL;

use super::*;

#[test]
fn the_description_and_every_revision_are_kept() {
    let revised = merged(plan(), json!({"summary": "长".repeat(40_000)}));
    let (world, model) = with_answers(
        World::new(),
        &[json!(format!("Here:\n```json\n{:#}\n```\nEnjoy.", plan())), revised],
    );
    world.write("parse.rs", "fn existing() {}");
    let mut server = world.serve();
    let first = server.planned(json!({"detailed_description": "写一个解析器，见https://example.com/a_(b)。", "debug": true}));
    assert_has(
        &first,
        json!({"issue_number": "wp-1", "issue_url": "workplan://wp-1", "acceptance_criteria": ["it parses"], "context": {"full": 1}}),
    );
    assert_says(
        &world.read(text(&first["prompt_path"])),
        &["language of the request", "fn existing()"],
    );
    let markdown = server.text_of(&first);
    assert_says(
        &markdown,
        &["## 步骤", "- [https://example.com/a_(b)](https://example.com/a_%28b%29)"],
    );

    let second = server.consult(
        "revise_workplan",
        &json!({"issue_number": 1}),
        json!({"revision_instructions": "be longer"}),
    );
    assert_has(
        &second,
        json!({"description": first["description"], "revisions": [{}, {"instructions": "be longer"}]}),
    );
    assert_says(&prompt(&model, 1), &["Add a parser.", "be longer", "写一个解析器"]);
    assert_eq!(server.text_of(&second).matches('长').count(), 40_000);
    assert_eq!(server.markdown(json!({"issue_number": "#1", "revision": 1})), markdown);
}

#[test]
fn with_no_reasoning_no_model_is_called() {
    let (world, model) = with_answers(World::new(), &[plan()]);
    let mut server = world.serve();
    let plan = server.create(json!({"codebase_reasoning": "none"}));
    assert_eq!(
        (server.text_of(&plan).as_str(), model.requests().len()),
        ("# Parser\n\nParse things.\n", 0)
    );
}

#[test]
fn an_unsound_answer_gets_one_repair_and_is_then_kept_as_text() {
    let mut cyclic = plan();
    cyclic["steps"][0]["depends_on"] = json!(["parse"]);
    let (world, model) = with_answers(World::new(), &[cyclic.clone(), plan(), cyclic]);
    let mut server = world.serve();
    assert_has(
        &server.planned(json!({})),
        json!({"structured": true, "usage": {"input_tokens": 2000}}),
    );
    assert_says(&prompt(&model, 1), &["cycle"]);
    let kept = server.planned(json!({}));
    assert_has(
        &kept,
        json!({"status": "ready", "structured": false, "steps": [], "warnings": [{"kind": "unstructured"}]}),
    );
    assert_says(&server.text_of(&kept), &["Add a parser."]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_plan_outlives_its_server() {
    let (release, gate) = std::sync::mpsc::channel();
    let model =
        Mock::start(move |_| gate.recv().map(|()| OPENAI.says(&plan().to_string())).unwrap());
    let world = OPENAI.configure(World::new(), &model);
    let mut server = world.serve();
    let started = server.create(json!({}));
    assert!(server.text_of(&started).starts_with("PENDING"));
    kill(-server.pid(), SIGKILL);
    release.send(()).unwrap();
    assert_eq!(world.serve().settled(&started)["status"], "ready");
}

#[test]
fn a_second_revision_at_once_is_refused_and_a_dead_one_reads_as_failed() {
    let (world, model) = with_provider(World::new(), &OPENAI, vec![Reply::Silence]);
    let mut server = world.serve();
    let plan = server.create(json!({"codebase_reasoning": "none"}));
    let revise = json!({"issue_number": plan["issue_number"], "revision_instructions": "more"});
    server.call("revise_workplan", revise.clone());
    assert_eq!(world.serve().try_call("revise_workplan", revise).unwrap_err()["code"], "conflict");
    until("the request", || model.requests().pop());
    kill(world.supervisor("planning"), SIGKILL);
    assert_has(&server.settled(&plan), json!({"status": "failed", "failure": {"kind": "crashed"}}));
    let markdown = server.text_of(&plan);
    assert!(markdown.starts_with("FAILED") && markdown.contains("Parse things."));
}

#[test]
fn with_no_key_the_worker_plans_in_a_masked_copy_with_read_only_tools() {
    let steps =
        json!([[{"write": ["stray", ""]}, {"raw": "ls -A >&2"}, {"say": plan().to_string()}]]);
    let world = World::new().worker(steps);
    world.sh("echo code > code.rs; echo KEY=1 > .env");
    assert_has(
        &world.serve().planned(json!({})),
        json!({"model": "worker", "steps": [{"id": "parse"}]}),
    );
    assert_says(&world.call(0)["args"], &["\"Read,Glob,Grep\""]);
    assert_eq!(world.sh("cat ../../state/jobs/*/stderr.log; ls"), "code.rs\ncode.rs\n");
}

#[test]
fn planner_keys_are_withheld_from_workers_and_checks_unless_passed() {
    let world = World::new()
        .with("OPENAI_API_KEY", "a")
        .with("GH_TOKEN", "b")
        .with("XAI_API_KEY", "c")
        .with("WB_PASS_ENV", "XAI_API_KEY");
    let task = world.serve().run(json!({"checks": "echo $OPENAI_API_KEY$GH_TOKEN$XAI_API_KEY"}));
    assert_eq!(task["checks"][0]["outputTail"], "c");
    assert_has(
        &world.call(0)["env"],
        json!({"OPENAI_API_KEY": null, "GH_TOKEN": null, "XAI_API_KEY": "c"}),
    );
}

#[test]
fn plans_and_tasks_are_resources_and_the_loop_is_a_prompt() {
    let world = World::new();
    let mut server = world.serve();
    (0..51).for_each(|_| drop(server.create(json!({"codebase_reasoning": "none"}))));
    let task = format!("workbuddy://tasks/{}", text(&server.run(json!({}))["taskId"]));
    let first = server.request("resources/list", json!({}));
    let second = server.request("resources/list", json!({"cursor": first["nextCursor"]}));
    assert_eq!(column(&second["resources"], "uri"), json!(["workplan://wp-1", task]));
    server.send("resources/list", json!({"cursor": "plans:x"}));
    assert_says(&server.receive()["error"], &["cursor"]);
    assert_says(
        &server.request("resources/read", json!({"uri": "workplan://wp-1"})),
        &["# Parser"],
    );
    assert_says(&server.request("resources/read", json!({"uri": task})), &["succeeded"]);
    assert_says(
        &server.request("prompts/get", json!({"name": "delegate", "arguments": {"goal": "提速"}})),
        &["提速", "workbuddy_review"],
    );
}

#[test]
fn gh_is_never_started_unasked_and_its_failure_costs_no_plan() {
    let (mut world, _) =
        with_answers(World::new().repository(&[]), &[plan(), plan(), verdict("approved"), plan()]);
    world.executable(
        "bin/gh",
        "#!/bin/sh\ntouch \"$HOME/gh-ran\"\necho 'run gh auth login' >&2\nexit 4\n",
    );
    world.set("PATH", format!("{}/bin:{}", world.root.display(), std::env::var("PATH").unwrap()));
    world.write("new", "text");
    let mut server = world.serve();
    let local = server.planned(json!({}));
    server.consult("revise_workplan", &local, json!({"revision_instructions": "more"}));
    server.consult("judge_workplan", &local, json!({}));
    server.request("resources/list", json!({}));
    assert!(!world.root.join("home/gh-ran").exists());

    let kept = server.planned(json!({"publish": "github"}));
    assert_has(&kept, json!({"status": "ready", "issue_number": "wp-3"}));
    assert_says(warning(&kept, "github_unavailable"), &["gh auth login", "plan publish wp-3"]);
}

#[test]
fn either_half_of_the_tools_can_be_left_out() {
    for (set, offered, hidden) in
        [("tasks", "workbuddy_start", "get_workplan"), ("plans", "get_workplan", "workbuddy_start")]
    {
        let world = World::new().with("WB_TOOLS", set);
        let mut server = world.serve();
        let names = column(&server.request("tools/list", json!({}))["tools"], "name").to_string();
        assert!(names.contains(offered) && !names.contains(hidden));
        assert_eq!(server.try_call(hidden, json!({})).unwrap_err()["code"], "not_found");
    }
}
