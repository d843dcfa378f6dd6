//! The state directories that released versions wrote.

use std::path::Path;

use super::*;

/// Everything that can be read from a state directory, less the paths that lead into it.
pub fn read_everything(world: &World) -> Value {
    read_everything_with(world, BINARY)
}

pub fn read_everything_with(world: &World, binary: impl AsRef<Path>) -> Value {
    let program = || world.program(binary.as_ref());
    let mut server = Server::start(program(), &world.project);
    let mut all = Vec::new();
    let rows = server.call("workbuddy_status", json!({}))["tasks"].as_array().unwrap().clone();
    assert_eq!(rows.len() as u32, world.count("SELECT count(*) FROM tasks"));
    for row in rows {
        let mut task: Value =
            serde_json::from_str(&server.inspect(&row, json!({"view": "task"}))).unwrap();
        task.as_object_mut().unwrap().retain(|key, _| !["logPath", "next"].contains(&key.as_str()));
        let mut views = vec!["result", "trace", "prompt", "checks"];
        for (view, field) in [("diff", "changes"), ("tests", "tests")] {
            if !task[field].is_null() {
                views.push(view);
            }
        }
        for view in views {
            task["views"][view] = server.inspect(&row, json!({"view": view})).into();
        }
        all.push(task);
    }
    let count =
        world.database().query_row("SELECT count(*) FROM plans", [], |row| row.get(0)).unwrap();
    for id in (1..=count).map(|number: u32| format!("wp-{number}")) {
        let ask = |revision: usize| json!({"issue_number": id, "revision": revision});
        let mut json = |revision| {
            server.call("get_workplan", merged(ask(revision), json!({"format": "json"})))
        };
        let revisions: Vec<Value> =
            (1..=json(1)["revisions"].as_array().unwrap().len()).map(&mut json).collect();
        for (index, revision) in revisions.into_iter().enumerate() {
            all.push(merged(revision, json!({"markdown": server.markdown(ask(index + 1))})));
        }
    }
    let usage = program().args(["usage", "--json", "--days", "60000"]).output().unwrap();
    all.push(serde_json::from_slice(&usage.stdout).unwrap());
    all.into()
}

#[test]
fn every_released_state_directory_opens_whole() {
    for release in releases() {
        let (world, archive) = (World::new(), release.join("state.tar.gz"));
        let mut tar = world.program("tar");
        assert!(
            tar.arg("-xzf").arg(archive).arg("-C").arg(&world.root).status().unwrap().success()
        );
        let expected: Value = serde_json::from_str(&world.read("../../expected.json")).unwrap();
        assert_has(&read_everything(&world), expected);
        // The run's repository is long gone, so a new one stands in for it.
        let world = world.repository(&[]);
        let moved = "UPDATE runs SET run = json_set(run, '$.cwd', ?)";
        world.database().execute(moved, [world.project.to_str()]).unwrap();
        let watch = json!({"issue_number": "wp-1", "action": "status", "cwd": world.project});
        assert_has(
            &world.serve().call("run_workplan", watch),
            json!({"status": "succeeded", "branch": "workbuddy/wp-1", "steps": [{"id": "a", "status": "succeeded"}], "checks": [{"passed": true}]}),
        );
        assert_eq!(world.serve().run(json!({}))["status"], "succeeded");
        assert!(world.run(&["gc", "--older-than", "0"]).status.success());
    }
}
