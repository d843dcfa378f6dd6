//! Starting, resuming, watching and cancelling plan runs. `crate::runs` carries them out.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    OnProgress, Service, patience,
    request::{RunAction, RunPlan},
    view::{PlanView, RunView},
};
use crate::{
    domain::{
        job::{Job, JobCommand, Kind, Outcome, Status},
        plan::{self, Draft, Revision},
        run::{Gate, Run},
        task::{Origin, Spec, Task, WorkerOptions},
    },
    error::{Code, Hint, Result},
    id::{JobId, PlanId, RunId},
    jobs::launch::Launch,
    runs::{Action, decide, read_state},
    store::Db,
    tasks::options,
    workspace::Repository,
};

impl Service {
    pub fn run_plan(&self, request: RunPlan, on_progress: OnProgress) -> Result<RunView> {
        let plan = self.find_workplan(&request.issue_number, request.cwd.as_deref())?.0.id;
        match request.action.unwrap_or(RunAction::Run) {
            RunAction::Run => self.start_or_resume(&request)?,
            RunAction::Cancel => self.cancel_run(plan)?,
            RunAction::Status => {}
        }
        let patience = patience(request.wait_seconds);
        self.wait_for_any(&[self.latest_run(plan)?.0.id], patience, on_progress)?;
        Ok(RunView::new(&read_state(&self.jobs()?, self.latest_run(plan)?.0.id)?))
    }

    fn latest_run(&self, plan: PlanId) -> Result<(Job, Run)> {
        let latest = self.store()?.read(|db| db.latest_run(plan))?;
        latest
            .ok_or_else(|| Code::NotFound.error(format!("{plan} has no run"), Hint::StartRun(plan)))
    }

    fn start_or_resume(&self, request: &RunPlan) -> Result<()> {
        let (view, cwd) = self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        let revision = plan::current(&view.revisions).map(|revision| revision.number);
        match self.store()?.read(|db| db.latest_run(view.plan.id))? {
            Some((job, run)) if !job.has_ended() => refuse_late_sandbox(&run, request),
            Some((job, run)) if Some(run.revision) == revision => {
                self.resume(&job, &self.with_options(run, request)?)
            }
            earlier => {
                let run = self.with_options(new_run(&view, cwd)?, request)?;
                self.launch_run(&run, earlier.map(|(job, _)| job.id))
            }
        }
    }

    fn with_options(&self, run: Run, request: &RunPlan) -> Result<Run> {
        self.refuse_keys_in(&request.setup)?;
        let cwd = self.settings.allowed_dir(&run.cwd)?;
        Ok(Run {
            template: options::apply(run.template, request.worker_options(), &cwd, &self.settings)?,
            gate: request.gate.unwrap_or(run.gate),
            max_parallel: request.max_parallel.unwrap_or(run.max_parallel),
            setup: request.setup.clone().or(run.setup),
            retry_stopped: true,
            retry_options: request.worker_options(),
            ..run
        })
    }

    /// Follows the `last` job with one for `run`, unless that would change nothing.
    fn resume(&self, last: &Job, run: &Run) -> Result<()> {
        let mut state = read_state(&self.jobs()?, last.id)?;
        if run.retry_stopped {
            state.to_retry = state.stopped_tasks();
        }
        // Options are kept with a job, so new ones need a job even if it has nothing to do yet.
        let has_new_options = !state.is_finished() && !run.has_options_of(&state.run);
        if last.status() != Status::Succeeded || has_new_options || decide(&state) != Action::End {
            self.launch_run(run, Some(last.id))?;
        }
        Ok(())
    }

    /// If another caller has started a job since `after`, that one is woken instead.
    fn launch_run(&self, run: &Run, after: Option<JobId>) -> Result<()> {
        let jobs = self.jobs()?;
        let (launch, state_dir) = (Launch::prepare(&jobs)?, &jobs.store.dir);
        options::require_runnable(
            &run.template,
            &state_dir.run_worktree(run.id),
            state_dir,
            &self.settings,
        )?;
        let newest = jobs.store.write(|db| {
            let newest = db.latest_run(run.plan)?.map(|(job, _)| job.id);
            if let Some(other) = newest
                && newest != after
            {
                return Ok(other);
            }
            launch.enqueue(db, Kind::Run, None, false)?;
            db.insert_run(launch.id, run)?;
            Ok(launch.id)
        })?;
        if newest == launch.id {
            return launch.spawn(&self.settings, false);
        }
        jobs.send(newest, JobCommand::Wake).map(drop)
    }

    fn cancel_run(&self, plan: PlanId) -> Result<()> {
        let jobs = self.jobs()?;
        // The run goes first, so that it starts no step behind our back.
        let (job, _) = self.latest_run(plan)?;
        jobs.send(job.id, JobCommand::Stop)?;
        jobs.wait_for(job.id, Duration::from_secs(15))?;
        let (job, run) = self.latest_run(plan)?;
        // A review may have started another job meanwhile.
        let mut stopping = vec![job.id];
        jobs.store.write(|db| {
            let history = db.run_history(&run)?;
            stopping
                .extend(db.step_tasks(&run, &history)?.iter().flatten().map(|task| task.job.id));
            if job.status() == Status::Succeeded && history.finished_at(&run.workplan).is_none() {
                record_cancellation(db, &run)?;
            }
            Ok(())
        })?;
        for &id in &stopping {
            jobs.send(id, JobCommand::Stop)?;
        }
        let deadline = Instant::now() + Duration::from_secs(8);
        for id in stopping {
            jobs.wait_for(id, deadline.saturating_duration_since(Instant::now()))?;
        }
        Ok(())
    }

    /// If the task is a step of a run, lets the run pick up its review or continuation.
    pub(super) fn wake_run_of(&self, task: &Task) {
        if let Err(error) = self.try_to_wake_run_of(task) {
            tracing::warn!(?error, "cannot resume the run; asking for it again will");
        }
    }

    fn try_to_wake_run_of(&self, task: &Task) -> Result<()> {
        let Some(Origin { plan, step: Some(step) }) = &task.spec.origin else { return Ok(()) };
        let jobs = self.jobs()?;
        let Some((job, run)) = jobs.store.read(|db| db.latest_run(*plan))? else { return Ok(()) };
        let is_its_step =
            jobs.store.read(|db| db.run_history(&run))?.chain(step) == Some(task.chain);
        if !is_its_step || jobs.send(job.id, JobCommand::Wake)? {
            return Ok(());
        }
        // A run that was stopped stays so until someone asks for it.
        let job = jobs.store.read(|db| db.job(job.id))?;
        if job.status() != Status::Succeeded {
            return Ok(());
        }
        let mut run = Run { retry_stopped: false, retry_options: WorkerOptions::default(), ..run };
        run.template.sandbox |= self.settings.sandbox;
        self.resume(&job, &run)
    }
}

fn new_run(view: &PlanView, cwd: PathBuf) -> Result<Run> {
    let plan = view.plan.id;
    let Some(Revision { number, draft: Draft { workplan: Some(workplan), .. }, .. }) =
        plan::current(&view.revisions)
    else {
        return Err(Code::InvalidState.error(
            format!("{plan} has no steps: it is unfinished, or it is plain text"),
            Hint::WaitOrRevisePlan(plan),
        ));
    };
    Ok(Run {
        id: RunId::random(),
        plan,
        revision: *number,
        title: view.plan.title.clone(),
        workplan: workplan.clone(),
        branch: unused_branch(&cwd, plan)?,
        cwd,
        gate: Gate::Checks,
        max_parallel: 4,
        template: Spec { detach: true, ..Spec::default() },
        setup: None,
        retry_stopped: true,
        retry_options: WorkerOptions::default(),
    })
}

fn unused_branch(cwd: &Path, plan: PlanId) -> Result<String> {
    let repository = Repository::around(cwd, "Run `git init` there.")?;
    let mut branch = format!("workbuddy/{plan}");
    let mut number = 1;
    while repository.branch_tip(&branch)?.is_some() {
        number += 1;
        branch = format!("workbuddy/{plan}-{number}");
    }
    Ok(branch)
}

/// Other options can wait for the next job, but this caller would believe the run confined.
fn refuse_late_sandbox(run: &Run, request: &RunPlan) -> Result<()> {
    if request.sandbox != Some(true) || run.template.sandbox {
        return Ok(());
    }
    Err(Code::InvalidState.error(
        format!("{} is already running without the sandbox", run.plan),
        "Cancel the run, then run it again with the sandbox. Passed steps are kept.",
    ))
}

/// A run that waits for the host has no live job, so its cancellation gets a job of its own.
fn record_cancellation(db: &Db, run: &Run) -> Result<()> {
    let job = Job::queued(JobId::random(), Kind::Run, None, Timestamp::now());
    db.insert_job(&job)?;
    db.insert_run(job.id, run)?;
    db.append_command(job.id, JobCommand::Stop)?;
    db.end_job(job.id, Outcome::Stopped).map(drop)
}
