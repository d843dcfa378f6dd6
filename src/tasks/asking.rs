//! Asks the worker for one answer. That takes a further run of it after a wait for its quota, for
//! a message that came too late for the turn, and if its program cannot hold a two-way session.

use std::time::Duration;

use super::{
    brief,
    recording::{Recording, cannot_record},
    two_way,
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
    project::Site,
    worker::{self, Invocation, Program, Worker},
};

fn cannot_start(error: Error) -> Outcome {
    Outcome::Failed(FailureKind::Spawn.caused_by(error))
}

impl Recording<'_> {
    /// Returns the worker's answer, or how the job has to end instead.
    pub fn ask_worker(
        &mut self,
        spec: &Spec,
        site: &Site,
        message: &str,
    ) -> Result<String, Outcome> {
        let supervisor = self.supervisor;
        let worker = worker::named(&spec.worker, &supervisor.settings).map_err(cannot_start)?;
        let program = worker.locate(&supervisor.settings).map_err(cannot_start)?;
        self.two_way
            .get_or_insert_with(|| two_way::is_supported(supervisor, spec, &*worker, &program));
        let answer =
            Asking { recording: self, spec, site, worker, program }.until_answered(message);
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
    site: &'a Site,
    worker: Box<dyn Worker>,
    program: Program,
}

impl Asking<'_, '_> {
    fn until_answered(&mut self, message: &str) -> Result<String, Outcome> {
        let timeout = Duration::from_secs(self.spec.timeout_seconds.into());
        let (mut message, mut time_left, mut answers) = (message, timeout, Vec::new());
        let mut has_fallen_back = false;
        loop {
            let may_fall_back = self.recording.may_fall_back(&*self.worker);
            let end = self.run(message, time_left)?;
            // Only now is it clear that the two-way session was what failed.
            if has_fallen_back && end.has_begun {
                two_way::remember(self.recording.supervisor, &*self.worker, &self.program, false);
            }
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
                    has_fallen_back = true;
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
        let Self { recording, spec, site, worker, program } = self;
        let supervisor = recording.supervisor;
        if supervisor.stop.is_requested() {
            return Err(Outcome::Stopped);
        }
        let spent = recording.require_budget()?;
        let two_way = recording.two_way == Some(true);
        let is_live = two_way && worker.profile().abilities.steering;
        let messages = recording.mailbox.open(is_live).map_err(cannot_record)?;
        let prompt = recording.prompt(message, messages).map_err(cannot_record)?;
        for path in recording.project.left_behind(worker.profile().rule_files) {
            recording.report.add_caveat(&format!(
                "The worktree lacks {}, so its rules do not apply. Name it under `copy` in \
                 {PROJECT_FILE}.",
                path.display()
            ));
        }
        let invocation = Invocation {
            prompt: &prompt,
            session: &recording.report.session,
            project: &recording.project,
            model: spec.model.as_deref(),
            effort: spec.effort,
            max_turns: spec.max_turns,
            is_capped: !spec.budget.is_unlimited(),
            max_cost_usd: spec.budget.cost_left(spent),
            read_only: spec.read_only,
            confined: spec.sandbox,
            first_on_path: site.venv().map(|venv| venv.join("bin")),
            two_way,
        };
        let mut command = program.command();
        let session = worker.open(&mut command, &invocation).map_err(cannot_start)?;
        let command =
            supervisor.prepare(command, site, spec, Some(&**worker)).map_err(cannot_start)?;
        Ok(WorkerRun::new(recording, spec, &**worker, session, time_left).run(command, program))
    }
}

fn with_limit(mut failure: Failure, limit: Limit) -> Failure {
    let until = limit.until.map(|until| format!(", until {until:.0}")).unwrap_or_default();
    failure.message = format!("{}{until}: {}", limit.describe(), failure.message);
    failure
}
