//! Plan runs that are resumed, after the user has done things to their branch or their steps.

use crate::{
    planning::with_answers,
    runs::{plan_of, planned, run, script_steps, step, subjects, task_of},
    support::*,
};

/// `a` is on the branch, and `b` waits for review.
fn half_done() -> (World, Server, Value) {
    let steps = vec![step("a", "test -f a", &[]), step("b", "", &["a"])];
    let (world, mut server) = planned(steps, &[("a", &["echo a > a"]), ("b", &["touch b"])]);
    let waiting = run(&mut server, json!({}));
    assert_eq!(column(&waiting["steps"], "status"), json!(["succeeded", "needs_review"]));
    (world, server, waiting)
}

#[test]
fn the_commits_of_another_plan_do_not_stand_for_steps_of_the_same_name() {
    let plan = || plan_of(vec![step("a", "true", &[]), step("b", "true", &["a"])]);
    let (world, _) = with_answers(World::new().repository(&[]), &[plan(), plan()]);
    script_steps(&world, &[("a", &["touch a$$"]), ("b", &["touch b$$"])]);
    let mut server = world.serve();
    server.planned(json!({}));
    server.planned(json!({}));
    run(&mut server, json!({}));
    run(&mut server, json!({"issue_number": "wp-2", "gate": "review"}));
    world.sh("git checkout -q workbuddy/wp-2; git merge -q workbuddy/wp-1; git checkout -q main");
    assert_has(
        &run(&mut server, json!({"issue_number": "wp-2"})),
        json!({"status": "needs_review", "steps": [{"status": "needs_review"}, {"status": "pending"}]}),
    );
}

#[test]
fn a_step_whose_commit_was_amended_is_not_committed_again() {
    for reword in ["cat", "sed '/^From plan/d'", r"sed '/^Workbuddy-Step/d' | fmt -w 50"] {
        let (world, mut server, waiting) = half_done();
        world.sh(&format!(
            "git checkout -q workbuddy/wp-1; echo mine > a
             git log -1 --format=%B | {reword} | git commit -qa --amend -F -; git checkout -q main"
        ));
        server.approve(&task_of(&waiting, 1)).unwrap();
        assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
        assert_eq!(subjects(&world) + &world.sh("git show workbuddy/wp-1:a"), "Do a\nDo b\nmine\n");
    }
}

#[test]
fn final_checks_do_not_count_for_a_branch_that_moved_while_they_ran() {
    // Only the run's own worktree has no branch checked out.
    let check = "git symbolic-ref -q HEAD || { touch $HOME/held; until [ -e $HOME/go ]; do sleep 0.02; done; }; test -f a";
    let break_it =
        "git checkout -q workbuddy/wp-1; git rm -q a; git commit -qm oops; git checkout -q main";
    for (change, status, log) in [
        (break_it, "failed", "Do a\noops\n"),
        ("git branch -qf workbuddy/wp-1 main", "succeeded", "Do a\n"),
    ] {
        let (world, mut server) = planned(vec![step("a", check, &[])], &[("a", &["touch a"])]);
        run(&mut server, json!({"wait_seconds": 0}));
        until("the final checks", || world.root.join("home/held").exists().then_some(()));
        world.sh(change);
        world.write(world.root.join("home/go"), "");
        let ended = run(&mut server, json!({"action": "status"}));
        let tip = world.sh("git rev-parse workbuddy/wp-1");
        assert_has(&ended, json!({"status": status, "head_commit": tip.trim()}));
        assert_eq!(subjects(&world), log);
    }
}

#[test]
fn a_step_whose_commit_has_gone_is_committed_again_without_its_worker() {
    for undo in ["git branch -qf workbuddy/wp-1 main", "git branch -qD workbuddy/wp-1"] {
        let (world, mut server, waiting) = half_done();
        world.sh(undo);
        server.approve(&task_of(&waiting, 1)).unwrap();
        assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
        assert_eq!((subjects(&world).as_str(), world.calls().len()), ("Do a\nDo b\n", 2));
    }
}

#[test]
fn a_commit_after_failed_checks_is_not_a_success_until_it_has_been_checked() {
    let steps = vec![step("a", "test ! -f b", &[]), step("b", "true", &[])];
    let (world, mut server) = planned(steps, &[("a", &["touch a"]), ("b", &["touch b"])]);
    assert_eq!(run(&mut server, json!({}))["failure"]["kind"], "checks_failed");
    let commit = |edit: &str| {
        world.sh(&format!(
            "git checkout -q workbuddy/wp-1; {edit}; git commit -qam fix; git checkout -q main"
        ))
    };
    commit("echo other > a");
    assert_has(
        &run(&mut server, json!({"action": "status"})),
        json!({"status": "interrupted", "checks": []}),
    );
    assert_eq!(run(&mut server, json!({}))["status"], "failed");
    commit("rm b");
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}

#[test]
fn the_users_encodings_for_commits_and_logs_change_nothing() {
    for encoding in ["GBK", "UTF-16"] {
        let (world, mut server) =
            planned(vec![step("步骤一", "true", &[])], &[("步骤一", &["touch a"])]);
        world.sh(&format!(
            "git config i18n.logOutputEncoding {encoding}; git config i18n.commitEncoding GBK"
        ));
        assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
        assert_eq!(
            world.sh("git log --encoding=UTF-8 --format=%s main..workbuddy/wp-1"),
            "Do 步骤一\n"
        );
    }
}

#[test]
fn a_discarded_step_is_not_committed_but_done_anew() {
    let steps = vec![step("a", "", &[]), step("b", "", &[])];
    let (world, mut server) =
        planned(steps, &[("a", &["echo a > shared"]), ("b", &["echo b >> shared"])]);
    let waiting = run(&mut server, json!({}));
    run(&mut server, json!({"action": "cancel"}));
    for index in 0..2 {
        server.approve(&task_of(&waiting, index)).unwrap();
    }
    let discarded = server.deliver(&task_of(&waiting, 1), "discard").unwrap();
    assert_says(&discarded["next"], &["run_workplan", "anew"]);
    let again = run(&mut server, json!({}));
    assert_eq!(column(&again["steps"], "status"), json!(["succeeded", "needs_review"]));
    assert_ne!(task_of(&again, 1), task_of(&waiting, 1));
    assert_says(&server.status(&discarded)["next"], &["closed"]);
    server.approve(&task_of(&again, 1)).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git show workbuddy/wp-1:shared"), "a\nb\n");
}

#[test]
fn a_review_is_taken_up_while_another_step_still_runs() {
    let steps = vec![step("a", "", &[]), step("b", "true", &[])];
    let slow = "until [ -e $HOME/go ]; do sleep 0.02; done";
    let (world, mut server) = planned(steps, &[("a", &["touch a"]), ("b", &[slow])]);
    let waiting = until("the first step", || {
        let state = run(&mut server, json!({"wait_seconds": 0}));
        (state["steps"][0]["status"] == "needs_review").then_some(state)
    });
    server.approve(&task_of(&waiting, 0)).unwrap();
    until("its commit", || (subjects(&world) == "Do a\n").then_some(()));
    world.write(world.root.join("home/go"), "");
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}

#[test]
fn options_given_on_resuming_reach_the_steps_that_are_resumed() {
    let (world, mut server) = planned(
        vec![step("a", "true", &[])],
        &[("a", &["echo $$ > $HOME/pid; sleep 300", "touch a"])],
    );
    run(&mut server, json!({"wait_seconds": 0}));
    world.pid_in("../../home/pid");
    let late = json!({"issue_number": "wp-1", "sandbox": true});
    assert_says(&server.try_call("run_workplan", late).unwrap_err(), &["without the sandbox"]);
    run(&mut server, json!({"action": "cancel"}));
    let ended =
        run(&mut server, json!({"model": "other", "protected_paths": "a", "max_fix_attempts": 0}));
    assert_has(
        &server.status(&task_of(&ended, 0)),
        json!({"model": "other", "protectedChanges": ["a"]}),
    );
    assert_eq!(ended["status"], "failed");
}

#[test]
fn options_given_while_a_run_waits_for_review_hold_for_its_later_steps() {
    let steps = vec![step("a", "", &[]), step("b", "true", &["a"])];
    let (_world, mut server) = planned(steps, &[("a", &["touch a"]), ("b", &["touch b"])]);
    run(&mut server, json!({}));
    let waiting = run(&mut server, json!({"model": "other"}));
    server.approve(&task_of(&waiting, 0)).unwrap();
    let ended = run(&mut server, json!({"action": "status"}));
    assert_eq!(server.status(&task_of(&ended, 1))["model"], "other");
}

#[test]
fn work_that_is_rejected_while_it_is_being_merged_is_not_committed() {
    let rework = "until [ -e $HOME/go ]; do sleep 0.02; done; echo second > a";
    let (world, mut server) =
        planned(vec![step("a", "", &[])], &[("a", &["echo first > a", rework])]);
    let waiting = run(&mut server, json!({}));
    // Holds the run in the checkout of its own worktree, after it has decided to commit.
    world.write(".git/info/attributes", "shared filter=slow");
    world.sh("git config filter.slow.smudge 'touch $HOME/held; until [ -e $HOME/free ]; do sleep 0.02; done; cat'");
    let first = task_of(&waiting, 0);
    server.approve(&first).unwrap();
    until("the merge", || world.root.join("home/held").exists().then_some(()));
    server.request_changes(&first, "on second thoughts");
    let second = server.on("continue", &first, json!({})).unwrap();
    world.write(world.root.join("home/free"), "");
    world.write(world.root.join("home/go"), "");

    assert_eq!(server.wait(&second)["status"], "succeeded");
    assert_eq!(
        (text(&run(&mut server, json!({}))["status"]), subjects(&world).as_str()),
        ("needs_review", "")
    );
    server.approve(&second).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(world.sh("git show workbuddy/wp-1:a"), "second\n");
}
