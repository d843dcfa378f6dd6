//! The live view of a task: its tool calls and checks as they happen.

use std::time::Duration;

use indicatif::ProgressBar;

use super::{
    render,
    term::{self, paint},
    words,
};
use crate::{
    error::Result,
    os::stop::Stop,
    service::{Activity, Service, Source, request, view::TaskView},
};

pub struct LiveView {
    pub source: Source,
    pub emit: fn(&str),
    pub until_end: bool,
    /// A request on this cancels the task.
    pub stop: Stop,
}

impl LiveView {
    pub fn follow(&self, service: &Service, id: &str) -> Result<TaskView> {
        let mut follower = service.follow(id, self.source)?;
        let spinner = term::spinner();
        let mut last_wait = None;
        loop {
            let (view, activity) = follower.read()?;
            self.show(&activity, &spinner);
            let wait = wait_of(&view);
            if self.source == Source::Steps
                && wait != last_wait
                && let Some(news) = &wait
            {
                spinner.suspend(|| (self.emit)(&labelled("waiting", news)));
            }
            last_wait = wait;
            if view.task.job.has_ended() || !self.until_end {
                return Ok(view);
            }
            spinner.set_message(term::clip(&view.task.status_line(), 200));
            while !self.stop.is_requested() && !follower.wait(Duration::from_millis(100))? {}
            if self.stop.is_requested() {
                service.cancel(request::Cancel { task_id: id.into() })?;
            }
        }
    }

    fn show(&self, activity: &[Activity], spinner: &ProgressBar) {
        for item in activity {
            let line = match item {
                Activity::ToolCall(call) => labelled(&call.outcome, &call.call),
                Activity::Check(check) => {
                    let outcome = if check.passed() { "passed" } else { "failed" };
                    labelled(outcome, &format!("check: {}", check.command))
                }
                Activity::Repair(number) => labelled(
                    "repair",
                    &format!("attempt {number}: the faults went back to the worker"),
                ),
                Activity::Output(line) => term::inert(line),
            };
            spinner.suspend(|| (self.emit)(&line));
        }
    }
}

fn wait_of(view: &TaskView) -> Option<String> {
    if let Some(holder) = view.held_by {
        return Some(format!("until task {} has its quota back", words::short(holder)));
    }
    if let Some(reason) = view.task.waits_for_runner() {
        return Some(format!("for its runner: {reason}"));
    }
    if view.task.job.has_ended() {
        return None;
    }
    Some(format!("on {}", view.task.limit()?.describe()))
}

fn labelled(outcome: &str, text: &str) -> String {
    let (style, outcome) = render::status(outcome);
    paint(style, format!("{outcome:9} ")) + &term::clip(text, term::width().saturating_sub(11))
}
