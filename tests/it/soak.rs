//! Many servers and tasks over overlapping folders, while their processes are killed at random.
//!
//! For the long run: `WB_SOAK_TASKS=1000 cargo test soak -- --nocapture`.

use std::{
    collections::{BTreeMap, HashSet},
    env, fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use nix::{
    sys::signal::{
        Signal::SIGKILL,
        {self},
    },
    unistd::Pid,
};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::support::*;

const SERVERS: usize = 8;
/// Each folder, and the leaves that it covers.
const FOLDERS: [(&str, &str); 6] =
    [("p", "a b"), ("p/a", "a"), ("p/b", "b"), ("q", "c"), ("q/c", "c"), ("r", "d")];

struct Dice(TestRng);

impl Dice {
    fn new(stream: usize) -> Self {
        let seed: u8 = env::var("WB_SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
        let mut bytes = [seed; 32];
        bytes[0] = stream as u8;
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &bytes))
    }

    fn roll(&mut self, sides: usize) -> usize {
        self.0.next_u32() as usize % sides
    }
}

/// Only this world's processes have its HOME.
fn is_ours(world: &World, pid: i32) -> bool {
    let home = format!("HOME={}/home\0", world.root.display());
    fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|environment| String::from_utf8_lossy(&environment).contains(&home))
}

/// One host's life. Returns the tasks that it was told were accepted.
fn host(world: &World, index: usize, tasks: usize) -> Vec<Value> {
    let (mut dice, mut server, mut accepted) = (Dice::new(index), world.serve(), Vec::new());
    for number in 0..tasks {
        let arguments = json!({
            "prompt": "p", "acceptanceCriteria": "c", "cwd": world.dir(FOLDERS[dice.roll(FOLDERS.len())].0),
            "queue": true, "detach": dice.roll(2) == 0, "requestId": format!("{index}-{number}"),
        });
        if dice.roll(8) == 0 {
            server.send("tools/call", json!({"name": "workbuddy_start", "arguments": arguments}));
            thread::sleep(std::time::Duration::from_millis(dice.roll(60) as u64));
            kill(server.pid(), SIGKILL);
            server = world.serve();
        }
        // Any error, such as a locked database, fails the test here.
        accepted.push(server.call("workbuddy_start", arguments));
        match dice.roll(10) {
            0 => drop(server.on("cancel", &accepted[number], json!({})).unwrap()),
            1..7 => drop(server.wait(&accepted[number])),
            _ => {}
        }
    }
    accepted
}

/// Kills the worker or the supervisor of about one task in four, as it starts.
fn chaos(world: &World, done: &AtomicBool) -> usize {
    let (mut dice, mut seen, mut kills) = (Dice::new(SERVERS), 0, 0);
    while !done.load(SeqCst) {
        let started = fs::read_to_string(world.root.join("home/started")).unwrap_or_default();
        for line in started.split_inclusive('\n').filter(|line| line.ends_with('\n')).skip(seen) {
            seen += 1;
            let victim = line.split_whitespace().nth(dice.roll(8)).map(|pid| pid.parse().unwrap());
            kills += victim
                .filter(|&pid| {
                    is_ours(world, pid) && signal::kill(Pid::from_raw(pid), SIGKILL).is_ok()
                })
                .iter()
                .count();
        }
        thread::sleep(std::time::Duration::from_millis(5));
    }
    kills
}

#[test]
fn nothing_is_lost_overlapped_or_left_running() {
    let total: usize = env::var("WB_SOAK_TASKS").map_or(64, |count| count.parse().unwrap());
    // A stubborn child signs each leaf's log until it is killed, so any overlap would interleave.
    let work = "trap '' TERM; sign() { for leaf in $(cat leaves); do echo $WB_JOB_ID >> $HOME/$leaf.log; done; }; \
                (while sign; do sleep 0.01; done) 2>/dev/null & sign; echo $PPID $(cut -d' ' -f4 /proc/$PPID/stat) >> $HOME/started; sleep 0.05";
    let world = World::new().worker(json!([[{"raw": work}, {"say": "done"}]]));
    FOLDERS
        .iter()
        .for_each(|(folder, leaves)| drop(world.write(world.dir(folder).join("leaves"), leaves)));

    let done = AtomicBool::new(false);
    let (accepted, kills) = thread::scope(|scope| {
        let (world, killer) = (&world, scope.spawn(|| chaos(&world, &done)));
        let hosts: Vec<_> = (0..SERVERS)
            .map(|index| scope.spawn(move || host(world, index, total / SERVERS)))
            .collect();
        let accepted: Vec<_> = hosts.into_iter().map(|host| host.join()).collect();
        done.store(true, SeqCst);
        (accepted.into_iter().flat_map(Result::unwrap).collect::<Vec<_>>(), killer.join().unwrap())
    });

    let (mut server, mut outcomes) = (world.serve(), BTreeMap::new());
    for task in &accepted {
        *outcomes.entry(text(&server.wait(task)["status"]).to_owned()).or_insert(0) += 1;
    }
    drop(server);
    println!("{} tasks, {kills} workers or supervisors killed: {outcomes:?}", accepted.len());
    assert!(kills > 0 && outcomes.contains_key("succeeded"));
    let pids = || {
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    };
    until("every process to be gone", || (!pids().any(|pid| is_ours(&world, pid))).then_some(()));

    for leaf in ["a", "b", "c", "d"] {
        let log = world.read(world.root.join(format!("home/{leaf}.log")));
        let mut turns: Vec<&str> = log.lines().collect();
        turns.dedup();
        assert_eq!(
            turns.len(),
            turns.iter().collect::<HashSet<_>>().len(),
            "tasks overlapped on {leaf}"
        );
    }
    let ask =
        |sql: &str| world.database().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(
        ask("SELECT count(*) || ' ' || count(ended_at) FROM jobs"),
        format!("{0} {0}", accepted.len())
    );
    let overlaps = "SELECT count(*) || '' FROM jobs AS a, jobs AS b WHERE a.seq != b.seq AND instr(b.dir || '/', a.dir || '/') = 1
                    AND a.started_at < b.ended_at AND b.started_at < a.ended_at";
    assert_eq!([ask(overlaps), ask("PRAGMA integrity_check")], ["0", "ok"]);
}
