//! From a plan to a branch.

use nix::sys::signal::Signal::SIGKILL;

use crate::{planning::with_answers, support::*};

pub fn step(id: &str, check: &str, after: &[&str]) -> Value {
    json!({"id": id, "title": format!("Do {id}"), "instructions": format!("make {id}"), "checks": Vec::from_iter((!check.is_empty()).then_some(check)), "depends_on": after})
}

pub fn plan_of(steps: Vec<Value>) -> Value {
    json!({"summary": "A plan.", "acceptance_criteria": ["all is made"], "steps": steps})
}

pub fn diamond() -> Vec<Value> {
    vec![
        step("a", "test -f a", &[]),
        step("b", "test -f b", &["a"]),
        step("c", "grep good c", &["a"]),
        step("d", "test -f d", &["b", "c"]),
    ]
}

/// A stored plan, and for each step the shell scripts that its worker's runs perform.
pub fn planned(steps: Vec<Value>, work: &[(&str, &[&str])]) -> (World, Server) {
    let (world, _) =
        with_answers(World::new().repository(&[("shared", "1\n2\n3\n")]), &[plan_of(steps)]);
    script_steps(&world, work);
    let mut server = world.serve();
    server.planned(json!({}));
    (world, server)
}

pub fn script_steps(world: &World, work: &[(&str, &[&str])]) {
    let runs = |scripts: &[&str]| {
        scripts.iter().map(|script| json!([{"bash": script}, {"say": "done"}])).collect::<Value>()
    };
    world.script(work.iter().map(|(id, scripts)| (format!("make {id}"), runs(scripts))).collect());
}

pub fn run(server: &mut Server, extra: Value) -> Value {
    server.call("run_workplan", merged(json!({"issue_number": "wp-1", "wait_seconds": 110}), extra))
}

pub fn task_of(run: &Value, index: usize) -> Value {
    json!({"taskId": run["steps"][index]["task_id"]})
}

pub fn subjects(world: &World) -> String {
    world.sh("git log --reverse --format=%s main..workbuddy/wp-1")
}

#[test]
fn a_task_takes_its_brief_from_a_plan_and_the_plan_lists_it() {
    let (world, mut server) = planned(diamond(), &[("a", &["touch a"])]);
    let start = |extra: Value| {
        merged(json!({"prompt": null, "acceptanceCriteria": null, "planId": "wp-1"}), extra)
    };
    let one = server.run(start(json!({"step": "a"})));
    assert_has(
        &one,
        json!({"planId": "wp-1", "step": "a", "checks": [{"command": "test -f a", "passed": true}]}),
    );
    assert!(!text(&world.call(0)["prompt"]).contains("make b"));
    let whole = server.run(start(json!({"checks": "true"})));
    assert_has(
        &whole,
        json!({"acceptanceCriteria": ["all is made"], "checks": [{"command": "true"}]}),
    );
    assert_eq!(
        column(&server.settled(&json!({"plan_id": "wp-1"}))["tasks"], "step"),
        json!(["a", null])
    );
    assert_says(&server.try_start(start(json!({"step": "z"}))).unwrap_err(), &["no step `z`"]);
}

#[test]
fn killing_the_run_at_any_step_redoes_nothing_and_never_touches_the_checkout() {
    let gate = |id: &str| {
        format!(
            "touch $HOME/{id}.began; until [ -e $HOME/{id}.go ]; do sleep 0.02; done; cat draft > {id}"
        )
    };
    let scripts = ["a", "b", "c", "d"].map(gate);
    let (world, mut server) = planned(
        diamond(),
        &[
            ("a", &[&scripts[0]]),
            ("b", &[&scripts[1]]),
            ("c", &[&scripts[2]]),
            ("d", &[&scripts[3]]),
        ],
    );
    world.write("draft", "good, and uncommitted\n");
    let checkout = || world.sh("git status --porcelain --branch; cksum .git/index");
    let before = checkout();
    for id in ["a", "b", "c", "d"] {
        run(&mut server, json!({"wait_seconds": 0}));
        until("the step", || world.root.join(format!("home/{id}.began")).exists().then_some(()));
        until("the run's job", || {
            Some(())
                .filter(|()| run(&mut server, json!({"wait_seconds": 0}))["status"] == "running")
        });
        let supervisor = world.supervisor("run");
        kill(supervisor, SIGKILL);
        until("its end", || (!is_alive(supervisor)).then_some(()));
        world.write(world.root.join(format!("home/{id}.go")), "");
    }
    assert_has(
        &run(&mut server, json!({})),
        json!({"status": "succeeded", "branch": "workbuddy/wp-1"}),
    );
    assert_eq!(
        subjects(&world),
        "Uncommitted work at the start of the run\nDo a\nDo b\nDo c\nDo d\n"
    );
    assert_eq!((world.calls().len(), checkout()), (4, before));
    assert_eq!(world.sh("git worktree list | grep -c .; git branch | grep -c ."), "1\n2\n");
}

#[test]
fn steps_that_pass_alone_and_fail_together_fail_the_run() {
    let steps = vec![step("a", "test ! -f b", &[]), step("b", "test -f b", &[])];
    let (world, mut server) = planned(steps, &[("a", &["touch a"]), ("b", &["touch b"])]);
    let ended = run(&mut server, json!({}));
    assert_has(
        &ended,
        json!({"status": "failed", "steps": [{"status": "succeeded"}, {"status": "succeeded"}, {"id": "repair", "status": "failed"}]}),
    );
    assert_says(&ended["failure"]["message"], &["test ! -f b"]);
    let calls = world.calls().len();
    assert_eq!(run(&mut server, json!({"wait_seconds": 0})), ended);
    assert_eq!(world.calls().len(), calls);
}

#[test]
fn a_failed_step_blocks_only_its_dependants_until_the_host_has_it_mended() {
    let work: &[(&str, &[&str])] = &[
        ("a", &["touch a"]),
        ("b", &["touch b"]),
        ("c", &["echo bad > c", "echo good > c"]),
        ("d", &["touch d"]),
    ];
    let (world, mut server) = planned(diamond(), work);
    let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
    assert_eq!(stuck["status"], "failed");
    assert_eq!(
        column(&stuck["steps"], "status"),
        json!(["succeeded", "succeeded", "failed", "blocked"])
    );
    server.request_changes(&task_of(&stuck, 2), "make it good");
    server.on("continue", &task_of(&stuck, 2), json!({})).unwrap();
    until("the run to pick it up unasked", || subjects(&world).ends_with("Do d\n").then_some(()));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}

#[test]
fn the_review_gate_and_a_step_with_no_checks_wait_for_approval() {
    for (check, gate) in [("true", "review"), ("", "checks")] {
        let (world, mut server) = planned(vec![step("a", check, &[])], &[("a", &["touch a"])]);
        let waiting = run(&mut server, json!({"gate": gate}));
        assert_eq!((text(&waiting["status"]), subjects(&world).as_str()), ("needs_review", ""));
        server.approve(&task_of(&waiting, 0)).unwrap();
        assert_eq!(
            (text(&run(&mut server, json!({}))["status"]), subjects(&world).as_str()),
            ("succeeded", "Do a\n")
        );
    }
}

#[test]
fn a_merge_conflict_goes_back_to_the_worker() {
    let resolve = "grep -q '^<<<<<<<' shared && printf 'a\\nb\\n' > shared";
    let steps = vec![step("a", "grep a shared", &[]), step("b", "grep b shared", &[])];
    let (world, mut server) = planned(
        steps,
        &[("a", &["echo a > shared", resolve]), ("b", &["echo b > shared", resolve])],
    );
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(
        world.sh("git show workbuddy/wp-1:shared; git rev-list --count main..workbuddy/wp-1"),
        "a\nb\n2\n"
    );
    assert_says(&world.call(2), &["--resume", "conflicts in: shared"]);
}

#[test]
fn conflict_markers_never_reach_the_branch() {
    let steps = vec![step("a", "true", &[]), step("b", "true", &[])];
    let (world, mut server) =
        planned(steps, &[("a", &["echo a > shared", "true"]), ("b", &["echo b > shared", "true"])]);
    assert_eq!(run(&mut server, json!({}))["status"], "failed");
    assert_eq!(world.sh("git show workbuddy/wp-1:shared").len(), 2);
}

#[test]
fn cancelling_a_run_stops_its_steps_and_running_it_again_resumes_them() {
    let (world, mut server) = planned(
        vec![step("a", "test -f a", &[])],
        &[("a", &["echo $$ > $HOME/pid; sleep 300", "touch a"])],
    );
    run(&mut server, json!({"wait_seconds": 0}));
    let pid = world.pid_in("../../home/pid");
    assert_has(
        &run(&mut server, json!({"action": "cancel"})),
        json!({"status": "cancelled", "steps": [{"status": "cancelled"}]}),
    );
    assert!(!is_alive(pid));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}

#[test]
fn a_run_that_waits_for_review_can_be_cancelled_and_then_stays_still() {
    let (world, mut server) = planned(vec![step("a", "", &[])], &[("a", &["touch a"])]);
    let waiting = run(&mut server, json!({}));
    assert_eq!(run(&mut server, json!({"action": "cancel"}))["status"], "cancelled");
    server.approve(&task_of(&waiting, 0)).unwrap();
    assert_eq!(
        (text(&run(&mut server, json!({"action": "status"}))["status"]), subjects(&world).as_str()),
        ("cancelled", "")
    );
}

#[test]
fn a_run_commits_no_secret_and_stays_finished_once_its_branch_is_gone() {
    let (world, mut server) = planned(vec![step("a", "true", &[])], &[("a", &["touch a"])]);
    world.sh("echo KEY=1 > .env; touch notes");
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(
        world.sh("git ls-tree --name-only workbuddy/wp-1; git branch -qD workbuddy/wp-1"),
        "a\nnotes\nshared\n"
    );
    assert_eq!(
        (text(&run(&mut server, json!({}))["status"]), world.sh("git branch").as_str()),
        ("succeeded", "* main\n")
    );
}

#[test]
fn a_step_whose_output_no_snapshot_holds_waits_for_review_and_is_then_committed_whole() {
    let (world, mut server) =
        planned(vec![step("a", "true", &[])], &[("a", &["head -c 17000000 /dev/zero > big"])]);
    let waiting = run(&mut server, json!({}));
    assert_eq!(waiting["status"], "needs_review");
    server.approve(&task_of(&waiting, 0)).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git cat-file -s workbuddy/wp-1:big"), "17000000\n");
}

#[test]
fn reviewing_one_step_does_not_restart_another_that_was_cancelled() {
    let (world, mut server) = planned(
        vec![step("a", "", &[]), step("b", "", &[])],
        &[("a", &["touch a"]), ("b", &["echo $$ > $HOME/pid; sleep 300"])],
    );
    run(&mut server, json!({"wait_seconds": 0}));
    world.pid_in("../../home/pid");
    let steps = run(&mut server, json!({"action": "status", "wait_seconds": 0}));
    server.on("cancel", &task_of(&steps, 1), json!({})).unwrap();
    assert_eq!(run(&mut server, json!({"action": "status"}))["status"], "needs_review");
    server.approve(&task_of(&steps, 0)).unwrap();
    assert_eq!(
        column(&run(&mut server, json!({"action": "status"}))["steps"], "status"),
        json!(["succeeded", "cancelled"])
    );
}
