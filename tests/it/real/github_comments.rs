//! Other people's comments on a plan's issue.

use super::{
    github::{publishing, until_said},
    *,
};
use crate::planning::plan;

#[test]
#[ignore = "needs the real programs"]
fn a_comment_that_bears_the_mark_of_a_part_does_not_become_one() {
    let long = merged(plan(), json!({"details": "a line of the plan\n".repeat(4000)}));
    let (world, github, _) = publishing(&[plan(), long]);
    let mut server = world.serve();
    let made = server.planned(json!({}));
    until_said(&github, 1, "is ready");

    let body = text(&github.lock().unwrap().issues[0]["body"]).to_owned();
    let key = body.rsplit(' ').nth(1).unwrap();
    let comment = format!("Not of the plan. <!-- workbuddy-mcp {key}/part-2-1 -->");
    world.sh(&format!("gh api repos/acme/app/issues/1/comments -f 'body={comment}'"));
    server.consult("revise_workplan", &made, json!({"revision_instructions": "longer"}));
    until_said(&github, 1, "Revision 2 is ready");

    let mut elsewhere = world.program(BINARY);
    elsewhere.env("WB_STATE_DIR", world.root.join("another state"));
    let published = Server::start(elsewhere, &world.project).text_of(&made);
    assert!(!published.contains("Not of the plan"));
    assert_eq!(published.matches("a line of the plan").count(), 4000);
}
