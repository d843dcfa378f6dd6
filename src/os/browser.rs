//! The user's web browser.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    thread,
};

/// The browser may start as our child, so it gets a process group that our Ctrl-C does not reach.
pub fn open(url: &str) -> io::Result<()> {
    let mut command = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut opener = command.process_group(0).spawn()?;
    thread::spawn(move || opener.wait());
    Ok(())
}
