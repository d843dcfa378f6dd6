//! What a task needs after a stop, by what the stop has cut short.

use nix::sys::signal::Signal::SIGKILL;

use super::*;

/// It hangs on the old code, until `~/go` exists.
const SLOW_ON_THE_BASE: &str =
    "grep -qx 11 price || { test -e ~/go || { echo $$ > ~/base.pid; sleep 300; }; exit 1; }\n";

fn stopped_in_comparison(world: &World, server: &mut Server, is_killed: bool) -> Value {
    world.write("tests/price.sh", SLOW_ON_THE_BASE);
    let task = server.begin(isolated(tested(json!({}))));
    world.pid_in("../../home/base.pid");
    if is_killed {
        kill(world.supervisor("task"), SIGKILL);
    } else {
        server.on("cancel", &task, json!({})).unwrap();
    }
    let stopped = server.wait(&task);
    world.write("../../home/go", "");
    stopped
}

#[test]
fn after_a_stop_in_the_comparison_the_checks_alone_lead_to_an_approval() {
    for is_killed in [false, true] {
        let world = shop(&[FIX]);
        let mut server = world.serve();
        let task = stopped_in_comparison(&world, &mut server, is_killed);
        let id = &text(&task["taskId"])[..8];
        assert_says(&task["next"], &["had finished", "workbuddy_check"]);
        assert_says(&world.says(&["show", id]), &[&format!("workbuddy-mcp check {id}")]);
        assert_says(&server.approve(&task).unwrap_err()["hint"], &["workbuddy_check"]);

        let checked = server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
        assert_has(&checked, json!({"proof": "passed", "tests": {"fixed": ["price"]}}));
        assert_says(&checked["next"], &["workbuddy_review"]);
        assert_eq!(world.json(&["inbox"])["tasks"][0]["reason"], "needs_review");
        server.approve(&task).unwrap();
        server.deliver(&task, "apply").unwrap();
        assert_eq!(world.read("price"), "11\n");
        assert_eq!(world.calls().len(), 1);
    }
}

#[test]
fn checks_that_fail_after_such_a_stop_still_keep_it_from_approval() {
    let world = shop(&[FIX]);
    let mut server = world.serve();
    let task = stopped_in_comparison(&world, &mut server, false);
    server.on("check", &task, json!({"checks": "false", "waitSeconds": 110})).unwrap();
    assert_eq!(server.approve(&task).unwrap_err()["code"], "checks_failed");
}

#[test]
fn passing_checks_do_not_stand_in_for_a_worker_that_was_stopped() {
    let work = format!("{FIX}; echo $$ > ~/worker.pid");
    let world =
        World::new().repository(&SHOP).worker(json!([[{"bash": work}, {"await": "never"}]]));
    let mut server = world.serve();
    let task = server.begin(tested(json!({})));
    world.pid_in("../../home/worker.pid");
    server.on("cancel", &task, json!({})).unwrap();

    let checked = server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_eq!(checked["proof"], "passed");
    assert_says(&checked["next"], &["workbuddy_continue"]);
    assert_says(&server.approve(&task).unwrap_err(), &["its status is cancelled"]);
}
