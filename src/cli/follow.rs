//! The live view of a task: its tool calls and checks as they happen.

use std::time::Duration;

use serde_json::json;

use super::{
    App, render,
    term::{self, paint},
};
use crate::{
    api::params::Request,
    domain::task::Task,
    error::Result,
    os::{Pace, stop::Stop},
};

pub struct Follower {
    /// The worker's own output instead of its tool calls.
    pub raw: bool,
    pub emit: fn(&str),
    pub until_end: bool,
    /// A request on this cancels the task.
    pub stop: Stop,
}

impl Follower {
    pub fn follow(&self, app: &App, mut task: Task) -> Result<Task> {
        let (id, spinner) = (task.job.id.to_string(), term::spinner());
        let (mut offset, mut repairs, mut checks) = (0, 0, 0);
        let pace = Pace::up_to(Duration::from_millis(200));
        let say = |outcome: &str, text: &str| {
            let (style, outcome) = render::status(outcome);
            let line = format!(
                "{}{}",
                paint(style, format!("{outcome:10}")),
                term::clip(text, term::width().saturating_sub(11))
            );
            spinner.suspend(|| (self.emit)(&line));
        };
        loop {
            let fresh = app.service.read_on(&task, self.raw, &mut offset)?;
            for line in fresh.lines() {
                // A line of the trace is "number. outcome tool: summary".
                match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                    [_, outcome, call] if !self.raw => say(outcome, call),
                    _ => spinner.suspend(|| (self.emit)(&term::inert(line))),
                }
            }
            if !fresh.is_empty() {
                continue;
            }
            let evidence = &task.report.evidence;
            if !self.raw && evidence.fix_attempts > repairs {
                repairs = evidence.fix_attempts;
                say("repair", &format!("attempt {repairs}: the faults went back to the worker"));
            }
            checks = checks.min(evidence.checks.len());
            for check in evidence.checks[checks..].iter().filter(|_| !self.raw) {
                say(
                    if check.passed() { "passed" } else { "failed" },
                    &format!("check: {}", check.command),
                );
            }
            checks = evidence.checks.len();
            if task.job.status.has_ended() || !self.until_end {
                return Ok(task);
            }
            spinner.set_message(term::clip(&task.activity(), 200));
            pace.pause();
            task = match self.stop.is_requested() {
                true => app.service.cancel(Request::parse(json!({"taskId": id}))?)?,
                false => app.service.task(&id)?,
            };
        }
    }
}
