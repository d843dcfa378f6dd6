//! A real full disk: a small tmpfs in a mount namespace of its own.

use super::*;

#[test]
#[ignore = "needs a user namespace"]
fn a_full_disk_refuses_new_work_clearly_and_loses_none() {
    let world = World::new()
        .worker(json!([[{"await": "go"}, {"print": ["output\n", 100_000]}, {"say": "done"}]]));
    let mut command = world.program("unshare");
    let script =
        "mkdir \"$WB_STATE_DIR\"; mount -t tmpfs -o size=4m tmpfs \"$WB_STATE_DIR\"; exec \"$0\"";
    command.args(["--mount", "sh", "-ec", script, BINARY]);
    let mut server = Server::start(command, &world.project);
    let filler = format!("/proc/{}/root{}/state/filler", server.pid(), world.root.display());
    let task = server.begin(json!({}));
    let supervisor = world.call(0)["parent"].as_i64().unwrap() as i32;

    assert!(fs::write(&filler, vec![0; 8 << 20]).is_err());
    let refusal = server
        .try_start(json!({"cwd": world.dir("other"), "prompt": "x".repeat(100_000)}))
        .unwrap_err();
    assert_says(&refusal, &["unavailable", "space"]);
    world.write("go", "");
    until("the supervisor to give up", || (!is_alive(supervisor)).then_some(()));

    fs::remove_file(filler).unwrap();
    assert!(["interrupted", "failed"].contains(&text(&server.wait(&task)["status"])));
    assert_eq!(server.resume(&task, json!({}))["status"], "succeeded");
    assert_eq!(server.call("workbuddy_status", json!({}))["tasks"].as_array().unwrap().len(), 2);
}
