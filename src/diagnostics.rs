//! Our own log: one file a day for a week. Never stdout, which belongs to the protocol.

use std::{panic, path::Path};

use tracing::Level;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Work goes on without a log if the folder cannot be written.
pub fn start(dir: &Path) {
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(7);
    let Ok(()) = std::fs::create_dir_all(dir) else { return };
    let Ok(files) = files.filename_suffix("log").build(dir) else { return };
    // Our events only: libraries may log whole requests.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let subscriber =
        tracing_subscriber::registry().with(fmt::layer().with_writer(files)).with(ours);
    if subscriber.try_init().is_ok() {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            // The payload could quote a key; the place is enough to find the bug.
            tracing::error!(location = ?panic.location(), "panicked");
            report(panic);
        }));
    }
}
