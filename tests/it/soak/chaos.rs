//! Kills the supervisors and workers of some jobs, at most once for each job.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{self, Signal::SIGKILL},
    unistd::Pid,
};
use rusqlite::Connection;

use super::{Soak, dice::Dice};
use crate::support::*;

const LOOK_EVERY: Duration = Duration::from_millis(5);
/// A delivery writes its files within a few milliseconds.
const WATCH_EVERY: Duration = Duration::from_micros(250);

struct Job {
    id: String,
    kind: String,
    is_running: bool,
    supervisor: i32,
}

enum Fate {
    SupervisorInQueue,
    SupervisorAfter(Duration),
    /// This long after its journal has been saved, which is when it begins to write.
    SupervisorWhileWriting(Duration),
    /// This long after the worker has started. By then its child may be a check.
    ChildAfter(Duration),
}

/// Returns the ids of the jobs whose worker or check it has killed.
pub fn kill_until(soak: &Soak, is_over: &AtomicBool) -> HashSet<String> {
    let (database, mut dice) = (soak.world.database(), Dice::of("chaos"));
    let (mut seen, mut doomed) = (HashSet::new(), HashSet::new());
    thread::scope(|scope| {
        let mut strikes = Vec::new();
        while !is_over.load(SeqCst) {
            for job in supervised_jobs(&database) {
                if !doomed.contains(&job.id)
                    && seen.insert((job.id.clone(), job.is_running))
                    && let Some(fate) = choose_fate(&job, &database, &mut dice)
                {
                    doomed.insert(job.id.clone());
                    strikes.push(scope.spawn(move || strike(soak, &job, fate).then_some(job.id)));
                }
            }
            thread::sleep(LOOK_EVERY);
        }
        strikes.into_iter().filter_map(|strike| strike.join().unwrap()).collect()
    })
}

fn supervised_jobs(database: &Connection) -> Vec<Job> {
    let sql = "SELECT id, kind, status = 'running', supervisor ->> 'pid' FROM jobs
               WHERE ended_at IS NULL AND supervisor ->> 'pid' NOT NULL";
    let mut statement = database.prepare_cached(sql).unwrap();
    let jobs = statement.query_map([], |row| {
        let (id, kind) = (row.get(0)?, row.get(1)?);
        Ok(Job { id, kind, is_running: row.get(2)?, supervisor: row.get(3)? })
    });
    jobs.unwrap().map(Result::unwrap).collect()
}

fn choose_fate(job: &Job, database: &Connection, dice: &mut Dice) -> Option<Fate> {
    if !job.is_running {
        return dice.one_in(16).then_some(Fate::SupervisorInQueue);
    }
    match (job.kind.as_str(), dice.roll(8)) {
        ("task", 0) | ("delivery", 0..2) | ("run", 0..5) => {
            Some(Fate::SupervisorAfter(dice.up_to(usual_length(&job.kind, database))))
        }
        ("task", 1) => Some(Fate::ChildAfter(dice.up_to(Duration::from_millis(80)))),
        ("delivery", 2..4) => {
            Some(Fate::SupervisorWhileWriting(dice.up_to(Duration::from_millis(4))))
        }
        _ => None,
    }
}

/// Measured, so that the kills fall all over a job's life with any build and under any load.
fn usual_length(kind: &str, database: &Connection) -> Duration {
    let sql = "SELECT coalesce(avg(length), 1000.0) FROM (SELECT ended_at - started_at AS length
               FROM jobs WHERE kind = ? AND status = 'succeeded' ORDER BY seq DESC LIMIT 10)";
    let milliseconds: f64 = database.query_row(sql, [kind], |row| row.get(0)).unwrap();
    Duration::from_secs_f64(milliseconds.max(0.0) / 1000.0)
}

/// True if it has killed the job's child.
fn strike(soak: &Soak, job: &Job, fate: Fate) -> bool {
    let (victim, what) = match fate {
        Fate::SupervisorInQueue => (job.supervisor, "supervisors in the queue".into()),
        Fate::SupervisorAfter(pause) => {
            let began = Instant::now();
            while_alive(job, LOOK_EVERY, || (began.elapsed() >= pause).then_some(()));
            (job.supervisor, format!("supervisors of a {}", job.kind))
        }
        Fate::SupervisorWhileWriting(pause) => {
            let journal = soak.world.root.join("state/jobs").join(&job.id).join("journal");
            let is_saved = || ["record", "entries"].iter().any(|it| journal.join(it).exists());
            while_alive(job, WATCH_EVERY, || is_saved().then_some(()));
            thread::sleep(pause);
            (job.supervisor, "supervisors of a delivery that had begun to write".into())
        }
        Fate::ChildAfter(pause) => {
            let database = soak.world.database();
            let sql = "SELECT child ->> 'pid' FROM jobs WHERE id = ?";
            let child = || database.query_row(sql, [&job.id], |row| row.get(0)).ok();
            while_alive(job, LOOK_EVERY, child);
            thread::sleep(pause);
            let Some(child) = child() else { return false };
            (child, "workers or checks".into())
        }
    };
    let is_killed = soak.owns(victim) && signal::kill(Pid::from_raw(victim), SIGKILL).is_ok();
    if is_killed {
        soak.count(format!("killed: {what}"));
    }
    is_killed && victim != job.supervisor
}

/// Waits until the `probe` finds something, or the job's supervisor has gone.
fn while_alive<T>(job: &Job, pause: Duration, probe: impl Fn() -> Option<T>) {
    while probe().is_none() && is_alive(job.supervisor) {
        thread::sleep(pause);
    }
}
