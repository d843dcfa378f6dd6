//! Deliveries: applying, discarding or reverting a chain's work, and undoing any of those; or
//! putting it on a branch.
//!
//! Each is a job, so it has its directory to itself and outlives its server. Each is all or
//! nothing: after an error or a crash, [`rollback`] puts back whatever had been done.

mod apply;
mod commit;
mod discard;
mod proposer;
mod recheck;
mod revert;
mod rollback;
mod undo;
mod writing;

use std::path::PathBuf;

use commit::Committer;
pub use rollback::left_half_done;
pub use undo::can_undo;
pub use writing::journal_of;

use crate::{
    branches::remove_checkout,
    domain::{
        delivery::{Delivery, DeliveryAction, Receipt},
        job::{Job, Outcome},
        task::Task,
    },
    error::{Error, Result},
    jobs::{JobHandler, Supervisor},
    runner::remote::{Remover, rescue_ignored_work},
    store::{StateDir, Store},
    workspace::Snapshots,
};

pub struct DeliveryJob;

impl JobHandler for DeliveryJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, .. } = supervisor;
        // On macOS, it may be a server of 0.1.0 that has asked for it.
        store.write(|db| db.guard_delivery(*id))?;
        let (task, action) = store.read(|db| db.delivery(*id))?;
        let error = match deliver(supervisor, &task, action) {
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
        Ok(supervisor.failed_with(error))
    }

    /// The directory must be freed even if this fails. The task then says so, and its next delivery
    /// tries again.
    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let (task, action) = store.read(|db| db.delivery(job.id))?;
        let delivery = Delivery { job: job.clone(), action };
        if let Err(error) = rollback::put_back(&store.dir, &task, &delivery) {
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
        (DeliveryAction::Discard, _) => discard::worktree_of(task)?.root.clone(),
        (DeliveryAction::Undo, _) => undo::last_delivery(task)?.job.dir.clone().unwrap_or_default(),
        (DeliveryAction::Apply, Some(work)) if task.wide_area.is_some() => {
            let paths = Snapshots::open(state_dir.root())?.paths_of(&work)?;
            let stays_inside = paths.iter().all(|path| path.starts_with(&area.prefix));
            if stays_inside { task.cwd.clone() } else { task.destination() }
        }
        _ => task.cwd.clone(),
    };
    Ok(Some(dir))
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
    rollback::finish_earlier(&supervisor.store.dir, task, action)?;
    let needs_recheck = action == DeliveryAction::Apply && task.needs_recheck();
    if (needs_recheck && !recheck::run(supervisor, task)?) || supervisor.stop.is_requested() {
        return Ok(None);
    }
    let frees_runner = rescue_ignored_work(supervisor, task)?;
    let receipt = match action {
        DeliveryAction::Apply => apply::run(supervisor, task),
        DeliveryAction::Revert => revert::run(supervisor, task),
        DeliveryAction::Discard => discard::run(supervisor, task),
        DeliveryAction::Undo => undo::run(supervisor, task),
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
