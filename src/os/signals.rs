//! The signals that this program listens for.

use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGURG};

/// They ask a process to stop.
pub(super) const STOP: [i32; 3] = [SIGTERM, SIGINT, SIGHUP];

pub enum Signal {
    Stop,
    /// Someone has called [`ProcessId::ring`](super::process::ProcessId::ring).
    Ring,
}

pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// From now on these signals wait to be received, instead of ending the process.
    pub fn catch() -> io::Result<Self> {
        signal_hook::iterator::Signals::new(STOP.into_iter().chain([SIGURG])).map(Self)
    }

    /// Blocks between signals, and never ends.
    pub fn receive(&mut self) -> impl Iterator<Item = Signal> {
        self.0.forever().map(|number| if number == SIGURG { Signal::Ring } else { Signal::Stop })
    }
}

/// For async code: resolves on SIGTERM, SIGINT or SIGHUP, which no longer end the process.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
