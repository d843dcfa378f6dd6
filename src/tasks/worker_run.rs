//! One run of a worker's process: follows its events, and decides when it has to stop.

use std::{
    mem,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    ending::Ending,
    meter::Meter,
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
    runner::{Halt, Listener, News, Order, Runner, Turn, TurnEnd},
    text,
    worker::{Event, Worker},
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
    /// Those that the runner has yet to be given.
    orders: Vec<Order>,
    is_told_to_stop: bool,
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
        time_left: Duration,
    ) -> Self {
        let settings = &recording.supervisor.settings;
        let mut meter = Meter::after(recording.history.usage, recording.report.session.usage);
        if let Some(model) = &spec.model {
            meter.use_price_of(model, settings);
        }
        Self {
            orders: Vec::new(),
            is_told_to_stop: false,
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
        }
    }

    pub fn run(mut self, runner: &mut dyn Runner, turn: Turn) -> Result<RunEnd, Outcome> {
        let end = runner.work(turn, &mut self);
        self.conclude(end.as_ref().map_or(0, |end| end.leftovers));
        let result = match (end, self.ending.result.take()) {
            // Our own reason stands, and so does an answer that came just before the stop.
            (Ok(_) | Err(Halt::Stopped), Some(result)) => result,
            (Ok(TurnEnd { diagnosis, .. }), None) => {
                let unexplained = (FailureKind::NoResult, "the worker gave no result".into());
                let (kind, message) = diagnosis.unwrap_or(unexplained);
                Err(self.failed(kind, &message))
            }
            (Err(halt), _) => return Err(self.recording.ended_by(halt)),
        };
        let Self { has_begun, has_worked, time_left, .. } = self;
        Ok(RunEnd { result, has_begun, has_worked, time_left })
    }

    fn event(&mut self, event: Event) {
        let Recording { supervisor, report, trace, mailbox, .. } = &mut *self.recording;
        match event {
            // The runner has dealt with these.
            Event::Send(_) | Event::EndInput | Event::Queued | Event::Said(_) => {}
            Event::Session(id) => self.session_opened(id),
            Event::Model(model) => {
                let model = text::head(&model, 200);
                self.meter.use_price_of(&model, &supervisor.settings);
                report.reported_model = Some(model);
            }
            Event::ToolStarted { id, tool, summary, writes } => {
                trace.started(report, &id, &tool, &summary, &writes);
                self.model_answered();
            }
            Event::ToolEnded { id, ok, denied } => trace.ended(report, &id, ok, denied),
            Event::Denied(tool) => report.warn_of_denial(&text::head(&tool, 64)),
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
            Event::Caveat(caveat) => report.add_caveat(&text::head(&caveat, 2000)),
            Event::Answered(answer) => {
                if !self.ending.is_settled() {
                    self.model_answered();
                }
                // It shows even if a cap or a further turn then fails the task.
                self.recording.report.result = Some(text::head(&answer, ANSWER_PREVIEW));
                self.ending.by_worker(Ok(answer));
            }
            Event::Failed(kind, message) => {
                let failed = self.failed(kind, &message);
                self.ending.by_worker(Err(failed));
            }
            Event::Fatal(kind, message) => self.abort(kind, &message),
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
        Outcome::Failed(match &self.spec.runner {
            Some(runner) => self.worker.explain_on_runner(runner, kind, message),
            None => self.worker.explain(kind, message),
        })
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
        self.ending.by_us(outcome, patience);
        self.orders.push(Order::Interrupt);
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

    fn save_soon(&mut self) {
        self.save_at.get_or_insert_with(|| Instant::now() + SAVE_EVERY);
    }

    fn conclude(&mut self, leftovers: usize) {
        let Recording { report, trace, .. } = &mut *self.recording;
        trace.abandon_all_but(0);
        if leftovers > 0 && !self.ending.is_interrupted {
            let message = format!("The worker left processes running; {leftovers} were stopped.");
            report.warn(WarningKind::LeftoverProcesses, message);
        }
        if self.has_worked
            && let Some(caveat) = self.meter.caveat(self.spec.budget)
        {
            report.add_caveat(caveat);
        }
    }
}

impl Listener for WorkerRun<'_, '_> {
    fn hear(&mut self, news: News) {
        self.save_soon();
        let recording = &mut *self.recording;
        match news {
            News::Starting(time_to_answer) => {
                if recording.may_fall_back(self.worker) && recording.report.last_event_at.is_none()
                {
                    self.time_to_answer = Some(time_to_answer);
                }
            }
            News::Line => {
                (self.silent_for, self.time_to_answer) = (Duration::ZERO, None);
                recording.report.last_event_at = Some(Timestamp::now());
            }
            News::Event(event) => self.event(event),
            News::Log(stream, text) => recording.logs[stream as usize].write(&text),
            News::InPrompt(id) => recording.mailbox.went_with_prompt(id),
        }
    }

    fn orders(&mut self) -> Vec<Order> {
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
        if !self.ending.is_settled() {
            for message in self.recording.mailbox.pass_on() {
                self.orders.push(message);
                self.save_soon();
            }
        }
        if self.save_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.recording.save();
        }
        if self.ending.is_due() && !self.is_told_to_stop {
            self.is_told_to_stop = true;
            self.orders.push(Order::Stop);
        }
        mem::take(&mut self.orders)
    }
}
