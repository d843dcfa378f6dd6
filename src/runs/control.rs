//! Acting on a run from outside its supervisor: giving it a job, waking it, cancelling it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{
    decide::needs_new_job,
    keep::{self, Handover},
    read::{read_branch, read_state, rewritten_steps},
    state::RunState,
};
use crate::{
    config::Settings,
    domain::{
        budget::Budget,
        job::{Job, JobCommand, Kind, Outcome, Status},
        run::{Gate, Run, RunEntry, RunHistory, StepEvent},
        task::{Origin, Task, WorkerOptions},
    },
    error::{Code, Hint, Result},
    id::{JobId, PlanId, StepId},
    jobs::{Jobs, launch::Launch},
    store::Db,
    tasks::options,
};

pub struct Control<'a> {
    pub jobs: Jobs,
    pub settings: &'a Settings,
}

impl Control<'_> {
    /// The newest job of the plan's newest run.
    pub fn latest(&self, plan: PlanId) -> Result<(Job, Run)> {
        self.jobs.store.read(|db| latest(db, plan))
    }

    /// Starts a new run. It takes over what it can from the plan's last one, that of job `after`.
    pub fn begin(&self, run: &Run, after: Option<JobId>) -> Result<()> {
        let Some(last) = after else { return self.launch(run, None, &[]) };
        // Its steps are jobs of their own, and go on.
        if self.jobs.send(last, JobCommand::Stop)?
            && !self.jobs.wait_for(last, Duration::from_secs(15))?
        {
            let message = format!("the earlier run of {} is still stopping", run.plan);
            return Err(Code::Unavailable.error(message, "Try again."));
        }
        let Handover { kept, outdated } = match read_state(&self.jobs, last) {
            Ok(earlier) => keep::hand_over(&earlier, run, &rewritten_steps(&earlier)?),
            // Its project has moved, so there is no telling what its branch has.
            Err(error) if error.code == Code::InvalidArgument => Handover::default(),
            Err(error) => return Err(error),
        };
        self.launch(run, after, &kept)?;
        outdated.into_iter().try_for_each(|job| self.jobs.send(job, JobCommand::Stop).map(drop))
    }

    /// Starts a job for `run`, to follow the plan's job `after`. If another caller has started one
    /// since, that one is woken instead.
    fn launch(&self, run: &Run, after: Option<JobId>, entries: &[RunEntry]) -> Result<()> {
        let (launch, state_dir) = (Launch::prepare(&self.jobs)?, &self.jobs.store.dir);
        options::require_runnable(
            &run.template,
            &state_dir.run_worktree(run.id),
            state_dir,
            self.settings,
        )?;
        let rival = self.jobs.store.write(|db| {
            let newest = db.latest_run(run.plan)?;
            if newest.as_ref().map(|(job, _)| job.id) != after {
                return Ok(newest);
            }
            launch.enqueue(db, Kind::Run, None, false)?;
            db.insert_run(launch.id, run)?;
            entries.iter().try_for_each(|entry| db.append_to_run(launch.id, run, entry))?;
            Ok(None)
        })?;
        let Some((job, running)) = rival else { return launch.spawn(self.settings, false) };
        if self.jobs.send(job.id, JobCommand::Wake)? && run.template.sandbox {
            require_sandboxed(&running)?;
        }
        Ok(())
    }

    /// Follows the `last` job, which has ended, with one for `run`, if that would change anything.
    pub fn resume(&self, last: JobId, run: &Run) -> Result<()> {
        // We would not know what passes a step, and would write `unknown` over its gate.
        if run.gate == Gate::Unknown {
            let message = format!("the run of {} was begun by a later version", run.plan);
            return Err(Code::Unavailable.error(message, "Upgrade, and restart this server."));
        }
        if needs_new_job(&read_state(&self.jobs, last)?, run) {
            self.launch(run, Some(last), &[])?;
        }
        Ok(())
    }

    /// If the task is a step of a run, lets the run take up its review or continuation.
    pub fn wake_for(&self, task: &Task) -> Result<()> {
        let Some(StepOfRun { job, mut run, .. }) =
            self.jobs.store.read(|db| step_of_run(db, task))?
        else {
            return Ok(());
        };
        if self.jobs.send(job.id, JobCommand::Wake)? {
            return Ok(());
        }
        // A run that was stopped stays so until someone asks for it.
        if self.jobs.store.read(|db| db.job(job.id))?.status() != Status::Succeeded {
            return Ok(());
        }
        run.retry_stopped = false;
        run.retry_options = WorkerOptions::default();
        run.template.sandbox |= self.settings.sandbox;
        self.resume(job.id, &run)
    }

    /// Returns the job that opens the pull request of the plan's run. A repeated call joins it.
    pub fn open_pull_request(&self, plan: PlanId) -> Result<JobId> {
        let launch = Launch::prepare(&self.jobs)?;
        let id = self.jobs.store.write(|db| {
            let (job, run) = latest(db, plan)?;
            if db.run_history(&run)?.finished_at(&run).is_none() {
                let message = format!("the run of {plan} has not succeeded, so nothing was pushed");
                return Err(Code::InvalidState.error(message, Hint::FinishRun(plan)));
            }
            if let Some(live) = db.last_pull_request_job(run.id)?.filter(|job| !job.has_ended()) {
                return Ok(live.id);
            }
            launch.enqueue(db, Kind::PullRequest, None, false)?;
            db.insert_pull_request_job(launch.id, run.id, job.id)?;
            Ok(launch.id)
        })?;
        if id == launch.id {
            launch.spawn(self.settings, false)?;
        }
        Ok(id)
    }

    /// How the run stands that the task is a step of. `None` if a later run has not kept it.
    pub fn state_for(&self, task: &Task) -> Result<Option<RunState>> {
        let found = self.jobs.store.read(|db| step_of_run(db, task))?;
        found.map(|step| read_state(&self.jobs, step.job.id)).transpose()
    }

    /// Stops the run's job, and then its steps, so that it starts none behind our back.
    pub fn cancel(&self, plan: PlanId) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(15);
        // A review may start another job as the last one ends.
        while let Some(live) = self.jobs.store.write(|db| cancel_if_idle(db, plan))? {
            self.jobs.send(live, JobCommand::Stop)?;
            if !self.jobs.wait_for(live, deadline.saturating_duration_since(Instant::now()))? {
                break;
            }
        }
        let (_, run) = self.latest(plan)?;
        let tasks = self.jobs.store.read(|db| db.step_tasks(&run, &db.run_history(&run)?))?;
        let mut live: Vec<JobId> = tasks.iter().flatten().map(Task::active_job).collect();
        live.extend(self.jobs.store.read(|db| db.last_pull_request_job(run.id))?.map(|job| job.id));
        for &id in &live {
            self.jobs.send(id, JobCommand::Stop)?;
        }
        let deadline = Instant::now() + Duration::from_secs(8);
        for id in live {
            self.jobs.wait_for(id, deadline.saturating_duration_since(Instant::now()))?;
        }
        Ok(())
    }
}

fn latest(db: &Db, plan: PlanId) -> Result<(Job, Run)> {
    let latest = db.latest_run(plan)?;
    latest.ok_or_else(|| Code::NotFound.error(format!("{plan} has no run"), Hint::StartRun(plan)))
}

/// Returns the run's job instead, if that is still live.
fn cancel_if_idle(db: &Db, plan: PlanId) -> Result<Option<JobId>> {
    let (job, run) = latest(db, plan)?;
    if !job.has_ended() {
        return Ok(Some(job.id));
    }
    let is_finished = db.run_history(&run)?.finished_at(&run).is_some();
    if job.status() == Status::Succeeded && !is_finished {
        // It waits for the host with no live job, so the cancellation gets a job of its own.
        let record = Job::queued(JobId::random(), Kind::Run, None, Timestamp::now());
        db.insert_job(&record)?;
        db.insert_run(record.id, &run)?;
        db.append_command(record.id, JobCommand::Stop)?;
        db.end_job(record.id, Outcome::Stopped)?;
    }
    Ok(None)
}

/// For a caller who asks a live run for the sandbox. Other options can wait for the next job, but
/// this caller would believe the run confined.
pub fn require_sandboxed(live: &Run) -> Result<()> {
    if live.template.sandbox {
        return Ok(());
    }
    Err(Code::InvalidState.error(
        format!("{} is already running without the sandbox", live.plan),
        "Cancel the run, then run it again with the sandbox. Passed steps are kept.",
    ))
}

/// Refuses more work on a step that its run has committed, or is committing. The run would not
/// look at it again.
pub fn require_uncommitted(db: &Db, task: &Task) -> Result<()> {
    let Some(StepOfRun { job, run, history, step }) = step_of_run(db, task)? else { return Ok(()) };
    let (mut was_ours, mut was_committed) = (false, false);
    for (id, event) in history.of_step(&step) {
        was_ours |= id == task.job.id && matches!(event, StepEvent::Committed(Some(_)));
        was_committed |= matches!(event, StepEvent::Committed(_) | StepEvent::Kept(Some(_)));
    }
    // The user may have taken its commit off the branch again.
    let is_committed = (was_ours && !job.has_ended())
        || (was_committed
            && (history.finished_at(&run).is_some()
                || read_branch(&run, &history)?.steps.contains(&step)));
    if !is_committed {
        return Ok(());
    }
    let message = format!("task {} has been committed to its run's branch", task.job.id);
    Err(Code::InvalidState.error(message, Hint::ReviseStep(run.plan)))
}

/// The present caps of the run that the task is a step of.
pub fn budget_of_run(db: &Db, task: &Task) -> Result<Option<Budget>> {
    Ok(step_of_run(db, task)?.map(|step| step.run.template.budget))
}

struct StepOfRun {
    /// The run's newest job.
    job: Job,
    run: Run,
    history: RunHistory,
    step: StepId,
}

/// `None` unless the task is a step of its plan's newest run.
fn step_of_run(db: &Db, task: &Task) -> Result<Option<StepOfRun>> {
    let Some(Origin { plan, step: Some(step) }) = &task.spec.origin else { return Ok(None) };
    let Some((job, run)) = db.latest_run(*plan)? else { return Ok(None) };
    let history = db.run_history(&run)?;
    if history.first_task(step) != Some(task.chain) {
        return Ok(None);
    }
    Ok(Some(StepOfRun { job, run, history, step: step.clone() }))
}
