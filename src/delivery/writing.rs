//! How an apply, a revert and an undo write to the user's directory.

use crate::{
    domain::{delivery::Receipt, evidence::some_of, job::Job, task::Task},
    error::{Code, Result},
    jobs::Supervisor,
    store::StateDir,
    workspace::{Journal, Merge},
};

/// Writes the merge to the user's directory, unless any of it conflicts.
pub(super) fn write(supervisor: &Supervisor, task: &Task, mut merge: Merge) -> Result<Receipt> {
    for earlier in &task.deliveries {
        merge.supply_from(&journal_of(&supervisor.store.dir, &earlier.job));
    }
    // Every later call needs the task's directory, even if it has lost its last file.
    let area = task.area();
    merge.spare([area.prefix.clone()]);
    let merged = merge.finish()?;
    if !merged.conflicts.is_empty() {
        let files = some_of(&area.names(merged.conflicts));
        return Err(Code::Conflict.error(
            format!(
                "these files have since changed in the same places, or something else is in \
                 their way: {files}"
            ),
            "Nothing was changed. Set those edits aside and try again, \
             or merge the task's diff by hand.",
        ));
    }
    let edits = merged.edits;
    Journal::new(supervisor.files.journal(), &task.cwd).write(&edits)?;
    let (written, removed) = (area.names(edits.written()), area.names(edits.removed()));
    Ok(Receipt { written, removed, ..Receipt::default() })
}

pub fn journal_of(state_dir: &StateDir, job: &Job) -> Journal {
    Journal::new(state_dir.job(job.id).journal(), &job.dir.clone().unwrap_or_default())
}
