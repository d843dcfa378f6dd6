//! Which runs a comparison needs. None is made whose result could not change what is said.

use super::{
    Subject,
    scratch::{Reuse, ScratchRunner},
    separation::Separation,
};
use crate::{
    domain::{comparison::Trials, test_results::CheckRun},
    error::Result,
    id::TreeId,
};

pub(super) struct Schedule<'a, 'b, 'c> {
    pub runner: &'a mut ScratchRunner<'b>,
    /// Those of the checks that run tests.
    pub trials: &'a mut [Trials<'c>],
    pub subject: &'a Subject,
    pub separation: &'a Separation,
}

/// Where in the [`Trials`] a run goes.
type Slot<'c> = for<'t> fn(&'t mut Trials<'c>) -> &'t mut Option<CheckRun>;

/// What is to be tested.
struct Variant<'a> {
    title: &'static str,
    tree: &'a TreeId,
    reuse: Reuse,
}

impl<'c> Schedule<'_, '_, 'c> {
    /// Failures get a second try only the first time that the checks have run. `do_others_pass` is
    /// about the checks that run no tests.
    pub fn run(mut self, is_first_time: bool, do_others_pass: bool) -> Result<()> {
        self.run_base()?;
        let has_new_failures = !self.trials.iter().all(Trials::is_no_worse);
        if has_new_failures && is_first_time {
            self.retry_failures()?;
        } else if !has_new_failures && do_others_pass {
            self.cross_tests_and_code()?;
        }
        Ok(())
    }

    fn run_base(&mut self) -> Result<()> {
        let base = Variant { title: "The base", tree: &self.subject.base, reuse: Reuse::Allowed };
        self.fill(base, |trials| &mut trials.base, |trials| is_comparable(trials.now))?;
        for trials in self.trials.iter_mut() {
            trials.is_base_lacking |= self.runner.lacks_setup;
        }
        Ok(())
    }

    /// Tells a flaky test, before a repair is spent on it.
    fn retry_failures(&mut self) -> Result<()> {
        let (title, tree) = ("The task's files, for a second try", &self.subject.work.tree);
        self.fill(
            Variant { title, tree, reuse: Reuse::Never },
            |trials| &mut trials.copy,
            |trials| !trials.is_no_worse() && trials.base.is_some(),
        )
    }

    /// For work that would be accepted by its own tests.
    fn cross_tests_and_code(&mut self) -> Result<()> {
        let (subject, separation) = (self.subject, self.separation);
        let variant = |title, tree| Variant { title, tree, reuse: Reuse::Allowed };
        let old_tests = &separation.old_tests_on_new_code;
        if separation.test_edits.any {
            self.fill(
                variant("The new tests on the old code", &separation.new_tests_on_old_code),
                |trials| &mut trials.new_tests_on_old_code,
                |trials| trials.now.tests.is_reported,
            )?;
            self.fill(
                variant("The original tests on the new code", old_tests),
                |trials| &mut trials.old_tests_on_new_code,
                |_| true,
            )?;
        }
        self.fill(
            variant("The task's files", &subject.work.tree),
            |trials| &mut trials.copy,
            |trials| {
                // What `setup` has made may be out of date by now, and a copy makes it anew.
                let is_unconfirmed = trials.seems_to_fix() || subject.setup.is_some();
                (is_unconfirmed && !separation.test_edits.any)
                    || trials.fails_with_old_tests()
                    || subject.has_unrecorded_work
            },
        )?;
        let title = "The original tests on the new code, for a second try";
        self.fill(
            Variant { title, tree: old_tests, reuse: Reuse::Never },
            |trials| &mut trials.old_tests_again,
            Trials::fails_with_old_tests,
        )
    }

    /// Runs the checks for which `is_needed` holds, in one scratch copy.
    fn fill(
        &mut self,
        variant: Variant,
        slot: Slot<'c>,
        is_needed: impl Fn(&Trials<'c>) -> bool,
    ) -> Result<()> {
        let needed: Vec<&mut Trials> = self.trials.iter_mut().filter(|it| is_needed(it)).collect();
        let commands: Vec<&str> = needed.iter().map(|trials| &*trials.now.result.command).collect();
        let runs = self.runner.run(variant.title, variant.tree, &commands, variant.reuse)?;
        for (trials, run) in needed.into_iter().zip(runs) {
            *slot(trials) = Some(run);
        }
        Ok(())
    }
}

/// Otherwise it has failed in a way that neither the base nor a second try would explain.
fn is_comparable(run: &CheckRun) -> bool {
    let lacks_program = run.result.exit_code == Some(127) && !run.tests.is_reported;
    run.result.passed() || !(run.result.timed_out || run.tests.did_not_build || lacks_program)
}
