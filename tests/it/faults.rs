//! A database that cannot be trusted, and an upgrade under running tasks.

use std::{fs, process::Command};

use crate::support::*;

#[test]
fn a_corrupt_or_newer_database_is_refused_and_left_as_it_is() {
    type Damage = fn(&World);
    let damage: [(&str, Damage); 3] = [
        ("format 99", |world| world.database().pragma_update(None, "user_version", 99).unwrap()),
        ("damaged", |world| {
            drop(world.write("../../state/state.db", "not a database, but someone's notes"))
        }),
        ("damaged", |world| {
            let mut bytes = fs::read(world.root.join("state/state.db")).unwrap();
            bytes[4096..].fill(0xab);
            world.write("../../state/state.db", bytes);
        }),
    ];
    for (words, spoil) in damage {
        let world = World::new();
        assert!(world.run(&["list"]).status.success());
        spoil(&world);
        let before = fs::read(world.root.join("state/state.db")).unwrap();
        let error = world.serve().try_start(json!({})).unwrap_err();
        assert_says(&error, &["unavailable", words, "left as it is"]);
        assert!(
            fs::read(world.root.join("state/state.db")).unwrap() == before
                && world.calls().is_empty()
        );
    }
}

#[test]
fn replacing_the_binary_disturbs_no_task() {
    let world = World::new().worker(json!([[{"await": "go"}, {"say": "done"}]]));
    let installed = world.root.join("installed");
    let install = || {
        assert!(
            Command::new("cp")
                .arg(BINARY)
                .arg(world.root.join("upgrade"))
                .status()
                .unwrap()
                .success()
        );
        fs::rename(world.root.join("upgrade"), &installed).unwrap();
    };
    install();
    let mut server = Server::start(world.program(&installed), &world.project);
    let mut tasks = vec![server.begin(json!({})), server.begin(json!({"queue": true}))];
    world.call(0);
    install();
    tasks.push(server.begin(json!({"queue": true})));
    world.write("go", "");
    let mut upgraded = Server::start(world.program(&installed), &world.project);
    assert!(tasks.iter().all(|task| upgraded.wait(task)["status"] == "succeeded"));
}
