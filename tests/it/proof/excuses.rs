//! A failure is excused only if it is known to be the one that was allowed.

use super::*;
use crate::{
    converge::{overriding, supplied},
    runs::{run, step, task_of},
};

#[test]
fn an_override_of_a_named_test_does_not_cover_a_suite_that_no_longer_starts() {
    let suite = "test ! -e unbuildable || exit 1
                 echo TAP version 13; echo 'ok 1 - y'
                 if [ -e x ]; then echo 'not ok 2 - x'; exit 1; fi; echo 'ok 2 - x'";
    for (later_work, status) in [("touch other", "succeeded"), ("touch unbuildable", "failed")] {
        let world = World::new().repository(&[("suite.sh", suite)]);
        let steps = vec![step("a", "sh suite.sh", &[]), step("b", "true", &["a"])];
        let mut server = supplied(&world, steps, &[("a", &["touch x"]), ("b", &[later_work])]);
        let stuck = run(&mut server, json!({"max_fix_attempts": 0}));
        server.on("review", &task_of(&stuck, 0), overriding("x is outdated")).unwrap();
        assert_has(&run(&mut server, json!({})), json!({"status": status, "proof": "failed"}));
    }
}
