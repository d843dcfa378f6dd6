//! The proof of a task that 0.1.0 supervised. `real::upgrade` runs that version itself.

use super::*;

#[test]
fn checks_that_0_1_had_only_partly_run_prove_nothing() {
    let world = shop(&[FIX]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": ["true", "test -e price"]}));
    // Its history is then read from the copy that we keep for 0.1.0.
    world.database().execute("UPDATE jobs SET format = NULL", []).unwrap();
    assert_has(&server.status(&task), json!({"checksPassed": true, "proof": "passed"}));

    let stop_early = "UPDATE tasks SET report = json_remove(report, '$.evidence.checks[1]')";
    world.database().execute(stop_early, []).unwrap();
    assert_has(&server.status(&task), json!({"checksPassed": null, "proof": "none"}));
}
