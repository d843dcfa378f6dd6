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

use std::{
    fs,
    path::{Path, PathBuf},
};

use circumstances::{Circumstances, Timeline};
use schedule::Schedule;
use scratch::ScratchRunner;
use separation::{Scripts, Separation};
use serde::{Deserialize, Serialize};
pub use subject::Subject;
use suspicions::Suspicions;

use super::checks::Shell;
use crate::{
    domain::{
        area::follow,
        comparison::{Trials, naming},
        proof::{Comparison, DoubtKind, TestList},
        tampering, test_commands, test_files,
        test_results::{CheckRun, Counts},
        test_scripts,
    },
    error::Result,
    project::scripts,
    text::redact::Secrets,
    workspace::Snapshots,
};

pub struct Prover<'a> {
    /// The one that ran the checks.
    pub shell: Shell<'a>,
    /// Absent if the snapshots do not show the whole change.
    pub subject: Option<Subject>,
    /// Whoever asks for the checks again may have changed what no cache knows of, such as a server.
    pub trusts_cache: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub comparison: Comparison,
    /// The checks that passed at a second try, if no other fails anew. These run again.
    pub flaky_checks: Vec<String>,
    /// All that was found, as Markdown. Absent if no check runs tests.
    details: Option<String>,
    /// Whether an edit to the tests has taken an assertion away.
    loses_assertion: bool,
    /// What the scratch runs printed.
    log: String,
}

/// A check as it has run in the task's own directory.
struct Check<'a> {
    run: &'a CheckRun,
    runs_tests: bool,
}

impl Prover<'_> {
    /// `earlier` are the findings that made the checks run again. `None` if the job was stopped.
    pub fn compare(&self, runs: &[CheckRun], earlier: Option<Findings>) -> Option<Findings> {
        let Shell { job, spec, .. } = self.shell;
        let mut findings = earlier.map(Findings::after_flake).unwrap_or_default();
        findings.comparison.counts = total(runs);
        findings.comparison.allows_old_failures = spec.allow_old_failures;

        let checks: Vec<Check> =
            runs.iter().map(|run| Check { run, runs_tests: self.runs_tests(run) }).collect();
        let of_tests = checks.iter().filter(|check| check.runs_tests);
        let mut trials: Vec<Trials> = of_tests.map(|check| Trials::new(check.run)).collect();
        let do_others_pass = checks.iter().all(|it| it.runs_tests || it.run.result.passed());
        let began_at = self.subject.as_ref().and_then(|subject| subject.began_at);
        let timeline = Timeline::of(began_at, &checks);
        // Even a check that runs no tests may have run some, before an edit to its script.
        if self.subject.is_none() && spec.baseline && !runs.is_empty() {
            findings.doubt_unknown_edits();
        }
        if !trials.is_empty()
            && let Err(error) =
                self.investigate(&mut trials, &timeline, do_others_pass, &mut findings)
        {
            findings.note_no_comparison(&job.settings.secrets.redact(error.message));
        }
        if job.stop.is_requested() {
            return None;
        }
        for trials in &trials {
            trials.add_to(&mut findings.comparison);
        }
        findings.comparison.no_worse.retain(|check| !spec.finding_checks.contains(check));
        findings.flaky_checks = if do_others_pass { flaky_checks(&trials) } else { Vec::new() };
        let details = (!trials.is_empty()).then(|| findings.comparison.describe() + &findings.log);
        let mut comparison = findings.comparison.shortened();
        for Check { run, runs_tests } in checks {
            if !run.result.passed() {
                comparison.note_failure(run, runs_tests, &spec.overrides);
            }
        }
        Some(Findings { comparison, details, ..findings })
    }

    fn investigate(
        &self,
        trials: &mut [Trials],
        timeline: &Timeline,
        do_others_pass: bool,
        findings: &mut Findings,
    ) -> Result<()> {
        let Shell { job, site, spec } = &self.shell;
        let Some(subject) = &self.subject else {
            if spec.baseline {
                findings.note_no_comparison("the snapshots do not show the whole change");
            }
            return Ok(());
        };
        let scripts = trials.iter().flat_map(|trials| self.scripts_of(trials.now, subject));
        let commands = trials.iter().map(|trials| &trials.now.result.command);
        let bodies = commands.flat_map(|command| scripts::bodies(command, &site.dir));
        let scripts = Scripts {
            paths: scripts.collect(),
            names: bodies.flat_map(|body| test_scripts::names_in(&body)).collect(),
        };
        let read_change = || {
            let snapshots = Snapshots::open(job.state.root())?;
            let separation = Separation::of(&snapshots, subject, &scripts)?;
            let circumstances = Circumstances::of(subject, timeline, &snapshots, site)?;
            Result::<_>::Ok((snapshots, separation, circumstances))
        };
        let change = read_change().inspect_err(|_| findings.doubt_unknown_edits())?;
        let (snapshots, separation, circumstances) = &change;
        let suspicions = Suspicions { subject, separation, circumstances };
        findings.loses_assertion = separation.test_edits.loses_assertion;
        suspicions.add_to(trials, &mut findings.comparison);
        if !spec.baseline {
            return Ok(());
        }
        for trials in trials.iter_mut() {
            let bodies = scripts::bodies(&trials.now.result.command, &site.dir);
            trials.edits = separation.test_edits;
            trials.may_stop_early = bodies.iter().any(|body| test_commands::may_stop_early(body));
            trials.is_base_lacking = !circumstances.lacking.is_empty();
        }

        let mut runner = ScratchRunner::new(self, snapshots, subject, circumstances);
        let is_first_time = findings.flaky_checks.is_empty();
        let schedule = Schedule { runner: &mut runner, trials, subject, separation };
        let made = schedule.run(is_first_time, do_others_pass);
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
        // The first body is the command itself.
        let mut scripts = scripts::bodies(command, &self.shell.site.dir).split_off(1);
        if scripts.is_empty() {
            return false;
        }
        if let Some(subject) = &self.subject
            && let Ok(snapshots) = Snapshots::open(self.shell.job.state.root())
        {
            let mut paths = self.scripts_of(run, subject);
            // A Makefile's other targets may well run tests.
            paths.retain(|path| !tampering::is_watched(&path.to_string_lossy()));
            scripts.extend(paths.iter().filter_map(|path| snapshots.text_in(&subject.base, path)));
        }
        scripts.iter().any(|script| test_commands::runs_tests(script))
    }

    /// The scripts that it runs, and the files of tests that it names, from the root of the trees.
    fn scripts_of(&self, run: &CheckRun, subject: &Subject) -> Vec<PathBuf> {
        let Ok(inside) = self.shell.site.dir.strip_prefix(&subject.root) else { return Vec::new() };
        let mut scripts = scripts::scripts_of(&run.result.command);
        let named = test_commands::arguments_of_runners(&run.result.command).into_iter();
        // Rust keeps tests beside the code, and `go test` has to be given the code's files too.
        let may_be_tests = |file: &String| !file.ends_with(".rs") && !file.ends_with(".go");
        scripts.extend(named.filter(|file| test_files::is_code(file) && may_be_tests(file)));
        scripts.iter().filter_map(|script| follow(inside, script.as_ref())).collect()
    }
}

impl Findings {
    /// Without this file, the view of the tests falls back on the record.
    pub fn save_details(&self, path: &Path, secrets: &Secrets) {
        if let Some(details) = &self.details {
            let _ = fs::write(path, secrets.redact(details.clone()));
        }
    }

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

    fn doubt_unknown_edits(&mut self) {
        let message = "The whole change is not known, so the checks may have been weakened.";
        self.comparison.doubt(DoubtKind::NotCompared, message.into());
    }

    fn note_no_comparison(&mut self, reason: &str) {
        let note = format!("The tests could not be compared with the base: {reason}.");
        self.comparison.notes.push(note);
    }
}

/// Those that passed at a second try, unless another has failed anew both times.
fn flaky_checks(trials: &[Trials]) -> Vec<String> {
    if !trials.iter().all(|trials| trials.is_no_worse() || trials.was_flaky()) {
        return Vec::new();
    }
    let flaky = trials.iter().filter(|trials| trials.was_flaky());
    flaky.map(|trials| trials.now.result.command.clone()).collect()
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
