//! Plan runs: every step of a plan becomes a task, and then a commit on the run's branch.
//!
//! A caller starts, wakes or cancels a run through [`control`]. The run's supervisor repeats three
//! things: [`read`] the [`state`], [`decide`] on one action, and carry it out with [`steps`] or
//! [`branch`]. Steps are ordinary detached tasks, which outlive this job. The job ends when only
//! the host can move the run on, and a new job resumes it.

mod branch;
mod conflicts;
mod control;
mod decide;
mod final_checks;
mod keep;
mod pull_request;
mod read;
mod state;
mod steps;

use std::time::Duration;

use branch::Branch;
pub use control::{Control, budget_of_run, require_sandboxed, require_uncommitted};
pub use decide::{Action, decide};
pub use pull_request::PullRequestJob;
use read::has_moved;
pub use read::read_state;
pub use state::{RunState, Stage, StepState};

use crate::{
    domain::{
        job::{Job, Outcome},
        run::Run,
        workplan::Step,
    },
    error::{Error, Result},
    id::{JobId, StepId},
    jobs::{JobHandler, Supervisor},
    store::Store,
};

/// A server of 0.1.0 that reviews a step wakes nobody, so a waiting run looks this often.
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct RunJob;

impl JobHandler for RunJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let run = supervisor.store.read(|db| db.run(supervisor.id))?;
        let driver = Driver { supervisor, run: &run, branch: Branch::new(supervisor, &run) };
        match driver.drive() {
            // It has removed its worktree already, and the next job may by now have made another.
            Ok(Outcome::Succeeded) => Ok(Outcome::Succeeded),
            // A stop also makes git fail.
            _ if supervisor.stop.is_requested() => {
                branch::remove_worktree(&supervisor.store.dir, &run)?;
                Ok(Outcome::Stopped)
            }
            outcome => outcome,
        }
    }

    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        let run = store.read(|db| db.run(job.id))?;
        if let Err(error) = branch::remove_worktree(&store.dir, &run) {
            tracing::warn!(job = %job.id, ?error, "cannot remove the run's worktree");
        }
        Ok(())
    }
}

struct Driver<'a> {
    supervisor: &'a Supervisor,
    run: &'a Run,
    branch: Branch<'a>,
}

impl Driver<'_> {
    fn drive(&self) -> Result<Outcome> {
        let Supervisor { id, jobs, stop, .. } = self.supervisor;
        let mut last_action = None;
        while !stop.is_requested() {
            let state = read_state(jobs, *id)?;
            let action = decide(&state);
            match &action {
                Action::Wait(tasks) => self.wait(tasks, &state)?,
                Action::End if self.end_unless_moved(&state)? => return Ok(Outcome::Succeeded),
                Action::End => {}
                // Every other action changes the state. If one did not, trying it again would spin.
                _ if last_action.as_ref() == Some(&action) => {
                    return Err(Error::internal(format!("the run cannot get past {action:?}")));
                }
                Action::CreateBranch => self.branch.create(state.history.base())?,
                Action::Start { step, at } => {
                    steps::start(self.supervisor, &state, step_of(&state, step)?, at)?
                }
                Action::Retry { task } => steps::retry(self.supervisor, self.run, *task)?,
                Action::Commit(work) => self.branch.commit(step_of(&state, &work.step)?, work)?,
                Action::ReturnConflict { work, files } => {
                    steps::return_conflict(self.supervisor, &state, work, files)?
                }
                Action::CheckBranch { at } => self.branch.check(&state, at)?,
                Action::Repair { at } => {
                    let base = self.branch.base_to_compare_with(&state, &state.final_spec())?;
                    steps::repair(self.supervisor, &state, at, base)?
                }
            }
            last_action = Some(action);
        }
        Ok(Outcome::Stopped)
    }

    fn wait(&self, tasks: &[JobId], state: &RunState) -> Result<()> {
        let Supervisor { store, inbox, .. } = self.supervisor;
        loop {
            if inbox.wait(tasks, LOOK_EVERY) || store.read(|db| has_moved(db, state))? {
                return Ok(());
            }
        }
    }

    /// One transaction, so a review is either seen here, or finds the job ended and starts another.
    fn end_unless_moved(&self, state: &RunState) -> Result<bool> {
        // First, because the next job uses the same path.
        branch::remove_worktree(&self.supervisor.store.dir, self.run)?;
        self.supervisor.store.write(|db| {
            if has_moved(db, state)? {
                return Ok(false);
            }
            db.end_job(self.supervisor.id, Outcome::Succeeded)?;
            Ok(true)
        })
    }
}

fn step_of<'a>(state: &'a RunState, id: &StepId) -> Result<&'a Step> {
    let step =
        state.step(id).ok_or_else(|| Error::internal(format!("the run has no step {id}")))?;
    Ok(&step.plan)
}
