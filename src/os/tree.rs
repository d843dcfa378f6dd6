//! Finds and kills all that a job started.
//!
//! A process group is not enough, because workers run their shell commands in new sessions. A
//! process belongs to the job if it carries the job's marker variable, or if it descends from,
//! or is in the group led by, one that does. macOS hides the environment of its own programs, such
//! as `sh`, so the group of the job's child also counts after that child has exited.

use std::{collections::HashSet, time::Duration};

use nix::sys::signal::Signal;

use super::{
    Backoff,
    process::{self, Entry, ProcessId},
};

/// Set to the job's id in every child of a supervisor.
pub const MARKER: &str = "WB_JOB_ID";

/// A process stuck in the kernel cannot be killed, and must not hold the job up for ever.
const PATIENCE: Duration = Duration::from_secs(5);

/// Far longer than git takes to change a branch or its note of a worktree.
const PATIENCE_WITH_HELPERS: Duration = Duration::from_secs(10);

pub struct ProcessTree {
    marker: String,
    known: Vec<ProcessId>,
    group: Option<Group>,
}

/// The process group of a supervisor's child.
struct Group {
    leader: ProcessId,
    /// It leads the session, which tells this group from a later one with the same number.
    supervisor: ProcessId,
}

impl Group {
    fn may_still_exist(&self) -> bool {
        !self.leader.is_superseded() && !self.supervisor.is_superseded()
    }

    fn has(&self, entry: &Entry) -> bool {
        entry.group == self.leader.pid && entry.session == self.supervisor.pid
    }
}

impl ProcessTree {
    pub fn new(marker: String, child: Option<ProcessId>, supervisor: Option<ProcessId>) -> Self {
        let known = Vec::from_iter(child.clone());
        let group = child.zip(supervisor).map(|(leader, supervisor)| Group { leader, supervisor });
        Self { marker, known, group }
    }

    /// `root` may be this process: its descendants then count, but never itself.
    pub fn with_root(mut self, root: Option<ProcessId>) -> Self {
        self.known.extend(root);
        self
    }

    /// The living members. They are remembered, since a parent's death cuts the trail to them.
    pub fn survey(&mut self) -> Vec<ProcessId> {
        let group = self.group.as_ref().filter(|group| group.may_still_exist());
        let is_root = |entry: &Entry| {
            self.known.contains(&entry.id())
                || group.is_some_and(|group| group.has(entry))
                || process::variable(entry.pid, MARKER).is_some_and(|job| job == self.marker)
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            process::all().into_iter().partition(is_root);
        let mut pids: HashSet<i32> = members.iter().map(|entry| entry.pid).collect();
        loop {
            let related =
                |entry: &mut Entry| pids.contains(&entry.parent) || pids.contains(&entry.group);
            let found: Vec<Entry> = others.extract_if(.., related).collect();
            if found.is_empty() {
                break;
            }
            pids.extend(found.iter().map(|entry| entry.pid));
            members.extend(found);
        }
        self.known = members.iter().map(Entry::id).collect();
        let me = std::process::id().cast_signed();
        self.known.iter().filter(|id| id.pid != me).cloned().collect()
    }

    /// Kills every member and waits until they are gone. Returns how many there were at first.
    pub fn sweep(&mut self) -> usize {
        let backoff = Backoff::up_to(Duration::from_millis(50));
        let mut alive = self.survey();
        let count = alive.len();
        while !alive.is_empty() {
            if backoff.elapsed() > PATIENCE {
                tracing::warn!(?alive, "some processes survived SIGKILL");
                break;
            }
            for process in &alive {
                process.signal(Signal::SIGKILL);
            }
            backoff.pause();
            alive = self.survey();
        }
        count
    }
}

/// Waits for what a dead supervisor has left running in its session, and did not mark: a short git
/// command, for one. That is not killed, since it would leave its lock files behind.
pub fn wait_for_helpers_of(supervisor: &ProcessId) {
    let backoff = Backoff::up_to(Duration::from_millis(50));
    let me = std::process::id().cast_signed();
    let is_helper = |entry: &Entry| {
        entry.session == supervisor.pid && ![supervisor.pid, me].contains(&entry.pid)
    };
    while !supervisor.is_superseded() && process::all().iter().any(is_helper) {
        if backoff.elapsed() > PATIENCE_WITH_HELPERS {
            tracing::warn!(?supervisor, "a helper has outlived its supervisor");
            return;
        }
        backoff.pause();
    }
}
