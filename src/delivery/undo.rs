//! Takes back a chain's last apply, revert or discard.

use std::fs;

use super::{
    discard::{existing_root, shelf_of, worktree_of},
    writing::{journal_of, write},
};
use crate::{
    domain::{
        delivery::{Delivery, DeliveryAction, Receipt},
        task::Task,
    },
    error::{Code, Error, IoContext, Result},
    jobs::Supervisor,
    store::StateDir,
    workspace::{Merge, Snapshots},
};

pub(super) fn run(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let (state_dir, last) = (&supervisor.store.dir, last_delivery(task)?);
    if !can_undo(state_dir, task) {
        return Err(Code::InvalidState.error(
            format!("the `{}` of task {} can no longer be undone", last.action, task.job.id),
            "What it replaced has been removed by `gc`, or was not kept by an older version.",
        ));
    }
    if last.action == DeliveryAction::Discard {
        let (worktree, shelf) = (worktree_of(task)?, shelf_of(task, last)?);
        shelf.require_free_place()?;
        let mark = supervisor.files.restoring_mark();
        fs::write(&mark, "").cannot("write", &mark)?;
        shelf.take_back()?;
        return Ok(Receipt { written: existing_root(worktree), ..Receipt::default() });
    }
    let journal = journal_of(state_dir, &last.job);
    let (snapshots, dir) = (Snapshots::open(state_dir.root())?, journal.dir()?);
    let mut merge = Merge::new(&snapshots, &dir);
    merge.add_reverse(&journal)?;
    write(supervisor, task, merge)
}

/// Whether what the task's last delivery replaced is still kept.
pub fn can_undo(state_dir: &StateDir, task: &Task) -> bool {
    let Ok(last) = last_delivery(task) else { return false };
    match last.action {
        DeliveryAction::Discard => shelf_of(task, last).is_ok_and(|shelf| shelf.path.exists()),
        _ => journal_of(state_dir, &last.job).has_edits(),
    }
}

pub(super) fn last_delivery(task: &Task) -> Result<&Delivery> {
    task.delivered().next_back().ok_or_else(|| Error::internal("there is no delivery to undo"))
}
