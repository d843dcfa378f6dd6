//! Starts this binary again, cut loose from the caller's session and stdio, and readies it to
//! supervise others.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
};

const NAME: &std::ffi::CStr = c"workbuddy-mcp";

/// On Linux this is the very program that is running, even after an upgrade has replaced it.
pub fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The new process keeps `lock` as its stdout, so the lock is never free during the handover.
/// Its stdin is a pipe, which can serve as a lifeline.
#[expect(unsafe_code)]
pub fn command(lock: File) -> io::Result<Command> {
    let mut command = Command::new(this_program()?);
    command.arg0(&*NAME.to_string_lossy()).stdin(Stdio::piped()).stdout(lock).stderr(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    Ok(command)
}

/// On Linux, makes this process the parent of its descendants' orphans, so none can slip away.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        // Otherwise `ps` shows "exe".
        nix::sys::prctl::set_name(NAME)?;
        nix::sys::prctl::set_child_subreaper(true)?;
    }
    Ok(())
}

/// Makes this process lead a session, as a supervisor does, unless it already leads a group.
pub fn lead_session() {
    let _ = nix::unistd::setsid();
}

/// Collects the orphans that have ended, as the first process of a container has to.
pub fn reap_orphans() {
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|it| it != WaitStatus::StillAlive) {}
}

/// Gives new files the permissions that most people's get.
pub fn use_usual_umask() {
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
}

/// Sets variables of this very process. Call it only before any thread has been started.
#[expect(unsafe_code)]
pub fn set_variables<V: AsRef<OsStr>>(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, V)>) {
    for (name, value) in variables {
        // SAFETY: there is no other thread to read the environment meanwhile.
        unsafe { std::env::set_var(name, value) };
    }
}
