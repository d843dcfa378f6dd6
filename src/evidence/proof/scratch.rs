//! Runs checks on a tree, in a scratch copy that is made for that run and then removed.
//!
//! A copy is never used twice, since builds and caches of one tree could pass for another's.

use std::fmt::Write;

use super::{Prover, Subject, circumstances::Circumstances};
use crate::{
    domain::{
        delivery::{Carry, Worktree},
        task::{Report, WarningKind},
        test_results::CheckRun,
    },
    error::{Code, Error, IoContext, Result},
    evidence::{checks::Shell, furnish::Furnishing, reports::Place},
    id::TreeId,
    project::reach,
    store::TrialCache,
    text::{self, markdown::fenced},
    workspace::{
        Snapshots,
        worktree::{Scratch, remove_scratch},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reuse {
    Allowed,
    Never,
}

pub(super) struct ScratchRunner<'a> {
    /// The one that ran the checks in the task's own directory.
    origin: &'a Shell<'a>,
    snapshots: &'a Snapshots,
    circumstances: &'a Circumstances,
    scratch: Worktree,
    shell: Shell<'a>,
    cache: TrialCache,
    trusts_cache: bool,
    /// `setup` has changed recorded files, so a tree already holds what it makes.
    is_setup_recorded: bool,
    /// `setup` has failed, and the copies since are without what it would have made.
    pub lacks_setup: bool,
    log: String,
}

impl<'a> ScratchRunner<'a> {
    pub fn new(
        prover: &'a Prover<'a>,
        snapshots: &'a Snapshots,
        subject: &Subject,
        circumstances: &'a Circumstances,
    ) -> Self {
        let Shell { job, site, spec } = &prover.shell;
        let scratch = Worktree {
            repository: site.checkout().into(),
            root: job.state.scratch(job.id),
            branch: None,
            commit: None,
            carry: Carry::default(),
            setup: subject.setup.clone(),
        };
        let site = site.in_copy(&scratch);
        Self {
            origin: &prover.shell,
            trusts_cache: prover.trusts_cache,
            is_setup_recorded: subject.warning(WarningKind::SetupChangedFiles).is_some(),
            lacks_setup: false,
            snapshots,
            circumstances,
            scratch,
            shell: Shell { job: *job, site, spec },
            cache: TrialCache::open(job.state),
            log: String::new(),
        }
    }

    /// Returns the end of each run's output, as Markdown.
    pub fn close(self) -> String {
        if let Err(error) = remove_scratch(&self.scratch.root) {
            tracing::warn!(?error, "cannot remove the scratch copy");
        }
        self.log
    }

    /// A run for each command, in order.
    pub fn run(
        &mut self,
        title: &str,
        tree: &TreeId,
        commands: &[&str],
        reuse: Reuse,
    ) -> Result<Vec<CheckRun>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        // An edit to a dependency is in no key.
        let is_cached =
            reuse == Reuse::Allowed && self.circumstances.edited_dependencies.is_empty();
        let key = self.key(tree);
        let _turn = if is_cached { Some(self.take_turn(&key)?) } else { None };
        let mut is_furnished = false;
        let mut runs = Vec::new();
        for command in commands {
            let key = format!("{key}\n{command}");
            if is_cached
                && self.trusts_cache
                && let Some(run) = self.cache.get(&key)
            {
                self.add_to_log(&format!("{title}, from an earlier run"), &run);
                runs.push(run);
                continue;
            }
            if !is_furnished {
                self.furnish(tree, commands)?;
                is_furnished = true;
            }
            let log = self.origin.job.files.scratch_log();
            let run = self
                .shell
                .check_at(Place::Scratch, &self.moved(command), log)
                .ok_or_else(stopped)?;
            // A failure that names no test may be a missing program, or a network that was down.
            let is_telling = run.result.passed() || run.tests.is_reported;
            if is_cached && is_telling && run.result.exit_code.is_some() && !self.lacks_setup {
                self.cache.put(&key, &run);
            }
            self.add_to_log(title, &run);
            runs.push(run);
        }
        Ok(runs)
    }

    fn key(&self, tree: &TreeId) -> String {
        let Shell { site, spec, .. } = self.origin;
        let inside = site.dir.strip_prefix(site.top()).ok();
        let way = (site.checkout(), inside, &self.scratch.setup, spec.sandbox);
        format!("{tree} {way:?} {}", text::digest(&self.circumstances.stamp))
    }

    fn take_turn(&self, key: &str) -> Result<std::fs::File> {
        let job = self.origin.job;
        while !job.stop.is_requested() {
            let turn = self.cache.try_turn(key).cannot("write to", job.state.root())?;
            if let Some(turn) = turn {
                return Ok(turn);
            }
        }
        Err(stopped())
    }

    fn furnish(&mut self, tree: &TreeId, commands: &[&str]) -> Result<()> {
        let checks: Vec<String> = commands.iter().map(|command| self.moved(command)).collect();
        let mut report = Report::default();
        if !self.try_to_furnish(tree, &checks, &mut report)? {
            // It may have tripped over what it made before, which the tree already holds.
            self.scratch.setup = None;
            self.lacks_setup = !self.is_setup_recorded;
            self.try_to_furnish(tree, &checks, &mut report)?;
        }
        match self.way_out(&checks, &report) {
            Some(how) => Err(Code::Unavailable.error(format!("in a scratch copy, {how}"), "")),
            None => Ok(()),
        }
    }

    /// How one of the checks would get past the copy.
    fn way_out(&self, checks: &[String], report: &Report) -> Option<String> {
        let leak = report.warning(WarningKind::UsesCheckout);
        if let Some((_, how)) = leak.and_then(|warning| warning.message.split_once(": ")) {
            return Some(how.trim_end_matches('.').into());
        }
        let (dir, Worktree { root, repository, .. }) = (&self.shell.site.dir, &self.scratch);
        checks.iter().find_map(|check| reach::way_out(check, dir, root, repository))
    }

    /// False if `setup` fails.
    fn try_to_furnish(
        &self,
        tree: &TreeId,
        checks: &[String],
        report: &mut Report,
    ) -> Result<bool> {
        let (shell, worktree, job) = (&self.shell, &self.scratch, self.origin.job);
        let Circumstances { area, copied, .. } = self.circumstances;
        let scratch = Scratch {
            top: self.origin.site.top(),
            checkout: &worktree.repository,
            area,
            tree,
            others: copied,
        };
        let make = || {
            remove_scratch(&worktree.root)?;
            scratch.create(&worktree.root, self.snapshots, &job.leash())?;
            std::fs::create_dir_all(&shell.site.dir).cannot("create", &shell.site.dir)
        };
        let setup = Furnishing { shell, worktree, setup: worktree.setup.as_deref(), checks }.run(
            report,
            make,
            |script, _, _| shell.run(script, job.files.scratch_log()),
        )?;
        Ok(setup.is_none_or(|setup| setup.passed()))
    }

    /// A check in place may name the project by its whole path. It then names the copy, if the
    /// shell takes that path as it is.
    fn moved(&self, command: &str) -> String {
        let (from, to) =
            (self.origin.site.top().to_string_lossy(), self.scratch.root.to_string_lossy());
        let is_in_name = |each: char| each.is_alphanumeric() || "-_.".contains(each);
        if !to.chars().all(|each| is_in_name(each) || each == '/') {
            return command.into();
        }
        let mut parts = command.split(&*from);
        let mut moved = parts.next().unwrap_or_default().to_owned();
        for rest in parts {
            let is_whole = !moved.ends_with(is_in_name) && !rest.starts_with(is_in_name);
            moved += if is_whole { &to } else { &from };
            moved += rest;
        }
        moved
    }

    fn add_to_log(&mut self, title: &str, CheckRun { result, .. }: &CheckRun) {
        let output = fenced(&format!("$ {}\n{}", result.command, result.output_tail));
        let _ = write!(self.log, "\n## {title}: {}\n\n{output}\n", result.ending());
    }
}

fn stopped() -> Error {
    Code::Unavailable.error("it was stopped", "Check again.")
}
