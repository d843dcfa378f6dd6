//! Asking for a task's checks to be run again. `tasks::check_again` carries it out.

use super::{OnProgress, Service, USUAL_WAIT, patience, request, view::TaskView};
use crate::{
    domain::{
        job::{Job, Kind, Outcome},
        task::Task,
    },
    error::{Code, Error, Hint, Result},
    id::JobId,
    jobs::{JobHandler, Supervisor, launch::Launch},
    runs::{Control, require_uncommitted},
    tasks::{self, options},
};

impl Service {
    /// Checks that outlast the wait go on by themselves.
    pub fn check(&self, request: request::Check, on_progress: OnProgress) -> Result<TaskView> {
        let task = self.find_task(&request.task_id)?;
        let checks = request.checks.unwrap_or_default();
        self.refuse_keys_in(&checks)?;
        let job = match task.check_under_way() {
            Some(job) if self.covers(job, &checks)? => job.id,
            _ => self.launch_check(&task, &checks)?,
        };
        self.wait_for_any(&[job], patience(request.wait_seconds, USUAL_WAIT), on_progress)?;
        let view = self.task_view(task.job.id)?;
        match view.check_error() {
            Some(error) => Err(error),
            None => Ok(view),
        }
    }

    /// A call that is repeated joins the job that it began.
    fn covers(&self, job: &Job, checks: &[String]) -> Result<bool> {
        let running = self.store()?.read(|db| db.task_to_check(job.id))?.spec.checks;
        Ok(checks.iter().all(|check| running.contains(check)))
    }

    fn launch_check(&self, task: &Task, checks: &[String]) -> Result<JobId> {
        task.require_open()?;
        self.require_project(&task.cwd)?;
        self.require_nothing_half_done(task)?;
        require_something_to_check(task, checks)?;
        let jobs = self.jobs_for_host()?;
        options::require_checkable(&task.spec, task.dir(), &jobs.store.dir, &self.settings)?;
        let launch = Launch::prepare(&jobs)?;
        let id = launch.id;
        jobs.store.write(|db| {
            let task = db.task(task.job.id)?;
            task.require_open()?;
            require_uncommitted(db, &task)?;
            launch.enqueue(db, Kind::Check, Some(task.dir()), false)?;
            db.insert_check_job(id, task.job.id, checks)
        })?;
        launch.spawn(&self.settings, false)?;
        Ok(id)
    }
}

fn require_something_to_check(task: &Task, checks: &[String]) -> Result<()> {
    let id = task.job.id;
    if task.history.attempts.is_empty() {
        let message = format!("task {id} ended before its worker began");
        return Err(Code::InvalidState.error(message, "Continue it."));
    }
    if !task.dir().is_dir() {
        let message = format!("the worktree of task {id} was removed, or its step was committed");
        return Err(Code::InvalidState.error(message, "Start a new task."));
    }
    let mut spec = task.spec.clone();
    spec.add_checks(checks.iter().chain(&task.spec.finding_checks).cloned());
    if spec.checks.is_empty() {
        return Err(Error::invalid(format!("task {id} has no checks"), Hint::GiveChecks));
    }
    spec.require_few_checks()
}

/// It lies here because it joins two kinds of job: a step that now passes moves its run on.
pub(super) struct CheckJob;

impl JobHandler for CheckJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let outcome = tasks::check_again(supervisor)?;
        let Supervisor { id, store, jobs, settings, .. } = supervisor;
        store.write(|db| db.end_job(*id, outcome.clone()))?;
        let task = store.read(|db| db.task_to_check(*id))?;
        if let Err(error) = (Control { jobs: jobs.clone(), settings }).wake_for(&task) {
            tracing::warn!(?error, "cannot resume the run; asking for it again will");
        }
        Ok(outcome)
    }
}
