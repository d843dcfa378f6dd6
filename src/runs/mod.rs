//! Plan runs: every step of a plan becomes a task, and then a commit on the run's branch.
//!
//! The run's supervisor repeats three things: read the [`state`], [`decide`] on one action, and
//! carry it out with [`steps`] or [`branch`]. Steps are ordinary detached tasks, which outlive this
//! job. The job ends when only the host can move the run on, and a new job resumes it.

mod branch;
mod decide;
mod read;
mod state;
mod steps;

use branch::Branch;
pub use decide::{Action, decide};
pub use read::read_state;
pub use state::{RunState, Stage, StepState};

use crate::{
    domain::{job::Outcome, run::Run},
    error::{Error, Result},
    jobs::{JobKind, Supervisor},
};

pub struct RunJob;

impl JobKind for RunJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let run = supervisor.store.read(|db| db.run(supervisor.id))?;
        let mut scheduler =
            Scheduler { supervisor, run: &run, branch: Branch::new(supervisor, &run) };
        let outcome = scheduler.drive();
        // A job that succeeds has removed it already, and the next may by now have made another.
        if !matches!(outcome, Ok(Outcome::Succeeded)) {
            let removed = scheduler.branch.remove_worktree();
            return outcome.and_then(|outcome| removed.map(|()| outcome));
        }
        outcome
    }
}

struct Scheduler<'a> {
    supervisor: &'a Supervisor,
    run: &'a Run,
    branch: Branch<'a>,
}

impl Scheduler<'_> {
    fn drive(&mut self) -> Result<Outcome> {
        let Supervisor { id, jobs, store, inbox, stop, .. } = self.supervisor;
        let to_retry = read_state(jobs, *id)?.stopped_tasks();
        let mut last_change = None;
        while !stop.is_requested() {
            let commands_seen = store.read(|db| db.commands(*id))?.len();
            let mut state = read_state(jobs, *id)?;
            if self.run.retry_stopped {
                state.to_retry.clone_from(&to_retry);
            }
            let action = decide(&state);
            if last_change.take().as_ref() == Some(&action) {
                return Err(Error::internal(format!("the run cannot get past {action:?}")));
            }
            match &action {
                Action::Wait(tasks) => {
                    inbox.wait(tasks);
                    continue;
                }
                Action::End if self.end_unless_woken(commands_seen)? => {
                    return Ok(Outcome::Succeeded);
                }
                Action::End => continue,
                Action::CreateBranch => self.branch.create(state.history.base())?,
                Action::Start { step, at } => steps::start(self.supervisor, self.run, step, at)?,
                Action::Retry { task } => steps::retry(self.supervisor, self.run, *task)?,
                Action::Commit(work) => self.branch.commit(work)?,
                Action::ReturnConflict { work, files } => {
                    steps::return_conflict(self.supervisor, self.run, work, files)?
                }
                Action::CheckBranch { at } => self.branch.check(at)?,
            }
            last_change = Some(action);
        }
        Ok(Outcome::Stopped)
    }

    /// A review that comes now either wakes this job in time, or finds it ended and starts another.
    fn end_unless_woken(&mut self, commands_seen: usize) -> Result<bool> {
        let Supervisor { id, store, .. } = self.supervisor;
        // First, because the next job uses the same path.
        self.branch.remove_worktree()?;
        store.write(|db| {
            if db.commands(*id)?.len() > commands_seen {
                return Ok(false);
            }
            db.end_job(*id, Outcome::Succeeded)?;
            Ok(true)
        })
    }
}
