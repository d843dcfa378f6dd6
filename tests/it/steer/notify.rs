//! `WB_NOTIFY`.

use nix::sys::signal::Signal::SIGKILL;

use super::*;
use crate::runs::{planned, run, step};

fn notifying(world: &mut World, then: &str) {
    world.set("WB_NOTIFY", format!("cat >>'{}/rows'; {then}", world.root.display()));
}

fn rows(world: &World, count: usize) -> Value {
    until("the notifications", || {
        let text = std::fs::read_to_string(world.root.join("rows")).ok()?;
        let rows: Vec<Value> = text.lines().flat_map(serde_json::from_str).collect();
        (rows.len() >= count).then(|| rows.into())
    })
}

#[test]
fn each_task_that_starts_to_wait_is_announced_with_its_row_of_the_inbox() {
    let mut world = World::new().with("CODEBUDDY_API_KEY", "dummy");
    world.script(
        json!({"stuck": [["init", {"await": "never"}]], "": [[{"bash": "touch a"}, {"say": "x"}]]}),
    );
    notifying(&mut world, "env >\"$HOME/draft\"; mv \"$HOME/draft\" \"$HOME/env\"; exit 1");
    let mut server = world.serve();
    let cancelled = server.begin(json!({"prompt": "stuck"}));
    server.on("cancel", &cancelled, json!({})).unwrap();
    server.run(json!({"prompt": "$(touch pwned) 修复", "checks": "true"}));
    assert_eq!(rows(&world, 1), world.json(&["inbox"])["tasks"]);
    let given =
        until("its variables", || std::fs::read_to_string(world.root.join("home/env")).ok());
    assert_says(&given, &["WB_STATE_DIR="]);
    assert!(!given.contains("CODEBUDDY_API_KEY") && !world.project.join("pwned").exists());

    let crashed = server.begin(json!({"prompt": "stuck"}));
    until_status(&mut server, &crashed, |it| it["reportedModel"].is_string());
    kill(world.supervisor("task"), SIGKILL);
    assert_has(
        &rows(&world, 2),
        json!([{"reason": "needs_review"}, {"taskId": crashed["taskId"], "reason": "stopped"}]),
    );
}

#[test]
fn a_slow_command_holds_up_no_task() {
    let mut world = World::new();
    notifying(
        &mut world,
        "while test -d \"$HOME\" && ! test -e \"$HOME/go\"; do sleep 0.1; done; touch \"$HOME/ended\"",
    );
    let mut server = world.serve();
    server.begin(json!({}));
    assert_eq!(server.run(json!({"queue": true}))["status"], "succeeded");
    rows(&world, 2);
    assert!(!world.root.join("home/ended").exists());
}

#[test]
fn a_run_is_announced_and_the_steps_that_it_commits_itself_are_not() {
    let steps = vec![step("a", "test -f a", &[]), step("b", "test -f b", &["a"])];
    let (mut world, _) = planned(steps, &[("a", &["touch a"]), ("b", &["touch b"])]);
    notifying(&mut world, "");
    run(&mut world.serve(), json!({}));
    assert_has(
        &rows(&world, 1),
        json!([{"plan_id": "wp-1", "reason": "undelivered", "proof": "passed"}]),
    );
}
