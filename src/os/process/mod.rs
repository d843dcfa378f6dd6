//! Telling processes apart, since a bare PID may have been given to a stranger.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod table;

use nix::{
    sys::signal::{self, Signal},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
pub(super) use table::{all, variable};

/// A living process, as the process table shows it.
pub(super) struct Entry {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub started: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    started: u64,
    boot: String,
}

impl Entry {
    pub fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid, started: self.started, boot: table::boot_id().to_owned() }
    }
}

impl ProcessId {
    pub fn of(pid: u32) -> Option<Self> {
        table::entry(pid.try_into().ok()?).map(|entry| entry.id())
    }

    /// Whether its PID now means something else: a stranger has it, or the system has restarted.
    pub(super) fn is_superseded(&self) -> bool {
        self.boot != table::boot_id()
            || table::entry(self.pid).is_some_and(|entry| entry.id() != *self)
    }

    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    /// Asks it to look at its inbox. A process that is not listening ignores SIGURG.
    pub fn ring(&self) {
        self.signal(Signal::SIGURG);
    }

    /// Does nothing unless the PID still belongs to this very process.
    pub(super) fn signal(&self, signal: Signal) {
        if table::entry(self.pid).is_some_and(|entry| entry.id() == *self) {
            let _ = signal::kill(Pid::from_raw(self.pid), signal);
        }
    }
}

/// Our parent, its parent and so on.
pub fn ancestors() -> impl Iterator<Item = ProcessId> {
    let parent = table::entry(nix::unistd::getppid().as_raw());
    let entries = std::iter::successors(parent, |entry| table::entry(entry.parent));
    entries.take(256).map(|entry| entry.id())
}

/// The values that they have of the variable `name`.
pub fn ancestors_variable(name: &str) -> impl Iterator<Item = String> {
    ancestors().filter_map(move |ancestor| variable(ancestor.pid, name))
}
