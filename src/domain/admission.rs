//! Whose turn it is: no two jobs in overlapping directories, a cap on the tasks that run here and
//! on each runner, and no new task for a worker that waits for its quota.

use std::path::Path;

use super::job::{Job, Kind, Status};
use crate::id::JobId;

/// Each unfinished job is a process, so the queue needs an end.
pub const MAX_UNFINISHED: usize = 500;

/// An unfinished job.
pub struct QueueEntry {
    pub job: Job,
    /// Its limit on running tasks. Known if its supervisor will wake those behind it on starting.
    pub slots: Option<usize>,
    pub worker: Option<String>,
    /// Each runner has slots of its own.
    pub runner: Option<String>,
    pub waits_for_quota: bool,
}

/// What a queued job has to wait for. Each names as few jobs as it can, so that one job's end
/// wakes one or two others, however long the queue.
#[derive(Debug, PartialEq)]
pub enum Turn {
    Now,
    /// Not before one of these has ended.
    After(Vec<JobId>),
    /// Not before this task has started, got its quota back or ended.
    Behind(JobId),
}

pub fn overlap(a: Option<&Path>, b: Option<&Path>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
}

/// An unfinished job that works, or waits to work, in `dir`, above it or below it.
pub fn occupant<'a>(unfinished: &'a [Job], dir: &Path) -> Option<&'a Job> {
    unfinished.iter().find(|job| overlap(job.dir.as_deref(), Some(dir)))
}

/// When `id` may start, if at most `slots` tasks may run. `queue` is oldest first.
pub fn turn(queue: &[QueueEntry], id: JobId, slots: usize) -> Turn {
    let Some(position) = queue.iter().position(|entry| entry.job.id == id) else {
        return Turn::Now;
    };
    if let Some(other) = in_the_way(queue, position) {
        return Turn::After(vec![other]);
    }
    if !takes_a_slot(&queue[position].job) {
        return Turn::Now;
    }
    if let Some(holder) = holder(queue, id) {
        return Turn::Behind(holder);
    }
    let claims = slot_claims(queue, position, slots);
    if claims.len() < slots {
        return Turn::Now;
    }
    // An older task with a limit at least as high always gets a slot first.
    for index in (0..position).rev() {
        if queue[index].runner == queue[position].runner
            && queue[index].slots >= Some(slots)
            && awaits_only_a_slot(queue, index)
        {
            return Turn::Behind(queue[index].job.id);
        }
    }
    Turn::After(claims)
}

/// A task whose wait for its worker's quota keeps the queued job `id` from starting.
pub fn holder(queue: &[QueueEntry], id: JobId) -> Option<JobId> {
    let worker = queue.iter().find(|entry| entry.job.id == id)?.worker.as_ref()?;
    let holds =
        |entry: &&QueueEntry| entry.waits_for_quota && entry.worker.as_ref() == Some(worker);
    queue.iter().find(holds).map(|entry| entry.job.id)
}

fn takes_a_slot(job: &Job) -> bool {
    job.kind == Kind::Task
}

/// The nearest job that has, or gets first, the directory of the one at `position`.
fn in_the_way(queue: &[QueueEntry], position: usize) -> Option<JobId> {
    let dir = queue[position].job.dir.as_deref();
    let older = queue[..position].iter().rev();
    let running =
        queue[position + 1..].iter().filter(|entry| entry.job.status() == Status::Running);
    let other = older.chain(running).find(|entry| overlap(entry.job.dir.as_deref(), dir))?;
    Some(other.job.id)
}

fn awaits_only_a_slot(queue: &[QueueEntry], position: usize) -> bool {
    let job = &queue[position].job;
    takes_a_slot(job)
        && job.status() == Status::Queued
        && in_the_way(queue, position).is_none()
        && holder(queue, job.id).is_none()
}

/// Up to `slots` tasks that have a slot, or get one before the task at `position`.
fn slot_claims(queue: &[QueueEntry], position: usize, slots: usize) -> Vec<JobId> {
    let mut claims = Vec::new();
    for (index, QueueEntry { job, runner, .. }) in queue.iter().enumerate() {
        if claims.len() == slots {
            break;
        }
        if *runner != queue[position].runner {
            continue;
        }
        let has_one = takes_a_slot(job) && job.status() == Status::Running;
        if has_one || (index < position && awaits_only_a_slot(queue, index)) {
            claims.push(job.id);
        }
    }
    claims
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tasks in these directories; a leading `*` marks one that is running.
    fn queue(dirs: &[&str], slots: usize) -> Vec<QueueEntry> {
        let now = jiff::Timestamp::UNIX_EPOCH;
        let entry = |dir: &&str| {
            let path = dir.trim_start_matches('*').into();
            let job = Job::queued(JobId::random(), Kind::Task, Some(path), now);
            let job = if dir.starts_with('*') { job.start(now).unwrap() } else { job };
            QueueEntry {
                job,
                slots: Some(slots),
                worker: Some("one".into()),
                runner: None,
                waits_for_quota: false,
            }
        };
        dirs.iter().map(entry).collect()
    }

    fn may_start(dirs: &[&str], slots: usize) -> Vec<usize> {
        let queue = queue(dirs, slots);
        let free =
            |job: &Job| job.status() == Status::Queued && turn(&queue, job.id, slots) == Turn::Now;
        (0..queue.len()).filter(|&index| free(&queue[index].job)).collect()
    }

    #[test]
    fn overlapping_directories_take_turns() {
        assert_eq!(may_start(&["*/p/app", "/p/app/src", "/p/app2"], 8), [2]);
        assert_eq!(may_start(&["/p", "/p", "/q"], 8), [0, 2]);
    }

    #[test]
    fn a_waiting_parent_is_not_starved_by_later_children() {
        assert_eq!(may_start(&["*/p/a", "/p", "/p/b"], 8), [0usize; 0]);
    }

    #[test]
    fn the_oldest_eligible_job_gets_the_last_slot() {
        assert_eq!(may_start(&["*/a", "/a", "/b", "/c"], 2), [2]);
    }

    #[test]
    fn a_wait_for_quota_holds_that_workers_tasks_and_they_claim_no_slot() {
        let mut queue = queue(&["*/a", "/b", "/c"], 2);
        queue[0].waits_for_quota = true;
        queue[2].worker = Some("other".into());
        assert_eq!(turn(&queue, queue[1].job.id, 2), Turn::Behind(queue[0].job.id));
        assert_eq!(turn(&queue, queue[2].job.id, 2), Turn::Now);
    }

    #[test]
    fn a_runner_has_slots_of_its_own() {
        let mut queue = queue(&["*/a", "/b", "/c", "/d"], 1);
        for entry in &mut queue[2..] {
            entry.runner = Some("big".into());
        }
        let id = |index: usize| queue[index].job.id;
        let turns: Vec<Turn> = (1..4).map(|index| turn(&queue, id(index), 1)).collect();
        assert_eq!(turns, [Turn::After(vec![id(0)]), Turn::Now, Turn::Behind(id(2))]);
    }

    #[test]
    fn each_job_watches_only_the_one_before_it() {
        let queue = queue(&["*/a", "*/b", "/a", "/a", "/c", "/d", "/e"], 2);
        let id = |index: usize| queue[index].job.id;
        let turns: Vec<Turn> = (2..7).map(|index| turn(&queue, id(index), 2)).collect();
        assert_eq!(
            turns,
            [
                Turn::After(vec![id(0)]),
                Turn::After(vec![id(2)]),
                Turn::After(vec![id(0), id(1)]),
                Turn::Behind(id(4)),
                Turn::Behind(id(5)),
            ]
        );
    }

    #[test]
    fn no_job_relies_on_one_that_will_not_wake_it_or_that_needs_more_room() {
        for slots_of_the_one_before in [None, Some(1)] {
            let mut queue = queue(&["*/a", "/b", "/c"], 2);
            queue[1].slots = slots_of_the_one_before;
            let id = |index: usize| queue[index].job.id;
            assert_eq!(turn(&queue, id(2), 2), Turn::After(vec![id(0), id(1)]));
        }
    }
}
