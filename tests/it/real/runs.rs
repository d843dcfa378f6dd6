//! A whole plan, run by the real CodeBuddy.

use super::{model::*, *};
use crate::{
    planning::{prompt, verdict, with_answers},
    runs::{diamond, plan_of, run},
};

#[test]
#[ignore = "needs the real programs"]
fn a_diamond_of_steps_reaches_its_branch_and_is_judged() {
    // Each of the middle steps waits for the other, so they can only finish side by side.
    let meet = "touch $HOME/$me; until [ -e $HOME/b -a -e $HOME/c ]; do sleep 0.1; done";
    let (world, _) = with_codebuddy(move |request: &Value| {
        let last = request["messages"].as_array().unwrap().last().unwrap().to_string();
        match last {
            _ if last.contains("\"role\":\"tool\"") => say("done"),
            _ if last.contains("is not done yet") => bash("echo good > c"),
            _ if last.contains("make a") => write("a", "from a\n"),
            _ if last.contains("make b") => bash(&format!("me=b; {meet}; cp a b")),
            _ if last.contains("make c") => bash(&format!("me=c; {meet}; echo bad > c")),
            _ => bash("cat b c > d"),
        }
    });
    let (world, planner) =
        with_answers(world.repository(&[]), &[plan_of(diamond()), verdict("approved")]);
    let mut server = world.serve();
    let plan = server.planned(json!({}));
    let ended = until("the run", || {
        Some(run(&mut server, json!({}))).filter(|run| run["status"] != "running")
    });
    assert_eq!(
        (text(&ended["status"]), column(&ended["checks"], "passed")),
        ("succeeded", json!([true, true, true, true]))
    );
    assert_eq!(server.status(&json!({"taskId": ended["steps"][2]["task_id"]}))["fixAttempts"], 1);
    assert_eq!(
        world.sh("git rev-list --count main..workbuddy/wp-1; git show workbuddy/wp-1:d; ls"),
        "4\nfrom a\ngood\n"
    );
    assert_eq!(
        server.consult("judge_workplan", &plan, json!({"head_ref": ended["branch"]}))["verdict"],
        "approved"
    );
    assert_says(&prompt(&planner, 1), &["+from a\n+good", "### d\n"]);
}
