//! The process table from `sysinfo`, where there is no `/proc`.

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::Entry;

/// Start times here are dates, which already differ from boot to boot.
pub fn boot_id() -> &'static str {
    ""
}

fn load(which: ProcessesToUpdate, details: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, details.without_tasks());
    Some(system)
}

fn with_process<T>(
    pid: i32,
    details: ProcessRefreshKind,
    read: impl FnOnce(&Process) -> Option<T>,
) -> Option<T> {
    let pid = Pid::from_u32(pid.try_into().ok().filter(|&pid| pid > 0)?);
    read(load(ProcessesToUpdate::Some(&[pid]), details)?.process(pid)?)
}

fn describe(process: &Process) -> Option<Entry> {
    if process.status() == ProcessStatus::Zombie {
        return None;
    }
    let pid = process.pid().as_u32().try_into().ok()?;
    let target = Some(nix::unistd::Pid::from_raw(pid));
    Some(Entry {
        pid,
        parent: process.parent().map_or(0, Pid::as_u32).try_into().ok()?,
        group: nix::unistd::getpgid(target).ok()?.as_raw(),
        session: nix::unistd::getsid(target).map_or(0, |session| session.as_raw()),
        started: process.start_time(),
    })
}

pub fn entry(pid: i32) -> Option<Entry> {
    with_process(pid, ProcessRefreshKind::nothing(), describe)
}

pub fn all() -> Vec<Entry> {
    let system = load(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    system.iter().flat_map(|system| system.processes().values()).filter_map(describe).collect()
}

pub fn variable(pid: i32, name: &str) -> Option<String> {
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    with_process(pid, details, |process| {
        let mut pairs = process.environ().iter().filter_map(|pair| pair.to_str()?.split_once('='));
        pairs.find(|&(key, _)| key == name).map(|(_, value)| value.to_owned())
    })
}
