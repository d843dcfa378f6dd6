//! One run of a worker's process, on the machine that it runs on. It turns the worker's output into
//! [`News`] for a [`Listener`], and carries out that listener's [`Order`]s.

use std::{
    collections::VecDeque,
    mem,
    path::{Component, Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::output::Output;
use crate::{
    domain::{job::FailureKind, steering::MessageId, task},
    jobs::JobContext,
    os::{
        capture::first_line,
        child::{self, Exit, Stream, Sweep, Watcher},
        process::ProcessId,
    },
    text,
    worker::{self, DIVIDER, Event, Program, Session},
};

/// What one run of a worker is asked for, beyond the task's spec.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub prompt: String,
    pub session: task::Session,
    /// What is left under a cap on cost.
    pub max_cost_usd: Option<f64>,
    pub is_two_way: bool,
    /// The worker takes messages during its turn.
    pub is_live: bool,
    /// A two-way session has just failed to begin.
    pub is_fallback: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TurnEnd {
    /// The worker has opened its session.
    pub has_begun: bool,
    /// How many processes it left running, unless it was stopped.
    pub leftovers: usize,
    /// Why it ended, if it neither said so nor was told to.
    pub diagnosis: Option<(FailureKind, String)>,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// It is about to start. If it is silent for this long, it may be a wrapper that is in the way.
    Starting(Duration),
    /// A line of JSON has come, whatever it says.
    Line,
    /// Of the files that a tool call `writes`, it names only those outside the worker's directory.
    Event(Event),
    Log(Stream, String),
    /// The message has gone with the prompt.
    InPrompt(MessageId),
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Steer(MessageId, String),
    /// Ask the worker to end its turn, or stop it if it cannot be asked.
    Interrupt,
    Stop,
}

pub trait Listener {
    fn hear(&mut self, news: News);

    /// Asked after all output, and at least every 50 ms.
    fn orders(&mut self) -> Vec<Order>;
}

pub(super) struct Conversation<'a> {
    job: JobContext<'a>,
    dir: &'a Path,
    session: Box<dyn Session>,
    listener: &'a mut dyn Listener,
    output: Output,
    /// What waits to be written to the worker.
    input: Vec<u8>,
    is_input_open: bool,
    /// Those that the worker cannot take just now.
    messages: VecDeque<(MessageId, String)>,
    is_live: bool,
    has_begun: bool,
    /// The turn has ended, or the worker has been told to end it.
    is_over: bool,
    must_stop: bool,
}

impl<'a> Conversation<'a> {
    pub fn new(
        job: JobContext<'a>,
        dir: &'a Path,
        session: Box<dyn Session>,
        is_live: bool,
        listener: &'a mut dyn Listener,
    ) -> Self {
        Self {
            output: Output::new(&job.settings.secrets, session.unlogged()),
            input: Vec::new(),
            is_input_open: true,
            messages: VecDeque::new(),
            has_begun: false,
            is_over: false,
            must_stop: false,
            job,
            dir,
            session,
            listener,
            is_live,
        }
    }

    pub fn hold(mut self, command: Command, program: &Program) -> TurnEnd {
        self.listener.hear(News::Starting(program.time_to_answer()));
        let opening = self.session.begin();
        self.handle(opening);
        let marker = self.job.id.to_string();
        let ended = match child::run(command, &[], Sweep::Everything(&marker), &mut self) {
            Ok(ended) => ended,
            Err(error) => {
                let (path, dir) = (program.path.display(), self.dir.display());
                let message = format!("cannot run {path} in {dir}: {error}");
                let diagnosis = Some((FailureKind::Spawn, message));
                return TurnEnd { has_begun: false, leftovers: 0, diagnosis };
            }
        };
        self.output(Stream::Stdout, &[]);
        self.output(Stream::Stderr, &[]);
        let news = self.session.poll();
        self.handle(news);
        let leftovers = if ended.stopped { 0 } else { ended.leftovers };
        let mut diagnosis = None;
        if !self.is_over {
            diagnosis = Some(diagnose(ended.exit, &self.output.last_words(), program));
        }
        TurnEnd { has_begun: self.has_begun, leftovers, diagnosis }
    }

    fn handle(&mut self, events: Vec<Event>) {
        for event in events {
            match event.redacted(&self.job.settings.secrets) {
                Event::Send(text) if self.is_input_open => self.input.extend(text.as_bytes()),
                Event::Send(_) | Event::Queued => {}
                Event::EndInput => self.is_input_open = false,
                Event::Said(text) => self.output.add_message(&text),
                event => self.report(event),
            }
        }
    }

    fn report(&mut self, mut event: Event) {
        match &mut event {
            Event::Session(_) => self.has_begun = true,
            Event::Unsteerable => self.is_live = false,
            Event::Answered(_) | Event::Failed(..) => {
                (self.is_over, self.is_input_open) = (true, false);
            }
            Event::ToolStarted { summary, writes, .. } => {
                if let Ok(inside) = Path::new(summary).strip_prefix(self.dir) {
                    *summary = inside.to_string_lossy().into_owned();
                }
                *writes = targets_outside(self.dir, writes);
            }
            _ => {}
        }
        self.listener.hear(News::Event(event));
    }

    fn obey(&mut self) {
        for order in self.listener.orders() {
            match order {
                Order::Steer(id, text) => self.messages.push_back((id, text)),
                Order::Interrupt if self.is_over => {}
                Order::Interrupt => {
                    let request = self.session.interrupt();
                    (self.is_over, self.must_stop) = (true, self.must_stop || request.is_empty());
                    self.handle(request);
                }
                Order::Stop => (self.is_over, self.must_stop) = (true, true),
            }
        }
        self.pass_messages_on();
    }

    fn pass_messages_on(&mut self) {
        while !self.is_over
            && let Some((id, text)) = self.messages.front()
        {
            if let Some(prompt) = self.session.unsent_prompt() {
                *prompt += &format!("{DIVIDER}{text}");
                self.listener.hear(News::InPrompt(*id));
            } else if self.is_live
                && let Some(sent) = self.session.steer(*id, text)
            {
                self.handle(sent);
            } else {
                return;
            }
            self.messages.pop_front();
        }
    }

    fn log(&mut self, stream: Stream, text: String) {
        if !text.is_empty() {
            self.listener.hear(News::Log(stream, text));
        }
    }
}

impl Watcher for Conversation<'_> {
    fn started(&mut self, child: &ProcessId) {
        self.job.owner.record_child(child);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let text = self.output.decode(stream, bytes);
        if stream == Stream::Stderr {
            let events = self.session.read_stderr(&text);
            self.log(stream, text);
            return self.handle(events);
        }
        // This output may be what the prompt waits for, and a new message can still go with it.
        if self.session.unsent_prompt().is_some() {
            self.obey();
        }
        let mut has_line = false;
        for piece in text.split_inclusive('\n').chain(bytes.is_empty().then_some("")) {
            let Some(line) = self.output.push(piece) else { continue };
            if !mem::replace(&mut has_line, true) {
                self.listener.hear(News::Line);
            }
            let events = self.session.read(&line);
            // The listener may want to end the turn before the next line is answered.
            if !events.is_empty() {
                self.handle(events);
                self.obey();
            }
        }
        let unwritten = self.output.take_for_log();
        self.log(stream, unwritten);
    }

    fn more_input(&mut self) -> Option<Vec<u8>> {
        (self.is_input_open || !self.input.is_empty()).then(|| mem::take(&mut self.input))
    }

    fn should_stop(&mut self) -> bool {
        let news = self.session.poll();
        self.handle(news);
        self.obey();
        self.must_stop
    }
}

fn targets_outside(dir: &Path, writes: &[String]) -> Vec<String> {
    let targets = writes.iter().map(|path| resolve(&dir.join(text::head(path, 4096))));
    targets.filter(|path| !path.starts_with(dir)).map(|path| path.display().to_string()).collect()
}

/// Where a write to `path` lands, although its last parts may not exist yet.
fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}

/// Explains an exit that came with no result, by the worker's `last_words`.
fn diagnose(exit: Exit, last_words: &str, program: &Program) -> (FailureKind, String) {
    let (kind, what) = match (exit, worker::classify(last_words)) {
        (Exit::Killed, _) => (FailureKind::Crashed, "was killed by a signal".into()),
        (_, Some(FailureKind::Spawn)) => {
            let version = first_line(program.command(), &["--version"]).unwrap_or("unknown".into());
            (FailureKind::Spawn, format!("is version {version}, which lacks an option"))
        }
        (_, Some(kind)) => (kind, "gave up".into()),
        (Exit::Code(0), None) => (FailureKind::NoResult, "exited without a result".into()),
        (Exit::Code(code), None) => (FailureKind::WorkerError, format!("exited with code {code}")),
    };
    (kind, format!("the worker {what}: {last_words}").trim_end_matches(": ").into())
}
