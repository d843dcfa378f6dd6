//! Puts back what a delivery had done when it failed or was killed.

use std::path::PathBuf;

use super::{discard::shelf_of, writing::journal_of};
use crate::{
    branches::remove_checkout,
    domain::{
        delivery::{Delivery, DeliveryAction},
        job::Status,
        task::Task,
    },
    error::Result,
    store::StateDir,
};

pub(super) fn put_back(state_dir: &StateDir, task: &Task, delivery: &Delivery) -> Result<()> {
    let Delivery { job, action } = delivery;
    match (action, task.delivered().next_back()) {
        _ if action.is_to_branch() => remove_checkout(&state_dir.worktree(job.id), &task.cwd),
        (DeliveryAction::Discard, _) => shelf_of(task, delivery)?.take_back(),
        (DeliveryAction::Undo, Some(last)) if last.action == DeliveryAction::Discard => {
            // With no mark the undo was refused: the worktree's place is taken, or `gc` has it.
            if state_dir.job(job.id).restoring_mark().exists() {
                shelf_of(task, last)?.put()?;
            }
            Ok(())
        }
        _ => journal_of(state_dir, job).roll_back(),
    }
}

/// Tries again the rollbacks that have failed, as far as the `next` delivery holds their directory.
pub(super) fn finish_earlier(
    state_dir: &StateDir,
    task: &Task,
    next: DeliveryAction,
) -> Result<()> {
    let holds_checkout = next != DeliveryAction::Discard && !next.is_to_branch();
    for earlier in &task.deliveries {
        let may_touch = holds_checkout || earlier.action == next;
        if !may_touch || left_half_done(state_dir, task, earlier).is_none() {
            continue;
        }
        match earlier.action {
            DeliveryAction::Discard => shelf_of(task, earlier)?.take_back()?,
            _ => journal_of(state_dir, &earlier.job).roll_back()?,
        }
    }
    Ok(())
}

/// Where the old files are, if a delivery failed and could not be rolled back either.
pub fn left_half_done(state_dir: &StateDir, task: &Task, delivery: &Delivery) -> Option<PathBuf> {
    if !delivery.job.has_ended() || delivery.job.status() == Status::Succeeded {
        return None;
    }
    if delivery.action == DeliveryAction::Discard {
        return Some(shelf_of(task, delivery).ok()?.files()).filter(|files| files.exists());
    }
    let has_edits = journal_of(state_dir, &delivery.job).has_edits();
    has_edits.then(|| state_dir.job(delivery.job.id).journal())
}
