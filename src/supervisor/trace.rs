//! The worker's tool calls: the latest few in the report, and all of them in a file.

use std::{collections::VecDeque, path::PathBuf};

use super::log::{CappedLog, STREAM_CAP};
use crate::{
    domain::task::{Report, ToolCall, WarningKind},
    text,
};

const LATEST: usize = 10;
/// A worker that never ends its calls must not make us grow.
const MOST_OPEN: usize = 256;

pub struct Trace {
    file: CappedLog,
    /// The id, number and details of each call that has not ended.
    open: VecDeque<(String, u64, ToolCall)>,
}

impl Trace {
    pub fn create(path: PathBuf) -> Self {
        Self { file: CappedLog::create(path, STREAM_CAP), open: VecDeque::new() }
    }

    pub fn is_tool_running(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn started(&mut self, report: &mut Report, id: &str, tool: &str, summary: &str) {
        let call = ToolCall {
            tool: text::one_line(tool, 64),
            summary: text::one_line(summary, 2000),
            ok: None,
        };
        report.tool_calls += 1;
        report
            .latest_calls
            .push(ToolCall { summary: text::head(&call.summary, 160), ..call.clone() });
        report.latest_calls.drain(..report.latest_calls.len().saturating_sub(LATEST));
        self.open.push_back((text::head(id, 200), report.tool_calls, call));
        if self.open.len() > MOST_OPEN {
            self.abandon(1);
        }
    }

    pub fn ended(&mut self, report: &mut Report, id: &str, ok: bool, denied: bool) {
        let position = self.open.iter().position(|(open, ..)| *open == text::head(id, 200));
        let Some((_, number, call)) = position.and_then(|index| self.open.remove(index)) else {
            return;
        };
        let calls_since = (report.tool_calls - number) as usize;
        if let Some(latest) = report.latest_calls.iter_mut().rev().nth(calls_since) {
            latest.ok = Some(ok);
        }
        if denied {
            let message = format!(
                "The worker was not allowed to use {}, so it may have left work undone.",
                call.tool
            );
            report.warn(WarningKind::ToolDenied, message);
        }
        self.write(
            number,
            &call,
            if denied {
                "denied"
            } else if ok {
                "ok"
            } else {
                "failed"
            },
        );
    }

    /// Gives up on the oldest `count` calls.
    pub fn abandon(&mut self, count: usize) {
        for (_, number, call) in self.open.drain(..count.min(self.open.len())).collect::<Vec<_>>() {
            self.write(number, &call, "unfinished");
        }
    }

    fn write(&mut self, number: u64, call: &ToolCall, outcome: &str) {
        self.file.write(&format!("{number}. {outcome} {}: {}\n", call.tool, call.summary));
    }

    /// True if the file is whole.
    pub fn close(self) -> bool {
        self.file.close()
    }
}
