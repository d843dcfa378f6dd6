//! Runs the caller's shell commands, under the same control as a worker.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use crate::{
    domain::{evidence::CheckResult, task::Spec},
    jobs::{Supervisor, log::CappedLog},
    os::{
        child::{self, Ended, Exit, Stream, Sweep, Watcher},
        process::ProcessId,
    },
    text::{Tail, stream::ConsoleDecoder},
};

const LOG_CAP: usize = 1 << 20;
const TAIL: usize = 6000;

pub struct Shell<'a> {
    pub supervisor: &'a Supervisor,
    pub dir: &'a Path,
    pub spec: &'a Spec,
}

impl Shell<'_> {
    /// `None` if the job was stopped meanwhile.
    pub fn run(&self, script: &str, log: PathBuf) -> Option<CheckResult> {
        let Self { supervisor, dir, spec } = *self;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "--", script]);
        let started = Instant::now();
        let mut check = CheckWatcher {
            supervisor,
            deadline: started + Duration::from_secs(spec.check_timeout_seconds.into()),
            decoders: [(); 2].map(|()| ConsoleDecoder::new(supervisor.settings.secrets.clone())),
            log: CappedLog::create(log, LOG_CAP),
            tail: Tail::default(),
        };
        check.log.write(&format!("$ {script}\n"));
        let command = supervisor.prepare(command, dir, spec, &[]).map_err(std::io::Error::other);
        let ended = command.and_then(|command| {
            child::run(command, &[], Sweep::Everything(&supervisor.id.to_string()), &mut check)
        });
        check.output(Stream::Stdout, &[]);
        check.output(Stream::Stderr, &[]);
        let (exit_code, timed_out) = match ended {
            Ok(Ended { stopped: true, .. }) => (None, !supervisor.stop.is_requested()),
            Ok(Ended { exit: Exit::Code(code), .. }) => (Some(code), false),
            Ok(Ended { exit: Exit::Killed, .. }) => (None, false),
            Err(error) => {
                let message = format!("cannot start in {}: {error}\n", dir.display());
                check.output(Stream::Stderr, message.as_bytes());
                (None, false)
            }
        };
        let seconds = (started.elapsed().as_secs_f64() * 100.0).round() / 100.0;
        let result = CheckResult {
            command: script.into(),
            exit_code,
            timed_out,
            seconds,
            output_tail: check.tail.text(TAIL),
        };
        check.log.write(&format!("\n[{} after {seconds} s]\n\n", result.ending()));
        check.log.close();
        if supervisor.stop.is_requested() { None } else { Some(result) }
    }
}

struct CheckWatcher<'a> {
    supervisor: &'a Supervisor,
    deadline: Instant,
    decoders: [ConsoleDecoder; 2],
    log: CappedLog,
    tail: Tail,
}

impl Watcher for CheckWatcher<'_> {
    fn started(&mut self, child: &ProcessId) {
        self.supervisor.record_child(child);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let text = self.decoders[stream as usize].decode(bytes);
        self.log.write(&text);
        self.tail.push(text.as_bytes());
    }

    fn should_stop(&mut self) -> bool {
        self.supervisor.stop.is_requested() || Instant::now() >= self.deadline
    }
}
