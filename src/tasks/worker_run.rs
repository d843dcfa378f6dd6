//! One run of a worker's process: follows its events, and decides when it has to stop.

use std::{
    mem,
    process::Command,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    ending::{Ending, diagnose},
    meter::Meter,
    output::Output,
    recording::{ANSWER_PREVIEW, Recording, cannot_record},
};
use crate::{
    config,
    domain::{
        job::{FailureKind, Outcome},
        steering::Steering,
        task::{Spec, WarningKind},
    },
    error::Result,
    os::{
        child::{self, Stream, Sweep, Watcher},
        process::ProcessId,
    },
    text,
    worker::{Event, Program, Session, Worker},
};

/// How long an interrupted worker has to finish writing a file and its session.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// A host that shuts down gives us two seconds in all.
const WIND_DOWN_ON_STOP: Duration = Duration::from_millis(400);
const SAVE_EVERY: Duration = Duration::from_millis(250);

pub struct RunEnd {
    /// The answer, or how the job has to end instead.
    pub result: Result<String, Outcome>,
    /// The worker has opened its session.
    pub has_begun: bool,
    /// Its model has answered at least once.
    pub has_worked: bool,
    pub time_left: Duration,
}

pub struct WorkerRun<'a, 'b> {
    recording: &'a mut Recording<'b>,
    spec: &'a Spec,
    worker: &'a (dyn Worker + 'static),
    session: Box<dyn Session>,
    output: Output,
    /// What waits to be written to the worker.
    input: Vec<u8>,
    is_input_open: bool,
    meter: Meter,
    has_begun: bool,
    has_worked: bool,
    time_left: Duration,
    silent_for: Duration,
    /// Set until its first line, if silence would show that it needs the one-shot way.
    time_to_answer: Option<Duration>,
    last_tick: Instant,
    save_at: Option<Instant>,
    budget_checked_at: Instant,
    ending: Ending,
}

impl<'a, 'b> WorkerRun<'a, 'b> {
    pub fn new(
        recording: &'a mut Recording<'b>,
        spec: &'a Spec,
        worker: &'a (dyn Worker + 'static),
        session: Box<dyn Session>,
        time_left: Duration,
    ) -> Self {
        let settings = &recording.supervisor.settings;
        let mut meter = Meter::after(recording.history.usage, recording.report.session.usage);
        if let Some(model) = &spec.model {
            meter.use_price_of(model, settings);
        }
        Self {
            output: Output::new(&settings.secrets, session.unlogged()),
            input: Vec::new(),
            is_input_open: true,
            meter,
            has_begun: false,
            has_worked: false,
            time_left,
            silent_for: Duration::ZERO,
            time_to_answer: None,
            last_tick: Instant::now(),
            save_at: None,
            budget_checked_at: Instant::now(),
            ending: Ending::default(),
            recording,
            spec,
            worker,
            session,
        }
    }

    pub fn run(mut self, command: Command, program: &Program) -> RunEnd {
        let job = self.recording.supervisor.id.to_string();
        let dir =
            command.get_current_dir().map(|dir| dir.display().to_string()).unwrap_or_default();
        if self.recording.may_fall_back(self.worker)
            && self.recording.report.last_event_at.is_none()
        {
            self.time_to_answer = Some(program.time_to_answer());
        }
        let opening = self.session.begin();
        self.handle(opening);
        let result = match child::run(command, &[], Sweep::Everything(&job), &mut self) {
            Ok(ended) => {
                let is_stopped = ended.stopped || self.ending.is_interrupted;
                self.conclude(if is_stopped { 0 } else { ended.leftovers });
                self.ending.result.take().unwrap_or_else(|| {
                    let (kind, message) = diagnose(ended.exit, &self.output.last_words(), program);
                    Err(self.failed(kind, &message))
                })
            }
            Err(error) => {
                let message = format!("cannot run {} in {dir}: {error}", program.path.display());
                Err(self.failed(FailureKind::Spawn, &message))
            }
        };
        let Self { has_begun, has_worked, time_left, .. } = self;
        RunEnd { result, has_begun, has_worked, time_left }
    }

    fn handle(&mut self, events: Vec<Event>) {
        for event in events {
            self.event(event);
        }
    }

    fn event(&mut self, event: Event) {
        let Recording { supervisor, report, trace, mailbox, .. } = &mut *self.recording;
        // Text that came in pieces, or with escapes, may hold a key that the stream did not show.
        let redact = |text| supervisor.settings.secrets.redact(text);
        self.save_at.get_or_insert_with(|| Instant::now() + SAVE_EVERY);
        match event {
            Event::Send(text) if self.is_input_open => self.input.extend(text.as_bytes()),
            Event::Send(_) | Event::Queued => {}
            Event::EndInput => self.is_input_open = false,
            Event::Session(id) => self.session_opened(id),
            Event::Model(model) => {
                let model = text::head(&model, 200);
                self.meter.use_price_of(&model, &supervisor.settings);
                report.reported_model = Some(model);
            }
            Event::ToolStarted { id, tool, summary, writes } => {
                trace.started(report, &id, &tool, &redact(summary), &writes);
                self.model_answered();
            }
            Event::ToolEnded { id, ok, denied } => trace.ended(report, &id, ok, denied),
            Event::Denied(tool) => report.warn_of_denial(&text::head(&tool, 64)),
            Event::Said(text) => self.output.add_message(&redact(text)),
            Event::Tokens(tokens) => {
                if self.meter.count(tokens) {
                    self.model_answered();
                    self.count_usage();
                }
            }
            Event::Cost(cost) => {
                self.meter.take_cost(cost);
                self.count_usage();
            }
            Event::Arrived(id) => {
                let recorded = mailbox.arrived(id);
                self.require(recorded);
            }
            Event::Unsteerable => mailbox.announce(Steering::AfterTurn),
            Event::Limited(limit) if !self.ending.is_settled() => self.recording.note_limit(limit),
            Event::Limited(_) => {}
            Event::Caveat(caveat) => report.add_caveat(&caveat),
            Event::Answered(answer) => {
                if !self.ending.is_settled() {
                    self.model_answered();
                }
                let answer = redact(answer);
                // It shows even if a cap or a further turn then fails the task.
                self.recording.report.result = Some(text::head(&answer, ANSWER_PREVIEW));
                self.finish(Ok(answer));
            }
            Event::Failed(kind, message) => {
                let failed = self.failed(kind, &redact(message));
                self.finish(Err(failed));
            }
            Event::Fatal(kind, message) => self.abort(kind, &redact(message)),
        }
    }

    fn session_opened(&mut self, id: String) {
        self.has_begun = true;
        let session = &mut self.recording.report.session;
        if !session.started && config::is_word(&id) {
            (session.id, session.started) = (Some(id), true);
            // At once: after a crash, this decides whether the session can be resumed.
            self.recording.save();
        } else if session.started && session.id.as_ref() != Some(&id) {
            let message = format!("asked to resume, the worker started session {id} instead");
            self.abort(FailureKind::SessionLost, &message);
        }
    }

    fn model_answered(&mut self) {
        self.has_worked = true;
        self.recording.quota.failed_waits = 0;
        // What comes after the end is only late news of earlier calls.
        if !self.ending.is_settled() {
            self.recording.set_limit(None);
        }
        let recorded = self.recording.mailbox.prompt_arrived();
        self.require(recorded);
    }

    fn count_usage(&mut self) {
        let Recording { report, history, .. } = &mut *self.recording;
        (history.usage, report.session.usage) = self.meter.totals();
        if !self.spec.budget.is_unlimited() {
            // At once, since the other steps of a run share the cap.
            self.recording.save();
            self.check_budget();
        }
    }

    fn check_budget(&mut self) {
        self.budget_checked_at = Instant::now();
        if let Err(outcome) = self.recording.check_budget() {
            self.abort_with(outcome);
        }
    }

    fn require(&mut self, recorded: Result<()>) {
        if let Err(error) = recorded {
            self.abort_with(cannot_record(error));
        }
    }

    fn failed(&mut self, kind: FailureKind, message: &str) -> Outcome {
        if kind == FailureKind::Quota {
            self.recording.note_limit_in(message);
        }
        Outcome::Failed(self.worker.explain(kind, message))
    }

    fn finish(&mut self, result: Result<String, Outcome>) {
        self.is_input_open = false;
        self.ending.by_worker(result);
    }

    fn abort(&mut self, kind: FailureKind, message: &str) {
        let outcome = self.failed(kind, message);
        self.abort_with(outcome);
    }

    fn abort_with(&mut self, outcome: Outcome) {
        if self.ending.is_settled() {
            self.ending.correct(outcome);
        } else {
            self.interrupt(outcome, WIND_DOWN);
        }
    }

    fn interrupt(&mut self, outcome: Outcome, patience: Duration) {
        if self.ending.is_settled() {
            return;
        }
        let request = self.session.interrupt();
        self.ending.by_us(outcome, if request.is_empty() { Duration::ZERO } else { patience });
        self.handle(request);
    }

    fn pass_messages_on(&mut self) {
        if !self.ending.is_settled() {
            let sent = self.recording.mailbox.pass_on(&mut *self.session);
            self.handle(sent);
        }
    }

    /// Counts the time since the last tick against the wait for a quota, or else the timeout.
    fn keep_time(&mut self) {
        let passed = mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        let Recording { report, quota, trace, .. } = &mut *self.recording;
        if report.limit.is_some() && !quota.allowance.is_zero() {
            quota.allowance = quota.allowance.saturating_sub(passed);
            return;
        }
        self.silent_for += passed;
        if let Some(time_to_answer) = self.time_to_answer {
            if self.silent_for > time_to_answer {
                self.abort(FailureKind::Spawn, "the worker does not answer");
            }
            return;
        }
        self.time_left = self.time_left.saturating_sub(passed);
        let stall_limit = self.spec.stall_seconds.filter(|&seconds| {
            self.silent_for > Duration::from_secs(seconds.into()) && !trace.is_tool_running()
        });
        if report.limit.is_some() && (self.time_left.is_zero() || stall_limit.is_some()) {
            self.abort(FailureKind::Quota, "the worker was still waiting when its time ran out");
        } else if self.time_left.is_zero() {
            self.interrupt(Outcome::TimedOut, WIND_DOWN);
        } else if let Some(seconds) = stall_limit {
            let message = format!("the worker was silent for {seconds} s with no tool running");
            self.abort(FailureKind::Stalled, &message);
        }
    }

    fn conclude(&mut self, leftovers: usize) {
        self.output(Stream::Stdout, &[]);
        self.output(Stream::Stderr, &[]);
        let news = self.session.poll();
        self.handle(news);
        let Recording { report, trace, .. } = &mut *self.recording;
        trace.abandon_all_but(0);
        if leftovers > 0 {
            let message = format!("The worker left processes running; {leftovers} were stopped.");
            report.warn(WarningKind::LeftoverProcesses, message);
        }
        if let Some(caveat) = self.meter.caveat(self.spec.budget).filter(|_| self.has_worked) {
            report.add_caveat(caveat);
        }
    }
}

impl Watcher for WorkerRun<'_, '_> {
    fn started(&mut self, child: &ProcessId) {
        self.recording.supervisor.record_child(child);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let text = self.output.decode(stream, bytes);
        self.save_at.get_or_insert_with(|| Instant::now() + SAVE_EVERY);
        if stream == Stream::Stderr {
            self.recording.logs[stream as usize].write(&text);
            let events = self.session.read_stderr(&text);
            return self.handle(events);
        }
        // This output may be what the prompt waits for.
        self.pass_messages_on();
        for piece in text.split_inclusive('\n').chain(bytes.is_empty().then_some("")) {
            let Some(line) = self.output.push(piece) else { continue };
            (self.silent_for, self.time_to_answer) = (Duration::ZERO, None);
            self.recording.report.last_event_at = Some(Timestamp::now());
            let events = self.session.read(&line);
            self.handle(events);
        }
        self.output.write_to(&mut self.recording.logs[stream as usize]);
    }

    fn more_input(&mut self) -> Option<Vec<u8>> {
        (self.is_input_open || !self.input.is_empty()).then(|| mem::take(&mut self.input))
    }

    fn should_stop(&mut self) -> bool {
        let news = self.session.poll();
        self.handle(news);
        if self.recording.supervisor.stop.is_requested() {
            self.interrupt(Outcome::Stopped, WIND_DOWN_ON_STOP);
            self.ending.stop_within(WIND_DOWN_ON_STOP);
        }
        if !self.ending.is_settled() {
            self.keep_time();
        }
        // The other steps of its run may have spent the rest.
        let is_capped = !self.spec.budget.is_unlimited();
        if !self.ending.is_settled() && is_capped && self.budget_checked_at.elapsed() > SAVE_EVERY {
            self.check_budget();
        }
        self.pass_messages_on();
        if self.save_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.recording.save();
        }
        self.ending.is_due()
    }
}
