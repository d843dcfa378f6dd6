//! Finds out which tests a change fixed, broke or silenced.
//!
//! The [`schedule`] says which runs are needed. [`scratch`] makes them in copies, on trees
//! that [`separation`] puts together, and `domain::comparison` says what they show. [`suspicions`]
//! adds what no such run could.

mod circumstances;
mod schedule;
mod scratch;
mod separation;
mod subject;
mod suspicions;

use std::{fs, path::PathBuf};

use circumstances::Circumstances;
use schedule::Schedule;
use scratch::ScratchRunner;
use separation::{Edit, Separation};
pub use subject::Subject;
use suspicions::Suspicions;

use super::checks::Shell;
use crate::{
    domain::{
        area::follow,
        comparison::{Trials, naming},
        proof::{Comparison, DoubtKind, TestList},
        test_commands,
        test_results::{CheckRun, Counts},
    },
    error::Result,
    project,
    text::shell,
    workspace::Snapshots,
};

pub struct Prover<'a> {
    /// The one that ran the checks.
    pub shell: Shell<'a>,
    /// Absent if the snapshots do not show the whole change.
    pub subject: Option<Subject>,
    /// The number of the attempt, for the file that has all the findings.
    pub attempt: usize,
    /// Whoever asks for the checks again may have changed what no cache knows of, such as a server.
    pub trusts_cache: bool,
}

#[derive(Default)]
pub struct Findings {
    pub comparison: Comparison,
    /// The checks that passed at a second try, if no other fails anew. They are worth running again.
    pub flaky_checks: Vec<String>,
    /// Whether an edit to the tests has taken an assertion away.
    loses_assertion: bool,
    /// What the scratch runs printed.
    log: String,
}

impl Prover<'_> {
    /// `earlier` are the findings that made the checks run again. `None` if the job was stopped.
    pub fn compare(&self, runs: &[CheckRun], earlier: Option<Findings>) -> Option<Findings> {
        let Shell { supervisor, spec, .. } = self.shell;
        let mut findings = earlier.map(Findings::after_flake).unwrap_or_default();
        findings.comparison.counts = total(runs);
        findings.comparison.allows_old_failures = spec.allow_old_failures;

        let (of_tests, others): (Vec<_>, Vec<_>) =
            runs.iter().partition(|run| self.runs_tests(run));
        let mut trials: Vec<Trials> = of_tests.into_iter().map(Trials::new).collect();
        let do_others_pass = others.iter().all(|run| run.result.passed());
        if !trials.is_empty()
            && let Err(error) = self.investigate(&mut trials, do_others_pass, &mut findings)
        {
            findings.note_no_comparison(&supervisor.settings.secrets.redact(error.message));
        }
        if supervisor.stop.is_requested() {
            return None;
        }
        for trials in &trials {
            trials.add_to(&mut findings.comparison);
        }
        findings.flaky_checks.clear();
        if do_others_pass && trials.iter().all(|it| it.is_no_worse() || it.was_flaky()) {
            let flaky = trials.iter().filter(|trials| trials.was_flaky());
            findings.flaky_checks.extend(flaky.map(|trials| trials.now.result.command.clone()));
        }
        if !trials.is_empty() {
            // Without this file, the view of the tests falls back on the record.
            let whole = findings.comparison.describe() + &findings.log;
            let _ = fs::write(supervisor.files.tests(self.attempt), whole);
        }
        Some(Findings { comparison: findings.comparison.shortened(), ..findings })
    }

    fn investigate(
        &self,
        trials: &mut [Trials],
        do_others_pass: bool,
        findings: &mut Findings,
    ) -> Result<()> {
        let Shell { supervisor, site, spec } = &self.shell;
        let Some(subject) = &self.subject else {
            if spec.baseline {
                findings.note_no_comparison("the snapshots do not show the whole change");
            }
            return Ok(());
        };
        let snapshots = Snapshots::open(supervisor.store.dir.root())?;
        let scripts = trials.iter().flat_map(|trials| self.scripts_of(trials.now, subject));
        let separation = &Separation::of(&snapshots, subject, &Vec::from_iter(scripts))?;
        let circumstances = &Circumstances::of(subject, &snapshots, site)?;
        let suspicions = Suspicions { subject, separation, circumstances };
        findings.loses_assertion = separation.edits.iter().any(Edit::loses_assertion);
        suspicions.add_to(trials, &mut findings.comparison);
        if !spec.baseline {
            return Ok(());
        }
        for trials in trials.iter_mut() {
            trials.are_tests_edited = separation.are_tests_edited;
        }

        let mut runner = ScratchRunner::new(self, &snapshots, subject, circumstances);
        let mut schedule = Schedule { runner: &mut runner, trials };
        let made = schedule.run_base(subject).and_then(|()| {
            if !schedule.trials.iter().all(Trials::is_no_worse) {
                let is_second_time = !findings.flaky_checks.is_empty();
                return if is_second_time { Ok(()) } else { schedule.retry_failures(subject) };
            }
            if do_others_pass { schedule.cross_tests_and_code(subject, separation) } else { Ok(()) }
        });
        findings.log += &runner.close();
        if made.is_err() {
            suspicions.doubt_unchecked_edits(&mut findings.comparison);
        }
        for trials in trials.iter() {
            suspicions.judge_copy(trials, &mut findings.comparison);
        }
        made
    }

    /// By its output, by its command, or by a script that it runs, as that is or as it was.
    fn runs_tests(&self, run: &CheckRun) -> bool {
        let command = &run.result.command;
        if has_spoken_of_tests(run) || test_commands::runs_tests(command) {
            return true;
        }
        // A Makefile's other targets may well run tests.
        let names_target = shell::calls(command).iter().any(|call| {
            call.name() == "make" && call.arguments.iter().any(|word| !word.starts_with('-'))
        });
        if names_target || project::scripts_of(command).is_empty() {
            return false;
        }
        let mut scripts = vec![project::with_scripts(command, &self.shell.site.dir)];
        if let Some(subject) = &self.subject
            && let Ok(snapshots) = Snapshots::open(self.shell.supervisor.store.dir.root())
        {
            let paths = self.scripts_of(run, subject);
            scripts.extend(paths.iter().filter_map(|path| snapshots.text_in(&subject.base, path)));
        }
        scripts.iter().any(|script| test_commands::runs_tests(script))
    }

    /// From the root of the trees.
    fn scripts_of(&self, run: &CheckRun, subject: &Subject) -> Vec<PathBuf> {
        let Ok(inside) = self.shell.site.dir.strip_prefix(&subject.root) else { return Vec::new() };
        let scripts = project::scripts_of(&run.result.command);
        scripts.iter().filter_map(|script| follow(inside, script.as_ref())).collect()
    }
}

impl Findings {
    /// A line that gains a case looks like an edit to a test. The runs know better than the text.
    pub fn has_only_added_tests(&self) -> bool {
        let found = &self.comparison;
        !self.loses_assertion
            && found.doubts.is_empty()
            && found.len_of(TestList::Added) > found.len_of(TestList::Removed)
    }

    /// What still holds of these findings when the checks have run again.
    fn after_flake(self) -> Self {
        let names = Vec::from_iter(self.comparison.names(TestList::Flaky));
        let (commands, mut comparison) = (self.flaky_checks.join("`, `"), Comparison::default());
        comparison.add(TestList::Flaky, names.iter().copied());
        comparison.doubt(
            DoubtKind::Flaky,
            format!("`{commands}` both failed and passed on the same files{}.", naming(&names)),
        );
        Self { comparison, ..self }
    }

    fn note_no_comparison(&mut self, reason: &str) {
        let note = format!("The tests could not be compared with the base: {reason}.");
        self.comparison.notes.push(note);
    }
}

/// A compiler's errors alone may be those of a build or a linter.
fn has_spoken_of_tests(CheckRun { tests, .. }: &CheckRun) -> bool {
    (tests.is_reported && !tests.did_not_build) || tests.unreadable.is_some()
}

fn total(runs: &[CheckRun]) -> Option<Counts> {
    let mut total = None;
    for run in runs.iter().filter(|run| has_spoken_of_tests(run)) {
        *total.get_or_insert_with(Counts::default) += run.tests.counts()?;
    }
    total
}
