//! One run of a worker: from its command line, through its events, to a verdict on the run.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::recording::Recording;
use crate::{
    domain::{
        history::Usage,
        job::{FailureKind, Outcome},
        task::{Spec, WarningKind},
    },
    os::{
        capture::capture,
        child::{self, Ended, Exit, Stream, Sweep, Watcher},
        process::ProcessId,
    },
    project::Site,
    text::{
        self, Tail,
        stream::{Decoder, JsonLines},
    },
    worker::{self, Event, Invocation, Program, Reader, Worker},
};

/// How long a worker may take to exit once it has given its result.
const LINGER: Duration = Duration::from_secs(3);
const SAVE_EVERY: Duration = Duration::from_millis(250);

impl Recording<'_> {
    /// Runs the worker once. Returns its answer, or how the job has to end instead.
    pub fn run_worker(
        &mut self,
        spec: &Spec,
        site: &Site,
        message: &str,
    ) -> Result<String, Outcome> {
        let supervisor = self.supervisor;
        if supervisor.stop.is_requested() {
            return Err(Outcome::Stopped);
        }
        let cannot_start = |error| Outcome::Failed(FailureKind::Spawn.caused_by(error));
        let worker = worker::named(&spec.worker).map_err(cannot_start)?;
        let program = worker.locate(&supervisor.settings).map_err(cannot_start)?;
        let invocation = Invocation {
            session: &self.report.session,
            model: spec.model.as_deref(),
            effort: spec.effort,
            max_turns: spec.max_turns,
            read_only: spec.read_only,
            confined: spec.sandbox,
            first_on_path: site.venv().map(|venv| venv.join("bin")),
        };
        let mut command = program.command();
        worker.configure(&mut command, &invocation);
        let command =
            supervisor.prepare(command, site, spec, worker.profile().keys).map_err(cannot_start)?;

        let now = Instant::now();
        let mut watcher = WorkerWatcher {
            reader: worker.reader(&invocation),
            decoders: [(); 2].map(|()| Decoder::new(supervisor.settings.secrets.clone())),
            tails: Default::default(),
            lines: JsonLines::default(),
            task_usage_before: self.history.usage,
            session_usage_before: self.report.session.usage,
            deadline: now + Duration::from_secs(spec.timeout_seconds.into()),
            stall_limit: spec.stall_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            last_event: now,
            save_at: None,
            end: None,
            worker,
            recording: self,
        };
        let ended = child::run(
            command,
            message.as_bytes(),
            Sweep::Everything(&supervisor.id.to_string()),
            &mut watcher,
        )
        .map_err(|error| {
            let message =
                format!("cannot run {} in {}: {error}", program.path.display(), site.dir.display());
            Outcome::Failed(worker.explain(FailureKind::Spawn, &message))
        })?;
        watcher.conclude(&ended, &program)
    }
}

/// Follows the worker's process, and decides when it has to stop.
struct WorkerWatcher<'a, 'b> {
    recording: &'a mut Recording<'b>,
    worker: &'static dyn Worker,
    reader: Box<dyn Reader>,
    decoders: [Decoder; 2],
    tails: [Tail; 2],
    lines: JsonLines,
    task_usage_before: Usage,
    session_usage_before: Usage,
    deadline: Instant,
    stall_limit: Option<Duration>,
    last_event: Instant,
    save_at: Option<Instant>,
    /// Once set, an answer or a reason to stop stands.
    end: Option<Result<String, Outcome>>,
}

impl WorkerWatcher<'_, '_> {
    fn line(&mut self, line: &str) {
        self.last_event = Instant::now();
        self.recording.report.last_event_at = Some(Timestamp::now());
        for event in self.reader.read(line) {
            self.event(event);
        }
    }

    fn event(&mut self, event: Event) {
        let Recording { report, history, trace, .. } = &mut *self.recording;
        match event {
            Event::Session(id) if !report.session.started => {
                if crate::config::is_word(&id) {
                    report.session.id = Some(id);
                    report.session.started = true;
                    // At once: after a crash, this decides whether the session can be resumed.
                    self.recording.save();
                }
            }
            Event::Session(id) if report.session.id.as_ref() != Some(&id) => {
                let message = format!("asked to resume, the worker started session {id} instead");
                self.abort(FailureKind::SessionLost, &message);
            }
            Event::Session(_) => {}
            Event::Model(model) => report.reported_model = Some(text::head(&model, 200)),
            Event::ToolStarted { id, tool, summary, writes } => {
                trace.started(report, &id, &tool, &summary, &writes)
            }
            Event::ToolEnded { id, ok, denied } => trace.ended(report, &id, ok, denied),
            Event::Usage(used) => {
                history.usage = self.task_usage_before;
                history.usage += used;
                report.session.usage = self.session_usage_before;
                report.session.usage += used;
            }
            Event::Fatal(kind, message) => self.abort(kind, &message),
            Event::Denied(tool) => report.warn_of_denial(&text::head(&tool, 64)),
            Event::Answered(answer) => self.finish(Ok(answer), LINGER),
            Event::Failed(kind, message) => self.finish(Err(self.failed(kind, &message)), LINGER),
        }
    }

    fn failed(&self, kind: FailureKind, message: &str) -> Outcome {
        Outcome::Failed(self.worker.explain(kind, message))
    }

    fn abort(&mut self, kind: FailureKind, message: &str) {
        self.finish(Err(self.failed(kind, message)), Duration::ZERO);
    }

    fn finish(&mut self, end: Result<String, Outcome>, grace: Duration) {
        if self.end.is_none() {
            (self.end, self.deadline) = (Some(end), Instant::now() + grace);
        }
    }

    fn conclude(mut self, ended: &Ended, program: &Program) -> Result<String, Outcome> {
        self.output(Stream::Stdout, &[]);
        self.output(Stream::Stderr, &[]);
        std::mem::take(&mut self.lines).end_line(|line| self.line(line));
        self.recording.trace.abandon_all_but(0);
        if ended.leftovers > 0 && !ended.stopped {
            let message =
                format!("The worker left processes running; {} were stopped.", ended.leftovers);
            self.recording.report.warn(WarningKind::LeftoverProcesses, message);
        }
        self.end.take().unwrap_or_else(|| Err(self.diagnose(ended.exit, program)))
    }

    /// Explains an exit that came with no result.
    fn diagnose(&self, exit: Exit, program: &Program) -> Outcome {
        let [stdout, stderr] = self.tails.each_ref().map(|tail| tail.text(1500));
        // Events quote files and commands, which may say anything.
        let plain: Vec<&str> = stdout.lines().filter(|line| !line.contains("\":")).collect();
        let said = format!("{}\n{stderr}", text::tail(&plain.join("\n"), 300));
        let said = said.trim();
        let (kind, what) = match (exit, worker::classify(said)) {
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

impl Watcher for WorkerWatcher<'_, '_> {
    fn started(&mut self, child: &ProcessId) {
        self.recording.supervisor.record_child(child);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let text = self.decoders[stream as usize].decode(bytes);
        self.recording.logs[stream as usize].write(&text);
        self.tails[stream as usize].push(text.as_bytes());
        self.save_at.get_or_insert_with(|| Instant::now() + SAVE_EVERY);
        if stream == Stream::Stdout {
            let mut lines = std::mem::take(&mut self.lines);
            lines.push(&text, |line| self.line(line));
            self.lines = lines;
        }
    }

    fn should_stop(&mut self) -> bool {
        let now = Instant::now();
        if self.save_at.take_if(|due| *due <= now).is_some() {
            self.recording.save();
        }
        let stalled = |limit: &Duration| {
            now - self.last_event > *limit && !self.recording.trace.is_tool_running()
        };
        if self.recording.supervisor.stop.is_requested() {
            self.finish(Err(Outcome::Stopped), Duration::ZERO);
            return true;
        } else if now >= self.deadline {
            self.finish(Err(Outcome::TimedOut), Duration::ZERO);
            return true;
        } else if let Some(limit) = self.stall_limit.filter(stalled) {
            let message =
                format!("the worker was silent for {} s with no tool running", limit.as_secs());
            self.abort(FailureKind::Stalled, &message);
        }
        false
    }
}
