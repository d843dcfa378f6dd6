//! Starts the process that tells the user's `WB_NOTIFY` command about a job's end.
//!
//! It is a process of its own, so that a slow command holds up neither a job nor a call.

use std::{fs::File, io, thread};

use super::Jobs;
use crate::{
    config::Settings,
    id::JobId,
    os::{daemon, search},
};

impl Jobs {
    pub(super) fn give_notice(&self, id: JobId) {
        if let Some(settings) = &self.notified_with
            && let Err(error) = start(id, settings)
        {
            tracing::warn!(job = %id, ?error, "cannot start the notification");
        }
    }
}

fn start(id: JobId, settings: &Settings) -> io::Result<()> {
    let mut command = daemon::command(File::options().write(true).open("/dev/null")?)?;
    command.args(["notify", &id.to_string()]).envs(settings.variables());
    let mut child = command.env("PATH", search::full_path(&settings.shell_path)).spawn()?;
    thread::spawn(move || child.wait());
    Ok(())
}
