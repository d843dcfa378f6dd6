//! Deliveries: applying, discarding or reverting a chain's work, and undoing any of those; or
//! putting it on a branch.
//!
//! Each is a job, so it has its directory to itself and outlives its server. Each is all or nothing:
//! after an error or a crash, [`DeliveryJob::salvage`] puts back whatever had been done.

mod commit;
mod proposer;
mod recheck;
mod revert;

use std::{fs, path::PathBuf};

use commit::Committer;

use crate::{
    branches::remove_checkout,
    domain::{
        delivery::{Delivery, DeliveryAction, Receipt, Worktree},
        evidence::{Candidate, some_of},
        job::{FailureKind, Job, Outcome, Status},
        review::Review,
        task::Task,
    },
    error::{Code, Error, IoContext, Result},
    evidence::leftovers,
    jobs::{JobHandler, Supervisor},
    runner::remote::{Remover, rescue_ignored_work},
    store::{StateDir, Store},
    workspace::{Journal, Merge, Snapshots, worktree::Shelf},
};

pub struct DeliveryJob;

impl JobHandler for DeliveryJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, .. } = supervisor;
        // On macOS, it may be a server of 0.1.0 that has asked for it.
        store.write(|db| db.guard_delivery(*id))?;
        let (task, action) = store.read(|db| db.delivery(*id))?;
        let mut error = match deliver(supervisor, &task, action) {
            Ok(Some(Delivered { receipt, frees_runner })) => {
                let placements = store.write(|db| {
                    db.append_receipt(*id, &receipt)?;
                    db.end_job(*id, Outcome::Succeeded)?;
                    if frees_runner { db.give_up_placements(task.chain) } else { Ok(Vec::new()) }
                })?;
                // Afterwards, so that a slow runner keeps nobody waiting.
                Remover::of(supervisor).try_to_remove(&placements);
                return Ok(Outcome::Succeeded);
            }
            Ok(None) => return Ok(Outcome::Stopped),
            Err(error) => error,
        };
        self.salvage(store, &store.read(|db| db.job(*id))?)?;
        if action.is_to_branch() && supervisor.stop.is_requested() {
            return Ok(Outcome::Stopped);
        }
        error.message = supervisor.settings.secrets.redact(error.message);
        Ok(Outcome::Failed(FailureKind::of_error(error)))
    }

    /// The directory must be freed even if this fails. The task then says so, and its next delivery
    /// tries again.
    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let (task, action) = store.read(|db| db.delivery(job.id))?;
        let put_back = match (action, task.delivered().next_back()) {
            _ if action.is_to_branch() => remove_checkout(&store.dir.worktree(job.id), &task.cwd),
            (DeliveryAction::Undo, Some(last)) if last.action == DeliveryAction::Discard => {
                // Unless the undo was refused, because the worktree's place is taken or `gc` has it.
                let shelf = shelf_of(&task, last)?;
                if is_being_restored(&store.dir, job) { shelf.put() } else { Ok(()) }
            }
            _ => roll_back(&store.dir, &task, &Delivery { job: job.clone(), action }),
        };
        if let Err(error) = put_back {
            tracing::error!(job = %job.id, ?error, "cannot roll the delivery back");
        }
        Ok(())
    }
}

/// The directory that the delivery has to have to itself.
pub fn directory(
    state_dir: &StateDir,
    task: &Task,
    action: DeliveryAction,
) -> Result<Option<PathBuf>> {
    let area = task.area();
    let dir = match (action, task.approved_work()) {
        _ if action.is_to_branch() => return Ok(None),
        (DeliveryAction::Discard, _) => worktree_of(task)?.root.clone(),
        (DeliveryAction::Undo, _) => last_delivery(task)?.job.dir.clone().unwrap_or_default(),
        (DeliveryAction::Apply, Some(work)) if task.wide_area.is_some() => {
            let paths = Snapshots::open(state_dir.root())?.paths_of(&work)?;
            let stays_inside = paths.iter().all(|path| path.starts_with(&area.prefix));
            if stays_inside { task.cwd.clone() } else { task.destination() }
        }
        _ => task.cwd.clone(),
    };
    Ok(Some(dir))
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

pub fn journal_of(state_dir: &StateDir, job: &Job) -> Journal {
    Journal::new(state_dir.job(job.id).journal(), &job.dir.clone().unwrap_or_default())
}

struct Delivered {
    receipt: Receipt,
    /// Nothing of the chain is left that only its runner has.
    frees_runner: bool,
}

/// `None` if it was stopped before it changed anything.
fn deliver(
    supervisor: &Supervisor,
    task: &Task,
    action: DeliveryAction,
) -> Result<Option<Delivered>> {
    let state_dir = &supervisor.store.dir;
    for earlier in &task.deliveries {
        let holds_checkout = action != DeliveryAction::Discard && !action.is_to_branch();
        let may_touch = holds_checkout || earlier.action == action;
        if may_touch && left_half_done(state_dir, task, earlier).is_some() {
            roll_back(state_dir, task, earlier)?;
        }
    }
    let needs_recheck = action == DeliveryAction::Apply && task.needs_recheck();
    if (needs_recheck && !recheck::run(supervisor, task)?) || supervisor.stop.is_requested() {
        return Ok(None);
    }
    let frees_runner = rescue_ignored_work(supervisor, task)?;
    let receipt = match action {
        DeliveryAction::Apply => apply(supervisor, task),
        DeliveryAction::Revert => revert::run(supervisor, task),
        DeliveryAction::Discard => discard(supervisor, task),
        DeliveryAction::Undo => undo(supervisor, task),
        DeliveryAction::Commit => to_branch(supervisor, task, Committer::commit),
        DeliveryAction::PullRequest => to_branch(supervisor, task, Committer::open_pull_request),
        DeliveryAction::Unknown => Err(Error::internal("the delivery is of an unknown kind")),
    };
    Ok(Some(Delivered { receipt: receipt?, frees_runner }))
}

fn to_branch<'a>(
    supervisor: &'a Supervisor,
    task: &'a Task,
    act: fn(&Committer<'a>) -> Result<Receipt>,
) -> Result<Receipt> {
    let receipt = act(&Committer::new(supervisor, task)?)?;
    remove_checkout(&supervisor.store.dir.worktree(supervisor.id), &task.cwd)?;
    Ok(receipt)
}

fn apply(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let work = task.approved_work().ok_or_else(|| {
        let message = format!("task {} has no snapshot of approved work", task.job.id);
        Code::InvalidState.error(message, "Copy its files from the worktree yourself.")
    })?;
    let (snapshots, dir) = (Snapshots::open(supervisor.store.dir.root())?, task.destination());
    require_same_submodules(&snapshots, task, &work)?;
    let snapshot = task.review.as_ref().and_then(Review::seen);
    // The task is read anew, as the checks may just have run again.
    let task = &supervisor.store.read(|db| db.task(task.job.id))?;
    let left_out = leftovers::find(&snapshots, task, snapshot.as_ref().unwrap_or(&work.work));

    let mut merge = Merge::new(&snapshots, &dir);
    merge.add(&work, &[task.area().root])?;
    let receipt = write(supervisor, task, merge)?;
    Ok(Receipt { snapshot, left_out: task.area().names(left_out), ..receipt })
}

/// A submodule's commit is in the user's index, which we never write.
fn require_same_submodules(snapshots: &Snapshots, task: &Task, work: &Candidate) -> Result<()> {
    let mut missing = Vec::new();
    for change in snapshots.repository_changes(work)? {
        if change.is_of_submodule() && !change.is_made_in(&task.destination(), snapshots)? {
            missing.push(change.path);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(Code::Conflict.error(
        format!(
            "the work adds, removes or updates these submodules, and an apply writes only files: {}",
            some_of(&task.area().names(missing))
        ),
        "Nothing was changed. `git submodule status` in the worktree shows their commits. Do the \
         same in the checkout, stage it with `git add`, and try again.",
    ))
}

fn discard(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let worktree = worktree_of(task)?;
    let removed = existing_root(worktree);
    Shelf::new(worktree, supervisor.id).put()?;
    Ok(Receipt { removed, ..Receipt::default() })
}

fn undo(supervisor: &Supervisor, task: &Task) -> Result<Receipt> {
    let (state_dir, last) = (&supervisor.store.dir, last_delivery(task)?);
    let nothing_kept = || {
        Code::InvalidState.error(
            format!("the `{}` of task {} can no longer be undone", last.action, task.job.id),
            "What it replaced has been removed by `gc`, or was not kept by an older version.",
        )
    };
    if last.action == DeliveryAction::Discard {
        let (worktree, shelf) = (worktree_of(task)?, shelf_of(task, last)?);
        if !shelf.path.exists() {
            return Err(nothing_kept());
        }
        shelf.require_free_place()?;
        let mark = supervisor.files.restoring_mark();
        fs::write(&mark, "").cannot("write", &mark)?;
        shelf.take_back()?;
        return Ok(Receipt { written: existing_root(worktree), ..Receipt::default() });
    }
    let journal = journal_of(state_dir, &last.job);
    if !journal.has_edits() {
        return Err(nothing_kept());
    }
    let (snapshots, dir) = (Snapshots::open(state_dir.root())?, journal.dir()?);
    let mut merge = Merge::new(&snapshots, &dir);
    merge.add_reverse(&journal)?;
    write(supervisor, task, merge)
}

/// Writes the merge to the user's directory, unless any of it conflicts.
fn write(supervisor: &Supervisor, task: &Task, mut merge: Merge) -> Result<Receipt> {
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

fn roll_back(state_dir: &StateDir, task: &Task, delivery: &Delivery) -> Result<()> {
    match delivery.action {
        DeliveryAction::Discard => shelf_of(task, delivery)?.take_back(),
        _ => journal_of(state_dir, &delivery.job).roll_back(),
    }
}

fn is_being_restored(state_dir: &StateDir, undo: &Job) -> bool {
    state_dir.job(undo.id).restoring_mark().exists()
}

fn last_delivery(task: &Task) -> Result<&Delivery> {
    task.delivered().next_back().ok_or_else(|| Error::internal("there is no delivery to undo"))
}

fn worktree_of(task: &Task) -> Result<&Worktree> {
    task.spec.worktree.as_ref().ok_or_else(|| Error::internal("the task has no worktree"))
}

fn shelf_of<'a>(task: &'a Task, discard: &Delivery) -> Result<Shelf<'a>> {
    Ok(Shelf::new(worktree_of(task)?, discard.job.id))
}

fn existing_root(worktree: &Worktree) -> Vec<String> {
    Vec::from_iter(worktree.root.exists().then(|| worktree.root.to_string_lossy().into_owned()))
}
