//! Undoes a chain that worked in place.

use super::writing::write;
use crate::{
    domain::{
        delivery::Receipt,
        evidence::{Candidate, Trees, some_of},
        task::Task,
    },
    error::{Code, Result},
    jobs::Supervisor,
    workspace::{Merge, Snapshots, Surroundings, is_repository},
};

/// It goes round by round, newest first, so that edits between the rounds stay.
pub(super) fn run(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let chain = supervisor.store.read(|db| db.chain(task.chain))?;
    let snapshots = Snapshots::open(supervisor.store.dir.root())?;
    let mut merge = Merge::new(&snapshots, &task.cwd);
    for round in chain.iter().rev().filter(|round| !round.history.attempts.is_empty()) {
        let trees = trees_of(round)?;
        // Up to `latest`, so that what its checks wrote is undone too.
        let work = Candidate {
            base: snapshots.without_unignored(trees.start_of_round())?,
            work: snapshots.without_unignored(trees.latest.clone())?,
        };
        let surroundings = snapshots.surroundings(trees.surroundings.as_ref())?;
        refuse_moved_repositories(&snapshots, round, &work)?;
        refuse_moved_files(&snapshots, round, &work, &surroundings)?;
        merge.spare(surroundings.bare_folders());
        merge.add(&work.reversed(), std::slice::from_ref(&task.cwd))?;
    }
    write(supervisor, task, merge)
}

fn trees_of(round: &Task) -> Result<&Trees> {
    let (id, evidence) = (round.job.id, &round.report.evidence);
    let Some(trees) = evidence.current_trees() else {
        let message = format!("task {id} has no snapshot to go back to");
        return Err(Code::InvalidState.error(message, "Undo its edits with git."));
    };
    let reason = match &evidence.irreversible {
        Some(reason) => reason.clone(),
        None if trees.before_manifest.is_none() && !evidence.unrecorded.is_empty() => {
            format!("an older version kept no record of {}", some_of(&evidence.unrecorded))
        }
        None => return Ok(trees),
    };
    Err(Code::InvalidState.error(
        format!("task {id} cannot be reverted, because {reason}"),
        "Read its diff, and undo what you want to with `git apply -R`.",
    ))
}

/// An ignored file that was moved looks like a new one, which a revert would delete.
fn refuse_moved_files(
    snapshots: &Snapshots,
    round: &Task,
    work: &Candidate,
    surroundings: &Surroundings,
) -> Result<()> {
    let (dir, area) = (&round.cwd, round.area());
    let began = round.job.started_at().unwrap_or(round.job.created_at);
    let moved = snapshots.moved_in(dir, work, surroundings, began)?;
    if moved.is_empty() {
        return Ok(());
    }
    let mut message = format!(
        "a revert would delete files that hold content from before the task: {}",
        some_of(&area.names(moved))
    );
    let gone = surroundings.vanished(dir);
    if !gone.is_empty() {
        message += &format!(". They may have been {}", some_of(&area.names(gone)));
    }
    Err(Code::InvalidState.error(
        message,
        "Nothing was changed. Move them back, or out of the project, then revert again.",
    ))
}

/// A revert would move a repository's files back, and leave its history behind.
fn refuse_moved_repositories(snapshots: &Snapshots, round: &Task, work: &Candidate) -> Result<()> {
    let (mut gone, mut arrived) = (Vec::new(), Vec::new());
    for change in snapshots.repository_changes(work)? {
        let is_there = is_repository(&round.cwd.join(&change.path));
        if change.new.is_none() && !is_there {
            gone.push(change.path);
        } else if change.old.is_none() && is_there {
            arrived.push(change.path);
        }
    }
    if gone.is_empty() || arrived.is_empty() {
        return Ok(());
    }
    let [gone, arrived] = [gone, arrived].map(|paths| some_of(&round.area().names(paths)));
    Err(Code::InvalidState.error(
        format!("a revert cannot move a repository, and {gone} seems to have become {arrived}"),
        "Nothing was changed. Move it back, or out of the project, then revert again.",
    ))
}
