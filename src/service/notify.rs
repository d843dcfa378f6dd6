//! Runs the user's `WB_NOTIFY` command.

use std::{process::Command, time::Duration};

use super::Service;
use crate::{
    id::JobId,
    jobs::environment,
    os::{capture::capture, child::Exit},
    text,
};

const TIMEOUT: Duration = Duration::from_secs(30);

impl Service {
    /// Nobody waits for it, so a failure goes to our log.
    pub fn notify(&self, job: JobId, row: &str) {
        let Some(script) = &self.settings.notify else { return };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        environment::withhold_keys(&mut command, &self.settings, None);
        // So that it can run the row's `next`.
        command.env("WB_STATE_DIR", &self.settings.state_dir);
        let problem = match capture(command, format!("{row}\n").as_bytes(), TIMEOUT, None) {
            Ok(ran) if ran.exit == Exit::Code(0) => return,
            Ok(ran) => text::tail(&self.settings.secrets.redact(ran.stderr), 400),
            Err(error) => error.to_string(),
        };
        tracing::warn!(%job, problem, "WB_NOTIFY failed");
    }
}
