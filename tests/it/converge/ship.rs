//! `ship`, as far as the branch.

use nix::sys::signal::Signal::SIGINT;

use super::*;
use crate::{
    planning::{verdict, with_answers},
    support::http::Mock,
};

fn shipping(check: &str, work: &str, ruling: &str) -> (World, Mock) {
    let world = World::new().repository(&[(".workbuddy.toml", "checks = ['test -d .']\n")]);
    script_steps(&world, &[("a", &[work])]);
    with_answers(world, &[plan_of(vec![step("a", check, &[])]), verdict(ruling)])
}

fn ship(world: &World, args: &[&str]) -> (bool, Value) {
    let output = world.run(&[&["ship", "--json"], args].concat());
    (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn a_request_becomes_a_judged_branch_and_asking_again_spends_nothing() {
    let (world, model) = shipping("test -f a", "touch a", "approved");
    let shipped = json!({"status": "succeeded", "branch": "workbuddy/wp-1", "verdict": "approved", "resume": null});
    for args in [&["--yes", "--", "-加一个文件"][..], &["--resume", "wp-1"]] {
        let (is_done, reply) = ship(&world, args);
        assert!(is_done);
        assert_has(&reply, shipped.clone());
        assert_eq!((model.requests().len(), world.calls().len()), (2, 1));
    }
    assert_eq!(world.sh("git status --porcelain; git diff --name-only main workbuddy/wp-1"), "a\n");
}

#[test]
fn with_nobody_to_say_yes_it_shows_the_commands_and_runs_none() {
    let (world, _model) = shipping("touch $HOME/ran", "touch a", "approved");
    let stopped = world.run(&["ship", "it's wanted", "--max-turns", "5"]);
    assert!(!stopped.status.success());
    assert_says(
        &stderr(&stopped),
        &["  touch $HOME/ran", "  test -d .", "ship --max-turns 5 --resume wp-1"],
    );
    assert!(world.calls().is_empty() && !world.root.join("home/ran").exists());
}

#[test]
fn a_person_edits_the_plan_sees_it_again_and_then_says_yes() {
    let (mut world, _model) = shipping("test -f typo", "touch a", "approved");
    let editor = "#!/bin/sh\nsed 's/typo/a/' \"$1\" > \"$1~\" && mv \"$1~\" \"$1\"\n";
    world.set("EDITOR", world.executable("editor", editor));
    let mut command = world.program(BINARY);
    command.args(["ship", "add a"]);
    let mut terminal = Terminal::start(command);
    assert_says(&terminal.expect("[N]o:"), &["test -f typo"]);
    terminal.answer("e");
    assert!(!terminal.expect("[N]o:").contains("typo") && world.calls().is_empty());
    terminal.answer("y");
    terminal.expect("workbuddy/wp-1");
    assert!(terminal.succeeds());
}

#[test]
fn a_failed_step_or_a_bad_verdict_is_no_success_and_says_how_to_go_on() {
    for (check, ruling, status, reason) in [
        ("false", "approved", "failed", "failed"),
        ("true", "needs_work", "succeeded", "judged_against"),
    ] {
        let (world, _model) = shipping(check, "touch a", ruling);
        let (is_done, reply) = ship(&world, &["add a", "--yes"]);
        assert!(!is_done);
        assert_eq!(reply["status"], status);
        assert_says(&reply["resume"], &["--yes --resume wp-1"]);
        assert_eq!(world.json(&["inbox"])["runs"][0]["reason"], reason);
    }
}

#[test]
fn interrupted_it_says_how_to_resume_and_the_work_goes_on() {
    let work = "touch $HOME/began; until [ -e $HOME/go ]; do sleep 0.02; done; touch a";
    let (world, _model) = shipping("test -f a", work, "approved");
    let mut command = world.program(BINARY);
    command.args(["ship", "add a", "--yes"]);
    let mut terminal = Terminal::start(command);
    until("the step", || world.root.join("home/began").exists().then_some(()));
    kill(terminal.child.id() as i32, SIGINT);
    terminal.expect("ship --yes --resume wp-1");
    assert!(!terminal.succeeds());

    world.write("../../home/go", "");
    assert!(ship(&world, &["--yes", "--resume", "wp-1"]).0);
    assert_eq!(world.calls().len(), 1);
}

#[test]
fn what_would_stop_it_at_the_end_stops_it_before_the_model_is_paid() {
    let (no_repository, unasked) = with_answers(World::new(), &[json!({})]);
    assert_says(&ship(&no_repository, &["add a", "--yes"]).1, &["git init"]);
    let (no_remote, model) = shipping("true", "touch a", "approved");
    assert_says(&ship(&no_remote, &["add a", "--yes", "--pr"]).1, &["no remote `origin`"]);
    assert!(unasked.requests().is_empty() && model.requests().is_empty());
}
