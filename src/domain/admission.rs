//! Whose turn it is: no two jobs in overlapping directories, and a cap on running tasks.

use std::path::Path;

use super::job::{Job, Kind, Status};
use crate::id::JobId;

/// Each unfinished job is a process, so the queue needs an end.
pub const MAX_UNFINISHED: usize = 500;

fn overlap(a: Option<&Path>, b: Option<&Path>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
}

/// An unfinished job that works, or waits to work, in `dir`, above it or below it.
pub fn occupant<'a>(unfinished: &'a [Job], dir: &Path) -> Option<&'a Job> {
    unfinished.iter().find(|job| overlap(job.dir.as_deref(), Some(dir)))
}

/// The jobs that `id` has to wait for; none if it may start. `unfinished` is oldest first.
pub fn blockers(unfinished: &[Job], id: JobId, slots: usize) -> Vec<JobId> {
    let in_the_way = |position: usize| {
        let dir = unfinished[position].dir.as_deref();
        unfinished.iter().enumerate().find_map(|(index, other)| {
            let ahead = index < position || (index > position && other.status() == Status::Running);
            (ahead && overlap(other.dir.as_deref(), dir)).then_some(other.id)
        })
    };
    let Some(position) = unfinished.iter().position(|job| job.id == id) else { return Vec::new() };
    if let Some(other) = in_the_way(position) {
        return vec![other];
    }
    if unfinished[position].kind != Kind::Task {
        return Vec::new();
    }
    // A slot is spoken for by a running task, or by an older one that is free to start.
    let tasks = unfinished.iter().enumerate().filter(|(_, job)| job.kind == Kind::Task);
    let claims = tasks.filter(|&(index, job)| {
        job.status() == Status::Running || (index < position && in_the_way(index).is_none())
    });
    let claims: Vec<JobId> = claims.map(|(_, job)| job.id).take(slots).collect();
    if claims.len() < slots { Vec::new() } else { claims }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the jobs may start; a leading `*` marks one that is running.
    fn may_start(dirs: &[&str], slots: usize) -> Vec<usize> {
        let job = |dir: &&str| {
            let (id, now) = (JobId::random(), jiff::Timestamp::UNIX_EPOCH);
            let job = Job::queued(id, Kind::Task, Some(dir.trim_start_matches('*').into()), now);
            if dir.starts_with('*') { job.start(now).unwrap() } else { job }
        };
        let jobs: Vec<Job> = dirs.iter().map(job).collect();
        let free =
            |job: &Job| job.status() == Status::Queued && blockers(&jobs, job.id, slots).is_empty();
        (0..jobs.len()).filter(|&index| free(&jobs[index])).collect()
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
}
