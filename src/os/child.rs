//! The one way to run a child to its end. One loop feeds it, reads it and stops it.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, poll},
    sys::{
        signal::{Signal, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use serde::{Deserialize, Serialize};

use super::{
    Backoff,
    process::ProcessId,
    tree::{MARKER, ProcessTree},
};

/// From SIGTERM to SIGKILL. Codex allows its servers two seconds in all.
const GRACE: Duration = Duration::from_secs(1);
/// How long the pipes may stay open once everything that we know of is dead.
const DRAIN: Duration = Duration::from_millis(500);
const TICK_MS: u8 = 50;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub trait Watcher {
    fn started(&mut self, _child: &ProcessId) {}
    fn output(&mut self, stream: Stream, bytes: &[u8]);
    /// Asked whenever all earlier input has been written. `None` closes the child's input.
    fn more_input(&mut self) -> Option<Vec<u8>> {
        None
    }
    /// Asked after all output and at least every 50 ms, until it says yes.
    fn should_stop(&mut self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Killed,
}

pub struct Ended {
    pub exit: Exit,
    /// The watcher asked for the end.
    pub stopped: bool,
    /// How many processes had to be killed.
    pub leftovers: usize,
}

/// What is killed once a child has ended. The text is the id of the job that it works for.
#[derive(Clone, Copy)]
pub enum Sweep<'a> {
    Nothing,
    /// What can be traced to the child. Other children of this process are left alone.
    Traceable(&'a str),
    /// *Any* descendant of this process, so it is only for a supervisor's main thread.
    Everything(&'a str),
}

/// Runs `command` to its end, in its own process group, with `input` on stdin.
pub fn run(
    mut command: Command,
    input: &[u8],
    sweep: Sweep,
    watcher: &mut impl Watcher,
) -> io::Result<Ended> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let (job, owns_all) = match sweep {
        Sweep::Nothing => (None, false),
        Sweep::Traceable(job) => (Some(job), false),
        Sweep::Everything(job) => (Some(job), true),
    };
    if let Some(job) = job {
        command.env(MARKER, job);
        #[cfg(target_os = "linux")]
        stop_with_parent(&mut command);
    }
    let mut spawned = command.spawn()?;
    let mut pipes = Pipes {
        input: input.into(),
        written: 0,
        stdin: spawned.stdin.take().map(nonblocking),
        outputs: [spawned.stdout.take().map(nonblocking), spawned.stderr.take().map(nonblocking)],
        buffer: vec![0; 64 * 1024],
        all_closed: None,
    };
    let mut child = Child { pid: Pid::from_raw(spawned.id().cast_signed()), exit: None };
    let mut tree = job.map(|job| {
        let (id, us) = (ProcessId::of(spawned.id()), ProcessId::of(std::process::id()));
        if let Some(id) = &id {
            watcher.started(id);
        }
        let tree = ProcessTree::new(job.to_owned(), id, us.clone());
        if owns_all { tree.with_root(us) } else { tree }
    });

    let mut kill_at = None;
    while child.exit.is_none() && kill_at.is_none_or(|deadline| Instant::now() < deadline) {
        pipes.pump(watcher);
        child.reap(owns_all);
        if child.exit.is_none() && kill_at.is_none() && watcher.should_stop() {
            if let Some(tree) = &mut tree {
                tree.survey();
            }
            let _ = killpg(child.pid, Signal::SIGTERM);
            kill_at = Some(Instant::now() + GRACE);
        }
    }

    if child.exit.is_none() {
        let _ = killpg(child.pid, Signal::SIGKILL);
    }
    // A subreaper without children has no descendants, which spares the usual exit a scan.
    let leftovers = match &mut tree {
        Some(tree) if !owns_all || child.reap(true) || !cfg!(target_os = "linux") => tree.sweep(),
        _ => 0,
    };
    let deadline = Instant::now() + DRAIN;
    while (pipes.are_open() || child.exit.is_none()) && Instant::now() < deadline {
        pipes.pump(watcher);
        child.reap(owns_all);
    }
    // A slow watcher must not lose what the pipes already hold.
    pipes.read(watcher);
    Ok(Ended { exit: child.exit.unwrap_or(Exit::Killed), stopped: kill_at.is_some(), leftovers })
}

/// If the supervisor is killed, its child should not go on editing until recovery comes.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn stop_with_parent(command: &mut Command) {
    // SAFETY: `prctl` is a plain system call and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
}

struct Child {
    pid: Pid,
    exit: Option<Exit>,
}

impl Child {
    /// Collects the child, and adopted orphans if asked. True if any of them still runs.
    fn reap(&mut self, orphans_too: bool) -> bool {
        let target = if orphans_too { None } else { Some(self.pid) };
        while orphans_too || self.exit.is_none() {
            match waitpid(target, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::StillAlive) => return true,
                Ok(WaitStatus::Exited(pid, code)) if pid == self.pid => {
                    self.exit = Some(Exit::Code(code))
                }
                Ok(WaitStatus::Signaled(pid, ..)) if pid == self.pid => {
                    self.exit = Some(Exit::Killed)
                }
                Err(Errno::ECHILD) => {
                    self.exit.get_or_insert(Exit::Killed);
                    break;
                }
                _ => {}
            }
        }
        false
    }
}

struct Pipes<'a> {
    input: Cow<'a, [u8]>,
    written: usize,
    stdin: Option<File>,
    outputs: [Option<File>; 2],
    buffer: Vec<u8>,
    /// With no pipe left to wait on, the exit has to be polled for.
    all_closed: Option<Backoff>,
}

fn nonblocking(pipe: impl Into<OwnedFd>) -> File {
    let pipe = pipe.into();
    // This can only fail on a closed descriptor.
    let _ = fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
    pipe.into()
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Pipes<'_> {
    fn are_open(&self) -> bool {
        self.outputs.iter().any(Option::is_some)
    }

    fn has_unwritten(&self) -> bool {
        self.written < self.input.len()
    }

    /// Waits a moment for any pipe to be ready, then moves what it can.
    fn pump(&mut self, watcher: &mut impl Watcher) {
        self.refill(watcher);
        let readers = self.outputs.iter().flatten();
        let mut fds: Vec<PollFd> =
            readers.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        if let Some(stdin) = &self.stdin
            && self.has_unwritten()
        {
            fds.push(PollFd::new(stdin.as_fd(), PollFlags::POLLOUT));
        }
        if fds.is_empty() {
            let tick = Duration::from_millis(TICK_MS.into());
            self.all_closed.get_or_insert_with(|| Backoff::up_to(tick)).pause();
            return;
        }
        let _ = poll(&mut fds, TICK_MS);
        self.write();
        self.read(watcher);
    }

    fn refill(&mut self, watcher: &mut impl Watcher) {
        if self.stdin.is_none() || self.has_unwritten() {
            return;
        }
        match watcher.more_input() {
            Some(input) => (self.input, self.written) = (input.into(), 0),
            None => self.stdin = None,
        }
    }

    fn write(&mut self) {
        if !self.has_unwritten() {
            return;
        }
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(&self.input[self.written..]) {
            Ok(written) => self.written += written,
            Err(error) if is_transient(&error) => {}
            // The child does not want its input, which is not an error.
            Err(_) => self.stdin = None,
        }
    }

    fn read(&mut self, watcher: &mut impl Watcher) {
        for (slot, stream) in self.outputs.iter_mut().zip([Stream::Stdout, Stream::Stderr]) {
            let Some(pipe) = slot else { continue };
            match pipe.read(&mut self.buffer) {
                Ok(count @ 1..) => watcher.output(stream, &self.buffer[..count]),
                Err(error) if is_transient(&error) => {}
                _ => *slot = None,
            }
        }
    }
}
