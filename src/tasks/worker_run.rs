//! One run of a worker's process: follows its events, and decides when it has to stop.

use std::{
    mem,
    process::Command,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{meter::Meter, output::Output, recording::Recording};
use crate::{
    config,
    domain::{
        history::Usage,
        job::{FailureKind, Outcome},
        limit::{Limit, LimitKind},
        steering::Steering,
        task::{Spec, WarningKind},
    },
    error::Result,
    os::{
        capture::capture,
        child::{self, Exit, Stream, Sweep, Watcher},
        process::ProcessId,
    },
    text,
    worker::{self, Event, Program, Session, Worker},
};

/// How long a worker may take to exit once it has given its result.
const LINGER: Duration = Duration::from_secs(3);
/// The same once we have interrupted it, which lets it finish writing a file and its session.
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
    task_usage_before: Usage,
    session_usage_before: Usage,
    has_begun: bool,
    has_worked: bool,
    time_left: Duration,
    silent_for: Duration,
    last_tick: Instant,
    save_at: Option<Instant>,
    budget_checked_at: Instant,
    end: Option<Result<String, Outcome>>,
    is_interrupted: bool,
    /// Set with `end`.
    stop_at: Option<Instant>,
}

impl<'a, 'b> WorkerRun<'a, 'b> {
    pub fn new(
        recording: &'a mut Recording<'b>,
        spec: &'a Spec,
        worker: &'a (dyn Worker + 'static),
        session: Box<dyn Session>,
        time_left: Duration,
    ) -> Self {
        let (settings, mut meter) = (&recording.supervisor.settings, Meter::default());
        if let Some(model) = &spec.model {
            meter.use_price_of(model, settings);
        }
        Self {
            output: Output::new(&settings.secrets, session.unlogged()),
            input: Vec::new(),
            is_input_open: true,
            meter,
            task_usage_before: recording.history.usage,
            session_usage_before: recording.report.session.usage,
            has_begun: false,
            has_worked: false,
            time_left,
            silent_for: Duration::ZERO,
            last_tick: Instant::now(),
            save_at: None,
            budget_checked_at: Instant::now(),
            end: None,
            is_interrupted: false,
            stop_at: None,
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
        let opening = self.session.begin();
        self.handle(opening);
        let result = match child::run(command, &[], Sweep::Everything(&job), &mut self) {
            Ok(ended) => {
                self.conclude(if ended.stopped || self.is_interrupted {
                    0
                } else {
                    ended.leftovers
                });
                self.end.take().unwrap_or_else(|| Err(self.diagnose(ended.exit, program)))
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
                if report.reported_model.as_ref() != Some(&model) || !self.has_worked {
                    self.meter.use_price_of(&model, &supervisor.settings);
                }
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
            Event::Limited(limit) => self.limited(limit),
            Event::Caveat(caveat) => report.add_caveat(&caveat),
            Event::Answered(answer) => {
                let answer = redact(answer);
                if self.end.is_none() {
                    self.model_answered();
                }
                self.finish(Ok(answer));
            }
            Event::Failed(kind, message) => {
                let message = redact(message);
                self.note_limit_of(kind, &message);
                self.finish(Err(self.failed(kind, &message)));
            }
            Event::Fatal(kind, message) => {
                let message = redact(message);
                self.note_limit_of(kind, &message);
                self.abort(kind, &message);
            }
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
        if self.end.is_none() {
            self.recording.set_limit(None);
        }
        let recorded = self.recording.mailbox.prompt_arrived();
        self.require(recorded);
    }

    fn limited(&mut self, limit: Limit) {
        // The worker's log may tell of a wait that is over by now.
        let is_over = limit.until.is_some_and(|until| until < Timestamp::now())
            || self.recording.trace.is_tool_running();
        if self.end.is_none() && (limit.kind == LimitKind::Quota || !is_over) {
            self.recording.set_limit(Some(limit));
        }
    }

    /// Works out which limit a failure is due to, unless the worker has just said so.
    fn note_limit_of(&mut self, kind: FailureKind, message: &str) {
        let known = self.recording.report.limit;
        if kind != FailureKind::Quota || known.is_some_and(|limit| limit.kind == LimitKind::Quota) {
            return;
        }
        let kind = worker::limit_by_wording(message).unwrap_or(LimitKind::RateLimit);
        self.recording.set_limit(Some(Limit { kind, until: None }));
    }

    fn count_usage(&mut self) {
        let Recording { report, history, .. } = &mut *self.recording;
        (history.usage, report.session.usage) = (self.task_usage_before, self.session_usage_before);
        history.usage += self.meter.usage();
        report.session.usage += self.meter.usage();
        if !self.spec.budget.is_unlimited() {
            // At once, since the other steps of a run share the cap.
            self.recording.save();
            self.check_budget();
        }
    }

    fn check_budget(&mut self) {
        self.budget_checked_at = Instant::now();
        match self.recording.spent().map(|spent| self.spec.budget.passed(spent)) {
            Ok(None) => {}
            Ok(Some(cap)) => self.abort(FailureKind::Budget, &self.recording.overspent(&cap)),
            Err(error) => self.require(Err(error)),
        }
    }

    /// Without this record, a message would be sent twice or a cap ignored.
    fn require(&mut self, recorded: Result<()>) {
        if let Err(error) = recorded {
            self.interrupt(Outcome::Failed(FailureKind::Crashed.caused_by(error)), WIND_DOWN);
        }
    }

    fn failed(&self, kind: FailureKind, message: &str) -> Outcome {
        Outcome::Failed(self.worker.explain(kind, message))
    }

    /// The worker has ended its turn. If we had stopped it, our reason stands.
    fn finish(&mut self, end: Result<String, Outcome>) {
        self.is_input_open = false;
        self.end.get_or_insert(end);
        self.stop_at.get_or_insert_with(|| Instant::now() + LINGER);
    }

    /// It may come to light only after the turn has seemed to end well, or for no reason.
    fn abort(&mut self, kind: FailureKind, message: &str) {
        let outcome = self.failed(kind, message);
        match &self.end {
            None => self.interrupt(outcome, WIND_DOWN),
            Some(Ok(_)) => self.end = Some(Err(outcome)),
            Some(Err(Outcome::Failed(failure))) if failure.kind == FailureKind::NoResult => {
                self.end = Some(Err(outcome));
            }
            Some(Err(_)) => {}
        }
    }

    fn interrupt(&mut self, outcome: Outcome, patience: Duration) {
        if self.end.is_some() {
            return;
        }
        self.is_interrupted = true;
        let request = self.session.interrupt();
        let patience = if request.is_empty() { Duration::ZERO } else { patience };
        (self.end, self.stop_at) = (Some(Err(outcome)), Some(Instant::now() + patience));
        self.handle(request);
    }

    /// Counts the time since the last tick against the wait for a quota, or else the timeout.
    fn keep_time(&mut self) {
        let passed = mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        let Recording { report, quota, trace, .. } = &mut *self.recording;
        if report.limit.is_some() && !quota.allowance.is_zero() {
            quota.allowance = quota.allowance.saturating_sub(passed);
            return;
        }
        self.time_left = self.time_left.saturating_sub(passed);
        self.silent_for += passed;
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
        if !self.spec.budget.is_unlimited()
            && self.has_worked
            && self.meter.usage() == Usage::default()
        {
            report.add_caveat("The worker reported no tokens, so the cap could not be applied.");
        } else if self.spec.budget.max_cost_usd.is_some()
            && self.has_worked
            && !self.meter.has_price()
        {
            report.add_caveat(
                "The model's price is not in models.toml, so its cost counts only as each run of \
                 the worker ends, and steps that run together can each spend up to the cap.",
            );
        }
    }

    /// Explains an exit that came with no result.
    fn diagnose(&mut self, exit: Exit, program: &Program) -> Outcome {
        let said = self.output.last_words();
        let (kind, what) = match (exit, worker::classify(&said)) {
            (Exit::Killed, _) => (FailureKind::Crashed, "was killed by a signal".into()),
            (_, Some(FailureKind::Spawn)) => (
                FailureKind::Spawn,
                format!("is version {}, which lacks an option", version(program)),
            ),
            (_, Some(kind)) => (kind, "gave up".into()),
            (Exit::Code(0), None) => (FailureKind::NoResult, "exited without a result".into()),
            (Exit::Code(code), None) => {
                (FailureKind::WorkerError, format!("exited with code {code}"))
            }
        };
        self.note_limit_of(kind, &said);
        self.failed(kind, format!("the worker {what}: {said}").trim_end_matches(": "))
    }
}

fn version(program: &Program) -> String {
    let mut command = program.command();
    command.arg("--version");
    match capture(command, &[], Duration::from_secs(10), None) {
        Ok(output) => text::one_line(&String::from_utf8_lossy(&output.stdout), 80),
        Err(_) => "unknown".into(),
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
        for piece in text.split_inclusive('\n').chain(bytes.is_empty().then_some("")) {
            let Some(line) = self.output.push(piece) else { continue };
            self.silent_for = Duration::ZERO;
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
            self.stop_at = self.stop_at.min(Some(Instant::now() + WIND_DOWN_ON_STOP));
        }
        if self.end.is_none() {
            self.keep_time();
        }
        // The other steps of its run may have spent the rest.
        let is_capped = !self.spec.budget.is_unlimited();
        if self.end.is_none() && is_capped && self.budget_checked_at.elapsed() > SAVE_EVERY {
            self.check_budget();
        }
        if self.end.is_none() {
            let sent = self.recording.mailbox.pass_on(&mut *self.session);
            self.handle(sent);
        }
        if self.save_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.recording.save();
        }
        self.stop_at.is_some_and(|due| due <= Instant::now())
    }
}
