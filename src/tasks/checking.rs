//! Runs the checks of the latest attempt, and finds out what they prove.

use super::recording::Recording;
use crate::{
    domain::{
        history::Attempt,
        job::Outcome,
        task::{Task, WarningKind},
        test_results::CheckRun,
    },
    evidence::{
        changes::ChangeRecorder,
        checks::{self, Shell},
        missing,
        proof::{Prover, Subject},
    },
    project::Site,
};

/// Where a method returns `Result<_, Outcome>`, the error is how the job ends instead.
pub(super) struct Checking<'a, 'b> {
    pub task: &'a Task,
    pub recording: &'a mut Recording<'b>,
}

impl<'a, 'b: 'a> Checking<'a, 'b> {
    pub fn run(&mut self) -> Result<(), Outcome> {
        if self.task.spec.checks.is_empty() {
            return Ok(());
        }
        let mut runs = self.run_until_settled()?;
        let mut findings = self.prover().compare(&runs, None).ok_or(Outcome::Stopped)?;
        if !findings.flaky_checks.is_empty() {
            runs = self.run_until_settled()?;
            findings = self.prover().compare(&runs, Some(findings)).ok_or(Outcome::Stopped)?;
        }
        if findings.has_only_added_tests() {
            self.recording.report.warn_of(WarningKind::TestsChanged, "", &[]);
        }
        self.attempt().comparison = Some(findings.comparison);
        Ok(())
    }

    /// Checks that pass but change the work, as a formatter does after the tests, have passed on
    /// other files than those that they leave. So they run once more.
    fn run_until_settled(&mut self) -> Result<Vec<CheckRun>, Outcome> {
        let (mut runs, mut altered) = self.run_once()?;
        let allows_failures = self.task.spec.allow_old_failures;
        if !runs
            .iter()
            .all(|run| run.result.passed() || (allows_failures && run.tests.has_failures()))
        {
            altered.clear();
        }
        if !altered.is_empty() {
            (runs, altered) = self.run_once()?;
        }
        let results = self.attempt().current_checks().to_vec();
        let report = &mut self.recording.report;
        let lead = "The checks change these files each time, so their last version is untested";
        report.warn_of(WarningKind::ChecksChangedFiles, lead, &altered);
        missing::note(self.task, &results, report);
        checks::warn_of_pipes(&self.task.spec.checks, report);
        self.recording.save();
        Ok(runs)
    }

    /// Runs every check, even after one has failed. Also returns the files that they changed.
    fn run_once(&mut self) -> Result<(Vec<CheckRun>, Vec<String>), Outcome> {
        let (supervisor, scripts) = (self.recording.supervisor, &self.task.spec.checks);
        self.attempt().superseded_checks = self.attempt().checks.len();
        let mut runs = Vec::new();
        for script in scripts {
            self.recording.save();
            let position = self.attempt().checks.len();
            let log = supervisor.files.check_log(self.recording.history.repairs(), position);
            let Some(run) = self.shell().check(script, log) else { break };
            self.attempt().checks.push(run.result.clone());
            runs.push(run);
        }
        let Recording { report, history, .. } = &mut *self.recording;
        let altered =
            ChangeRecorder::new(&supervisor.store, self.task).after_checks(report, history);
        if runs.len() < scripts.len() { Err(Outcome::Stopped) } else { Ok((runs, altered)) }
    }

    fn attempt(&mut self) -> &mut Attempt {
        self.recording.history.attempts.last_mut().expect("an attempt has begun")
    }

    fn shell(&self) -> Shell<'a> {
        Shell {
            supervisor: self.recording.supervisor,
            site: Site::of(self.task),
            spec: &self.task.spec,
        }
    }

    fn prover(&self) -> Prover<'a> {
        Prover {
            shell: self.shell(),
            subject: Subject::of_task(self.task, &self.recording.report),
            attempt: self.recording.history.repairs(),
            trusts_cache: self.task.check_under_way().is_none(),
        }
    }
}
