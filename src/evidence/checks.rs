//! Runs the caller's shell commands, under the same control as a worker.

use std::{
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use super::reports::{Collector, Place};
use crate::{
    domain::{
        evidence::CheckResult,
        task::{Report, Spec, WarningKind},
        test_results::{CheckRun, TestResults},
    },
    error::IoContext,
    jobs::{
        JobContext,
        log::{CHECK_CAP, CappedLog},
    },
    os::{
        child::{self, Ended, Exit, Stream, Sweep, Watcher},
        clock,
        process::ProcessId,
        search,
    },
    project::Site,
    text::{Tail, shell, stream::ConsoleDecoder},
};

/// How much of its output the record of a check keeps.
pub const TAIL: usize = 6000;

#[derive(Clone)]
pub struct Shell<'a> {
    pub job: JobContext<'a>,
    pub site: Site,
    pub spec: &'a Spec,
}

impl Shell<'_> {
    /// `None` if the job was stopped meanwhile.
    pub fn run(&self, script: &str, log: PathBuf) -> Option<CheckResult> {
        self.watch(command_for(script), script, log, None)
    }

    /// The same for a check, whose tests are of interest.
    pub fn check(&self, script: &str, log: PathBuf) -> Option<CheckRun> {
        self.check_at(Place::Own, script, log)
    }

    pub(super) fn check_at(&self, place: Place, script: &str, log: PathBuf) -> Option<CheckRun> {
        let Self { job, site, .. } = self;
        let started_at = clock::boundary();
        let mut collector = job.temp_dir().and_then(|temp| {
            Collector::new(script, &site.dir, &temp, started_at).cannot("write to", &temp)
        });
        let mut command = command_for(script);
        if let Ok(collector) = &collector {
            collector.set_variables(&mut command, place);
        }
        let result = self.watch(command, script, log, collector.as_mut().ok())?;
        let tests = match collector {
            Ok(collector) => collector.finish(result.passed(), site.top(), &job.settings.secrets),
            Err(error) => TestResults::unknown(error.message),
        };
        Some(CheckRun { result, tests, started_at })
    }

    fn watch(
        &self,
        command: Command,
        script: &str,
        log: PathBuf,
        collector: Option<&mut Collector>,
    ) -> Option<CheckResult> {
        let Self { job, site, spec } = self;
        let started = Instant::now();
        let mut check = CheckWatcher {
            job: *job,
            deadline: started + Duration::from_secs(spec.check_timeout_seconds.into()),
            decoders: [(); 2].map(|()| ConsoleDecoder::new(job.settings.secrets.clone())),
            log: CappedLog::create(log.clone(), CHECK_CAP),
            log_path: log,
            tail: Tail::default(),
            collector,
        };
        check.write_log(&format!("$ {script}\n"));
        let command = job.prepare(command, site, spec, None).map_err(std::io::Error::other);
        let ended = command.and_then(|command| {
            child::run(command, &[], Sweep::Everything(&job.id.to_string()), &mut check)
        });
        check.output(Stream::Stdout, &[]);
        check.output(Stream::Stderr, &[]);
        let (exit_code, timed_out) = match ended {
            Ok(Ended { stopped: true, .. }) => (None, !job.stop.is_requested()),
            Ok(Ended { exit: Exit::Code(code), .. }) => (Some(code), false),
            Ok(Ended { exit: Exit::Killed, .. }) => (None, false),
            Err(error) => {
                let message = format!("cannot start in {}: {error}\n", site.dir.display());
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
        check.write_log(&format!("\n[{} after {seconds} s]\n\n", result.ending()));
        check.log.close();
        if job.stop.is_requested() { None } else { Some(result) }
    }
}

fn command_for(script: &str) -> Command {
    let Some(bash) = search::executable("bash") else {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "--", script]);
        return command;
    };
    let guarded = shell::with_visible_failures(script);
    let mut command = Command::new(bash);
    // Under SSH, bash would otherwise read `.bashrc` even for a script.
    command.args(["--norc", "-c", "--", guarded.as_deref().unwrap_or(script), "bash"]);
    command
}

pub fn has_bash() -> bool {
    search::executable("bash").is_some()
}

/// For a machine with no bash, in which alone we can see past the end of a pipeline.
pub fn warn_of_pipes(checks: &[String], report: &mut Report) {
    let mut piped = checks.to_vec();
    piped.retain(|check| shell::with_visible_failures(check).is_some());
    let lead = "There is no bash, so the end of a pipe may hide a failure in these checks";
    report.warn_of(WarningKind::PipeHidesFailure, lead, &piped);
}

struct CheckWatcher<'a> {
    job: JobContext<'a>,
    deadline: Instant,
    decoders: [ConsoleDecoder; 2],
    log: CappedLog,
    log_path: PathBuf,
    tail: Tail,
    collector: Option<&'a mut Collector>,
}

impl CheckWatcher<'_> {
    fn write_log(&mut self, text: &str) {
        self.log.write(text);
        self.job.owner.logged(&self.log_path, text);
    }
}

impl Watcher for CheckWatcher<'_> {
    fn started(&mut self, child: &ProcessId) {
        self.job.owner.record_child(child);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let text = self.decoders[stream as usize].decode(bytes);
        self.write_log(&text);
        for line in text.split_inclusive('\n') {
            if self.collector.as_mut().is_none_or(|collector| collector.read(line)) {
                self.tail.push(line.as_bytes());
            }
        }
    }

    fn should_stop(&mut self) -> bool {
        self.job.stop.is_requested() || Instant::now() >= self.deadline
    }
}
