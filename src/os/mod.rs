//! Processes, signals, locks, clocks and permissions. All platform calls and all `unsafe` are here.

pub mod browser;
pub mod capture;
pub mod child;
pub mod clock;
pub mod daemon;
pub mod editor;
pub mod file;
pub mod lock;
pub mod peer;
pub mod process;
pub mod sandbox;
pub mod search;
pub mod signals;
pub mod stop;
pub mod tree;

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    panic,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

/// A path as git prints it, which need not be UTF-8.
pub fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    path_of(bytes).into()
}

/// For two pieces of work that mostly wait, as on git. Only `one` leaves this thread.
pub fn side_by_side<A: Send, B>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (one.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), other)
    })
}

/// The pauses of a polling loop: short at first, when the answer is likely near, and then longer.
pub struct Backoff {
    since: Instant,
    slowest: Duration,
}

impl Backoff {
    pub fn up_to(slowest: Duration) -> Self {
        Self { since: Instant::now(), slowest }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    pub fn pause(&self) {
        thread::sleep((self.elapsed() / 50).clamp(Duration::from_micros(100), self.slowest));
    }
}
