//! Which host a task gets, and when what we made there goes.

use super::*;

const WAIT: &str = "until [ -e $HOME/../go ]; do sleep 0.02; done";

#[test]
fn a_host_that_is_down_or_of_another_version_is_passed_over() {
    let hosts = json!({"hosts": ["down", "bare", "newer", "one"]});
    let world = with_runner(World::new().repository(&[]), hosts).with("CODEBUDDY_API_KEY", "k");
    world.executable(
        "hosts/bare/bin/workbuddy-mcp",
        "#!/bin/sh\necho 'sh: workbuddy-mcp: not found' >&2",
    );
    let hello = r#"printf '\0workbuddy-mcp runner\0m\0\0\0\023{"version":"9.0.0"}'; cat > heard"#;
    world.executable("hosts/newer/bin/workbuddy-mcp", &format!("#!/bin/sh\n{hello}"));
    let mut server = world.serve();
    assert_has(
        &server.run(far(json!({}))),
        json!({"status": "succeeded", "runner": {"place": "one"}}),
    );
    assert!(!world.read(host(&world, "newer").join("heard")).contains("CODEBUDDY"));

    fs::rename(host(&world, "one"), host(&world, "away")).unwrap();
    let failed = server.run(far(json!({})));
    assert_eq!(failed["failure"]["kind"], "runner");
    let causes = ["down: refused", "bare has no workbuddy-mcp", "newer has workbuddy-mcp 9.0.0"];
    assert_says(&failed["failure"]["message"], &causes);
    fs::rename(host(&world, "away"), host(&world, "one")).unwrap();
    assert_eq!(server.resume(&failed, json!({}))["status"], "succeeded");
}

#[test]
fn a_chain_stays_on_its_host_and_moves_with_its_work_only_if_that_is_down() {
    let world = World::new().repository(&[]).editing(&["echo x >> a"]);
    let world = with_runner(world, json!({"hosts": ["two", "one"]}));
    let mut server = world.serve();
    let mut task = server.run(far(json!({"maxReviewRounds": 5})));
    add_host(&world, "two");
    let mut rework = |task: &Value| {
        server.request_changes(task, "more");
        server.resume(task, json!({}))
    };
    task = rework(&task);
    assert_has(&task, json!({"runner": {"place": "one"}, "warnings": []}));

    fs::rename(host(&world, "one"), host(&world, "away")).unwrap();
    task = rework(&task);
    assert_eq!(task["runner"]["place"], "two");
    assert_says(warning(&task, "runner_replaced"), &["cannot reach the host one", "new session"]);
    assert_eq!(world.read(worktree(&task).join("a")), "x\nx\nx\n");

    assert_eq!(world.json(&["gc", "--yes"])["items"], json!([]));
    fs::rename(host(&world, "away"), host(&world, "one")).unwrap();
    assert_has(&world.json(&["gc", "--yes"])["items"], json!([{"kind": "runner"}]));
    assert!(projects_on(&world, "one").is_empty() && worktrees_on(&world, "two").len() == 1);
}

#[test]
fn each_host_has_its_slots_and_they_are_not_this_machines() {
    let world = World::new().repository(&[]).editing(&[WAIT]);
    let world = with_runner(world, json!({"hosts": ["one", "two"], "slots": 1}));
    add_host(&world, "two");
    let world = world.with("WB_MAX_CONCURRENT", "1");
    let mut server = world.serve();
    let tasks = [(); 3].map(|()| server.begin(far(json!({}))));
    for name in ["one", "two"] {
        until("a worker on each host", || calls_on(&world, name).pop());
    }
    world.queued_supervisor(&tasks[2]);
    world.write(world.root.join("hosts/go"), "");
    for task in &tasks {
        assert_eq!(server.wait(task)["status"], "succeeded");
    }
}

#[test]
fn a_task_says_that_it_waits_if_the_hosts_that_answer_are_full() {
    let world = World::new().repository(&[]).editing(&[WAIT]);
    let world = with_runner(world, json!({"hosts": ["one", "down"], "slots": 1}));
    let mut server = world.serve();
    server.begin(far(json!({})));
    until("the first worker", || calls_on(&world, "one").pop());
    let second = server.begin(far(json!({})));
    let waiting = until("its wait", || server.status(&second)["runner"].get("waiting").cloned());
    assert_says(&waiting, &["no free slot"]);
    world.write(world.root.join("hosts/go"), "");
    assert_eq!(server.wait(&second)["runner"], json!({"name": "far", "place": "one"}));
}

#[test]
fn gc_removes_old_work_and_then_the_objects_and_nothing_of_anyone_elses() {
    let world = far_world(&[], &["touch a"]);
    let mut server = world.serve();
    let (open, applied) = (server.run(far(json!({}))), server.approved(far(json!({}))));
    let theirs = world.write(projects_on(&world, "one")[0].with_file_name("theirs").join("a"), "");
    server.deliver(&applied, "apply").unwrap();
    until("the delivery's removal", || {
        (world.count("SELECT count(*) FROM placements WHERE is_removed") == 1).then_some(())
    });
    world.says(&["gc", "--yes"]);
    assert_eq!(worktrees_on(&world, "one").len(), 1);

    assert_says(&world.says(&["gc", "--older-than", "0"]), &["far: a worktree on the host one"]);
    world.says(&["gc", "--older-than", "0", "--yes"]);
    assert_eq!(projects_on(&world, "one"), [theirs.parent().unwrap()]);
    assert_eq!(world.count("SELECT count(*) FROM placements"), 0);
    server.request_changes(&open, "more");
    assert_eq!(server.resume(&open, json!({}))["status"], "succeeded");
}

#[test]
fn any_later_link_removes_what_is_past_its_deadline() {
    let world = with_runner(World::new().repository(&[]), json!({"idle_seconds": 1}));
    let mut server = world.serve();
    server.run(far(json!({})));
    let old = worktrees_on(&world, "one");
    until("the deadline", || {
        world.run(&["doctor"]);
        old.iter().all(|worktree| !worktree.exists()).then_some(())
    });
    assert_eq!(old.len(), 1);
}

#[test]
fn a_round_that_cannot_begin_on_any_host_costs_the_chain_nothing() {
    let world = with_runner(World::new().repository(&[]), json!({"hosts": ["one", "two"]}));
    add_host(&world, "two");
    let mut server = world.serve();
    let first = server.run(far(json!({})));
    let placement = folders_in(projects_on(&world, "one")[0].join("jobs")).remove(0);
    let deadline = world.read(placement.join("deadline"));
    let settings = world.config_dir().strip_prefix(world.root.join("home")).unwrap().to_owned();
    let typos = ["one", "two"].map(|name| {
        world
            .write(host(&world, name).join(&settings).join("workbuddy-mcp/config.toml"), "tpyo = 1")
    });
    server.request_changes(&first, "more");
    let failed = server.resume(&first, json!({}));
    assert_says(&failed["failure"]["message"], &["on the host one", "on the host two", "tpyo"]);
    assert!(world.read(placement.join("deadline")) >= deadline);

    typos.iter().for_each(|typo| fs::remove_file(typo).unwrap());
    let next = server.resume(&failed, json!({}));
    assert_has(&next, json!({"status": "succeeded", "sessionId": first["sessionId"]}));
}
