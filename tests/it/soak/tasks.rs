//! Hosts that queue tasks over overlapping folders, and steer or cancel some of them.

use std::collections::HashSet;

use super::{
    Soak,
    host::{Host, Version},
    steering::{self, Message},
};
use crate::support::*;

/// Each folder, and the leaves that it covers.
const FOLDERS: [(&str, &str); 6] =
    [("p", "a b"), ("p/a", "a"), ("p/b", "b"), ("q", "c"), ("q/c", "c"), ("r", "d")];

/// A stubborn child signs each leaf's log until it is killed, so any overlap would interleave.
const SIGN: &str = "trap '' TERM
    sign() { for leaf in $(cat leaves); do echo $WB_JOB_ID >> $HOME/$leaf.log; done; }
    (while sign; do sleep 0.01; done) 2>/dev/null &
    sign; sleep 0.05";

/// A task that a host was told has been accepted.
pub struct Started {
    pub task: Value,
    pub version: Version,
    pub messages: Vec<Message>,
}

pub fn scripts() -> Value {
    let sign = json!([{"raw": SIGN}, {"say": "done"}]);
    json!({"sign-at-once": [sign], "sign-when-told": [["listen", sign[0], sign[1]], sign]})
}

pub fn prepare(soak: &Soak) {
    for (folder, leaves) in FOLDERS {
        soak.world.write(soak.world.dir("folders").join(folder).join("leaves"), leaves);
    }
}

pub fn play(soak: &Soak, index: usize, count: usize) -> Vec<Started> {
    let mut host = Host::new(soak, &format!("tasks-{index}"));
    (0..count).map(|number| start(&mut host, &format!("task-{index}-{number}"))).collect()
}

fn start(host: &mut Host, name: &str) -> Started {
    let version = host.any_version();
    let listens = version == Version::Present && host.dice.one_in(6);
    let (folder, _) = host.dice.pick(&FOLDERS);
    let arguments = json!({
        "prompt": if listens { "sign-when-told" } else { "sign-at-once" },
        "acceptanceCriteria": "c", "cwd": host.soak.world.dir("folders").join(folder),
        "queue": true, "detach": host.dice.one_in(2), "requestId": name,
    });
    let task = host.insist(version, "workbuddy_start", &arguments);

    let mut messages = Vec::new();
    if listens {
        messages.push(steering::send_to_listener(host, &task, &format!("<{name} live>")));
    }
    for number in 0..host.dice.pick(&[0, 0, 0, 1, 2]) {
        messages.push(steering::send_at_any_time(host, &task, &format!("<{name} {number}>")));
    }
    let (id, other_version) = (&task["taskId"], host.any_version());
    match host.dice.roll(10) {
        0 => drop(host.insist(other_version, "workbuddy_cancel", &json!({"taskId": id}))),
        1..7 => {
            let arguments = json!({"taskId": id, "waitSeconds": 110});
            host.insist(other_version, "workbuddy_status", &arguments);
        }
        _ => {}
    }
    Started { task, version, messages }
}

/// Once all the hosts have gone.
pub fn verify(host: &mut Host, all: &[Started]) {
    let (soak, world) = (host.soak, &host.soak.world);
    let ended: Vec<Value> = all.iter().map(|started| host.settled(&started.task)).collect();
    let prompts = steering::prompts_by_task(world);
    for (started, ended) in all.iter().zip(&ended) {
        soak.count(format!("tasks {}", text(&ended["status"])));
        let prompts = prompts.get(text(&ended["taskId"])).map_or("", String::as_str);
        steering::verify(soak, started, ended, prompts);
    }
    let recorded = world.count("SELECT count(*) FROM tasks WHERE cwd LIKE '%/work/folders/%'");
    assert_eq!(recorded as usize, all.len(), "a repeated start has made a second task");

    for leaf in ["a", "b", "c", "d"] {
        let log = world.read(world.root.join(format!("home/{leaf}.log")));
        let mut turns: Vec<&str> = log.lines().collect();
        turns.dedup();
        let tasks: HashSet<&str> = turns.iter().copied().collect();
        assert_eq!(turns.len(), tasks.len(), "tasks overlapped on {leaf}");
    }
}
