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

#[test]
#[ignore = "needs a user namespace"]
fn an_apply_to_a_full_disk_changes_nothing() {
    let edits = "echo short > a; yes B | head -c 700000 > b; yes C | head -c 900000 > c";
    let world = World::new().editing(&[edits]);
    let disk = Mount::small(&world.project, 4);
    world.write("a", "a\n".repeat(400_000));
    let world = world.repository(&[("b", "b\n")]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    let filler = disk.fill(100_000);
    assert_says(&server.deliver(&task, "apply").unwrap_err(), &["Free some disk space"]);
    fs::remove_file(filler).unwrap();
    assert_eq!(world.sh("git status --porcelain --ignored"), "");
    assert_has(&server.deliver(&task, "apply").unwrap(), json!({"delivered": {"writtenCount": 3}}));
}

#[test]
#[ignore = "needs a user namespace"]
fn gc_frees_a_full_state_directory() {
    let world = World::new().repository(&[]).editing(&["head -c 2000000 /dev/urandom > made"]);
    let disk = Mount::small(&world.root.join("state"), 24);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "apply").unwrap();
    drop(server);
    disk.fill(0);
    let output = world.run(&["gc", "--yes", "--older-than", "0", "--json"]);
    assert!(output.status.success(), "{}", stderr(&output));
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(reply["freedBytes"].as_u64().unwrap() > 5_000_000, "{reply}");
    assert_eq!(world.serve().run(json!({}))["status"], "succeeded");
}
