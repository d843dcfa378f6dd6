//! Runs a helper command, such as `git`, and keeps what it prints.

use std::{
    io::{self, ErrorKind},
    process::Command,
    time::{Duration, Instant},
};

use super::{
    child::{self, Exit, Stream, Sweep, Watcher},
    stop::Stop,
};

const LIMIT: usize = 256 << 20;

pub struct Captured {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Ties a helper to a job: it stops when the job does, and leaves no process behind.
#[derive(Clone)]
pub struct Leash {
    pub job: String,
    pub stop: Stop,
}

/// The command is stopped past `timeout` or 256 MiB of output.
pub fn capture(
    command: Command,
    input: &[u8],
    timeout: Duration,
    leash: Option<&Leash>,
) -> io::Result<Captured> {
    run(command, input, timeout, leash, None)
}

/// For a server: its input stays open, and it is stopped once its output `is_enough`.
pub fn capture_until(
    command: Command,
    input: &[u8],
    timeout: Duration,
    is_enough: fn(&[u8]) -> bool,
) -> io::Result<Captured> {
    run(command, input, timeout, None, Some(is_enough))
}

fn run(
    command: Command,
    input: &[u8],
    timeout: Duration,
    leash: Option<&Leash>,
    is_enough: Option<fn(&[u8]) -> bool>,
) -> io::Result<Captured> {
    let deadline = Instant::now() + timeout;
    let mut output = Output { stdout: Vec::new(), stderr: Vec::new(), deadline, leash, is_enough };
    let sweep = leash.map_or(Sweep::Nothing, |leash| Sweep::Traceable(&leash.job));
    let ended = child::run(command, input, sweep, &mut output)?;
    if output.stdout.len() > LIMIT {
        return Err(io::Error::other("its output is over the limit of 256 MiB"));
    }
    if ended.stopped && output.is_job_stopped() {
        return Err(io::Error::new(ErrorKind::Interrupted, "it was stopped"));
    }
    if ended.stopped && !output.has_enough() {
        let message = format!("it did not finish in {} s", timeout.as_secs());
        return Err(io::Error::new(ErrorKind::TimedOut, message));
    }
    let stderr = String::from_utf8_lossy(&output.stderr).trim().into();
    Ok(Captured { exit: ended.exit, stdout: output.stdout, stderr })
}

struct Output<'a> {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    deadline: Instant,
    leash: Option<&'a Leash>,
    is_enough: Option<fn(&[u8]) -> bool>,
}

impl Output<'_> {
    fn has_enough(&self) -> bool {
        self.is_enough.is_some_and(|is_enough| is_enough(&self.stdout))
    }

    fn is_job_stopped(&self) -> bool {
        self.leash.is_some_and(|leash| leash.stop.is_requested())
    }
}

impl Watcher for Output<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let kept = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        if kept.len() <= LIMIT {
            kept.extend_from_slice(bytes);
        }
    }

    fn more_input(&mut self) -> Option<Vec<u8>> {
        self.is_enough.map(|_| Vec::new())
    }

    fn should_stop(&mut self) -> bool {
        let is_over_limit = Instant::now() > self.deadline || self.stdout.len() > LIMIT;
        is_over_limit || self.is_job_stopped() || self.has_enough()
    }
}
