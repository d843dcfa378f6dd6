//! Writes this version's state directory to `tests/fixtures`. See `CONTRIBUTING.md` for when.

use super::*;
use crate::{
    planning::{verdict, with_answers},
    release::{FIXTURES, read_everything},
    runs::{plan_of, run, step},
};

#[test]
#[ignore = "run by hand, once for each release"]
fn write_the_state_of_this_version() {
    let plan = plan_of(vec![step("a", "test -f a", &[])]);
    let answers = [
        plan.clone(),
        plan.clone(),
        verdict("needs_work"),
        json!({"directories": ["."]}),
        plan,
        json!(""),
    ];
    let (world, _) = with_answers(World::new(), &answers);
    let (world, ..) = github::on_github(world);
    let edit = |script: &str| json!([{"bash": script}, {"say": "完成"}]);
    world.script(json!({
        "make a": [edit("echo step > a")],
        "loop": [edit("echo 1 > n"), edit("echo 2 > n"), edit("mv b 笔记")],
        "overspend": [[{"http": 429}]],
        "stand still": [[{"await": "never"}]],
        "": [edit("echo copy > c")],
    }));
    let mut server = world.serve();
    let made = server.planned(json!({}));
    server.consult("revise_workplan", &made, json!({"revision_instructions": "again"}));
    server.consult("judge_workplan", &made, json!({}));
    server.call("curate_context", json!({"user_task": "t"}));
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(server.planned(json!({"publish": true}))["issue_number"], "1");
    assert_eq!(server.planned(json!({}))["status"], "failed");
    server.create(json!({"codebase_reasoning": "none"}));

    let first = server.run(
        json!({"prompt": "loop", "checks": "grep 2 n", "protectedPaths": "b", "requestId": "once"}),
    );
    server.request_changes(&first, "more");
    let second = server.resume(&first, json!({}));
    server
        .on("review", &second, json!({"verdict": "approve", "evidence": "e", "override": "meant"}))
        .unwrap();
    server.on("deliver", &second, json!({"action": "revert"})).unwrap();
    let isolated = server.run(json!({"isolation": "worktree", "setup": "echo ready"}));
    server.approve(&isolated).unwrap();
    for action in ["apply", "discard"] {
        server.on("deliver", &isolated, json!({"action": action})).unwrap();
    }
    server.run(json!({"prompt": "overspend"}));
    server.run(json!({"prompt": "stand still", "timeoutSeconds": 1}));
    let cancelled = server.begin(json!({"prompt": "stand still"}));
    server.on("cancel", &cancelled, json!({})).unwrap();
    let interrupted = server.begin(json!({"prompt": "stand still"}));
    kill(server.pid(), nix::sys::signal::SIGKILL);
    assert_eq!(world.serve().wait(&interrupted)["status"], "interrupted");

    world.write("../../expected.json", format!("{:#}", read_everything(&world)));
    let archive = format!("{FIXTURES}/state-{}.tar.gz", env!("CARGO_PKG_VERSION"));
    assert!(!fs::exists(&archive).unwrap(), "a released fixture is never rewritten");
    world.sh(&format!("tar -czf '{archive}' -C ../.. --exclude state/logs state expected.json"));
}
