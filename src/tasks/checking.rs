//! Runs the checks of the latest attempt, and finds out what they prove.

use super::recording::Recording;
use crate::{
    domain::{
        job::Outcome,
        task::{Task, WarningKind},
        test_results::CheckRun,
    },
    evidence::{
        changes::ChangeRecorder,
        checks, missing,
        proof::{Findings, Subject},
    },
    runner::{Compared, Halt, Question, Runner, again_if_flaky},
};

pub(super) struct Checking<'a, 'b> {
    pub task: &'a Task,
    pub recording: &'a mut Recording<'b>,
    pub runner: &'a mut dyn Runner,
}

impl Checking<'_, '_> {
    /// The error is how the job ends instead.
    pub fn run(&mut self) -> Result<(), Outcome> {
        if self.task.spec.checks.is_empty() {
            return Ok(());
        }
        self.check_and_compare().map_err(|halt| self.recording.ended_by(halt))
    }

    fn check_and_compare(&mut self) -> Result<(), Halt> {
        let Compared { findings, .. } = again_if_flaky(|earlier| {
            let runs = self.run_until_settled()?;
            Ok(Compared { findings: self.compare(&runs, earlier)?, runs })
        })?;
        if findings.has_only_added_tests() {
            self.recording.report.withdraw(WarningKind::TestsChanged);
        }
        self.recording.attempt().comparison = Some(findings.comparison);
        Ok(())
    }

    /// Checks that pass but change the work, as a formatter does after the tests, have passed on
    /// other files than those that they leave. So they run once more.
    fn run_until_settled(&mut self) -> Result<Vec<CheckRun>, Halt> {
        let (mut runs, mut altered) = self.run_once()?;
        let allows_failures = self.task.spec.allow_old_failures;
        let may_pass =
            |run: &CheckRun| run.result.passed() || (allows_failures && run.tests.has_failures());
        if !runs.iter().all(may_pass) {
            altered.clear();
        }
        if !altered.is_empty() {
            (runs, altered) = self.run_once()?;
        }
        let results = self.recording.attempt().current_checks().to_vec();
        let report = &mut self.recording.report;
        let lead = "The checks change these files each time, so their last version is untested";
        report.warn_of(WarningKind::ChecksChangedFiles, lead, &altered);
        missing::note(self.task, &results, report);
        if !self.runner.has_bash() {
            checks::warn_of_pipes(&self.task.spec.checks, report);
        }
        self.recording.save();
        Ok(runs)
    }

    /// Runs every check, even after one has failed. Also returns the files that they changed.
    fn run_once(&mut self) -> Result<(Vec<CheckRun>, Vec<String>), Halt> {
        self.disregard_results();
        // After the snapshot, so that any edit which the checks miss shows in the next one.
        self.runner.send_files(&mut self.recording.report)?;
        let runs = self.run_each();
        let collected = self.runner.collect_files(&mut self.recording.report);
        if collected.is_err() {
            // They may have passed on what they had made of the files, which we do not have.
            self.disregard_results();
        }
        let Recording { supervisor, report, history, .. } = &mut *self.recording;
        let recorder = ChangeRecorder::new(&supervisor.store.dir, self.task);
        let altered = recorder.after_checks(report, history);
        let runs = runs?;
        collected?;
        Ok((runs, altered))
    }

    fn disregard_results(&mut self) {
        let attempt = self.recording.attempt();
        attempt.superseded_checks = attempt.checks.len();
    }

    fn run_each(&mut self) -> Result<Vec<CheckRun>, Halt> {
        let (files, mut runs) = (&self.recording.supervisor.files, Vec::new());
        for script in &self.task.spec.checks {
            self.recording.save();
            let position = self.recording.attempt().checks.len();
            let log = files.check_log(self.recording.history.repairs(), position);
            let run = self.runner.check(script, log)?;
            self.recording.attempt().checks.push(run.result.clone());
            runs.push(run);
        }
        Ok(runs)
    }

    fn compare(&mut self, runs: &[CheckRun], earlier: Option<Findings>) -> Result<Findings, Halt> {
        let Recording { supervisor, report, history, .. } = &*self.recording;
        let question = Question {
            subject: Subject::of_task(self.task, report),
            trusts_cache: self.task.check_under_way().is_none(),
        };
        let findings = self.runner.compare(question, runs, earlier)?;
        findings
            .save_details(&supervisor.files.tests(history.repairs()), &supervisor.settings.secrets);
        Ok(findings)
    }
}
