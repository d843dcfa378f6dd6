//! A child that we talk to for as long as a job lasts, such as `ssh`.

use std::{
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use super::Backoff;
use crate::text::Tail;

/// How long it has to exit by itself, once its input has closed.
const PATIENCE: Duration = Duration::from_secs(2);
/// A helper of its own, such as a shared connection, may keep its stderr open.
const DRAIN: Duration = Duration::from_millis(200);

pub struct Peer {
    child: Child,
    stderr: Arc<Mutex<Tail>>,
    listener: JoinHandle<()>,
}

impl Peer {
    pub fn start(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(mut pipe)) = pipes else {
            return Err(io::Error::other("it has no pipes"));
        };
        let stderr = Arc::new(Mutex::new(Tail::default()));
        let tail = stderr.clone();
        let listener = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..count]);
            }
        });
        Ok((Self { child, stderr, listener }, stdin, stdout))
    }

    /// Ends it, and returns the end of what it wrote to stderr.
    pub fn last_words(&mut self) -> String {
        self.end();
        wait_until(DRAIN, || self.listener.is_finished());
        self.stderr.lock().unwrap_or_else(PoisonError::into_inner).text(600)
    }

    fn end(&mut self) {
        if !wait_until(PATIENCE, || !matches!(self.child.try_wait(), Ok(None))) {
            // It has not been reaped, so the group is still its own.
            let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.end();
    }
}

/// False if `patience` ran out first.
fn wait_until(patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let backoff = Backoff::up_to(Duration::from_millis(20));
    while !is_done() {
        if backoff.elapsed() > patience {
            return false;
        }
        backoff.pause();
    }
    true
}
