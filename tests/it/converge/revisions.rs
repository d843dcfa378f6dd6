//! What a run keeps when its plan is revised.

use super::*;

fn revise(server: &mut Server, steps: Vec<Value>) {
    server.call("revise_workplan", json!({"issue_number": "wp-1", "plan": plan_of(steps)}));
}

/// Each step notes in `$HOME/ran` that it ran.
fn counted(world: &World, steps: Vec<Value>) -> Server {
    let scripts = ["a", "b", "c", "d"].map(|id| format!("printf {id} >> $HOME/ran; touch {id}"));
    let [a, b, c, d] = scripts.each_ref().map(|script| [script.as_str()]);
    supplied(world, steps, &[("a", &a), ("b", &b), ("c", &c), ("d", &d)])
}

#[test]
fn only_a_changed_step_and_what_depends_on_it_are_done_again() {
    let world = World::new().repository(&[]);
    let chain = |check_of_b| {
        vec![
            step("a", "test -f a", &[]),
            step("b", check_of_b, &["a"]),
            step("c", "test -f c", &["b"]),
            step("d", "test -f d", &["a"]),
        ]
    };
    let mut server = counted(&world, chain("true"));
    let first = run(&mut server, json!({"max_parallel": 1}));
    assert_eq!(world.read("../../home/ran"), "abcd");

    revise(&mut server, chain("test -f b"));
    let second = run(&mut server, json!({}));
    assert_eq!(second["status"], "succeeded");
    assert_eq!(column(&second["steps"], "kept"), json!([true, null, null, true]));
    assert_eq!(world.read("../../home/ran"), "abcdbc");
    assert_ne!(first["branch"], second["branch"]);
    assert_eq!(files_on(&world, &second), "a b c d\n");
}

#[test]
fn a_step_that_was_removed_leaves_nothing_and_one_that_was_merged_is_not_added_twice() {
    let world = World::new().repository(&[("log", "")]);
    let (a, b, c) = (step("a", "true", &[]), step("b", "true", &[]), step("c", "true", &[]));
    let work: &[(&str, &[&str])] =
        &[("a", &["echo a >> log"]), ("b", &["touch b"]), ("c", &["touch c"])];
    let mut server = supplied(&world, vec![a.clone(), b], work);
    run(&mut server, json!({}));
    revise(&mut server, vec![a.clone()]);
    let second = run(&mut server, json!({}));
    assert_eq!(files_on(&world, &second), "log\n");

    world.sh(&format!("git merge -q {}", text(&second["branch"])));
    revise(&mut server, vec![a, c]);
    let third = run(&mut server, json!({}));
    assert_eq!(
        (text(&third["status"]), files_on(&world, &third).as_str()),
        ("succeeded", "c log\n")
    );
    assert_eq!(world.sh(&format!("git show {}:log", text(&third["branch"]))), "a\n");
    assert_eq!(world.calls().len(), 3);
}

#[test]
fn a_failed_step_is_mended_in_the_plan_and_the_options_of_the_run_stay() {
    let world = World::new().repository(&[]);
    let steps = |check| vec![step("a", "test -f a", &[]), step("b", check, &[])];
    let mut server = counted(&world, steps("test -f typo"));
    let options = json!({"max_fix_attempts": 0, "max_parallel": 1, "checks": "test -f a -a -f b"});
    let stuck = run(&mut server, options);
    assert_eq!(statuses(&stuck["steps"]), json!(["succeeded", "failed"]));

    revise(&mut server, steps("test -f b"));
    assert_says(&run(&mut server, json!({"action": "status"}))["next"], &["revised"]);
    let stale = json!({"issue_number": "wp-1", "revision": 1});
    assert_says(&server.try_call("run_workplan", stale).unwrap_err(), &["revision"]);
    let ended = run(&mut server, json!({}));
    assert_eq!(
        (text(&ended["status"]), world.read("../../home/ran").as_str()),
        ("succeeded", "abb")
    );
    assert_says(&column(&ended["checks"], "command"), &["test -f a -a -f b"]);
}

#[test]
fn a_worker_on_an_outdated_step_is_stopped_and_one_on_a_kept_step_goes_on() {
    let world = World::new().repository(&[]);
    let wait = |id: &str| {
        format!("echo $$ > $HOME/{id}; until [ -e $HOME/go ]; do sleep 0.02; done; touch {id}")
    };
    let steps = |check| vec![step("a", "test -f a", &[]), step("b", check, &[])];
    let mut server = supplied(&world, steps("true"), &[("a", &[&wait("a")]), ("b", &[&wait("b")])]);
    run(&mut server, json!({"wait_seconds": 0}));
    let (kept, outdated) = (world.pid_in("../../home/a"), world.pid_in("../../home/b"));

    revise(&mut server, steps("test -f b"));
    run(&mut server, json!({"wait_seconds": 0}));
    until("the outdated worker to end", || (!is_alive(outdated)).then_some(()));
    assert!(is_alive(kept));
    world.write("../../home/go", "");
    let ended = run(&mut server, json!({}));
    assert_eq!((files_on(&world, &ended).as_str(), world.calls().len()), ("a b\n", 3));
}

#[test]
fn a_kept_step_brings_back_no_line_that_the_user_has_stashed_or_of_a_step_that_has_gone() {
    let world = World::new().repository(&[("CHANGES", "top\n")]);
    world.sh("echo private >> CHANGES");
    let (a, b) = (step("a", "true", &[]), step("b", "true", &[]));
    let work: &[(&str, &[&str])] =
        &[("a", &["echo a >> CHANGES", RESOLVE]), ("b", &["echo b >> CHANGES", RESOLVE])];
    let mut server = supplied(&world, vec![a, b.clone()], work);
    run(&mut server, json!({"max_parallel": 1}));

    world.sh("git stash -q");
    revise(&mut server, vec![b]);
    let second = run(&mut server, json!({}));
    assert_has(&second, json!({"status": "succeeded", "steps": [{"kept": null}]}));
    assert_eq!(world.sh(&format!("git show {}:CHANGES", text(&second["branch"]))), "top\nb\n");
}

#[test]
fn kept_steps_land_in_their_old_order_and_so_need_no_worker() {
    let world = World::new().repository(&[("CHANGES", "top\n")]);
    let (a, b, c) = (step("a", "", &[]), step("b", "true", &[]), step("c", "true", &[]));
    let work: &[(&str, &[&str])] = &[
        ("a", &["echo a >> CHANGES", RESOLVE]),
        ("b", &["echo b >> CHANGES"]),
        ("c", &["touch c"]),
    ];
    let mut server = supplied(&world, vec![a.clone(), b.clone()], work);
    // `a` waits for review, so `b` lands first, and `a` is reviewed again after its conflict.
    for _ in 0..2 {
        let waiting = run(&mut server, json!({}));
        server.approve(&task_of(&waiting, 0)).unwrap();
    }
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");

    revise(&mut server, vec![a, b, c]);
    let second = run(&mut server, json!({}));
    assert_eq!(column(&second["steps"], "kept"), json!([true, true, null]));
    assert_eq!((text(&second["status"]), world.calls().len()), ("succeeded", 4));
}

#[test]
fn no_kept_step_escapes_a_path_that_is_protected_since() {
    let world = World::new().repository(&[]);
    let mut server = counted(&world, vec![step("a", "true", &[])]);
    run(&mut server, json!({}));
    revise(&mut server, vec![step("a", "true", &[]), step("b", "true", &[])]);
    let second = run(&mut server, json!({"protected_paths": "a", "max_fix_attempts": 0}));
    assert_eq!(statuses(&second["steps"]), json!(["failed", "succeeded"]));
}

#[test]
fn a_step_whose_commit_the_user_has_amended_is_not_kept_as_it_was() {
    let world = World::new().repository(&[]);
    let (a, b) = (step("a", "true", &[]), step("b", "true", &[]));
    let mut server = supplied(&world, vec![a.clone()], &[("a", &["touch a dump"])]);
    run(&mut server, json!({}));
    world.sh("git switch -q workbuddy/wp-1; git rm -q dump; git commit -q --amend --no-edit
         git switch -q main");
    script_steps(&world, &[("a", &["touch a"]), ("b", &["touch b"])]);
    revise(&mut server, vec![a, b]);
    let pull_request = json!({"issue_number": "wp-1", "action": "pull_request"});
    assert_says(&server.try_call("run_workplan", pull_request).unwrap_err(), &["revised since"]);
    assert_eq!(files_on(&world, &run(&mut server, json!({}))), "a b\n");
}
