//! The live view of a task: its tool calls and checks as they happen.

use std::time::Duration;

use serde_json::json;

use super::{
    App, render,
    term::{self, paint},
};
use crate::{
    api::params::Request,
    domain::{evidence::CheckResult, task::Task},
    error::Result,
    os::{Backoff, stop::Stop},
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
        let (mut offset, mut repairs, mut shown) = (0, 0, Vec::new());
        let backoff = Backoff::up_to(Duration::from_millis(200));
        let say = |outcome: &str, text: &str| {
            let (style, outcome) = render::status(outcome);
            let line = format!(
                "{}{}",
                paint(style, format!("{outcome:9} ")),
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

            // The same results stay on record all through a repair, and are shown once.
            let key = |check: &CheckResult| {
                (check.command.clone(), check.seconds.to_bits(), check.output_tail.clone())
            };
            shown.truncate(
                shown
                    .iter()
                    .zip(task.history.checks())
                    .take_while(|(old, new)| **old == key(new))
                    .count(),
            );
            let (fresh, repaired) = (
                &task.history.checks()[shown.len()..],
                task.history.repairs() > repairs && !self.raw,
            );
            let show = |check: &CheckResult| {
                say(
                    if check.passed() { "passed" } else { "failed" },
                    &format!("check: {}", check.command),
                )
            };
            let is_before_repair =
                repaired && !task.job.has_ended() && task.checks_passed() == Some(false);
            fresh.iter().filter(|_| is_before_repair).for_each(show);
            if repaired {
                repairs = task.history.repairs();
                say("repair", &format!("attempt {repairs}: the faults went back to the worker"));
            }
            fresh.iter().filter(|_| !is_before_repair && !self.raw).for_each(show);
            shown.extend(fresh.iter().map(key));
            if task.job.has_ended() || !self.until_end {
                return Ok(task);
            }
            spinner.set_message(term::clip(&task.activity(), 200));
            backoff.pause();
            task = match self.stop.is_requested() {
                true => app.service.cancel(Request::parse(json!({"taskId": id}))?)?,
                false => app.service.find_task(&id)?,
            };
        }
    }
}
