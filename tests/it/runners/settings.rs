//! Naming a runner, describing one, and `doctor`.

use super::*;

#[test]
fn the_default_runner_implies_a_worktree_and_local_turns_it_off() {
    let world = far_world(&[], &["touch a"]).with("WB_RUNNER", "far").with("WB_CLI", fake_cli());
    let mut server = world.serve();
    assert_eq!(server.run(json!({}))["runner"]["name"], "far");
    assert!(!world.project.join("a").exists());
    for (request, expected) in [
        (json!({"isolation": "none"}), "cannot work in place"),
        (json!({"runner": "fra"}), "There are `far`, `local`"),
        (json!({"cwd": world.dir("plain")}), "git init"),
    ] {
        assert_says(&server.try_start(request).unwrap_err(), &[expected]);
    }
    assert_has(&server.run(json!({"runner": "local"})), json!({"runner": null, "worktree": null}));
    assert!(world.project.join("a").exists());
}

#[test]
fn the_table_is_read_from_config_toml_however_that_was_saved() {
    let table = "runner = \"构建机\"\n\n[runners.\"构建机\"]\nkind = \"ssh\"\nhosts = [\"one\"]\n";
    let world = far_world(&[], &["true"]).with("WB_RUNNERS", "");
    for bytes in as_saved(table) {
        world.write(world.config_dir().join("workbuddy-mcp/config.toml"), bytes);
        let task = world.json(&["run", "x", "--criteria", "y"]);
        assert_eq!(task["runner"], json!({"name": "构建机", "place": "one"}));
    }
}

#[test]
fn a_wrong_table_is_refused_with_its_cause() {
    let ssh = |extra| merged(json!({"kind": "ssh", "hosts": ["a"]}), extra);
    for (name, table, expected) in [
        ("local", ssh(json!({})), "is taken"),
        ("a", json!({"hosts": ["a"]}), "as its `kind`"),
        ("a", ssh(json!({"hosts": []})), "needs `hosts`"),
        ("a", ssh(json!({"hosts": ["-oProxyCommand=x"]})), "with no option"),
        ("a", ssh(json!({"hosts": ["a", "a"]})), "a host twice"),
        ("a", ssh(json!({"image": "x"})), "unknown field `image`"),
        ("a", ssh(json!({"slots": 0})), "from 1 to 256 as `slots`"),
        ("a", json!({"kind": "container"}), "has no `image`"),
        ("a", json!({"kind": "container", "image": "--privileged"}), "and no option"),
        ("a", json!({"kind": "kubernetes", "image": "x", "pod_template": "p"}), "begins with /"),
    ] {
        let world = World::new().with("WB_RUNNERS", json!({name: table}).to_string());
        let refused = world.run(&["list"]);
        assert_eq!(refused.status.code(), Some(2));
        assert_says(
            &stderr(&refused).split_whitespace().collect::<Vec<_>>().join(" "),
            &[expected],
        );
    }
}

#[test]
fn a_project_cannot_choose_a_runner() {
    let world = far_world(&[(".workbuddy.toml", "runner = \"far\"\n")], &[]);
    assert_says(&world.serve().try_start(json!({})).unwrap_err(), &["runner"]);
}

#[test]
fn doctor_tries_each_host_names_what_is_missing_and_leaves_nothing() {
    let world = with_runner(World::new(), json!({"hosts": ["one", "two", "down"]}));
    add_host(&world, "two");
    world.write(host(&world, "two").join(".config/workbuddy-mcp/config.toml"), "cli = '/none'");
    let in_library = "Library/Application Support/workbuddy-mcp/config.toml";
    world.write(host(&world, "two").join(in_library), "cli = '/none'");
    let report = world.run(&["doctor", "--json"]);
    assert!(!report.status.success());
    assert_says(
        &stdout(&report),
        &[
            "far: one has workbuddy-mcp",
            "codebuddy 2.163.0-fake",
            "far: on two, the CodeBuddy CLI was not found at /none",
            "far: cannot reach the host down",
        ],
    );
    assert!(projects_on(&world, "one").is_empty() && projects_on(&world, "two").is_empty());
    assert_eq!(world.count("SELECT count(*) FROM placements"), 0);
}
