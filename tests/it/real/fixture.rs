//! Writes this version's state directory, tools and commands to `tests/fixtures`. See `CONTRIBUTING.md` for when.

use super::*;
use crate::{
    planning::{verdict, with_answers},
    proof::{SHOP, tested},
    release::{FIXTURES, commands, read_everything, tools},
    runners::with_runner,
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
    let world = with_runner(world, json!({})).with("WB_CLI", fake_cli());
    let edit = |script: &str| json!([{"bash": script}, {"say": "完成"}]);
    world.script(json!({
        "make a": [edit("echo step > a")],
        "loop": [edit("echo 1 > n"), edit("echo 2 > n"), edit("mv b 笔记")],
        "overspend": [[{"http": 429}]],
        "stand still": [[{"await": "never"}]],
        "fix the price": [
            edit("echo 'exit 77' > tests/price.sh"),
            edit("git checkout tests; echo 11 > price"),
        ],
        "listen": [["listen", {"say": "done"}]],
        "": [edit("echo copy > c")],
    }));
    let mut server = world.serve();
    make_plans(&mut server);
    make_tasks(&mut server);
    make_a_reviewed_chain(&world, &mut server);
    make_steered_and_remote_tasks(&world, &mut server);
    let interrupted = server.begin(json!({"prompt": "stand still"}));
    kill(server.pid(), nix::sys::signal::SIGKILL);
    assert_eq!(world.serve().wait(&interrupted)["status"], "interrupted");

    world.write("../../expected.json", format!("{:#}", read_everything(&world)));
    let folder = format!("{FIXTURES}/{}", env!("CARGO_PKG_VERSION"));
    fs::create_dir(&folder).expect("a released fixture is never rewritten");
    fs::write(format!("{folder}/tools.json"), format!("{:#}\n", tools())).unwrap();
    fs::write(format!("{folder}/commands.txt"), commands()).unwrap();
    let archive = format!("{folder}/state.tar.gz");
    world.sh(&format!("tar -czf '{archive}' -C ../.. --exclude state/logs state expected.json"));
}

fn make_plans(server: &mut Server) {
    let made = server.planned(json!({}));
    server.consult("revise_workplan", &made, json!({"revision_instructions": "again"}));
    server.consult("judge_workplan", &made, json!({}));
    server.call("curate_context", json!({"user_task": "t"}));
    assert_eq!(run(server, json!({}))["status"], "succeeded");
    assert_eq!(server.planned(json!({"publish": true}))["issue_number"], "1");
    assert_eq!(server.planned(json!({}))["status"], "failed");
    server.create(json!({"codebase_reasoning": "none"}));
    server.create(json!({"plan": plan_of(vec![step("by-hand", "true", &[])]).to_string()}));
}

fn make_tasks(server: &mut Server) {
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
}

/// Doubts, a finding, checks that are run again, a commit, and an apply that is undone.
fn make_a_reviewed_chain(world: &World, server: &mut Server) {
    let shop = world.dir("shop");
    for (name, content) in SHOP {
        world.write(shop.join(name), content);
    }
    world.sh(&format!("cd '{}'; git init -q; git add -A; git commit -qm shop", shop.display()));
    let first = server.run(tested(isolated(json!({"prompt": "fix the price", "cwd": shop}))));
    assert_eq!(first["proof"], "doubtful");
    let finding = json!({"text": "价格不对", "path": "price", "line": 1, "check": "grep 11 price"});
    let review = json!({"verdict": "request_changes", "evidence": "e", "findings": [finding]});
    server.on("review", &first, review).unwrap();
    let second = server.resume(&first, json!({}));
    assert_has(&second, json!({"proof": "passed", "findings": [{"status": "fixed"}]}));
    server.on("check", &second, json!({"checks": "true", "waitSeconds": 120})).unwrap();
    server.approve(&second).unwrap();
    for action in ["commit", "apply", "undo"] {
        server.deliver(&second, action).unwrap();
    }
}

fn make_steered_and_remote_tasks(world: &World, server: &mut Server) {
    let steered = server.begin(json!({"prompt": "listen", "maxTokens": 1_000_000}));
    until("the worker", || server.status(&steered)["reportedModel"].is_string().then_some(()));
    server.on("steer", &steered, json!({"message": "保持简短"})).unwrap();
    assert_has(&server.wait(&steered), json!({"messages": [{"arrived": true}]}));
    let remote = server.run(json!({"runner": "far", "cwd": world.dir("shop")}));
    assert_has(&remote, json!({"status": "succeeded", "runner": {"name": "far"}}));
}
