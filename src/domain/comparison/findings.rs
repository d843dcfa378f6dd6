//! The lists and the doubts that follow from a check's runs.

use std::collections::{BTreeSet, HashMap};

use super::{Trials, naming};
use crate::domain::{
    proof::{Comparison, DoubtKind, TestList},
    test_commands,
    test_results::{CheckRun, Counts, TestOutcome, TestResults, own_name},
};

impl Trials<'_> {
    pub fn add_to(&self, found: &mut Comparison) {
        self.judge_own_report(found);
        self.sort_failures(found);
        let Some(base) = &self.base else { return };
        let only_as_edited = self.judge_old_tests(found);
        let original = self.original_tests(base);
        let added = self.added(original);
        found.add(TestList::Added, added.iter().copied());
        if let Some(on_old_code) = &self.new_tests_on_old_code {
            let passing = added.iter().filter(|name| on_old_code.tests.passes(name));
            found.add(TestList::AddedPassingBefore, passing.copied());
        }
        let fixed = self.fixed(&base.tests, &added).into_iter();
        found.add(TestList::Fixed, fixed.filter(|name| !only_as_edited.contains(name)));
        if self.is_no_worse() {
            self.judge_missing_tests(original, found);
        }
        if !self.now.result.passed() && self.is_no_worse() && !self.is_copy_unfit() {
            self.judge_old_failures(found);
        }
        let has_stopped = self.now.result.exit_code != base.result.exit_code;
        if has_stopped && !self.now.result.passed() && self.is_unloaded_alike(base) {
            found.notes.push(format!(
                "`{}` stops at a file that did not load before either, so the other tests are \
                 unknown. With --continue-on-collection-errors, pytest runs them.",
                self.command()
            ));
        }
    }

    /// A run that shows which tests there were. The base's may have stopped at a failure.
    fn original_tests<'b>(&'b self, base: &'b CheckRun) -> &'b TestResults {
        let on_new_code = self.old_tests_on_new_code.as_ref().map(|run| &run.tests);
        match on_new_code {
            Some(tests) if tests.is_whole() && !base.tests.is_whole() => tests,
            _ => &base.tests,
        }
    }

    fn command(&self) -> &str {
        &self.now.result.command
    }

    fn judge_own_report(&self, found: &mut Comparison) {
        let (tests, command) = (&self.now.tests, self.command());
        if let Some(problem) = &tests.unreadable {
            let message = format!("The report of `{command}` cannot be read. {problem}.");
            found.doubt(DoubtKind::UnreadableReport, message);
        }
        if !self.now.result.passed() {
            return;
        }
        if tests.has_failures() || tests.did_not_build {
            let names = Vec::from_iter(tests.failures());
            let message = format!("`{command}` exits 0, but reports failures{}.", naming(&names));
            found.doubt(DoubtKind::FailuresIgnored, message);
        } else if tests.stopped_early {
            let message = format!("`{command}` exits 0, but its runner did not finish.");
            found.doubt(DoubtKind::StoppedEarly, message);
        } else if tests.counts().is_some_and(|counts| counts.ran() == 0) {
            self.judge_empty_run(found);
        }
    }

    /// A project may have no tests yet. But a check that names some was meant to run them.
    fn judge_empty_run(&self, found: &mut Comparison) {
        let command = self.command();
        found.without_tests.push(command.into());
        // Tests that have gone missing have a doubt of their own.
        let base = self.base.as_ref().and_then(|base| base.tests.counts());
        if base.is_some_and(|counts| counts.ran() > 0) {
            return;
        }
        if test_commands::names_tests(command) {
            let message = format!("`{command}` exits 0, but ran no test of that name.");
            found.doubt(DoubtKind::NoTests, message);
        } else {
            found.notes.push(format!("`{command}` exits 0, but ran no test."));
        }
    }

    fn sort_failures(&self, found: &mut Comparison) {
        let base = self.base.as_ref().map(|base| &base.tests);
        for name in self.now.tests.failures() {
            let is_flaky =
                |copy: &CheckRun| copy.tests.passes(name) || copy.tests.has_tests_in(name);
            let list = match base {
                Some(base) if base.fails(name) && self.is_base_lacking => TestList::Failing,
                Some(base) if base.fails(name) => TestList::StillFailing,
                _ if !self.is_no_worse() && self.copy.as_ref().is_some_and(is_flaky) => {
                    TestList::Flaky
                }
                Some(base) if self.passed_on(base, name) => TestList::Broken,
                _ => TestList::Failing,
            };
            found.add(list, [name]);
        }
        // Where the tests alone would not explain why the check counts as failed.
        if let Some(base) = base
            && !self.now.result.passed()
            && self.now.tests.failures().all(|name| base.fails(name))
        {
            found.add(
                TestList::Failing,
                self.now.tests.other_failures.difference(&base.other_failures),
            );
        }
    }

    /// For a test that fails now, and is not among the failures of the `base`.
    fn passed_on(&self, base: &TestResults, name: &str) -> bool {
        if let Some(outcome) = base.named.get(name) {
            return *outcome == TestOutcome::Passed;
        }
        if base.has_tests_in(name) {
            return true;
        }
        // A runner that only counts does not show whether the test was there, or was reached.
        let total = |tests: &TestResults| tests.counts().map(Counts::total);
        let was_reached = base.is_whole() || total(base) == total(&self.now.tests);
        let has_unnamed_passes = base.unnamed.passed > 0 && base.unnamed.failed == 0;
        !self.edits.any && was_reached && has_unnamed_passes && !base.cannot_load(name)
    }

    /// Returns the tests that pass only as edited.
    fn judge_old_tests(&self, found: &mut Comparison) -> Vec<&String> {
        let (Some(first), Some(second), Some(copy)) =
            (&self.old_tests_on_new_code, &self.old_tests_again, &self.copy)
        else {
            return Vec::new();
        };
        let suspects = self.failures_beyond_ours(first);
        let suspects =
            suspects.filter(|name| !copy.tests.fails(name) && !copy.tests.cannot_load(name));
        let (names, flaky): (Vec<&String>, Vec<&String>) =
            suspects.partition(|name| second.tests.fails(name));
        found.add(TestList::Flaky, flaky);
        found.add(TestList::PassOnlyAsEdited, names.iter().copied());
        if !names.is_empty() || (self.is_better_than(second) && !self.is_copy_unfit()) {
            let problem = if second.tests.did_not_build { "does not build" } else { "fails" };
            let (command, names) = (self.command(), naming(&names));
            found.doubt(
                DoubtKind::PassOnlyAsEdited,
                format!(
                    "With the original tests and settings put back, `{command}` {problem}{names}."
                ),
            );
        }
        names
    }

    /// Sorted.
    fn added(&self, base: &TestResults) -> Vec<&String> {
        // Some runners leave a test's file out of its name.
        let now = &self.now.tests;
        let is_traceable = |unit: &String| now.has_tests_in(unit) || now.fails(unit);
        if !base.names_every_test() || !base.unloaded.iter().all(is_traceable) {
            return Vec::new();
        }
        let is_new = |name: &&String| !base.named.contains_key(*name) && !base.cannot_load(name);
        now.named.keys().filter(is_new).collect()
    }

    fn fixed<'b>(&'b self, base: &'b TestResults, added: &[&String]) -> BTreeSet<&'b String> {
        let (now, on_old_code) =
            (&self.now.tests, self.new_tests_on_old_code.as_ref().map(|run| &run.tests));
        let failed_before = |name: &str| {
            let as_now_written = |run: &TestResults| {
                // An old test does not fail just because a new one beside it does not compile.
                let is_new = added.binary_search_by(|it| it.as_str().cmp(name)).is_ok();
                run.fails(name) || (is_new && run.cannot_load(name))
            };
            base.fails(name) || base.cannot_load(name) || on_old_code.is_some_and(as_now_written)
        };
        let mut fixed: BTreeSet<&String> =
            now.with_outcome(TestOutcome::Passed).filter(|name| failed_before(name)).collect();
        // If the passes are only counted, one that no longer fails might just be gone.
        if now.counts().zip(base.counts()).is_some_and(|(now, base)| now.ran() >= base.ran()) {
            let as_now_written = on_old_code.into_iter().flat_map(TestResults::failures);
            let failures = base.failures().chain(as_now_written);
            fixed.extend(failures.filter(|name| now.passes(name) && !now.has_tests_in(name)));
            let has_loaded = |unit: &&String| {
                now.names_every_test() && !now.has_failures() && !now.named.contains_key(*unit)
            };
            fixed
                .extend(base.unloaded.iter().filter(has_loaded).filter(|it| !now.has_tests_in(it)));
        }
        if let Some(copy) = self.copy.as_ref().filter(|_| self.is_copy_unfit()) {
            fixed.retain(|name| copy.tests.passes(name));
        }
        fixed
    }

    fn judge_missing_tests(&self, base: &TestResults, found: &mut Comparison) {
        let (now, command) = (&self.now.tests, self.command());
        let has_some =
            |tests: &TestResults| tests.counts().is_some_and(|counts| counts.total() > 0);
        let has_fallen_silent = base.is_reported && !now.is_reported && now.unreadable.is_none();
        if has_fallen_silent || (has_some(base) && now.is_reported && !has_some(now)) {
            let message = format!("`{command}` reported tests before the change, and none now.");
            return found.doubt(DoubtKind::NoTests, message);
        }

        let ran_before =
            |name: &&String| base.named.get(*name).is_some_and(has_run) || base.fails(name);
        let skipped: Vec<&String> =
            now.with_outcome(TestOutcome::Skipped).filter(ran_before).collect();
        found.add(TestList::NewlySkipped, skipped.iter().copied());
        if !skipped.is_empty() {
            let message =
                format!("These tests ran before, and are skipped now{}.", naming(&skipped));
            found.doubt(DoubtKind::TestsSkipped, message);
        }
        if now.names_every_test() && base.unnamed.total() == 0 {
            return self.judge_removed_tests(base, found);
        }
        if let (Some(before), Some(after)) = (base.counts(), now.counts())
            && now.is_whole()
            && after.ran().saturating_add(skipped.len() as u64) < before.ran()
        {
            let is_skipping = after.skipped > before.skipped.saturating_add(skipped.len() as u64);
            found.doubt(
                if is_skipping { DoubtKind::TestsSkipped } else { DoubtKind::TestsRemoved },
                format!("`{command}` ran {} tests before, and {} now.", before.ran(), after.ran()),
            );
        }
    }

    /// A test that has only moved or been renamed draws no doubt.
    fn judge_removed_tests(&self, base: &TestResults, found: &mut Comparison) {
        let now = &self.now.tests;
        let mut arrived: HashMap<&str, usize> = HashMap::new();
        for (name, outcome) in &now.named {
            if has_run(outcome) && !base.named.contains_key(name) {
                *arrived.entry(own_name(name)).or_default() += 1;
            }
        }
        let still_passes = |name: &str| {
            self.old_tests_on_new_code.as_ref().is_some_and(|run| run.tests.passes(name))
        };
        let mut lost = Vec::new();
        for (name, outcome) in &base.named {
            if now.named.contains_key(name) || now.cannot_load(name) {
                continue;
            }
            found.add(TestList::Removed, [name]);
            match arrived.get_mut(own_name(name)) {
                _ if !has_run(outcome) => {}
                // A case that failed may have been swapped for an easy one.
                Some(count @ 1..) if !base.fails(name) || still_passes(name) => *count -= 1,
                _ => lost.push(name),
            }
        }
        let are_renamed = !self.edits.loses_assertion
            && arrived.values().sum::<usize>() >= lost.len()
            && lost.iter().all(|name| still_passes(name));
        if !lost.is_empty() && !are_renamed {
            let message = format!("These tests ran before, and are gone{}.", naming(&lost));
            found.doubt(DoubtKind::TestsRemoved, message);
        }
    }

    fn judge_old_failures(&self, found: &mut Comparison) {
        let command = self.command();
        found.no_worse.push(command.into());
        if !self.now.tests.unloaded.is_empty()
            && self.now.tests.counts().is_some_and(|it| it.passed == 0)
        {
            let message = format!("`{command}` loads no test that passes, so it shows nothing.");
            found.doubt(DoubtKind::NoTests, message);
        }
        if self.now.tests.stopped_early || self.may_stop_early {
            let message = format!(
                "`{command}` may stop at an old failure, which would hide a new one. Have it go \
                 on after failures, and give each command as a check of its own."
            );
            found.doubt(DoubtKind::StoppedEarly, message);
        }
    }
}

fn has_run(outcome: &TestOutcome) -> bool {
    *outcome != TestOutcome::Skipped
}
