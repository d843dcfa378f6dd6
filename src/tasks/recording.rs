//! What all runs of a worker within one job write to.

use std::path::Path;

use super::trace::Trace;
use crate::{
    domain::{
        history::History,
        task::{Report, Task, WarningKind},
    },
    jobs::{
        Supervisor,
        log::{CappedLog, STREAM_CAP},
    },
};

pub struct Recording<'a> {
    pub(super) supervisor: &'a Supervisor,
    /// Absent if the worker stands in for a planning model.
    task: Option<&'a Task>,
    pub report: Report,
    pub history: History,
    /// Its stdout and stderr.
    pub(super) logs: [CappedLog; 2],
    pub(super) trace: Trace,
}

impl<'a> Recording<'a> {
    /// One that keeps logs, but saves nothing in the database.
    pub fn new(supervisor: &'a Supervisor, dir: &Path) -> Self {
        let files = &supervisor.files;
        Self {
            supervisor,
            task: None,
            report: Report::default(),
            history: History::default(),
            logs: [files.stdout(), files.stderr()].map(|path| CappedLog::create(path, STREAM_CAP)),
            trace: Trace::create(files.trace(), dir.into()),
        }
    }

    pub(super) fn of_task(supervisor: &'a Supervisor, task: &'a Task) -> Self {
        Self { task: Some(task), report: task.report.clone(), ..Self::new(supervisor, task.dir()) }
    }

    /// Shows the progress to readers. The work goes on even if that fails.
    pub(super) fn save(&self) {
        let Some(task) = self.task else { return };
        let saved =
            self.supervisor.store.write(|db| db.save_progress(task, &self.report, &self.history));
        if let Err(error) = saved {
            tracing::warn!(job = %task.job.id, ?error, "cannot save progress");
        }
    }

    pub fn close(mut self) -> (Report, History) {
        let [stdout, stderr] = self.logs.map(CappedLog::close);
        let trace = self.trace.close();
        if !(stdout && stderr && trace) {
            let message =
                "Part of the output is not in the log: it passed 32 MiB, or the disk is full.";
            self.report.warn(WarningKind::LogTruncated, message);
        }
        (self.report, self.history)
    }
}
