//! The worker's tool calls: the latest few in the report, and all of them in a file.

use std::{collections::VecDeque, path::PathBuf};

use crate::{
    domain::{
        evidence::LISTED,
        task::{Report, ToolCall, WarningKind},
    },
    jobs::log::{CappedLog, STREAM_CAP},
    text,
};

const LATEST: usize = 10;
/// A worker that never ends its calls must not make us grow.
const MOST_OPEN: usize = 256;

/// A line of the file: a call that has ended, or was given up on.
pub struct TraceLine {
    pub number: u64,
    /// `ok`, `failed`, `denied` or `unfinished`.
    pub outcome: String,
    /// The tool, and a summary of its input.
    pub call: String,
}

impl TraceLine {
    pub fn parse(line: &str) -> Option<Self> {
        let (number, rest) = line.split_once(". ")?;
        let (outcome, call) = rest.split_once(' ')?;
        Some(Self { number: number.parse().ok()?, outcome: outcome.into(), call: call.into() })
    }
}

pub struct Trace {
    file: CappedLog,
    open: VecDeque<OpenCall>,
    written_outside: Vec<String>,
}

struct OpenCall {
    id: String,
    number: u64,
    tool: String,
    summary: String,
    targets_outside: Vec<String>,
}

impl Trace {
    pub fn create(path: PathBuf) -> Self {
        Self {
            file: CappedLog::create(path, STREAM_CAP),
            open: VecDeque::new(),
            written_outside: Vec::new(),
        }
    }

    pub fn is_tool_running(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn started(
        &mut self,
        report: &mut Report,
        id: &str,
        tool: &str,
        summary: &str,
        targets_outside: &[String],
    ) {
        let (tool, summary) = (text::one_line(tool, 64), text::one_line(summary, 2000));
        report.tool_calls += 1;
        report.latest_calls.push(ToolCall {
            tool: tool.clone(),
            summary: text::head(&summary, 160),
            ok: None,
        });
        report.latest_calls.drain(..report.latest_calls.len().saturating_sub(LATEST));

        let targets_outside =
            targets_outside.iter().take(LISTED).map(|path| text::head(path, 4096)).collect();
        self.open.push_back(OpenCall {
            id: text::head(id, 200),
            number: report.tool_calls,
            tool,
            summary,
            targets_outside,
        });
        self.abandon_all_but(MOST_OPEN);
    }

    pub fn ended(&mut self, report: &mut Report, id: &str, ok: bool, denied: bool) {
        let position = self.open.iter().position(|call| call.id == text::head(id, 200));
        let Some(call) = position.and_then(|index| self.open.remove(index)) else { return };
        let calls_since = (report.tool_calls - call.number) as usize;
        if let Some(latest) = report.latest_calls.iter_mut().rev().nth(calls_since) {
            latest.ok = Some(ok);
        }
        if denied {
            report.warn_of_denial(&call.tool);
        }
        let outcome = match (denied, ok) {
            (true, _) => "denied",
            (false, true) => "ok",
            (false, false) => "failed",
        };
        self.write(&call, outcome);
        for path in call.targets_outside {
            if ok && self.written_outside.len() < LISTED && !self.written_outside.contains(&path) {
                self.written_outside.push(path);
                report.warn_of(
                    WarningKind::WroteOutsideCwd,
                    "The worker wrote outside its directory",
                    &self.written_outside,
                );
            }
        }
    }

    /// Gives up on calls that have not ended, except the newest `kept`.
    pub fn abandon_all_but(&mut self, kept: usize) {
        for call in self.open.drain(..self.open.len().saturating_sub(kept)).collect::<Vec<_>>() {
            self.write(&call, "unfinished");
        }
    }

    fn write(&mut self, call: &OpenCall, outcome: &str) {
        self.file.write(&format!("{}. {outcome} {}: {}\n", call.number, call.tool, call.summary));
    }

    /// True if the file is whole.
    pub fn close(self) -> bool {
        self.file.close()
    }
}
