//! Brings back the ignored files that a worker has written, before their placement is removed. They
//! are in no snapshot, so that would be the end of them.

use std::{collections::HashSet, fs};

use super::{connection::Connection, mirror::incoming_journal, terms};
use crate::{
    domain::{delivery::Worktree, placement::PlacementState, task::Task},
    error::{Code, IoContext, Result},
    jobs::Supervisor,
    project::Site,
    runner::{
        Halt, Need,
        engines::Engines,
        protocol::{Errand, LooseFile, MOST_RESCUED, Opened, Reply, Request},
        unless_stopped,
    },
    workspace::{Merge, Snapshots, is_plain_path},
};

/// Puts them in the worktree here, where they count as any worktree's do. False if they may still be
/// only on the runner, whose placement then has to stay.
pub fn rescue_ignored_work(supervisor: &Supervisor, task: &Task) -> bool {
    let has_any = task.report.runner.as_ref().is_some_and(|runner| runner.seen.has_ignored_work);
    let Some(worktree) = task.spec.worktree.as_ref().filter(|it| has_any && it.root.is_dir())
    else {
        return true;
    };
    let rescued = unless_stopped(rescue(supervisor, task, worktree));
    if let Err(error) = &rescued {
        tracing::warn!(task = %task.job.id, ?error, "cannot bring the ignored files back");
    }
    matches!(rescued, Ok(Some(())))
}

fn rescue(supervisor: &Supervisor, task: &Task, worktree: &Worktree) -> Result<(), Halt> {
    let Supervisor { store, settings, stop, .. } = supervisor;
    let (engines, placements) =
        (Engines { settings, stop }, store.read(|db| db.placements_of(task.chain))?);
    let ready = placements.into_iter().rfind(|it| matches!(it.state, PlacementState::Ready(_)));
    let Some(placement) = ready else { return Ok(()) };
    if engines.fate(&placement)?.is_some() {
        return Ok(());
    }
    let runner = settings.runner_named(&placement.runner)?;
    let (site, spec) = (Site::of(task), &task.spec);
    let need = Need { supervisor, site, spec, owner: task.chain, runs_worker: false };
    let connection = Connection::dial(engines, placement, runner.silence)?;
    if !connection.begin::<Opened>(Errand::Serve(terms::of(&need, runner)?.into()))?.is_ready {
        return Ok(());
    }
    connection.send(&Request::Rescue)?;
    connection.answer(|reply| match reply {
        Some(Reply::Files(files)) => take(&connection, &files, supervisor, worktree),
        Some(_) => Err(connection.out_of_turn()),
        None => Ok(()),
    })
}

fn take(
    connection: &Connection,
    files: &[LooseFile],
    supervisor: &Supervisor,
    worktree: &Worktree,
) -> Result<(), Halt> {
    let size = files.iter().fold(0, |size: u64, file| size.saturating_add(file.size));
    if size > MOST_RESCUED || !files.iter().all(|file| is_plain_path(&file.path)) {
        let message = "its ignored files are too large, or lie outside the worktree";
        return Err(connection.refuse(&Code::Unavailable.error(message, "Look at them there.")));
    }
    let (snapshots, folder) =
        (Snapshots::open(supervisor.store.dir.root())?, &supervisor.files.dir);
    let arrivals = tempfile::tempdir_in(folder).cannot("write to", folder)?;
    let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
    // Any other would change the work that has been reviewed.
    let ignored = snapshots.ignore_rules(&worktree.root, &paths)?;
    let ignored: HashSet<_> = ignored.into_iter().map(|rule| rule.path).collect();
    let recorded: HashSet<_> = snapshots.list(&worktree.root)?.into_iter().collect();
    let (mut merge, mut has_all) = (Merge::new(&snapshots, &worktree.root), true);
    for (number, LooseFile { path, size, mode }) in files.iter().enumerate() {
        let arrival = arrivals.path().join(number.to_string());
        connection.read_files(vec![(arrival.clone(), *size)])?;
        if ignored.contains(path) && !recorded.contains(path) && !mode.is_privileged() {
            merge.add_new(path, fs::read(&arrival).cannot("read", &arrival)?, *mode)?;
        } else {
            has_all = false;
        }
    }
    let merged = merge.finish()?;
    incoming_journal(worktree).write_or_roll_back(&merged.edits)?;
    if has_all && merged.conflicts.is_empty() {
        return Ok(());
    }
    let message = "some of its ignored files have no free place in the worktree here";
    Err(Code::Conflict.error(message, "Look at them there.").into())
}
