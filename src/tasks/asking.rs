//! Asks the worker for one answer. That takes a further run of it after a wait for its quota, for
//! a message that came too late for the turn, and if its program cannot hold a two-way session.

use std::time::Duration;

use super::{
    brief,
    recording::{Recording, cannot_record},
    worker_run::{RunEnd, WorkerRun},
};
use crate::{
    domain::{
        job::{Failure, FailureKind, Outcome},
        limit::Limit,
        project::PROJECT_FILE,
        steering::Steering,
        task::Spec,
    },
    error::Error,
    runner::{Runner, Turn},
    worker::{self, Worker},
};

fn cannot_start(error: Error) -> Outcome {
    Outcome::Failed(FailureKind::Spawn.caused_by(error))
}

impl Recording<'_> {
    /// Returns the worker's answer, or how the job has to end instead.
    pub fn ask_worker(
        &mut self,
        spec: &Spec,
        runner: &mut dyn Runner,
        message: &str,
    ) -> Result<String, Outcome> {
        let supervisor = self.supervisor;
        let worker = worker::named(&spec.worker, &supervisor.settings).map_err(cannot_start)?;
        if self.two_way.is_none() {
            self.two_way = Some(runner.is_two_way().map_err(|halt| self.ended_by(halt))?);
        }
        let mut asking = Asking { recording: self, spec, runner, worker, has_fallen_back: false };
        let answer = asking.until_answered(message);
        if answer.is_err() {
            self.mailbox.announce(Steering::TooLate);
        }
        answer
    }

    pub(super) fn may_fall_back(&self, worker: &dyn Worker) -> bool {
        self.two_way == Some(true) && worker.profile().two_way_sign.is_some()
    }
}

struct Asking<'a, 'b> {
    recording: &'a mut Recording<'b>,
    spec: &'a Spec,
    runner: &'a mut dyn Runner,
    worker: Box<dyn Worker>,
    has_fallen_back: bool,
}

impl Asking<'_, '_> {
    fn until_answered(&mut self, message: &str) -> Result<String, Outcome> {
        let timeout = Duration::from_secs(self.spec.timeout_seconds.into());
        let (mut message, mut time_left, mut answers) = (message, timeout, Vec::new());
        loop {
            let may_fall_back = self.recording.may_fall_back(&*self.worker);
            let end = self.run(message, time_left)?;
            let failure = match end.result {
                Ok(answer) => {
                    answers.push(answer);
                    if self.recording.mailbox.close_if_empty().map_err(cannot_record)? {
                        return Ok(answers.join("\n\n"));
                    }
                    (message, time_left) = (brief::AFTER_TURN, timeout);
                    continue;
                }
                Err(Outcome::Failed(failure)) => failure,
                Err(outcome) => return Err(outcome),
            };
            match (failure.kind, self.recording.report.limit) {
                (FailureKind::Spawn, _) if may_fall_back && !end.has_begun => {
                    self.recording.two_way = Some(false);
                    self.has_fallen_back = true;
                }
                (FailureKind::Quota, Some(limit)) => {
                    if end.time_left.is_zero() || !self.recording.wait_on(limit)? {
                        return Err(Outcome::Failed(with_limit(failure, limit)));
                    }
                    let is_kept = end.has_begun && self.worker.profile().keeps_refused_prompt;
                    if end.has_worked || is_kept {
                        message = brief::AFTER_WAIT;
                    }
                    time_left = end.time_left;
                }
                _ => return Err(Outcome::Failed(failure)),
            }
        }
    }

    fn run(&mut self, message: &str, time_left: Duration) -> Result<RunEnd, Outcome> {
        let Self { recording, spec, runner, worker, has_fallen_back } = self;
        let supervisor = recording.supervisor;
        if supervisor.stop.is_requested() {
            return Err(Outcome::Stopped);
        }
        let spent = recording.require_budget()?;
        let is_two_way = recording.two_way == Some(true);
        let is_live = is_two_way && worker.profile().abilities.steering;
        let messages = recording.mailbox.open(is_live).map_err(cannot_record)?;
        let prompt = recording.prompt(message, messages).map_err(cannot_record)?;
        for path in recording.project.left_behind(worker.profile().rule_files) {
            recording.report.add_caveat(&format!(
                "The worktree lacks {}, so its rules do not apply. Name it under `copy` in \
                 {PROJECT_FILE}.",
                path.display()
            ));
        }
        let turn = Turn {
            prompt,
            session: recording.report.session.clone(),
            max_cost_usd: spec.budget.cost_left(spent),
            is_two_way,
            is_live,
            is_fallback: *has_fallen_back,
        };
        WorkerRun::new(recording, spec, &**worker, time_left).run(*runner, turn)
    }
}

fn with_limit(mut failure: Failure, limit: Limit) -> Failure {
    let until = limit.until.map(|until| format!(", until {until:.0}")).unwrap_or_default();
    failure.message = format!("{}{until}: {}", limit.describe(), failure.message);
    failure
}
