//! Processes, signals and locks. Every signal is sent from here, and all `unsafe` is here.

pub mod child;
pub mod daemon;
pub mod file;
pub mod lock;
pub mod process;
pub mod sandbox;
pub mod search;
pub mod stop;
pub mod tree;

use std::{
    thread,
    time::{Duration, Instant},
};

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
        thread::sleep((self.elapsed() / 20).clamp(Duration::from_micros(100), self.slowest));
    }
}
