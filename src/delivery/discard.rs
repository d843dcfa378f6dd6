//! Sets a chain's worktree aside, on a shelf from which an undo can take it back.

use crate::{
    domain::{
        delivery::{Delivery, Receipt, Worktree},
        task::Task,
    },
    error::{Error, Result},
    jobs::Supervisor,
    workspace::worktree::Shelf,
};

pub(super) fn run(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let worktree = worktree_of(task)?;
    let removed = existing_root(worktree);
    Shelf::new(worktree, supervisor.id).put()?;
    Ok(Receipt { removed, ..Receipt::default() })
}

pub(super) fn worktree_of(task: &Task) -> Result<&Worktree> {
    task.spec.worktree.as_ref().ok_or_else(|| Error::internal("the task has no worktree"))
}

pub(super) fn shelf_of<'a>(task: &'a Task, discard: &Delivery) -> Result<Shelf<'a>> {
    Ok(Shelf::new(worktree_of(task)?, discard.job.id))
}

/// For a receipt: the worktree's path, if it is there.
pub(super) fn existing_root(worktree: &Worktree) -> Vec<String> {
    if worktree.root.exists() { vec![worktree.root.to_string_lossy().into()] } else { Vec::new() }
}
