//! Many hosts on one state directory, while servers, supervisors and workers are killed at random.
//!
//! Each [`host`] has a thread and a server, and plays one part: [`tasks`] with [`steering`],
//! [`runs`] or [`deliveries`]. [`chaos`] kills their jobs, and [`audit`] looks at what is left.
//! `real::soak` adds servers of the last release.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `WB_SOAK_TASKS` | The number of tasks. For every 16 there is a run, and two chains deliver |
//! | `WB_SOAK_SEED` | Picks the dice. The timing still differs from run to run |
//! | `WB_TEST_BUILD` | A folder with `workbuddy-mcp` and `examples/fake-cli`, to test instead |

mod audit;
mod chaos;
mod deliveries;
mod dice;
mod host;
mod runs;
mod steering;
mod tasks;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use host::Host;

use crate::support::*;

const TASK_HOSTS: usize = 8;
const RUN_HOSTS: usize = 2;
const DELIVERY_HOSTS: usize = 2;

#[test]
fn nothing_is_lost_overlapped_or_left_running() {
    play(None);
}

/// With the `released` program, each host also has a server of that, and uses either.
pub fn play(released: Option<PathBuf>) {
    let soak = &Soak::new(released);
    let total: usize = env::var("WB_SOAK_TASKS").map_or(64, |count| count.parse().unwrap());
    // Its server makes the database, and recovers the jobs that nobody else asks about.
    let mut auditor = Host::new(soak, "auditor");
    auditor.server.call("workbuddy_status", json!({}));

    let is_over = AtomicBool::new(false);
    let (started, killed) = thread::scope(|scope| {
        let killer = scope.spawn(|| chaos::kill_until(soak, &is_over));
        let (mut task_hosts, mut others) = (Vec::new(), Vec::new());
        for index in 0..TASK_HOSTS {
            task_hosts.push(scope.spawn(move || tasks::play(soak, index, total / TASK_HOSTS)));
        }
        for index in 0..RUN_HOSTS {
            let count = total.div_ceil(16 * RUN_HOSTS);
            others.push(scope.spawn(move || runs::play(soak, index, count)));
        }
        for index in 0..DELIVERY_HOSTS {
            let count = total.div_ceil(8 * DELIVERY_HOSTS);
            others.push(scope.spawn(move || deliveries::play(soak, index, count)));
        }
        // All are joined before a failure is passed on, or the killer would never end.
        let started: Vec<_> = task_hosts.into_iter().map(|host| host.join()).collect();
        let others: Vec<_> = others.into_iter().map(|host| host.join()).collect();
        is_over.store(true, SeqCst);
        assert!(others.iter().all(Result::is_ok), "a host has failed");
        let started: Vec<_> = started.into_iter().flat_map(Result::unwrap).collect();
        (started, killer.join().unwrap())
    });

    tasks::verify(&mut auditor, &started);
    audit::verify(auditor, &killed);
}

/// What the hosts share.
struct Soak {
    world: World,
    program: PathBuf,
    released: Option<PathBuf>,
    counts: Mutex<BTreeMap<String, usize>>,
}

impl Soak {
    fn new(released: Option<PathBuf>) -> Self {
        let (mut world, mut program) = (World::new().repository(&[]), PathBuf::from(BINARY));
        if let Some(build) = env::var_os("WB_TEST_BUILD") {
            let build = fs::canonicalize(build).expect("the folder in WB_TEST_BUILD");
            world.set("WB_CLI", build.join("examples/fake-cli"));
            program = build.join("workbuddy-mcp");
        }
        world.script(merged(merged(tasks::scripts(), deliveries::scripts()), runs::scripts()));
        let soak = Self { world, program, released, counts: Mutex::default() };
        tasks::prepare(&soak);
        runs::prepare(&soak);
        deliveries::prepare(&soak);
        soak
    }

    /// Makes a repository of the files in `dir`.
    fn commit_all(&self, dir: &Path) {
        self.sh(dir, "git init -qb main; git add -A; git commit -qm start");
    }

    #[track_caller]
    fn sh(&self, dir: &Path, script: &str) -> String {
        let mut command = self.world.program("sh");
        let output = command.current_dir(dir).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", stderr(&output));
        stdout(&output)
    }

    /// Only this world's processes have its HOME.
    fn owns(&self, pid: i32) -> bool {
        let home = format!("HOME={}/home\0", self.world.root.display());
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|environment| String::from_utf8_lossy(&environment).contains(&home))
    }

    fn count(&self, happening: impl Into<String>) {
        *self.counts.lock().unwrap().entry(happening.into()).or_default() += 1;
    }

    fn has_counted(&self, start: &str) -> bool {
        self.counts.lock().unwrap().keys().any(|happening| happening.starts_with(start))
    }
}

impl Drop for Soak {
    /// Also after a failure, since it shows how far things got.
    fn drop(&mut self) {
        for (happening, count) in self.counts.get_mut().unwrap() {
            println!("{count:>7}  {happening}");
        }
    }
}
