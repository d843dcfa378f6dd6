//! Readies a new worktree for testing: our copies of its dependencies, and then its `setup`.

use std::path::PathBuf;

use crate::{
    domain::{delivery::Worktree, evidence::CheckResult, task::Report},
    error::{Code, Result},
    evidence::checks::Shell,
    project::{Supplies, given},
    workspace::{Snapshots, worktree},
};

pub struct Furnishing<'a> {
    pub shell: &'a Shell<'a>,
    pub worktree: &'a Worktree,
    pub setup: Option<&'a str>,
    pub checks: &'a [String],
}

impl<'a> Furnishing<'a> {
    /// `make` makes the worktree, and `set_up` runs a script in it with its log at the given path.
    /// Returns what came of `setup`, if there is one.
    ///
    /// A `setup` may make the same files and folders itself, in a script that we cannot read. So
    /// one that fails beside our copies gets a second try, in a new worktree without them.
    pub fn run(
        &self,
        report: &mut Report,
        make: impl Fn() -> Result<()>,
        set_up: impl Fn(&str, PathBuf, &mut Report) -> Option<CheckResult>,
    ) -> Result<Option<CheckResult>> {
        let stopped = || {
            Code::Unavailable
                .error("it was stopped before the worktree was ready", "Continue the task.")
        };
        let files = self.shell.job.files;
        make()?;
        let mut supplies = self.supply(true)?;
        let mut outcome = None;
        if let Some(script) = self.setup {
            let mut result = set_up(script, files.setup_log(0), report).ok_or_else(stopped)?;
            if !result.timed_out && supplies.may_have_hindered(result.passed()) {
                worktree::remove(self.worktree)?;
                make()?;
                supplies = self.supply(false)?;
                let second = set_up(script, files.setup_log(1), report).ok_or_else(stopped)?;
                // If both fail, the first says more about why.
                if second.passed() || result.passed() {
                    result = second;
                }
            }
            if result.passed() {
                self.add_given_files()?;
                supplies.bring(None)?;
            }
            outcome = Some(result);
        }
        // A stop also makes a copy fail, and the next round has to make the worktree anew.
        if self.shell.job.stop.is_requested() {
            return Err(stopped());
        }
        supplies.warn(&self.shell.site, self.checks, report);
        Ok(outcome)
    }

    fn supply(&self, with_copies: bool) -> Result<Supplies<'a>> {
        let Shell { job, site, spec } = self.shell;
        let snapshots = Snapshots::open(job.state.root())?;
        let copy = spec.project.as_ref().map_or(&[][..], |project| &project.copy);
        let mut supplies = Supplies::find(self.worktree, copy, &snapshots, job.leash())?;
        supplies.prepare_annex()?;
        if with_copies {
            self.add_given_files()?;
            supplies.make_way()?;
            supplies.bring(self.setup)?;
        }
        supplies.isolate_python(site, self.checks)?;
        Ok(supplies)
    }

    fn add_given_files(&self) -> Result<()> {
        let Some(folder) = self.shell.job.given_files else { return Ok(()) };
        given::copy(folder, &given::list(folder), &self.worktree.root)
    }
}
