//! A plan's steps, and the checks of its branch, on a runner.

use super::*;
use crate::{
    planning::with_answers,
    proof::{CHECK, FIX, SHOP},
    runs::{plan_of, run, script_steps, step, task_of},
};

fn planned_for_runner(steps: Vec<Value>, work: &[(&str, &[&str])]) -> (World, Server) {
    let world = with_runner(World::new().repository(&[("shared", "0\n")]), json!({"slots": 6}));
    let (world, _) = with_answers(world, &[plan_of(steps)]);
    script_steps(&world, work);
    let mut server = world.serve();
    server.planned(json!({}));
    (world, server)
}

#[test]
fn as_many_steps_run_at_once_as_it_has_slots_and_the_branch_is_checked_there() {
    let ids = ["a", "b", "c", "d", "e"];
    let steps = ids.map(|id| step(id, &format!("test -e {id}"), &[]));
    let meet = "until [ $(ls $HOME | grep -c at-) = 5 ]; do sleep 0.05; done";
    let scripts = ids.map(|id| format!("touch {id} $HOME/at-{id}; {meet}"));
    let scripts = scripts.each_ref().map(|script| [script.as_str()]);
    let work: Vec<(&str, &[&str])> =
        ids.into_iter().zip(scripts.iter().map(|it| &it[..])).collect();
    let (world, mut server) = planned_for_runner(steps.into(), &work);
    let checks = ["test -e $HOME/at-a && echo made > shared"];
    let ended = run(&mut server, far(json!({"checks": checks})));
    assert_eq!(ended["status"], "succeeded", "{ended:#}");
    assert_eq!(world.sh("git ls-tree --name-only workbuddy/wp-1"), "a\nb\nc\nd\ne\nshared\n");
    assert_eq!(world.sh("git show workbuddy/wp-1:shared"), "made\n");
    assert!(worktrees_on(&world, "one").is_empty());
}

#[test]
fn a_conflict_goes_back_to_the_same_session_there() {
    let wait = "until [ -e $HOME/checked ] && [ $(ls -d ../*/ | wc -l) = 1 ]; do sleep 0.05; done";
    let steps = vec![step("a", "touch $HOME/checked", &[]), step("b", "true", &[])];
    let first = format!("{wait}; echo b > shared");
    let resolve = "grep -q '<<<<<<<' shared && echo both > shared";
    let work: [(&str, &[&str]); 2] = [("a", &["echo a > shared"]), ("b", &[&first, resolve])];
    let (world, mut server) = planned_for_runner(steps, &work);
    let ended = run(&mut server, far(json!({})));
    assert_eq!(ended["status"], "succeeded", "{ended:#}");
    assert_eq!(world.sh("git show workbuddy/wp-1:shared"), "both\n");
    assert_eq!(warning(&server.status(&task_of(&ended, 1)), "runner_replaced"), &Value::Null);
}

#[test]
fn a_live_run_does_not_pretend_to_move_to_another_runner() {
    let work: [(&str, &[&str]); 1] = [("a", &["until [ -e $HOME/go ]; do sleep 0.02; done"])];
    let (world, mut server) = planned_for_runner(vec![step("a", "true", &[])], &work);
    run(&mut server, far(json!({"wait_seconds": 0})));
    let moved = server.try_call("run_workplan", json!({"issue_number": "wp-1", "runner": "local"}));
    assert_says(&moved.unwrap_err(), &["already running, on the runner `far`"]);
    world.write(host(&world, "one").join("go"), "");
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
}

#[test]
fn the_branch_is_compared_with_its_base_there_and_a_run_goes_on_once_its_runner_is_back() {
    let world = with_runner(World::new().repository(&SHOP), json!({}));
    let (world, _) = with_answers(world, &[plan_of(vec![step("a", CHECK, &[])])]);
    script_steps(&world, &[("a", &[FIX])]);
    let mut server = world.serve();
    server.planned(json!({}));
    fs::rename(host(&world, "one"), host(&world, "away")).unwrap();
    assert_eq!(run(&mut server, far(json!({})))["status"], "failed");
    fs::rename(host(&world, "away"), host(&world, "one")).unwrap();
    let ended = run(&mut server, json!({}));
    assert_has(&ended, json!({"status": "succeeded", "tests": {"fixed": ["price"]}}));
}
