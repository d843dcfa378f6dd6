//! What has to hold of the state directory and the machine, once the kills are over.

use std::{collections::HashSet, fs};

use super::{Soak, host::Host};
use crate::support::*;

/// `killed` are the jobs whose worker or check was killed.
pub fn verify(mut host: Host, killed: &HashSet<String>) {
    let (soak, world) = (host.soak, &host.soak.world);
    until("every job to end", || {
        host.server.call("workbuddy_status", json!({}));
        (world.count("SELECT count(*) FROM jobs WHERE ended_at IS NULL") == 0).then_some(())
    });
    drop(host);
    until("every process to be gone", || (!has_any_process(soak)).then_some(()));

    let overlaps = "SELECT a.id || ' and ' || b.id FROM jobs AS a, jobs AS b
                    WHERE a.seq != b.seq AND instr(b.dir || '/', a.dir || '/') = 1
                    AND a.started_at < b.ended_at AND b.started_at < a.ended_at";
    assert_eq!(rows(world, overlaps), [""; 0], "these held one directory together");
    assert_eq!(rows(world, "PRAGMA integrity_check"), ["ok"]);
    assert_eq!(rows(world, r#"SELECT "table" FROM pragma_foreign_key_check"#), [""; 0]);
    assert_eq!(unexplained_failures(world, killed), [""; 0]);
    assert_eq!(logged_errors(world), [""; 0]);

    let needed = ["killed: s", "tasks succeeded", "messages given", "runs succeeded", "deliveries"];
    for happening in needed {
        assert!(soak.has_counted(happening), "too little has happened: no {happening:?}");
    }
}

fn has_any_process(soak: &Soak) -> bool {
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).any(|pid| soak.owns(pid))
}

fn rows(world: &World, sql: &str) -> Vec<String> {
    let database = world.database();
    let mut statement = database.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// A killed supervisor interrupts its job. Only a killed worker fails one, or a refused delivery.
fn unexplained_failures(world: &World, killed: &HashSet<String>) -> Vec<String> {
    let sql = "SELECT id || ' ' || kind || ' ' || failure FROM jobs WHERE status = 'failed'
               AND NOT (kind = 'delivery' AND (failure ->> 'kind' = 'conflict'
                   OR failure LIKE '%its supervisor died%' OR failure LIKE '%has no snapshot%'))";
    let mut failures = rows(world, sql);
    failures.retain(|failure| !killed.contains(failure.split(' ').next().unwrap()));
    failures
}

/// Such as a panic, or a rollback that has failed.
fn logged_errors(world: &World) -> Vec<String> {
    let mut errors = Vec::new();
    for log in fs::read_dir(world.root.join("state/logs")).unwrap() {
        let log = world.read(log.unwrap().path());
        errors.extend(log.lines().filter(|line| line.contains("ERROR")).map(String::from));
    }
    errors
}
