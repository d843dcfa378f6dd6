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
use crate::text;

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
    let sweep = leash.map_or(Sweep::Nothing, |leash| Sweep::Traceable(&leash.job));
    run(command, input, sweep, Output::new(timeout, leash.map(|leash| &leash.stop)))
}

/// The same for a command that may leave something running, as a container engine does.
pub fn capture_unswept(
    command: Command,
    input: &[u8],
    timeout: Duration,
    stop: &Stop,
) -> io::Result<Captured> {
    run(command, input, Sweep::Nothing, Output::new(timeout, Some(stop)))
}

/// The first line that a program prints with these arguments, or else what it does instead.
pub fn first_line(mut command: Command, args: &[&str]) -> Result<String, String> {
    command.args(args);
    match capture(command, &[], Duration::from_secs(30), None) {
        Ok(ran) if ran.exit == Exit::Code(0) => {
            let printed = String::from_utf8_lossy(&ran.stdout);
            Ok(text::one_line(printed.lines().next().unwrap_or_default(), 100))
        }
        Ok(ran) => Err(format!("fails: {}", text::tail(&ran.stderr, 400))),
        Err(error) => Err(format!("cannot run: {error}")),
    }
}

/// For a server: its input stays open, and it is stopped once its output `is_enough`.
pub fn capture_until(
    command: Command,
    input: &[u8],
    timeout: Duration,
    is_enough: fn(&[u8]) -> bool,
) -> io::Result<Captured> {
    let output = Output { is_enough: Some(is_enough), ..Output::new(timeout, None) };
    run(command, input, Sweep::Nothing, output)
}

fn run(command: Command, input: &[u8], sweep: Sweep, mut output: Output) -> io::Result<Captured> {
    let ended = child::run(command, input, sweep, &mut output)?;
    if output.stdout.len() > LIMIT {
        return Err(io::Error::other("its output is over the limit of 256 MiB"));
    }
    if ended.stopped && output.is_job_stopped() {
        return Err(io::Error::new(ErrorKind::Interrupted, "it was stopped"));
    }
    if ended.stopped && !output.has_enough() {
        let message = format!("it did not finish in {} s", output.timeout.as_secs());
        return Err(io::Error::new(ErrorKind::TimedOut, message));
    }
    let stderr = String::from_utf8_lossy(&output.stderr).trim().into();
    Ok(Captured { exit: ended.exit, stdout: output.stdout, stderr })
}

struct Output<'a> {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    started: Instant,
    timeout: Duration,
    stop: Option<&'a Stop>,
    is_enough: Option<fn(&[u8]) -> bool>,
}

impl<'a> Output<'a> {
    fn new(timeout: Duration, stop: Option<&'a Stop>) -> Self {
        let (stdout, stderr) = (Vec::new(), Vec::new());
        Self { stdout, stderr, started: Instant::now(), timeout, stop, is_enough: None }
    }

    fn has_enough(&self) -> bool {
        self.is_enough.is_some_and(|is_enough| is_enough(&self.stdout))
    }

    fn is_job_stopped(&self) -> bool {
        self.stop.is_some_and(Stop::is_requested)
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
        let is_over_limit = self.started.elapsed() > self.timeout || self.stdout.len() > LIMIT;
        is_over_limit || self.is_job_stopped() || self.has_enough()
    }
}
