//! Works out what a change did to the tests of one check, from its runs on several sets of files.
//!
//! Only the first run is in the task's own directory. The others are in scratch copies, which may
//! lack something that the tests need. So a failure there counts against the work only if the same
//! test does not fail in a copy of the task's files as they are.

mod findings;
#[cfg(test)]
mod tests;

use super::{evidence::some_of, test_results::CheckRun};

/// What the change does to the tests, by its text.
#[derive(Clone, Copy, Default)]
pub struct TestEdits {
    /// Any test or setting of a runner differs from the base's.
    pub any: bool,
    /// A file of tests, or a runner's hook, that the base had.
    pub to_old_tests: bool,
    pub to_settings: bool,
    pub loses_assertion: bool,
}

/// A run is absent if it was not needed, or could not be made.
pub struct Trials<'a> {
    pub now: &'a CheckRun,
    pub edits: TestEdits,
    /// By its command, or the scripts that it runs.
    pub may_stop_early: bool,
    /// The tests may need something that no copy of the base has, so failing there proves nothing.
    pub is_base_lacking: bool,
    pub base: Option<CheckRun>,
    pub new_tests_on_old_code: Option<CheckRun>,
    pub old_tests_on_new_code: Option<CheckRun>,
    /// The same once more, to tell a flaky test.
    pub old_tests_again: Option<CheckRun>,
    /// The task's files as they are.
    pub copy: Option<CheckRun>,
}

impl<'a> Trials<'a> {
    pub fn new(now: &'a CheckRun) -> Self {
        Self {
            now,
            edits: TestEdits::default(),
            may_stop_early: false,
            is_base_lacking: false,
            base: None,
            new_tests_on_old_code: None,
            old_tests_on_new_code: None,
            old_tests_again: None,
            copy: None,
        }
    }

    /// Whether the check passes, or fails only as the base does.
    pub fn is_no_worse(&self) -> bool {
        self.is_no_worse_than_base(self.now)
    }

    fn is_no_worse_than_base(&self, run: &CheckRun) -> bool {
        run.result.passed() || (self.fails_as_base(run) && !self.is_base_lacking)
    }

    pub fn fails_as_base(&self, run: &CheckRun) -> bool {
        let Some(base) = &self.base else { return false };
        let CheckRun { result, tests, .. } = run;
        run.fails_by_name()
            && result.exit_code == base.result.exit_code
            && tests.failures().all(|name| base.tests.fails(name))
            && tests.other_failures.is_subset(&base.tests.other_failures)
    }

    /// Whether a second run did without all that was newly wrong in the first.
    pub fn was_flaky(&self) -> bool {
        let is_clear = |copy: &CheckRun| {
            self.is_no_worse_than_base(copy)
                && copy.tests.is_reported == self.now.tests.is_reported
                && !self.is_unloaded_alike(copy)
        };
        !self.is_no_worse() && self.copy.as_ref().is_some_and(is_clear)
    }

    /// Whether the same files fail to load in another run. Its exit code may still differ: in a
    /// copy pytest goes on past such a file, and here it may have run no test at all.
    fn is_unloaded_alike(&self, other: &CheckRun) -> bool {
        let tests = &self.now.tests;
        !tests.unloaded.is_empty()
            && tests.failures().all(|name| other.tests.fails(name))
            && tests.other_failures.is_subset(&other.tests.other_failures)
    }

    /// Whether something fails on the base and not here, which might be due to the scratch copy.
    pub fn seems_to_fix(&self) -> bool {
        self.base.as_ref().is_some_and(|base| self.is_better_than(base))
    }

    pub fn fails_with_old_tests(&self) -> bool {
        let run = self.old_tests_on_new_code.as_ref();
        run.is_some_and(|run| self.is_better_than(run)) && !self.has_no_old_tests()
    }

    /// Whether the check fails without the new tests only for want of any, as one does that names
    /// them.
    pub fn has_no_old_tests(&self) -> bool {
        let (Some(base), Some(run)) = (&self.base, &self.old_tests_on_new_code) else {
            return false;
        };
        let has_found_none = run.tests.counts().is_some_and(|counts| counts.total() == 0);
        let are_all_new =
            !self.edits.to_old_tests && (self.now.tests.is_reported || !self.edits.to_settings);
        !run.result.passed()
            && run.result.exit_code == base.result.exit_code
            && !run.tests.has_failures()
            && !run.tests.did_not_build
            && (has_found_none || (are_all_new && !run.tests.is_reported))
    }

    /// Whether the task's own files do worse in a scratch copy than where they are.
    pub fn is_copy_unfit(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| self.is_better_than(copy))
    }

    /// Whether they fail there in a way that the base does not, so that the copy is not to blame.
    pub fn needs_more_than_its_files(&self) -> bool {
        let (Some(base), Some(copy)) = (&self.base, &self.copy) else { return false };
        let mut failures = self.failures_beyond_ours(copy);
        self.is_copy_unfit()
            && (base.result.passed() || failures.any(|name| base.tests.passes(name)))
    }

    fn is_better_than(&self, other: &CheckRun) -> bool {
        (self.now.result.passed() && !other.result.passed())
            || other.tests.did_not_build
            || self.failures_beyond_ours(other).next().is_some()
    }

    fn failures_beyond_ours<'b>(&'b self, other: &'b CheckRun) -> impl Iterator<Item = &'b String> {
        other.tests.failures().filter(|name| !self.now.tests.fails(name))
    }
}

/// The end of a sentence that lists the names, if there are any.
pub fn naming<S: AsRef<str>>(names: &[S]) -> String {
    if names.is_empty() { String::new() } else { format!(": {}", some_of(names)) }
}
