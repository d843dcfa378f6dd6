//! What a task does, in order and as it happens.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    Service,
    view::{Part, TaskView},
};
use crate::{
    domain::{evidence::CheckResult, history::History, task::Task},
    error::Result,
    id::JobId,
    jobs::feed::Feed,
    store::JobFiles,
    tasks::TraceLine,
};

pub enum Activity {
    ToolCall(TraceLine),
    Check(CheckResult),
    /// The faults went back to the worker, for this time.
    Repair(usize),
    /// Something that the worker printed.
    Output(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Tool calls, checks and repairs.
    Steps,
    /// The worker's own output, and once the task has ended, its errors.
    Raw,
}

/// A place in one task's activity.
pub struct Follower<'a> {
    service: &'a Service,
    feed: Feed,
    id: JobId,
    source: Source,
    /// How much of the trace, or of the output, has been passed on.
    offset: u64,
    attempt: usize,
    /// How many of that attempt's checks have been passed on.
    checks: usize,
}

impl Service {
    /// Follows the task from its beginning.
    pub fn follow(&self, prefix: &str, source: Source) -> Result<Follower<'_>> {
        let (feed, id) = (self.jobs()?.feed()?, self.find_task(prefix)?.job.id);
        Ok(Follower { service: self, feed, id, source, offset: 0, attempt: 0, checks: 0 })
    }
}

impl Follower<'_> {
    /// The task as it now is, and what it has done since the last read.
    pub fn read(&mut self) -> Result<(TaskView, Vec<Activity>)> {
        let view = self.service.task_view(self.id)?;
        let files = self.service.store()?.dir.job(self.id);
        let activity = match self.source {
            Source::Steps => self.read_steps(&view.task, files.trace())?,
            Source::Raw => self.read_output(&view.task, &files)?,
        };
        Ok((view, activity))
    }

    /// True if there is something new to read within `patience`.
    pub fn wait(&mut self, patience: Duration) -> Result<bool> {
        Ok(!self.feed.wait(&[self.id], Instant::now() + patience)?.is_empty())
    }

    fn read_output(&mut self, task: &Task, files: &JobFiles) -> Result<Vec<Activity>> {
        let mut activity = Vec::new();
        for (line, length) in self.unread_lines(task, files.stdout())? {
            self.offset += length;
            activity.push(Activity::Output(line));
        }
        if task.job.has_ended() {
            let errors = Part::File(files.stderr()).read(0, u64::MAX)?;
            if !errors.is_empty() {
                let errors = String::from_utf8_lossy(&errors);
                activity.push(Activity::Output(format!("--- stderr ---\n{}", errors.trim_end())));
            }
        }
        Ok(activity)
    }

    fn read_steps(&mut self, task: &Task, path: PathBuf) -> Result<Vec<Activity>> {
        let mut activity = Vec::new();
        for (line, length) in self.unread_lines(task, path)? {
            match TraceLine::parse(&line) {
                // The file is ahead of the record, which has yet to say what came before this call.
                Some(call) if call.number > task.report.tool_calls && !task.job.has_ended() => {
                    break;
                }
                Some(call) => {
                    self.pass_attempts_before(call.number, &task.history, &mut activity);
                    activity.push(Activity::ToolCall(call));
                }
                None => activity.push(Activity::Output(line)),
            }
            self.offset += length;
        }
        self.pass_attempts_before(u64::MAX, &task.history, &mut activity);
        self.pass_checks(&task.history, &mut activity);
        Ok(activity)
    }

    /// Moves on to the attempt that made the tool call with this `number`.
    fn pass_attempts_before(
        &mut self,
        number: u64,
        history: &History,
        activity: &mut Vec<Activity>,
    ) {
        while history
            .attempts
            .get(self.attempt + 1)
            .is_some_and(|next| next.tool_calls_before < number)
        {
            self.pass_checks(history, activity);
            self.attempt += 1;
            self.checks = 0;
            activity.push(Activity::Repair(self.attempt));
        }
    }

    fn pass_checks(&mut self, history: &History, activity: &mut Vec<Activity>) {
        let Some(attempt) = history.attempts.get(self.attempt) else { return };
        activity.extend(attempt.checks.iter().skip(self.checks).cloned().map(Activity::Check));
        self.checks = attempt.checks.len();
    }

    /// Each with its length in the file. A line that is still being written is left for later.
    fn unread_lines(&self, task: &Task, path: PathBuf) -> Result<Vec<(String, u64)>> {
        let bytes = Part::File(path).read(self.offset, u64::MAX)?;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let whole = lines.filter(|line| line.ends_with(b"\n") || task.job.has_ended());
        let decode =
            |line: &[u8]| String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned();
        Ok(whole.map(|line| (decode(line), line.len() as u64)).collect())
    }
}
