//! Tasks. A task is one round of work by a worker; continuing it makes the next task of a chain.
//!
//! In the caller's process, [`new`] records a task, with the [`options`] given and a [`brief`] for
//! the worker. In its supervisor, [`execute`] makes the attempts and gathers the evidence. Each
//! attempt is [`asking`] the worker, which may take more than one [`worker_run`], and then
//! [`checking`]. A [`check_job`] does only the latter. Both go through the task's runner.

pub mod abilities;
mod asking;
mod brief;
mod check_job;
mod checking;
mod ending;
mod execute;
mod mailbox;
mod meter;
pub mod new;
pub mod options;
mod quota;
mod recording;
mod trace;
mod worker_run;
mod worktree;

pub use brief::add_failed_checks;
pub use check_job::check_again;
pub use recording::Recording;
pub use trace::TraceLine;

use crate::{
    domain::job::{Job, Outcome},
    error::Result,
    evidence::changes::ChangeRecorder,
    jobs::{JobHandler, Supervisor},
    runner::remote,
    store::Store,
};

pub struct TaskJob;

impl JobHandler for TaskJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        execute::run(supervisor)
    }

    /// The directory is still the task's, so this is the last chance to see what the worker did.
    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let task = store.read(|db| db.task(job.id))?;
        let mut report = task.report.clone();
        if task.spec.runner.is_some() {
            // If it fails, the next job tries again, and the snapshot shows the files meanwhile.
            if let Some(worktree) = &task.spec.worktree {
                let _ = remote::incoming_journal(worktree).roll_back();
            }
            report.note_lost_runner("its supervisor died, which closed the link");
        }
        if ChangeRecorder::new(&store.dir, &task).after_worker(&mut report, &task.history) {
            report.forbid_revert(
                "its supervisor died, so its diff may hold edits that others made afterwards"
                    .into(),
            );
        }
        store.write(|db| {
            db.save_report(&task, &report, &task.history)?;
            db.settle_findings(job.id)
        })
    }
}
