//! Brings back the ignored files that a worker has written, before they would be lost on the
//! runner. They are in no snapshot, so that would be the end of them.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{connection::Connection, mirror::incoming_journal, placing::last_ready, terms};
use crate::{
    domain::{
        delivery::Worktree,
        placement::Placement,
        task::{Task, WarningKind},
    },
    error::{Code, IoContext, Result},
    id::JobId,
    jobs::Supervisor,
    project::Site,
    runner::{
        Halt, Need,
        engines::Engines,
        loose::{self, Arrivals, LooseFile},
        protocol::{Errand, Opened, Reply, Request},
        unless_stopped,
    },
    workspace::{Merge, Snapshots},
};

/// Puts them in the worktree here, where they count as any worktree's do. False if some may still
/// be only on the runner. Their placement then has to stay, and the task gets a warning.
pub fn rescue_ignored_work(supervisor: &Supervisor, task: &Task) -> Result<bool> {
    if !task.report.runner.as_ref().is_some_and(|runner| runner.seen.has_ignored_work) {
        return Ok(true);
    }
    let placements = supervisor.store.read(|db| db.placements_of(task.chain))?;
    let Some(placement) = last_ready(&placements) else { return Ok(true) };
    let problem = match unless_stopped(rescue(supervisor, task, placement)) {
        Ok(Some(())) => None,
        Ok(None) => Some("it was stopped".into()),
        Err(error) => Some(error.message),
    };
    supervisor.store.write(|db| {
        let task = db.task(task.job.id)?;
        let mut report = task.report.clone();
        report.withdraw(WarningKind::LeftOnRunner);
        if let Some(problem) = &problem {
            let (place, deadline) = (placement.describe(), placement.expires_at);
            let message = format!(
                "Not all the worker's ignored files could be brought back: {problem}. Copy what \
                 you want from {place}, which has them until {deadline:.0}."
            );
            report.warn(WarningKind::LeftOnRunner, message);
        }
        db.replace_report(&task, &report, &task.history)
    })?;
    Ok(problem.is_none())
}

fn rescue(supervisor: &Supervisor, task: &Task, placement: &Placement) -> Result<(), Halt> {
    let failed = |message| Err(Code::Unavailable.error(message, "Copy them yourself.").into());
    let engines = Engines::of(supervisor);
    if engines.fate(placement)?.is_some() {
        return Ok(());
    }
    let Some(worktree) = task.spec.worktree.as_ref().filter(|it| it.root.is_dir()) else {
        return failed("the worktree here is gone");
    };
    let runner = supervisor.settings.runner_named(&placement.runner)?;
    let (site, spec) = (Site::of(task), &task.spec);
    let need = Need { supervisor, site, spec, owner: task.chain, runs_worker: false };
    let connection = &Connection::dial(engines, placement.clone(), runner.silence)?;
    if !connection.begin::<Opened>(Errand::Serve(terms::of(&need, runner)?.into()))?.is_ready {
        return Ok(());
    }
    connection.send(&Request::Rescue)?;
    let keeper = Keeper { supervisor, connection, worktree };
    let has_all: bool = connection.answer(|reply| match reply {
        Some(Reply::Files(files)) => Ok(keeper.keep(keeper.receive(files)?.finish()?)?),
        Some(_) => Err(connection.out_of_turn()),
        None => Ok(()),
    })?;
    if has_all { Ok(()) } else { failed("they are over 20,000 files or 256 MiB") }
}

/// Finds a place for the ignored files that come from a runner. Each goes with its path and the
/// place where it has arrived.
pub(super) struct Keeper<'a> {
    pub supervisor: &'a Supervisor,
    pub connection: &'a Connection<'a>,
    pub worktree: &'a Worktree,
}

impl Keeper<'_> {
    pub fn receive(&self, files: Vec<LooseFile>) -> Result<Arrivals, Halt> {
        let arrivals = if loose::are_within_limits(files.iter()) {
            Arrivals::expect(files, &self.supervisor.files.dir)
        } else {
            Err(Code::Unavailable.error("its ignored files are too large", "Look at them there."))
        };
        let arrivals = arrivals.map_err(|error| self.connection.refuse(&error))?;
        self.connection.read_files(arrivals.places())?;
        Ok(arrivals)
    }

    /// In the worktree, unless one would replace a file there or become part of the work.
    fn keep(&self, files: Vec<(&Path, PathBuf)>) -> Result<()> {
        let (snapshots, root) = (self.snapshots()?, &self.worktree.root);
        let paths = Vec::from_iter(files.iter().map(|(path, _)| path.to_path_buf()));
        let rules = snapshots.ignore_rules(root, &paths)?;
        let mut ignored: HashSet<PathBuf> = rules.into_iter().map(|rule| rule.path).collect();
        for recorded in snapshots.list(root)? {
            ignored.remove(&recorded);
        }
        let (mut merge, mut has_no_place) = (Merge::new(&snapshots, root), HashSet::new());
        for (path, arrived) in &files {
            if !ignored.contains(*path) || !merge.add_new(path, arrived)? {
                has_no_place.insert(path.to_path_buf());
            }
        }
        let merged = merge.finish()?;
        incoming_journal(self.worktree).write_or_roll_back(&merged.edits)?;
        has_no_place.extend(merged.conflicts);
        let others = Vec::from_iter(files.into_iter().filter(|(it, _)| has_no_place.contains(*it)));
        if !others.is_empty() {
            self.keep_aside(&others)?;
        }
        Ok(())
    }

    /// In a new folder beside the worktree, which it returns.
    pub fn keep_aside(&self, files: &[(&Path, PathBuf)]) -> Result<PathBuf> {
        let folder = self.worktree.files_from_runner().join(JobId::random().prefix(8));
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        let snapshots = self.snapshots()?;
        let mut merge = Merge::new(&snapshots, &folder);
        files.iter().try_for_each(|(path, arrived)| merge.replace(path, Some(arrived)))?;
        incoming_journal(self.worktree).write_or_roll_back(&merge.finish()?.edits)?;
        Ok(folder)
    }

    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.supervisor.store.dir.root())
    }
}
